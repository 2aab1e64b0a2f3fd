"""A leased run's plan: the episodes that its client is meant to play, and no others.

Such a run gains an episode only when its client starts one. Without a plan, the client would choose
what it is scored on.
"""

from collections import Counter
from collections.abc import Sequence

from deskfarm.core.errors import BadInput
from deskfarm.core.records import Group, Plan, RunRecord
from deskfarm.protocol.runs import Submission
from deskfarm.scheduler import identity
from deskfarm.store.archive import Archive


def admit(archive: Archive, record: RunRecord, plan: Plan | None, group: Group) -> None:
    """Give a new group one of its task's samples, if the run has a plan, or raise `BadInput`."""
    if (kept := archive.plan(record.name)) is None:
        if plan is None:
            return
        # Before the plan is stored, for from then on only the samples that are taken count.
        for earlier in archive.groups(record):
            _take_sample(archive, record, plan, earlier)
        kept = archive.keep_plan(record.name, plan)
    stored = record.model_copy(update={"groups": kept.groups})
    asked = Submission(spec=record.spec, groups=plan.groups if plan else [])
    if differences := identity.differences(stored, asked):
        raise BadInput(
            f"the run {record.name} is planned for other tasks: {'; '.join(differences)}. "
            "Give it a new name."
        )
    if plan and identity.added_episodes(stored, asked):
        archive.replace_plan(record.name, kept := plan)
    if not _take_sample(archive, record, kept, group):
        samples = _samples(kept, group)
        raise BadInput(
            f"{group.task_id} has had its {samples} of {samples} episodes in {record.name}"
        )


def expected_groups(archive: Archive, record: RunRecord) -> list[Group]:
    """A run's groups, followed by what is left of its plan."""
    return with_plan(archive.groups(record), archive.plan(record.name))


def with_plan(groups: list[Group], plan: Plan | None) -> list[Group]:
    return [*groups, *_unplayed(plan.groups, groups)] if plan else groups


def _take_sample(archive: Archive, record: RunRecord, plan: Plan, group: Group) -> bool:
    """A group that asks again comes to the sample that it has before any that is free."""
    return any(archive.take_sample(record.name, group, n) for n in range(_samples(plan, group)))


def _samples(plan: Plan, group: Group) -> int:
    return sum(each.samples for each in plan.groups if each.task_id == group.task_id)


def _unplayed(planned: Sequence[Group], started: Sequence[Group]) -> list[Group]:
    counts = Counter(group.task_id for group in started)
    left = [(group, group.samples - counts[group.task_id]) for group in planned]
    return [group.model_copy(update={"samples": count}) for group, count in left if count > 0]
