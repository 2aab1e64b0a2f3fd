"""Checking a policy's settings against its server, before any desktop starts."""

import re

import httpx

from deskfarm.core.errors import BadInput
from deskfarm.core.spec import PolicySpec
from deskfarm.inference.endpoint import Endpoint
from deskfarm.inference.requests import RESERVED
from deskfarm.inference.responses import dig, read_complaint, read_json
from deskfarm.runtime.egress import AddressRefused, Egress

_SECONDS = 20
_LISTED = 20


def probe(spec: PolicySpec, key: str | None, egress: Egress | None = None) -> None:
    """Raises `BadInput` if no episode could get a reply. It generates no token."""
    if not spec.is_model:
        return
    if reserved := [name for name in RESERVED if name in spec.extra_body]:
        raise BadInput(f"policy.extra_body: {reserved[0]} is the farm's to set: remove it")
    if spec.url is None:
        return
    try:
        endpoint = Endpoint.of(spec.url, key, egress)
        client = httpx.Client(**endpoint.client_options(min(spec.timeout, _SECONDS)))
    except ValueError as error:
        raise BadInput(str(error)) from None
    try:
        with client:
            _check(client, endpoint, spec)
    except AddressRefused as error:
        raise BadInput(f"policy.url: {error}") from None
    except httpx.RequestError as error:
        raise BadInput(
            f"policy.url: {spec.url} cannot be reached ({endpoint.quote(error)}): "
            "start the server, or correct the URL"
        ) from None


def _check(client: httpx.Client, endpoint: Endpoint, spec: PolicySpec) -> None:
    url = endpoint.url
    listing = client.get(f"{url}/models")
    if served := _models(listing):
        if not any(_is_named(name, spec.model or "") for name in served):
            more = f" and {len(served) - _LISTED} more" if served[_LISTED:] else ""
            names = endpoint.quote(", ".join(served[:_LISTED])) + more
            raise BadInput(f"policy.model: {url} does not serve {spec.model}. It serves {names}")
        return

    # Not every server lists its models, nor may every key. Any answers a request for nothing.
    reply = client.post(f"{url}/chat/completions", json={"model": spec.model, "messages": []})
    complaint = read_complaint(reply.text)
    if reply.status_code in (401, 403) or (reply.is_client_error and "API key" in complaint):
        problem = "refused the key" if endpoint.key else "needs a key"
        raise BadInput(
            f"policy.url: {url} {problem} ({reply.status_code}): "
            "set OPENAI_API_KEY, or name a credential with policy.credential"
        )
    if reply.status_code == 404 and "model" in complaint.lower():
        raise BadInput(
            f"policy.model: {url} does not serve {spec.model}: {endpoint.quote(complaint)}"
        )
    if reply.status_code in (404, 405, 501) or reply.is_redirect or _is_a_page(reply):
        meant = url.removesuffix("/chat/completions").removesuffix("/v1") + "/v1"
        fix = "check the URL" if meant == url else f"it should end in /v1, as in {meant}"
        raise BadInput(
            f"policy.url: {url} is no OpenAI-compatible API ({reply.status_code}): {fix}"
        )


def _models(listing: httpx.Response) -> list[str]:
    entries = dig(read_json(listing.text), "data") if listing.is_success else None
    names = [dig(entry, "id") for entry in entries] if isinstance(entries, list) else []
    return sorted(name for name in names if isinstance(name, str))


def _is_named(served: str, model: str) -> bool:
    """Servers that take `NAME` list `models/NAME`, `NAME:latest` or `NAME-20250929`.

    A router lists `OWNER/NAME`, and takes it with a `:variant`.
    """
    stem = model.removesuffix("-latest")
    routed = re.sub(r":(nitro|floor|online)$", "", model)
    is_dated = re.fullmatch(rf"{re.escape(stem)}-\d{{8}}", served) is not None
    return is_dated or served in (model, routed, f"models/{model}", f"{model}:latest")


def _is_a_page(reply: httpx.Response) -> bool:
    return reply.is_success and "html" in reply.headers.get("Content-Type", "")
