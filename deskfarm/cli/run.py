"""`deskfarm run` and `deskfarm attach`."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from deskfarm.cli import background, sweep
from deskfarm.cli.compare import compare
from deskfarm.cli.config import Composition, print_settings
from deskfarm.cli.jobs import follow
from deskfarm.cli.jobs.browse import find
from deskfarm.cli.output import say
from deskfarm.cli.progress import announce, cancelling_on_interrupt, watch
from deskfarm.cli.report import report
from deskfarm.client import Farm, Run, connect
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.local.farm import server_for
from deskfarm.protocol.runs import Progress
from deskfarm.tasks import LoadedTask

_Submission = tuple[RunSpec, Sequence[LoadedTask]]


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
        jobs, _ = find(farm, args.names)
        statuses = [follow.attach(job, as_json=args.json) for job in jobs]
        if others := [name for name in args.names if all(name != job.name for job in jobs)]:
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
    _print_outcome(runs, as_json=as_json)
    return _status(run.info().progress for run in runs)


def _status(ends: Iterable[Progress]) -> int:
    return 0 if all(progress.scored == progress.total for progress in ends) else 1


@dataclass(frozen=True)
class Launch:
    """Submits runs together, follows them, and prints their report or their comparison."""

    detach: bool = False
    as_json: bool = False

    def __call__(self, specs: Sequence[RunSpec], labels: Sequence[str] = ()) -> list[Progress]:
        """With a label for each, the specs are a sweep. Returns how far each run got."""
        loaded = {spec.tasks.model_dump_json(): spec.tasks for spec in specs}
        with connect() as farm:  # Only an imported suite needs the farm for this.
            tasks = {key: farm.assets.load(chosen) for key, chosen in loaded.items()}
        is_local = Settings.load().url is None
        release_terminal = background.detach() if self.detach and is_local else None
        with connect(say=say) as farm:
            specs = _as_sweep(farm, specs, labels) if labels else specs
            submissions = [(spec, tasks[spec.tasks.model_dump_json()]) for spec in specs]
            if len(submissions) > 1:  # A mistake in the last run should stop the first.
                for spec, chosen in submissions:
                    farm.submit(spec, tasks=chosen, dry_run=True)
            names: list[str] = []
            waves = _waves(submissions) if is_local else [submissions]
            for wave in waves:
                # Closing a wave's own client stops its vLLM. The outer client keeps the farm up.
                with connect(say=say) if len(waves) > 1 else nullcontext(farm) as handle:
                    names += self._run_wave(handle, wave, None if names else release_terminal)
            runs = farm.find([spec.name for spec in specs if spec.name] or names)
            if not self.detach:
                _print_outcome(runs, as_json=self.as_json)
            return [run.info().progress for run in runs]

    def _run_wave(
        self,
        farm: Farm,
        submissions: Sequence[_Submission],
        release_terminal: Callable[[], None] | None,
    ) -> list[str]:
        runs: list[Run] = []
        with cancelling_on_interrupt(runs):
            for spec, chosen in submissions:
                runs.append(farm.submit(spec, tasks=chosen))
                announce(runs[-1:])
            if self.detach:
                name = submissions[0][0].sweep or runs[0].name
                say(f"Detached. `deskfarm attach {name}` follows it.")
            if release_terminal:
                release_terminal()
            if farm.is_local or not self.detach:
                watch(runs)
        return [run.name for run in runs]


def _print_outcome(runs: Sequence[Run], *, as_json: bool) -> None:
    """Runs with no task in common cannot be compared, so each gets its own table."""
    form = "json" if as_json else "table"
    if len(runs) > 1 and set.intersection(*({g.task for g in run.groups()} for run in runs)):
        compare(runs, form)
    else:
        for run in runs:
            report(run, form)


def _as_sweep(farm: Farm, specs: Sequence[RunSpec], labels: Sequence[str]) -> list[RunSpec]:
    shared = specs[0].name if len({spec.name for spec in specs}) == 1 else None
    name = specs[0].sweep or shared or sweep.made_up_name(specs, farm.user().name, farm.runs())
    return sweep.named(specs, labels, name)


def _waves(submissions: Sequence[_Submission]) -> list[list[_Submission]]:
    """One machine holds one vLLM at a time, so runs that need different ones take turns."""
    by_server = defaultdict[str | None, list[_Submission]](list)
    # Runs with weights go first, since the vLLM that they start can serve the others.
    for each in sorted(submissions, key=lambda each: each[0].policy.weights is None):
        by_server[server_for(each[0])].append(each)
    serverless = by_server.pop(None, [])
    first, *later = by_server.values() or [[]]
    return [serverless + first, *later]
