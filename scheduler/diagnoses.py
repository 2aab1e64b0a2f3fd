"""Diagnoses the results that were stored without a diagnosis, from their trajectories.

The results stay as they are in the store. A run's index keeps the diagnoses, so each is made once.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from deskfarm.analysis.diagnosis import diagnosed, lacks_diagnosis
from deskfarm.core.records import Result
from deskfarm.core.references import AttemptId
from deskfarm.store.archive import Archive

R = TypeVar("R", Result, Result | None)

_BATCH = 1024


def with_diagnoses(archive: Archive, run: str, results: Iterable[R]) -> Iterator[R]:
    """The same results, in the same order. Several are read at a time, as a bucket is slow."""

    def read(result: Result) -> Result:
        id_ = AttemptId(run, result.id, result.attempt or "")
        return diagnosed(result, archive.trajectories.steps(id_))

    rest = iter(results)
    with ThreadPoolExecutor(8) as pool:
        while batch := list(islice(rest, _BATCH)):
            unread = [each for each in batch if each and each.attempt and lacks_diagnosis(each)]
            found = {each.id: each for each in pool.map(read, unread)}
            yield from (each and diagnosed(found.get(each.id, each), []) for each in batch)
