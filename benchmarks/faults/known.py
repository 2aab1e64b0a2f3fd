"""Tasks whose scores are known beforehand, and a policy that solves them unless told to misbehave.

No two tasks have the same score, and none has 0. So an action that was skipped or repeated, a reply
that should have been dropped, another episode's grade, and a fault taken for a score all show.
"""

import json
import random
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskfarm.core.spec import TasksSpec
from deskfarm.tasks import LoadedTask, load
from tests.support.farm import write_task
from tests.support.model import Fault, Hang, Request, Say, bash, done

Reply = Say | Fault | Hang

_REWARD = """\
try:
    numbers = open("/home/user/tally").read().split()
except FileNotFoundError:
    numbers = []
print("REWARD:", sum(map(int, numbers)) / 1000)
"""
_WRONG = bash("echo 100 >> ~/tally")
_CUT = json.dumps({"choices": [{"message": {"content": _WRONG}}]}).encode()[:-2]

MISBEHAVIOURS: dict[str, list[Reply]] = {
    "policy 429": [Fault(429), Fault(429, headers={"Retry-After": "1"})],
    "policy 503": [Fault(503)],
    "policy aborts": [Say(_WRONG, finish_reason="abort")],
    "policy cuts replies": [
        Fault(200, body=_CUT, headers={"Content-Length": length}) for length in (9999, None)
    ],
    "policy silent": [Hang()],
}


@dataclass(frozen=True)
class KnownTask:
    loaded: LoadedTask
    score: float


def known_tasks(folder: Path, count: int) -> list[KnownTask]:
    tasks = []
    for n in range(1, count + 1):
        words = f"Append {n} and then {n + 1} to ~/tally."
        bundle = write_task(folder / f"t{n}", reward=_REWARD, solution=(), instruction=words)
        [loaded] = load(TasksSpec(path=bundle))
        tasks.append(KnownTask(loaded, (2 * n + 1) / 1000))
    return tasks


class Solver:
    """A script for `ScriptedModel`."""

    def __init__(self, seed: int, pause: float = 0) -> None:
        self._dice = random.Random(seed)
        self._pause = pause
        self._misbehaviour: tuple[list[Reply], threading.Event] | None = None

    def __call__(self, request: Request) -> Reply:
        if misbehaviour := self._misbehaviour:
            replies, met = misbehaviour
            met.set()
            return self._dice.choice(replies)
        numbers = re.findall(r"Append (\d+) and then (\d+)", request.text)[0]
        if request.turn >= len(numbers):
            return Say(done(), delay=self._pause)
        reply = bash(f"echo {numbers[request.turn]} >> ~/tally", say="Append one.")
        return Say(reply, delay=self._pause)

    @contextmanager
    def misbehaving(self, how: str) -> Iterator[threading.Event]:
        """The event is set once a request has met it."""
        self._misbehaviour = MISBEHAVIOURS[how], (met := threading.Event())
        try:
            yield met
        finally:
            self._misbehaviour = None
