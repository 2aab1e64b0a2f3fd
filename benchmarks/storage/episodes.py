"""Plays 15-step GUI episodes into an empty folder, and prints what they cost, as JSON.

It runs against the release too, so it uses only what that has.
"""

import json

from benchmarks import rig
from benchmarks.episodes import STEPS, WORK, Work
from benchmarks.processes import process_farm
from deskfarm.core.desktop import HOME
from tests.support.model import by_turn, gui


def play(work: Work) -> dict[str, float]:
    script = by_turn(*(gui(f"pyautogui.{call}") for call in work.calls))
    with rig.ForgetfulModel(script) as model, process_farm(slots=1, warm_desktops=0) as farm:
        farm.start_workers(1)
        grader = work.grader(f"{HOME}/{work.document}")
        bundle = rig.document_task(farm.settings.home, work.document, grader)
        spec = {"name": "run", "tasks": {"path": bundle}, "policy": model.spec()}
        [result] = farm.play(spec | {"agent": {"max_steps": STEPS}})
        assert result.succeeded and result.step_count == STEPS
        [attempt] = farm.client().run("run").attempts(result.id)
        store = farm.settings.home / "store"
        uploads = {path.name for path in store.glob("uploads/*")}
        kept = [
            path.stat().st_size
            for path in (*store.glob("runs/run/*/**/*"), *store.glob("blobs/*/*"))
            if path.is_file() and path.name not in uploads
        ]
    # A result's time ends after its attempt is stored, so this counts the writing of it.
    other = sum(attempt.phases[name] for name in ("desktop", "setup", "grade"))
    seconds = (result.seconds - other) / STEPS
    return {"bytes": sum(kept) / STEPS, "objects": len(kept), "seconds": seconds}


if __name__ == "__main__":
    print(json.dumps({work.name: play(work) for work in WORK}))
