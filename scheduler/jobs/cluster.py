"""Runs jobs as Kubernetes Jobs. Kubernetes replaces a lost pod, and the new one resumes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import ValidationError

from deskfarm.core.errors import BadInput, FarmFault, Outage
from deskfarm.core.jobs import ClusterRequest, Launch, State
from deskfarm.core.model import explain
from deskfarm.core.settings import Settings
from deskfarm.scheduler.jobs.manifest import ClusterJobs, Json, job_for, name_of, secret_for
from deskfarm.scheduler.users import token_for

if TYPE_CHECKING:
    from deskfarm.desktops.kubernetes import Api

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
            pods = self._api.find("pods", f"batch.kubernetes.io/job-name={name}")
            return state_of(self._api.get("jobs", name), pods)
        except FarmFault as fault:
            return "pending", str(fault)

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


def state_of(job: Json | None, pods: Sequence[Json]) -> tuple[State, str]:
    if job is None:
        return "interrupted", "its Kubernetes Job was deleted"
    last = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)
    cause = next(_problems(last["status"]), None) if last else None
    for condition in job.get("status", {}).get("conditions", ()):
        if condition["type"] in ("Failed", "FailureTarget") and condition["status"] == "True":
            return "failed", f"Kubernetes gave it up: {cause or condition.get('message')}"
    return "pending", cause or ("its pod is starting" if last else "it has no pod yet")


def _problems(status: Json) -> Iterator[str]:
    for condition in status.get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            yield f"its pod cannot be scheduled: {condition.get('message')}"
    for container in status.get("containerStatuses", ()):
        if (waiting := container["state"].get("waiting", {})).get("message"):
            yield f"its pod cannot start: {waiting['message']}"
        if ended := container["state"].get("terminated"):
            last_line = ended.get("message", "").strip().rpartition("\n")[2]
            how = f"{ended.get('reason')}, status {ended['exitCode']}"
            remedy = _MORE_MEMORY if ended.get("reason") == "OOMKilled" else ""
            yield f"its last pod ended ({how}) {last_line}".rstrip() + remedy
