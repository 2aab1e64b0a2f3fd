"""The episodes that show whether a task's grader tells work from idleness."""

from collections.abc import Iterator, Sequence

from deskfarm.core.records import Result
from deskfarm.core.spec import PolicySpec, RunSpec
from deskfarm.tasks.base import LoadedTask


def trials(
    spec: RunSpec, tasks: Sequence[LoadedTask]
) -> Iterator[tuple[str | None, RunSpec, Sequence[LoadedTask]]]:
    """The runs that validate tasks: doing nothing, then each solution in the mode of its name."""
    yield None, spec.model_copy(update={"policy": PolicySpec(kind="noop")}), tasks
    for name in sorted({name for loaded in tasks for name in loaded.task.solutions}):
        covered = [loaded for loaded in tasks if name in loaded.task.solutions]
        longest = max(len(loaded.task.solutions[name]) for loaded in covered)
        mode = name if name in ("gui", "cli") else "hybrid"
        steps = max(spec.agent.max_steps, longest + 1)
        agent = spec.agent.model_copy(update={"mode": mode, "max_steps": steps})
        policy = PolicySpec(kind="reference", solution=name)
        yield name, spec.model_copy(update={"agent": agent, "policy": policy}), covered


def problems(tried: Sequence[tuple[str | None, str, Result]]) -> Iterator[str]:
    """What is wrong with a task, given each run's solution, name and result."""
    for solution, run, result in tried:
        subject = f"solution {solution}" if solution else "doing nothing"
        if result.score is None:
            yield f"{subject} was not scored in run {run}: {result.error or result.status}"
        elif result.flag and solution:
            yield f"the grader fails on {subject} in run {run}: {result.stop_detail}"
        elif result.succeeded != (solution is not None):
            missed = [name for name, passed in result.checkpoints.items() if not passed]
            why = f", missing {', '.join(missed)}" if solution and missed else ""
            yield f"{subject} scores {result.score:g} in run {run}{why}"
