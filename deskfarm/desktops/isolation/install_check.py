"""Helm's hook. It fails an install or an upgrade on a cluster that leaves the canaries open."""

import sys
import time

from deskfarm.core.errors import Outage
from deskfarm.core.settings import Settings
from deskfarm.desktops.isolation import survey

_LISTENER_SECONDS = 120
_CANARY_SECONDS = 45
"""The desktops' nodes may be scaled to zero, so an install cannot insist on a canary."""


def check(settings: Settings) -> str:
    """What the canaries found. Raises `Outage` if no desktop could start."""
    deadline, answered = time.monotonic() + _LISTENER_SECONDS, False
    while True:
        try:
            _, found = survey.find_listener(settings)
        except Outage:
            if time.monotonic() > deadline:
                raise
        else:
            if not answered:
                deadline = time.monotonic() + _CANARY_SECONDS + found.grace_seconds
                answered = True
            if found.breach:
                raise Outage(found.breach)
            if set(found.nodes.values()) == {"isolated"}:
                return f"NetworkPolicy holds on every node that has a canary ({len(found.nodes)})."
            if time.monotonic() > deadline:
                return "Not every node could be checked yet. Each is checked once its canary runs."
        time.sleep(1)


if __name__ == "__main__":
    try:
        print(check(Settings.load()))
    except Outage as outage:
        sys.exit(f"deskfarm: {outage}")
