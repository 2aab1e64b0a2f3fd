"""A model behind any OpenAI-compatible server, and whose fault it is when no reply comes."""

import base64
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import httpx

from deskfarm.core.calls import CallPurpose, Image, Message
from deskfarm.core.errors import ContextFull, PolicyFailed, PolicyUnusable
from deskfarm.core.model import Digest
from deskfarm.core.spec import PolicySpec
from deskfarm.inference import complaints
from deskfarm.inference.completions import recovered, server_fault
from deskfarm.inference.endpoint import Endpoint
from deskfarm.inference.policy import Completion, Policy
from deskfarm.inference.requests import (
    Options,
    advice,
    concede,
    first_options,
    refused_setting,
    sampling_in,
    to_wire,
)
from deskfarm.inference.responses import read_complaint, read_completion, read_status, read_usage
from deskfarm.inference.retry import Empty, OverQuota, Slow, TransientError, Unavailable, persist
from deskfarm.inference.transport import Response, Transport
from deskfarm.inference.weights.choice import Choice
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import Egress
from deskfarm.store.blobs import Blobs

# 520 to 529 are how CDNs and hosted APIs say 503.
_AWAY = {408, 429, 502, 503, 504, *range(520, 530)}
_TIMED_OUT = {408, 504, 524}
_GATEWAY_SECONDS = 25
"""A gateway that gives up sooner than this has lost its server, and is not timing a reply."""
_ABORTED = ("abort", "aborted", "insufficient_system_resource")


class ChatPolicy(Policy):
    def __init__(
        self,
        spec: PolicySpec,
        blobs: Blobs,
        cancel_token: CancelToken,
        key: str | None,
        choice: Choice | None,
        egress: Egress | None = None,
    ) -> None:
        super().__init__(blobs)
        self.gives_token_ids = spec.kind == "vllm"
        self._choice = choice
        self._egress = egress
        self._spec = spec
        self._cancel_token = cancel_token
        self._options = first_options(spec)
        self._image_urls: dict[Digest, str] = {}
        self._connect(spec.url, key)

    def close(self) -> None:
        self._transport.close()

    def _connect(self, url: str | None, key: str | None) -> None:
        try:
            self._endpoint = Endpoint.of(url, key, self._egress)
            self._transport = Transport(self._endpoint, self._spec.timeout, self._cancel_token)
        except ValueError as error:
            raise PolicyFailed(str(error)) from None

    def _answer(self, messages: Sequence[Message]) -> Completion:
        return self._obtain(messages, "act")

    def _answer_aside(self, messages: Sequence[Message], purpose: CallPurpose) -> Completion:
        return self._obtain(messages, purpose)

    def _obtain(self, messages: Sequence[Message], purpose: CallPurpose) -> Completion:
        """Only this request is repeated, so a server's fault gives the agent no second try."""
        wire = self._to_wire(messages)
        return persist(
            lambda: self._try(messages, wire, purpose), self._spec.patience, self._cancel_token
        )

    def _try(
        self, messages: Sequence[Message], wire: list[Mapping[str, object]], purpose: CallPurpose
    ) -> Completion:
        completion = recovered(self._ask(wire), purpose)
        is_aborted = completion.finish_reason in _ABORTED
        fault = completion.fault or ("an aborted reply" if is_aborted else None)
        if purpose != "sizing":  # Only its count of tokens is wanted.
            fault = fault or server_fault(completion, purpose, is_ours=self.gives_token_ids)
        if fault is None:
            return completion
        if completion.usage.input_tokens or completion.usage.output_tokens:
            # Its money is the run's, but its time is not the agent's.
            self._record(messages, purpose, replace(completion, fault=fault, seconds=0))
        raise (Unavailable if is_aborted else Empty)(f"{self._endpoint.url} sent {fault}")

    def _ask(self, wire: list[Mapping[str, object]]) -> Completion:
        ref = self._choice.next() if self._choice else None
        version = ref.version if ref else None
        model = str(ref) if version else self._spec.model
        completion = self._negotiate({"model": model, "messages": wire})
        if version and completion.model != model and not completion.fault:
            raise PolicyFailed(f"{self._endpoint.url} answered for {model} with other weights")
        return replace(completion, weight_version=version)

    def _to_wire(self, messages: Sequence[Message]) -> list[Mapping[str, object]]:
        """Images are read from the store, so what is sent cannot differ from what is kept."""
        digests = {p.image for message in messages for p in message.parts if isinstance(p, Image)}
        self._image_urls = {d: self._image_urls.get(d) or self._image_url(d) for d in digests}
        return [to_wire(message, lambda part: self._image_urls[part.image]) for message in messages]

    def _image_url(self, digest: Digest) -> str:
        return "data:image/png;base64," + base64.b64encode(self._blobs.get(digest)).decode()

    def _negotiate(self, request: Mapping[str, object]) -> Completion:
        options, lasting = self._options, True
        while True:
            asked = time.monotonic()
            response = self._post({**options, **request})
            seconds = max(0, time.monotonic() - asked - response.waited)
            answer = self._read(response, options)
            if isinstance(answer, Completion):
                self._options = options if lasting else self._options
                return replace(answer, sampling=sampling_in(options), seconds=seconds)
            complaint = read_complaint(answer.text)
            fewer = concede(options, answer.status, complaint, self._spec)
            if fewer is None:
                raise self._failure(answer, options, seconds)
            # The next prompt may be shorter, and then needs its limit on output again.
            options, lasting = fewer, lasting and not complaints.is_too_long(complaint)

    def _post(self, fields: Mapping[str, object]) -> Response:
        url = self._endpoint.url
        self._cancel_token.meter.admit()
        try:
            return self._transport.post("/chat/completions", fields)
        except (TimeoutError, httpx.ReadTimeout):
            raise Slow(
                f"{url} gave no reply in {self._spec.timeout:g} s: raise policy.timeout, or lower "
                "policy.max_tokens or concurrency"
            ) from None
        except (httpx.RequestError, OSError) as error:
            raise Unavailable(f"{url} cannot be reached ({self._endpoint.quote(error)})") from None

    def _read(self, response: Response, options: Options) -> Completion | Response:
        """A completion, or a refusal under its true status."""
        if response.status != 200:
            return response
        limit = options.get("max_tokens") or options.get("max_completion_tokens")
        completion = read_completion(response.text, self._spec, limit)
        usage = completion.usage if completion else read_usage(response.text, self._spec.prices)
        self._cancel_token.meter.charge(usage.cost)
        if completion:
            return completion
        complaint = read_complaint(response.text)
        is_known = complaints.is_too_long(complaint) or complaints.is_empty_account(200, complaint)
        if status := read_status(response.text) or (400 if is_known else None):
            return replace(response, status=status)
        fault = f"no completion: {self._endpoint.quote(complaint)}"
        return Completion(model=self._spec.model or "", text="", fault=fault, usage=usage)

    def _failure(self, response: Response, options: Options, seconds: float) -> Exception:
        status, complaint = response.status, read_complaint(response.text)
        said = f"{self._endpoint.url} answered {status}: {self._endpoint.quote(complaint)}"
        if complaints.GAVE_UP in complaint:
            return PolicyUnusable(
                self._endpoint.quote(complaint.partition(f" ({complaints.GAVE_UP}")[0])
            )
        if complaints.is_empty_account(status, complaint, response.retry_after):
            return PolicyUnusable(f"the account is empty or at its limit, so add credit: {said}")
        if status == 401:
            # Servers quote a part of the key that they refuse.
            return PolicyFailed(f"{self._endpoint.url} answered 401: it wants another key")
        if complaints.exceeds_rate_limit(complaint):
            return PolicyUnusable(f"{said}: raise that limit, or lower agent.max_images")
        if status in _TIMED_OUT and seconds > _GATEWAY_SECONDS:
            return Slow(f"{said}, after {seconds:.0f} s: lower policy.max_tokens or concurrency")
        if status in _AWAY or complaints.is_dying(complaint):
            kind = OverQuota if complaints.is_over_quota(complaint) else Unavailable
            return kind(said, response.retry_after)
        if status in (400, 413, 422, 500) and complaints.is_too_long(complaint):
            return ContextFull(said)
        if status >= 500:
            return TransientError(said)
        if complaints.is_filtered(complaint):
            return Empty(said)
        if setting := refused_setting(options, complaint, self._spec):
            return PolicyUnusable(
                f"{self._spec.model} refuses the {setting} that was set, and a setting is never "
                f"dropped: change it or remove it. {said}"
            )
        return PolicyFailed(said + advice(complaint))
