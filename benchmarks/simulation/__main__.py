import argparse
from collections.abc import Callable

from benchmarks import rig, simulation
from benchmarks.simulation.farm import simulate
from benchmarks.simulation.figures import Figures, targets

COLUMNS: dict[str, tuple[Callable[[Figures], float], str]] = {
    "Running, at least": (lambda farm: farm.fewest_running, "{:,.0f}"),
    "Results a minute": (lambda farm: 60 * farm.results_per_second, "{:,.0f}"),
    "Scheduler's cores": (lambda farm: farm.scheduler.cores, "{:.2f}"),
    "Redis's cores": (lambda farm: farm.redis.cores, "{:.2f}"),
    "Peak memory": (lambda farm: farm.peak_bytes / 1e6, "{:.0f} MB"),
    "CPU each": (lambda farm: 1000 * farm.cpu_each, "{:.2f} ms"),
    "Memory each": (lambda farm: farm.bytes_each / 1000, "{:.1f} kB"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=simulation.__doc__)
    parser.add_argument(
        "--episodes", type=int, nargs=2, default=[10_000, 30_000], help="that run at once"
    )
    parser.add_argument("--slots", type=int, default=40, help="of each worker")
    parser.add_argument("--seconds", type=int, default=120, help="to measure for, once they run")
    args = parser.parse_args()
    print(rig.machine())
    farms = []
    for episodes in sorted(args.episodes):
        farms.append(farm := simulate(episodes, slots=args.slots, seconds=args.seconds))
        print(
            f"At {episodes:,}, {farm.lost_leases} leases were lost, the workers made "
            f"{farm.heartbeats:.0%} of their heartbeats, and Redis held "
            f"{farm.redis.peak_bytes / 1e6:.0f} MB.",
            flush=True,
        )
        if not farm.results_per_second:
            raise SystemExit("No client received a result, so there is nothing to compare.")
    small, large = farms
    rows = [[form.format(read(farm)) for read, form in COLUMNS.values()] for farm in farms]
    rig.table(list(COLUMNS), *rows)
    print(
        f"Each of {large.episodes:,} episodes takes {large.cpu_each / small.cpu_each:.2f}x the CPU "
        f"and {large.bytes_each / small.bytes_each:.2f}x the memory of each of {small.episodes:,}."
    )
    rig.require(targets(small, large))


if __name__ == "__main__":
    main()
