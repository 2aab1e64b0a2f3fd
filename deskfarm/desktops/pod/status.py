"""What a pod's status says: why it is not up yet, or why it stopped. No I/O happens here."""

from dataclasses import dataclass

from deskfarm.core.errors import (
    DeskfarmError,
    DesktopBroken,
    DesktopLost,
    Evicted,
    FarmFault,
    Outage,
)
from deskfarm.desktops.kubernetes import Json, condition_of, containers_of
from deskfarm.guest.init.memory import NODE_RAN_SHORT, OVER_THE_CAP
from deskfarm.guest.init.pod import TOO_MANY_PROCESSES

_NEVER_STARTS = ("ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError")
_PULL_FAILED = ("ErrImagePull", "ImagePullBackOff")
_NODE_RAN_SHORT = "the desktop's node ran out of memory"
_OWN_DISK = ("ephemeral local storage", "local ephemeral storage limit", "Usage of EmptyDir")


@dataclass(frozen=True)
class Obstacle:
    fault: FarmFault
    wait_seconds: float
    """How long to wait for the obstacle to pass by itself. Then `fault` is raised."""
    routine: bool = False
    """Every start meets this obstacle, so the user hears of it only if it lasts."""


def obstacle(pod: Json | None) -> Obstacle | None:
    """What keeps a new pod from running, if anything does."""
    if pod is None or (why := eviction(pod)):
        return Obstacle(Evicted(why if pod else "the desktop's pod was deleted"), 0)
    for container in containers_of(pod):
        waiting, ended = (container["state"].get(state) for state in ("waiting", "terminated"))
        if ended and (ended["exitCode"] or container["name"] != "seed"):
            message = ended.get("message", "").strip()[-1000:] or ended.get("reason")
            if _exited(container, OVER_THE_CAP):
                message = "it needs more than desktop.memory_mb"
            elif _was_short_of_memory(container):
                message = f"{_NODE_RAN_SHORT}, or it needs more than desktop.memory_mb"
            return Obstacle(DesktopLost(f"the desktop did not start: {message}"), 0)
        if waiting and waiting.get("reason") in (*_NEVER_STARTS, *_PULL_FAILED):
            cause = f"{waiting['reason']}: {waiting.get('message', container['image'])}"
            # A busy registry turns some pulls away, and the kubelet tries again.
            seconds = 0 if waiting["reason"] in _NEVER_STARTS else 45
            return Obstacle(DesktopLost(f"the desktop's pod cannot start: {cause}"), seconds)
    scheduled = condition_of(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        cause = scheduled.get("message", "").partition(" preemption:")[0] or scheduled["reason"]
        # Long enough for an autoscaler to see the pod, and add a node.
        return Obstacle(Outage(f"the desktop's pod cannot be scheduled: {cause}"), 180)
    if not (address(pod) and _all_running(pod)):
        node = pod["spec"].get("nodeName", "no node yet")
        cause = f"the desktop's pod is still pulling its image or mounting volumes, on {node}"
        return Obstacle(DesktopLost(cause), 900, routine=True)
    return None


def address(pod: Json) -> str:
    return str(pod["status"].get("podIP", ""))


def eviction(pod: Json) -> str | None:
    """How the cluster took the pod away, if it did."""
    status = pod["status"]
    if _filled_its_disk(pod):
        return None
    if (disruption := condition_of(pod, "DisruptionTarget")).get("status") == "True":
        return f"the desktop's pod was evicted: {disruption.get('message') or disruption['reason']}"
    if "deletionTimestamp" in pod["metadata"]:
        return "the desktop's pod was deleted"
    if status.get("phase") == "Failed" and status.get("reason"):
        return f"the desktop's pod was evicted: {status.get('message') or status['reason']}"
    # Only the node controller leaves a pod unready while its containers are said to be ready.
    ready, containers = (
        condition_of(pod, name).get("status") for name in ("Ready", "ContainersReady")
    )
    return "the desktop's node is gone" if (ready, containers) == ("False", "True") else None


def ending(pod: Json | None, *, agent_has_acted: bool, ran_out: bool) -> DeskfarmError | None:
    """Why a desktop that was up has stopped. None if its pod looks well.

    `ran_out` is the init's word that the desktop has been over its own cap on memory. The status
    cannot tell that, since it says `OOMKilled` for the node's shortage too.
    """
    if pod is None or (why := eviction(pod)):
        return Evicted(why if pod else "the desktop's pod was deleted")
    own_doing = DesktopBroken if agent_has_acted else DesktopLost
    if _filled_its_disk(pod):
        return own_doing("the desktop overfilled its disk (desktop.disk_mb)")
    # Nothing inside can reach the init or QEMU, and what ends a pod from outside ends those too.
    # But the agent can have the kernel kill the guest, by lowering its limit of CPU time.
    containers = pod["status"].get("containerStatuses", [])
    for container in sorted(containers, key=lambda container: container["name"] == "guest"):
        if not (end := container["state"].get("terminated")):
            continue
        if ran_out or _exited(container, OVER_THE_CAP):
            return own_doing("the desktop ran out of memory (desktop.memory_mb)")
        if _was_short_of_memory(container):
            return Evicted(_NODE_RAN_SHORT)
        if container["name"] != "guest":
            why = end.get("message", "").strip()[-300:] or f"{end.get('reason')} {end['exitCode']}"
            return DesktopLost(f"the desktop's {container['name']} was stopped from outside: {why}")
        if _exited(container, TOO_MANY_PROCESSES):
            return own_doing("the desktop started too many processes (desktop.processes)")
        return own_doing("the desktop's guest crashed")
    return None


def guest_has_ended(pod: Json) -> bool:
    return any(c["name"] == "guest" and "terminated" in c["state"] for c in containers_of(pod))


def _was_short_of_memory(container: Json) -> bool:
    """QEMU's container has no init of ours, so its limit and the node's look the same."""
    killed = container["state"]["terminated"].get("reason") == "OOMKilled"
    return container["name"] != "vm" and (killed or _exited(container, NODE_RAN_SHORT))


def _exited(container: Json, code: int) -> bool:
    return bool(container["state"]["terminated"]["exitCode"] == code)


def _filled_its_disk(pod: Json) -> bool:
    return any(words in pod["status"].get("message", "") for words in _OWN_DISK)


def _all_running(pod: Json) -> bool:
    states = [container["state"] for container in pod["status"].get("containerStatuses", [])]
    return bool(states) and all("running" in state for state in states)
