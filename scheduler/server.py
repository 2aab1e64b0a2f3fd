"""Runs a scheduler: its API, its dispatcher and its indexer, each on a thread."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import uvicorn

from deskfarm.ledger.broker import create_app
from deskfarm.protocol.runs import VERSION_HEADER
from deskfarm.scheduler.api.app import create_api
from deskfarm.scheduler.dispatcher import Dispatcher
from deskfarm.scheduler.services import Services


@contextmanager
def serving(services: Services, listener: socket.socket) -> Iterator[None]:
    """Answer on `listener`, and dispatch, until the block ends."""
    dispatcher = Dispatcher(services, create_app(services.settings))
    config = uvicorn.Config(
        create_api(services),
        headers=[(VERSION_HEADER, version("deskfarm"))],
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
    )
    server, stop = uvicorn.Server(config), threading.Event()
    threads = [
        threading.Thread(target=server.run, args=([listener],), daemon=True),
        threading.Thread(target=dispatcher.run_until, args=(stop,), daemon=True),
        threading.Thread(target=services.runs.indexes.run_until, args=(stop,), daemon=True),
        threading.Thread(target=services.jobs.rescue_until, args=(stop,), daemon=True),
    ]
    for thread in threads:
        thread.start()
    tidying = stop, services.settings.lease_seconds
    threading.Thread(target=services.janitor.run_until, args=tidying, daemon=True).start()
    try:
        yield
    finally:
        server.should_exit = True
        stop.set()
        for thread in threads:
            thread.join(timeout=10)
