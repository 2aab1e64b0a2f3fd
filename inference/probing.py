"""Checking a policy's settings against its server, before any desktop starts."""

from contextlib import closing

import httpx

from deskfarm.core.errors import BadInput, PolicyFailed, Unparseable
from deskfarm.core.spec import PolicySpec
from deskfarm.inference import providers
from deskfarm.inference.api_errors import ApiError, is_bad_key
from deskfarm.inference.connection import Connection, Endpoint
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import AddressRefused, Egress

_SECONDS = 20


def probe(spec: PolicySpec, key: str | None, egress: Egress | None = None) -> None:
    """Raises `BadInput` if no episode could get a reply. It generates no token."""
    if not spec.is_model:
        return
    provider = providers.load(spec.kind)
    if reserved := [name for name in provider.reserved_fields if name in spec.extra_body]:
        raise BadInput(f"policy.extra_body: {reserved[0]} is the farm's to set: remove it")
    if spec.url is None and spec.kind == "vllm":
        return  # The farm has yet to start this server, or to find a replica that is ready.
    if spec.url is None:
        raise BadInput(f"policy.kind={spec.kind} needs policy.url, the address of its server")
    try:
        endpoint = Endpoint.of(spec.url, key, egress, key_header=provider.key_header)
        timeout = min(spec.timeout, _SECONDS)
        connection = Connection(endpoint, timeout=timeout, cancel_token=CancelToken())
    except ValueError as error:
        raise BadInput(str(error)) from None
    try:
        with closing(connection), connection.exchange():
            provider.probe(spec, connection)
    except ApiError as error:
        raise BadInput(f"policy.url: {spec.url} {_explain(error, endpoint, provider)}") from None
    except (AddressRefused, Unparseable, PolicyFailed) as error:
        raise BadInput(f"policy.url: {error}") from None
    except (httpx.RequestError, OSError) as error:
        cause = "timed out" if isinstance(error, TimeoutError) else endpoint.quote(error)
        raise BadInput(
            f"policy.url: {spec.url} cannot be reached ({cause}): "
            "start the server, or correct the URL"
        ) from None


def _explain(error: ApiError, endpoint: Endpoint, provider: providers.Provider) -> str:
    if is_bad_key(error.status, error.message):
        by_variable = f"set {provider.key_variable}, or " if provider.key_variable else ""
        return (
            f"{'refused the key' if endpoint.key else 'needs a key'} ({error.status}): "
            f"{by_variable}name a credential with policy.credential"
        )
    return f"answered {error.status} ({endpoint.quote(error.message)}): check it and policy.kind"
