"""Proof that NetworkPolicy holds for a pod: it cannot reach a listener that its worker can."""

import json

from deskfarm.core.errors import DesktopLost, Outage
from deskfarm.core.settings import Settings
from deskfarm.desktops import channel
from deskfarm.desktops.isolation import survey
from deskfarm.desktops.isolation.survey import FIX
from deskfarm.desktops.pod.status import Obstacle

_SECONDS = 30


def obstacle(pod_init: channel.Dial, settings: Settings, *, network: bool) -> Obstacle | None:
    """Raises `Outage` while no listener answers, and `OSError` if the pod does not."""
    address, before = survey.find_listener(settings)
    if before.breach:
        return Obstacle(Outage(before.breach), 0)
    request = json.dumps({"host": address[0], "port": address[1]}).encode()
    reply = channel.post(pod_init, "/reach", request, channel.JSON, _SECONDS)
    if reply.status == 404:
        cause = "its image is older than the farm: build it again with deploy/images/build.py"
        return Obstacle(DesktopLost(f"the desktop's isolation cannot be checked, as {cause}"), 0)
    if reply.status != 200:
        raise OSError(f"it could not try the listener: {reply.body[:300].decode(errors='replace')}")
    if json.loads(reply.body)["reached"]:
        cause = f"NetworkPolicy does not hold for the desktop's pod, so no agent gets it yet. {FIX}"
        if network:
            cause += ". If pods' addresses are public, add them to desktops.internet.closedRanges"
        return Obstacle(Outage(cause), before.grace_seconds)
    after = survey.survey_at(address)
    if after is None or after.listener != before.listener:
        raise Outage("the isolation listener went away while a desktop was being checked")
    return None
