"""Short-lived pods that try an image, KVM or a GPU where desktops and jobs would. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from deskfarm.core.jobs import Launch
from deskfarm.desktops.kubernetes import Json
from deskfarm.desktops.sample_pods import SamplePod
from deskfarm.protocol.checks import Check
from deskfarm.scheduler.doctor.release import GPU_FIX
from deskfarm.scheduler.doctor.statuses import hitch_of_pod
from deskfarm.scheduler.jobs.manifest import ClusterJobs, job_for

_LIFE_SECONDS = 900

_OPEN_KVM = """
import fcntl, os, sys
KVM_CREATE_VM = 0xAE01
try:
    fcntl.ioctl(os.open("/dev/kvm", os.O_RDWR), KVM_CREATE_VM, 0)
except OSError as error:
    sys.exit(f"deskfarm: /dev/kvm: {error.strerror}")
"""
_OPEN_GPU = """
import ctypes, sys
try:
    status = ctypes.CDLL("libcuda.so.1").cuInit(0)
except OSError as error:
    sys.exit(f"deskfarm: the GPU's driver is not in the pod: {error}")
sys.exit(f"deskfarm: the GPU's driver gives CUDA error {status}" if status else 0)
"""
_FIXES = {
    "KVM": (
        "KVM needs nodes that have it (bare metal, or nested virtualisation), a device plugin that "
        "offers desktops.vm.kvmResource, and the group of /dev/kvm in desktops.vm.kvmGroup"
    ),
    "GPUs": f"{GPU_FIX}. Some clusters also need jobs.trainer.runtimeClassName=nvidia",
}


@dataclass(frozen=True)
class Probe:
    part: str
    subject: str
    """What the pod stands in for."""
    namespace: str
    pod: Json

    @property
    def name(self) -> str:
        """The chart lets the scheduler read and delete pods only by these names."""
        return str(self.pod["metadata"]["name"])


def desktop_probes(samples: Sequence[SamplePod], only: tuple[str, str] | None) -> Iterator[Probe]:
    """One for each image, or `only` for that backend and image. One more opens /dev/kvm."""
    for sample in samples:
        if only not in (None, (sample.backend, sample.image)):
            continue
        spec, subject = sample.pod["spec"], f"desktop={sample.backend} desktop.image={sample.image}"
        pod = _pod(f"doctor-{sample.backend}-{sample.number}", spec)
        yield Probe("images", subject, sample.namespace, pod)
        if sample.kvm_resource and (only or sample.number == 0):
            pod = _pod("doctor-kvm", spec, _OPEN_KVM, sample.kvm_resource)
            yield Probe("KVM", "a VM's pod", sample.namespace, pod)


def job_probes(config: ClusterJobs) -> Iterator[Probe]:
    for name, profile in config.profiles.items():
        spec = job_for("doctor", Launch(profile=name), config)["spec"]["template"]["spec"]
        # A trainer's scratch volume would take long to make, and costs money.
        spec = {key: value for key, value in spec.items() if key != "volumes"}
        if profile.gpus:
            pod = _pod(f"doctor-{name}", spec, _OPEN_GPU, config.gpu_resource)
        else:
            pod = _pod(f"doctor-{name}", spec)
        yield Probe("GPUs" if profile.gpus else "images", f"jobs.{name}", config.namespace, pod)


def check_probe(
    probe: Probe,
    pod: Json,
    events: Sequence[Json],
    now: datetime,
    *,
    node_seconds: float,
    is_busy: bool,
) -> Check:
    """`is_busy` says that the farm's own work holds some of what the probe asks for."""
    if pod["status"].get("phase") == "Succeeded":
        done = {"KVM": "can use /dev/kvm", "GPUs": "gets a GPU whose driver works"}
        said = done.get(probe.part, f"runs {pod['spec']['containers'][0]['image']}")
        return Check(part=probe.part, state="ok", detail=f"{probe.subject} {said}")
    hitch = hitch_of_pod(pod, events, now, node_seconds=node_seconds)
    if hitch is None:
        return Check(part=probe.part, state="pending", detail=f"{probe.subject} is being tried")
    detail = f"{probe.subject} {hitch.detail}"
    if is_busy and hitch.kind == "node" and any(w in detail for w in ("Insufficient", "Too many")):
        detail = f"not checked: the farm's own work leaves no room to try {probe.subject}"
        return Check(part=probe.part, state="skipped", detail=detail)
    if not hitch.is_stuck:
        return Check(part=probe.part, state="pending", detail=detail)
    if hitch.kind in ("node", "crash") and probe.part in _FIXES:
        detail += f". {_FIXES[probe.part]}"
    return Check(part=probe.part, state="failed", detail=detail)


def _pod(name: str, spec: Json, script: str | None = None, device: str | None = None) -> Json:
    """It goes where a pod of `spec` would, but asks for so little that a busy farm has room."""
    kept = ("image", "imagePullPolicy", "securityContext", "terminationMessagePolicy")
    container = {key: spec["containers"][0][key] for key in kept} | {
        "name": "probe",
        "command": ["python3", "-c", script] if script else ["true"],
        "resources": {
            "requests": {"cpu": "1m", "memory": "16Mi"},
            "limits": {"memory": "512Mi"} | ({device: "1"} if device else {}),
        },
    }
    labels = {"app.kubernetes.io/name": "deskfarm", "app.kubernetes.io/component": "doctor"}
    changes = {"initContainers": [], "containers": [container]}
    return {
        "metadata": {"name": name, "labels": labels},
        "spec": spec | changes | {"activeDeadlineSeconds": _LIFE_SECONDS},
    }
