"""The `attach` backend: one of the operator's machines, reserved and reset for an attempt.

The reset comes before each use, not after, so the machine is clean however the last attempt ended.
"""

import logging
import os
import shutil
import socket

from deskfarm.core.desktop import Desktop, Platform
from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.machines import pool_of
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec, RunSpec
from deskfarm.desktops.attach.desktop import Attached, AttachedWindows
from deskfarm.desktops.attach.reset import ResetFailed, reset_machine
from deskfarm.desktops.backend import Backend
from deskfarm.ledger.machines import Machines, Reservation, none_left
from deskfarm.ledger.scripts import Scripts
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.polling import poll
from deskfarm.store import open_store

log = logging.getLogger(__name__)

WAIT_SECONDS = 60
"""How long an episode holds a slot while it waits for a machine."""
_POLL_SECONDS = 0.25


class AttachBackend(Backend):
    can_be_warmed = False  # A spare would keep a machine from other workers' episodes.
    is_exclusive = True
    is_managed = False
    is_always_offered = True

    def check(self, spec: DesktopSpec, settings: Settings) -> list[str]:
        """A mistyped reset command would take every machine out of service."""
        pool = pool_of(spec, settings.machines)
        for program in {pool.reset_command(name)[0] for name in pool.hosts}:
            if not shutil.which(program):
                raise BadInput(f"DESKFARM_MACHINES: {spec.image}.reset: cannot run {program}")
        return []

    def start(self, spec: DesktopSpec, settings: Settings, cancel_token: CancelToken) -> Desktop:
        """A machine that fails its reset is taken out, and the same attempt tries the next."""
        pool = pool_of(spec, settings.machines)
        try:
            self.check(spec, settings)  # On a cluster, only a worker knows what it has installed.
        except BadInput as error:
            raise Outage(str(error)) from error
        scripts = Scripts(settings.redis_url.get_secret_value())
        machines = Machines(scripts, open_store(settings), settings)
        kind = AttachedWindows if pool.platform == "windows" else Attached
        try:
            while True:
                desktop = kind(pool, machines, _reserve(machines, spec.image, cancel_token))
                try:
                    if _try_reset(desktop, machines, cancel_token):
                        return desktop
                except BaseException:
                    desktop.close()
                    raise
                desktop.close()
        finally:
            cancel_token.waiting = None

    def admit(self, spec: RunSpec, settings: Settings) -> None:
        if self.platform(spec.desktop, settings) == "linux":
            return
        linux_only = {
            "agent=code": spec.agent.mode == "code",
            "agent.interface": spec.agent.interface or spec.agent.interface_digest,
            "rules": spec.rules,  # Rules parse commands as bash, and would misread PowerShell.
        }
        if used := [key for key, is_used in linux_only.items() if is_used]:
            raise BadInput(f"{used[0]}: only for Linux, and {spec.desktop.image} runs Windows")

    def platform(self, spec: DesktopSpec, settings: Settings) -> Platform:
        return pool_of(spec, settings.machines).platform


def _reserve(machines: Machines, pool: str, cancel_token: CancelToken) -> Reservation:
    """The scheduler offers no more episodes than there are machines, so a wait here is rare."""
    holder, all_busy = f"{socket.gethostname()}:{os.getpid()}", f"every machine of {pool} is leased"

    def reserve_any() -> Reservation | None:
        if not (names := machines.in_service(pool)):
            raise Outage(none_left(pool))
        for name in names:
            if reservation := machines.reserve(name, holder):
                return reservation
        cancel_token.waiting = all_busy
        return None

    held = poll(reserve_any, timeout=WAIT_SECONDS, interval=_POLL_SECONDS, sleep=cancel_token.sleep)
    if held is None:
        raise Outage(all_busy)
    return held


def _try_reset(desktop: Attached, machines: Machines, cancel_token: CancelToken) -> bool:
    """False if the reset failed, and so the machine was taken out of service."""
    reservation = desktop.reservation
    if reservation.was_abandoned:
        # If Redis was wiped, the last holder still trusts its reservation, by its own clock.
        cancel_token.waiting = f"reclaiming the machine {reservation.name}"
        cancel_token.sleep(reservation.seconds)
        reservation.was_abandoned = False
    cancel_token.waiting = f"resetting the machine {reservation.name}"
    try:
        with cancel_token.interrupting(desktop.streams.end):
            reset_machine(desktop)
    except ResetFailed as failure:
        cancel_token.check()
        machines.take_out(reservation, str(failure))
        log.warning("Took the machine %s out: %s", reservation.name, failure)
        return False
    return True
