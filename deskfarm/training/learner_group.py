"""A job's learners: one in the job's own process, or several Accelerate processes beside it.

Only the job talks to the farm. While it waits for rollouts its learners wait on a socket, and not
in a collective operation, which would time out.
"""

import importlib.util
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeVar, cast

from deskfarm.core.errors import BadInput, DeskfarmError, FarmFault
from deskfarm.training.examples import Example, Outcome, Played
from deskfarm.training.plan import Plan

T = TypeVar("T")

_LIBRARIES = ("torch", "transformers", "peft", "accelerate")
_CHECK_SECONDS = 5

Ask = Callable[[str, Sequence[tuple[Any, ...]]], list[Any]]
"""Calls a method of every learner, each with its own arguments."""


def require_libraries() -> None:
    if missing := [name for name in _LIBRARIES if not importlib.util.find_spec(name)]:
        raise BadInput(f"training needs {', '.join(missing)}: run `pip install 'deskfarm[train]'`")


def deal(items: Sequence[T], hands: int) -> list[list[T | None]]:
    """Shares of one length, the short ones filled with None."""
    filled = [*items, *[None] * (-len(items) % hands)]
    return [filled[hand::hands] for hand in range(hands)]


class LearnerGroup:
    def __init__(self, size: int, ask: Ask) -> None:
        self._size = size
        self._ask = ask

    def begin(self, plan: Plan) -> None:
        """Load a model, in place of any other."""
        self._ask_all("begin", plan)

    def update(self, examples: Sequence[Example], lr: float) -> Outcome:
        return cast(Outcome, self._share("update", examples, lr)[0])

    def measure(self, examples: Sequence[Example]) -> Outcome:
        """The figures that an update would give, without one."""
        return cast(Outcome, self._share("measure", examples)[0])

    def logprobs(self, examples: Sequence[Example]) -> list[list[float] | None]:
        """Of each reply's tokens, or None for an example that cannot be used."""
        shares = self._share("logprobs", examples)
        return [shares[n % self._size][n // self._size] for n in range(len(examples))]

    def check(self, played: Played, text: str) -> None:
        """Raises `BadInput` unless the prompt's tokens, which hold `text`, mean the same here."""
        self._ask_all("check", played, text)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._ask_all("save", folder)

    def restore(self, folder: Path) -> None:
        self._ask_all("restore", folder)

    def export(self, folder: Path) -> None:
        self._ask_all("export", folder)

    def _share(self, method: str, examples: Sequence[Example], *more: object) -> list[Any]:
        return self._ask(method, [(share, *more) for share in deal(examples, self._size)])

    def _ask_all(self, method: str, *arguments: object) -> None:
        self._ask(method, [arguments] * self._size)


@contextmanager
def assemble(size: int, check: Callable[[], None] = lambda: None) -> Iterator[LearnerGroup]:
    """`check` raises when the job should stop waiting for its learners."""
    require_libraries()
    if size == 1:
        yield LearnerGroup(1, _Here().ask)
        return
    with ExitStack() as stack:
        meeting = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "meeting"
        lines = [stack.enter_context(_process(rank, size, meeting)) for rank in range(size)]
        yield LearnerGroup(
            size, lambda method, arguments: _ask_over(lines, method, arguments, check)
        )


class _Here:
    def ask(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        if method != "begin":
            return [getattr(self._learner, method)(*arguments[0])]
        from deskfarm.training.learner.learner import Learner  # It takes seconds to import.

        self._learner: Learner = Learner(*arguments[0])
        return [None]


def _ask_over(
    lines: Sequence[Connection],
    method: str,
    arguments: Sequence[tuple[Any, ...]],
    check: Callable[[], None],
) -> list[Any]:
    """The first failure ends the wait, since the others may be waiting for that learner."""
    replies: dict[object, Any] = {}
    try:
        for line, own in zip(lines, arguments, strict=True):
            line.send((method, own))
        while waiting := [line for line in lines if line not in replies]:
            for ready in wait(waiting, _CHECK_SECONDS):
                replies[ready] = reply = cast(Connection, ready).recv()
                others = [line for line in lines if line not in replies]
                if isinstance(reply, FarmFault) and others:
                    # A learner fails when another dies, and may be heard first.
                    for other in wait(others, _CHECK_SECONDS):
                        cast(Connection, other).recv()
                if isinstance(reply, DeskfarmError):
                    raise reply
            check()
    except (EOFError, ConnectionError) as error:
        raise FarmFault("a learner's process died, perhaps for lack of memory") from error
    return [replies[line] for line in lines]


@contextmanager
def _process(rank: int, size: int, meeting: Path) -> Iterator[Connection]:
    threads = max(1, len(os.sched_getaffinity(0)) // size)
    defaults = {"OMP_NUM_THREADS": threads, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    variables = {**defaults, **os.environ, **place}
    ours, theirs = socket.socketpair()
    with Connection(ours.detach()) as line:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", "deskfarm.training.learner", str(theirs.fileno()), meeting],
                env={name: str(value) for name, value in variables.items()},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for the job, which then ends its learners.
            )
        with process:
            try:
                yield line
            finally:
                process.kill()
