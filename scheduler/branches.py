"""Refuses a branch that could not start where it is asked to."""

from collections.abc import Sequence

from deskfarm.agents import recalling
from deskfarm.core import branching
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.origins import BranchPoint
from deskfarm.core.records import Group
from deskfarm.core.references import AttemptId
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.store.archive import Archive
from deskfarm.store.base import Store
from deskfarm.store.blobs import Blobs


def check(groups: Sequence[Group], spec: RunSpec, store: Store, *, joining: bool) -> None:
    """Raises `BadInput`. A group that the run already has was checked when it came."""
    if not (branches := [group for group in groups if group.branch and not group.regraded]):
        return
    if joining and spec.policy.kind != "client":
        raise BadInput("an open run takes no branches: submit them as a run of their own")
    archive = Archive(store)
    record = archive.record(spec.name) if spec.name and archive.has(spec.name) else None
    for group in branches:
        if group.branch and not (record and archive.group(record, group.key) == group):
            _check(group, group.branch, spec, store)


def _check(group: Group, point: BranchPoint, spec: RunSpec, store: Store) -> None:
    archive, where = Archive(store), f"{point.episode} of {point.run}"
    source = archive.record(point.run)
    played = archive.group(source, point.episode.rpartition(".")[0])
    if played is None or point.episode not in played.episode_ids():
        raise NotFound(f"the run {point.run} has no episode {point.episode}")
    if played.task != group.task:
        raise BadInput(f"a branch keeps its task, and {where} played another than {group.task_id}")
    branching.check_desktop(point, source.spec, spec)
    result = archive.result(point.run, point.episode)
    attempt = archive.trajectories.whole(AttemptId(point.run, point.episode, point.attempt))
    if attempt is None:
        if result is None and source.spec.policy.kind == spec.policy.kind == "client":
            return  # The lease is still running, and only its worker has the record.
        raise NotFound(f"the trajectory of {where} was discarded, or lost with its worker")
    agent = spec.agent.for_task(Blobs(store).load(Task, group.task))
    branching.check_step(point, attempt, result, source.spec.agent, agent)
    recalling.check(branching.by_phase(attempt, point.step)[-1], source.spec, spec)
