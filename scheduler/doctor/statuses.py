"""Whether a pod or a claim is well, on its way, or stuck, from its status and events. No I/O."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from deskfarm.desktops.kubernetes import Json, condition_of, containers_of

_PULL_SECONDS = 40
"""A busy registry turns some pulls away. By then the kubelet has tried two or three times."""
_VOLUME_SECONDS = 60
_PULL_FIX = (
    "Check that the image was pushed, and the chart's global.registry, global.tag and "
    "global.imagePullSecrets"
)
_CLASS_FIX = (
    "To name another class, uninstall, delete the claim, and install with redis.storage.className, "
    "minio.storage.className and monitoring.prometheus.storage.className"
)


@dataclass(frozen=True)
class Hitch:
    """Why a pod or a claim is not ready. `detail` completes a sentence that starts with it."""

    kind: Literal["image", "volume", "node", "start", "crash"]
    is_stuck: bool
    """It will not pass by itself."""
    detail: str


def hitch_of_pod(
    pod: Json, events: Sequence[Json], now: datetime, *, node_seconds: float
) -> Hitch | None:
    """A pod may wait `node_seconds` for a node that no autoscaler is known to be adding."""
    if pod["status"].get("phase") == "Succeeded" or is_ready(pod):
        return None
    if (scheduled := condition_of(pod, "PodScheduled")).get("status") == "False":
        return _unscheduled(scheduled, events, _age(pod, now), node_seconds)
    for container in containers_of(pod):
        waiting = container["state"].get("waiting", {})
        if hitch := _cannot_pull(pod, container, events, now):
            return hitch
        if waiting.get("reason") in ("CreateContainerConfigError", "CreateContainerError"):
            fix = "Create what is missing, or correct the chart's value that names it"
            return Hitch("start", True, f"cannot start: {waiting.get('message')}. {fix}")
        ended = container["state"].get("terminated") or container["lastState"].get("terminated")
        if ended and ended["exitCode"] and not container["ready"]:
            return Hitch("crash", True, _last_words(pod, container["name"], ended))
    if pod["status"].get("phase") == "Failed":
        return Hitch("start", True, f"was stopped: {pod['status'].get('message')}")
    mount = _last(events, "FailedMount")
    if mount and "not found" in mount["message"] and not _last(events, "Pulling", "Pulled"):
        detail = (
            f"cannot start: {mount['message']}. Create that, or correct the value that names it"
        )
        return Hitch("start", _age(pod, now) > _VOLUME_SECONDS, detail)
    last = max(events, key=_seen, default=None)
    return Hitch("start", False, f"is starting: {last['message']}" if last else "is starting")


def hitch_of_claim(claim: Json, events: Sequence[Json], now: datetime) -> Hitch | None:
    if claim["status"].get("phase") == "Bound":
        return None
    if not (name := claim["spec"].get("storageClassName")):
        return Hitch(
            "volume",
            True,
            "has no storage class, since the cluster has no default one. Annotate one of `kubectl "
            "get storageclass` with storageclass.kubernetes.io/is-default-class=true. "
            + _CLASS_FIX,
        )
    if failure := _last(events, "ProvisioningFailed"):
        is_absent = failure["message"].startswith("storageclass")
        is_stuck = is_absent or _since_first(failure, now) > _VOLUME_SECONDS
        fix = f"{'Create' if is_absent else 'Mend'} the storage class {name}. {_CLASS_FIX}"
        return Hitch("volume", is_stuck, f"gets no volume: {failure['message']}. {fix}")
    asked = _last(events, "ExternalProvisioning")
    if asked and not _last(events, "Provisioning") and _since_first(asked, now) > _VOLUME_SECONDS:
        return Hitch(
            "volume",
            True,
            f"gets no volume, since the provisioner of the storage class {name} does not answer. "
            f"Install its CSI driver (on EKS, the add-on aws-ebs-csi-driver). {_CLASS_FIX}",
        )
    return Hitch("volume", False, f"waits for a volume of the storage class {name}")


def is_ready(pod: Json) -> bool:
    return condition_of(pod, "Ready").get("status") == "True"


def _unscheduled(scheduled: Json, events: Sequence[Json], age: float, seconds: float) -> Hitch:
    cause = re.split(" preemption:| no new claims", scheduled.get("message", ""))[0].rstrip(". ")
    # The first is the Cluster Autoscaler's word, and the second Karpenter's.
    plan = _last(events, "TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp")
    if plan and plan["reason"] in ("TriggeredScaleUp", "Nominated"):
        return Hitch("node", False, "waits for a node that is being added")
    if "persistent volumes to bind" in cause or "persistentvolumeclaim " in cause:
        fix = f"Create the volume or the claim that it lacks. {_CLASS_FIX}"
        return Hitch("volume", age > _VOLUME_SECONDS, f"has no volume: {cause}. {fix}")
    if "unbound immediate" in cause:  # The claim says why.
        return Hitch("volume", False, "waits for its volume")
    fix = "Add a node that fits, or change its requests, nodeSelector or tolerations in the chart"
    return Hitch("node", age > seconds, f"fits no node: {cause}. {fix}")


def _cannot_pull(pod: Json, container: Json, events: Sequence[Json], now: datetime) -> Hitch | None:
    """The chart's files/check_image.py decides alike, where this image cannot be had."""
    waiting, image = container["state"].get("waiting", {}), container["image"]
    if waiting.get("reason") in ("ErrImageNeverPull", "InvalidImageName"):
        return Hitch("image", True, f"cannot pull {image}: {waiting['message']}. {_PULL_FIX}")
    if waiting.get("reason") not in ("ErrImagePull", "ImagePullBackOff"):
        return None
    failures = [e for e in events if e.get("message", "").startswith("Failed to pull image")]
    if failures:
        last, retry = max(failures, key=_seen), _last(events, "Pulling")
        tries = sum(failure.get("count", 1) for failure in failures)
        # The status keeps its last error for as long as the next pull takes.
        is_pulling = retry is not None and _seen(retry) > _seen(last)
        has_lasted = max(_since_first(failure, now) for failure in failures) >= _PULL_SECONDS
        is_stuck = has_lasted and tries >= (4 if is_pulling else 2)
        cause = last["message"].partition('": ')[2]
    else:  # Events expire.
        is_stuck, cause = _age(pod, now) > 3 * _PULL_SECONDS, waiting.get("message")
    return Hitch("image", is_stuck, f"cannot pull {image}: {cause}. {_PULL_FIX}")


def _last_words(pod: Json, container: str, ended: Json) -> str:
    if ended.get("reason") == "OOMKilled":
        return "ran out of memory. Raise its resources in the chart"
    lines = ended.get("message", "").strip().splitlines()
    if ours := [line for line in lines if line.startswith("deskfarm: ")]:
        return f"stops: {ours[-1].removeprefix('deskfarm: ')}"
    place = pod["metadata"]
    return (
        f"stops with status {ended['exitCode']}{f' ({lines[-1][-300:]})' if lines else ''}. See "
        f"`kubectl logs -n {place['namespace']} {place['name']} -c {container}`"
    )


def _last(events: Sequence[Json], *reasons: str) -> Json | None:
    return max((e for e in events if e.get("reason") in reasons), key=_seen, default=None)


def _seen(event: Json) -> datetime:
    """Events of the newer API have no `lastTimestamp`."""
    series = event.get("series") or {}
    last = event.get("lastTimestamp") or series.get("lastObservedTime")
    return datetime.fromisoformat(last or event["metadata"]["creationTimestamp"])


def _since_first(event: Json, now: datetime) -> float:
    first = event.get("firstTimestamp") or event["metadata"]["creationTimestamp"]
    return (now - datetime.fromisoformat(first)).total_seconds()


def _age(item: Json, now: datetime) -> float:
    return (now - datetime.fromisoformat(item["metadata"]["creationTimestamp"])).total_seconds()
