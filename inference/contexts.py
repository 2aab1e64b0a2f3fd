"""How many tokens a vLLM server holds. Its GPU decides that, so it is no setting of the run."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from deskfarm.core.errors import Unparseable
from deskfarm.inference.connection import Connection, Endpoint
from deskfarm.inference.loose_json import dig
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import AddressRefused, Egress

_READ_SECONDS = 5
_READERS = 64


def read(url: str, key: str | None, egress: Egress | None = None) -> int | None:
    """None if the server does not answer, or does not say."""
    endpoint = Endpoint.of(url, key, egress)
    try:
        with closing(Connection(endpoint, timeout=_READ_SECONDS, cancel_token=CancelToken())) as c:
            listing = c.send("GET", "/models").json()
    except (httpx.RequestError, OSError, AddressRefused, Unparseable):
        return None
    # The base model is listed first, and its adapters have no length of their own.
    tokens = dig(listing, "data", 0, "max_model_len")
    return tokens if type(tokens) is int and tokens > 0 else None


def read_all(urls: Sequence[str], key: str | None) -> dict[str, int]:
    """Of the replicas that say, by their URLs."""
    with ThreadPoolExecutor(_READERS) as readers:
        lengths = readers.map(lambda url: read(url, key), urls)
        return {url: tokens for url, tokens in zip(urls, lengths, strict=True) if tokens}
