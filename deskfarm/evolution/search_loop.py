"""The loop: start each step as soon as all that it may know has ended."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self

from deskfarm.core.errors import BadInput
from deskfarm.evolution.breeding import Breeder
from deskfarm.evolution.estimate import Estimator
from deskfarm.evolution.runner import Halted
from deskfarm.evolution.selection import View, choose_parents, choose_winner, leaders
from deskfarm.evolution.spending import Cap
from deskfarm.evolution.variant import SEED, Variant


class SearchLoop:
    """A block of it ends only when its threads have, and raises the first error that any met."""

    def __init__(self, breeder: Breeder, estimator: Estimator) -> None:
        self._breeder = breeder
        self._estimator = estimator
        self._spec = spec = breeder.spec
        self._population = breeder.population
        self._runner = breeder.runner
        self._steps: list[Future[None]] = []
        self._rounds: dict[int, Future[None]] = {}
        # Threads are made only as they are needed, and none must ever wait for another's place.
        self._pool = ThreadPoolExecutor((spec.steps + 1) * (spec.reruns.top + 2), "evolve")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error:
            self._runner.halt(error)
        self._pool.shutdown()
        if isinstance(error, Halted) and self._runner.error:
            raise self._runner.error

    def seed(self) -> None:
        """Evaluate the first variant."""
        self._steps.append(self._begin(self._breeder.rear, self._population[SEED]))
        self._await(self._steps)
        if (seed := self._population[SEED]).status != "evaluated":
            raise BadInput(f"agent.interface does not work: {seed.error}")

    def breed(self) -> Cap | None:
        """Take every step, or return the cap that leaves no room for the next."""
        schedule, cap = self._spec.schedule, None
        for step in range(1, self._spec.steps + 1):
            view = schedule.for_step(step)
            self._await(self._behind(view))
            if (variant := self._population.at(step)) is None:
                if cap := self._cap_on(step):
                    break
                parents = choose_parents(view.fitness(self._population), step, self._spec.seed)
                variant = self._population.save(Variant.conceived(step, parents))
            self._steps.append(self._begin(self._breeder.rear, variant))
            if step in schedule.rounds(step):
                self._begin_round(step)
        self._await(self._steps)
        return cap

    def conclude(self) -> str:
        """Run the leaders again, unless the last step had a round anyway, and name the winner."""
        last = len(self._steps) - 1
        if last not in self._rounds:
            self._begin_round(last)
        self._await([self._rounds[last]])
        view = self._spec.schedule.for_round(last)
        return choose_winner(self._population, view, self._spec.reruns.top)

    def _cap_on(self, step: int) -> Cap | None:
        """Work under way counts in full besides what it has spent, so a no waits for it to end."""

        def cap() -> Cap | None:
            return self._estimator.cap_in_the_way(self._population, step, self._runner.account)

        if cap():
            self._await([*self._steps, *self._rounds.values()])
        return cap()

    def _begin_round(self, after: int) -> None:
        view = self._spec.schedule.for_round(after)
        behind = self._behind(view)

        def rerun_leaders() -> None:
            self._await(behind)
            fitness = view.fitness(self._population)
            names = leaders(fitness, self._spec.reruns.top) if len(fitness) > 1 else []
            self._await([self._begin(self._breeder.rerun, name, after) for name in names])

        self._rounds[after] = self._begin(rerun_leaders)

    def _behind(self, view: View) -> list[Future[None]]:
        return [*self._steps[: view.last_step + 1], *(self._rounds[n] for n in view.rounds)]

    def _begin(self, work: Callable[..., None], *arguments: object) -> Future[None]:
        def guarded() -> None:
            try:
                work(*arguments)
            except BaseException as error:
                self._runner.halt(error)

        return self._pool.submit(guarded)

    def _await(self, futures: Sequence[Future[None]]) -> None:
        """Every thread ends at its next look at a run, once any has met an error."""
        wait(futures)
        if self._runner.error:
            raise Halted
