"""The scheduler's side of the ledger: which episodes a run has, and which to offer."""

import json
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, cast

from deskfarm.core import limits
from deskfarm.core.costs import Cap
from deskfarm.core.errors import Outage
from deskfarm.core.records import Group, Result, RunRecord
from deskfarm.core.slip_rate import SlipCounts
from deskfarm.core.spec import DesktopSpec, Priority
from deskfarm.ledger import locks
from deskfarm.ledger.leases import PAUSE_SECONDS, STALL_SECONDS
from deskfarm.ledger.scripts import Scripts, for_feed, present, reachable
from deskfarm.protocol.runs import Progress

KEEP_SECONDS = 3600
"""How long a finished run stays in Redis. After that it is read from the store again."""

SLICE = 1000
"""Episodes that one call enters or cancels. No heartbeat gets through while a script runs."""

BATCH_SECONDS = 0.004
"""For each running episode, how long results are batched before a follower gets them.

Without this wait a large run costs the scheduler a request for every result.
"""

_LOCK_SECONDS = 8
"""Less than a request waits for the lock, so that a killed scheduler fails no other's."""


@dataclass(frozen=True)
class StopCause:
    """Why the farm stops a run by itself."""

    by: str
    cause: str


@dataclass(frozen=True)
class Demand:
    run: str
    pending: int
    held: int
    owner: str = ""
    priority: Priority = "normal"
    concurrency: int | None = None
    max_cost: float | None = None
    pool: str | None = None
    """The model that the run needs from the farm's own vLLM."""
    machines: str | None = None
    """The pool of machines that the run's desktops take up, if its backend is exclusive."""
    waited: float = 0
    """Seconds since the run was last offered a slot."""
    cap: Cap | None = None
    """The nearest cap on the run's cost."""
    unusable: str | None = None
    """Why none of the run's episodes can use its model."""
    stalled: str | None = None
    """The outage that has held the run up for too long."""
    paused: bool = False
    finished: bool = False

    @property
    def wanted(self) -> int:
        """How many slots the run would hold if it could."""
        ready = self.held + (0 if self.paused or self.stop_cause else self.pending)
        return min(ready, self.concurrency or ready)

    @property
    def stop_cause(self) -> StopCause | None:
        if self.unusable:
            return StopCause("policy", self.unusable)
        if self.cap and self.cap.is_reached:
            return StopCause("max_cost", str(self.cap))
        if self.stalled:
            minutes = STALL_SECONDS / 60
            return StopCause(
                "outage", f"no episode has ended for {minutes:g} minutes: {self.stalled}"
            )
        return None

    @property
    def should_stop(self) -> bool:
        """Under a cap or an outage, what is under way may yet get the score it has paid for."""
        return bool(self.unusable or (self.stop_cause and self.pending and not self.held))


@dataclass(frozen=True)
class Spending:
    """What the ledger needs, to hold a run to its caps."""

    costs: Mapping[str, float] = field(default_factory=dict)
    """What the store says that each episode has cost, in all its attempts."""
    job: str | None = None
    """The job whose budget it draws on."""


class RunLedger:
    def __init__(
        self, scripts: Scripts, machine_pool: Callable[[DesktopSpec], str | None] = lambda _: None
    ) -> None:
        """`machine_pool` names the pool of machines that a run's desktops take up, if any."""
        self._machine_pool = machine_pool
        self._scripts = scripts
        self._redis = scripts.redis
        self._generation: str | None = None

    def start(
        self,
        record: RunRecord,
        groups: Sequence[Group],
        kept: Iterable[Result],
        spending: Spending | None = None,
    ) -> None:
        """Queue every episode that is not under way, and has no result that is `kept`."""
        self._load(record, groups, kept, spending, reopen=True, open=record.open)

    def restore(
        self,
        record: RunRecord,
        groups: Sequence[Group],
        results: Iterable[Result],
        spending: Spending | None = None,
        *,
        active: bool,
    ) -> None:
        """Rebuild a run unless it is known. What has no result goes on, or counts as cancelled."""
        why = record.events[-1].cause if record.events and not active else None
        is_open = record.open and active
        self._load(record, groups, results, spending, stopped=not active, why=why, open=is_open)

    def recount(self, run: str, costs: Mapping[str, float]) -> None:
        """Raise each episode's cost to the store's, where the ledger has missed some."""
        rest = iter(costs.items())
        while part := dict(islice(rest, SLICE)):
            self._scripts.call("recount", run=run, costs=part)

    def budget(self, job: str, cap: float | None, costs: Mapping[str, float] | None = None) -> bool:
        """Set a job's cap. False until the `costs` of all its runs have been given once."""
        return bool(self._scripts.call("budget", job=job, cap=cap, costs=costs))

    def forget_budget(self, job: str) -> None:
        with reachable():
            self._redis.unlink(f"df:budget:{job}")

    def add(self, run: str, groups: Sequence[Group]) -> bool:
        """False if the run is not open."""
        return all(self._scripts.call("add", run=run, **part) for part in _slices(groups))

    def retry(self, run: str, failure: Result) -> bool:
        """Queue a failed episode again, with what it has spent. False if the run is not open."""
        spent = {"attempts": failure.attempts, "cost": failure.usage.cost + failure.retry_cost}
        return bool(self._scripts.call("retry", run=run, id=failure.id, **spent))

    def close(self, run: str) -> None:
        self._scripts.call("close", run=run)

    def cancel(self, run: str, cause: str | None = None) -> None:
        """`cause` is why the farm itself has stopped the run."""
        pause = {"cause": "it is being cancelled", "seconds": PAUSE_SECONDS}
        while not self._scripts.call("cancel", run=run, count=SLICE, why=cause, **pause):
            pass

    def pause(self, run: str, cause: str, seconds: float) -> None:
        """Offer none of a run's episodes for a while, and show its users why."""
        self._scripts.call("pause", run=run, cause=cause, seconds=seconds)

    def retire(self, run: str) -> bool:
        """Stop scheduling a run, if it is still finished."""
        return bool(self._scripts.call("retire", run=run, keep=KEEP_SECONDS))

    def progress(self, run: str) -> Progress | None:
        reply = self._scripts.call("progress", run=run, shown=64)
        return None if reply is None else Progress(**reply)

    def slip_counts(self, run: str) -> SlipCounts:
        with reachable():
            slips, steps = self._redis.hmget(f"df:run:{run}", "slips", "steps")
        return SlipCounts(slips=int(slips or 0), steps=int(steps or 0))

    def absence(self, run: str) -> str | None:
        """None if the ledger has the run, or else a mark that changes once it enters or is deleted.

        A run gains results only through the ledger, so what was read of it holds as long as this.
        """
        fresh = secrets.token_hex(8)
        mark = self._scripts.call("absence", run=run, fresh=fresh, keep=KEEP_SECONDS)
        return f"{self.generation(fresh)}/{mark}" if mark else None

    def renew_absence(self, run: str) -> None:
        """Have every scheduler read a run from the store again."""
        with reachable():
            self._redis.unlink(f"df:absence:{run}")

    def feed(self, run: str, after: str, *, count: int, wait: float) -> tuple[list[Result], str]:
        """Results in the order they were announced, and the cursor to go on from."""
        key = f"df:feed:{run}"

        def read() -> list[tuple[str, dict[str, str]]]:
            entries = cast(Any, self._redis.xrange(key, after, count=count + 1))
            return [entry for entry in entries if entry[0] != after][:count]

        with reachable():
            entries = read()
            if wait > 0 and len(entries) < count:
                running = self._redis.scard(f"df:held:{run}")
                time.sleep(batching := min(wait, running * BATCH_SECONDS))
                self._scripts.wait_for_entry(key, after, wait - batching)
                entries = read()
        return [_result(fields) for _, fields in entries], entries[-1][0] if entries else after

    def demand(self) -> tuple[int, list[Demand]]:
        """The slots of all live workers, and the runs that compete for them."""
        reply = self._scripts.call("demand")
        return reply["slots"], [_demand(**fields) for fields in reply.get("runs", [])]

    def offer(self, run: str, count: int, seconds: float) -> list[str]:
        """Tickets for the next episodes. One that is not claimed in time is queued again."""
        return list(self._scripts.call("offer", run=run, count=count, seconds=seconds))

    def wait_for_change(self, seconds: float) -> None:
        with reachable():
            self._redis.blpop(["df:wake"], timeout=seconds)

    def generation(self, fresh: str) -> str:
        """A mark that stays the same until Redis is wiped, restarts or fails over."""
        with reachable():
            while (mark := self._redis.get("df:generation")) is None:
                self._redis.set("df:generation", fresh, nx=True)
            # A server that is promoted keeps its run_id, and draws a new master_replid.
            history = cast(Any, self._redis.info("replication")).get("master_replid")
            generation = f"{mark!s}/{history or cast(Any, self._redis.info('server'))['run_id']}"
        if self._generation not in (None, generation):
            # An old primary may go on taking writes, which would be lost after the runs' recovery.
            self._scripts.reconnect()
        self._generation = generation
        return generation

    def recent(self, count: int) -> dict[str, str]:
        """The runs that were last given a slot, and their owners."""
        return dict(self._scripts.call("recent", count=count))

    def lost_leases(self) -> int:
        with reachable():
            return int(cast(Any, self._redis.get("df:lost")) or 0)

    def locked(self, run: str) -> AbstractContextManager[None]:
        """Let one thread of all the schedulers at a time rewrite a run's record or plan."""
        return locks.locked(self._redis, "run", run, seconds=_LOCK_SECONDS)

    def forget(self, run: str) -> None:
        self._scripts.call("forget", run=run)

    def _load(
        self,
        record: RunRecord,
        groups: Sequence[Group],
        results: Iterable[Result],
        spending: Spending | None,
        **how: object,
    ) -> None:
        spec, spending = record.spec, spending or Spending()
        how |= {"job": spending.job, "created": record.created.isoformat()}
        terms = present(
            owner=record.owner,
            priority=spec.priority,
            concurrency=spec.concurrency and min(spec.concurrency, limits.EPISODES_PER_RUN),
            max_cost=spec.max_cost,
            pool=spec.policy.model if spec.policy.kind == "vllm" and not record.regraded else None,
            machines=self._machine_pool(spec.desktop),
        )
        run = {"run": record.name, "spec": spec.model_dump_json(), "terms": json.dumps(terms)}
        stage, staged = self._stage(results)
        outcome = None
        for part in _slices(groups):
            part["costs"] = {
                id_: spending.costs[id_] for id_ in part["ids"] if id_ in spending.costs
            }
            outcome = self._scripts.call("load", stage=stage, staged=staged, **run, **part, **how)
            if outcome:
                break
        with reachable():
            self._redis.unlink(stage)
        if outcome == "wiped":
            raise Outage(f"Redis lost its data while it was reading the run {record.name}")

    def _stage(self, results: Iterable[Result]) -> tuple[str, int]:
        """Send results ahead, since the store lists them in another order than the run's."""
        stage, staged, rest = f"df:stage:{secrets.token_hex(8)}", 0, iter(results)
        while batch := {r.id: json.dumps(for_feed(r)) for r in islice(rest, SLICE)}:
            with reachable():
                pipeline = self._redis.pipeline()
                pipeline.hset(stage, mapping=cast(Any, batch))
                pipeline.expire(stage, KEEP_SECONDS)
                staged += pipeline.execute()[0]
        return stage, staged


def _slices(groups: Sequence[Group]) -> Iterator[dict[str, Any]]:
    """The arguments with which Lua enters these episodes: at least one slice, if only empty."""
    unique = {group.key: group for group in groups}
    total = sum(group.samples for group in unique.values())
    rest = ((key, episode) for key, group in unique.items() for episode in group.episode_ids())
    for entered in range(0, total or 1, SLICE):
        part = list(islice(rest, SLICE))
        yield {
            "groups": {key: unique[key].model_dump_json() for key in dict(part)},
            "ids": [episode for _, episode in part],
            "entered": entered,
            "last": entered + SLICE >= total,
        }


def _demand(cap: dict[str, Any] | None = None, **fields: Any) -> Demand:
    return Demand(cap=Cap(**cap) if cap else None, **fields)


def _result(fields: dict[str, str]) -> Result:
    if fields["result"]:
        return Result.model_validate_json(fields["result"])
    group = Group.model_validate_json(fields["group"])
    return group.result(
        fields["id"],
        "cancelled",
        error=fields.get("error") or None,
        attempts=int(fields["attempts"]),
        retry_cost=float(fields["cost"]),
    )
