"""Many simulated workers in one process and one thread, on the ledger's real calls."""

import argparse
import random
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast

from kombu import Message

from benchmarks.simulation import BEATS, EPISODE_SECONDS, STEPS
from deskfarm.core.calls import Usage
from deskfarm.core.records import Result
from deskfarm.core.settings import Settings
from deskfarm.ledger.broker import create_app
from deskfarm.ledger.leases import Claim, Heartbeat, Lease, Leases
from deskfarm.ledger.reservations import Reservations
from deskfarm.ledger.scripts import Scripts
from deskfarm.runtime.service import freeze_gc
from deskfarm.store import open_store
from deskfarm.store.archive import Archive
from deskfarm.store.base import Store
from deskfarm.workers.lookahead import Lookahead
from deskfarm.workers.worker import beat_seconds

_GLANCE_SECONDS = 0.001
_STEP_COST = 0.003
_HEARTBEATS = [Heartbeat(step=step, cost=step * _STEP_COST) for step in range(STEPS + 1)]


class ForgetfulArchive(Archive):
    """Writing a result is the worker's cost, and would take the cores that are being measured."""

    def commit(self, run: str, result: Result) -> Result:
        return result


class NoDesktops:
    """Stands in for a lookahead's pool, and for the thread that fills it."""

    def submit(self, prepare: Callable[..., None], *arguments: object) -> Future[None]:
        return Future()

    def withdraw(self, ticket: str) -> None:
        pass


class IdleLookahead(Lookahead):
    """Reserves and exchanges episodes as a worker's does, and sets none of them up."""

    def __init__(self, reservations: Reservations, store: Store, settings: Settings) -> None:
        nothing = cast(Any, NoDesktops())
        super().__init__(reservations, nothing, store, settings)
        self._loader = nothing


@dataclass(eq=False)
class Episode:
    claim: Claim
    offer: Message
    began: float


@dataclass
class Worker:
    name: str
    lookahead: Lookahead
    due: float
    episodes: list[Episode] = field(default_factory=list)


class Fleet:
    def __init__(self, settings: Settings, numbers: range) -> None:
        assert settings.slots
        self._settings, self._slots, self._store = settings, settings.slots, open_store(settings)
        self._scripts = Scripts(settings.redis_url.get_secret_value())
        self._leases = Leases(self._scripts, ForgetfulArchive(self._store), settings.lease_seconds)
        self._interval = beat_seconds(self._slots, settings.lease_seconds)
        self._name, self._to_come = str(numbers.start), [f"worker-{n}" for n in numbers]
        self._workers, self._free = deque[Worker](), deque[Worker]()
        self._dice = random.Random(numbers.start)
        self._is_steady, self._beats = False, 0
        self._never_filled = len(numbers) * self._slots
        self._grow()

    @property
    def has_room(self) -> bool:
        return len(self._free) >= 2 * self._slots

    def take(self, body: list[Any], offer: Message) -> None:
        [ticket] = body[0]
        if claim := self._leases.claim(self._free[0].lookahead.choose(ticket)):
            self._never_filled -= 1
            age = self._any_age() if self._is_steady and self._never_filled >= 0 else 0
            self._free.popleft().episodes.append(Episode(claim, offer, time.monotonic() - age))
            self._grow()
        else:
            offer.ack()

    def beat_next(self) -> float:
        """Let the next worker beat, if it is due. Returns how long until one is."""
        if self._workers[0].due <= time.monotonic():
            self._beat(worker := self._workers.popleft())
            worker.due += self._interval
            self._workers.append(worker)
            self._beats += 1
            if self._is_steady and self._beats % 10 == 0:
                self._scripts.redis.hset(BEATS, self._name, str(self._beats))
        return self._workers[0].due - time.monotonic()

    def _grow(self) -> None:
        """Workers join as slots fill. One thread could not claim all their offers in time."""
        while self._to_come and not self.has_room:
            name = self._to_come.pop()
            reservations = Reservations(self._scripts, name, self._leases.seconds)
            lookahead = IdleLookahead(reservations, self._store, self._settings)
            self._workers.appendleft(worker := Worker(name, lookahead, time.monotonic()))
            self._free += [worker] * self._slots
            if not self._to_come:
                self._stagger()

    def _stagger(self) -> None:
        """As on a farm that has been full for a while. Beats and ends would else come in waves."""
        now, self._is_steady = time.monotonic(), True
        for place, worker in enumerate(self._workers):
            worker.due = now + self._interval * place / len(self._workers)
            for episode in worker.episodes:
                episode.began = worker.due - self._any_age()

    def _any_age(self) -> float:
        return self._dice.uniform(0, EPISODE_SECONDS)

    def _beat(self, worker: Worker) -> None:
        now = time.monotonic()
        heartbeats: dict[Lease, Heartbeat] = {}
        for episode in list(worker.episodes):
            step = 1 + int(STEPS * max(0, now - episode.began) / EPISODE_SECONDS)
            if step <= STEPS:
                heartbeats[episode.claim.lease] = _HEARTBEATS[step]
            else:
                self._end(episode)
                worker.episodes.remove(episode)
                self._free.append(worker)
        self._leases.beat(worker.name, self._slots, heartbeats)
        worker.lookahead.refresh(heartbeats)

    def _end(self, episode: Episode) -> None:
        claim, lease = episode.claim, episode.claim.lease
        fields = {"stop_reason": "done", "step_count": STEPS, "attempts": claim.attempts}
        usage = Usage(cost=STEPS * _STEP_COST)
        result = claim.group.result(lease.episode, "scored", score=1, usage=usage, **fields)
        self._leases.commit(lease, result)
        episode.offer.ack()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=int, nargs=3, help="of its workers: first, end and step")
    settings, numbers = Settings.load(), range(*parser.parse_args().numbers)
    app, fleet = create_app(settings), Fleet(settings, numbers)
    queue, slots = app.amqp.queues[app.conf.task_default_queue], len(numbers) * settings.slots
    freeze_gc()
    with (
        app.connection_for_read() as connection,
        connection.Consumer(queue, callbacks=[fleet.take], accept=["json"], prefetch_count=slots),
    ):
        while True:
            began, wait = time.monotonic(), fleet.beat_next()
            # A fleet that is behind only glances at the offers, unless its slots are emptying.
            now = time.monotonic()
            until = now + max(wait, now - began if fleet.has_room else _GLANCE_SECONDS)
            with suppress(TimeoutError):
                while (left := until - time.monotonic()) > 0:
                    connection.drain_events(timeout=left)


if __name__ == "__main__":
    main()
