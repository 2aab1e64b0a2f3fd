"""Waiting for a server that is away, without spending an attempt or the agent's time."""

from collections import Counter
from collections.abc import Callable
from typing import ClassVar, TypeVar

import tenacity

from deskfarm.core.errors import NoReply, Outage, PolicyFailed, PolicyUnusable
from deskfarm.runtime.cancellation import CancelToken

T = TypeVar("T")

# The jitter keeps a farm's episodes from all coming back at once.
_BACK_OFF = tenacity.wait_exponential(0.25, max=15) + tenacity.wait_random(0, 0.5)


class Unavailable(Exception):
    """The server is down or overloaded, and waiting should mend it."""

    def __init__(self, why: str, retry_after: float = 0) -> None:
        super().__init__(why)
        self.retry_after = retry_after


class OverQuota(Unavailable):
    """A quota is spent. One that outlasts our patience is no minute's, and needs the user."""


class Recurring(Unavailable):
    """The server failed in a way that may be chance, or may be this very request.

    It is seen through whatever the patience, or the episode would come back to meet it for ever.
    """

    tries: ClassVar[int] = 3
    verdict: ClassVar[type[PolicyFailed]]


class TransientError(Recurring):
    """The server met an error of its own."""

    verdict = PolicyFailed


class Empty(Recurring):
    """The server answered, but not with the model's reply."""

    tries = 5
    verdict = NoReply


class Slow(Recurring):
    """The reply outlasted a time-out."""

    verdict = PolicyUnusable


def persist(ask: Callable[[], T], patience: float, cancel_token: CancelToken) -> T:
    """Ask until there is an answer. Raises `Outage`, `PolicyFailed` or `Revoked`."""
    seen = Counter[type[Unavailable]]()

    def pause(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, Unavailable)
        left = patience - (state.seconds_since_start or 0)
        if isinstance(error, Recurring):
            seen[type(error)] += 1
            if seen[type(error)] == error.tries:
                raise error.verdict(f"{error} ({error.tries} times running)")
        elif left > 0:
            seen[TransientError] = 0  # A server that is going down or coming up gives errors too.
        elif isinstance(error, OverQuota):
            raise PolicyUnusable(f"{error}: raise the quota, or wait until it is renewed")
        else:
            raise Outage(f"the policy at {error}")
        cancel_token.waiting = f"the policy at {error}"
        return max(0, min(max(_BACK_OFF(state), error.retry_after), left))

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Unavailable), wait=pause, sleep=cancel_token.sleep
    )
    try:
        return retrying(ask)
    finally:
        cancel_token.waiting = None
