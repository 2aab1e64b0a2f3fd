"""How the time of `deskfarm triage` grows with a run. Each starts from a cold farm with no index.

It exits with 1 if ten times the episodes take more than 12x the time, or if any cause is wrong.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import rig
from benchmarks.report_scale import run_cold
from deskfarm.analysis.diagnosis import diagnosed
from deskfarm.analysis.steps import tally
from deskfarm.core.model import digest_of
from deskfarm.core.records import Attempt, Group, RunRecord, Step
from deskfarm.core.references import AttemptId
from deskfarm.core.spec import RunSpec
from deskfarm.store import packs
from deskfarm.store.archive import Archive
from deskfarm.store.filesystem import FolderStore
from deskfarm.store.trajectories import pack_key
from tests.support.viewer import gui_step

NAME, SAMPLES, STEPS, TARGET = "large", 10, 15, 12
KINDS = [None, None, "stuck", "out_of_steps", "slips"]
"""Of every five episodes, two succeed."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, nargs=2, default=[10_000, 100_000])
    sizes = parser.parse_args().episodes
    print(rig.machine())
    ratios = []
    for title, has_diagnoses in (("as workers store them", True), ("with no diagnoses", False)):
        (small, _), (large, _) = figures = [measure(size, has_diagnoses) for size in sizes]
        print(f"Results {title}:")
        for size, (seconds, megabytes) in zip(sizes, figures, strict=True):
            print(f"{size:>9,} episodes: {seconds:5.1f} s, {megabytes:4.0f} MB")
        ratios.append(large / small)
        print(f"    ratio: {ratios[-1]:.1f}x")
    return int(max(ratios) > TARGET / 10 * sizes[1] / sizes[0])


def measure(episodes: int, has_diagnoses: bool) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as home:
        fill(Path(home, "store"), episodes, has_diagnoses)
        seconds, megabytes, printed = run_cold(home, "triage", NAME, "--json")
    found = Counter((each["cause"], each["step"]) for each in map(json.loads, printed.splitlines()))
    expected = [("stuck", 6), ("out_of_steps", STEPS), ("slips", 6)]
    assert found == dict.fromkeys(expected, episodes // len(KINDS)), found
    return seconds, megabytes


def steps_of(kind: str | None) -> list[Step]:
    def click(x: int) -> Step:
        return gui_step("Click.", f"pyautogui.click({x}, 9)", screenshot=digest_of(bytes([x])))

    trouble = {"stuck": click(99), "slips": Step(slip="It held no call.")}.get(kind or "")
    return [trouble if trouble and number >= 5 else click(number) for number in range(STEPS)]


def fill(store: Path, episodes: int, has_diagnoses: bool) -> None:
    """It writes past the store, whose fsync of each object would take far longer than triage."""
    now, played = datetime.now(UTC), {kind: steps_of(kind) for kind in KINDS}
    keys = [f"task-{n}" for n in range(episodes // SAMPLES)]
    groups = [Group(key=key, task_id=key, task="0" * 64, samples=SAMPLES) for key in keys]
    spec = RunSpec(name=NAME, samples=SAMPLES)
    Archive(FolderStore(store)).create(RunRecord(name=NAME, spec=spec, groups=groups, created=now))
    (results := store / "runs" / NAME / "results").mkdir()
    tallies = {kind: tally(steps) for kind, steps in played.items()}
    for group in groups:
        for episode, kind in zip(group.episode_ids(), KINDS * 2, strict=True):
            fields = {"score": int(not kind), "stop_reason": "max_steps", **tallies[kind]}
            result = group.result(episode, "scored", attempt="only", **fields)
            result = diagnosed(result, played[kind]) if has_diagnoses else result
            (results / f"{episode}.json").write_bytes(result.to_bytes())
            attempt = Attempt(id="only", worker="w", started=now, seconds=1, steps=played[kind])
            (pack := store / pack_key(AttemptId(NAME, episode, "only"))).parent.mkdir(parents=True)
            pack.write_bytes(packs.pack(attempt.to_bytes(), [], []))


if __name__ == "__main__":
    sys.exit(main())
