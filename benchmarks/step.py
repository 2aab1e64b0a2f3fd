"""One click in Calc, until its screenshot is in the worker's hands: ours beside OSWorld's way.

The baseline has a desktop of its own.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from benchmarks import rig
from benchmarks.meter import cpu_of
from benchmarks.upstream import PAUSE_SECONDS, Controller
from deskfarm.desktops.sandbox.desktop import Sandbox

_THINKING = 1
"""Between steps, as a model would leave. CPU is counted through it, so deferred work counts."""

Step = Callable[[str], bytes | None]


def cpu_seconds(desktop: Sandbox) -> float:
    """The worker's and the whole desktop's, with that of processes which have ended."""
    total = time.process_time()
    for process in rig.processes(desktop):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += cpu_of(process.pid) + times.children_user + times.children_system
    return total


def measure(desktop: Sandbox, step: Step, clicks: range) -> tuple[list[float], float]:
    """The wall time of each click, and the CPU time of them all."""
    walls, pictures, cpu = [], set(), cpu_seconds(desktop)
    for click in clicks:
        started = time.perf_counter()
        pictures.add(step(f"click({100 + click * 170 % 900}, {220 + click * 90 % 700})"))
        walls.append(time.perf_counter() - started)
        time.sleep(_THINKING)
    if len(pictures) < len(clicks):
        raise SystemExit("a click did not change the screen, so the figures would be false")
    return walls, cpu_seconds(desktop) - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="of ten clicks each way")
    rounds = parser.parse_args().rounds
    print(rig.machine())
    with rig.sandbox() as ours, rig.sandbox() as theirs:
        controller = Controller(theirs)
        ways: dict[str, tuple[Sandbox, Step]] = {
            "deskfarm": (ours, lambda call: ours.run(rig.gui(call)).screenshot),
            "OSWorld's way": (theirs, lambda call: controller.step(call, PAUSE_SECONDS)),
            "the same, no pause": (theirs, lambda call: controller.step(call, 0)),
        }
        for desktop in (ours, theirs):
            rig.open_document(desktop, "sales.xlsx")
        for desktop, step in ways.values():
            measure(desktop, step, range(-3, 0))  # To warm up.
        # The ways take turns, so that a change in the machine's load falls on them all.
        results = [
            {name: measure(*way, range(turn * 10, turn * 10 + 10)) for name, way in ways.items()}
            for turn in range(rounds)
        ]

    print(f"{rounds * 10} clicks each; ratios are to deskfarm's\n")
    print(f"{'':20}{'mean ms':>9}{'median ms':>11}{'CPU ms':>8}{'wall':>8}{'CPU':>7}")
    reference = None
    for name in ways:
        walls = [wall * 1000 for result in results for wall in result[name][0]]
        mean = statistics.mean(walls)
        cpu = sum(result[name][1] for result in results) * 1000 / len(walls)
        reference = reference or (mean, cpu)
        ratios = f"{mean / reference[0]:7.1f}x{cpu / reference[1]:6.1f}x"
        print(f"{name:20}{mean:9.0f}{statistics.median(walls):11.0f}{cpu:8.0f}{ratios}")


if __name__ == "__main__":
    main()
