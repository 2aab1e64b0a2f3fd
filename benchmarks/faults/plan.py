"""A seeded plan of faults: their kinds, their order and their lengths."""

import random
from collections import Counter
from dataclasses import dataclass

from benchmarks.faults.known import MISBEHAVIOURS
from benchmarks.faults.parts import LEASE_SECONDS
from tests.support.links import WAYS

_ON_A_LINK = {"slow": 3, "reset": 3, "silent": 4, "losing replies": 4, "half-open": 1}

ROUND = {
    "worker killed": 1,
    "worker frozen": 1,
    "worker cut off": 1,
    "scheduler killed": 1,
    "desktop killed": 1,
    "Redis restarted": 1,
    "Redis wiped": 1,
    "Redis failover, old one lingers": 1,
    "Redis failover, old one vanishes": 1,
    "MinIO away": 1,
    "MinIO full": 1,
    **dict.fromkeys(MISBEHAVIOURS, 1),
    **{f"link to {to}, {way}": n for to in ("Redis", "store") for way, n in _ON_A_LINK.items()},
    **{f"link to model, {way}": 1 for way in WAYS},
}
"""How many of each kind a round of 50 has.

A link to Redis or the store is one process's. The other four go on working, so those can be many.
"""

_MOSTLY_LONG = ("worker frozen", "worker cut off")


@dataclass(frozen=True)
class Fault:
    kind: str
    at: float
    """The share of the episodes that have ended when it begins."""
    seconds: float
    """How long it lasts from the moment that it first hits."""
    pick: int
    """Chooses among workers, schedulers or desktops."""


def plan(seed: int, count: int, only: str = "") -> list[Fault]:
    """A third begin with the one before. A part of a round has every kind before it repeats one."""
    dice, faults, kinds = random.Random(seed), list[Fault](), list[str]()
    one_round = [*ROUND, *(Counter(ROUND) - Counter(list(ROUND))).elements()]
    one_round = [kind for kind in one_round if only in kind]
    while part := one_round[: count - len(kinds)]:
        kinds += dice.sample(part, len(part))
    for number, kind in enumerate(kinds, 1):
        at = faults[-1].at if faults and dice.random() < 1 / 3 else number / (len(kinds) + 1)
        outlasts_a_lease = dice.random() < (0.75 if kind in _MOSTLY_LONG else 0.2)
        seconds = dice.uniform(0.2, 2) + LEASE_SECONDS * outlasts_a_lease
        faults.append(Fault(kind, at, seconds, dice.randrange(1000)))
    return faults
