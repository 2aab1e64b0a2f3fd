"""Following a job that another process holds, and printing how a job came out."""

from collections.abc import Iterator

from deskfarm.cli.jobs.kinds import KINDS, resolve
from deskfarm.cli.output import say
from deskfarm.client import JobView
from deskfarm.core.jobs import SUMMARY, Line


def attach(job: JobView, *, start: int = 0, as_json: bool) -> int:
    try:
        for line in lines(job, start):
            say(line.text)
    except KeyboardInterrupt:
        say(f"\nNo longer following. `deskfarm cancel {job.name}` stops it.")
        raise
    info = job.info()
    if info.state == "done":
        print_summary(job, as_json=as_json)
        return 0
    say(f"{job.name} is not done: {info.detail or info.state}", "red")
    return 1


def lines(job: JobView, start: int = 0) -> Iterator[Line]:
    """The job's log until the job ends. What a pending job waits for goes to standard error."""
    told = None
    for info, new_lines in job.follow(start):
        yield from new_lines
        if info.state == "pending" and info.detail != told:
            say(f"Waiting: {info.detail}", "yellow")
        told = info.detail


def print_summary(job: JobView, *, as_json: bool) -> None:
    """A job that a user's own program ran may have no summary, and be of no kind of ours."""
    summary, kind = job.get(SUMMARY), KINDS.get(job.info().kind)
    if summary is None or kind is None:
        say(f"{job.name} is done.")
    elif as_json:
        print(summary.decode())
    else:
        resolve(kind.show)(resolve(kind.summary).model_validate_json(summary))
