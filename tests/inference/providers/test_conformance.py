"""The built-in providers, and one that goes through a vendor's SDK, pass the conformance suite."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import httpx
import pytest

from deskfarm.inference import providers
from deskfarm.inference.providers import ApiError, Response
from deskfarm.inference.providers.conformance import ProviderConformance
from deskfarm.inference.providers.openai import OpenAIProvider


class TestOpenAI(ProviderConformance):
    kind = "openai"
    base_path = "/v1"
    route = "/chat/completions"
    too_long = "This model's maximum context length is 128000 tokens."
    returns_reasoning = True

    def reply(self, completion):
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in completion.tool_calls
        ]
        message = {
            "content": completion.text,
            "reasoning": completion.reasoning,
            "tool_calls": calls,
        }
        return {
            "model": completion.model,
            "choices": [{"message": message, "finish_reason": completion.finish_reason}],
            "usage": {
                "prompt_tokens": completion.usage.input_tokens,
                "completion_tokens": completion.usage.output_tokens,
            },
        }

    def listing(self, model):
        return {"data": [{"id": model}]}


class TestVllm(TestOpenAI):
    kind = "vllm"


class SdkError(Exception):
    pass


class Sdk:
    """Behaves as vendors' SDKs do: it has its own HTTP client, key, headers and errors."""

    def __init__(self, server):
        def forward(request):
            path = request.url.raw_path.decode()
            sent = server.send(
                request.method, path, content=request.read(), headers=request.headers
            )
            return httpx.Response(sent.status, text=sent.text)

        self._client = httpx.Client(
            base_url="http://sdk.invalid",
            headers={"X-Api-Key": "unused", "Vendor-Version": "7"},
            transport=httpx.MockTransport(forward),
        )

    def post(self, path, fields):
        try:
            reply = self._client.post(path, json=fields).raise_for_status()
        except Exception as error:
            raise SdkError("Connection error.") from error
        return Response(status=reply.status_code, text=reply.text)


class SdkProvider(OpenAIProvider):
    key_header = "x-api-key"

    def complete(self, request, server):
        return super().complete(request, Sdk(server))


class TestThroughAnSdk(TestOpenAI):
    kind = "sdk"

    @pytest.fixture(autouse=True)
    def installed(self, monkeypatch):
        monkeypatch.setattr(providers, "load", lambda kind: SdkProvider())

    def test_the_sdks_headers_are_sent_but_for_its_host_and_its_key(self):
        self.test_the_key_is_sent_and_is_not_recorded_even_if_echoed()
        [headers] = self._mock.headers
        assert headers["vendor-version"] == "7" and headers["host"].startswith("127.0.0.1:")
        assert headers["x-api-key"].startswith("sk-") and "authorization" not in headers


class DropsImages(OpenAIProvider):
    def complete(self, request, server):
        messages = [m.model_copy(update={"parts": [m.text]}) for m in request.messages]
        return super().complete(replace(request, messages=messages), server)


class DropsSampling(OpenAIProvider):
    def complete(self, request, server):
        return super().complete(replace(request, options={}), server)


class Retries(OpenAIProvider):
    def complete(self, request, server):
        with suppress(ApiError):
            return super().complete(request, server)
        return super().complete(request, server)


class GoesAround(OpenAIProvider):
    def probe(self, spec, server):
        httpx.get(f"{spec.url}/models", trust_env=False)


@pytest.mark.parametrize(
    ("provider", "check"),
    [
        (DropsImages, TestOpenAI.test_every_text_and_image_is_sent_in_order_and_stored),
        (DropsImages, TestOpenAI.test_tools_their_calls_and_their_results_make_the_round_trip),
        (DropsSampling, TestOpenAI.test_the_sampling_that_is_recorded_is_sent_and_so_is_extra_body),
        (Retries, partial(TestOpenAI.test_only_the_farm_retries_through_an_outage, status=503)),
        (GoesAround, TestOpenAI.test_a_private_address_is_refused_on_a_shared_farm),
    ],
)
def test_the_suite_fails_a_faulty_provider(provider, check, tmp_path, monkeypatch):
    monkeypatch.setattr(providers, "load", lambda kind: provider())
    suite = TestOpenAI()
    with suite._running(tmp_path), pytest.raises((AssertionError, pytest.fail.Exception)):
        check(suite)
