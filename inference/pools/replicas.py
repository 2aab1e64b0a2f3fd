"""Which replicas a pool has, and how busy each is."""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx
from prometheus_client.parser import text_string_to_metric_families

from deskfarm.core.pools import Pool
from deskfarm.inference.connection import Endpoint

_WAITING = "vllm:num_requests_waiting"
_READ_SECONDS = 5
_READERS = 64


@dataclass(frozen=True)
class ReplicaLoad:
    """The load of a replica that answers."""

    waiting: int | None
    """Requests in its queue. None if it does not say, as a server other than vLLM will not."""


def find(pool: Pool) -> list[str]:
    """The replicas' URLs. A headless Service has addresses only for the pods that are ready."""
    if not pool.discover:
        return pool.urls
    urls = map(httpx.URL, pool.urls)
    return sorted({str(url.copy_with(host=host)) for url in urls for host in _addresses(url.host)})


def read_all(pool: Pool) -> dict[str, ReplicaLoad]:
    """The replicas that answer, by their URLs."""
    urls = find(pool)
    with ThreadPoolExecutor(_READERS) as readers:
        readings = readers.map(lambda url: read(url, pool.key), urls)
        return {url: reading for url, reading in zip(urls, readings, strict=True) if reading}


def read(url: str, key: str | None) -> ReplicaLoad | None:
    """None if the replica does not answer."""
    try:
        with httpx.Client(**Endpoint.of(url, key).client_options(_READ_SECONDS)) as client:
            reply = client.get(url.removesuffix("/v1") + "/metrics")
    except httpx.RequestError:
        return None
    return None if reply.is_server_error else ReplicaLoad(waiting_in(reply.text))


def waiting_in(metrics: str) -> int | None:
    """The sum over a server's engines. Parsing all that vLLM reports would be slow."""
    lines = [line for line in metrics.splitlines() if line.startswith(_WAITING)]
    try:
        families = text_string_to_metric_families("\n".join(lines))
        counts = [s.value for family in families for s in family.samples if s.name == _WAITING]
        return round(sum(counts)) if counts else None
    except (ValueError, OverflowError):
        return None


def why_none_is_ready(pool: Pool) -> str:
    if pool.discover:
        return (
            f"the pool {pool.name} has no replica ready: it is loading its model, or cannot start "
            f"(kubectl describe pods -l app.kubernetes.io/component=vllm-{pool.name})"
        )
    return f"the pool {pool.name} has no replica ready: no answer from {', '.join(pool.urls)}"


def _addresses(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return []
    return [str(address[0]) for *_, address in found]
