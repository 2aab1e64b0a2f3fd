"""What a worker tells Prometheus. No label holds a run, a task or any text of a user's."""

from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from deskfarm.core.errors import StopReason
from deskfarm.core.records import Attempt, Result
from deskfarm.core.slip_rate import slip_counts

EPISODES = Counter("deskfarm_episodes", "Episodes that ended, by outcome.", ["outcome"])
STOPS = Counter("deskfarm_stops", "Scored episodes, by why the agent stopped.", ["reason"])
RETRIES = Counter("deskfarm_retries", "Attempts that went back to the queue.", ["cause"])
PHASE_SECONDS = Histogram(
    "deskfarm_phase_seconds",
    "An attempt's time in each phase.",
    ["phase"],
    buckets=(0.01, 0.05, 0.25, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, 1800, 3600),
)
STEPS = Counter("deskfarm_steps", "Steps that ran a command.", ["interface"])
CLI_ERRORS = Counter("deskfarm_cli_errors", "Steps in which a shell command failed.")
SCORED_STEPS = Counter("deskfarm_scored_steps", "All steps of whole episodes that were scored.")
SLIPS = Counter("deskfarm_slips", "Those of the scored steps whose reply could not be run.")
TOKENS = Counter("deskfarm_tokens", "Tokens. Cached ones are also input.", ["kind"])
COST = Counter("deskfarm_cost_dollars", "What the tokens cost, at their runs' prices.")
CLAIMS = Counter("deskfarm_desktop_claims", "Desktops taken, by how ready they were.", ["source"])
DESKTOPS = Gauge("deskfarm_desktops", "Desktops that this worker holds.", ["state"])
SLOTS = Gauge("deskfarm_worker_slots", "Episodes that this worker can run at once.")

# A rate misses the first increase of a series that did not exist before it.
for _metric, _labels in (
    (EPISODES, ("succeeded", "unsolved", "ungraded", "failed")),
    (STOPS, get_args(StopReason)),
    (
        RETRIES,
        ("desktop", "setup", "grader", "policy", "outage", "evicted", "revoked", "replay", "farm"),
    ),
    (PHASE_SECONDS, ("desktop", "setup", "replay", "model", "actions", "grade")),
    (STEPS, ("gui", "cli")),
    (TOKENS, ("input", "cached", "output")),
    (CLAIMS, ("prepared", "restored", "warm", "cold")),
    (DESKTOPS, ("busy", "warm")),
):
    for _label in _labels:
        _metric.labels(_label)


def count_attempt(attempt: Attempt) -> None:
    for phase, seconds in attempt.phases.items():
        PHASE_SECONDS.labels(phase).observe(seconds)
    for step in attempt.steps:
        if any(action.executed for action in step.actions):
            STEPS.labels("cli" if any(a.used_cli for a in step.actions) else "gui").inc()
        CLI_ERRORS.inc(any(action.failed_cli for action in step.actions))
        for usage in (call.usage for call in step.calls):
            TOKENS.labels("input").inc(usage.input_tokens)
            TOKENS.labels("cached").inc(usage.cached_tokens)
            TOKENS.labels("output").inc(usage.output_tokens)
            COST.inc(usage.cost)


def count_result(result: Result) -> None:
    counts = slip_counts(result)
    SCORED_STEPS.inc(counts.steps)
    SLIPS.inc(counts.slips)
    if result.status == "failed":
        EPISODES.labels("failed").inc()
    elif result.stop_reason:
        graded = "succeeded" if result.succeeded else "unsolved"
        EPISODES.labels("ungraded" if result.is_ungraded else graded).inc()
        STOPS.labels(result.stop_reason).inc()
