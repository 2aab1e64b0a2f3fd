"""The search loop, which starts each step as soon as every score in its window is known."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Self

from deskfarm.core.errors import BadInput
from deskfarm.evolution.estimate import Estimator
from deskfarm.evolution.pipeline import VariantPipeline
from deskfarm.evolution.runner import Halted
from deskfarm.evolution.selection import Window, choose_parents, choose_winner, leaders
from deskfarm.evolution.spending import Cap
from deskfarm.evolution.variant import SEED, Variant


class SearchLoop:
    """Leaving the `with` block waits for every thread, and raises the first error of any."""

    def __init__(self, pipeline: VariantPipeline, estimator: Estimator) -> None:
        self._pipeline = pipeline
        self._estimator = estimator
        self._spec = spec = pipeline.spec
        self._population = pipeline.population
        self._runner = pipeline.runner
        self._steps: list[Future[None]] = []
        self._rounds: dict[int, Future[None]] = {}
        # Work waits for other work, so a full pool could deadlock. Threads start only as needed.
        self._pool = ThreadPoolExecutor(
            max_workers=(spec.steps + 1) * (spec.reruns.top + 2), thread_name_prefix="evolve"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error:
            self._runner.halt(error)
        self._pool.shutdown()
        if isinstance(error, Halted) and self._runner.error:
            raise self._runner.error

    def evaluate_seed(self) -> None:
        self._start_step(self._population[SEED])
        self._wait(self._steps)
        if (seed := self._population[SEED]).status != "evaluated":
            raise BadInput(f"agent.interface does not work: {seed.error}")

    def run_steps(self) -> Cap | None:
        """Take every step, or return the cap that leaves no room for the next."""
        schedule, cap = self._spec.schedule, None
        for step in range(1, self._spec.steps + 1):
            window = schedule.for_step(step)
            self._wait(self._dependencies(window))
            if (variant := self._population.at(step)) is None:
                if cap := self._cap_before(step):
                    break
                parents = choose_parents(window.fitness(self._population), step, self._spec.seed)
                variant = self._population.save(Variant.new(step, parents))
            self._start_step(variant)
            if step in schedule.rounds(step):
                self._start_round(step)
        self._wait(self._steps)
        return cap

    def select_winner(self) -> str:
        """Run the leaders again, unless the last step had a round anyway, and name the winner."""
        last = len(self._steps) - 1
        if last not in self._rounds:
            self._start_round(last)
        self._wait([self._rounds[last]])
        window = self._spec.schedule.for_round(last)
        return choose_winner(self._population, window, self._spec.reruns.top)

    def _cap_before(self, step: int) -> Cap | None:
        """The estimate overcounts work in progress, so let that work end before refusing."""

        def cap() -> Cap | None:
            return self._estimator.expected_cap(self._population, step, self._runner.spending)

        if cap():
            self._wait([*self._steps, *self._rounds.values()])
        return cap()

    def _start_step(self, variant: Variant) -> None:
        self._steps.append(self._start(partial(self._pipeline.complete, variant)))

    def _start_round(self, after: int) -> None:
        window = self._spec.schedule.for_round(after)
        dependencies = self._dependencies(window)

        def rerun_leaders() -> None:
            self._wait(dependencies)
            fitness = window.fitness(self._population)
            names = leaders(fitness, self._spec.reruns.top) if len(fitness) > 1 else []
            reruns = [partial(self._pipeline.rerun, name, after=after) for name in names]
            self._wait([self._start(rerun) for rerun in reruns])

        self._rounds[after] = self._start(rerun_leaders)

    def _dependencies(self, window: Window) -> list[Future[None]]:
        return [*self._steps[: window.last_step + 1], *(self._rounds[n] for n in window.rounds)]

    def _start(self, work: Callable[[], None]) -> Future[None]:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                self._runner.halt(error)

        return self._pool.submit(guarded)

    def _wait(self, futures: Sequence[Future[None]]) -> None:
        """After an error in any thread, the others end when they next poll a run."""
        wait(futures)
        if self._runner.error:
            raise Halted
