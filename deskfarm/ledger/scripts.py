"""Runs the ledger's Lua scripts. Each verb is one atomic transition, on Redis's own clock."""

import hashlib
import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any, cast

import redis
from redis.backoff import ExponentialBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from deskfarm.core.errors import Outage
from deskfarm.core.records import Result
from deskfarm.core.slip_rate import slip_counts

RELEASE = version("deskfarm")
"""A scheduler counts and uses only its own release's workers, since an older one cannot read a
newer run's settings. The leases are shared, so after an upgrade old workers finish what they hold.
"""

_PARTS = ("prelude", "runs", "leases", "reservations", "live", "inbox")
_DISPATCH = """
local reply = verbs[args.verb]()
if reply == nil then return 'null' end
return cjson.encode(reply)
"""
_UNAVAILABLE = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.OutOfMemoryError,
)
_REFUSALS = re.compile(r"\b(MISCONF|BUSY|NOREPLICAS)\b")
"""Redis's disk is full, a script is slow, or it lacks replicas."""
_DEMOTED = re.compile(r"\b(READONLY|MASTERDOWN|UNBLOCKED)\b|read only replica|MASTER is down")
"""It is a replica now. redis-py takes the code out of some of these messages."""

_FUNCTION = re.compile(
    r"^(?:local )?function ([\w.]+)\([^)\n]*\)\n.*?^end$", re.MULTILINE | re.DOTALL
)
_COMMENT = re.compile(r"^--.*", re.MULTILINE)
_NAME = re.compile(r"verbs\.\w+|\w+")


class Scripts:
    def __init__(self, url: str, lease_seconds: float = 30) -> None:
        self._url = url
        self.reply_seconds = reply_seconds(lease_seconds)
        self.redis = redis.Redis.from_pool(self._new_pool())

    def reconnect(self) -> None:
        """Use no connection again. After a failover they lead to the old primary."""
        old, self.redis.connection_pool = self.redis.connection_pool, self._new_pool()
        old.disconnect(inuse_connections=False)

    def wait_for_entry(self, stream: str, after: str, seconds: float) -> None:
        """No single wait may be so long that it passes for a silent connection."""
        turns = max(1, math.ceil(2 * seconds / self.reply_seconds))
        block = max(1, round(1000 * seconds / turns))
        with reachable():
            any(self.redis.xread({stream: after}, count=1, block=block) for _ in range(turns))

    def call(self, verb: str, **args: Any) -> Any:
        """Run one verb, and return its reply.

        Lua cannot tell an empty list from an empty object, so iterate over a reply or test its
        truth.
        """
        (lua, sha), encoded = script_for(verb), json.dumps(present(verb=verb, **args))
        with reachable():
            try:
                return json.loads(self._run(lua, sha, encoded))
            except redis.ResponseError as error:
                if _DEMOTED.search(str(error)):
                    self.reconnect()
                raise

    def _run(self, lua: str, sha: str, encoded: str) -> str:
        try:
            return cast(str, self.redis.evalsha(sha, 0, encoded))
        except NoScriptError:
            return cast(str, self.redis.eval(lua, 0, encoded))

    def _new_pool(self) -> redis.ConnectionPool:
        return redis.ConnectionPool.from_url(
            self._url,
            decode_responses=True,
            socket_timeout=self.reply_seconds,
            socket_connect_timeout=5,
            max_connections=10_000,
            retry=Retry(ExponentialBackoff(cap=0.5, base=0.05), retries=3),
        )


def reply_seconds(lease_seconds: float) -> float:
    """How long Redis may be silent, so that a heartbeat can reconnect before its leases expire."""
    return min(max(3, lease_seconds / 3), 30)


@cache
def script_for(verb: str) -> tuple[str, str]:
    """The verb's Lua source, and the hash under which Redis caches it."""
    folder = files(__package__) / "lua"
    parts = [(folder / f"{part}.lua").read_text() for part in _PARTS]
    release = f"local RELEASE = '{RELEASE}' "  # With no line of its own, to keep the line numbers.
    lua = strip_unused(release + "\n".join([*parts, _DISPATCH]), verb)
    return lua, hashlib.sha1(lua.encode(), usedforsecurity=False).hexdigest()


def present(**fields: Any) -> dict[str, Any]:
    """Leave out None, which Lua's JSON would turn into a value that counts as true."""
    return {name: value for name, value in fields.items() if value is not None}


def for_feed(result: Result) -> dict[str, Any]:
    """Lua would round a result's numbers, so it gets the JSON text and the few fields it counts."""
    return {
        "status": result.status,
        "succeeded": result.succeeded,
        "ungraded": result.is_ungraded,
        "final": result.final,
        "cost": result.usage.cost + result.retry_cost,
        **slip_counts(result)._asdict(),
        "json": result.model_dump_json(),
    }


@contextmanager
def reachable() -> Iterator[None]:
    """Turn the errors of a Redis that is down or refusing into `Outage`."""
    try:
        yield
    except redis.RedisError as error:
        said = str(error)
        if isinstance(error, _UNAVAILABLE) or _REFUSALS.search(said) or _DEMOTED.search(said):
            raise Outage(f"Redis cannot be used: {error}") from error
        raise


def strip_unused(source: str, verb: str) -> str:
    """Blank the top-level functions that neither `verb` nor the top level can reach.

    Redis runs a script from its top at every call, and defining unused functions costs more than
    the call itself. Their lines stay, so that an error has the same line number in every script.
    """
    code = _COMMENT.sub("", source)
    names_in: dict[str, list[str]] = {}
    for function in _FUNCTION.finditer(code):
        names_in.setdefault(function[1], []).extend(_NAME.findall(function[0]))
    reached, pending = set(), [f"verbs.{verb}", *_NAME.findall(_FUNCTION.sub("", code))]
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += names_in.get(name, [])
    return _FUNCTION.sub(lambda f: f[0] if f[1] in reached else "\n" * f[0].count("\n"), source)
