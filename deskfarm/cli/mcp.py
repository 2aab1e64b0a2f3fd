"""`deskfarm mcp`: a leased desktop that an MCP client drives."""

import logging
import os
import signal
import threading
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from deskfarm.cli.config import Composition
from deskfarm.cli.desktop_check import check_desktop
from deskfarm.client import Farm, connect
from deskfarm.core.spec import RunSpec
from deskfarm.integrations.mcp.calls import CallQueue
from deskfarm.integrations.mcp.measurement import Measurement, log
from deskfarm.runtime.extras import require

IDLE_SECONDS = 3600
"""The default of `policy.timeout`. A client may think for long, or wait for its user's consent."""

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def command(args: Namespace) -> int:
    require("mcp", "mcp", purpose="deskfarm mcp")
    from deskfarm.integrations.mcp.server import serve_stdio

    spec = Composition([f"policy.timeout={IDLE_SECONDS}", *args.overrides]).spec()
    wait_for_parent = _continue_in_child()
    # Unlike printing, logging survives a client that has closed our standard error.
    logging.basicConfig(format="deskfarm: %(message)s")
    log.setLevel(logging.INFO)
    with connect() as farm:
        _check(farm, spec)
        measurement, calls = Measurement(farm, spec), CallQueue()
        log.info("Serving the run %s to an MCP client.", measurement.run)
        with suppress(KeyboardInterrupt):
            for number in _STOP_SIGNALS:
                signal.signal(number, _interrupt_once)
            _stop_after(wait_for_parent)
            _stop_after(partial(serve_stdio, measurement.tools, calls))
            while True:
                calls.run_next(measurement.call, measurement.seconds_to_act)
                if measurement.seconds_to_act == 0:
                    idle = f"No step came in policy.timeout={spec.policy.timeout:g} s."
                    measurement.grade_as_it_stands(idle)
        measurement.grade_as_it_stands("The client left.")
    return 0


def _check(farm: Farm, spec: RunSpec) -> None:
    """Refuse at once what would otherwise fail only when the client starts a task."""
    check_desktop(farm, spec.desktop)
    if spec.agent.interface:
        farm.interface(spec.agent.interface)


def _continue_in_child() -> Callable[[], object]:
    """Fork, and return in the child a function that waits until the parent is stopped or killed.

    A client kills its server within a second or two of leaving, which is too soon for a grader.
    The child has its own process group, so it outlives that. Call this before any thread starts.
    """
    watched, held = os.pipe()
    if child := os.fork():
        with os.fdopen(held, "wb") as lifeline:
            for number in _STOP_SIGNALS:
                signal.signal(number, lambda *_: lifeline.close())
            os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256)
    os.close(held)
    os.setsid()
    return partial(os.read, watched, 1)


def _stop_after(wait: Callable[[], object]) -> None:
    """Run `wait` on a thread, and then interrupt the main thread, which may be in a long call."""
    main = threading.get_ident()

    def run() -> None:
        try:
            wait()
        finally:
            signal.pthread_kill(main, signal.SIGTERM)

    threading.Thread(target=run, daemon=True).start()


def _interrupt_once(*_: object) -> None:
    """A client that leaves often says so in several ways, and none may interrupt the grading."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
