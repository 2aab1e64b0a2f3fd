"""What makes two submissions the same experiment, so that one may resume the other."""

import json
import re
from typing import Any

from deskfarm.core.errors import BadInput
from deskfarm.core.model import differing, digest_of, flatten
from deskfarm.core.names import SETTINGS_SINCE_FORMAT_1
from deskfarm.core.records import RunRecord
from deskfarm.core.sampling import with_default_sampling
from deskfarm.core.spec import RunSpec
from deskfarm.protocol.runs import Submission

_CANNOT_CHANGE_A_SCORE: Any = {
    "name": True,
    "tasks": True,  # This is only where they were found. Their content is compared.
    "sweep": True,
    "concurrency": True,
    "priority": True,
    "max_cost": True,
    "approval_seconds": True,
    "max_attempts": True,
    "agent": {"interface"},  # Likewise, the interface's digest is compared.
    "policy": {"url", "credential", "timeout", "patience"},
    "judge": {"url", "credential"},
}


def differences(old: RunRecord, new: Submission) -> list[str]:
    """Describe each way in which a submission is another experiment than the stored run.

    More samples of an experiment are the same experiment: see `added_episodes`.
    """
    before, after = _settings(old.spec), _settings(new.spec)
    found = differing(before, after | {"samples": before["samples"]})
    had, has = _tasks(old), _tasks(new)
    changed = {task for task in had.keys() & has.keys() if had[task] != has[task]}
    for how, tasks in (("added", has.keys() - had), ("removed", had.keys() - has)):
        found += _mention(tasks, how)
    digests = {group.key: group.task for group in old.groups}
    moved = changed & {group.key for group in new.groups if group.task == digests.get(group.key)}
    found += _mention(moved, "branched or regraded from elsewhere")
    return found + _mention(changed - moved, "changed")


def added_episodes(old: RunRecord, new: Submission) -> int:
    """How many episodes the same experiment adds by raising `samples`. Fewer raise `BadInput`."""
    had = {group.key: group.samples for group in old.groups}
    counts = [(had[group.key], group.samples) for group in new.groups]
    for before, after in [(old.spec.samples, new.spec.samples), *counts]:
        if after < before:
            raise BadInput(
                f"the run {old.name} exists, and this is another experiment: samples was {before}, "
                f"and is now {after}: a run keeps its episodes. Give samples={before} or more, or "
                "a new name."
            )
    return sum(after - before for before, after in counts)


def name_stem(submission: Submission, owner: str) -> str:
    """The start of a run's default name, which is the same for the same owner and experiment."""
    spec = submission.spec
    tasks = spec.tasks.path.stem if spec.tasks.path else spec.tasks.suite
    policy = (spec.policy.model or spec.policy.kind).rstrip("/").rpartition("/")[2]
    agent = spec.agent.label
    words = re.findall(r"[a-z0-9]+", f"{tasks[:24]} {policy[:32]} {agent[-30:]}".lower())
    if submission.regraded:
        words = [submission.regraded.run[:80], "regrade"]
    settings, defaults = _settings(spec), _settings(RunSpec())
    omitted = {key for key in SETTINGS_SINCE_FORMAT_1 if settings[key] == defaults[key]}
    named = {key: value for key, value in settings.items() if key not in omitted}
    identity = json.dumps([owner, named, _tasks(submission)], sort_keys=True)
    return "-".join([*words, digest_of(identity.encode())[:6]])


def _settings(spec: RunSpec) -> dict[str, Any]:
    fields = spec.model_dump(mode="json", exclude=_CANNOT_CHANGE_A_SCORE)
    return with_default_sampling(flatten(fields))


def _tasks(run: RunRecord | Submission) -> dict[str, str]:
    return {group.key: group.identity for group in run.groups}


def _mention(tasks: set[str], how: str) -> list[str]:
    more = f" and {len(tasks) - 3} more" if len(tasks) > 3 else ""
    return [f"tasks {how}: {', '.join(sorted(tasks)[:3])}{more}"] if tasks else []
