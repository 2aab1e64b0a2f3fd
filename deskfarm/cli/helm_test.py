"""`python -m deskfarm.cli.helm_test IMAGE`: the start of `helm test`, in its pod.

It waits for a farm that is on its way, and fails with the cause for one that is stuck.
"""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial

from deskfarm.client import connect
from deskfarm.core.errors import DeskfarmError, Outage
from deskfarm.core.settings import Settings
from deskfarm.desktops.kubernetes import Api
from deskfarm.protocol.checks import Check
from deskfarm.scheduler.doctor.release import NAMESPACE_FILE, check_release, read_release

_SECONDS = 900
_FAILING_SECONDS = 20
"""A failure must last this long. A Service, for one, leads to a ready pod only a little later."""
_MARKS = {"ok": "ok", "failed": "FIX", "pending": "waiting", "skipped": "-"}


def await_farm(
    look: Callable[[], Sequence[Check]],
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], object] = time.sleep,
) -> tuple[bool, Sequence[Check]]:
    """Whether the farm became well, and its last checks."""
    deadline = clock() + _SECONDS
    failing_since: dict[str, float] = {}
    while True:
        checks, now = look(), clock()
        failed = {check.part for check in checks if check.state == "failed"}
        failing_since = {part: failing_since.get(part, now) for part in failed}
        if not failed and all(check.state != "pending" for check in checks):
            return True, checks
        if now > deadline or now - min(failing_since.values(), default=now) >= _FAILING_SECONDS:
            return False, checks
        sleep(2)


def _look(api: Api, release: str, image: str) -> list[Check]:
    try:
        with connect() as farm:
            return farm.connection.call(list[Check], "POST", "/checks", params={"image": image})
    except DeskfarmError as error:
        silence = str(error)
    try:
        checks = check_release(read_release(api, release), datetime.now(UTC), for_episode=True)
    except Outage as outage:
        return [Check(part="pods", state="failed", detail=str(outage))]
    if any(check.state in ("failed", "pending") for check in checks):
        return checks
    return [*checks, Check(part="scheduler", state="failed", detail=silence)]


def _lines(checks: Iterable[Check]) -> str:
    """Failures come last, beside Helm's own error."""
    ordered = sorted(checks, key=lambda check: check.state == "failed")
    return "\n".join(f"{_MARKS[c.state]:8}{c.part:11}{c.detail}" for c in ordered)


def main(image: str) -> int:
    api = Api.connect(NAMESPACE_FILE.read_text())
    is_well, checks = await_farm(partial(_look, api, Settings.load().farm, image))
    print(_lines(checks))
    return 0 if is_well else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
