"""What every long-lived process of the farm does first: settings, logs and metrics."""

import gc
import json
import logging
import resource
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from prometheus_client import disable_created_metrics, start_http_server

from deskfarm.core.errors import DeskfarmError
from deskfarm.core.settings import Settings
from deskfarm.runtime.listening import bindable

_SUBJECT: ContextVar[Mapping[str, str] | None] = ContextVar("subject", default=None)


@contextmanager
def service() -> Iterator[Settings]:
    """An error meant for the user ends the process in one line."""
    # Each desktop and connection takes descriptors, and the usual soft limit is 1,024.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    try:
        settings = Settings.load()
        handler = logging.StreamHandler()
        handler.setFormatter(JsonLines() if settings.log_format == "json" else _TextLines())
        logging.basicConfig(handlers=[handler])
        logging.captureWarnings(True)
        logging.getLogger("deskfarm").setLevel(logging.INFO)
        yield settings
    except DeskfarmError as error:
        print(f"deskfarm: {error}", file=sys.stderr)
        sys.exit(2)


def serve_metrics(settings: Settings) -> None:
    if settings.metrics_port is not None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        start_http_server(settings.metrics_port, bindable(settings.metrics_host))


def freeze_gc() -> None:
    """Call it once the process has loaded what it needs, all of which then lives for good.

    Python looks for old garbage only when it could be a quarter of all objects.
    """
    gc.collect()
    gc.freeze()
    gc.collect()  # It counts the objects again.


@contextmanager
def logging_about(**subject: str) -> Iterator[None]:
    """Every line that this thread logs in the block carries these fields."""
    before = _SUBJECT.set(subject)
    try:
        yield
    finally:
        _SUBJECT.reset(before)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": super().format(record),
        }
        return json.dumps({**fields, **(_SUBJECT.get() or {})})


class _TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        subject = "/".join((_SUBJECT.get() or {}).values()) or record.name
        return f"{self.formatTime(record)} {record.levelname} {subject}: {super().format(record)}"
