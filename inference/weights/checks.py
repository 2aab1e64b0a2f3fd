"""Refusing a run whose weights cannot be served, before any desktop starts."""

from collections.abc import Mapping
from contextlib import suppress

import httpx

from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.pools import Pool
from deskfarm.core.spec import PolicySpec
from deskfarm.core.weights import BASE, Ref, Weights
from deskfarm.inference.api_errors import read_error_message
from deskfarm.inference.connection import Endpoint
from deskfarm.runtime.egress import AddressRefused, Egress
from deskfarm.store.weights import Catalog

_LOAD_SECONDS = 60


def pinned(policy: PolicySpec, catalog: Catalog) -> PolicySpec:
    """With a bare name replaced by its newest version."""
    if policy.weights is None or Ref.parse(policy.weights).version is not None:
        return policy
    return policy.model_copy(update={"weights": _require(Ref(policy.weights), catalog).ref})


def first_weights(policy: PolicySpec, catalog: Catalog) -> Weights | None:
    """What an episode that started now would get. None is the base model."""
    if policy.weights is None:
        return None
    ref = Ref.parse(policy.weights)
    if (line := catalog.line(ref.name)) and line.base != policy.model:
        raise BadInput(
            f"policy.weights: {ref.name} is for {line.base}, and policy.model is {policy.model}"
        )
    if ref.version is None:
        return catalog.newest(ref.name)
    return None if ref.version == BASE else _require(ref, catalog)


def check_pool(
    pool: Pool, policy: PolicySpec, weights: Weights | None, others: Mapping[str, PolicySpec]
) -> None:
    """`others` are the farm's other unfinished runs. It does no I/O."""
    if policy.weights and not pool.weights:
        raise BadInput(
            f"policy.weights: the pool {pool.name} takes no published weights. Have its `weights` "
            "set to [lora] or [full]"
        )
    if weights and weights.kind not in pool.weights:
        raise BadInput(
            f"policy.weights: {weights.ref} is {weights.kind} weights, and the pool {pool.name} "
            f"takes only {pool.weights[0]}"
        )
    for run, other in others.items():
        if "full" in pool.weights and other.model == policy.model and _line(other) != _line(policy):
            raise BadInput(
                f"policy.weights: the pool {pool.name} takes full weights, so it serves one line "
                f"of them at a time, and the run {run} has it for {_line(other)}. Wait for that "
                "run to finish, or have another pool added"
            )


def probe(url: str, key: str | None, weights: Weights | None, egress: Egress | None = None) -> None:
    """Have the server load an adapter now. Full weights it only checks, since loading them would
    take it from the runs that it has.
    """
    model = weights.ref if weights and weights.kind == "lora" else "base"
    endpoint = Endpoint.of(url, key, egress)
    options = endpoint.client_options(_LOAD_SECONDS)
    # A server that is slow or away is for the episodes to wait for.
    with suppress(httpx.RequestError, AddressRefused), httpx.Client(**options) as client:
        reply = client.put(f"{url}/weights/{model}")
        if reply.status_code in (404, 405, 501):
            raise BadInput(
                f"policy.weights: {url} takes no published weights. Put "
                "`python -m deskfarm.inference.weights` in front of that server"
            )
        if weights and weights.kind == "full":
            reply = client.get(f"{url}/weights/{weights.ref}")
        if reply.status_code == 409:
            raise BadInput(f"policy.weights: {endpoint.quote(read_error_message(reply.text))}")


def _require(ref: Ref, catalog: Catalog) -> Weights:
    try:
        return catalog.require(ref)
    except NotFound as error:
        raise BadInput(f"policy.weights: {error}") from error


def _line(policy: PolicySpec) -> str:
    return f"the weights {Ref.parse(policy.weights).name}" if policy.weights else "its base model"
