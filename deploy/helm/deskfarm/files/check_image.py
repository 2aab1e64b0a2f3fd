"""Fails if the release's pods cannot pull the farm's image, and says why.

A hook of that image could only hang, so this runs in a plain Python's, on the standard library.
"""

import json
import os
import ssl
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

Json = dict[str, Any]

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PULL_SECONDS = 40
SECONDS = 900
FIX = (
    "Check that the image was pushed, and the chart's global.registry, global.tag and "
    "global.imagePullSecrets"
)


def obstacle(pod: Json, container: Json, events: list[Json], now: datetime) -> str | None:
    """Why a container will never get its image. scheduler/doctor/statuses.py decides alike."""
    waiting = container["state"].get("waiting", {})
    if waiting.get("reason") in ("ErrImageNeverPull", "InvalidImageName"):
        return str(waiting["message"])
    if waiting.get("reason") not in ("ErrImagePull", "ImagePullBackOff"):
        return None

    def since(moment: str) -> float:
        return (now - datetime.fromisoformat(moment)).total_seconds()

    failures = [e for e in events if e.get("message", "").startswith("Failed to pull image")]
    if not failures:  # Events expire.
        is_old = since(pod["metadata"]["creationTimestamp"]) > 3 * PULL_SECONDS
        return str(waiting.get("message")) if is_old else None
    last = max(failures, key=lambda event: event["lastTimestamp"])
    tries = sum(failure.get("count", 1) for failure in failures)
    # The status keeps its last error for as long as the next pull takes.
    is_pulling = any(
        event.get("reason") == "Pulling" and event["lastTimestamp"] > last["lastTimestamp"]
        for event in events
    )
    has_lasted = max(since(failure["firstTimestamp"]) for failure in failures) >= PULL_SECONDS
    is_stuck = has_lasted and tries >= (4 if is_pulling else 2)
    return str(last["message"].partition('": ')[2]) if is_stuck else None


def witnesses(image: str, pods: list[Json]) -> list[Json]:
    """Each component's newest pod with the image. An older one may lack a new pull secret.

    A hook's pod may be left from an earlier failure, so it counts only if no other has the image.
    """
    having = [p for p in pods if names_with(image, p) and "deletionTimestamp" not in p["metadata"]]
    having = [pod for pod in having if pod["metadata"].get("ownerReferences")] or having
    having.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
    return list(
        {p["metadata"]["labels"]["app.kubernetes.io/component"]: p for p in having}.values()
    )


def names_with(image: str, pod: Json) -> set[str]:
    containers = [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]
    return {container["name"] for container in containers if container["image"] == image}


def containers_with(image: str, pod: Json) -> list[Json]:
    status, names = pod["status"], names_with(image, pod)
    known = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    return [container for container in known if container["name"] in names]


def find(kind: str, **query: str) -> list[Json]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    namespace, token = ((ACCOUNT / name).read_text() for name in ("namespace", "token"))
    request = Request(
        f"{server}/api/v1/namespaces/{namespace}/{kind}?{urlencode(query)}",
        headers={"Authorization": f"Bearer {token}"},
    )
    tls = HTTPSHandler(context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt"))
    with build_opener(ProxyHandler({}), tls).open(request, timeout=10) as reply:
        return list(json.load(reply)["items"])


def is_pulled(image: str, release: str) -> bool:
    """Exits if it cannot be."""
    has_it = is_refused = False
    for pod in witnesses(
        image, find("pods", labelSelector=f"app.kubernetes.io/instance={release}")
    ):
        for container in containers_with(image, pod):
            reason = container["state"].get("waiting", {}).get("reason", "")
            has_it |= bool(container.get("imageID")) or reason.startswith("CreateContainer")
            if "Image" in reason:
                is_refused = True
                about = f"involvedObject.uid={pod['metadata']['uid']}"
                events = find("events", fieldSelector=about)
                if cause := obstacle(pod, container, events, datetime.now(UTC)):
                    sys.exit(f"deskfarm: the cluster cannot pull {image}: {cause}. {FIX}")
    return has_it and not is_refused


def main(image: str, release: str) -> str:
    """What cannot be found out is left to the hooks that follow."""
    deadline, errors = time.monotonic() + SECONDS, 0
    while time.monotonic() < deadline:
        try:
            if is_pulled(image, release):
                return f"The cluster has {image}."
        except OSError as error:
            if (errors := errors + 1) == 3:
                return f"Kubernetes could not be asked about {image}: {error}"
        time.sleep(2)
    return f"No pod has {image} yet."


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
