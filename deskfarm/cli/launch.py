"""Submits runs together, follows them, and reports: one run's table, or a sweep's comparison."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from deskfarm.cli import background, sweep
from deskfarm.cli.compare import compare
from deskfarm.cli.output import say
from deskfarm.cli.progress import announce, cancelling_on_interrupt, watch
from deskfarm.cli.report import report
from deskfarm.client import Farm, Run, connect
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.local.farm import server_for
from deskfarm.protocol.runs import Progress
from deskfarm.tasks import LoadedTask

_Job = tuple[RunSpec, Sequence[LoadedTask]]


@dataclass(frozen=True)
class Launch:
    detach: bool = False
    as_json: bool = False

    def __call__(self, specs: Sequence[RunSpec], labels: Sequence[str] = ()) -> list[Progress]:
        """With a label for each, the specs are a sweep. Returns how far each run got."""
        loaded = {spec.tasks.model_dump_json(): spec.tasks for spec in specs}
        with connect() as farm:  # Only an imported suite needs the farm for this.
            tasks = {key: farm.assets.load(chosen) for key, chosen in loaded.items()}
        is_local = Settings.load().url is None
        go_quiet = background.detach() if self.detach and is_local else None
        with connect(say=say) as farm:
            specs = _as_sweep(farm, specs, labels) if labels else specs
            jobs = [(spec, tasks[spec.tasks.model_dump_json()]) for spec in specs]
            if len(jobs) > 1:  # A mistake in the last run should stop the first.
                for spec, chosen in jobs:
                    farm.submit(spec, tasks=chosen, dry_run=True)
            names: list[str] = []
            waves = _waves(jobs) if is_local else [jobs]
            for wave in waves:
                # A handle of its own takes its vLLM with it, while the outer one keeps the farm up.
                with connect(say=say) if len(waves) > 1 else nullcontext(farm) as handle:
                    names += self._run_wave(handle, wave, None if names else go_quiet)
            runs = farm.find([spec.name for spec in specs if spec.name] or names)
            if not self.detach:
                conclude(runs, as_json=self.as_json)
            return [run.info().progress for run in runs]

    def _run_wave(
        self, farm: Farm, jobs: Sequence[_Job], go_quiet: Callable[[], None] | None
    ) -> list[str]:
        runs: list[Run] = []
        with cancelling_on_interrupt(runs):
            for spec, chosen in jobs:
                runs.append(farm.submit(spec, tasks=chosen))
                announce(runs[-1:])
            if self.detach:
                say(f"Detached. `deskfarm attach {jobs[0][0].sweep or runs[0].name}` follows it.")
            if go_quiet:
                go_quiet()
            if farm.is_local or not self.detach:
                watch(runs)
        return [run.name for run in runs]


def conclude(runs: Sequence[Run], *, as_json: bool) -> None:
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


def _waves(jobs: Sequence[_Job]) -> list[list[_Job]]:
    """One machine holds one vLLM at a time, so runs that need different ones take turns."""
    by_server = defaultdict[str | None, list[_Job]](list)
    # Those with weights first, since the vLLM that they start can serve the others.
    for job in sorted(jobs, key=lambda job: job[0].policy.weights is None):
        by_server[server_for(job[0])].append(job)
    serverless = by_server.pop(None, [])
    first, *later = by_server.values() or [[]]
    return [serverless + first, *later]
