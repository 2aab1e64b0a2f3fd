from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from prometheus_client import REGISTRY

from deskfarm.analysis.summary import report_on
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import ModelCall, Usage
from deskfarm.core.errors import FarmFault, Revoked, Unscorable
from deskfarm.core.records import Attempt, Result, Step
from deskfarm.workers import metrics
from tests.support import slips


def samples():
    return {
        (sample.name.removeprefix("deskfarm_"), *sample.labels.values()): sample.value
        for family in REGISTRY.collect()
        for sample in family.samples
        if sample.name.startswith("deskfarm_") and sample.name.endswith(("_total", "_sum"))
    }


@contextmanager
def increases():
    """A series that did not exist before is an error: a rate would miss its first increase."""
    before, found = samples(), {}
    yield found
    found |= {key: value - before[key] for key, value in samples().items() if value != before[key]}


def ran(kind, exit_code=0, **fields):
    return ActionRecord(name="bash", kind=kind, exit_code=exit_code, **fields)


def test_an_attempt_counts_its_phases_steps_tokens_and_cost():
    usage = Usage(input_tokens=100, cached_tokens=60, output_tokens=7, cost=0.25)
    call = ModelCall(prompt="0" * 64, model="m", text="", usage=usage)
    steps = [
        Step(calls=[call, call], actions=[ran("gui", 2)]),
        Step(actions=[ran("gui"), ran("cli", 2), ran("cli", 2)]),
        Step(actions=[ran("mixed")]),
        Step(actions=[ran("cli", None, refusal="denied")]),
    ]
    phases = {"desktop": 1, "setup": 2, "model": 3, "actions": 4, "grade": 5}
    attempt = Attempt(
        id="a", worker="w", started=datetime.now(UTC), seconds=15, phases=phases, steps=steps
    )
    with increases() as counted:
        metrics.count_attempt(attempt)
    assert counted == pytest.approx(
        {
            **{("phase_seconds_sum", phase): seconds for phase, seconds in phases.items()},
            ("steps_total", "gui"): 1,
            ("steps_total", "cli"): 2,
            ("cli_errors_total",): 1,
            ("tokens_total", "input"): 200,
            ("tokens_total", "cached"): 120,
            ("tokens_total", "output"): 14,
            ("cost_dollars_total",): 0.5,
        }
    )


@pytest.mark.parametrize(
    ("score", "stop", "outcome"),
    [
        (1, "done", "succeeded"),
        (0.5, "max_steps", "unsolved"),
        (None, "done", "ungraded"),
        (None, None, "failed"),
    ],
)
def test_a_fault_of_the_farm_is_counted_apart_from_a_low_score(score, stop, outcome):
    status = "scored" if stop else "failed"
    result = Result(
        id="a.0", group="a", task_id="a", sample=0, status=status, score=score, stop_reason=stop
    )
    with increases() as counted:
        metrics.count_result(result)
    assert counted == {("episodes_total", outcome): 1} | (
        {("stops_total", stop): 1} if stop else {}
    )


def test_the_slip_rate_is_that_of_a_report():
    with increases() as counted:
        for result in slips.RESULTS:
            metrics.count_result(result)
    rate = counted["slips_total",] / counted["scored_steps_total",]
    assert rate == report_on(slips.RESULTS).slip_rate == 5 / 40


def test_every_cause_of_a_retry_has_its_series_from_the_start():
    def causes(kind):
        retried = (each for each in kind.__subclasses__() if not issubclass(each, Unscorable))
        return {kind.cause}.union(*map(causes, retried))

    present = {key[1] for key in samples() if key[0] == "retries_total"}
    assert present == causes(FarmFault) | causes(Revoked)
