"""Branches at each step of the starter suite's solutions, and finishes with the rest of each.

Every branch must score 1, and take the very steps that the whole solution took.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import rig
from deskfarm import Episode, Farm, tasks
from deskfarm.core.spec import TasksSpec
from deskfarm.tasks import LoadedTask
from tests.support.farm import running_farm


@dataclass(frozen=True)
class Outcome:
    solution: str
    whole: Episode
    step: int
    branch: Episode

    @property
    def problem(self) -> str | None:
        if not self.branch.succeeded:
            return self.branch.error or f"it scored {self.branch.score}"
        if _commands(self.branch) != _commands(self.whole):
            return "it took other steps than the solution"
        return None


def solutions() -> list[tuple[LoadedTask, str]]:
    return [(each, name) for each in tasks.load(TasksSpec()) for name in each.task.solutions]


def sweep(farm: Farm, chosen: Sequence[tuple[LoadedTask, str]], slots: int) -> Iterator[Outcome]:
    """Play each solution whole, and then from each of its steps."""
    for task, name in chosen:
        spec = {"policy": {"solution": name}, "concurrency": slots}
        source = farm.submit(spec, tasks=[task])
        [whole] = source.episodes()
        if not whole.succeeded:
            raise SystemExit(f"{name} of {task.task.id} does not succeed whole: {whole.error}")
        runs = [farm.branch(source.name, whole.id, step) for step in range(whole.step_count)]
        for step, run in enumerate(runs):
            [branch] = run.episodes()
            yield Outcome(name, whole, step, branch)


def _commands(episode: Episode) -> list[str]:
    return [action.command for step in episode.steps for action in step.actions]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="Take only this many solutions, at random.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="Take those whose TASK/SOLUTION holds this.")
    parser.add_argument("--slots", type=int, default=4, help="How many episodes run at once.")
    args = parser.parse_args()
    chosen = [(task, name) for task, name in solutions() if args.only in f"{task.task.id}/{name}"]
    if args.sample:
        chosen = random.Random(args.seed).sample(chosen, args.sample)
    outcomes, started = [], time.monotonic()
    with (
        tempfile.TemporaryDirectory() as home,
        running_farm(Path(home), slots=args.slots) as farm,
    ):
        farm.start_worker()
        client = farm.client()
        for outcome in sweep(client, chosen, args.slots):
            outcomes.append(outcome)
            if outcome.problem or outcome.branch.attempts > 1:
                where = f"{outcome.whole.task_id}/{outcome.solution} at step {outcome.step}"
                said = outcome.problem or f"it took {outcome.branch.attempts} attempts"
                print(f"{where}: {said}", flush=True)
    passed = sum(outcome.problem is None for outcome in outcomes)
    at_once = sum(each.problem is None and each.branch.attempts == 1 for each in outcomes)
    figures = [len(chosen), len(outcomes), passed, at_once, round(time.monotonic() - started)]
    print(rig.machine())
    rig.table(
        ["Solutions", "Branches", "Scored 1", "At the first attempt", "Seconds"],
        list(map(str, figures)),
    )
    rig.require({"every branch scores 1": passed == len(outcomes)})


if __name__ == "__main__":
    main()
