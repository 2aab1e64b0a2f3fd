"""Runs jobs as Kubernetes Jobs. Kubernetes replaces a lost pod, and the new one resumes."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import ValidationError

from deskfarm.core.errors import BadInput, FarmFault, Outage
from deskfarm.core.jobs import ClusterRequest, Launch, State
from deskfarm.core.model import explain
from deskfarm.core.settings import Settings
from deskfarm.scheduler.jobs.manifest import (
    COMPONENT,
    JOB_ANNOTATION,
    ClusterJobs,
    Json,
    job_for,
    name_of,
    secret_for,
)
from deskfarm.scheduler.users import token_for

if TYPE_CHECKING:
    from deskfarm.desktops.kubernetes import Api

_OWNER = "batch.kubernetes.io/job-name"
_OVERDUE = timedelta(seconds=30)
"""How long after its grace period a live node may take to report that a deleted pod has ended."""
_MORE_MEMORY = (
    ". It ran out of memory: raise the job's `resources` under the chart's jobs.trainer or "
    "jobs.light, or for a trainer set fewer learner.processes"
)


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        try:
            self._given = ClusterJobs.model_validate(settings.jobs) if settings.jobs else None
        except ValidationError as error:
            raise BadInput(f"DESKFARM_JOBS: {explain(error)}") from error

    def check(self, needs: ClusterRequest) -> None:
        profile = self._config.profiles.get(needs.profile)
        if profile is None:
            raise BadInput(f"--cluster: the chart's jobs.{needs.profile}.enabled is false")
        if needs.gpus and needs.gpus > profile.max_gpus:
            raise BadInput(
                f"--gpus {needs.gpus}: the chart's jobs.{needs.profile}.maxGpus is "
                f"{profile.max_gpus}"
            )

    def start(self, job: str, launch: Launch) -> None:
        try:
            created = self._api.create("jobs", job_for(job, launch, self._config))
            if created := created or self._api.get("jobs", name_of(job, launch)):
                token = token_for(job, launch, self._settings)
                self._api.create("secrets", secret_for(created, token))
        except Outage:
            raise
        except FarmFault as refusal:
            raise BadInput(f"--cluster: {refusal}") from refusal

    def remove(self, job: str, launch: Launch) -> None:
        if self._given:
            self._api.delete("jobs", name_of(job, launch))

    def state(self, job: str, launch: Launch) -> tuple[State, str]:
        """The state of a launched job that no pod holds, and the reason for it."""
        if not self._given:
            return "interrupted", "it was started on a cluster that is not this farm's"
        name = name_of(job, launch)
        try:
            pods, found = self._api.find("pods", f"{_OWNER}={name}"), self._api.get("jobs", name)
            has_pod = any(map(_is_unfinished, pods))
            events = self._api.events_of(found) if found and not has_pod else []
            return state_of(found, pods, events)
        except FarmFault as fault:
            return "pending", str(fault)

    def stranded(self) -> set[tuple[str, str]]:
        """The jobs whose pod was deleted on a node that does not answer, with their Jobs' names.

        A Job with a failure policy waits for the node to report that pod's end, however long.
        """
        pods = self._api.find("pods", f"{COMPONENT}=job") if self._given else []
        overdue = datetime.now(UTC) - _OVERDUE
        return {
            (about["annotations"][JOB_ANNOTATION], about["labels"][_OWNER])
            for about in (pod["metadata"] for pod in pods if _is_unfinished(pod))
            if (due := about.get("deletionTimestamp")) and datetime.fromisoformat(due) < overdue
        }

    @property
    def _config(self) -> ClusterJobs:
        if self._given is None:
            raise BadInput(
                "--cluster: this farm runs no cluster Jobs. Set DESKFARM_URL to one whose chart "
                "enables jobs.light or jobs.trainer, or use -d to run in the background here"
            )
        return self._given

    @cached_property
    def _api(self) -> "Api":
        # Only a cluster pays for importing Kubernetes' client.
        from deskfarm.desktops.kubernetes import Api

        return Api.connect(self._config.namespace)


def state_of(
    job: Json | None, pods: Sequence[Json], events: Sequence[Json] = ()
) -> tuple[State, str]:
    if job is None:
        return "interrupted", "its Kubernetes Job was deleted"
    last = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)
    cause = next(_problems(last["status"]), None) if last else None
    for condition in job.get("status", {}).get("conditions", ()):
        if condition["type"] in ("Failed", "FailureTarget") and condition["status"] == "True":
            return "failed", f"Kubernetes gave it up: {cause or condition.get('message')}"
    if refusals := [event for event in events if event.get("reason") == "FailedCreate"]:
        latest = max(refusals, key=lambda event: event.get("lastTimestamp") or "")
        if not last or (latest.get("lastTimestamp") or "") >= last["metadata"]["creationTimestamp"]:
            cause = f"Kubernetes refuses its pod: {latest['message']}"
    return "pending", cause or ("its pod is starting" if last else "it has no pod yet")


def _is_unfinished(pod: Json) -> bool:
    return pod["status"].get("phase") not in ("Succeeded", "Failed")


def _problems(status: Json) -> Iterator[str]:
    if status.get("phase") == "Failed" and status.get("reason"):  # Its node evicted or refused it.
        yield f"its last pod ended ({status['reason']}) {status.get('message', '')}".rstrip()
    containers = status.get("containerStatuses", ())
    is_running = any("running" in container["state"] for container in containers)
    for condition in status.get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            yield f"its pod cannot be scheduled: {condition.get('message')}"
        # With no readiness probe, only the loss of its node makes a running pod unready.
        if condition["type"] == "Ready" and condition["status"] == "False" and is_running:
            yield "its pod's node does not answer. If that lasts, the job resumes on another"
    for container in containers:
        if (waiting := container["state"].get("waiting", {})).get("message"):
            yield f"its pod cannot start: {waiting['message']}"
        if ended := container["state"].get("terminated"):
            last_line = ended.get("message", "").strip().rpartition("\n")[2]
            how = f"{ended.get('reason')}, status {ended['exitCode']}"
            remedy = _MORE_MEMORY if ended.get("reason") == "OOMKilled" else ""
            yield f"its last pod ended ({how}) {last_line}".rstrip() + remedy
