"""The `attach` backend: one of the operator's machines, leased to an attempt and reset for it.

The reset comes before each use, not after, so it holds however the last attempt ended.
"""

import logging
import os
import shutil
import socket
import time

from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.attach.admission import pool_of
from deskfarm.desktops.attach.desktop import Attached, AttachedWindows
from deskfarm.desktops.attach.resetting import ResetFailed, reset
from deskfarm.ledger.machines import MachineLease, Machines, none_left
from deskfarm.ledger.scripts import Scripts
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store import open_store

__all__ = ["check", "start"]

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 60
"""How long an episode holds a slot while it waits for a machine."""
_POLL_SECONDS = 0.25


def start(spec: DesktopSpec, settings: Settings, cancel_token: CancelToken) -> Desktop:
    """A machine that fails its reset is taken out, and the next is tried, within one attempt."""
    pool = pool_of(spec, settings)
    try:
        check(spec, settings)  # On a cluster, only a worker can tell what it has installed.
    except BadInput as error:
        raise Outage(str(error)) from error
    scripts = Scripts(settings.redis_url.get_secret_value())
    machines = Machines(scripts, open_store(settings), settings)
    kind = AttachedWindows if pool.platform == "windows" else Attached
    try:
        while True:
            desktop = kind(pool, machines, _lease(machines, spec.image, cancel_token))
            try:
                if _is_fit(desktop, machines, cancel_token):
                    return desktop
            except BaseException:
                desktop.close()
                raise
            desktop.close()
    finally:
        cancel_token.waiting = None


def check(spec: DesktopSpec, settings: Settings) -> list[str]:
    """A mistyped command would take every machine out."""
    pool = pool_of(spec, settings)
    for program in {pool.reset_command(name)[0] for name in pool.hosts}:
        if not shutil.which(program):
            raise BadInput(f"DESKFARM_MACHINES: {spec.image}.reset: cannot run {program}")
    return []


def _lease(machines: Machines, pool: str, cancel_token: CancelToken) -> MachineLease:
    """The scheduler offers no more episodes than there are machines, so a wait here is rare."""
    holder, deadline = f"{socket.gethostname()}:{os.getpid()}", time.monotonic() + PATIENCE_SECONDS
    while names := machines.in_service(pool):
        for name in names:
            if lease := machines.lease(name, holder):
                return lease
        cancel_token.waiting = f"every machine of {pool} is leased"
        if time.monotonic() >= deadline:
            raise Outage(cancel_token.waiting)
        cancel_token.sleep(_POLL_SECONDS)
    raise Outage(none_left(pool))


def _is_fit(desktop: Attached, machines: Machines, cancel_token: CancelToken) -> bool:
    lease = desktop.lease
    if lease.was_abandoned:
        # If Redis was wiped, that holder's own clock has yet to run out.
        cancel_token.waiting = f"reclaiming the machine {lease.name}"
        cancel_token.sleep(lease.seconds)
        lease.was_abandoned = False
    cancel_token.waiting = f"resetting the machine {lease.name}"
    try:
        with cancel_token.interrupting(desktop.streams.end):
            reset(desktop)
    except ResetFailed as failure:
        cancel_token.check()
        machines.take_out(lease, str(failure))
        log.warning("Took the machine %s out: %s", lease.name, failure)
        return False
    return True
