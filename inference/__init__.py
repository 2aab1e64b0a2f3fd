"""Policies: what answers an agent's prompts, and the record of each call."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from deskfarm.core.pools import Pool
from deskfarm.core.spec import Mode, PolicySpec
from deskfarm.core.task import Task
from deskfarm.inference.chat import ChatPolicy
from deskfarm.inference.policy import Policy
from deskfarm.inference.pools import PooledPolicy, is_pooled
from deskfarm.inference.probing import probe
from deskfarm.inference.replay import ReplayPolicy, check_tasks
from deskfarm.inference.serving.server import serve, server_command
from deskfarm.inference.weights.selector import VersionSelector
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import Egress
from deskfarm.store.blobs import Blobs
from deskfarm.store.weights import Catalog

__all__ = ["Policy", "check_tasks", "open_policy", "probe", "serve", "server_command"]


@contextmanager
def open_policy(
    spec: PolicySpec,
    *,
    task: Task,
    mode: Mode,
    blobs: Blobs,
    cancel_token: CancelToken,
    key: str | None,
    pools: Mapping[str, Pool] = {},
    catalog: Catalog | None = None,
    egress: Egress | None = None,
) -> Iterator[Policy]:
    """A policy for one attempt. `policy.weights` needs the `catalog`."""
    versions = None
    if spec.weights:
        assert catalog is not None
        versions = VersionSelector(spec.weights, catalog)
    if is_pooled(spec):
        with closing(
            PooledPolicy(spec, blobs, cancel_token, pools=pools, versions=versions)
        ) as pooled:
            yield pooled
    elif spec.is_model:
        policy = ChatPolicy(spec, blobs, cancel_token, key=key, versions=versions, egress=egress)
        with closing(policy):
            yield policy
    else:
        yield ReplayPolicy(spec, task, mode, blobs)
