"""Refusing a run that needs what its pool cannot give. A pool that is still loading passes."""

from collections.abc import Mapping

from deskfarm.core.errors import BadInput
from deskfarm.core.pools import Pool
from deskfarm.core.spec import PolicySpec, RunSpec
from deskfarm.inference import probing
from deskfarm.inference.pools import replicas


def is_pooled(policy: PolicySpec) -> bool:
    """On one machine, the client has started a server and filled in its URL."""
    return policy.kind == "vllm" and policy.url is None


def check(spec: RunSpec, pools: Mapping[str, Pool]) -> None:
    """Does no I/O. A policy that names no pool passes."""
    policy = spec.policy
    pool = pools.get(policy.model or "") if policy.kind == "vllm" else None
    if pool is None:
        return
    for key in ("url", "credential", "server_args"):
        if getattr(policy, key):
            raise BadInput(
                f"policy.{key}: the pool {pool.name} serves {policy.model} as its operator set it "
                "up: remove this, or use policy=openai for a server of your own"
            )
    if pool.max_images is not None and spec.agent.max_images > pool.max_images:
        raise BadInput(
            f"agent.max_images is {spec.agent.max_images}, and the pool {pool.name} takes "
            f"{pool.max_images} in a prompt: lower it, or have the pool's maxImages raised"
        )


def probe(policy: PolicySpec, pools: Mapping[str, Pool]) -> str | None:
    """Try the policy's settings on the first replica of its pool that answers, and give its URL."""
    pool = pools.get(policy.model or "")
    if pool is None:
        served = f"Its pools serve {', '.join(sorted(pools))}" if pools else "It has no pools"
        raise BadInput(
            f"policy.model: this farm does not serve {policy.model}. {served}. Have one added "
            "under inference.pools, or use policy=openai with policy.url"
        )
    live = next(iter(replicas.read_all(pool)), None)
    probing.probe(policy.model_copy(update={"url": live}), pool.key)
    return live
