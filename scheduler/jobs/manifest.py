"""The Kubernetes objects of one launch. A user supplies only the job's name and a GPU count."""

import re
import signal
from typing import Any

from pydantic import Field, JsonValue

from deskfarm.core.jobs import INTERRUPTED_EXIT, POD_CACHE, Launch
from deskfarm.core.model import Model

Json = dict[str, Any]

COMPONENT = "app.kubernetes.io/component"
JOB_ANNOTATION = "deskfarm/job"

_KEPT_SECONDS = 7 * 24 * 3600
"""How long an ended Job stays, for its pods' logs."""


class Scratch(Model):
    """A volume that lasts as long as its pod."""

    size: str
    class_name: str = ""


class Profile(Model):
    image: str
    gpus: int = Field(0, ge=0)
    max_gpus: int = Field(0, ge=0)
    resources: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    memory_per_gpu: str | None = None
    scratch: Scratch | None = None
    """What holds the pod's `/tmp`, in place of its node's disk."""
    placement: dict[str, JsonValue] = Field(default_factory=dict)
    """Fields of the pod's spec, such as `nodeSelector` and `imagePullSecrets`."""


class ClusterJobs(Model):
    """What the operator decides. The chart writes it from its `jobs` values."""

    namespace: str
    url: str
    """The scheduler's URL, as a pod reaches it."""
    profiles: dict[str, Profile]
    pull_policy: str = "IfNotPresent"
    gpu_resource: str = "nvidia.com/gpu"
    restarts: int = Field(6, ge=0)
    env: list[dict[str, JsonValue]] = Field(default_factory=list)
    cache_claim: str = ""


def name_of(job: str, launch: Launch) -> str:
    """A DNS label, with room for what Kubernetes adds for each pod."""
    words = re.findall(r"[a-z0-9]+", job[:40].lower())
    return "-".join([*words, launch.id])


def job_for(job: str, launch: Launch, config: ClusterJobs) -> Json:
    labels = {"app.kubernetes.io/name": "deskfarm", COMPONENT: "job"}
    about = {"labels": labels, "annotations": {JOB_ANNOTATION: job}}
    told_to_stop = [INTERRUPTED_EXIT, 128 + signal.SIGTERM]
    rules = [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
        {"action": "Ignore", "onExitCodes": {"operator": "In", "values": told_to_stop}},
        # The job itself has said that it failed, and would fail again.
        {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1, 2]}},
    ]
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name_of(job, launch), **about},
        "spec": {
            "backoffLimit": config.restarts,
            "podFailurePolicy": {"rules": rules},
            "ttlSecondsAfterFinished": _KEPT_SECONDS,
            "template": {"metadata": about, "spec": _pod(job, launch, config)},
        },
    }


def secret_for(created: Json, token: str) -> Json:
    """The Secret with the pods' token. The Job owns it, so it is deleted with the Job."""
    owner = {key: created["metadata"][key] for key in ("name", "uid")}
    owners = [{"apiVersion": "batch/v1", "kind": "Job", **owner}]
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": owner["name"], "ownerReferences": owners},
        "stringData": {"token": token},
    }


def _pod(job: str, launch: Launch, config: ClusterJobs) -> Json:
    profile = config.profiles[launch.profile]
    gpus = profile.gpus if launch.gpus is None else launch.gpus
    token = {"secretKeyRef": {"name": name_of(job, launch), "key": "token"}}
    claim = {"persistentVolumeClaim": {"claimName": config.cache_claim}}
    container = {
        "name": "job",
        "image": profile.image,
        "imagePullPolicy": config.pull_policy,
        "args": ["python", "-m", "deskfarm.cli.jobs.pod", job],
        "env": [
            {"name": "DESKFARM_URL", "value": config.url},
            {"name": "DESKFARM_TOKEN", "valueFrom": token},
            {"name": "HF_HOME", "value": f"{POD_CACHE}/huggingface"},
            *config.env,
        ],
        "resources": _resources(profile, gpus, config.gpu_resource),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "tmp", "mountPath": "/tmp"},
            {"name": "cache", "mountPath": POD_CACHE},
            {"name": "shm", "mountPath": "/dev/shm"},
        ],
    }
    return {
        **profile.placement,
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 1000,
            "runAsGroup": 1000,
            "fsGroup": 1000,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [
            {"name": "tmp", **_scratch_volume(profile.scratch)},
            {"name": "cache", **(claim if config.cache_claim else {"emptyDir": {}})},
            # Training processes talk through it, and a container's own holds 64 MiB.
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
        ],
    }


def _resources(profile: Profile, gpus: int, gpu_resource: str) -> Json:
    """A pod that uses more memory than it requests is the first that its node evicts."""
    requests, limits = (dict(profile.resources.get(key, {})) for key in ("requests", "limits"))
    if gpus:
        limits[gpu_resource] = gpus
    if gpus > 1 and profile.memory_per_gpu:
        memory = gpus * _bytes(profile.memory_per_gpu)
        memory = min(memory, _bytes(limits.get("memory", memory)))
        if memory > _bytes((limits | requests).get("memory", 0)):
            requests["memory"] = str(memory)
    return {**profile.resources, "requests": requests, "limits": limits}


def _bytes(quantity: JsonValue) -> int:
    from kubernetes.utils import parse_quantity  # Only a cluster pays for importing it.

    return int(parse_quantity(quantity))  # type: ignore[no-untyped-call]


def _scratch_volume(scratch: Scratch | None) -> Json:
    if scratch is None:
        return {"emptyDir": {}}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": scratch.size}}}
    named = {"storageClassName": scratch.class_name} if scratch.class_name else {}
    return {"ephemeral": {"volumeClaimTemplate": {"spec": claim | named}}}
