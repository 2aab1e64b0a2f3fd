"""Starting a local server again when it dies, and telling its callers once that has stopped."""

import json
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from deskfarm.core.errors import BadInput
from deskfarm.inference.api_errors import GAVE_UP
from deskfarm.runtime.packages import Say

RESTARTS = 3
STEADY_SECONDS = 3600
"""A server that has run for this long has all its restarts again."""

AwaitDeath = Callable[[], str]
"""Waits until the server has died, and says how. It also returns when it is told to stop."""
Start = Callable[[threading.Event], AbstractContextManager[AwaitDeath]]
"""Gives a server that answers, or raises `BadInput`. The event tells it to stop."""


@contextmanager
def kept_running(start: Start, url: str, say: Say) -> Iterator[None]:
    """The first start is in the caller's thread, so that its failure is the command's."""
    stopping = threading.Event()
    with ExitStack() as server:
        await_death = server.enter_context(start(stopping))

        def supervise() -> None:
            cause = _restart(server, await_death, start, stopping, say)
            if not stopping.is_set():
                words = f"vLLM is not started again, having died {RESTARTS + 1} times. {cause}"
                say(words)
                _refuse_all(url, words, stopping)

        supervisor = threading.Thread(target=supervise, name="vllm-supervisor", daemon=True)
        supervisor.start()
        try:
            yield
        finally:
            stopping.set()
            supervisor.join()


def _restart(
    server: ExitStack, await_death: AwaitDeath, start: Start, stopping: threading.Event, say: Say
) -> str:
    """Returns the cause of the death after which no restart is left."""
    left = RESTARTS
    while True:
        started, cause = time.monotonic(), await_death()
        server.close()
        left = RESTARTS if time.monotonic() - started > STEADY_SECONDS else left
        while left and not stopping.is_set():
            left -= 1
            say(f"vLLM has died, and is started again. {cause}")
            try:
                await_death = server.enter_context(start(stopping))
                break
            except (BadInput, OSError) as error:
                cause = str(error)
        else:
            return cause


def _refuse_all(url: str, words: str, stopping: threading.Event) -> None:
    """Episodes know the server only by its port, and would take silence there for an outage."""
    body, address = json.dumps({"error": {"message": words, "code": GAVE_UP}}), urlsplit(url)

    class Refusal(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(503)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        do_GET = do_PUT = do_POST

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in (address.hostname or "") else socket.AF_INET
        timeout = 0.1

    with Server((address.hostname or "", address.port or 0), Refusal) as server:
        while not stopping.is_set():
            server.handle_request()
