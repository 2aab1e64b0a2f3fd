"""One farm with a run of every kind, each exported as ATIF."""

import json
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from deskfarm.agents import actions
from deskfarm.cli.main import main
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image, Message, ModelCall, Prompt, Tool, ToolCall, Usage
from deskfarm.core.records import Attempt, Step
from deskfarm.store.blobs import Blobs
from tests.support import formats
from tests.support.farm import running_farm, write_task
from tests.support.hands import end, store_attempt
from tests.support.model import CONTEXT_FULL, Say, ScriptedModel, bash, done, wait
from tests.support.stand_ins import stand_in_worker
from tests.support.vendors import claude, gpt
from tests.support.vendors.server import KEY

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"
REWARD = """
try:
    open("/home/user/done")
    print("REWARD: 1")
except FileNotFoundError:
    print("REWARD: 0")
"""
SOLVE = "echo yes >> ~/done"
HOSTILE = '"\\ \x1b[2J \u2028 é 𝄞 </think>'
AT = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)
STOP = ActionRecord(name="terminate", kind="control", command="success")
BAD_ARGUMENTS = ["{", "[1]", '{"x": NaN}', '{"x": 1e999}', '{"x": "\\ud800"}', '{"x":' * 5000]


class Exports:
    def __init__(self, farm, folder):
        self.farm, self.folder = farm, folder

    def trajectory(self, run, episode="*"):
        [path] = self.folder.glob(f"{run}/{episode}/agent/trajectory.json")
        return json.loads(path.read_text("ascii"))

    def image(self, run, path):
        [found] = self.folder.glob(f"{run}/*/agent/{path}")
        return found.read_bytes()


@contextmanager
def exported(root):
    shutil.copytree(FORMAT_1, root / "farm" / "store")
    task = write_task(root / "a", reward=REWARD, solution=[SOLVE])
    with running_farm(root / "farm") as farm, pytest.MonkeyPatch.context() as patch:
        with ScriptedModel([done()], models=["m"]) as model:
            store_by_hand(farm, task, model.url)
        with stand_in_worker(farm, slots=2):
            play(farm.client(), task)
            play_vendors(farm, task)
        for variable, value in farm.environment().items():
            patch.setenv(variable, value)
        patch.setattr("signal.signal", lambda *_: None)
        for run in farm.client().runs():
            assert main(["export", run.name, "--format=atif", f"-o{root / 'jobs' / run.name}"]) == 0
        patch.undo()
        yield Exports(farm, root / "jobs")


def play(client, task):
    def run(name, script, policy=None, **spec):
        with ScriptedModel(script) as model:
            spec = {"name": name, "tasks": {"path": task}} | spec
            list(client.submit(spec | {"policy": model.spec(**policy or {})}).results())

    script = [
        Say(f"<think>Plan.</think>{bash(SOLVE, 'Write it.')}", cached_tokens=7),
        Say("No action.", message={"reasoning_content": "Hm."}),
        bash("rm -r ~") + wait(0.1),
        done(),
    ]
    policy = {"prices": {"input": 1, "output": 2}, "extra_body": {"reasoning_effort": "low"}}
    run("ours", script, policy, rules=[{"decision": "deny", "command": "rm *"}])
    run("text-only", [bash(SOLVE), done()], agent={"max_images": 0})
    run("no-steps", [CONTEXT_FULL])
    run("unsolved", [done()])
    for kind in ("qwen3-vl", "ui-tars"):
        run(kind, [formats.click(kind, 20, 30), formats.finish(kind)], agent={"kind": kind})
    function = {"name": "computer_use", "arguments": '{"action": "answer", "text": "4"}'}
    run("parsed", [Say(None, message={"tool_calls": [{"id": "x", "function": function}]})])
    list(client.submit({"name": "replay", "tasks": {"path": task}}).results())
    hostile = write_task(task.with_name("b"), reward=REWARD, id="../é/..", instruction=HOSTILE)
    with client.lease({"name": "client", "tasks": {"path": hostile}}) as desktop:
        desktop.reset()
        desktop.step(actions.bash(SOLVE), text=HOSTILE)
        desktop.evaluate()


def play_vendors(farm, task):
    click = claude.computer("left_click", coordinate=[20, 30])
    claudes = [
        [claude.thinking("Hm."), click, claude.computer("screenshot")],
        claude.Stopped("max_tokens", [click]),
        [claude.tool("bash", command=SOLVE)],
        [claude.text("Done.")],
    ]
    gpts = [
        [gpt.reasoning("Hm."), gpt.computer(gpt.click(20, 30), gpt.click(40, 50))],
        [gpt.computer(gpt.click(1, 2), checks=[{"id": "c", "message": "Careful."}])],
    ]
    (keys := farm.settings.home / "credentials").mkdir(exist_ok=True)
    for api, body in [
        (claude.MockAnthropic(claudes), {"output_config": {"effort": "high"}}),
        (gpt.MockOpenAI(gpts), {"reasoning": {"effort": "high"}}),
    ]:
        (keys / f"{api.agent}.json").write_text(json.dumps({"url": api.url, "key": KEY}))
        spec = {
            "name": api.agent,
            "tasks": {"path": task},
            "agent": {"kind": api.agent, "mode": "hybrid"},
            "policy": api.spec(credential=api.agent, extra_body=body),
            "approval_seconds": 0.01,
        }
        with api:
            list(farm.client().submit(spec).results())


def store_by_hand(farm, task, url):
    """What no script of replies brings about on a stand-in desktop."""
    blobs = Blobs(farm.store)
    screen, zoomed = blobs.put(b"a screen"), blobs.put(b"a part of it")
    secret = "https://models.example:8443/SECRET/v1?key=SECRET"
    policy = {"kind": "openai", "model": "m", "url": url, "extra_body": {"key": "SECRET"}}

    def call(*messages, text="", **fields):
        prompt = Prompt(messages=[blobs.put(message.to_bytes()) for message in messages])
        return ModelCall(prompt=blobs.put(prompt.to_bytes()), model="m", text=text, **fields)

    def store(name, steps, status="scored", instructions=(), judge_calls=(), **result):
        farm.client().submit({"name": name, "tasks": {"path": task}, "policy": policy})
        attempt = Attempt(
            id="t",
            worker="w",
            started=AT,
            seconds=1,
            steps=steps,
            instructions=instructions,
            judge_calls=judge_calls,
        )
        store_attempt(farm.store, name, "a.0", attempt)
        end(farm, name, status, attempt="t", **result)

    def user(*parts):
        return Message(role="user", parts=parts)

    tools = [Tool(name="computer", native={"type": "computer_1"}), Tool(name="shell")]
    opening = [Message(role="system", parts=["Act."], tools=tools), user("Go.")]
    zoom, listing = (
        ToolCall(name="computer", arguments='{"zoom": [1, 2]}', id="x"),
        ToolCall(name="shell", arguments='{"command": "ls"}', id="y"),
    )
    first = call(*opening, tool_calls=[zoom, listing], opaque_reasoning="SECRET")
    answers = [
        Message(role="tool", tool_call_id="y", parts=["No such file."], is_error=True),
        Message(role="tool", tool_call_id="x", parts=[Image(image=zoomed)]),
    ]
    bad = [ToolCall(name="shell", arguments=text, id="x") for text in BAD_ARGUMENTS]
    ran = ActionRecord(name="bash", kind="cli", command="ls", output="a\n", exit_code=0)
    history = [*opening, first.as_message(), *answers]
    second = call(*history, tool_calls=bad)
    third = call(*history, second.as_message(), user("Again."), tool_calls=[listing])
    steps = [
        Step(calls=[first], actions=[ran], screenshot=screen),
        Step(calls=[second], slip="Not JSON."),
        Step(calls=[third], actions=[ran], screenshot=screen),
    ]
    store("native", steps)

    for name, phases in {"phases": [0, 1], "unrecorded-phases": [None, None]}.items():
        steps = [
            Step(phase=phase, calls=[call(user(f"Task: {word}"))], actions=[STOP])
            for phase, word in zip(phases, ["One.", "Two."], strict=True)
        ]
        store(name, steps, instructions=["One.", "Two.", "Three."])

    paid = {"usage": Usage(input_tokens=10, output_tokens=1, cost=0.25)}
    cell = ActionRecord(name="python", kind="gui", command="locate()", images=[zoomed])
    calls = [
        call(user("Sum up."), text="So far.", purpose="summary", **paid),
        call(user("Go."), text="Look.", token_ids=[7], logprobs=[-0.5], **paid),
        call(user("Where?", Image(image=screen)), text="There.", purpose="tool", **paid),
    ]
    lost = call(user("Go."), fault=f"no completion: see {secret}", **paid)
    store(
        "side-calls",
        [Step(calls=calls, actions=[cell]), Step(calls=[lost])],
        "failed",
        judge_calls=[call(user("SECRET"), purpose="judge", **paid)],
        usage=Usage(input_tokens=40, output_tokens=4, cost=1.25),
        error=f"policy: {secret} answered 400",
        stop_detail="https://me:SECRET@example.org refused",
    )
    farm.client().submit({"name": "cancelled", "tasks": {"path": task}}).cancel()
