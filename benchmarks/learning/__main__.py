"""Fine-tunes SmolVLM, improves it by GRPO with and without each CLI reward, and tests them all."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks import rig
from benchmarks.learning import report
from benchmarks.learning.experiment import ARMS, START, Experiment
from deskfarm.client import Farm
from deskfarm.core.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("folder", type=Path, help="for the tasks, the farm and the weights")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--lr", type=float, default=5e-5)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    args = parser.parse_args()
    print(rig.machine())
    folder = args.folder.resolve()
    with Farm(Settings(home=folder / "home", slots=64), partial(print, flush=True)) as farm:
        experiment = Experiment(farm, folder, args.steps, args.lr)
        experiment.fine_tune()
        start = experiment.evaluate(START, args.split)
        rows, curves = {}, {arm: [] for arm in args.arms}
        for arm in args.arms:
            for seed in args.seeds:
                job = experiment.reinforce(arm, seed)
                pair = report.against(start, experiment.evaluate(job, args.split))
                rows[START], rows[f"{arm}, seed {seed}"] = pair
                curves[arm].append(farm.job(job).curves())
    report.table(rows)
    report.plot(curves, folder / "curves.svg")
    print(f"The curves are in {folder / 'curves.svg'}")
    rig.require(
        {
            f"{name} beats its start": row.difference.success_interval.low > 0
            for name, row in rows.items()
            if name.startswith("both")
        }
    )


if __name__ == "__main__":
    main()
