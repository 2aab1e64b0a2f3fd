"""Names a sweep and its runs, so that the same command finds them again."""

from collections import Counter
from collections.abc import Sequence

from pydantic_core import to_json

from deskfarm.core.errors import BadInput
from deskfarm.core.model import digest_of
from deskfarm.core.names import name_for, numbered_name
from deskfarm.core.spec import AgentSpec, RunSpec
from deskfarm.protocol.runs import RunInfo


def labels(points: Sequence[Sequence[str]]) -> list[str]:
    """For each point's overrides, the values that set it apart: `gui-temperature0.5`."""
    common = set.intersection(*map(set, points))
    return ["-".join(_word(o) for o in point if o not in common) for point in points]


def _word(override: str) -> str:
    key, _, value = override.partition("=")
    value = value.strip("'\"").rstrip("/").rpartition("/")[2]
    is_telling = value[:1].isalpha() and value.lower() not in ("true", "false", "null")
    return value if is_telling else key.lstrip("+").rpartition(".")[2] + value


def made_up_name(specs: Sequence[RunSpec], owner: str, existing: Sequence[RunInfo]) -> str:
    """The next free name, or the name of this sweep's last start if that did not run to its end."""
    identity = owner + "".join(map(_identity, specs))
    stem = f"sweep-{digest_of(identity.encode())[:6]}"

    def runs_of(sweep: str) -> list[RunInfo]:
        return [info for info in existing if info.spec.sweep == sweep]

    def is_unfinished(sweep: str) -> bool:
        runs = runs_of(sweep)
        return len(runs) < len(specs) or any(info.progress.cancelled for info in runs)

    return numbered_name(stem, exists=lambda sweep: bool(runs_of(sweep)), resumes=is_unfinished)


def _identity(spec: RunSpec) -> str:
    """Settings that are newer than format 1 leave no mark at their defaults, so names last."""
    adjustable = {"concurrency", "max_attempts", "priority", "max_cost"}
    fields = spec.model_dump(mode="json", exclude=adjustable)
    if spec.agent.max_slips == AgentSpec().max_slips:
        del fields["agent"]["max_slips"]
    for model in filter(None, (fields["policy"], fields["judge"])):
        defaults = model.pop("default_sampling")
        model |= {key: value for key, value in defaults.items() if model[key] is None}
    return to_json(fields).decode()


def named(specs: Sequence[RunSpec], words: Sequence[str], sweep: str) -> list[RunSpec]:
    """A run keeps a name that is its alone. The others get their label added."""
    uses = Counter(spec.name for spec in specs)
    names = [
        spec.name
        if spec.name and uses[spec.name] == 1
        else name_for(f"{spec.name or sweep}-{word}".rstrip("-"))
        for spec, word in zip(specs, words, strict=True)
    ]
    for index, name in enumerate(list(names)):
        if name in names[:index]:
            if specs[index] in specs[:index]:
                raise BadInput(f"the sweep holds {name} twice: to repeat episodes, set samples")
            names[index] = name_for(f"{name}-{index}")
    return [
        spec.model_copy(update={"name": name, "sweep": sweep})
        for spec, name in zip(specs, names, strict=True)
    ]
