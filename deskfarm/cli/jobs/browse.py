"""The commands that list jobs, and fetch a job's log, curves and files."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from deskfarm.cli.document import write_csv
from deskfarm.cli.jobs import follow
from deskfarm.cli.output import count, one_line, say, show, show_json, show_table
from deskfarm.client import Farm, JobView, Run, connect, curve_export
from deskfarm.core.errors import NotFound
from deskfarm.core.jobs import OUTPUT
from deskfarm.core.names import suggest


def find(farm: Farm, names: Sequence[str]) -> tuple[list[JobView], list[Run]]:
    """The jobs and runs with these names. A job's name also names a sweep, but means the job."""
    jobs, runs = [], []
    for name in names:
        try:
            jobs.append(farm.job(name))
        except NotFound:
            try:
                runs += farm.find([name])
            except NotFound as unknown:
                if hint := suggest(name, [info.name for info in farm.jobs()]):
                    raise NotFound(f"there is no job or run named {name!r}{hint}") from unknown
                raise
    return jobs, runs


def jobs(args: Namespace) -> int:
    with connect() as farm:
        infos = farm.jobs()
    if args.json:
        for info in infos:
            show_json(info.model_dump(mode="json"))
    elif not infos:
        say("There are no jobs yet.")
    else:
        rows = [
            [
                info.name,
                info.kind,
                info.owner,
                f"{info.created.astimezone():%Y-%m-%d %H:%M}",
                "cluster" if info.launch else "client",
                info.state,
                one_line(info.detail or "", 80),
            ]
            for info in infos
        ]
        show_table(["Job", "Kind", "Owner", "Created", "Runs on", "State", "Detail"], rows)
    return 0


def logs(args: Namespace) -> int:
    with connect() as farm:
        job = farm.job(args.job)
        for line in follow.lines(job) if args.follow else job.log():
            if args.json:
                show_json(line.model_dump(mode="json"))
            else:
                show(f"{line.at.astimezone():%m-%d %H:%M:%S}  {line.text}")
    return 0


def curves(args: Namespace) -> int:
    with connect() as farm:
        points = curve_export.points(farm.job(args.job).curves())
    rows = [{"step": point.step, **point.values} for point in points]
    if args.tensorboard:
        with curve_export.tensorboard(args.tensorboard / args.job) as write:
            for point in points:
                write(point)
        say(f"Wrote {count(len(points), 'step')} to {args.tensorboard / args.job}.")
    elif args.json:
        for row in rows:
            show_json(row)
    elif rows:
        write_csv(rows)
    else:
        say(f"{args.job} has recorded no curves.")
    return 0


def download(args: Namespace) -> int:
    with connect() as farm:
        job = farm.job(args.job)
        path, target = args.path or OUTPUT, args.output or Path(job.name)
        job.download(target, path)
    say(f"Wrote {path} of {job.name} to {target}.")
    return 0
