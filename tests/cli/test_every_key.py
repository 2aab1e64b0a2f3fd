"""Every key and argument of every command refuses each kind of bad value, and starts nothing."""

import argparse
import re
from functools import cache
from pathlib import Path

import pytest

from deskfarm.cli import arguments, config, keys
from deskfarm.cli.jobs.kinds import KINDS, resolve
from deskfarm.cli.main import main
from deskfarm.cli.parser import build_parser
from deskfarm.core.spec import RunSpec
from tests.support.farm import running_farm, write_task

PARSER, CHECK_GRAMMAR = cache(build_parser), cache(config._check_grammar)
MODELS = {"run": RunSpec} | {name: resolve(kind.spec) for name, kind in KINDS.items()}
POLICY = {"policy.kind": "openai", "policy.model": "m", "policy.url": "http://127.0.0.1:1/v1"}
HELD_OUT = {"validation.path": "b", "test.path": "c"}
ENOUGH = {
    "run": {"tasks.path": "a", **POLICY},
    "label": {"tasks.path": "a", **POLICY},
    "dataset": {"tasks.path": "a", **POLICY},
    "evolve": {"train.path": "a", **HELD_OUT, **POLICY},
    "synthesize": {**HELD_OUT, **POLICY},
    "sft": {"model": "m", "data": "a"},
    "train": {"tasks.path": "a", "policy.model": "m"},
}
ENOUGH_FOR_A_BRANCH = {
    "judge.": {"judge.url": POLICY["policy.url"], "judge.model": "m"},
    "builder.policy.": {f"builder.{key}": value for key, value in POLICY.items()},
}

HUGE_NUMBER, HUGE_TEXT = "9" * 30, "x" * 4100
# Whatever is typed for a text is a text. Only a config file, or this, can give it another type.
A_LIST = "${oc.create:[[1]]}"
BAD = {
    "a wrong type": {"text": A_LIST, "texts": f"[{A_LIST}]", "other": "many", "open": "7"},
    "a list": {"other": "[1]"},
    "empty": dict.fromkeys(("text", "texts", "other", "open", "branch"), ""),
    "empty, in quotes": {"text": "''", "texts": "['']", "other": "''"},
    "huge": {"text": HUGE_TEXT, "texts": f"[{HUGE_TEXT}]", "other": HUGE_NUMBER},
    "hugely negative": {"other": f"-{HUGE_NUMBER}"},
    "infinite": {"other": "1e999"},
}
ALLOWED = {
    "empty, in quotes": ("guidance", "server_args"),
    "huge": ("prompt", "guidance", "server_args"),
}
PATHS = ("path", "prompt_file", "interface", "data", "start", "notes", "results", "descriptions")


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """One farm serves every test, since none of them may start anything on it."""
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        yield farm


@pytest.fixture
def refusal(farm, tmp_path, monkeypatch, capsys):
    """Runs the command, and returns the last line of its refusal."""
    for variable, value in farm.environment().items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    # These tests run the command a thousand times, and neither result depends on what came before.
    monkeypatch.setattr("deskfarm.cli.main.build_parser", PARSER)
    monkeypatch.setattr(config, "_check_grammar", CHECK_GRAMMAR)
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        write_task(tmp_path / name)

    def refuse(*words):
        try:
            status = main(words)
        except SystemExit as stop:
            status = stop.code
        message = capsys.readouterr().err.strip().rpartition("\n")[2]
        assert status == 2, (str(words)[:300], message)
        return message

    yield refuse
    assert farm.client().runs() == []


def overrides(command, bad):
    given = dict(ENOUGH[command])
    for branch, enough in ENOUGH_FOR_A_BRANCH.items():
        given |= enough if any(key.startswith(branch) for key in bad) else {}
    kept = {k: v for k, v in given.items() if not any(k.startswith(f"{key}.") for key in bad)}
    return [command, *(f"{key}={value}" for key, value in (kept | bad).items())]


def shapes_of(command):
    """`dataset` refuses any library, whatever its path."""
    shapes = keys.shapes(MODELS[command]).items()
    return {key: shape for key, shape in shapes if (command, key) != ("dataset", "agent.interface")}


def names(message, key):
    branch, _, last = map(re.escape, key.rpartition("."))
    return re.search(
        rf"[:;] ({re.escape(key)}[:\[= .]|{branch}: .* needs policy\.{last}$)", message
    )


@pytest.mark.parametrize("command", MODELS)
def test_every_key_refuses_a_wrong_type_an_empty_value_and_a_huge_one(refusal, command):
    """Hydra takes a tenth of a second, so the keys are tried together until each was named."""
    shapes = shapes_of(command)
    for kind, values in BAD.items():
        left = {key: values[shape] for key, shape in shapes.items() if shape in values}
        left = {key: v for key, v in left.items() if not key.endswith(ALLOWED.get(kind, ()))}
        while left:
            message = refusal(*overrides(command, left))
            named = [key for key in left if names(message, key)]
            assert named, (kind, list(left), message)
            left = {key: value for key, value in left.items() if key not in named}


@pytest.mark.parametrize("command", MODELS)
def test_every_branch_refuses_a_plain_value(refusal, command):
    for key, shape in keys.shapes(MODELS[command]).items():
        if shape == "branch":
            assert names(refusal(*overrides(command, {key: "7"})), key), key


@pytest.mark.parametrize("command", MODELS)
def test_every_path_is_looked_for_first(refusal, command):
    shapes = shapes_of(command)
    inputs = [k for k, shape in shapes.items() if shape == "text" and k.split(".")[-1] in PATHS]
    inputs += ["validation"] if command == "sft" else []
    for key in [*inputs, *(KINDS[command].models if command in KINDS else ())]:
        for path in ("./absent/x", "~absent-user/x"):
            message = refusal(*overrides(command, {key: path}))
            assert names(message, key) and "absent" in message, key
    Path("a-file").touch()
    for key in {"output", "tensorboard"} & shapes.keys():
        assert f"{key}: {Path.cwd()}/a-file is a file" in refusal(
            *overrides(command, {key: "a-file/x"})
        )


def commands(parser, words=()):
    if parser.get_default("handler"):
        yield words, parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for verb, below in action.choices.items():
                yield from commands(below, (*words, verb))


def spelt(action, value):
    return [f"{action.option_strings[-1]}={value}"] if action.option_strings else [value]


def test_every_argument_refuses_a_wrong_type_an_empty_value_and_a_huge_one(refusal):
    for words, parser in commands(build_parser()):
        taking = [a for a in parser._actions if a.nargs not in (0, argparse.PARSER)]
        for action in taking:
            is_number = action.type not in (None, arguments.path)
            values = ["many", HUGE_NUMBER, "-1"] if is_number else [HUGE_TEXT]
            others = [a for a in taking if a.required and a.nargs != "*" and a is not action]
            for value in values + ([] if action.dest == "note" else [""]):
                given = (
                    spelt(
                        a,
                        value if a is action else "a" if a.type in (None, arguments.path) else "1",
                    )
                    for a in taking
                    if a in (*others, action)
                )
                message = refusal(*words, *(word for each in given for word in each))
                subjects = (action.dest, action.metavar or "?", *action.option_strings)
                assert any(each in message for each in subjects), (
                    words,
                    action.dest,
                    message[:200],
                )
                assert action.choices or len(message) < 400, (words, action.dest)


@pytest.mark.parametrize(
    "words",
    [
        *(f"{command} --config-dir absent" for command in MODELS),
        "run --config-name absent",
        *(f"import osworld --{part} absent" for part in ("checkout", "tasks", "downloads", "disk")),
        *("tasks list absent", "tasks check absent", "open ./absent --no-browser"),
        *("tasks list ~absent-user", "open ~absent-user --no-browser", "tasks new ~absent-user"),
    ],
)
def test_every_argument_s_path_is_looked_for_first(refusal, words):
    assert "absent" in refusal(*words.split())
