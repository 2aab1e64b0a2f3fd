"""Sums up an episode's steps once, when it ends, so that reports never read trajectories."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, get_args

from deskfarm.core.actions import ToolUse
from deskfarm.core.records import Step

Purpose = Literal["edit", "verify", "navigate", "spatial"]
PURPOSES: tuple[Purpose, ...] = get_args(Purpose)

_DRAGS = re.compile(
    r"\b(drag(To|Rel)?|mouseDown)\(|\b(windowmove|windowsize)\b|\bwmctrl .{0,80}-e\b"
)
_WRITES = re.compile(
    r"""(^|[;&|(]|\b(do|then|sudo|xargs|-exec))[ \t]*+
        (cp|mv|rm|mkdir|rmdir|touch|tee|chmod|ln|zip|unzip|patch|truncate)[ ]
    | \bsed[ ]-\w{0,4}i | --convert-to\b | \b(gsettings|dconf)[ ](set|write|reset)\b
    | \bcurl[ ].{0,300}(--data|--form|-d[ ]|-F[ ]|-X[ ]?(POST|PUT|DELETE))
    | \b(echo|printf|cat)\b[^\n|;&>]{0,300}(?<![0-9])>>?[ ]?(?!/dev/|&)[\w~/.$"']
    | \.(save|write_text|write_bytes|rename|unlink|to_csv|to_excel)\( | \bshutil\.(move|copy)
    | \bopen\([^()\n]{1,200},[ ]?["'][wa]""",
    re.MULTILINE | re.VERBOSE,
)
_TYPES = re.compile(r"\b(write|typewrite)\(|\bxdotool type\b")
_VERBS: dict[Purpose, str] = {
    "verify": "verify check ensure inspect review recheck",
    "spatial": "drag resize draw reposition",
    "edit": "type enter set change edit replace delete remove rename insert add apply format sort "
    "fill paste save export submit write make create bold approve tick",
    "navigate": "open go navigate switch scroll select find search list launch close look read",
}
_PURPOSE_OF = {verb: purpose for purpose, verbs in _VERBS.items() for verb in verbs.split()}


def tally(steps: Sequence[Step]) -> dict[str, Any]:
    """The fields of a `Result` that count steps."""
    executed = [step for step in steps if any(action.executed for action in step.actions)]
    interfaces = ["cli" if any(a.used_cli for a in step.actions) else "gui" for step in executed]
    uses = zip(purposes(executed), interfaces, strict=True)
    versions = [call.weight_version for step in steps if not step.replayed for call in step.calls]
    return {
        "weight_version": min((v for v in versions if v is not None), default=None),
        "step_count": len(steps),
        "slips": sum(step.slip is not None for step in steps),
        "executed_steps": len(executed),
        "cli_steps": interfaces.count("cli"),
        "failed_cli_steps": sum(any(a.failed_cli for a in step.actions) for step in executed),
        "switches": sum(before != after for before, after in pairwise(interfaces)),
        "purposes": Counter(f"{purpose}:{interface}" for purpose, interface in uses),
        "tools": total_use(action.tools for step in executed for action in step.actions),
    }


def total_use(uses: Iterable[Mapping[str, ToolUse]]) -> dict[str, ToolUse]:
    total: dict[str, ToolUse] = {}
    for use in uses:
        total |= {tool: total.get(tool, ToolUse()) + counts for tool, counts in use.items()}
    return dict(sorted(total.items()))


def purposes(steps: Iterable[Step]) -> Iterator[Purpose]:
    """Guess what each step was for, from its commands and the agent's words, with no model."""
    has_edited = False
    for step in steps:
        purpose = _purpose(step, has_edited)
        has_edited |= purpose == "edit"
        yield purpose


def _purpose(step: Step, has_edited: bool) -> Purpose:
    commands = "\n".join(action.command for action in step.actions if action.executed)
    used_cli = any(action.used_cli for action in step.actions)
    if _DRAGS.search(commands):
        return "spatial"
    if used_cli and _WRITES.search(commands):
        return "edit"
    for word in re.findall(r"[a-z]+", step.text[:300].lower()):
        if word in _PURPOSE_OF:
            return _PURPOSE_OF[word]
    if used_cli:
        return "verify" if has_edited else "navigate"
    return "edit" if _TYPES.search(commands) else "navigate"
