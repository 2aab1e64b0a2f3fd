"""`deskfarm open`: a leased desktop that a person drives from the viewer."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from deskfarm.cli.config import Composition
from deskfarm.cli.output import count, say, show
from deskfarm.cli.view import Viewer, viewing
from deskfarm.client import Farm, LeasedDesktop, connect
from deskfarm.client.replay import recorded, replay
from deskfarm.core.errors import BadInput
from deskfarm.core.paths import path_problem
from deskfarm.core.person import for_a_person, for_a_person_in
from deskfarm.core.records import Step
from deskfarm.core.spec import RunSpec
from deskfarm.tasks import LoadedTask


def command(args: Namespace) -> int:
    with connect(say=say) as farm:
        spec, task, steps = _of_episode(farm, args) if args.run else _of_task(farm, args)
        with viewing(farm, args.port, browse=not args.no_browser) as viewer:
            try:
                with farm.lease(spec) as desktop:
                    _prepare(desktop, task, steps)
                    _hand_over(desktop, viewer)
            finally:
                if viewer.relay:
                    viewer.relay.wait_until_told()
    return 0


def _prepare(desktop: LeasedDesktop, task: LoadedTask, steps: Sequence[Step]) -> None:
    say(f"Setting up {task.task.id}, as the run {desktop.run.name}.")
    desktop.reset(task)
    if steps:
        say(f"Replaying {count(len(steps), 'step')}.")
    for difference in replay(desktop, steps):
        say(difference, "yellow")


def _hand_over(desktop: LeasedDesktop, viewer: Viewer) -> None:
    try:
        viewer.open(f"/live/{desktop.run.name}/{desktop.episode}")
        say("The desktop is yours until you grade it there, or until Ctrl-C.", "dim")
        score = desktop.wait().score
    except KeyboardInterrupt:
        desktop.close()
        say("The desktop was given back.")
        return
    show("Its task has no grader." if score is None else f"It scored {score:.2f}.")
    with suppress(KeyboardInterrupt):
        viewer.serve_until_stopped()


def _of_task(farm: Farm, args: Namespace) -> tuple[RunSpec, LoadedTask, list[Step]]:
    if args.step is not None:
        raise BadInput("--step is for an episode: add --run RUN")
    if problem := path_problem(args.task):
        raise BadInput(problem)
    spec, path = Composition(args.overrides).spec(), Path(args.task).expanduser()
    is_path = spec.tasks.path is None and ("/" in args.task or path.exists())
    chosen = spec.tasks.model_copy(update={"path": path} if is_path else {"ids": [args.task]})
    task, *others = farm.assets.load(chosen)
    if others:
        raise BadInput(
            f"{path} has {len(others) + 1} tasks: open one with "
            f"`deskfarm open {task.task.id} tasks.path={path}`"
        )
    return for_a_person(spec.model_copy(update={"tasks": chosen})), task, []


def _of_episode(farm: Farm, args: Namespace) -> tuple[RunSpec, LoadedTask, list[Step]]:
    if args.overrides:
        raise BadInput(f"{args.overrides[0]}: a replay takes its settings from the run")
    run = farm.run(args.run)
    return for_a_person_in(run.info().spec), *recorded(run, args.task, args.step)
