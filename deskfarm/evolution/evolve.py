"""`deskfarm evolve`: a population of tool libraries evolves around a model that stays frozen."""

import tempfile
from contextlib import closing
from pathlib import Path

from pydantic import Field

from deskfarm.client import Farm, Job
from deskfarm.core.jobs import OUTPUT, SUMMARY
from deskfarm.core.model import Model
from deskfarm.evolution import ablations, initial_state
from deskfarm.evolution.ablations import Table
from deskfarm.evolution.breeding import Breeder
from deskfarm.evolution.estimate import Estimate, Estimator
from deskfarm.evolution.population import GIT, Population
from deskfarm.evolution.runner import Runner
from deskfarm.evolution.search_loop import SearchLoop
from deskfarm.evolution.spec import EvolveSpec
from deskfarm.evolution.spending import Cap, Spent
from deskfarm.evolution.splits import Splits
from deskfarm.evolution.variant import Variant


class EvolveSummary(Model):
    """After a dry run it has only the name and the estimate."""

    name: str
    estimate: Estimate
    """As it stood when the job last started."""
    variants: list[Variant] = Field(default_factory=list)
    stopped_by: Cap | None = None
    """The cap that left no room for another step."""
    winner: str | None = None
    table: Table | None = None
    evolving: Spent = Spent()
    """Builders, checks, training, validation and re-runs."""
    testing: Spent = Spent()
    seconds: float = 0


def evolve(spec: EvolveSpec, farm: Farm, job: Job) -> EvolveSummary:
    """Running it again resumes it."""
    splits = Splits.load(train=spec.train, validation=spec.validation, test=spec.test)
    for warning in splits.warnings():
        job.say(warning)
    initial_state.check(spec, splits, farm)
    seed = initial_state.seed_of(spec, farm)
    population, runner = Population(job), Runner(spec, job)
    breeder = Breeder(spec, splits, population, runner, farm, job)
    estimator = Estimator(spec, len(splits.train), len(splits.validation), len(splits.test))

    def foretell() -> Estimate:
        estimate = estimator.estimate(population, spec.steps, runner.account)
        job.say(estimate.in_words(spec))
        return estimate

    estimate = foretell()
    if spec.dry_run:
        return EvolveSummary(name=job.name, estimate=estimate)
    initial_state.reach_builder(spec, job)
    initial_state.keep(splits, seed, job)
    initial_state.plant(seed, population)
    with closing(runner), SearchLoop(breeder, estimator) as growth:
        growth.seed()
        if not estimate.is_measured:
            foretell()
        if stopped_by := growth.breed():
            job.say(f"No more steps: another, with the ending, would go past {stopped_by}.")
        winner = growth.conclude()
        population.point_head_at(winner)
        job.say(f"The winner is {winner}. Running the test tasks.")
        table = ablations.measure(breeder, winner)
    account = runner.account
    summary = EvolveSummary(
        name=job.name,
        estimate=estimate,
        variants=list(population),
        stopped_by=stopped_by,
        winner=winner,
        table=table,
        evolving=account.spent(account.runs.keys() - {"test"}),
        testing=account.spent(["test"]),
        seconds=account.seconds,
    )
    _leave_output(summary, job)
    return summary


def _leave_output(summary: EvolveSummary, job: Job) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        job.download(Path(scratch, GIT), GIT)
        Path(scratch, SUMMARY).write_bytes(summary.to_bytes())
        job.save_folder(OUTPUT, Path(scratch))
