"""From a free slot to the first step of a Calc task, in a group of 8, beside set-up on demand.

python -m benchmarks.warm_start

A slot is free when an attempt has ended, or at first when the run is submitted. The first step is
the model's first request. Every episode counts, the first and cold one too. The baseline is the
same task with the need `cold-start`, which still gets a blank desktop that was started early.
"""

import argparse
import json
import shutil
import statistics
import time
from contextlib import closing
from pathlib import Path

import deskfarm.tasks
from benchmarks import rig
from benchmarks.meter import Meter, Spent
from benchmarks.processes import process_farm
from deskfarm.core.settings import Settings
from deskfarm.tasks.needs import COLD_START
from tests.support.model import Request, Say, gui

TARGET = 5
GROUP = 8
TASK = Path(deskfarm.tasks.__file__).with_name("starter") / "calc-raise-prices"


def task_with(needs: list[str], folder: Path) -> Path:
    manifest = shutil.copytree(TASK, folder / TASK.name) / "task.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"needs": needs}))
    return manifest.parent


def play(needs: list[str], slots: int, steps: int, latency: float) -> list[float]:
    """In seconds: the mean wait of all, of the first and of the rest, and each one's CPU."""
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
        spec = {"tasks": {"path": task_with(needs, farm.settings.home)}, "policy": model.spec()}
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
    return [*map(statistics.mean, (waits, waits[:slots], waits[slots:])), spent.cpu_each]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=1, choices=range(1, GROUP))
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--latency", type=float, default=1, help="the model's, in seconds")
    args = parser.parse_args()
    print(f"{rig.machine()}; {args.slots} at once, {args.steps} steps, model {args.latency:g} s")
    cold, warm = (play(needs, args.slots, args.steps, args.latency) for needs in ([COLD_START], []))
    ratios = [before / now for before, now in zip(cold, warm, strict=True)]
    rig.table(
        ["Set-up", f"Mean of all {GROUP}", "First, cold", "The rest", "CPU an episode"],
        ["On demand", *(f"{seconds:.2f} s" for seconds in cold)],
        ["Ahead of need", *(f"{seconds:.2f} s" for seconds in warm)],
        ["Ratio", *(f"{ratio:.1f}x" for ratio in ratios)],
    )
    rig.require({f"{TARGET}x sooner": ratios[0] >= TARGET})


if __name__ == "__main__":
    main()
