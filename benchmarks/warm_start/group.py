"""Plays one group, and prints its waits as JSON. It runs against the release too."""

import json
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

import deskfarm.tasks
from benchmarks import rig
from benchmarks.meter import Meter, Spent
from benchmarks.processes import process_farm
from deskfarm.core.settings import Settings
from tests.support.model import Request, Say, gui

GROUP = 8
TASK = Path(deskfarm.tasks.__file__).with_name("starter") / "calc-raise-prices"


def play(slots: int, steps: int, latency: float) -> list[float]:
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
    return [*map(statistics.mean, (waits, waits[:slots], waits[slots:])), spent.cpu_each]


if __name__ == "__main__":
    print(json.dumps(play(*map(json.loads, sys.argv[1:]))))
