"""One worker's pods. They belong to its Kubernetes Lease, and are deleted along with that Lease.

Any worker deletes a Lease whose version it has seen stay the same for too long.
No two clocks are ever compared.
"""

import functools
import logging
import secrets
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from deskfarm.core.errors import DesktopLost, FarmFault, Outage
from deskfarm.core.settings import Settings
from deskfarm.desktops import kubernetes
from deskfarm.desktops.kubernetes import Json
from deskfarm.desktops.pod.config import PodConfig
from deskfarm.runtime.cancellation import CancelToken

log = logging.getLogger(__name__)
_creating_fleet = threading.Lock()

WORKER_LABEL = "deskfarm/worker"

SeenVersions = dict[str, tuple[str, float]]
"""Each Lease's version, and when that version was first seen."""


class Api(kubernetes.Api):
    """Calls raise `Outage` for what may pass with time, and `DesktopLost` for any other refusal."""

    @staticmethod
    def refusal(status: int, body: bytes) -> FarmFault:
        fault = kubernetes.Api.refusal(status, body)
        if isinstance(fault, Outage):
            return fault
        message = kubernetes.message_in(status, body)
        if message.startswith('pods "'):
            message = kubernetes.cause_in(message)
        if kubernetes.quota_in(message):
            return Outage(f"the desktop's pod is over quota: {message}")
        return DesktopLost(f"Kubernetes refused: {message}")


class Fleet:
    def __init__(self, api: Api, config: PodConfig) -> None:
        self.api, self.config = api, config
        self.name = f"{socket.gethostname()[-48:].strip('-.').lower()}-{secrets.token_hex(3)}"
        self._held: set[str] = set()
        self._lease_uid: str | None = None
        self._next_create_at = 0.0
        self._rate_lock, self._renewing = threading.Lock(), threading.Lock()

    def create(self, pod: Json, cancel_token: CancelToken) -> None:
        """Safe to repeat. Whatever comes of it, `delete` must follow."""
        with self._rate_lock:
            create_at = max(self._next_create_at, time.monotonic())
            self._next_create_at = create_at + 1 / self.config.creates_per_second
        cancel_token.sleep(max(0, create_at - time.monotonic()))
        owner = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "name": self.name,
            "uid": self._lease_uid or self._renew(),
            "controller": True,  # `kubectl drain` refuses a node with a pod that has none.
        }
        metadata = pod["metadata"] | {
            "labels": pod["metadata"]["labels"] | {WORKER_LABEL: self.name},
            "ownerReferences": [owner],
        }
        self._held.add(metadata["name"])
        self.api.create("pods", pod | {"metadata": metadata})

    def delete(self, name: str) -> None:
        """If the API is unavailable, `tend` finishes the job."""
        if name in self._held:
            self._held.discard(name)
            with suppress(FarmFault):
                self.api.delete("pods", name)

    def tend(self, stop: threading.Event) -> None:
        """Keep this worker's pods alive until `stop`, and collect those that nobody holds."""
        seen: SeenVersions = {}
        while True:
            try:
                self._renew()
                seen = self._collect(seen)
            except Exception as error:
                log.warning("Could not tend the desktops' pods: %s", error)
                seen = {}  # The others could not renew either.
            if stop.wait(self.config.orphan_seconds / 6):
                break
        with suppress(FarmFault):
            self.api.delete("leases", self.name)
        self._lease_uid = None

    def _renew(self) -> str:
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        spec = {"spec": {"holderIdentity": self.name, "renewTime": now}}
        metadata = {"metadata": {"name": self.name, "labels": {WORKER_LABEL: self.name}}}
        with self._renewing:
            lease = None
            while lease is None:
                lease = self.api.patch("leases", self.name, spec)
                lease = lease or self.api.create("leases", metadata | spec)
            self._lease_uid = uid = str(lease["metadata"]["uid"])
        return uid

    def _collect(self, before: SeenVersions) -> SeenVersions:
        leases = [lease["metadata"] for lease in self.api.find("leases", WORKER_LABEL)]
        now = time.monotonic()
        seen = track_versions(
            before, {lease["name"]: lease["resourceVersion"] for lease in leases}, now
        )
        for name, (_, since) in seen.items():
            if now - since >= self.config.orphan_seconds:
                log.warning("Deleting the desktops of %s, which has gone silent", name)
                self.api.delete("leases", name)
        for pod in self.api.find("pods", f"{WORKER_LABEL}={self.name}"):
            metadata = pod["metadata"]
            if metadata["name"] not in self._held and "deletionTimestamp" not in metadata:
                self.api.delete("pods", metadata["name"])
        return seen


def shared_fleet(settings: Settings) -> Fleet:
    """This process has one fleet for each configuration, however many threads start pods."""
    with _creating_fleet:
        return _fleet_for(PodConfig.of(settings).model_dump_json())


@functools.cache
def _fleet_for(config_json: str) -> Fleet:
    config = PodConfig.model_validate_json(config_json)
    return Fleet(Api.connect(config.namespace), config)


def track_versions(before: SeenVersions, versions: Mapping[str, str], now: float) -> SeenVersions:
    return {
        name: before[name] if name in before and before[name][0] == version else (version, now)
        for name, version in versions.items()
    }
