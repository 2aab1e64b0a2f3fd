"""The Celery worker around a `Worker`: one task, a thread for each slot, and a drain on SIGTERM."""

import socket
import threading

from celery import signals

from deskfarm import desktops
from deskfarm.core.settings import Settings
from deskfarm.ledger.broker import RUN_EPISODE, create_app
from deskfarm.ledger.server_check import wait_for_redis
from deskfarm.runtime.service import freeze_gc, serve_metrics
from deskfarm.store import open_store
from deskfarm.workers.pool import Start
from deskfarm.workers.worker import Worker


def serve(settings: Settings, start: Start) -> None:
    """Run episodes on the desktops that `start` gives, until the process is told to stop."""
    worker = Worker(settings, open_store(settings), start)
    serve_metrics(settings)
    wait_for_redis(settings, worker.closed.wait)
    threading.Thread(target=desktops.tend, args=(settings, worker.closed), daemon=True).start()
    # Celery changes this for the whole process while it reconnects or stops. A socket that any
    # episode made meanwhile would be non-blocking, and crash the desktop or grader that got it.
    socket.setdefaulttimeout = lambda _: None
    app = create_app(settings)

    def run_episode(ticket: str) -> None:
        worker.run_episode(ticket)

    app.task(run_episode, name=RUN_EPISODE)
    # With a receiver for this signal, Celery leaves logging as it finds it.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: freeze_gc(), weak=False)
    signals.worker_ready.connect(lambda **_: worker.open(), weak=False)
    signals.worker_shutting_down.connect(lambda **_: worker.drain(), weak=False)
    try:
        app.Worker(
            hostname=worker.name,
            pool="threads",
            concurrency=worker.slots,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
            quiet=True,
        ).start()
    finally:
        worker.close()
