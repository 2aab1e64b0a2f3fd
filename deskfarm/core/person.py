"""The settings of a leased desktop that a person drives from the viewer."""

import secrets

from deskfarm.core.driving import REPLAY_STEPS
from deskfarm.core.names import TEMPORARY_CREDENTIAL_PREFIX
from deskfarm.core.spec import PolicySpec, RunSpec

IDLE_SECONDS = 3600


def for_a_person(spec: RunSpec) -> RunSpec:
    """The same desktop, without the limits that are meant for an agent."""
    unlimited = {
        "mode": "code" if spec.agent.mode == "code" else "hybrid",
        "batch": True,
        "max_images": 1,
        "max_steps": REPLAY_STEPS,
        "task_steps": False,
        "max_seconds": 24 * 3600,
    }
    judge = spec.judge
    if judge and (judge.credential or "").startswith(TEMPORARY_CREDENTIAL_PREFIX):
        judge = judge.model_copy(update={"credential": None})
    changes = {
        "name": spec.name or f"open-{secrets.token_hex(3)}",
        "agent": spec.agent.model_copy(update=unlimited),
        "policy": PolicySpec(kind="client", timeout=IDLE_SECONDS),
        "judge": judge,
        "concurrency": None,
        "priority": "high",
    }
    return spec.model_copy(update=changes)


def for_a_person_in(source: RunSpec) -> RunSpec:
    """For going back into an episode of the run `source`.

    The replay leaves out what the rules refused, and the rest needs no second approval.
    """
    own: dict[str, object] = {"name": None, "sweep": None, "rules": [], "samples": 1}
    return for_a_person(source.model_copy(update=own))


def is_a_persons(spec: RunSpec) -> bool:
    """Otherwise a program may be driving it, whose steps a person's would disturb."""
    made = for_a_person(spec)
    return (made.agent, made.policy) == (spec.agent, spec.policy)
