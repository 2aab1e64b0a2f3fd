"""Policies: what answers an agent's prompts, and the record of each call."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from deskfarm.core.egress import Egress
from deskfarm.core.pools import Pool
from deskfarm.core.pulse import Pulse
from deskfarm.core.spec import Mode, PolicySpec
from deskfarm.core.store.blobs import Blobs
from deskfarm.core.store.weights import Catalog
from deskfarm.core.task import Task
from deskfarm.inference.chat import ChatPolicy
from deskfarm.inference.policy import Policy
from deskfarm.inference.pools import PooledPolicy, is_pooled
from deskfarm.inference.probing import probe
from deskfarm.inference.replay import ReplayPolicy, check_tasks
from deskfarm.inference.serving import serve, server_command
from deskfarm.inference.weights.choice import Choice

__all__ = ["Policy", "check_tasks", "open_policy", "probe", "serve", "server_command"]


@contextmanager
def open_policy(
    spec: PolicySpec,
    *,
    task: Task,
    mode: Mode,
    blobs: Blobs,
    pulse: Pulse,
    key: str | None,
    pools: Mapping[str, Pool] = {},
    catalog: Catalog | None = None,
    egress: Egress | None = None,
) -> Iterator[Policy]:
    """A policy for one attempt. `policy.weights` needs the `catalog`."""
    choice = None
    if spec.weights:
        assert catalog is not None
        choice = Choice(spec.weights, catalog)
    if is_pooled(spec):
        with closing(PooledPolicy(spec, blobs, pulse, pools, choice)) as pooled:
            yield pooled
    elif spec.is_model:
        with closing(ChatPolicy(spec, blobs, pulse, key, choice, egress)) as policy:
            yield policy
    else:
        yield ReplayPolicy(spec, task, mode, blobs)
