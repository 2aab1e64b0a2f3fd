"""The route by which a trainer, which cannot reach a pool, asks a run's replicas for logprobs."""

from fastapi import APIRouter

from deskfarm.core.errors import BadInput
from deskfarm.core.names import Name
from deskfarm.core.settings import Settings
from deskfarm.core.spec import PolicySpec
from deskfarm.core.weights import Ref
from deskfarm.inference import pools
from deskfarm.inference.connection import Endpoint
from deskfarm.inference.credentials import key_for
from deskfarm.inference.pools import replicas
from deskfarm.inference.weights import probes
from deskfarm.protocol.probes import Probe, ReplicaReplies
from deskfarm.runtime.egress import Egress
from deskfarm.scheduler import admission
from deskfarm.scheduler.api.auth import Caller
from deskfarm.scheduler.services import Services


def probe_routes(services: Services) -> APIRouter:
    router, settings, publisher = APIRouter(), services.settings, services.publishing

    @router.post("/{run}")
    def probe_replicas(run: Name, probe: Probe, user: Caller) -> list[ReplicaReplies]:
        """Have each replica that serves one of your runs answer short prompts with one version."""
        policy = services.runs.owned(run, user).spec.policy
        if not policy.weights:
            raise BadInput(f"the run {run} has no policy.weights")
        ref = Ref.parse(policy.weights)._replace(version=probe.version)
        policy = policy.model_copy(update={"weights": str(ref)})
        # A probe loads weights as a call does, so it may not take a pool from another run either.
        admission.check_weights(policy, settings, publisher.catalog, publisher.in_use())
        return probes.sample(policy, probe, _replicas(policy, settings))

    return router


def _replicas(policy: PolicySpec, settings: Settings) -> list[Endpoint]:
    if not pools.is_pooled(policy):
        return [Endpoint.of(policy.url, key_for(policy, settings), Egress.for_farm(settings))]
    if (pool := settings.pools.get(policy.model or "")) is None:
        raise BadInput(f"policy.model: this farm no longer serves {policy.model}")
    return [Endpoint.of(url, pool.key) for url in replicas.find(pool)]
