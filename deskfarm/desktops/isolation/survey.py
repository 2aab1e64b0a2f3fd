"""Whether a cluster enforces the desktops' NetworkPolicy, as the chart's listener has seen it.

A canary pod on each node, under that policy, tries to reach the listener. This is the listener's
answer, and how to fetch it.
"""

import functools
import random
import socket
from contextlib import suppress
from typing import Literal

import httpx
from pydantic import ValidationError

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.model import Model
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.backend import backend_for

Address = tuple[str, int]
NodeState = Literal["isolated", "pending", "open"]
"""`pending` is open, but still within the grace period."""

FIX = (
    "Have the cluster's network plugin enforce NetworkPolicy (on EKS, set enableNetworkPolicy to "
    '"true" in the vpc-cni add-on; on GKE, use Dataplane V2; elsewhere, Calico or Cilium), or '
    "run without isolation by setting the chart's desktops.isolation.required=false"
)
WAIVED = (
    "Desktops ran without network isolation (desktops.isolation.required=false), so agents may "
    "have reached the cluster's network and the internet."
)

_SECONDS = 5
_NODES_SHOWN = 5


class Survey(Model):
    listener: str
    """Tells one listener's process from the next."""
    grace_seconds: float
    nodes: dict[str, NodeState]
    """The nodes whose canary has answered."""

    @property
    def breach(self) -> str | None:
        """Why no desktop may start, with the fix."""
        nodes = sorted(node for node, state in self.nodes.items() if state == "open")
        if not nodes:
            return None
        more = f" and {len(nodes) - _NODES_SHOWN} more" if len(nodes) > _NODES_SHOWN else ""
        return (
            f"NetworkPolicy is not enforced on {', '.join(nodes[:_NODES_SHOWN])}{more}: a canary "
            f"pod still has the network after {self.grace_seconds:g} s, so the farm starts no "
            f"desktop. {FIX}"
        )


def is_required(desktop: DesktopSpec, settings: Settings) -> bool:
    return _is_pod(desktop, settings) and settings.isolation_required


def is_waived(desktop: DesktopSpec, settings: Settings) -> bool:
    return _is_pod(desktop, settings) and not settings.isolation_required


def refuse_if_open(desktop: DesktopSpec, settings: Settings) -> None:
    """Refuse a new run if a canary gets through. If no listener answers, the run waits instead."""
    if is_required(desktop, settings):
        with suppress(Outage):
            if breach := find_listener(settings)[1].breach:
                raise BadInput(breach)


def find_listener(settings: Settings) -> tuple[Address, Survey]:
    """A listener that answers, by its pod's own address. Raises `Outage`.

    A Service's address would not do: on a new node it leads nowhere until kube-proxy is ready,
    which would look just like isolation.
    """
    if not settings.isolation_listener:
        raise Outage("DESKFARM_ISOLATION_LISTENER is not set: upgrade the chart's release")
    addresses = addresses_of(settings.isolation_listener)
    for address in random.sample(addresses, len(addresses)):
        if survey := survey_at(address):
            return address, survey
    raise Outage(
        f"the isolation listener at {settings.isolation_listener} does not answer, so no desktop "
        "can be checked and none starts: see why its pods are not ready"
    )


def addresses_of(service: str) -> list[Address]:
    """The pods behind a headless Service's `HOST:PORT`. Without any, it has no record."""
    host, _, port = service.rpartition(":")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return []
    return sorted({(str(address[0]), int(address[1])) for *_, address in found})


def survey_at(address: Address) -> Survey | None:
    try:
        return Survey.model_validate_json(post(address, "/survey", {}))
    except (httpx.HTTPError, ValidationError):
        return None


def post(address: Address, route: str, request: dict[str, int]) -> bytes:
    """Raises `httpx.HTTPError`."""
    url = httpx.URL(scheme="http", host=address[0], port=address[1], path=route)
    return _client().post(url, json=request).raise_for_status().content


@functools.cache
def _client() -> httpx.Client:
    # Only a new connection, and one that no proxy made, shows that the listener accepts them.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    return httpx.Client(timeout=_SECONDS, trust_env=False, limits=limits)


def _is_pod(desktop: DesktopSpec, settings: Settings) -> bool:
    return backend_for(desktop, settings).runs_in_pod(settings)
