"""The settings of a branch: those of its source, with some changed."""

from collections.abc import Mapping
from typing import Any

from deskfarm.core.errors import BadInput
from deskfarm.core.names import TEMPORARY_CREDENTIAL_PREFIX
from deskfarm.core.spec import RunSpec

_NOT_INHERITED = {"name", "sweep", "samples"}
_GOES_WITH = {
    ("policy", "model"): ("weights", "prices", "server_args"),
    ("policy", "url"): ("credential",),
    ("judge", "model"): ("prices",),
    ("judge", "url"): ("credential",),
    ("agent", "kind"): ("options", "prompt", "layout", "preamble", "placeholder", "ipython"),
    ("agent", "interface"): ("interface_digest",),
}
"""When a key changes, the source's values of these no longer hold."""


def spec_of_branch(source: RunSpec, changes: Mapping[str, Any]) -> RunSpec:
    """Raises `BadInput`."""
    if "tasks" in changes:
        raise BadInput("tasks: a branch keeps the task of its episode")
    spec = laid_over(source, changes)
    if spec.policy.kind == "client":
        raise BadInput("a client played this episode, so say who plays on, as with policy=openai")
    return spec


def laid_over(source: RunSpec, changes: Mapping[str, Any]) -> RunSpec:
    """The settings of a new run that takes after `source`."""
    fields = source.model_dump(mode="json", exclude=_NOT_INHERITED)
    for model in filter(None, (fields["policy"], fields["judge"])):
        # These lasted only as long as the command that made the source.
        if (model["credential"] or "").startswith(TEMPORARY_CREDENTIAL_PREFIX):
            del model["credential"]
        if model.get("kind") == "vllm":
            del model["url"]
    if _is_changed(fields, changes, "policy", "kind"):
        del fields["policy"]
    for (part, key), dependents in _GOES_WITH.items():
        if _is_changed(fields, changes, part, key):
            fields[part] = {k: v for k, v in fields[part].items() if k not in dependents}
    return RunSpec.checked(_merged(fields, changes))


def _is_changed(fields: Mapping[str, Any], changes: Mapping[str, Any], part: str, key: str) -> bool:
    old, new = fields.get(part), changes.get(part)
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return False
    return key in new and new[key] != old.get(key)


def _merged(fields: Any, changes: Any) -> Any:
    if not (isinstance(fields, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**fields, **{key: _merged(fields.get(key), new) for key, new in changes.items()}}
