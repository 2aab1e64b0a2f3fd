import argparse
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import httpx

from benchmarks import episodes, rig
from benchmarks.episodes import STEPS, WORK, Played, Work, baseline
from benchmarks.meter import Meter, Spent
from benchmarks.processes import process_farm
from deskfarm.core.desktop import HOME
from tests.support.model import by_turn, gui

CORES = len(os.sched_getaffinity(0))
OURS, NO_WAITS, DEFAULT_WAITS = (
    "deskfarm",
    "OSWorld's way, no waits",
    "OSWorld's way, default waits",
)


@dataclass(frozen=True)
class Figures:
    played: list[Played]
    spent: Spent

    @property
    def a_cpu_hour(self) -> float:
        return 3600 / self.spent.cpu_each

    @property
    def a_desktop_hour(self) -> float:
        return 3600 * len(self.played) / sum(episode.seconds for episode in self.played)

    @property
    def unsolved(self) -> int:
        return sum(not episode.is_solved for episode in self.played)

    def row(self) -> list[str]:
        solved = f"{len(self.played) - self.unsolved} of {len(self.played)}"
        busy = self.spent.cpu / self.spent.wall / CORES
        return [solved, f"{busy:.0%}", f"{self.a_cpu_hour:.0f}", f"{self.a_desktop_hour:.0f}"]


def model_for(work: Work) -> rig.ForgetfulModel:
    """Start it before the meter, which then does not count it."""
    return rig.ForgetfulModel(by_turn(*(gui(f"pyautogui.{call}") for call in work.calls)))


def ours(work: Work, desktops: int, count: int) -> Figures:
    with model_for(work) as model, closing(Meter()) as meter, process_farm(slots=desktops) as farm:
        farm.start_workers(1)
        grader = work.grader(f"{HOME}/{work.document}")
        bundle = rig.document_task(farm.settings.home, work.document, grader)
        spec = {"tasks": {"path": bundle}, "policy": model.spec()}
        farm.play(spec | {"agent": {"max_steps": 1}})  # Or we would read the programs from disk.
        with meter.adding(spent := Spent(), count):
            results = farm.play(spec | {"samples": count, "agent": {"max_steps": STEPS}})
    return Figures([Played(result.succeeded, result.seconds) for result in results], spent)


def theirs(work: Work, desktops: int, count: int, waits: baseline.Waits) -> Figures:
    with (
        model_for(work) as model,
        httpx.Client(base_url=model.url, trust_env=False, timeout=60) as http,
        closing(Meter()) as meter,
        ThreadPoolExecutor(desktops) as pool,
        meter.adding(spent := Spent(), count),
    ):
        played = list(pool.map(partial(baseline.play, work, http), [waits] * count))
    return Figures(played, spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=episodes.__doc__)
    parser.add_argument("--desktops", type=int, default=4 * CORES, help="at once")
    parser.add_argument("--rounds", type=int, default=3, help="episodes on each")
    parser.add_argument("--only", choices=[work.name for work in WORK], help="one application")
    parser.add_argument(
        "--cpu-only", action="store_true", help="skip the baseline with default waits"
    )
    args = parser.parse_args()
    print(rig.machine())
    works = [work for work in WORK if args.only in (None, work.name)]
    size = args.desktops, args.desktops * args.rounds
    figures = {
        work.name: {OURS: ours(work, *size), NO_WAITS: theirs(work, *size, baseline.Waits())}
        for work in works
    }
    if not args.cpu_only:
        # One episode of each, on a machine that is otherwise idle, which is the best case for them.
        with ThreadPoolExecutor() as pool:
            waiting = pool.map(lambda work: theirs(work, 1, 1, baseline.DEFAULT_WAITS), works)
            for work, patient in zip(works, waiting, strict=True):
                figures[work.name][DEFAULT_WAITS] = patient
    report(figures)


def report(figures: Mapping[str, Mapping[str, Figures]]) -> None:
    """`figures` is by application, and then by way of playing."""
    rows, ratios, targets = [], [], {}
    for name, ways in figures.items():
        rows += [[name, way, *each.row()] for way, each in ways.items()]
        targets[f"{name}, all solved"] = not any(each.unsolved for each in ways.values())
        by_cpu = ways[OURS].a_cpu_hour / ways[NO_WAITS].a_cpu_hour
        ratios.append([name, "By CPU-hour, to no waits", f"{by_cpu:.2f}x"])
        targets[f"{name}, by CPU-hour"] = by_cpu >= 2
        if DEFAULT_WAITS in ways:
            by_desktop = ways[OURS].a_desktop_hour / ways[DEFAULT_WAITS].a_desktop_hour
            ratios.append([name, "By desktop-hour, to default waits", f"{by_desktop:.1f}x"])
            targets[f"{name}, by desktop-hour"] = by_desktop >= 10
    rig.table(["", "", "Solved", "Machine busy", "A CPU-hour", "A desktop-hour"], *rows)
    rig.table(["", "", "Ratio"], *ratios)
    rig.require(targets)


if __name__ == "__main__":
    main()
