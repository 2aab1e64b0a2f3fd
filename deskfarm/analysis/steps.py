"""Sums up an episode's steps once, when it ends, so that reports never read trajectories."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from deskfarm.analysis.purpose import purposes
from deskfarm.core.actions import ToolUse
from deskfarm.core.records import Step


def tally(steps: Sequence[Step]) -> dict[str, Any]:
    """The fields of a `Result` that count steps."""
    executed = [step for step in steps if any(action.executed for action in step.actions)]
    interfaces = ["cli" if any(a.used_cli for a in step.actions) else "gui" for step in executed]
    uses = zip(purposes(executed), interfaces, strict=True)
    versions = [call.weight_version for step in steps for call in step.calls]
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
