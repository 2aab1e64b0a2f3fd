"""A task's set-up, and what it leaves outside the desktop for another harness to take over."""

import json
from dataclasses import dataclass

from pydantic import JsonValue

from deskfarm.core.desktop import Desktop
from deskfarm.core.model import digest_of
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks import Harness, Resumable


@dataclass(frozen=True)
class SetUp:
    log: str
    screenshot: bytes
    harness_state: JsonValue
    """What `Resumable.suspend` gave."""


def set_up(harness: Harness, desktop: Desktop, spec: RunSpec, cancel_token: CancelToken) -> SetUp:
    log = harness.set_up()
    cancel_token.sleep(spec.waits.after_setup)
    state = harness.suspend() if isinstance(harness, Resumable) else None
    return SetUp(log, desktop.observe(), state)


def set_up_key(task: Task, spec: RunSpec) -> str:
    """Equal for two episodes whose set-ups are the same work."""
    settings = spec.model_dump(mode="json", include={"desktop", "waits", "assets"})
    is_noop = spec.policy.kind == "noop"  # OSWorld's set-up then looks for no missing programs.
    return digest_of(task.to_bytes() + json.dumps([settings, is_noop], sort_keys=True).encode())
