"""Asks Kubernetes what the checks need, and keeps the probes' pods while someone asks."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from deskfarm.core.errors import FarmFault, Outage
from deskfarm.core.settings import Settings
from deskfarm.desktops.kubernetes import Api, cause_in, quota_in
from deskfarm.desktops.sample_pods import sample_pods
from deskfarm.protocol.checks import Check
from deskfarm.scheduler.doctor.probes import Probe, check_probe, desktop_probes, job_probes
from deskfarm.scheduler.doctor.quota import check_quota
from deskfarm.scheduler.doctor.release import (
    NAMESPACE_FILE,
    Release,
    node_seconds,
    read_release,
)
from deskfarm.scheduler.jobs.manifest import ClusterJobs

_UNASKED_SECONDS = 30
"""Probes are deleted this long after the last request, so a client that dies leaves none."""
_ABANDONED_SECONDS = 60


class ClusterChecks:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._samples = settings, sample_pods("doctor-quota", settings)
        self._jobs = ClusterJobs.model_validate(settings.jobs) if settings.jobs else None
        self._api = cache(Api.connect)
        self._started: set[tuple[str, str]] = set()
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    def release(self) -> Release:
        return read_release(self._api(NAMESPACE_FILE.read_text()), self._settings.farm)

    def quota(self, *, is_busy: bool) -> Iterator[Check]:
        for sample in (sample for sample in self._samples if sample.number == 0):
            api, refusal = self._api(sample.namespace), None
            try:
                api.create("pods", sample.pod, dry_run=True)
            except Outage:
                raise
            except FarmFault as fault:
                refusal = str(fault)
            yield check_quota(api.find("resourcequotas"), refusal, is_busy=is_busy)

    def probes(self, image: str | None, *, is_busy: bool) -> Iterator[Check]:
        only = (self._settings.backends[0], image) if image else None
        seconds = node_seconds(for_episode=bool(image))
        for probe in desktop_probes(self._samples, only):
            yield self._try(probe, seconds, is_busy=is_busy)
        if self._jobs and not image:
            pods = self._api(self._jobs.namespace).find("pods", "app.kubernetes.io/component=job")
            limits = [
                pod["spec"]["containers"][0]["resources"].get("limits", {})
                for pod in pods
                if pod["status"].get("phase") == "Running"
            ]
            holds_gpus = any(self._jobs.gpu_resource in each for each in limits)
            for probe in job_probes(self._jobs):
                yield self._try(probe, seconds, is_busy=holds_gpus)
        kvm = [each.kvm_resource for each in self._samples if each.kvm_resource is not None]
        if not kvm:
            yield Check(part="KVM", state="skipped", detail="not in use: this farm offers no VMs")
        elif not any(kvm):
            detail = "not in use, so VMs are emulated and slow: set desktops.vm.kvmResource"
            yield Check(part="KVM", state="skipped", detail=detail)

    def _try(self, probe: Probe, seconds: float, *, is_busy: bool) -> Check:
        api, now = self._api(probe.namespace), datetime.now(UTC)
        is_new = self._keep(probe)
        pod = api.get("pods", probe.name)
        if pod and is_new:
            age = now - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
            if age.total_seconds() > _ABANDONED_SECONDS:  # Its scheduler died before its timer.
                api.delete("pods", probe.name)
                pod = None
        if pod is None:
            try:
                api.create("pods", probe.pod)
            except Outage:
                raise
            except FarmFault as refusal:
                return _refused(probe, str(refusal))
        if pod is None or "deletionTimestamp" in pod["metadata"]:
            return Check(part=probe.part, state="pending", detail=f"{probe.subject} is being tried")
        events = api.events_of(pod)
        return check_probe(probe, pod, events, now, node_seconds=seconds, is_busy=is_busy)

    def _keep(self, probe: Probe) -> bool:
        """Put off deleting the probes. Returns whether this one is new to this scheduler."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(_UNASKED_SECONDS, self._delete_probes)
            self._timer.daemon = True
            self._timer.start()
            is_new = (probe.namespace, probe.name) not in self._started
            self._started.add((probe.namespace, probe.name))
            return is_new

    def _delete_probes(self) -> None:
        with self._lock:
            started, self._started = self._started, set()
        for namespace, name in started:
            with suppress(FarmFault):
                self._api(namespace).delete("pods", name)


def _refused(probe: Probe, refusal: str) -> Check:
    cause = cause_in(refusal)
    if quota_in(refusal) == "full":
        detail = f"not checked: a quota leaves no room to try {probe.subject}"
        return Check(part=probe.part, state="skipped", detail=detail)
    fix = f"Change that rule for the namespace {probe.namespace}, or the chart's values for the pod"
    return Check(part=probe.part, state="failed", detail=f"{probe.subject}: {cause}. {fix}")
