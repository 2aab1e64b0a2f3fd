"""The digests of all that decides a run's scores, and how it differs from its benchmarks."""

import json
from collections.abc import Sequence

from deskfarm.agents import prompts
from deskfarm.agents.formats import FORMATS
from deskfarm.core.assets import asset_name
from deskfarm.core.model import Digest, digest_of
from deskfarm.core.provenance import Provenance
from deskfarm.core.settings import Settings
from deskfarm.core.spec import VENDOR_POLICIES, AgentSpec, PolicySpec, RunSpec
from deskfarm.core.task import Task
from deskfarm.core.weights import Ref
from deskfarm.desktops import platform_of
from deskfarm.desktops.isolation import survey
from deskfarm.protocol.runs import Submission
from deskfarm.store.base import Store
from deskfarm.store.weights import Catalog
from deskfarm.tasks.checks import by_format

TWO_RELEASES = (
    "The farm was upgraded before the run ended, so two releases played its episodes. Their "
    "prompts, images and rules may differ."
)


def provenance_of(
    submission: Submission, tasks: Sequence[Task], store: Store, settings: Settings
) -> Provenance:
    spec, formats = submission.spec, by_format(tasks)
    digests: dict[str, str | None] = {}
    if spec.policy.is_model:
        digests |= {"weights": _weights(spec.policy, store), "prompt": _prompt(spec, settings)}
    digests["image"] = spec.desktop.image_digest or submission.versions.get("image")
    if not submission.open:
        digests["tasks"] = digest_of(json.dumps(sorted(g.task for g in submission.groups)).encode())
    is_open = survey.is_waived(spec.desktop, settings)
    found = Provenance(digests=digests, deviations=[survey.WAIVED] if is_open else [])
    for format_, some in formats:
        own = format_.provenance(some, spec, settings)
        parts = {"graders": spec.assets.get(asset_name(format_.name, "checkout"))}
        parts["downloads"] = spec.assets.get(asset_name(format_.name, "downloads"))
        named = {part: digest for part, digest in parts.items() if digest} | own.digests
        prefix = f"{format_.name} " if len(formats) > 1 else ""
        found |= Provenance(
            digests={prefix + part: digest for part, digest in named.items()},
            deviations=own.deviations,
        )
    return found


def _weights(policy: PolicySpec, store: Store) -> Digest | None:
    """A server does not say which weights it holds, so only published ones are known."""
    ref = Ref.parse(policy.weights) if policy.weights else None
    weights = Catalog(store).record(ref.name, ref.version) if ref and ref.version else None
    return weights.digest if weights else None


def _prompt(spec: RunSpec, settings: Settings) -> Digest | None:
    """An agent from another package writes its own."""
    if spec.agent.kind not in (AgentSpec().kind, *FORMATS, *VENDOR_POLICIES):
        return None
    desktop = spec.desktop
    size, platform = (desktop.width, desktop.height), platform_of(desktop, settings)
    return digest_of(prompts.system_prompt(spec.agent, size, platform).encode())
