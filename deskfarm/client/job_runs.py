"""Waits for the runs of a job, and lets no job use the scores of one that was cut short."""

from collections.abc import Mapping

from deskfarm.client.files import group_of
from deskfarm.client.job import Job
from deskfarm.client.run import Run, RunStopped
from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.core.records import Result
from deskfarm.core.spec import RunSpec
from deskfarm.protocol.runs import Progress
from deskfarm.tasks import LoadedTask


def wait_for(job: Job, run: Run) -> list[Result]:
    """Wait for a job's run, logging its progress, and return its results sorted by id.

    A run that was cut short raises, which stops the job so that it can be resumed.
    """
    results: dict[str, Result] = {}
    reported: tuple[int, str | None] = (0, None)
    for page in run.follow():
        job.check()
        results |= {result.id: result for result in page.results}
        progress = page.progress
        ended = progress.scored + progress.failed
        if reported != (reported := (10 * ended // max(progress.total, 1), progress.paused)):
            pause = f" Paused: {progress.paused}" if progress.paused else ""
            job.say(f"{run.name}: {ended:,} of {progress.total:,} episodes have ended.{pause}")
    check_whole(run, progress)
    return [results[episode] for episode in sorted(results)]


def check_whole(run: Run, progress: Progress) -> None:
    """Raise with the cause if the run was cut short, so that partial scores are not used."""
    if progress.stopped:
        raise RunStopped(run.name, progress.stopped)
    if progress.cancelled:
        events = [event for event in run.info().events[-1:] if event.what == "cancelled"]
        by = f" by {events[0].by}" if events else ""
        raise DeskfarmError(f"the run {run.name} was cancelled{by}. Running the job resumes it")


def play_each(
    job: Job, part: str, spec: RunSpec, tasks: Mapping[str, LoadedTask]
) -> tuple[Run, list[Result]]:
    """Play one episode of each task. A task's key becomes its result's `group`.

    The run is an open one, so a job that resumes with other tasks plays only the new ones. A task
    that the run refuses gets a failed result, and the other tasks go on.
    """
    run, refused = job.submit(part, spec, tasks=[], open=True), list[Result]()
    for key, task in tasks.items():
        try:
            run.add(key, task)
        except BadInput as refusal:
            check_whole(run, progress := run.info().progress)
            if progress.finished:
                raise
            group = group_of(task, 1, key)
            refused.append(group.result(f"{group.key}.0", "failed", error=str(refusal)))
    run.close()
    return run, [result for result in wait_for(job, run) if result.group in tasks] + refused
