"""How long each frame of a long episode takes to open."""

import time
from collections.abc import Callable
from itertools import cycle, islice

from benchmarks import rig
from benchmarks.processes import process_farm
from deskfarm.store.blobs import Blobs
from tests.support.model import by_turn, gui

_TRIES = 5


def opening_seconds(steps: int) -> dict[str, list[float]]:
    """For each way of reading, the best time of each frame. The episode clicks and scrolls Calc."""
    clicks = (f"click({100 + 37 * n % 700}, {300 + 53 * n % 500})" for n in range(steps))
    calls = islice(zip(clicks, cycle(["", "", "", "", "scroll(-3)"])), steps)
    script = by_turn(*(gui(f"pyautogui.{scroll or click}") for click, scroll in calls))
    with rig.ForgetfulModel(script) as model, process_farm(slots=1) as farm:
        farm.start_workers(1)
        tasks = {"path": rig.document_task(farm.settings.home, "sales.xlsx")}
        spec = {"name": "long", "tasks": tasks, "policy": model.spec()}
        [result] = farm.play(spec | {"agent": {"max_steps": steps}})
        episode = (client := farm.client()).run("long").episode(result.id)
        frames = [episode.first_screenshot, *(step.screenshot for step in episode.steps)]
        ways = {
            "With `farm.blob`": client.blob,
            "From the store, with nothing cached": lambda frame: Blobs(farm.store).get(frame),
        }
        return {name: _best(read, frames) for name, read in ways.items()}


def _best(read: Callable[[str], bytes], frames: list[str]) -> list[float]:
    """The tries lie far apart, so that a moment's load falls on no frame twice."""

    def seconds(frame: str) -> float:
        began = time.perf_counter()
        read(frame)
        return time.perf_counter() - began

    return list(map(min, *(list(map(seconds, frames)) for _ in range(_TRIES))))
