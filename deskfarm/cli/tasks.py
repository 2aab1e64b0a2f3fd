"""`deskfarm tasks`: starting and listing tasks, and checking that only work scores."""

import shlex
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

from deskfarm.cli.config import Composition
from deskfarm.cli.output import count, number, one_line, plain, say, show, show_json, show_table
from deskfarm.cli.progress import follow
from deskfarm.client import connect
from deskfarm.core.errors import BadInput
from deskfarm.core.paths import path_problem
from deskfarm.core.records import Result
from deskfarm.core.spec import TasksSpec
from deskfarm.core.task import Task
from deskfarm.tasks import LoadedTask, authoring, load
from deskfarm.tasks.checks import all_needs
from deskfarm.tasks.loading import broken_tasks_error, load_leniently

NOOP = "noop"


def new_task(args: Namespace) -> int:
    folder = args.path
    authoring.write_bundle(folder)
    show(f"Wrote {', '.join(authoring.FILES)} in {folder}.")
    show(f"Edit them, then run: deskfarm tasks check {shlex.quote(str(folder))}")
    return 0


def list_tasks(args: Namespace) -> int:
    found = load_leniently(TasksSpec(path=_path(args.path)))
    if args.json:
        for loaded in found.tasks:
            fields = loaded.task.model_dump(exclude={"definition", "files", "format_version"})
            extras = {"solutions": list(loaded.task.solutions), "source": str(loaded.source)}
            show_json(fields | extras | {"needs": _needs(loaded.task)})
    elif found.tasks:
        _show_tasks(found.tasks)
    if found.problems:
        raise broken_tasks_error(found.problems)
    return 0


def _needs(task: Task) -> list[str]:
    return sorted(all_needs(task))


def _show_tasks(tasks: list[LoadedTask]) -> None:
    rows = [
        [t.id, t.domain, ", ".join(_needs(t)), ", ".join(t.solutions), one_line(t.instruction, 70)]
        for t in (loaded.task for loaded in tasks)
    ]
    show_table(["Task", "Domain", "Needs", "Solutions", "Instruction"], rows)
    say(count(len(tasks), "task"))


def check_tasks(args: Namespace) -> int:
    spec = Composition(args.overrides).spec()
    chosen = spec.tasks.model_copy(update={"path": _path(args.path)})
    spec, tasks = spec.model_copy(update={"tasks": chosen, "name": None}), load(chosen)
    tried = defaultdict[str, list[tuple[str | None, str, Result]]](list)
    with connect(say=say) as farm:
        for solution, trial, covered in authoring.validation_runs(spec, tasks):
            run = farm.submit(trial, tasks=covered)
            follow([run])
            for result in run.results():
                tried[result.task_id].append((solution, run.name, result))
    problems = {task: list(authoring.problems(each)) for task, each in sorted(tried.items())}
    scores = {
        task: [(solution or NOOP, result.score) for solution, _, result in tried[task]]
        for task in problems
    }
    if args.json:
        for task, found in problems.items():
            fields = {"task_id": task, "ok": not found, "problems": found}
            show_json(fields | {"scores": dict(scores[task])})
    else:
        _show(scores, problems)
    return 1 if any(problems.values()) else 0


def _path(text: str) -> Path | None:
    if problem := path_problem(text):
        raise BadInput(problem)
    return None if text == TasksSpec().suite and not Path(text).exists() else Path(text)


def _show(
    scores: dict[str, list[tuple[str, float | None]]], problems: dict[str, list[str]]
) -> None:
    rows = [
        [
            task,
            plain("WRONG", "red") if found else plain("ok", "green"),
            "  ".join(f"{name} {number(score, '.2f')}" for name, score in scores[task]),
        ]
        for task, found in problems.items()
    ]
    show_table(["Task", "Check", "Scores"], rows)
    for task, found in problems.items():
        for problem in found:
            show(f"{task}: {one_line(problem, 400)}")
    if unproven := sum(all(name == NOOP for name, _ in tried) for tried in scores.values()):
        show(f"Without a solution, so not shown to be solvable: {count(unproven, 'task')}.")
