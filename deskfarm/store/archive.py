"""The layout of runs in a store. A scored result is written once, and never replaced."""

import json
import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pydantic import ValidationError

from deskfarm.core.assets import AssetPin
from deskfarm.core.costs import AttemptCost
from deskfarm.core.errors import Damaged, NotFound
from deskfarm.core.model import FORMAT_VERSION, Digest, Record, digest_of
from deskfarm.core.names import is_name, name_for, suggest
from deskfarm.core.records import (
    Attempt,
    Episode,
    Explanation,
    Explanations,
    Group,
    Plan,
    Result,
    RunRecord,
)
from deskfarm.core.references import AttemptId
from deskfarm.protocol.runs import Progress
from deskfarm.store.base import Store
from deskfarm.store.trajectories import Trajectories

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Record)

_DAMAGED = "damaged result: "


class Archive:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.trajectories = Trajectories(store)

    def names(self) -> list[str]:
        return [name for name in self._store.children("runs") if self.has(name)]

    def has(self, run: str) -> bool:
        return is_name(run) and self._store.exists(f"runs/{run}/run.json")

    def create(self, record: RunRecord) -> bool:
        return self._store.create(f"runs/{record.name}/run.json", record.to_bytes())

    def update(self, record: RunRecord) -> None:
        """A run of format 1 may gain attempts of format 2, which an older release would miss."""
        current = record.model_copy(update={"format_version": FORMAT_VERSION})
        self._store.put(f"runs/{record.name}/run.json", current.to_bytes())

    def delete(self, run: str) -> None:
        """The record goes last, so that no later run of this name inherits a result."""
        caches = [f"runs/{run}/{name}" for name in ("index.zip", "progress.json")]
        for key in caches:
            self._store.delete(key)
        self.trajectories.delete_all(run)
        for part in ("results", "unscored", "costs", "groups", "samples", "assets", "triage"):
            self._store.delete_all(f"runs/{run}/{part}")
        self._store.delete(f"runs/{run}/plan.json")
        self._store.delete_all(f"runs/{run}")
        for key in caches:  # They may have been written meanwhile.
            self._store.delete(key)

    def record(self, run: str) -> RunRecord:
        record = self._read(RunRecord, f"runs/{run}/run.json") if is_name(run) else None
        if record is None:
            raise NotFound(f"there is no run named {run!r}{suggest(run, self.names())}")
        return record

    def add_group(self, run: str, group: Group) -> Group:
        """Store a group, unless its key is taken. Returns the group that has the key."""
        return self._create_or_read(f"runs/{run}/groups/{group.key}.json", group)

    def groups(self, record: RunRecord) -> list[Group]:
        return [*record.groups, *self._read_all(Group, f"runs/{record.name}/groups")]

    def group(self, record: RunRecord, key: str) -> Group | None:
        submitted = next((group for group in record.groups if group.key == key), None)
        if submitted or not is_name(key):
            return submitted
        return self._read(Group, f"runs/{record.name}/groups/{key}.json")

    def plan(self, run: str) -> Plan | None:
        return self._read(Plan, f"runs/{run}/plan.json")

    def keep_plan(self, run: str, plan: Plan) -> Plan:
        """Store a plan, unless the run has one. Returns the plan that applies."""
        return self._create_or_read(f"runs/{run}/plan.json", plan)

    def replace_plan(self, run: str, plan: Plan) -> None:
        self._store.put(f"runs/{run}/plan.json", plan.to_bytes())

    def take_sample(self, run: str, group: Group, sample: int) -> bool:
        """Reserve one of a planned task's samples for a group. False if another group has it."""
        key = f"runs/{run}/samples/{name_for(group.task_id)}.{sample}.json"
        return self._create_or_read(key, group) == group

    def find_pin(self, run: str, asset: str) -> AssetPin | None:
        return self._read(AssetPin, f"runs/{run}/assets/{asset}.json")

    def pin(self, run: str, asset: str, pin: AssetPin) -> AssetPin:
        """Pin an asset, unless it is already pinned. Returns the pin that applies."""
        return self.find_pin(run, asset) or self._create_or_read(
            f"runs/{run}/assets/{asset}.json", pin
        )

    def commit(self, run: str, result: Result) -> Result:
        """Store how an episode ended. Returns the result that counts: its first score, if any."""
        scored = f"runs/{run}/results/{result.id}.json"
        if result.status != "scored":
            self._store.put(f"runs/{run}/unscored/{result.id}.json", result.to_bytes())
            return self._read_result(run, scored) or result
        if self._store.create(scored, result.to_bytes()):
            return result
        return self._read_result(run, scored) or self.commit(run, result)

    def results(self, run: str) -> dict[str, Result]:
        return {result.id: result for result in (*self.unscored(run), *self.scored(run))}

    def scored(self, run: str) -> Iterator[Result]:
        """The scores, with a final failure in place of each that is damaged."""
        return self._read_results(run, f"runs/{run}/results")

    def count_scores(self, run: str) -> int:
        return sum(1 for _ in self._store.children(f"runs/{run}/results"))

    def in_order(
        self, run: str, groups: Sequence[Group]
    ) -> Iterator[tuple[Group, str, Result | None]]:
        """Each episode of these groups: its group, its id, and its result if it has one."""
        failures = {failure.id: failure for failure in self.unscored(run)}
        names = set(self._store.children(folder := f"runs/{run}/results"))
        episodes = [(group, episode) for group in groups for episode in group.episode_ids()]
        scores = self._get_all([f"{folder}/{e}.json" for _, e in episodes if f"{e}.json" in names])
        for group, episode in episodes:
            score = self._as_result(run, *next(scores)) if f"{episode}.json" in names else None
            yield group, episode, score or failures.get(episode)

    def unscored(self, run: str) -> Iterator[Result]:
        """The failures. A failure counts only while its episode has no score."""
        return self._failures(run, retried=False)

    def final(self, run: str) -> Iterator[Result]:
        """The failures whose episodes are never played again."""
        return (failure for failure in self.unscored(run) if failure.final)

    def retried(self, run: str) -> Iterator[Result]:
        """The failures that `forget_failure` has set aside, and that no other has followed."""
        return self._failures(run, retried=True)

    def result(self, run: str, episode: str) -> Result | None:
        if scored := self._read_result(run, f"runs/{run}/results/{episode}.json"):
            return scored
        failure = self._read_result(run, f"runs/{run}/unscored/{episode}.json")
        if failure and self._store.exists(f"runs/{run}/unscored/{_retry_mark(failure)}"):
            return None
        return failure

    def reopen(self, run: str) -> None:
        """Forget each failure that is not final. The attempts stay, each with its error."""
        self.forget_progress(run)
        folder = f"runs/{run}/unscored"
        if final := {f"{failure.id}.json" for failure in self.final(run)}:
            for name in set(self._store.children(folder)) - final:
                self._store.delete(f"{folder}/{name}")
        else:
            self._store.delete_all(folder)

    def forget_failure(self, run: str, failure: Result) -> None:
        """Mark a failure as retried. Deleting it could hit the episode's next failure instead."""
        self._store.put(f"runs/{run}/unscored/{_retry_mark(failure)}", b"")

    def save_progress(self, run: str, progress: Progress) -> None:
        """Save a finished run's counts, so that listing runs need not read their results."""
        self._save_unless_deleted(run, "progress.json", progress.to_bytes())

    def forget_progress(self, run: str) -> None:
        self._store.delete(f"runs/{run}/progress.json")

    def saved_progress(self, run: str) -> Progress | None:
        try:
            return Progress.model_validate_json(self._store.get(f"runs/{run}/progress.json") or b"")
        except ValidationError:  # It can always be worked out again.
            return None

    def save_index(self, run: str, index: bytes) -> None:
        self._save_unless_deleted(run, "index.zip", index)

    def saved_index(self, run: str) -> bytes | None:
        return self._store.get(f"runs/{run}/index.zip")

    def forget_index(self, run: str) -> None:
        self._store.delete(f"runs/{run}/index.zip")

    def fingerprint(self, run: str) -> Digest:
        """It changes whenever a run is made anew, resumed or cancelled, or gains a group, a plan,
        a failure or a retry.
        """
        files = [self._store.get(f"runs/{run}/{name}.json") or b"" for name in ("run", "plan")]
        names = [list(self._store.children(f"runs/{run}/{f}")) for f in ("groups", "unscored")]
        return digest_of(json.dumps([*map(digest_of, files), names]).encode())

    def note_cost(self, run: str, attempt: str, cost: AttemptCost) -> None:
        self._store.put(f"runs/{run}/costs/{attempt}.json", cost.to_bytes())

    def delete_cost(self, run: str, attempt: str) -> None:
        self._store.delete(f"runs/{run}/costs/{attempt}.json")

    def costs(self, run: str) -> dict[str, float]:
        """For each episode that has cost anything, the dollars of all its attempts."""
        costs = defaultdict[str, float](float)
        for key, data in self._get_all(self._keys(f"runs/{run}/costs")):
            try:
                if data is not None:
                    cost = AttemptCost.from_bytes(data, key)
                    costs[cost.episode] += cost.dollars
            except Damaged as damage:
                log.warning("Only its episode's result now counts an attempt's cost: %s", damage)
        return dict(costs)

    def total_cost(self, run: str) -> float:
        """A run's cost. A run from before attempts stored their costs has them only in results."""
        costs = self.costs(run)
        for result in self.results(run).values():
            costs[result.id] = max(costs.get(result.id, 0), result.usage.cost + result.retry_cost)
        return sum(costs.values())

    def add_explanations(self, run: str, explanations: list[Explanation]) -> None:
        """Each batch is an object of its own, named by its time, so no writer undoes another."""
        name = f"triage/{time.time_ns()}-{secrets.token_hex(4)}.json"
        self._save_unless_deleted(run, name, Explanations(explanations=explanations).to_bytes())

    def explanation_keys(self, run: str) -> list[str]:
        """They change whenever `explanations` does."""
        return sorted(self._keys(f"runs/{run}/triage"))

    def explanations(self, run: str) -> dict[str, Explanation]:
        """The newest for each episode."""
        newest: dict[str, Explanation] = {}
        for key, data in self._get_all(self.explanation_keys(run)):
            try:
                batch = Explanations.from_bytes(data, key).explanations if data is not None else []
                newest |= {each.episode: each for each in batch}
            except Damaged as damage:
                log.warning("A judge's sentences are left out: %s", damage)
        return newest

    def attempts(self, run: str, episode: str) -> list[Attempt]:
        return self.trajectories.attempts(run, episode)

    def all_attempts(self, run: str) -> Iterator[Attempt]:
        for episode in self.trajectories.episodes(run):
            yield from self.attempts(run, episode)

    def episode(self, run: str, result: Result) -> Episode:
        try:
            id_ = AttemptId(run, result.id, result.attempt) if result.attempt else None
            attempt = id_ and self.trajectories.whole(id_)
        except Damaged as damage:
            return Episode(**dict(result), damage=str(damage))
        if not attempt:
            return Episode(**dict(result))
        return Episode(
            **dict(result), first_screenshot=attempt.first_screenshot, steps=attempt.steps
        )

    def _failures(self, run: str, *, retried: bool) -> Iterator[Result]:
        names = set(self._store.children(folder := f"runs/{run}/unscored"))
        failures = self._read_results(run, folder) if names else ()
        return (failure for failure in failures if (_retry_mark(failure) in names) == retried)

    def _save_unless_deleted(self, run: str, name: str, data: bytes) -> None:
        if not self.has(run):
            return
        self._store.put(key := f"runs/{run}/{name}", data)
        if not self.has(run):  # It was deleted meanwhile.
            self._store.delete(key)

    def _read_result(self, run: str, key: str) -> Result | None:
        return self._as_result(run, key, self._store.get(key))

    def _read_results(self, run: str, folder: str) -> Iterator[Result]:
        found = self._get_all(self._keys(folder))
        return filter(None, (self._as_result(run, key, data) for key, data in found))

    def _as_result(self, run: str, key: str, data: bytes | None) -> Result | None:
        """A damaged result is a final failure: to play its episode again is a second chance."""
        if data is None:
            return None
        episode = key.rpartition("/")[2].removesuffix(".json")
        try:
            if (result := Result.from_bytes(data, key)).id == episode:
                return result
            damage = f"{key} holds the result of {result.id}"
        except Damaged as error:
            damage = str(error)
        group = self.group(self.record(run), episode.rpartition(".")[0])
        if group is None or episode not in group.episode_ids():
            return None
        advice = "Restore that object, or remove it to let the episode be played again"
        return group.result(episode, "failed", error=f"{_DAMAGED}{damage}. {advice}", final=True)

    def _create_or_read(self, key: str, record: R) -> R:
        if self._store.create(key, record.to_bytes()):
            return record
        return self._read(type(record), key) or self._create_or_read(key, record)

    def _read(self, kind: type[R], key: str) -> R | None:
        data = self._store.get(key)
        return None if data is None else kind.from_bytes(data, key)

    def _read_all(self, kind: type[R], folder: str) -> Iterator[R]:
        found = self._get_all(self._keys(folder))
        return (kind.from_bytes(data, key) for key, data in found if data is not None)

    def _keys(self, folder: str) -> list[str]:
        return [f"{folder}/{n}" for n in self._store.children(folder) if n.endswith(".json")]

    def _get_all(self, keys: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
        """Read several objects at a time, to hide a bucket's latency, but never all at once."""
        with ThreadPoolExecutor(8) as pool:
            for start in range(0, len(keys), 1024):
                batch = keys[start : start + 1024]
                yield from zip(batch, pool.map(self._store.get, batch), strict=True)


def is_damaged(result: Result | None) -> bool:
    """Whether this stands in for a stored result that cannot be read."""
    return bool(result and result.error and result.error.startswith(_DAMAGED))


def _retry_mark(failure: Result) -> str:
    which = f"{failure.attempt} {failure.attempts} {failure.error}"
    return f"{failure.id}.{digest_of(which.encode())[:16]}.retried"


class ActiveRuns:
    """The runs that one farm should go on with after its ledger is lost."""

    def __init__(self, store: Store, farm: str) -> None:
        self._store = store
        self._folder = f"active/{farm}"

    @staticmethod
    def any_in(store: Store, *, but: str) -> bool:
        """Whether any farm other than `but` has an active run in this store."""
        return any(any(ActiveRuns(store, farm)) for farm in store.children("active") if farm != but)

    def __iter__(self) -> Iterator[str]:
        return self._store.children(self._folder)

    def __contains__(self, run: str) -> bool:
        return self._store.exists(f"{self._folder}/{run}")

    def add(self, run: str) -> None:
        self._store.put(f"{self._folder}/{run}", b"")

    def discard(self, run: str) -> None:
        self._store.delete(f"{self._folder}/{run}")
