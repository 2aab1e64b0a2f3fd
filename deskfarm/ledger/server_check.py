"""Whether a Redis can hold the ledger. It asks without `CONFIG`, which managed servers forbid."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import redis

from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.redis_url import without_password
from deskfarm.core.settings import Settings
from deskfarm.ledger.scripts import reachable

log = logging.getLogger(__name__)

_SECONDS = 5
_CLUSTER = (
    "is a Redis Cluster, which cannot run the ledger's scripts: give DESKFARM_REDIS_URL a single "
    "primary, with replicas if you like (on ElastiCache, with cluster mode disabled)"
)
_CLUSTER_ERRORS = (
    redis.exceptions.ClusterCrossSlotError,
    redis.exceptions.ClusterDownError,
    redis.exceptions.AskError,
)


def check_redis(settings: Settings) -> None:
    """Raise `BadInput` if the server will not do, and `Outage` if it cannot be asked just now."""
    url = settings.redis_url.get_secret_value()
    where = f"Redis at {without_password(url)}"
    client = redis.Redis.from_url(
        url, socket_timeout=_SECONDS, socket_connect_timeout=_SECONDS, retry=None
    )
    try:
        with reachable(), client:
            flaw = _flaw_of(client)
    except (Outage, redis.RedisError) as error:
        cause = error.__cause__ if isinstance(error, Outage) else error
        if (flaw := _flaw_behind(cause)) is None:
            raise Outage(
                f"{where} cannot be used ({cause}): check that it is up, and that "
                "DESKFARM_REDIS_URL names the primary, with rediss:// if and only if it has TLS"
            ) from error
    if flaw:
        raise BadInput(f"{where} {flaw}")


def wait_for_redis(settings: Settings, is_stopped_within: Callable[[float], object]) -> bool:
    """`check_redis` as soon as it answers, since it may start later. False if stopped before."""
    said = None
    while True:
        try:
            check_redis(settings)
        except Outage as outage:
            if said != str(outage):
                log.warning("%s", said := str(outage))
        else:
            return True
        if is_stopped_within(0.5):
            return False


def _flaw_of(client: redis.Redis) -> str | None:
    client.ping()
    info: dict[str, Any] = {}
    with suppress(redis.ResponseError):  # An ACL may forbid INFO too.
        info = client.info()
    if info.get("cluster_enabled"):
        return _CLUSTER
    if "sentinel_masters" in info:
        return "is a Sentinel: give DESKFARM_REDIS_URL an address that follows the primary"
    policy = info.get("maxmemory_policy", "noeviction")
    if policy != "noeviction" and info.get("maxmemory") != 0:
        return (
            f"has maxmemory-policy {policy}, so it would drop leases and locks when short of "
            "memory: set it to noeviction (on a managed Redis, in its parameter group)"
        )
    # As the ledger does, this writes to keys of two slots, and from a script that declares none.
    client.delete("df:check:a", "df:check:b")
    client.eval("return redis.call('DEL', 'df:check:a', 'df:check:b')", 0)
    return None


def _flaw_behind(error: BaseException | None) -> str | None:
    """None if waiting may mend it."""
    said = str(error)
    if isinstance(error, _CLUSTER_ERRORS) or re.search(r"cluster mode|CROSSSLOT|same slot", said):
        return _CLUSTER
    if "without any password configured" in said or "no password is set" in said:
        return "has no password: unset DESKFARM_REDIS_PASSWORD, and give none in DESKFARM_REDIS_URL"
    if isinstance(error, redis.AuthenticationError):
        return (
            "refused the password, or was given none: set DESKFARM_REDIS_PASSWORD to it, not "
            "encoded and with no newline added, and name any user as in redis://USER@HOST"
        )
    if isinstance(error, redis.exceptions.NoPermissionError):
        return f"refused a command ({said}): allow its user scripts, and every key"
    if "DB index" in said:
        return "has no database of that number: correct the end of DESKFARM_REDIS_URL"
    return None
