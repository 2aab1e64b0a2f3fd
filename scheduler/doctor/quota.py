"""Whether Kubernetes would admit one more desktop. No I/O."""

from collections.abc import Sequence

from deskfarm.desktops.kubernetes import Json, cause_in, quota_in
from deskfarm.protocol.checks import Check


def check_quota(quotas: Sequence[Json], refusal: str | None, *, is_busy: bool) -> Check:
    """`refusal` is what a dry run of a desktop's pod met. `is_busy` says that episodes run."""
    if refusal is None and not quotas:
        detail = "not in use: the desktops' namespace has no quota, and admits their pods"
        return Check(part="quota", state="skipped", detail=detail)
    if refusal is None:
        return Check(part="quota", state="ok", detail=f"a desktop fits: {_usage(quotas)}")
    cause, state = cause_in(refusal), quota_in(refusal)
    if state == "uncounted":
        return Check(part="quota", state="pending", detail=cause)
    if state == "full" and is_busy:
        return Check(part="quota", state="ok", detail=f"full, so episodes wait: {_usage(quotas)}")
    if state == "full":
        fix = "Raise desktops.quota, or that ResourceQuota. Each node's canary counts against it"
    elif "must specify" in cause:
        fix = "Take those resources out of the quota, or give them defaults with a LimitRange"
    else:
        fix = "Change that rule for the desktops' namespace, or the chart's `desktops` values"
    return Check(part="quota", state="failed", detail=f"no desktop is admitted: {cause}. {fix}")


def _usage(quotas: Sequence[Json]) -> str:
    return ", ".join(
        f"{resource} {quota.get('status', {}).get('used', {}).get(resource, 0)} of {most}"
        for quota in quotas
        for resource, most in quota["spec"].get("hard", {}).items()
    )
