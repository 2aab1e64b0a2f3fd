"""Retrying a request while its server is down, without spending an attempt or the agent's time."""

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
    """A quota is spent. One that outlasts the retries is not per minute, and needs the user."""


class CountedError(Unavailable):
    """The server failed in a way that may be chance, or may be caused by this very request.

    Such an error gets a fixed number of tries, however long they take. If it counted as an outage,
    the episode would go back in the queue and meet it again for ever.
    """

    tries: ClassVar[int] = 3
    final_error: ClassVar[type[PolicyFailed]]


class TransientError(CountedError):
    """The server met an internal error."""

    final_error = PolicyFailed


class LostReply(CountedError):
    """The server answered, but not with the model's reply."""

    tries = 5
    final_error = NoReply


class TimedOut(CountedError):
    """The reply outlasted a time-out."""

    final_error = PolicyUnusable


def with_retries(request: Callable[[], T], *, seconds: float, cancel_token: CancelToken) -> T:
    """Waits out an outage of up to `seconds`. Raises `Outage`, `PolicyFailed` or `Revoked`."""
    counts = Counter[type[Unavailable]]()

    def wait_or_give_up(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, Unavailable)
        left = seconds - (state.seconds_since_start or 0)
        if isinstance(error, CountedError):
            counts[type(error)] += 1
            if counts[type(error)] == error.tries:
                raise error.final_error(f"{error} ({error.tries} times running)")
        elif left > 0:
            counts[TransientError] = 0  # A server that is stopping or starting gives errors too.
        elif isinstance(error, OverQuota):
            raise PolicyUnusable(f"{error}: raise the quota, or wait until it is renewed")
        else:
            raise Outage(f"the policy at {error}")
        cancel_token.waiting = f"the policy at {error}"
        return max(0, min(max(_BACK_OFF(state), error.retry_after), left))

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Unavailable),
        wait=wait_or_give_up,
        sleep=cancel_token.sleep,
    )
    try:
        return retrying(request)
    finally:
        cancel_token.waiting = None
