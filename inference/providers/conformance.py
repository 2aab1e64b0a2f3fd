"""The tests that every provider must pass. They need pytest, and no model or network.

A provider's own test module subclasses `ProviderConformance`, and says how its API words a reply:

    class TestMine(ProviderConformance):
        kind = "mine"
        route = "/chat"

        def reply(self, completion):
            return {"text": completion.text, ...}

        def listing(self, model):
            return {"models": [model]}

Each test runs the installed provider as a worker would, against a mock server on loopback. The
suite shows that nothing is lost in translation, and that the farm's guarantees hold through the
provider. It cannot show that the real API would accept the requests.
"""

import base64
import json
import select
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest

from deskfarm.core.calls import CUT, Image, Message, Prompt, Tool, ToolCall, Usage
from deskfarm.core.errors import (
    BadInput,
    ContextFull,
    NoReply,
    Outage,
    PolicyFailed,
    PolicyUnusable,
    Revoked,
)
from deskfarm.core.spec import PolicySpec, Prices
from deskfarm.inference import providers
from deskfarm.inference.chat import ChatPolicy
from deskfarm.inference.policy import Completion
from deskfarm.inference.probing import probe
from deskfarm.runtime.cancellation import CancelToken, Meter
from deskfarm.runtime.egress import PUBLIC, Egress
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore

__all__ = ["ProviderConformance"]

_MODEL = "mock-model"
_KEY = "sk-conformance-0123456789"
_HELLO = [Message(role="user", parts=["Hello."])]
_HI = Completion(
    model=_MODEL, text="Hi.", finish_reason="stop", usage=Usage(input_tokens=900, output_tokens=20)
)
_WAIT_SECONDS = 60


@dataclass(frozen=True)
class _Answer:
    """A body of bytes is sent as it is. Status 0 drops the connection."""

    status: int
    body: object = b""
    headers: Mapping[str, str] = field(default_factory=dict)


_SILENCE = _Answer(-1)
"""No answer, until the client hangs up."""


class _Mock(ThreadingHTTPServer):
    """Answers `route` from `script`, whose last item repeats, and any other path with `other`."""

    def __init__(self, route: str, other: _Answer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.route, self.other = route, other
        self.script: list[_Answer] = []
        self.bodies: list[str] = []
        """Of the requests for a completion, as JSON with no needless escapes."""
        self.headers: list[dict[str, str]] = []
        """Of all requests."""
        self.is_holding, self.saw_hang_up = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: _Mock

    def do_POST(self) -> None:
        mock, sent = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        mock.headers.append({name.lower(): value for name, value in self.headers.items()})
        answer = mock.other
        if self.path.partition("?")[0] == mock.route and mock.script:
            answer = mock.script[min(len(mock.bodies), len(mock.script) - 1)]
            mock.bodies.append(json.dumps(json.loads(sent), ensure_ascii=False))
        if answer is _SILENCE:
            mock.is_holding.set()
            if select.select([self.connection], [], [], _WAIT_SECONDS)[0]:
                mock.saw_hang_up.set()
        elif answer.status:
            self._send(answer)

    do_GET = do_POST

    def _send(self, answer: _Answer) -> None:
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in {**headers, **answer.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@dataclass
class _Budget(Meter):
    dollars: float = float("inf")
    spent: float = 0

    def admit(self) -> None:
        if self.spent >= self.dollars:
            raise Revoked("the run has reached its cap")

    def charge(self, dollars: float) -> None:
        self.spent += dollars


class _Sleepless(CancelToken):
    """Notes each pause instead of taking it."""

    def __init__(self) -> None:
        super().__init__()
        self.pauses: list[float] = []

    def sleep(self, seconds: float) -> None:
        self.pauses.append(seconds)
        self.check()


class ProviderConformance:
    # This is no ABC, because pytest skips an abstract class without a word.
    kind: str
    """The name of the provider's entry point."""
    base_path = ""
    """How `policy.url` ends, such as `/v1`."""
    route: str
    """The path, after `base_path`, that takes a request for a completion."""
    too_long = "prompt is too long"
    """The API's words, under status 400, for a prompt that does not fit."""
    supports_tools = True
    returns_reasoning = False
    """Whether the API wants a reply's reasoning back beside its tool calls."""

    def reply(self, completion: Completion) -> object:
        """The JSON body in which the API would send this completion."""
        raise NotImplementedError

    def listing(self, model: str) -> object:
        """The JSON body that answers the provider's `probe`, from a server with only this model."""
        raise NotImplementedError

    def error(self, message: str) -> object:
        """The JSON body in which the API would send this error."""
        return {"error": {"message": message}}

    @pytest.fixture(autouse=True)
    def _set_up(self, tmp_path: Path) -> Iterator[None]:
        with self._running(tmp_path):
            yield

    @contextmanager
    def _running(self, folder: Path) -> Iterator[None]:
        self._blobs = Blobs(FolderStore(folder / "store"))
        self._token = _Sleepless()
        self._token.meter = self._budget = _Budget()
        self._mock = _Mock(self.base_path + self.route, _Answer(200, self.listing(_MODEL)))
        with closing(self._mock), ExitStack() as self._stack:
            yield

    def _spec(self, **fields: Any) -> PolicySpec:
        url = f"http://127.0.0.1:{self._mock.server_port}{self.base_path}"
        return PolicySpec.checked({"kind": self.kind, "model": _MODEL, "url": url, **fields})

    def _policy(
        self, *script: Completion | _Answer, egress: Egress | None = None, **fields: Any
    ) -> ChatPolicy:
        self._mock.script = [
            item if isinstance(item, _Answer) else _Answer(200, self.reply(item)) for item in script
        ]
        policy = ChatPolicy(self._spec(**fields), self._blobs, self._token, key=_KEY, egress=egress)
        return self._stack.enter_context(closing(policy))

    def _image(self, name: str) -> tuple[Image, str]:
        """An image in the store, and its base64. No provider has cause to decode it."""
        png = b"\x89PNG\r\n\x1a\n" + name.encode()
        return Image(image=self._blobs.put(png)), base64.b64encode(png).decode()

    def test_the_probe_passes_a_server_that_has_the_model_and_spends_no_token(self) -> None:
        self._mock.script = [_Answer(200, self.reply(_HI))]
        probe(self._spec(), _KEY)
        assert self._mock.headers, "the probe sent nothing through `server`"
        assert not self._mock.bodies, "the probe requested a completion"

    def test_the_probe_refuses_a_model_that_the_server_lacks(self) -> None:
        with pytest.raises(BadInput, match=r"policy\.model: .*absent-model"):
            probe(self._spec(model="absent-model"), _KEY)

    def test_the_probe_refuses_a_wrong_key_without_showing_it(self) -> None:
        self._mock.other = _Answer(401, self.error(f"Wrong key: {_KEY}"))
        with pytest.raises(BadInput, match="refused the key") as caught:
            probe(self._spec(), _KEY)
        _assert_no_key(caught.value)

    @pytest.mark.parametrize(
        "answer",
        [_Answer(0), _Answer(404), _Answer(200, b"<html>", {"Content-Type": "text/html"})],
        ids=["no answer", "no such route", "a web page"],
    )
    def test_the_probe_refuses_a_url_that_is_not_the_api(self, answer: _Answer) -> None:
        self._mock.other = answer
        with pytest.raises(BadInput, match=r"^policy\.url: "):
            probe(self._spec(), _KEY)

    def test_every_text_and_image_is_sent_in_order_and_stored(self) -> None:
        (first, first_sent), (second, second_sent) = self._image("first"), self._image("second")
        messages = [
            Message(role="system", parts=["Be brief, é."]),
            Message(role="user", parts=["Look:", first]),
            Message(role="assistant", parts=["I see a door."]),
            Message(role="user", parts=["And now:", second]),
        ]
        call = self._policy(_HI).complete(messages)
        [body] = self._mock.bodies
        _assert_sent(body, ["Be brief, é."])
        _assert_sent(body, ["Look:", "I see a door.", "And now:"])
        _assert_sent(body, [first_sent, "I see a door.", second_sent])
        stored = self._blobs.load(Prompt, call.prompt).messages
        assert [self._blobs.load(Message, digest) for digest in stored] == messages, "not stored"

    def test_the_sampling_that_is_recorded_is_sent_and_so_is_extra_body(self) -> None:
        policy = self._policy(_HI, temperature=0.625, max_tokens=4321, extra_body={"seed": 98765})
        call = policy.complete(_HELLO)
        assert {0.625, 4321} <= set(call.sampling.values()), f"it recorded {call.sampling}"
        for value in ("0.625", "4321", "98765"):
            _assert_sent(self._mock.bodies[0], [value])

    def test_a_reply_is_recorded_and_paid_for(self) -> None:
        policy = self._policy(_HI, prices=Prices(input=1000, output=5000))
        call = policy.complete(_HELLO)
        assert (call.model, call.text, call.fault) == (_MODEL, "Hi.", None), f"it read {call}"
        assert call.finish_reason != CUT, "a whole reply was read as cut short"
        assert call.usage == Usage(input_tokens=900, output_tokens=20, cost=1), f"got {call.usage}"
        assert (policy.take_calls(), self._budget.spent) == ([call], 1), "not recorded and charged"

    def test_a_reply_that_ran_out_of_tokens_is_marked_as_cut(self) -> None:
        call = self._policy(replace(_HI, finish_reason=CUT)).complete(_HELLO)
        assert call.finish_reason == CUT, f"its finish_reason is {call.finish_reason}, not CUT"

    def test_invalid_unicode_in_a_reply_can_be_stored(self) -> None:
        call = self._policy(replace(_HI, text="a\ud800")).complete(_HELLO)
        assert "a\ufffd" in call.to_bytes().decode(), f"it read {call.text!r}"

    def test_tools_their_calls_and_their_results_make_the_round_trip(self) -> None:
        if not self.supports_tools:
            pytest.skip("this API has no tools")
        schema: dict[str, Any] = {"type": "object", "properties": {"region": {"type": "string"}}}
        tool = Tool(name="zoom", description="Magnify the screen.", parameters=schema)
        calls = [
            ToolCall(name="zoom", arguments=json.dumps({"region": region}), id=f"id-{region}")
            for region in ("north", "south")
        ]
        calling = replace(
            _HI, text="", reasoning="Too small.", tool_calls=calls, finish_reason="tool_calls"
        )
        policy = self._policy(calling, _HI)
        messages = [Message(role="system", parts=["Be brief."], tools=[tool]), *_HELLO]

        call = policy.complete(messages)
        for words in ("zoom", "Magnify the screen.", "region"):
            _assert_sent(self._mock.bodies[0], [words])
        read = [(each.name, json.loads(each.arguments)["region"]) for each in call.tool_calls]
        assert read == [("zoom", "north"), ("zoom", "south")], f"it read {call.tool_calls}"

        (north, south), (image, image_sent) = call.tool_calls, self._image("zoomed")
        messages += [
            call.as_message(),
            Message(role="tool", tool_call_id=north.id, parts=["Magnified.", image]),
            Message(role="tool", tool_call_id=south.id, parts=["Off screen."], is_error=True),
        ]
        policy.complete(messages)
        _assert_sent(
            self._mock.bodies[1], ["Hello.", "north", "south", "Magnified.", "Off screen."]
        )
        _assert_sent(self._mock.bodies[1], ["south", image_sent])
        if self.returns_reasoning:
            _assert_sent(self._mock.bodies[1], ["Hello.", "Too small.", "Magnified."])

    @pytest.mark.parametrize("status", [0, 429, 503], ids=["no answer", "429", "503"])
    def test_only_the_farm_retries_through_an_outage(self, status: int) -> None:
        down = _Answer(status, self.error("Try later."), {"Retry-After": "42"})
        policy = self._policy(down, down, _HI)
        assert [policy.complete(_HELLO)] == policy.take_calls(), "a failure was recorded"
        pauses = self._token.pauses
        assert len(pauses) == 2, "the provider retried by itself"
        assert pauses == [42, 42] or not status, f"Retry-After was not heeded: {pauses}"

    @pytest.mark.parametrize(
        ("status", "error"),
        [(401, PolicyFailed), (402, PolicyUnusable), (404, PolicyFailed), (503, Outage)],
    )
    def test_a_failure_has_its_class_and_never_holds_the_key(
        self, status: int, error: type[Exception]
    ) -> None:
        policy = self._policy(_Answer(status, self.error(f"No: {_KEY}")), patience=0)
        with pytest.raises(error) as caught:
            policy.complete(_HELLO)
        assert caught.type is error, f"{status} gave {caught.type.__name__}"
        _assert_no_key(caught.value)

    def test_a_prompt_that_does_not_fit_is_the_agents_fault(self) -> None:
        with pytest.raises(ContextFull):
            self._policy(_Answer(400, self.error(self.too_long))).complete(_HELLO)

    def test_an_empty_reply_is_paid_for_and_requested_again(self) -> None:
        policy = self._policy(replace(_HI, text=""), _HI, prices=Prices(input=1000))
        policy.complete(_HELLO)
        calls = [(bool(call.fault), call.usage.cost) for call in policy.take_calls()]
        assert calls == [(True, 0.9), (False, 0.9)], f"it recorded {calls}"

    @pytest.mark.parametrize("body", [b"<html>Sign in</html>", {}, [], None, {"a": 1}], ids=repr)
    def test_a_body_that_is_no_reply_is_never_acted_on(self, body: object) -> None:
        with pytest.raises(NoReply):
            self._policy(_Answer(200, body)).complete(_HELLO)

    def test_the_key_is_sent_and_is_not_recorded_even_if_echoed(self) -> None:
        call = self._policy(replace(_HI, text=f"Yours is {_KEY}.")).complete(_HELLO)
        header = providers.load(self.kind).key_header.lower()
        assert _KEY in self._mock.headers[0].get(header, ""), f"{header} lacks the key"
        assert call.text == "Yours is [key].", "the key was recorded"

    def test_a_run_at_its_cost_cap_sends_nothing_more(self) -> None:
        self._budget.dollars = 0.5
        policy = self._policy(_HI, prices=Prices(input=1000))
        policy.complete(_HELLO)
        with pytest.raises(Revoked):
            policy.complete(_HELLO)
        assert len(self._mock.bodies) == 1, "a request was sent past the cap"

    def test_cancelling_ends_a_request_in_flight(self) -> None:
        policy = self._policy(_SILENCE)
        with ThreadPoolExecutor() as pool:
            call = pool.submit(policy.complete, _HELLO)
            assert self._mock.is_holding.wait(_WAIT_SECONDS), "no request came"
            self._token.revoke()
            assert isinstance(call.exception(_WAIT_SECONDS), Revoked), "it was not cancelled"
        assert self._mock.saw_hang_up.wait(_WAIT_SECONDS), "the server was left generating"

    def test_a_server_that_never_replies_stops_the_run(self) -> None:
        with pytest.raises(PolicyUnusable, match=r"policy\.timeout"):
            self._policy(_SILENCE, timeout=0.05).complete(_HELLO)

    def test_a_private_address_is_refused_on_a_shared_farm(self) -> None:
        with pytest.raises(BadInput, match="not at a public address"):
            probe(self._spec(), _KEY, egress=PUBLIC)
        with pytest.raises(PolicyFailed, match="not at a public address"):
            self._policy(_HI, egress=PUBLIC).complete(_HELLO)
        assert not self._mock.headers, "a request went around `server`"


def _assert_sent(body: str, texts: Sequence[str]) -> None:
    """The API's form is unknown here, so this only looks for the texts, in their order."""
    rest = body
    for text in texts:
        assert text in rest, f"{text!r} is missing, or out of order, in {body}"
        rest = rest.partition(text)[2]


def _assert_no_key(error: BaseException) -> None:
    assert _KEY not in "".join(traceback.format_exception(error)), "the error holds the key"
