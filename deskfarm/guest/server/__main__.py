"""The guest, as pid 1 of the agent's processes: none of them can signal, trace or outlive it."""

import argparse
import ctypes
import os
import signal
import threading
import traceback

from .. import web
from ..commands import Runner
from ..init import pod_graders
from ..processes import reap_orphans
from . import session, tunnel
from .osworld import OSWorldApi
from .screen import Screen
from .step import Steps

_PR_SET_DUMPABLE = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channel", type=int, required=True, help="see web.serve")
    parser.add_argument("--processes", type=int, help="the cap on processes and threads")
    options = parser.parse_args()

    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    # Pid 1 gets only the signals that it handles, and Python handles this one.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, reap_orphans)
    threading.Thread(target=_serve, args=(options.channel, Runner(options.processes))).start()
    while True:
        signal.pause()


def _serve(channel: int, runner: Runner) -> None:
    try:
        screen = Screen()
        routes = {
            **OSWorldApi(runner, screen).routes(),
            **pod_graders.guest_routes(),
            "/step": Steps(runner, screen).take,
            "/connect": tunnel.connect,
            "/health": lambda _: web.as_text("ok"),
        }
        session.start(runner, screen)
        web.serve(channel, routes)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


main()
