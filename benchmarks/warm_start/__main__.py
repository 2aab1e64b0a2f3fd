import argparse

from benchmarks import release, rig, warm_start
from benchmarks.warm_start import group

TARGET = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=warm_start.__doc__)
    parser.add_argument("--slots", type=int, default=1, choices=range(1, group.GROUP))
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--latency", type=float, default=1, help="the model's, in seconds")
    args = parser.parse_args()
    print(f"{rig.machine()}; {args.slots} at once, {args.steps} steps, model {args.latency:g} s")
    with release.tree(image="base") as released:
        old, new = (
            release.run(tree, group.__file__, args.slots, args.steps, args.latency)
            for tree in (released, release.CURRENT)
        )
    ratios = [before / now for before, now in zip(old, new, strict=True)]
    rig.table(
        ["", f"Mean of all {group.GROUP}", "First, cold", "The rest", "CPU an episode"],
        [release.COMMIT, *(f"{seconds:.2f} s" for seconds in old)],
        ["Now", *(f"{seconds:.2f} s" for seconds in new)],
        ["Ratio", *(f"{ratio:.1f}x" for ratio in ratios)],
    )
    rig.require({f"{TARGET}x sooner": ratios[0] >= TARGET})


if __name__ == "__main__":
    main()
