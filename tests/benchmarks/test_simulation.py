"""The simulation's verdict, on made-up figures."""

from dataclasses import replace

import pytest

from benchmarks.simulation.figures import Cost, Figures, targets

IDLE = 100_000_000


def farm(episodes, *, cpu=1.0, memory=1.0):
    cost = Cost(cpu * episodes / 100_000, IDLE, IDLE + round(memory * episodes * 2000))
    return Figures(
        episodes=episodes,
        fewest_running=episodes,
        mean_running=episodes,
        results_per_second=episodes / 50,
        lost_leases=0,
        heartbeats=1,
        scheduler=cost,
        redis=cost,
    )


@pytest.mark.parametrize(
    ("large", "missed"),
    [
        (farm(30_000, cpu=1.09, memory=1.09), []),
        (farm(30_000, cpu=1.11), ["1.1x the CPU each"]),
        (farm(30_000, memory=1.11), ["1.1x the memory each"]),
        (replace(farm(30_000), fewest_running=29_999), ["30,000 running"]),
        (replace(farm(30_000), lost_leases=1), ["no lost lease at 30,000"]),
        (replace(farm(30_000), heartbeats=0.9), ["95% of the heartbeats at 30,000"]),
        (
            replace(farm(30_000), results_per_second=400),
            ["30,000 results a minute", "1.1x the CPU each"],
        ),
    ],
)
def test_a_farm_that_costs_more_or_carries_less_misses_that_target(large, missed):
    assert [name for name, is_met in targets(farm(10_000), large).items() if not is_met] == missed
