"""The final table: what each part of the method is worth, on tasks that selection never saw."""

from deskfarm.analysis.comparison import Entrant, compare
from deskfarm.analysis.pairing import Difference
from deskfarm.analysis.summary import Summary, summary_of
from deskfarm.core.model import Model
from deskfarm.core.spec import AgentSpec
from deskfarm.evolution.breeding import Breeder
from deskfarm.evolution.runner import Play
from deskfarm.evolution.variant import SEED


class Ablation(Model):
    label: str
    run: str
    summary: Summary


class Table(Model):
    rungs: list[Ablation]
    """A fixed interface, the agent with no library, the seed and the winner."""
    gain: Difference | None
    """The winner minus the seed, task by task. None if the seed won."""


def measure(breeder: Breeder, winner: str) -> Table:
    spec, population = breeder.spec, breeder.population
    agent = spec.run().agent

    def start(part: str, agent: AgentSpec, variant: str | None = None) -> Play:
        run = spec.run(agent=agent, samples=spec.test_samples)
        repository = population.repository(variant) if variant else None
        return breeder.runner.start("test", f"test-{part}", run, breeder.splits.test, repository)

    # The same limits on steps and time. A user's prompt is for the other agent's actions.
    fixed = start("fixed", agent.model_copy(update={"mode": spec.fixed_mode, "prompt": None}))
    bare = start("bare", agent)
    mounted = {name: start(name, agent, name) for name in dict.fromkeys([SEED, winner])}
    breeder.runner.finish(fixed, bare, *mounted.values())
    plays = {
        f"Fixed interface ({spec.fixed_mode})": fixed,
        f"{agent.mode.capitalize()}, no library": bare,
        f"Seed ({SEED})": mounted[SEED],
        f"Winner ({winner})": mounted[winner],
    }
    rungs = [_rung(label, play) for label, play in plays.items()]
    if winner == SEED:
        return Table(rungs=rungs, gain=None)
    compared = compare([_entrant(play) for play in mounted.values()])
    return Table(rungs=rungs, gain=compared.runs[1].difference)


def _rung(label: str, play: Play) -> Ablation:
    return Ablation(label=label, run=play.run.name, summary=summary_of(play.results.values()))


def _entrant(play: Play) -> Entrant:
    return Entrant(play.run.name, play.run.info().spec, play.run.groups(), play.results.values())
