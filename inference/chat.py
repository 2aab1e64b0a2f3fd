"""The policy that calls a model, through any provider, and decides whose fault a failure is."""

import base64
from collections.abc import Sequence
from dataclasses import replace

import httpx

from deskfarm.actions.reply_protocol import storable
from deskfarm.core.calls import CallPurpose, Image, Message, ToolCall, Usage
from deskfarm.core.costs import with_cost
from deskfarm.core.errors import ContextFull, PolicyFailed, PolicyUnusable
from deskfarm.core.spec import PolicySpec
from deskfarm.inference import api_errors, providers
from deskfarm.inference.api_errors import ApiError
from deskfarm.inference.connection import Connection, Endpoint
from deskfarm.inference.lost_replies import recovered, server_fault
from deskfarm.inference.policy import Completion, Policy
from deskfarm.inference.providers import Options, Request
from deskfarm.inference.providers.options import refused_setting, sampling_in
from deskfarm.inference.retry import (
    LostReply,
    OverQuota,
    TimedOut,
    TransientError,
    Unavailable,
    with_retries,
)
from deskfarm.inference.weights.selector import VersionSelector
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import AddressRefused, Egress
from deskfarm.store.blobs import Blobs

_REJECTED = {400, 403, 422}
# 520 to 529 are how CDNs and hosted APIs say 503.
_UNAVAILABLE = {408, 429, 502, 503, 504, *range(520, 530)}
_TIMED_OUT = {408, 504, 524}
_GATEWAY_SECONDS = 25
"""A gateway that gives up sooner than this has lost its server, and is not timing a reply."""
_ABORTED = ("abort", "aborted", "insufficient_system_resource")


class ChatPolicy(Policy):
    """Serves one attempt. `versions` is for `policy.weights`."""

    def __init__(
        self,
        spec: PolicySpec,
        blobs: Blobs,
        cancel_token: CancelToken,
        key: str | None,
        versions: VersionSelector | None = None,
        egress: Egress | None = None,
    ) -> None:
        super().__init__(blobs)
        self._provider = provider = providers.load(spec.kind)
        self.gives_token_ids = provider.gives_token_ids
        self._versions = versions
        self._egress = egress
        self._spec = spec
        self._cancel_token = cancel_token
        options = provider.options(spec)
        self._options = {k: v for k, v in options.items() if k not in provider.reserved_fields}
        """What the server last accepted. Attempts do not share this: a rejection may be chance, or
        come from one host behind a router, and must not change how other episodes are sampled."""
        self._data_urls: dict[Image, str] = {}
        self._connection = self._connect(spec.url, key)

    def close(self) -> None:
        self._connection.close()

    def _connect(self, url: str | None, key: str | None) -> Connection:
        try:
            endpoint = Endpoint.of(url, key, self._egress, key_header=self._provider.key_header)
            return Connection(endpoint, timeout=self._spec.timeout, cancel_token=self._cancel_token)
        except ValueError as error:
            raise PolicyFailed(str(error)) from None

    def _answer(self, messages: Sequence[Message]) -> Completion:
        return self._answer_for(messages, "act")

    def _answer_for(self, messages: Sequence[Message], purpose: CallPurpose) -> Completion:
        """Only this request is repeated, so a server's fault gives the agent no second try."""
        images = (image for message in messages for image in message.images)
        self._data_urls = {i: self._data_urls.get(i) or self._data_url(i) for i in images}
        return with_retries(
            lambda: self._try(messages, purpose),
            seconds=self._spec.patience,
            cancel_token=self._cancel_token,
        )

    def _data_url(self, image: Image) -> str:
        """The image is read from the store, so what is sent cannot differ from what is kept."""
        return "data:image/png;base64," + base64.b64encode(self._blobs.get(image.image)).decode()

    def _try(self, messages: Sequence[Message], purpose: CallPurpose) -> Completion:
        """Raises `Unavailable` unless the server gives the model's reply."""
        completion = recovered(self._from_weights(messages), purpose)
        is_aborted = completion.finish_reason in _ABORTED
        fault = completion.fault or ("an aborted reply" if is_aborted else None)
        # Of a sizing call, only the count of tokens is wanted.
        if purpose != "sizing" and not self._is_an_ending(messages, completion):
            fault = fault or server_fault(completion, purpose, trust_tokens=self.gives_token_ids)
        if fault is None:
            return completion
        if completion.usage.input_tokens or completion.usage.output_tokens:
            # The run pays for a lost reply, but the agent is not charged its time.
            self._record(messages, purpose, replace(completion, fault=fault, seconds=0))
        raise (Unavailable if is_aborted else LostReply)(f"{self._connection.url} sent {fault}")

    def _is_an_ending(self, messages: Sequence[Message], completion: Completion) -> bool:
        """Whether a model that has used its tools chose to stop, with or without a word."""
        may_end = self._provider.may_end_in_silence and completion.finish_reason == "stop"
        return may_end and any(message.role == "tool" for message in messages)

    def _from_weights(self, messages: Sequence[Message]) -> Completion:
        """The reply of the published weights that are due, or else of the base model."""
        ref = self._versions.next() if self._versions else None
        version = ref.version if ref else None
        model = str(ref) if version else self._spec.model or ""
        request = Request(
            model=model, messages=messages, options=self._options, data_urls=self._data_urls
        )
        completion = self._negotiate(request)
        if version and completion.model != model and not completion.fault:
            raise PolicyFailed(f"{self._connection.url} answered for {model} with other weights")
        return replace(completion, weight_version=version)

    def _negotiate(self, request: Request) -> Completion:
        """Falls back to other options for as long as the server rejects them."""
        tried, lasting = [request.options], True
        while isinstance(outcome := self._send(request), ApiError):
            options = None
            if outcome.status in _REJECTED:
                options = self._provider.fallback(request.options, outcome, self._spec)
            if options is None or options in tried:
                raise self._failure(outcome, request.options)
            tried.append(options)
            request = replace(request, options=options)
            # The next prompt may be shorter, and then needs its limit on output again.
            lasting = lasting and not api_errors.is_too_long(outcome.message)
        if lasting:
            self._options = request.options
        return replace(
            outcome,
            model=outcome.model or self._spec.model or "",
            sampling=sampling_in(request.options),
            seconds=self._connection.seconds,
        )

    def _send(self, request: Request) -> Completion | ApiError:
        """Has the provider make one request, and pays for it."""
        connection, url = self._connection, self._connection.url
        try:
            with connection.exchange():
                completion = _storable(self._provider.complete(request, connection), request)
        except ApiError as error:
            usage = self._charge(error.usage) if error.usage else Usage()
            if error.status != 200:
                # Its traceback would keep this frame, and the request's megabytes with it.
                return ApiError(error.status, error.message)
            fault = f"no completion: {connection.quote(error.message)}"
            return Completion(model="", text="", fault=fault, usage=usage)
        except (ContextFull, PolicyFailed) as error:
            raise type(error)(connection.quote(error)) from None
        except AddressRefused as error:
            raise PolicyUnusable(f"{url} is refused: {error}") from None
        except (TimeoutError, httpx.ReadTimeout):
            raise TimedOut(
                f"{url} gave no reply in {self._spec.timeout:g} s: raise policy.timeout, or lower "
                "policy.max_tokens or concurrency"
            ) from None
        except (httpx.RequestError, OSError) as error:
            raise Unavailable(f"{url} cannot be reached ({connection.quote(error)})") from None
        return replace(completion, usage=self._charge(completion.usage))

    def _charge(self, usage: Usage) -> Usage:
        usage = with_cost(usage, self._spec.prices)
        self._cancel_token.meter.charge(usage.cost)
        return usage

    def _failure(self, error: ApiError, options: Options) -> Exception:
        connection, status, message = self._connection, error.status, error.message
        said = f"{connection.url} answered {status}: {connection.quote(message)}"
        if api_errors.GAVE_UP in message:
            return PolicyUnusable(connection.quote(message.partition(f" ({api_errors.GAVE_UP}")[0]))
        if api_errors.is_empty_account(status, message, connection.retry_after):
            return PolicyUnusable(f"the account is empty or at its limit, so add credit: {said}")
        if status == 401:
            # Servers quote a part of the key that they refuse.
            return PolicyFailed(f"{connection.url} answered 401: it wants another key")
        if api_errors.exceeds_rate_limit(message):
            return PolicyUnusable(f"{said}: raise that limit, or lower agent.max_images")
        if status in _TIMED_OUT and connection.seconds > _GATEWAY_SECONDS:
            return TimedOut(
                f"{said}, after {connection.seconds:.0f} s: lower policy.max_tokens or concurrency"
            )
        if status in _UNAVAILABLE or api_errors.is_engine_dead(message):
            kind = OverQuota if api_errors.is_over_quota(message) else Unavailable
            return kind(said, retry_after=connection.retry_after)
        if status in (400, 413, 422, 500) and api_errors.is_too_long(message):
            return ContextFull(said)
        if status >= 500:
            return TransientError(said)
        if api_errors.is_filtered(message):
            return LostReply(said)
        if api_errors.lacks_tool(message):
            return PolicyUnusable(
                "the model lacks a tool that it was offered, so change policy.model, or for Claude "
                f"agent.options.tool_version: {said}"
            )
        if setting := refused_setting(options, message, self._spec):
            return PolicyUnusable(
                f"{self._spec.model} refuses the {setting} that was set, and a setting is never "
                f"dropped: change it or remove it. {said}"
            )
        if "image" in message.lower() and "dimensions" in message.lower():
            said += " (agent.image_size sets how large the screenshots are)"
        elif "image" in message.lower() or "multimodal" in message.lower():
            said += " (agent.max_images sets how many screenshots are sent, and may be 0)"
        return PolicyFailed(said)


def _storable(completion: Completion, request: Request) -> Completion:
    """With valid Unicode, and with an id for each call of a tool that the request offered."""

    def clean(text: str | None) -> str | None:
        return None if text is None else storable(text)

    def call_id(call: ToolCall, index: int) -> str | None:
        return clean(call.id) or (
            f"call_{len(request.messages)}_{index}" if request.tools else None
        )

    return replace(
        completion,
        model=storable(completion.model),
        text=storable(completion.text),
        reasoning=clean(completion.reasoning),
        opaque_reasoning=clean(completion.opaque_reasoning),
        finish_reason=clean(completion.finish_reason),
        tool_calls=[
            ToolCall(name=storable(c.name), arguments=storable(c.arguments), id=call_id(c, index))
            for index, c in enumerate(completion.tool_calls)
        ],
    )
