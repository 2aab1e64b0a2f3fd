"""Runs the ledger's Lua. Each verb is one atomic transition, on Redis's own clock."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, cast

import redis
from redis.backoff import ExponentialBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from deskfarm.core.errors import Outage
from deskfarm.core.records import Result
from deskfarm.ledger.linking import link

_PARTS = ("prelude", "runs", "leases", "watching", "inbox", "pins")
_DISPATCH = """
local reply = verbs[args.verb]()
if reply == nil then return 'null' end
return cjson.encode(reply)
"""
_AWAY = (redis.ConnectionError, redis.TimeoutError, redis.OutOfMemoryError, redis.ReadOnlyError)
_REFUSES = re.compile(r"\b(MISCONF|READONLY|BUSY|NOREPLICAS)\b")
"""Its disk is full, it has failed over, a script is slow, or it is short of replicas."""


class Scripts:
    def __init__(self, url: str) -> None:
        self.redis = redis.Redis.from_url(
            url,
            decode_responses=True,
            socket_timeout=30,
            socket_connect_timeout=5,
            max_connections=10_000,
            retry=Retry(ExponentialBackoff(cap=0.5, base=0.05), retries=3),
        )

    def call(self, verb: str, **args: Any) -> Any:
        """Lua cannot tell an empty list from an empty object: iterate over a reply, or test it."""
        (lua, sha), encoded = script_for(verb), json.dumps(present(verb=verb, **args))
        with reachable():
            try:
                reply = self.redis.evalsha(sha, 0, encoded)
            except NoScriptError:
                reply = self.redis.eval(lua, 0, encoded)
        return json.loads(cast(str, reply))


@cache
def script_for(verb: str) -> tuple[str, str]:
    """Its Lua, and the hash under which Redis keeps that."""
    folder = files(__package__) / "lua"
    parts = [(folder / f"{part}.lua").read_text() for part in _PARTS]
    lua = link("\n".join([*parts, _DISPATCH]), verb)
    return lua, hashlib.sha1(lua.encode(), usedforsecurity=False).hexdigest()


def present(**fields: Any) -> dict[str, Any]:
    """Leave out None, which Lua's JSON would turn into a value that counts as true."""
    return {name: value for name, value in fields.items() if value is not None}


def for_feed(result: Result) -> dict[str, Any]:
    """Lua would round the numbers in a result, so it gets the text and what it counts."""
    return {
        "status": result.status,
        "succeeded": result.succeeded,
        "final": result.final,
        "cost": result.usage.cost + result.retry_cost,
        "json": result.model_dump_json(),
    }


@contextmanager
def reachable() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        if isinstance(error, _AWAY) or _REFUSES.search(str(error)):
            raise Outage(f"Redis cannot be used: {error}") from error
        raise
