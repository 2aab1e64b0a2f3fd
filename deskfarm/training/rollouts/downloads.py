"""Downloads groups' samples on a thread, so that a batch is there when the trainer asks for it."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from deskfarm.client.samples import Sample, SampledGroup


class Downloads:
    """Groups are downloaded in the order of asking, and each only once. The caller holds a lock."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "samples")
        self._started: dict[str, Future[list[Sample]]] = {}

    def start(self, groups: Iterable[SampledGroup]) -> list[Future[list[Sample]]]:
        return list(map(self._start, groups))

    def forget(self, groups: Iterable[SampledGroup]) -> None:
        for group in groups:
            self._started.pop(group.key, None)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _start(self, group: SampledGroup) -> Future[list[Sample]]:
        if group.key not in self._started:
            self._started[group.key] = self._thread.submit(group.samples)
        return self._started[group.key]
