"""A desktop's pod. It meets the restricted Pod Security Standard, and holds no cluster token."""

import json
from collections.abc import Mapping

from kubernetes.utils.quantity import parse_quantity

from deskfarm.core.errors import DesktopLost
from deskfarm.core.limits import MIB
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.kubernetes import Json
from deskfarm.desktops.pod.config import PodConfig, Template
from deskfarm.desktops.pod.keys import Keys
from deskfarm.guest.init import memory, pod
from deskfarm.guest.init.changes import SHARED

LABELS = {"app.kubernetes.io/name": "deskfarm", "app.kubernetes.io/component": "desktop"}
NETWORK_LABEL = "deskfarm/network"
"""The chart's policies open the internet to pods where this is `granted`."""

_USER = 1000
_SEEDED_MB = 32
"""The image's own /home and /var, which share the agent's disk."""
_HEADROOM_MB = memory.HEADROOM // MIB
_INIT_LIMIT_MB = pod.INIT_MEMORY // MIB + _HEADROOM_MB
_QEMU_MB = 768
_SNAPSHOT_MB = 1024
_DISKS, _SNAPSHOTS = "/var/cache/deskfarm", "/var/cache/snapshots"


def manifest(name: str, spec: DesktopSpec, config: PodConfig, keys: Keys) -> Json:
    backend = spec.backend or "pod"
    offered = config.images.get(backend, {})
    if not (image := config.vm.qemu_image if spec.image_digest else offered.get(spec.image)):
        raise DesktopLost(
            f"desktop.image: add {spec.image} to the chart's desktops.{backend}.images"
        )
    template, contents = (config.vm, _vm) if backend == "vm" else (config.pod, _desktop)
    kvm_group = config.vm.kvm_group if backend == "vm" else 0
    common = {
        "image": image,
        "imagePullPolicy": config.pull_policy,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": _confined(read_only=True),
    }
    return {
        "metadata": {
            "name": name,
            "labels": {**LABELS, NETWORK_LABEL: "granted" if spec.network else "denied"},
        },
        "spec": {
            **template.placement,
            **contents(spec, config, keys, common),
            "hostname": "desktop",
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "dnsPolicy": "None",
            # Nothing listens on loopback, so without the network a look-up fails at once.
            "dnsConfig": {"nameservers": (spec.network and config.nameservers) or ["127.0.0.1"]},
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _USER,
                "runAsGroup": _USER,
                "supplementalGroups": [kvm_group] if kvm_group else [],
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        },
    }


def _desktop(spec: DesktopSpec, config: PodConfig, keys: Keys, common: Json) -> Json:
    def container(role: str, *options: str) -> Json:
        command = ["python3", "-I", "-m", "deskfarm_guest.init.pod", role, *options]
        small = _resources(Template(cpu="1m", memory="1Mi"), _INIT_LIMIT_MB)
        return {**common, "name": role, "command": command, "resources": small}

    def on_disk(*folders: str) -> list[Json]:
        return [{"name": "disk", "mountPath": f"/{path}", "subPath": path} for path in folders]

    seed = container("seed") | {"volumeMounts": [{"name": "disk", "mountPath": pod.DISK}]}
    screen = f"--width={spec.width}", f"--height={spec.height}"
    init = container("init", *screen, f"--memory={spec.memory_mb * MIB}") | {
        "env": _variables(keys.variables),
        # For graders, the init copies in what the agent has changed outside the shared folders.
        "securityContext": _confined(read_only=False),
        "resources": _resources(Template(cpu="50m", memory="96Mi"), _INIT_LIMIT_MB),
        "volumeMounts": [*on_disk(*SHARED), {"name": "own", "mountPath": pod.SCRATCH}],
    }
    guest = container("guest", f"--processes={spec.processes}") | {
        "securityContext": _confined(read_only=False),
        "resources": _resources(config.pod, spec.memory_mb + _HEADROOM_MB, spec.disk_mb),
        "volumeMounts": on_disk(*SHARED, pod.SHARED_MEMORY),
    }
    # In memory, a full disk is an error for the agent to see. Elsewhere it would evict the pod.
    disk = {"medium": "Memory", "sizeLimit": f"{spec.disk_mb + _SEEDED_MB}Mi"}
    return {
        "initContainers": [seed],
        "containers": [init, guest],
        "volumes": [{"name": "disk", "emptyDir": disk}, {"name": "own", "emptyDir": {}}],
    }


def _vm(spec: DesktopSpec, config: PodConfig, keys: Keys, common: Json) -> Json:
    template = config.vm
    resources = _resources(template, spec.memory_mb + _QEMU_MB)
    own_disks = {name: f"{_DISKS}/{path}" for name, path in template.own_disks.items()}
    variables = {
        "DESKFARM_DESKTOP_SPEC": spec.model_dump_json(),
        "DESKFARM_VM_IMAGES": json.dumps(own_disks),
        "DESKFARM_ASSET_CACHE": f"{_SNAPSHOTS}/assets",
        # Where KVM was requested, a silent fall back to emulation would only look like a hang.
        "DESKFARM_VM_ACCELERATOR": "kvm" if template.kvm_resource else "auto",
        **keys.variables,
    }
    if template.kvm_resource:
        resources["limits"][template.kvm_resource] = "1"
    volumes: list[Json] = [
        {"name": "tmp", "emptyDir": {"sizeLimit": f"{spec.disk_mb + _SNAPSHOT_MB}Mi"}}
    ]
    mounts: list[Json] = [{"name": "tmp", "mountPath": "/tmp"}]
    claims = (
        ("disks", template.disks_claim, _DISKS, True),
        ("snapshots", template.snapshots_claim, _SNAPSHOTS, False),
    )
    for name, claim, path, read_only in claims:
        if claim:
            source = {"claimName": claim, "readOnly": read_only}
            volumes.append({"name": name, "persistentVolumeClaim": source})
            mounts.append({"name": name, "mountPath": path, "readOnly": read_only})
    if template.snapshots_claim:
        variables["DESKFARM_VM_SNAPSHOTS"] = _SNAPSHOTS
    elif spec.image_digest:
        volumes.append({"name": "assets", "emptyDir": {}})
        mounts.append({"name": "assets", "mountPath": _SNAPSHOTS})
    machine = {
        **common,
        "name": "vm",
        "args": ["python", "-m", "deskfarm.desktops.vm"],
        "env": _variables(variables),
        "resources": resources,
        "volumeMounts": mounts,
    }
    return {"containers": [machine], "volumes": volumes}


def _confined(*, read_only: bool) -> Json:
    return {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": read_only,
    }


def _resources(template: Template, memory_mb: int, disk_mb: int | None = None) -> Json:
    # A run may set a limit below the operator's request, which Kubernetes would refuse.
    wanted = int(parse_quantity(template.memory))  # type: ignore[no-untyped-call]
    requests = {"cpu": template.cpu, "memory": str(min(wanted, memory_mb * MIB))}
    limits = {"memory": f"{memory_mb}Mi"}
    if disk_mb:
        requests["ephemeral-storage"], limits["ephemeral-storage"] = "64Mi", f"{disk_mb}Mi"
    return {"requests": requests, "limits": limits}


def _variables(values: Mapping[str, str]) -> list[Json]:
    return [{"name": name, "value": value} for name, value in values.items()]
