import argparse
from statistics import mean, median

from benchmarks import release, rig, storage
from benchmarks.storage import deleting, episodes, frames

Targets = dict[str, bool]


def steps(args: argparse.Namespace) -> Targets:
    with release.tree(image="base") as released:
        trees = {release.COMMIT: released, "Now": release.CURRENT}
        # They take turns, so that a change in the machine's load falls on both.
        rounds = [
            {name: release.run(tree, episodes.__file__) for name, tree in trees.items()}
            for _ in range(args.rounds)
        ]
    rows, targets = [], {}
    for work in rounds[0]["Now"]:
        figures = []
        for name in trees:
            played = [each[name][work] for each in rounds]
            size, objects = (mean(each[key] for each in played) for key in ("bytes", "objects"))
            figures.append((size, objects, seconds := median(each["seconds"] for each in played)))
            cells = f"{size / 1000:.1f} kB", f"{objects:.0f}", f"{1000 * seconds:.0f} ms"
            rows.append([work, name, *cells])
        (old_size, _, old_seconds), (size, objects, seconds) = figures
        rows.append([work, "Ratio", f"{old_size / size:.1f}x", "", f"{seconds / old_seconds:.2f}x"])
        targets[f"{work}, 4x fewer bytes"] = old_size >= 4 * size
        targets[f"{work}, 5 objects"] = objects <= 5
        targets[f"{work}, no slower a step"] = seconds <= old_seconds
    rig.table(["", "", "A step", "Objects an attempt", "Time a step"], *rows)
    return targets


def opening(args: argparse.Namespace) -> Targets:
    ways = frames.opening_seconds(args.steps)
    rows = [
        [
            name,
            f"{1000 * each[0]:.1f} ms",
            f"{1000 * max(each):.1f} ms",
            f"{max(each) / each[0]:.2f}x",
        ]
        for name, each in ways.items()
    ]
    rig.table(["", "First frame", "Slowest", "Ratio"], *rows)
    return {f"{name}, 2x the first frame": max(each) <= 2 * each[0] for name, each in ways.items()}


def deletion(args: argparse.Namespace) -> Targets:
    few, many = deleting.deleting_seconds(1000, args.others)
    cells = f"{1000 * few:.1f} ms", f"{1000 * many:.1f} ms", f"{many / few:.2f}x"
    rig.table(["CPU beside 1,000 episodes", f"Beside {args.others:,}", "Ratio"], cells)
    return {"deleting, 1.3x": many <= 1.3 * few}


def main() -> None:
    parts = {part.__name__: part for part in (steps, opening, deletion)}
    parser = argparse.ArgumentParser(description=storage.__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=5, help="of 15-step episodes")
    parser.add_argument("--steps", type=int, default=500, help="in the long episode")
    parser.add_argument("--others", type=int, default=100_000, help="episodes beside a deleted run")
    args = parser.parse_args()
    print(rig.machine())
    targets: Targets = {}
    for name in [args.only] if args.only else parts:
        targets |= parts[name](args)
    rig.require(targets)


if __name__ == "__main__":
    main()
