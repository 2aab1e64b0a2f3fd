"""The example package's Ollama provider, installed from outside, against a mock of Ollama."""

import ast
import json
import os
import re
import subprocess
import sys
import tomllib
from typing import Literal

import pytest
from pydantic import Base64Bytes, BaseModel, ConfigDict, JsonValue, ValidationError

from deskfarm.core.errors import BadInput
from deskfarm.inference import probe, providers
from deskfarm.inference.providers import Completion, Message, PolicySpec, Tool, ToolCall, Usage
from deskfarm.inference.providers.conformance import ProviderConformance
from tests.support.example_package import (
    EXAMPLE,
    install_by_copying,
    install_with_pip,
    python_path,
    write_metadata,
)
from tests.support.model import ScriptedModel, _Handler, bash, done
from tests.support.policies import HELLO, policy_for


def chat_response(completion):
    message = {"role": "assistant", "content": completion.text}
    if completion.reasoning:
        message["thinking"] = completion.reasoning
    if completion.tool_calls:  # Older versions give a call no id.
        message["tool_calls"] = [
            {"function": {"name": call.name, "arguments": json.loads(call.arguments)}}
            for call in completion.tool_calls
        ]
    return {
        "model": completion.model,
        "message": message,
        "done": True,
        "done_reason": "length" if completion.finish_reason == providers.CUT else "stop",
        "prompt_eval_count": completion.usage.input_tokens,
        "eval_count": completion.usage.output_tokens,
    }


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Function(Strict):
    name: str
    arguments: dict[str, JsonValue]


class Call(Strict):
    id: str = ""
    function: Function


class ChatMessage(Strict):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    thinking: str = ""
    images: list[Base64Bytes] = []
    tool_calls: list[Call] = []
    tool_name: str = ""
    tool_call_id: str = ""


class ChatRequest(Strict):
    """The fields of Ollama's own `ChatRequest` that the provider uses."""

    model: str
    messages: list[ChatMessage]
    tools: list[dict] = []
    options: dict[str, float] = {}
    stream: Literal[False]
    truncate: bool = True
    shift: bool = True


class MockOllama(ScriptedModel):
    def __init__(self, script):
        super().__init__(script)
        self._server.RequestHandlerClass = OllamaHandler
        self.url = self.url.removesuffix("/v1")

    def spec(self, **fields):
        return PolicySpec(**{"kind": "ollama", "url": self.url, "model": "tiny", **fields})


class OllamaHandler(_Handler):
    def do_GET(self):
        if self.path != "/api/tags":
            return self._send(404, b"404 page not found")
        return self._send(200, {"models": [{"name": "tiny:latest", "model": "tiny:latest"}]})

    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/api/chat":
            return self._send(404, b"404 page not found")
        try:
            request = ChatRequest.model_validate_json(sent)
        except ValidationError as error:
            return self._send(400, {"error": str(error)})
        item = self.server.model.next_item(request)
        if isinstance(item, str):
            item = Completion(
                model="tiny", text=item, usage=Usage(input_tokens=900, output_tokens=20)
            )
        return self._send(200, chat_response(item))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install_by_copying(tmp_path_factory.mktemp("example") / "site")


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    yield
    for name in ("deskfarm_example", "deskfarm_example.ollama"):
        sys.modules.pop(name, None)


@pytest.mark.usefixtures("installed")
class TestOllama(ProviderConformance):
    kind = "ollama"
    route = "/api/chat"
    too_long = "the input length exceeds the context length"
    returns_reasoning = True

    def reply(self, completion):
        return chat_response(completion)

    def listing(self, model):
        return {"models": [{"name": f"{model}:latest"}]}

    def error(self, message):
        return {"error": message}


def test_it_uses_only_the_public_names():
    tree = ast.parse((EXAMPLE / "deskfarm_example" / "ollama.py").read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    [ours] = [node for node in imports if "deskfarm" in ast.unparse(node)]
    assert ours.module == providers.__name__
    assert {alias.name for alias in ours.names} <= set(providers.__all__)


def test_a_tools_result_is_sent_under_the_tools_name(installed, blobs):
    calling = Completion(model="tiny", text="", tool_calls=[ToolCall(name="zoom", arguments="{}")])
    messages = [Message(role="system", parts=["Be brief."], tools=[Tool(name="zoom")]), *HELLO]
    with MockOllama([calling, "Hi."]) as ollama, policy_for(ollama.spec(), blobs) as policy:
        call = policy.complete(messages)
        result = Message(role="tool", tool_call_id=call.tool_calls[0].id, parts=["Zoomed."])
        assert policy.complete([*messages, call.as_message(), result]).text == "Hi."
    *_, repeated, answered = ollama.requests[1].messages
    assert (answered.tool_name, answered.tool_call_id) == ("zoom", repeated.tool_calls[0].id)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"model": "huge"}, "ollama pull huge"),
        ({"url": None}, "policy.kind=ollama needs policy.url"),
        ({"extra_body": {"stream": True}}, "stream is the farm's to set"),
        ({"extra_body": {"options": {"temperature": 1}}}, "policy.temperature"),
        ({"extra_body": {"options": 3}}, "options by name"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_a_run(installed, fields, words):
    with MockOllama([]) as ollama, pytest.raises(BadInput, match=words):
        probe(ollama.spec(**fields), None)


@pytest.mark.parametrize(
    "install", [install_by_copying, pytest.param(install_with_pip, marks=pytest.mark.slow)]
)
@pytest.mark.desktop
def test_an_episode_runs_through_the_command_on_a_real_desktop(command, tmp_path, install):
    command.variables["PYTHONPATH"] = python_path(install(tmp_path / "site"))
    solve = bash("cd ~/Documents && sort guests.txt | tee sorted.txt && echo 3 > count.txt")
    arguments = ["name=own", f"tasks.path={EXAMPLE / 'tasks'}", "policy.prices.input=1000"]
    arguments += ["policy.extra_body.options.num_ctx=32768"]
    with MockOllama([solve, done()]) as ollama:
        command(
            "run", *arguments, "policy.kind=ollama", "policy.model=tiny", f"policy.url={ollama.url}"
        )

    [episode] = command.objects("episodes", "own")
    calls = [call for step in episode["steps"] for call in step["calls"]]
    assert episode["score"] == 1
    assert [(call["text"], call["usage"]["cost"]) for call in calls] == [
        (solve, 0.9),
        (done(), 0.9),
    ]
    last = ollama.requests[-1]
    assert last.options == {"temperature": 0, "top_p": 1, "num_predict": 8192, "num_ctx": 32768}
    assert not last.truncate and not last.shift
    assert "Amara\nLuis\nWen" in last.messages[-1].content
    assert last.messages[-1].images[0].startswith(b"\x89PNG")


def test_the_provider_in_the_guide_passes_the_suite_in_the_guide(tmp_path):
    guide = (EXAMPLE.parents[1] / "docs" / "guides" / "add-a-provider.md").read_text()
    provider, table, suite = re.findall(r"```(?:python|toml)\n(.*?)```", guide, re.DOTALL)
    (tmp_path / "my_package.py").write_text(provider)
    (tmp_path / "test_acme.py").write_text(suite)
    write_metadata(tmp_path, {"name": "acme", "version": "1", **tomllib.loads(table)["project"]})
    command = [sys.executable, "-m", "pytest", "-q", "--basetemp=tmp", "test_acme.py"]
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = subprocess.run(
        command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=240
    )
    assert ran.returncode == 0 and "passed, 1 skipped" in ran.stdout, ran.stdout + ran.stderr
