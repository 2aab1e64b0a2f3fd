"""Reaching a server: its address, its key, and words about it that never hold the key."""

import functools
import ipaddress
import json
import ssl
from dataclasses import dataclass, field
from typing import Any

import httpx

from deskfarm.actions.reply_protocol import storable
from deskfarm.runtime.egress import Egress

_CONNECT_SECONDS = 10
_SECRET_CHARS = 16


@functools.cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates takes longer than all else in opening a policy."""
    return httpx.create_ssl_context()


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(default="", repr=False)
    egress: Egress | None = None
    """Where it may be. None for a server that the farm or its operator chose."""

    @classmethod
    def of(cls, url: str | None, key: str | None, egress: Egress | None = None) -> "Endpoint":
        """Raises `ValueError`, with a message for the user."""
        if url is None:
            raise ValueError("policy.url: no server is running for this policy")
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError(f"policy.url: the key for {url} has characters that no key can have")
        return cls(url, key, egress)

    def client_options(self, timeout: float, *, is_async: bool = False) -> dict[str, Any]:
        """The client's requests may raise `AddressRefused`."""
        hooks = self.egress and (self.egress.async_hooks() if is_async else self.egress.hooks())
        return {
            "event_hooks": hooks,
            "headers": {"Authorization": f"Bearer {self.key}"} if self.key else {},
            "timeout": httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            "verify": _tls(),
            # A proxy's loopback is not ours.
            "trust_env": not is_loopback(httpx.URL(self.url).host),
            # uvicorn hangs up after 5 idle seconds, and a request sent just then is lost.
            "limits": httpx.Limits(keepalive_expiry=4),
        }

    def text(self, body: bytes) -> str:
        """A reply's body. A short key, such as `EMPTY`, is a word that a model may well write."""
        text = body.decode(errors="replace")
        return self._redact(text) if len(self.key) >= _SECRET_CHARS else text

    def quote(self, said: object) -> str:
        """What a server or a library said, on one short line."""
        text = storable(self._redact(str(said))) or type(said).__name__
        return " ".join(text[:2000].split())[:400]

    def _redact(self, text: str) -> str:
        if not self.key:
            return text
        in_json = json.dumps(self.key)[1:-1]
        for spelling in (self.key, in_json, in_json.replace("/", "\\/")):
            text = text.replace(spelling, "[key]")
        return text
