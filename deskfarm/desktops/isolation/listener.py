"""A server that desktop pods must not reach. It has each node's canary try, and says who could.

The listener starts each try, so a canary that fails to reach it has failed while it was up.
"""

import argparse
import logging
import secrets
import socket
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
from pydantic import ValidationError

from deskfarm.core.model import Model
from deskfarm.desktops.isolation import survey
from deskfarm.desktops.isolation.survey import Address, NodeState, Survey
from deskfarm.guest import web
from deskfarm.guest.init import gateway
from deskfarm.runtime.service import service

log = logging.getLogger("deskfarm.listener")

_INTERVAL_SECONDS = 2
_THREADS = 64


class CanaryReport(Model):
    node: str
    age: float
    """Seconds for which the canary has run."""
    reached: bool


def node_states(reports: Iterable[CanaryReport], grace_seconds: float) -> dict[str, NodeState]:
    """A node with several canaries is as open as the most open of them."""
    states: dict[str, NodeState] = {}
    for report in sorted(reports, key=lambda report: (report.reached, report.age)):
        if not report.reached:
            states[report.node] = "isolated"
        else:
            states[report.node] = "pending" if report.age < grace_seconds else "open"
    return states


class Listener:
    def __init__(self, server: socket.socket, canaries: str, grace_seconds: float) -> None:
        """`canaries` is the `HOST:PORT` of their headless Service."""
        self._server, self._canaries, self._grace_seconds = server, canaries, grace_seconds
        self._name = secrets.token_hex(8)
        self._survey: Survey | None = None
        threading.Thread(target=self._serve, daemon=True).start()

    def survey(self) -> Survey:
        with ThreadPoolExecutor(_THREADS) as pool:
            reports = pool.map(self._test, survey.addresses_of(self._canaries))
        nodes = node_states(filter(None, reports), self._grace_seconds)
        self._survey = Survey(listener=self._name, grace_seconds=self._grace_seconds, nodes=nodes)
        return self._survey

    def _test(self, canary: Address) -> CanaryReport | None:
        request = {"port": self._server.getsockname()[1]}
        try:
            return CanaryReport.model_validate_json(survey.post(canary, "/call-back", request))
        except (httpx.HTTPError, ValidationError):
            return None

    def _serve(self) -> None:
        routes = {"/survey": self._answer}
        with suppress(OSError):  # The socket was shut down.
            while True:
                connection, _ = self._server.accept()
                threading.Thread(
                    target=web.serve_connection, args=(connection, routes), daemon=True
                ).start()

    def _answer(self, request: web.Request) -> web.Reply:
        if self._survey is None:
            return web.failure("the canaries have not been surveyed yet", 503)
        return web.Reply(self._survey.to_bytes(), content_type="application/json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--canaries", metavar="HOST:PORT", required=True)
    parser.add_argument("--grace-seconds", type=float, required=True)
    options = parser.parse_args()
    with service():
        server = gateway.listen(options.port)
        server.listen(socket.SOMAXCONN)  # A full queue would drop connections, as a firewall does.
        listener, logged = Listener(server, options.canaries, options.grace_seconds), None
        while True:
            if (breach := listener.survey().breach) != logged:
                log.warning(breach or "No canary gets through any more")
                logged = breach
            time.sleep(_INTERVAL_SECONDS)


if __name__ == "__main__":
    main()
