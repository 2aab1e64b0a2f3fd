"""A `Desktop` in a pod, reached at the pod's address through the pod gateway."""

import errno
import json
import secrets
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from deskfarm.core.actions import Completed
from deskfarm.core.errors import (
    DeskfarmError,
    DesktopBroken,
    DesktopLost,
    Evicted,
    FarmFault,
    Outage,
)
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import channel
from deskfarm.desktops.blame import Evidence, blame
from deskfarm.desktops.channel import Streams, stretched
from deskfarm.desktops.client import GuestClient
from deskfarm.desktops.kubernetes import Json
from deskfarm.desktops.pod import isolation, status
from deskfarm.desktops.pod.fleet import Fleet
from deskfarm.desktops.pod.keys import GUEST, INIT, Keys
from deskfarm.desktops.pod.manifest import manifest
from deskfarm.desktops.pod.status import Obstacle
from deskfarm.desktops.vm import disk_transfer
from deskfarm.guest.init import gateway
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.asset_cache import Origin

_API_OUTAGE_SECONDS = 60
_START_SECONDS = {"pod": 180, "vm": 900}
_QUIET_SECONDS = 30
_EXPLANATION_SECONDS = 90
"""Kubernetes takes most of a minute to notice that a node is gone."""
_NO_LINK = (errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.ENETUNREACH)
"""A guest that is merely slow gives none of these, since its node's kernel still answers."""


class PodDesktop(GuestClient):
    def __init__(
        self, spec: DesktopSpec, fleet: Fleet, settings: Settings, cancel_token: CancelToken
    ) -> None:
        super().__init__((spec.width, spec.height))
        # EKS gives one set of rules to a node's pods whose names agree up to the last dash.
        self.name = f"desktop{'-online' if spec.network else ''}-{secrets.token_hex(6)}"
        self.address = ("", gateway.PORT)
        self._backend = spec.backend or "pod"
        self._emulated = self._backend == "vm" and not fleet.config.vm.kvm_resource
        self._fleet, self._keys = fleet, Keys()
        self._streams = Streams()
        pod = manifest(self.name, spec, fleet.config, self._keys)
        try:
            with cancel_token.interrupting(self._streams.end):
                _wait_out(lambda: fleet.create(pod, cancel_token), cancel_token)
                if spec.image_digest:
                    disk = disk_transfer.StoredDisk(spec.image_digest, settings, cancel_token)
                    _wait_out(
                        lambda: self._start_obstacle(lambda: self._send_disk(disk, cancel_token)),
                        cancel_token,
                    )
                _wait_out(lambda: self._start_obstacle(self._check_health), cancel_token)
                if settings.isolation_required:
                    _wait_out(lambda: self._isolation_obstacle(spec, settings), cancel_token)
        except BaseException:
            self.close()
            raise

    def dial(self) -> socket.socket:
        return self._dial(GUEST)

    def run_sealed(self, script: str, files: Mapping[str, bytes], *, timeout: float) -> Completed:
        completed = self.run_sealed_by_init(lambda: self._dial(INIT), script, files, timeout)
        # The init can outlive the guest, and a grade of what an eviction left would be unfair.
        if self._probe(GUEST, "/health") is None:
            fault = self.fault("the guest is silent")
            if not isinstance(fault, DesktopBroken):
                raise fault
        return completed

    def fault(self, symptom: str) -> DeskfarmError:
        """The pod's status knows best, but it lags behind what the pod's port shows."""
        if ending := self._await_ending(0):
            return ending
        guest_answers = self._probe(GUEST, "/health") is not None
        reported = self._probe(INIT, "/exits")
        exits = None if reported is None else json.loads(reported)
        explained = guest_answers or any(code is not None for code in (exits or {}).values())
        if ending := self._await_ending(0 if explained else _EXPLANATION_SECONDS):
            return ending
        ran_out = exits is not None and self._ran_out_of_memory()
        return blame(symptom, Evidence(self.agent_has_acted, exits, guest_answers, ran_out))

    @contextmanager
    def diagnosing(self, what: str) -> Iterator[None]:
        """A link that was cut may be back by now, and a desktop that answers would be blamed."""
        with super().diagnosing(what):
            try:
                yield
            except OSError as error:
                if error.errno not in _NO_LINK:
                    raise
                symptom = f"the desktop's node was out of reach ({what} failed: {error})"
                if self._probe(INIT, "/exits") is not None:
                    raise Evicted(symptom) from error
                ending = self._await_ending(_EXPLANATION_SECONDS)
                raise ending or Evicted(symptom) from error

    def close(self) -> None:
        self._streams.end()
        self._fleet.delete(self.name)

    @property
    def _closed(self) -> bool:
        return self._streams.ended.is_set()

    def _dial(self, target: str) -> socket.socket:
        if self._closed:
            raise OSError("the desktop was closed")
        stream = self._keys.dial(self.address, target)
        return self._streams.add(stretched(stream) if self._emulated else stream)

    def _start_obstacle(self, reach: Callable[[], None]) -> Obstacle | None:
        pod = self._pod()
        if obstacle := status.obstacle(pod):
            return obstacle
        assert pod
        self.address = status.address(pod), gateway.PORT
        try:
            reach()
        except OSError as error:
            fault = DesktopLost(f"the desktop's pod runs, but does not answer yet: {error}")
            return Obstacle(fault, _START_SECONDS[self._backend], routine=True)
        return None

    def _isolation_obstacle(self, spec: DesktopSpec, settings: Settings) -> Obstacle | None:
        try:
            return isolation.obstacle(lambda: self._dial(INIT), settings, network=spec.network)
        except OSError as error:
            fault = DesktopLost(f"the desktop's isolation cannot be checked: {error}")
            return status.obstacle(self._pod()) or Obstacle(fault, _EXPLANATION_SECONDS)

    def _check_health(self) -> None:
        channel.post(self.dial, "/health", b"", {}, channel.PROBE_SECONDS)

    def _send_disk(self, disk: Origin, cancel_token: CancelToken) -> None:
        with self._dial(disk_transfer.TARGET) as stream:
            cancel_token.waiting = "the desktop's node is fetching its disk"
            disk_transfer.supply(stream, disk)

    def _await_ending(self, seconds: float) -> DeskfarmError | None:
        deadline = time.monotonic() + seconds
        while not self._closed:
            if (ending := self._ending()) or time.monotonic() >= deadline:
                return ending
            time.sleep(1)
        return DesktopLost("the desktop was closed")

    def _ending(self) -> DeskfarmError | None:
        with suppress(FarmFault):
            pod = self._pod()
            ran_out = bool(pod and status.guest_has_ended(pod) and self._ran_out_of_memory())
            return status.ending(pod, agent_has_acted=self.agent_has_acted, ran_out=ran_out)
        return None

    def _ran_out_of_memory(self) -> bool:
        return self._probe(INIT, "/out-of-memory") == b"true"

    def _pod(self) -> Json | None:
        return self._fleet.api.get("pods", self.name)

    def _probe(self, target: str, route: str) -> bytes | None:
        return channel.probe(lambda: self._dial(target), route)


def _wait_out(try_once: Callable[[], Obstacle | None], cancel_token: CancelToken) -> None:
    """Try until nothing is in the way, and meanwhile show the user what is."""
    began, first_met = time.monotonic(), dict[object, float]()
    try:
        while True:
            try:
                obstacle = try_once()
            except Outage as outage:
                obstacle = Obstacle(outage, _API_OUTAGE_SECONDS)
            cancel_token.check()
            if obstacle is None:
                return
            now = time.monotonic()
            kind = type(obstacle.fault), obstacle.wait_seconds  # A cause's wording varies.
            if now - first_met.setdefault(kind, now) >= obstacle.wait_seconds:
                raise obstacle.fault
            if not obstacle.routine or now - began > _QUIET_SECONDS:
                cancel_token.waiting = str(obstacle.fault)
            cancel_token.sleep(min(0.1 + (now - began) / 20, 3))
    finally:
        cancel_token.waiting = None
