"""A job's learners: one in the job's own process, or several Accelerate processes beside it.

Only the job talks to the farm. While the job waits for rollouts, its learners wait on a socket,
because a collective operation would time out.
"""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeVar, cast

from deskfarm.core.errors import DeskfarmError, FarmFault
from deskfarm.runtime import extras
from deskfarm.training.examples import Example, RolloutExample, UpdateResult
from deskfarm.training.learner_spec import LearnerSetup

T = TypeVar("T")

_LIBRARIES = ("torch", "torchvision", "transformers", "peft", "accelerate")
_CHECK_SECONDS = 5

Call = Callable[[str, Sequence[tuple[Any, ...]]], list[Any]]
"""Calls the named method of every learner, each with its own arguments, and returns the replies."""


def require_libraries() -> None:
    extras.require("train", *_LIBRARIES, purpose="training")


def shard(items: Sequence[T], processes: int) -> list[Sequence[T]]:
    """Cuts `items` into a run for each process, since neighbours share prompts and screenshots."""
    cuts = [-(-len(items) * rank // processes) for rank in range(processes + 1)]
    return [items[start:end] for start, end in pairwise(cuts)]


class LearnerGroup:
    """Drives all of a job's learners as if they were one."""

    def __init__(self, size: int, call: Call) -> None:
        self._size = size
        self._call = call

    def load(self, setup: LearnerSetup) -> None:
        """Loads a model, in place of any earlier one."""
        self._broadcast("load", setup)

    def update(self, examples: Sequence[Example], lr: float) -> UpdateResult:
        return cast(UpdateResult, self._scatter("update", examples, lr)[0])

    def evaluate(self, examples: Sequence[Example]) -> UpdateResult:
        """Returns the metrics that an update would give, without changing the weights."""
        return cast(UpdateResult, self._scatter("evaluate", examples)[0])

    def logprobs(self, examples: Sequence[Example]) -> list[list[float] | None]:
        """Returns the logprobs of each reply's tokens, or None for an unusable example."""
        return [reply for replies in self._scatter("logprobs", examples) for reply in replies]

    def check_tokens(self, example: RolloutExample, text: str) -> None:
        """Raises `BadInput` unless the server's prompt tokens decode here to a text with `text`."""
        self._broadcast("check_tokens", example, text)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._broadcast("save", folder)

    def restore(self, folder: Path) -> None:
        self._broadcast("restore", folder)

    def export(self, folder: Path) -> None:
        self._broadcast("export", folder)

    def _scatter(self, method: str, examples: Sequence[Example], *more: object) -> list[Any]:
        return self._call(method, [(part, *more) for part in shard(examples, self._size)])

    def _broadcast(self, method: str, *arguments: object) -> None:
        self._call(method, [arguments] * self._size)


@contextmanager
def start_learners(size: int, check: Callable[[], None] = lambda: None) -> Iterator[LearnerGroup]:
    """Starts `size` learners for the block. `check` raises when the job should stop waiting."""
    require_libraries()
    if size == 1:
        from deskfarm.training.learner.host import LearnerHost  # Importing torch takes seconds.

        with closing(LearnerHost()) as host:
            yield LearnerGroup(1, lambda method, arguments: [host.call(method, arguments[0])])
        return
    with ExitStack() as stack:
        rendezvous = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "rendezvous"
        connections = [
            stack.enter_context(_learner_process(rank, size, rendezvous)) for rank in range(size)
        ]
        yield LearnerGroup(
            size, lambda method, arguments: _call_processes(connections, method, arguments, check)
        )


def _call_processes(
    connections: Sequence[Connection],
    method: str,
    arguments: Sequence[tuple[Any, ...]],
    check: Callable[[], None],
) -> list[Any]:
    """The first failure ends the wait, since the other learners may be blocked on that one."""
    replies: dict[object, Any] = {}
    try:
        for connection, its_arguments in zip(connections, arguments, strict=True):
            connection.send((method, its_arguments))
        while waiting := [connection for connection in connections if connection not in replies]:
            for ready in wait(waiting, _CHECK_SECONDS):
                replies[ready] = reply = cast(Connection, ready).recv()
                others = [connection for connection in connections if connection not in replies]
                if isinstance(reply, FarmFault) and others:
                    # When one learner dies the others fail, and may reply before the death shows.
                    for other in wait(others, _CHECK_SECONDS):
                        cast(Connection, other).recv()
                if isinstance(reply, DeskfarmError):
                    raise reply
            check()
    except (EOFError, ConnectionError) as error:
        raise FarmFault("a learner's process died, perhaps for lack of memory") from error
    return [replies[connection] for connection in connections]


@contextmanager
def _learner_process(rank: int, size: int, rendezvous: Path) -> Iterator[Connection]:
    threads = max(1, len(os.sched_getaffinity(0)) // size)
    defaults = {"OMP_NUM_THREADS": threads, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    variables = {**defaults, **os.environ, **ranks}
    command = [sys.executable, "-m", "deskfarm.training.learner"]
    ours, theirs = socket.socketpair()
    with Connection(ours.detach()) as connection:
        with theirs:
            process = subprocess.Popen(
                [*command, str(theirs.fileno()), rendezvous],
                env={name: str(value) for name, value in variables.items()},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for the job, which then ends its learners.
            )
        with process:
            try:
                yield connection
            finally:
                process.kill()
