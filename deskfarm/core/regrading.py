"""Which settings a regrade may change, and which episodes it can grade. It does no I/O."""

from typing import Any

from deskfarm.core import branching
from deskfarm.core.errors import BadInput
from deskfarm.core.model import differing, flatten
from deskfarm.core.records import Attempt, Result
from deskfarm.core.spec import AgentSpec, RunSpec

NOT_PLAYED_OUT = "was not played to its end"

_MAY_CHANGE = (
    "name",
    "sweep",
    "tasks",
    "judge",
    "waits.before_grading",
    "concurrency",
    "priority",
    "max_attempts",
    "max_cost",
)
_UNUSED = ("assets", "policy.url", "policy.credential")


def was_played_out(result: Result, attempt: Attempt, agent: AgentSpec) -> bool:
    """Whether the agent reached its end. A task's code can also fail in mid-episode."""
    if result.status == "scored":
        return True
    *earlier, last = branching.by_phase(attempt, len(attempt.steps))
    if not earlier:
        return result.may_be_regraded and "grade" in attempt.phases
    # An earlier phase was graded too, so only the steps can tell.
    return result.may_be_regraded and branching.inferred_stop(last, agent) != "context_full"


def check_settings(source: str, old: RunSpec, new: RunSpec) -> None:
    if differences := differing(_played_under(old), _played_under(new)):
        raise BadInput(
            f"{'; '.join(differences)}: a regrade keeps the settings that {source} was played "
            f"under, and takes only {', '.join(_MAY_CHANGE)}"
        )


def _played_under(spec: RunSpec) -> dict[str, Any]:
    free = tuple(f"{key}." for key in (*_MAY_CHANGE, *_UNUSED))
    fields = flatten(spec.model_dump(mode="json"))
    return {key: value for key, value in fields.items() if not f"{key}.".startswith(free)}
