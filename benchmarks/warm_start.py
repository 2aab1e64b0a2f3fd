"""From a free slot to the first step of a Calc task, in a group of 8, beside the release.

python -m benchmarks.warm_start

A slot is free when an attempt has ended, or at first when the run is submitted. The first step is
the model's first request. Every episode counts, the first and cold one too.
"""

import argparse
import json
import statistics
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import deskfarm.tasks
from benchmarks import rig
from benchmarks.meter import Meter, Spent
from benchmarks.processes import process_farm
from deskfarm.core.settings import Settings
from tests.support.model import Request, Say, gui

TARGET = 5
GROUP = 8
TASK = Path(deskfarm.tasks.__file__).with_name("starter") / "calc-raise-prices"


def play(slots: int, steps: int, latency: float) -> dict[str, Any]:
    """Runs against either tree, on a worker with the default number of spares."""
    first_steps = []

    def reply(request: Request) -> Say:
        if request.turn == 0:
            first_steps.append(time.time())
        return Say(gui("pyautogui.press('down')"), delay=latency)

    spares = Settings.model_fields["warm_desktops"].default
    with (
        rig.ForgetfulModel(reply) as model,
        closing(Meter()) as meter,
        process_farm(slots=slots, warm_desktops=spares) as farm,
    ):
        farm.start_workers(1)
        spec = {"tasks": {"path": TASK}, "policy": model.spec()}
        farm.play(spec | {"agent": {"max_steps": 1}})  # Or we would read the programs from disk.
        first_steps.clear()
        with meter.adding(spent := Spent(), GROUP):
            run = farm.client().submit(spec | {"samples": GROUP, "agent": {"max_steps": steps}})
            submitted = time.time()
            results = list(run.results())
        if unscored := [result.error for result in results if result.status != "scored"]:
            raise SystemExit(f"An episode failed: {unscored[0]}")
        attempts = [attempt for result in results for attempt in run.attempts(result.id)]
    ends = sorted(attempt.started.timestamp() + attempt.seconds for attempt in attempts)
    frees = [submitted] * slots + ends
    waits = [step - free for step, free in zip(sorted(first_steps), frees[:GROUP], strict=True)]
    return {"waits": waits, "cpu": spent.cpu_each}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=1, choices=range(1, GROUP))
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--latency", type=float, default=1, help="the model's, in seconds")
    parser.add_argument("--play", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.play:
        print(json.dumps(play(args.slots, args.steps, args.latency)))
        return

    from benchmarks import release  # The release lacks it.

    print(f"{rig.machine()}; {args.slots} at once, {args.steps} steps, model {args.latency:g} s")
    options = (
        "--play",
        f"--slots={args.slots}",
        f"--steps={args.steps}",
        f"--latency={args.latency}",
    )
    with release.tree() as tree:
        before, now = (release.run(each, __file__, *options) for each in (tree, release.CURRENT))

    def figures(played: dict[str, Any]) -> list[float]:
        waits = played["waits"]
        parts = waits, waits[: args.slots], waits[args.slots :]
        return [*map(statistics.mean, parts), played["cpu"]]

    ratios = [old / new for old, new in zip(figures(before), figures(now), strict=True)]
    rig.table(
        ["", f"Mean of all {GROUP}", "First, cold", "The rest", "CPU an episode"],
        [release.COMMIT, *(f"{seconds:.2f} s" for seconds in figures(before))],
        ["Now", *(f"{seconds:.2f} s" for seconds in figures(now))],
        ["Ratio", *(f"{ratio:.1f}x" for ratio in ratios)],
    )
    rig.require({f"{TARGET}x sooner": ratios[0] >= TARGET})


if __name__ == "__main__":
    main()
