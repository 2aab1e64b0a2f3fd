"""Refuses work that could only fail, before any of it is stored or started."""

from collections import Counter
from collections.abc import Mapping, Sequence

from deskfarm import agents, desktops, inference
from deskfarm.core import interfaces, limits
from deskfarm.core.costs import Cap
from deskfarm.core.errors import BadInput
from deskfarm.core.records import Group
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, PolicySpec, RunSpec
from deskfarm.core.task import Task
from deskfarm.inference import pools
from deskfarm.inference.credentials import key_for
from deskfarm.inference.weights import checks as weight_checks
from deskfarm.runtime.egress import Egress
from deskfarm.store.blobs import Blobs
from deskfarm.store.weights import Catalog


def with_farm_defaults(spec: RunSpec, settings: Settings) -> RunSpec:
    spec = desktops.admit(spec, settings)
    pools.check(spec, settings.pools)
    agents.check(spec.agent)
    return spec.model_copy(update={"agent": agents.for_model(spec.agent, spec.policy.model)})


def check_groups(
    groups: Sequence[Group], spec: RunSpec, blobs: Blobs, *, existing: int = 0
) -> list[Task]:
    """Returns the groups' tasks."""
    limits.check_episodes(existing + sum(group.samples for group in groups))
    for key, count in Counter(group.key for group in groups).items():
        if count > 1:
            raise BadInput(f"{count} groups have the key {key}")
    tasks = [blobs.load(Task, digest) for digest in dict.fromkeys(group.task for group in groups)]
    for task in tasks:
        for path, digest in task.files.items():
            if not blobs.has(digest):
                raise BadInput(f"task {task.id}: {path} was not uploaded")
    if not any(group.regraded for group in groups):
        inference.check_tasks(spec.policy, spec.agent.mode, tasks)
    return tasks


def check_cap(name: str, spec: RunSpec, cost: float) -> None:
    if spec.max_cost and (cap := Cap(spec.max_cost, cost)).is_reached:
        raise BadInput(f"{name}: {cap}")


def check_interface(agent: AgentSpec, blobs: Blobs) -> None:
    digest = agent.interface_digest
    if digest and blobs.has(digest):
        interfaces.unpack(blobs.get(digest), "agent.interface")
    elif digest or agent.interface:
        raise BadInput("agent.interface was not uploaded: give its hash as agent.interface_digest")


def check_weights(
    policy: PolicySpec, settings: Settings, catalog: Catalog, others: Mapping[str, PolicySpec]
) -> None:
    """`others` are the policies of the farm's other unfinished runs."""
    weights = weight_checks.first_weights(policy, catalog)
    if pools.is_pooled(policy) and (pool := settings.pools.get(policy.model or "")):
        weight_checks.check_pool(pool, policy, weights, others)


def check_judge(spec: RunSpec, settings: Settings) -> None:
    if spec.judge is None:
        return
    model = spec.judge.as_policy()
    try:
        inference.probe(model, key_for(model, settings), Egress.for_farm(settings))
    except BadInput as error:
        raise BadInput(str(error).replace("policy.", "judge.")) from error


def check_policy(policy: PolicySpec, settings: Settings, catalog: Catalog) -> None:
    egress = None if pools.is_pooled(policy) else Egress.for_farm(settings)
    if pools.is_pooled(policy):
        url, key = pools.probe(policy, settings.pools), settings.pools[policy.model or ""].key
    else:
        url, key = policy.url, key_for(policy, settings)
        inference.probe(policy, key, egress)
    if url and policy.weights:
        weight_checks.probe(url, key, weight_checks.first_weights(policy, catalog), egress)
