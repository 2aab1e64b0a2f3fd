"""Kubernetes' API for one namespace, in plain JSON. The client's own models are slow to build."""

import json
from typing import Any, Literal, Self

import urllib3
from kubernetes import client, config

from deskfarm.core.errors import BadInput, FarmFault, Outage

Json = dict[str, Any]
Kind = Literal[
    "pods", "secrets", "jobs", "leases", "events", "persistentvolumeclaims", "resourcequotas"
]

_GROUPS = {
    "pods": "/api/v1",
    "secrets": "/api/v1",
    "events": "/api/v1",
    "persistentvolumeclaims": "/api/v1",
    "resourcequotas": "/api/v1",
    "jobs": "/apis/batch/v1",
    "leases": "/apis/coordination.k8s.io/v1",
}
_SECONDS = 20
_CONNECTIONS = 64


class Api:
    """Calls raise `Outage` for what may pass with time, and `FarmFault` for any other refusal."""

    def __init__(self, configuration: client.Configuration, namespace: str) -> None:
        configuration.connection_pool_maxsize = _CONNECTIONS
        configuration.retries = 1  # For a kept connection that the server has closed.
        self._client = client.ApiClient(configuration)
        self._namespace = namespace

    @classmethod
    def connect(cls, namespace: str) -> Self:
        """As the pod's service account, or else by the user's kubeconfig."""
        configuration = client.Configuration()
        for load in (config.load_incluster_config, config.load_kube_config):
            try:
                load(client_configuration=configuration)
            except config.ConfigException:
                continue
            return cls(configuration, namespace)
        raise BadInput(f"the farm is to use the namespace {namespace}, but no cluster is set up")

    def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json | None:
        """None if the name is taken, as it is when an earlier try's reply was lost."""
        query = [("dryRun", "All")] if dry_run else None
        return self._call("POST", kind, body=body, query=query, harmless=409)

    def get(self, kind: Kind, name: str) -> Json | None:
        return self._call("GET", kind, name)

    def patch(self, kind: Kind, name: str, changes: Json) -> Json | None:
        return self._call("PATCH", kind, name, changes)

    def delete(self, kind: Kind, name: str) -> None:
        self._call("DELETE", kind, name, {"propagationPolicy": "Background"})

    def find(self, kind: Kind, selector: str = "", *, fields: str = "") -> list[Json]:
        selectors = {"labelSelector": selector, "fieldSelector": fields}
        found = self._call("GET", kind, query=[item for item in selectors.items() if item[1]])
        return list(found["items"]) if found else []

    def events_of(self, item: Json) -> list[Json]:
        return self.find("events", fields=f"involvedObject.uid={item['metadata']['uid']}")

    @staticmethod
    def refusal(status: int, body: bytes) -> FarmFault:
        if status in (401, 409, 429) or status >= 500:
            return Outage(f"the Kubernetes API is not serving: {message_in(status, body)}")
        return FarmFault(f"Kubernetes refused: {message_in(status, body)}")

    def _call(
        self,
        method: str,
        kind: Kind,
        name: str = "",
        body: Json | None = None,
        *,
        query: list[tuple[str, str]] | None = None,
        harmless: int = 404,
    ) -> Json | None:
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = self._client.param_serialize(
            method,
            f"{_GROUPS[kind]}/namespaces/{self._namespace}/{kind}/{name}".rstrip("/"),
            query_params=query,
            header_params={"Accept": "application/json", "Content-Type": content},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            reply = self._client.call_api(*request, _request_timeout=_SECONDS)
            data = reply.read()  # type: ignore[no-untyped-call]
        except (urllib3.exceptions.HTTPError, client.ApiException) as error:
            reason = getattr(error, "reason", None) or error
            raise Outage(f"the Kubernetes API cannot be reached: {reason}") from error
        if reply.status == harmless:
            return None
        if reply.status >= 300:
            raise self.refusal(reply.status, data)
        return dict(json.loads(data))


def containers_of(pod: Json) -> list[Json]:
    """Their statuses, the init containers' first."""
    status = pod["status"]
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def condition_of(pod: Json, name: str) -> Json:
    return next((c for c in pod["status"].get("conditions", ()) if c["type"] == name), {})


def cause_in(refusal: str) -> str:
    """Without the pod's name, many refusals for one cause read alike."""
    return refusal.partition(" is forbidden: ")[2] or refusal


def quota_in(refusal: str) -> Literal["full", "uncounted"] | None:
    """A quota admits nothing until its controller has first counted what is in use."""
    if "exceeded quota" in refusal:
        return "full"
    return "uncounted" if "status unknown for quota" in refusal else None


def message_in(status: int, body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return f"status {status}"
