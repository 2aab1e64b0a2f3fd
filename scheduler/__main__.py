"""`python -m deskfarm.scheduler`: a scheduler by itself, set up by `DESKFARM_*` variables."""

import argparse
import signal
from contextlib import suppress
from functools import partial

from prometheus_client import REGISTRY

from deskfarm.core.errors import Outage
from deskfarm.ledger.server_check import check_redis, wait_for_redis
from deskfarm.runtime.listening import listen
from deskfarm.runtime.service import freeze_gc, serve_metrics, service
from deskfarm.scheduler.background_collector import BackgroundCollector
from deskfarm.scheduler.metrics import JobsCollector, LedgerCollector
from deskfarm.scheduler.server import serving
from deskfarm.scheduler.services import Services
from deskfarm.store import open_store


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m deskfarm.scheduler")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8765)
    args = parser.parse_args()
    endings = {signal.SIGINT, signal.SIGTERM}
    with service() as settings:
        with suppress(Outage):  # While Redis is away the API serves, so that it can say so.
            check_redis(settings)
        services = Services(settings, open_store(settings))
        signal.pthread_sigmask(signal.SIG_BLOCK, endings)
        REGISTRY.register(BackgroundCollector(LedgerCollector(services.ledger)))
        REGISTRY.register(BackgroundCollector(JobsCollector(services.jobs)))
        serve_metrics(settings)
        with serving(services, listen(args.host, args.port)):
            freeze_gc()
            if wait_for_redis(settings, partial(signal.sigtimedwait, endings)):
                signal.sigwait(endings)


if __name__ == "__main__":
    main()
