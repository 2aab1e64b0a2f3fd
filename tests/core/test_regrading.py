from datetime import UTC, datetime

import pytest

from deskfarm.core.actions import ActionRecord
from deskfarm.core.records import Attempt, Group, Step
from deskfarm.core.regrading import was_played_out
from deskfarm.core.spec import AgentSpec

GROUP = Group(key="a", task_id="a", task="0" * 64, samples=1)
ACTIONS = {
    "ls": ActionRecord(name="bash", kind="cli", command="ls"),
    "stop": ActionRecord(name="terminate", kind="control", command="success"),
}


@pytest.mark.parametrize(
    ("error", "phases", "timings", "expected"),
    [
        ("grader: it crashed", [["ls", "stop"]], ["grade"], True),
        ("task: the image lacks a module that the grader imports", [["stop"]], ["grade"], True),
        ("grader: the checkout has no such metric", [[]], ["setup"], False),
        ("grader: the simulated user failed", [["ls"]], ["setup"], False),
        ("desktop: it was lost", [["stop"]], ["grade"], False),
        ("grader: it crashed", [["stop"], ["ls", "stop"]], ["grade"], True),
        ("grader: the simulated user failed", [["stop"], ["ls"]], ["grade"], False),
    ],
)
def test_only_a_failure_after_the_agents_last_step_can_be_regraded(
    error, phases, timings, expected
):
    steps = [Step(phase=n, actions=[ACTIONS[a]]) for n, names in enumerate(phases) for a in names]
    attempt = Attempt(
        id="x",
        worker="w",
        started=datetime.now(UTC),
        seconds=1,
        steps=steps,
        phases=dict.fromkeys(timings, 1),
    )
    result = GROUP.result("a.0", "failed", error=error, step_count=len(steps))
    assert was_played_out(result, attempt, AgentSpec()) == expected
