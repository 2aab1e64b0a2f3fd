"""What is submitted for a regrade: its source's settings and groups, with the mended tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

from deskfarm.client.branching import laid_over
from deskfarm.client.files import group_of
from deskfarm.core import regrading
from deskfarm.core.errors import BadInput
from deskfarm.core.origins import Regraded
from deskfarm.core.records import Group
from deskfarm.core.spec import RunSpec, TasksSpec
from deskfarm.core.task import BrokenTask
from deskfarm.protocol.runs import RunInfo, Submission
from deskfarm.tasks import LoadedTask, TaskSet

_OF_ANY_PLACE = {"seeds", "first_seed", "skip_broken"}
"""The other keys of `tasks` choose among those of one folder or suite."""


def spec_of_regrade(source: RunInfo, changes: Mapping[str, Any]) -> RunSpec:
    """The source's cap was for its model's calls, so a regrade has none unless it is given one."""
    tasks, given = source.spec.tasks, changes.get("tasks")
    if isinstance(given, Mapping) and given.keys() & {"path", "suite"}:
        tasks = TasksSpec(**tasks.model_dump(include=_OF_ANY_PLACE))
    inherited = source.spec.model_copy(update={"tasks": tasks, "max_cost": None})
    spec = laid_over(inherited, {"samples": source.spec.samples, **changes})
    regrading.check_settings(source.name, source.spec, spec)
    return spec


def check_inherited_path(source: RunInfo, spec: RunSpec) -> None:
    """The source may have been started in another folder, or on another machine."""
    path = spec.tasks.path
    if path and path == source.spec.tasks.path and not path.expanduser().exists():
        raise BadInput(
            f"{source.name} took its tasks from {path}, which does not exist here: "
            "give the mended tasks as tasks.path"
        )


def submission_of_regrade(
    source: RunInfo, played: Sequence[Group], spec: RunSpec, tasks: Sequence[LoadedTask]
) -> Submission:
    """A task that `tasks` lacks is left out, which the regrade's report then says."""
    origin = Regraded(run=source.name, created=source.created)
    mended = {each.task.id: group_of(each, 1) for each in tasks}
    groups = [
        group.model_copy(update={"task": new.task, "domain": new.domain, "regraded": origin})
        for group in played
        if (new := mended.get(group.task_id))
    ]
    if not groups:
        example = f", such as {played[0].task_id}" if played else ""
        advice = "give their folder as tasks.path, or in Python give `tasks`"
        if len(tasks) == 1:
            advice += f". Its task is {tasks[0].task.id}: an id is by default the folder's name"
        raise BadInput(
            f"tasks: {spec.tasks.path or spec.tasks.suite} has none of the tasks that "
            f"{source.name} played{example}: {advice}"
        )
    broken = {each.id: each for each in tasks.left_out} if isinstance(tasks, TaskSet) else {}
    absent = [
        broken.get(id_) or BrokenTask(id=id_, reason="the regrade was not given this task")
        for id_ in dict.fromkeys(group.task_id for group in played)
        if id_ not in mended
    ]
    return Submission(spec=spec, groups=groups, left_out=[*source.left_out, *absent])
