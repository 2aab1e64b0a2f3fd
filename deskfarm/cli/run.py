"""`deskfarm run` and `deskfarm attach`."""

from argparse import Namespace
from collections.abc import Iterable, Sequence

from deskfarm.cli.config import Composition, print_settings
from deskfarm.cli.jobs import follow
from deskfarm.cli.jobs.browse import find
from deskfarm.cli.launch import Launch, conclude
from deskfarm.cli.output import say
from deskfarm.cli.progress import watch
from deskfarm.client import Farm, connect
from deskfarm.protocol.runs import Progress


def run(args: Namespace) -> int:
    given = Composition(args.overrides, args.config_dir, args.config_name)
    if args.cfg:
        specs = given.sweep(dry_run=True) if args.multirun else [given.spec()]
        print_settings(*(spec.model_dump(mode="json") for spec in specs))
        return 0
    if args.multirun:
        ends = given.sweep(detach=args.detach, json=args.json)
    else:
        ends = Launch(detach=args.detach, as_json=args.json)([given.spec()])
    return 0 if args.detach else _status(ends)


def attach(args: Namespace) -> int:
    with connect() as farm:
        jobs, _ = find(farm, args.runs)
        statuses = [follow.attach(job, as_json=args.json) for job in jobs]
        if others := [name for name in args.runs if all(name != job.name for job in jobs)]:
            statuses.append(_attach_runs(farm, others, as_json=args.json))
        return max(statuses)


def _attach_runs(farm: Farm, names: Sequence[str], *, as_json: bool) -> int:
    runs, followed = farm.find(names), 0
    try:
        while len(runs) > followed:  # A sweep on one machine may submit its runs in turns.
            watch(runs[followed:])
            runs, followed = farm.find(names), len(runs)
    except KeyboardInterrupt:
        say(f"\nNo longer following. `deskfarm cancel {' '.join(names)}` stops it.")
        raise
    conclude(runs, as_json=as_json)
    return _status(run.info().progress for run in runs)


def _status(ends: Iterable[Progress]) -> int:
    return 0 if all(progress.scored == progress.total for progress in ends) else 1
