"""The scheduler's Prometheus metrics. They are read from Redis and the store, so replicas agree."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from prometheus_client import Gauge
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from deskfarm.core.errors import DeskfarmError, Outage
from deskfarm.core.pools import Pool
from deskfarm.inference.pools.backoff import Ceiling
from deskfarm.inference.pools.replicas import ReplicaLoad
from deskfarm.ledger.runs import Demand, RunLedger
from deskfarm.scheduler.jobs.lifecycle import Jobs

RUNS_SHOWN = 50
"""Only so many runs get series of their own, which bounds the `run` label."""

_REPLICAS = Gauge("deskfarm_pool_replicas", "Replicas that answer.", ["pool"])
_WAITING = Gauge("deskfarm_pool_waiting_requests", "In the queues of its replicas.", ["pool"])
_EPISODES = Gauge(
    "deskfarm_pool_episodes",
    "Of its runs. Some pending ones would start, were they not held_back or paused.",
    ["pool", "state"],
)

JOBS_SHOWN = 20
CURVES_SHOWN = 50
"""The curves of each job that get a series. With `JOBS_SHOWN`, this bounds the series."""

_JOB_LABELS = ["name", "kind", "owner"]
"""A job's name is not labelled `job`, since Prometheus keeps that label for itself."""


def record_pool(
    pool: Pool, readings: Sequence[ReplicaLoad], demands: Sequence[Demand], limit: Ceiling
) -> None:
    held, wanted = sum(d.held for d in demands), sum(d.wanted for d in demands)
    allowed = wanted if limit.episodes is None else max(held, limit.episodes)
    unpaused = sum(replace(demand, paused=False).wanted for demand in demands)
    _REPLICAS.labels(pool.name).set(len(readings))
    _WAITING.labels(pool.name).set(sum(reading.waiting or 0 for reading in readings))
    _EPISODES.labels(pool.name, "running").set(held)
    _EPISODES.labels(pool.name, "pending").set(sum(demand.pending for demand in demands))
    _EPISODES.labels(pool.name, "held_back").set(max(0, wanted - allowed))
    _EPISODES.labels(pool.name, "paused").set(unpaused - wanted)


class LedgerCollector(Collector):
    def __init__(self, ledger: RunLedger) -> None:
        self._ledger = ledger

    def collect(self) -> Iterator[Metric]:
        try:
            slots, demands = self._ledger.demand()
            metrics = [*self._farm(slots, demands), *self._runs(demands)]
        except Outage:
            metrics = []
        yield GaugeMetricFamily("deskfarm_ledger_up", "Whether Redis answers.", bool(metrics))
        yield from metrics

    def _farm(self, slots: int, demands: Sequence[Demand]) -> Iterator[Metric]:
        queue = GaugeMetricFamily("deskfarm_queue_episodes", "Of all runs.", labels=["state"])
        queue.add_metric(["pending"], sum(demand.pending for demand in demands))
        queue.add_metric(["running"], sum(demand.held for demand in demands))
        yield queue
        wanted = sum(demand.wanted for demand in demands)
        yield GaugeMetricFamily("deskfarm_wanted_slots", "Episodes that could run now.", wanted)
        yield GaugeMetricFamily("deskfarm_slots", "The slots of all live workers.", slots)
        lost = self._ledger.lost_leases()
        yield CounterMetricFamily("deskfarm_lost_leases", "Attempts whose worker vanished.", lost)

    def _runs(self, demands: Sequence[Demand]) -> Iterator[Metric]:
        labels = ["run", "owner"]
        episodes = GaugeMetricFamily(
            "deskfarm_run_episodes", "By state.", labels=[*labels, "state"]
        )
        succeeded = GaugeMetricFamily("deskfarm_run_succeeded", "Episodes at 1.", labels=labels)
        cost = GaugeMetricFamily("deskfarm_run_cost_dollars", "So far.", labels=labels)
        paused = GaugeMetricFamily("deskfarm_run_paused", "1 while held up.", labels=labels)
        steps = GaugeMetricFamily("deskfarm_run_scored_steps", "Of whole episodes.", labels=labels)
        slips = GaugeMetricFamily("deskfarm_run_slips", "Among those steps.", labels=labels)
        for run, owner in self._shown(demands):
            if progress := self._ledger.progress(run):
                for state in ("pending", "running", "scored", "failed", "cancelled"):
                    episodes.add_metric([run, owner, state], getattr(progress, state))
                succeeded.add_metric([run, owner], progress.succeeded)
                cost.add_metric([run, owner], progress.cost)
                paused.add_metric([run, owner], progress.paused is not None)
                counts = self._ledger.slip_counts(run)
                steps.add_metric([run, owner], counts.steps)
                slips.add_metric([run, owner], counts.slips)
        yield from (episodes, succeeded, cost, paused, steps, slips)

    def _shown(self, demands: Sequence[Demand]) -> list[tuple[str, str]]:
        """The active runs, even those that never had a slot, and then the runs that last had
        one.
        """
        active = {d.run: d.owner for d in sorted(demands, key=lambda d: (-d.held, d.run))}
        return list((active | self._ledger.recent(RUNS_SHOWN)).items())[:RUNS_SHOWN]


class JobsCollector(Collector):
    """Reports the state of each recent job, and the last value of each of its curves."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def collect(self) -> Iterator[Metric]:
        running = GaugeMetricFamily("deskfarm_job_running", "1 while held.", labels=_JOB_LABELS)
        starts = GaugeMetricFamily("deskfarm_job_starts", "Its holders so far.", labels=_JOB_LABELS)
        step = GaugeMetricFamily("deskfarm_job_step", "The last recorded.", labels=_JOB_LABELS)
        last = GaugeMetricFamily(
            "deskfarm_job_curve", "Its last value.", labels=[*_JOB_LABELS, "curve"]
        )
        with suppress(DeskfarmError):  # The farm's own metrics tell of an outage.
            stored = map(self._jobs.stored, self._jobs.heartbeats.recent()[:JOBS_SHOWN])
            for job in (job for job in stored if job.exists()):
                record, curves = job.record(), job.curves(pages=2)
                labels, holder = [record.name, record.kind, record.owner], record.holder
                is_held = holder and self._jobs.heartbeats.lapses_in(job.name, holder.id)
                running.add_metric(labels, bool(is_held))
                starts.add_metric(labels, record.starts)
                if curves:
                    step.add_metric(labels, max(map(max, curves.values())))
                for name, curve in sorted(curves.items())[:CURVES_SHOWN]:
                    last.add_metric([*labels, name], curve[max(curve)])
        yield from (running, starts, step, last)
