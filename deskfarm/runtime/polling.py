"""Waiting for a condition. To repeat a call that fails, use tenacity."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def poll(
    probe: Callable[[], T],
    *,
    timeout: float,
    interval: float,
    sleep: Callable[[float], object] = time.sleep,
) -> T:
    """The first true value of `probe`, or its last false one once `timeout` seconds have passed.

    Pass `CancelToken.sleep` as `sleep`, and a cancellation ends the wait.
    """
    deadline = time.monotonic() + timeout
    while not (value := probe()) and (left := deadline - time.monotonic()) > 0:
        sleep(min(interval, left))
    return value
