"""Leases a desktop for a person, in the state after a step of a recorded episode."""

import secrets

from deskfarm.core.names import name_for
from deskfarm.core.origins import BranchPoint
from deskfarm.core.person import IDLE_SECONDS, for_a_person_in
from deskfarm.protocol.leased_desktops import DesktopId, DesktopRequest
from deskfarm.protocol.runs import User
from deskfarm.scheduler.leased_desktops import LeasedDesktops
from deskfarm.scheduler.services import Services


def open_desktop(services: Services, point: BranchPoint, user: User) -> DesktopId:
    """It is a new run of the user's. The page keeps it, and so must outlast a hidden tab."""
    spec = for_a_person_in(services.runs.archive.record(point.run).spec)
    played = services.runs.group(point.run, point.episode.rpartition(".")[0])
    key = name_for(f"{played.task_id}-{secrets.token_hex(4)}")
    group = played.model_copy(update={"key": key, "samples": 1, "branch": point, "regraded": None})
    request = DesktopRequest(spec=spec, group=group, patience=IDLE_SECONDS)
    receipt = LeasedDesktops(services).lease(request, user)
    return DesktopId(run=receipt.name, episode=group.episode_ids()[0])
