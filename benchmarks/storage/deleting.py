"""What deleting a run costs, beside other runs of any size."""

import os
import shutil
import statistics
from contextlib import ExitStack
from pathlib import Path

from benchmarks.meter import cpu_of
from benchmarks.processes import ProcessFarm, process_farm

EPISODES = 100
"""In each run, so that a larger store has more runs as well as more episodes."""
_ROUNDS = 15


def deleting_seconds(*others: int) -> list[float]:
    """The median CPU of the scheduler and Redis, beside each number of other episodes."""
    with ExitStack() as stack:
        farms = [stack.enter_context(process_farm(slots=16)) for _ in others]
        for farm, count in zip(farms, others, strict=True):
            _fill(farm, count)
        rounds = [[_delete(farm, f"doomed-{n}") for farm in farms] for n in range(_ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def _fill(farm: ProcessFarm, others: int) -> None:
    """The other runs are hard links to a real one's objects."""
    farm.start_workers(1)
    for number in range(_ROUNDS):
        farm.play(farm.empty | {"name": f"doomed-{number}", "samples": EPISODES})
    runs = Path(farm.settings.home, "store/runs")
    for number in range(others // EPISODES):
        shutil.copytree(runs / "doomed-0", runs / f"other-{number}", copy_function=os.link)
    os.sync()


def _delete(farm: ProcessFarm, name: str) -> float:
    run, pids = farm.client().run(name), (farm.scheduler.pid, farm.redis_pid)
    before = sum(map(cpu_of, pids))
    assert run.delete().freed == EPISODES
    return sum(map(cpu_of, pids)) - before
