"""Deletes runs and trajectories, and frees the screenshots and prompts that nothing else uses.

What they used is first listed under `trash/`. A sweep then frees those blobs that no stored record
mentions and no running attempt has pinned, however busy the farm is. It also looks through the
store for such blobs that nobody listed, as an attempt leaves when its worker dies.
"""

import logging
import re
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import TypeVar

from deskfarm.core.calls import Image, Message, Prompt
from deskfarm.core.errors import DeskfarmError, NotFound, Outage
from deskfarm.core.model import Digest, Record
from deskfarm.core.records import Attempt, Group
from deskfarm.core.task import Task
from deskfarm.ledger.pins import Pins
from deskfarm.ledger.runs import RunLedger
from deskfarm.store.archive import ActiveRuns, Archive
from deskfarm.store.base import Store
from deskfarm.store.blobs import Blobs

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Record)

ROUND_SECONDS = 60
REST = 9
"""A sweep reads the whole store, so this many times its length passes before the next."""
LOOKED_AT = 200_000
"""Unlisted blobs that one sweep considers. A larger store is covered by many sweeps."""

_DIGEST = re.compile(r'"([0-9a-f]{64})"')
_REMEMBERED = 100_000


class Trash(Record):
    blobs: list[Digest]


class Janitor:
    def __init__(self, store: Store, ledger: RunLedger, pins: Pins, farm: str) -> None:
        self._store = store
        self._archive = Archive(store)
        self._blobs = Blobs(store)
        self._ledger = ledger
        self._pins = pins
        self._farm = farm
        self._unlisted: list[set[Digest]] = []

    def delete(self, run: str) -> None:
        with self._trashing(self._archive.all_attempts(run)):
            # Also first: after a crash between the two, its name must start afresh.
            self._ledger.forget(run)
            self._archive.delete(run)
            self._ledger.forget(run)

    def discard(self, run: str, group: Group) -> None:
        """Remove the attempts of a group's ended episodes, and keep their results."""
        ended = [episode for episode in group.episode_ids() if self._archive.result(run, episode)]
        with self._trashing(a for episode in ended for a in self._archive.attempts(run, episode)):
            for episode in ended:
                self._archive.delete_attempts(run, episode)

    def sweep(self) -> int | None:
        """How many blobs were freed, or None if that has to wait for another farm or a worker."""
        lists = [f"trash/{name}" for name in self._store.children("trash")]
        if not lists and not self._unlisted:
            return 0
        if self._is_shared():
            return None
        unlisted, self._unlisted = self._unlisted, []
        listed = set(chain(*map(self._listed, lists), *unlisted))
        candidates = {*listed, *islice(self._blobs, LOOKED_AT)} - self._blobs.uploads()
        with self._pins.sweep(list(candidates)) as sweep:
            if sweep is None:
                self._unlisted += unlisted
                return None
            candidates.difference_update(self._in_use())
            if self._is_shared():
                return None
            spared = {digest for digest in candidates if not sweep.free(digest, self._blobs.delete)}
        # Whoever pinned them may die, and leave no record.
        self._list(spared & listed)
        for key in lists:
            self._store.delete(key)
        return len(candidates) - len(spared)

    def run_until(self, stop: threading.Event) -> None:
        while True:
            began = time.monotonic()
            try:
                if self.sweep() is None:
                    began = time.monotonic()  # It waited, and that earns no rest.
            except DeskfarmError as error:
                log.warning("Cannot free unused screenshots: %s", error)
            except Exception:
                log.exception("The sweep failed")
            if stop.wait(max(ROUND_SECONDS, REST * (time.monotonic() - began))):
                return

    def _is_shared(self) -> bool:
        """Another farm's pins are in another Redis."""
        return ActiveRuns.any_in(self._store, but=self._farm)

    @contextmanager
    def _trashing(self, attempts: Iterable[Attempt]) -> Iterator[None]:
        """List what they use before the block removes them, in case of a crash, and after.

        A sweep in between would find the blobs still in use, and throw the first list away.
        """
        blobs = set(self._used_by(attempts))
        self._list(blobs)
        yield
        self._list(blobs)

    def _list(self, blobs: set[Digest]) -> None:
        if not blobs:
            return
        try:
            trash = Trash(blobs=sorted(blobs))
            self._store.put(f"trash/{secrets.token_hex(8)}.json", trash.to_bytes())
        except Outage:  # The store may be full, and then deleting is the cure.
            self._unlisted.append(blobs)

    def _listed(self, key: str) -> list[Digest]:
        data = self._store.get(key)
        return Trash.from_bytes(data, key).blobs if data else []

    def _in_use(self) -> Iterator[Digest]:
        for run in self._archive.names():
            yield from self._used_by(self._archive.all_attempts(run))
            try:
                record = self._archive.record(run)
            except NotFound:  # It was deleted meanwhile.
                continue
            yield from _DIGEST.findall(record.spec.model_dump_json())
            for task in {group.task for group in self._archive.groups(record)}:
                yield task
                with suppress(NotFound):
                    yield from self._blobs.load(Task, task).files.values()

    def _used_by(self, attempts: Iterable[Attempt]) -> Iterator[Digest]:
        """Whatever looks like a digest counts, so that no new field of a record can be missed."""
        seen: set[Digest] = set()
        for attempt in attempts:
            if len(seen) > _REMEMBERED:
                seen.clear()
            yield from _DIGEST.findall(attempt.model_dump_json())
            for call in chain(attempt.judge_calls, *(step.calls for step in attempt.steps)):
                for prompt in self._unseen(Prompt, [call.prompt], seen):
                    yield from prompt.messages
                    for message in self._unseen(Message, prompt.messages, seen):
                        yield from (p.image for p in message.parts if isinstance(p, Image))

    def _unseen(self, kind: type[R], digests: Iterable[Digest], seen: set[Digest]) -> Iterator[R]:
        for digest in set(digests) - seen:
            seen.add(digest)
            # An attempt that lost its lease lost its pins too, and may lack some blobs.
            with suppress(NotFound):
                yield self._blobs.load(kind, digest)
