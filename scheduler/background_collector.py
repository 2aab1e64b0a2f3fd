"""Answers a scrape in time, even while Redis or the store is silent.

To Prometheus a late scrape means that the scheduler is down, which would raise the wrong alert.
"""

import threading

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

_WAIT_SECONDS = 0.5


class BackgroundCollector(Collector):
    """Gives a new reading if that is quick, and otherwise the last one that ended."""

    def __init__(self, source: Collector) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._last: list[Metric] = []

    def collect(self) -> list[Metric]:
        with self._lock:
            if not (self._reader and self._reader.is_alive()):
                self._reader = threading.Thread(target=self._read, name="metrics", daemon=True)
                self._reader.start()
            reader = self._reader
        reader.join(_WAIT_SECONDS)
        return self._last

    def _read(self) -> None:
        reading: list[Metric] = []  # After a bug, no series is better than a frozen one.
        try:
            reading = list(self._source.collect())
        finally:
            self._last = reading
