"""Checks the pods and claims of a Helm release. It needs no scheduler, which may be what fails."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from deskfarm.desktops.kubernetes import Api, Json
from deskfarm.protocol.checks import Check
from deskfarm.scheduler.doctor.statuses import Hitch, hitch_of_claim, hitch_of_pod, is_ready
from deskfarm.scheduler.doctor.values import with_values

NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
GPU_FIX = (
    "A node offers GPUs only with a driver and a device plugin, such as NVIDIA's GPU Operator "
    "installs"
)

_FOR_AN_EPISODE = ("scheduler", "worker", "listener", "redis", "minio")
_PARTS = {"image": "images", "volume": "storage"}


@dataclass(frozen=True)
class Release:
    name: str
    pods: Sequence[Json]
    claims: Sequence[Json]
    events: Mapping[str, Sequence[Json]]
    """By the uid of each pod or claim that is not ready."""
    refusals: Sequence[Json]
    """The events in which a controller could not make its pod."""


def read_release(api: Api, name: str) -> Release:
    pods = api.find("pods", f"app.kubernetes.io/name=deskfarm,app.kubernetes.io/instance={name}")
    claims = api.find("persistentvolumeclaims")
    unready = [pod for pod in _current(pods) if not is_ready(pod)]
    unready += [claim for claim in claims if claim["status"].get("phase") != "Bound"]
    events = {item["metadata"]["uid"]: api.events_of(item) for item in unready}
    return Release(name, pods, claims, events, api.find("events", fields="reason=FailedCreate"))


def node_seconds(*, for_episode: bool) -> float:
    """`helm test` waits for an autoscaler that does not announce itself. A person would not."""
    return 600 if for_episode else 45


def check_release(release: Release, now: datetime, *, for_episode: bool) -> list[Check]:
    """With `for_episode`, pools and monitoring are left out."""
    components = defaultdict[str, list[Json]](list)
    for pod in _current(release.pods):
        components[_component(pod)].append(pod)
    refused = {
        component: event["message"]
        for event in release.refusals
        if (component := _refused_component(event, release.name)) and component not in components
    }
    if for_episode:
        for component in {*components, *refused} - {*_FOR_AN_EPISODE}:
            components.pop(component, None)
            refused.pop(component, None)
    checks = list(_storage(release, [p for pods in components.values() for p in pods], now))
    for component, message in refused.items():
        fix = "Change that rule, or the chart's values for this pod"
        checks.append(Check(part="pods", state="failed", detail=f"{component}: {message}. {fix}"))
    if "worker" not in {*components, *refused}:
        detail = "not checked: there is no worker, as when workers.replicas or KEDA's count is 0"
        checks.append(Check(part="pods", state="skipped", detail=detail))
    ready = []
    for component, pods in sorted(components.items()):
        seconds = node_seconds(for_episode=for_episode)
        hitches = [
            hitch_of_pod(pod, _events(release, pod), now, node_seconds=seconds) for pod in pods
        ]
        count = f"{component} {hitches.count(None)}/{len(pods)}"
        if hitch := _worst(hitches):
            checks.append(_check_of(component, hitch, has_gpus=_has_gpus(pods[0])))
        elif _has_gpus(pods[0]):
            checks.append(Check(part="GPUs", state="ok", detail=f"ready: {count}"))
        else:
            ready.append(count)
    if ready:
        checks.append(Check(part="pods", state="ok", detail=f"ready: {', '.join(ready)}"))
    return checks


def is_starting(release: Release, component: str) -> bool:
    pods = [pod for pod in release.pods if _component(pod) == component]
    return bool(pods) and not any(map(is_ready, pods))


def _worst(hitches: Sequence[Hitch | None]) -> Hitch | None:
    """A component that has a ready pod serves, even while more of them wait for a node."""
    found = [hitch for hitch in hitches if hitch]
    if None in hitches:
        found = [hitch for hitch in found if hitch.is_stuck and hitch.kind != "node"]
    return max(found, key=lambda hitch: hitch.is_stuck, default=None)


def _check_of(component: str, hitch: Hitch, *, has_gpus: bool) -> Check:
    part = "GPUs" if has_gpus else _PARTS.get(hitch.kind, "pods")
    detail = with_values(f"{component} {hitch.detail}")
    if has_gpus and hitch.kind == "node" and hitch.is_stuck:
        detail += f". {GPU_FIX}"
    return Check(part=part, state="failed" if hitch.is_stuck else "pending", detail=detail)


def _storage(release: Release, pods: Sequence[Json], now: datetime) -> Iterator[Check]:
    used = {
        volume["persistentVolumeClaim"]["claimName"]
        for pod in pods
        for volume in pod["spec"].get("volumes", ())
        if "persistentVolumeClaim" in volume
    }
    bound = []
    for claim in release.claims:
        if (name := claim["metadata"]["name"]) not in used:
            continue
        if hitch := hitch_of_claim(claim, _events(release, claim), now):
            yield _check_of(f"the claim {name}", hitch, has_gpus=False)
        else:
            bound.append(f"{name} ({claim['spec'].get('storageClassName') or 'no class'})")
    if bound:
        yield Check(part="storage", state="ok", detail=f"bound: {', '.join(bound)}")
    if not used:
        yield Check(part="storage", state="skipped", detail="not in use: no pod has a claim")


def _current(pods: Sequence[Json]) -> list[Json]:
    """The pods of each component's newest revision. An older one may hide a fault, or keep one."""
    live = [
        pod
        for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
        if pod["metadata"].get("ownerReferences")  # Helm's hooks have none.
        and "deletionTimestamp" not in pod["metadata"]
        and pod["status"].get("phase") not in ("Succeeded", "Failed")
    ]
    newest = {_component(pod): _owner(pod) for pod in live}
    return [pod for pod in live if _owner(pod) == newest[_component(pod)]]


def _refused_component(event: Json, release: str) -> str | None:
    owner = event["involvedObject"]
    name = owner["name"].rpartition("-")[0] if owner["kind"] == "ReplicaSet" else owner["name"]
    component = name.removeprefix(f"{release}-")
    is_ours = component in _FOR_AN_EPISODE or component.startswith("vllm-")
    return str(component) if is_ours and component != name else None


def _events(release: Release, item: Json) -> Sequence[Json]:
    return release.events.get(item["metadata"]["uid"], ())


def _component(pod: Json) -> str:
    return str(pod["metadata"]["labels"].get("app.kubernetes.io/component"))


def _owner(pod: Json) -> str:
    return str(pod["metadata"]["ownerReferences"][0]["name"])


def _has_gpus(pod: Json) -> bool:
    """A pool's GPUs are the only resource with a vendor's prefix that the chart asks for."""
    containers = pod["spec"]["containers"]
    return any("/" in key for c in containers for key in c.get("resources", {}).get("limits", ()))
