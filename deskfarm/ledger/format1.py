"""Whether a worker that stores attempts in format 1 is still playing one, as during an upgrade."""

from deskfarm.ledger.scripts import Scripts, reachable

_RUNNING_ATTEMPTS = ("df:private", "df:pinners")
"""Such a worker lists an attempt in one of these, by its lease's end, until it is stored.

Its scheduler lists each upload in the second for ten minutes, which only makes the wait longer.
"""

_SLACK_SECONDS = 600
"""Nothing is renewed while Redis restarts, which it may do in the same upgrade."""


def has_running_attempts(scripts: Scripts) -> bool:
    with reachable():
        since = scripts.redis.time()[0] - _SLACK_SECONDS
        return any(scripts.redis.zcount(key, since, "+inf") for key in _RUNNING_ATTEMPTS)
