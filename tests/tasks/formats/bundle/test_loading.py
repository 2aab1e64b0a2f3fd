import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.core.errors import BadInput
from deskfarm.core.task import SolutionStep
from tests.support.bundles import download, load, step, write_bundle

SCRIPT = "/home/user/initial_setup.py"
FETCH, RUN = download("./initial_setup.py", SCRIPT), step("execute", command=f"python3 {SCRIPT}")
SLEEP = step("sleep", seconds=1)


def outline(folder):
    [loaded] = load(folder)
    return [
        s["files"][0]["path"] if s["type"] == "download" else s.get("command", s["type"])
        for s in loaded.task.definition["config"]
    ]


def test_reads_the_extensions(tmp_path):
    solution = "\ufeff- say: Tidy up.\r\n  bash: rm é\r\n- terminate: success\r\n"
    fields = {"app_type": "libreoffice_calc", "checkpoints": ["a"], "cli_preferred": True}
    [loaded] = load(write_bundle(tmp_path / "a", {"solutions/cli.yaml": solution}, **fields))
    task = loaded.task
    steps = [SolutionStep(say="Tidy up.", bash="rm é"), SolutionStep(terminate="success")]
    assert task.solutions == {"cli": steps}
    assert (task.checkpoints, task.cli_preferred) == (["a"], True)
    assert (task.domain, task.needs) == ("libreoffice_calc", ["libreoffice_calc"])
    assert list(task.files) == ["reward.py"]


def test_the_manifest_may_be_config_json_and_steps_may_be_flat(tmp_path):
    flat = [{"type": s["type"], **s["parameters"]} for s in (FETCH, RUN)]
    manifest = json.dumps({"id": "a", "instruction": "Do it.", "config": flat})
    files = {"initial_setup.py": ""}
    usual = write_bundle(tmp_path / "x" / "a", files, config=[FETCH, RUN])
    variant = write_bundle(tmp_path / "y", files | {"task.json": None, "config.json": manifest})
    assert load(variant)[0].task == load(usual)[0].task


@pytest.mark.parametrize(
    ("name", "config", "expected"),
    [
        ("initial_setup.py", [FETCH, RUN], [SCRIPT, f"python3 {SCRIPT}"]),
        ("initial_setup.py", [RUN], [SCRIPT, f"python3 {SCRIPT}"]),
        ("initial_setup.py", [FETCH, SLEEP], [SCRIPT, ["python3", SCRIPT], "sleep"]),
        ("initial_setup.py", None, [SCRIPT, ["python3", SCRIPT]]),
        (
            "initial_setup.py",
            [
                download("initial_setup.py", "/tmp/s.py"),
                step("execute", command="python /tmp/s.py"),
            ],
            ["/tmp/s.py", "python /tmp/s.py"],
        ),
        (
            "initial_setup.sh",
            [step("execute", command=["bash", "~/initial_setup.sh"])],
            ["/home/user/initial_setup.sh", ["bash", "~/initial_setup.sh"]],
        ),
        ("initial_setup.xlsx", [], ["/home/user/initial_setup.xlsx", "open"]),
        ("initial_setup.docx", [download("initial_setup.docx", "/tmp/a.docx")], ["/tmp/a.docx"]),
    ],
)
def test_the_set_up_is_delivered_and_run_once(tmp_path, name, config, expected):
    assert outline(write_bundle(tmp_path / "a", {name: ""}, config=config)) == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"config": [SLEEP, SLEEP, step("execute")]}, 'config[2] has no "command"'),
        (
            {"config": [step("launch", comand="x")]},
            'config[0] has no "command"; config[0] has an unknown key "comand"',
        ),
        (
            {"config": [step("execute", command=["ls", 3])]},
            "config[0].command: give a string, or a list of strings",
        ),
        ({"config": [step("sleep", seconds="x")]}, 'config[0].seconds must be a number, not "x"'),
        (
            {"config": [step("exceute")]},
            'config[0]: unknown step type "exceute"; did you mean execute?',
        ),
        ({"config": ["ls"]}, 'config[0]: a step is an object with a "type"'),
        ({"config": {}}, "config must be a list, not {}"),
        ({"instruction": " "}, "instruction: it is empty"),
        ({"instruction": None}, 'the file has no "instruction"'),
        ({"evaluator": {"postconfig": [step("open")]}}, 'evaluator.postconfig[0] has no "path"'),
        ({"checkpoints": ["a", "a"]}, "the file: two checkpoints have the same name"),
        (
            {"config": [download("./reward.py", "reward.py")]},
            'config[0].files[0].url would show "./reward.py" to the agent: remove it',
        ),
    ],
)
def test_a_malformed_manifest_gets_one_exact_message(tmp_path, fields, message):
    with pytest.raises(BadInput) as caught:
        load(write_bundle(tmp_path / "a", **fields))
    assert str(caught.value) == f"{tmp_path}/a/task.json: {message}"


@pytest.mark.parametrize(
    ("files", "fields", "message"),
    [
        ({"reward.py": "x = 1\ndef"}, {}, "reward.py: not valid Python at line 2"),
        ({"reward.py": "x = 1\0"}, {}, "reward.py: not valid Python: "),
        ({"initial_setup.py": "("}, {}, "initial_setup.py: not valid Python at line 1"),
        ({"reward.py": None}, {}, "task.json: the task needs a reward.py"),
        ({}, {"evaluator": {"url": "./rewrd.py"}}, "is not a file in .*did you mean reward.py"),
        ({}, {"config": [download("a.csv", "a.csv")]}, r'files\[0\].url "a.csv" is not a file'),
        ({}, {"config": [RUN]}, r"config\[0\] runs initial_setup.py, which is not a file"),
        ({"solutions/cli.yaml": "- bash: [\n"}, {}, "cli.yaml: not valid YAML at line 2"),
        ({"solutions/cli.yaml": "- say: x"}, {}, r"cli.yaml: \[0\]: give exactly one of"),
        ({"solutions/cli.yaml": ""}, {}, "cli.yaml: a solution needs at least one step"),
        (
            {"solutions/cli.yaml": "- bash: ls"},
            {"config": [download("solutions/cli.yaml", "x")]},
            "to the agent",
        ),
    ],
)
def test_a_missing_or_malformed_file_is_named(tmp_path, files, fields, message):
    with pytest.raises(BadInput, match=message):
        load(write_bundle(tmp_path / "a", files, **fields))


KEYS = st.sampled_from(["id", "instruction", "config", "evaluator", "infeasible", "checkpoints"])
KEYS |= st.sampled_from(["type", "parameters", "command", "files", "url", "path", "func", "result"])
WORDS = st.sampled_from(["download", "execute", "python", "cloud_file", "\ud800", "\0", "x" * 300])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(fields=st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_manifest_loads_or_is_bad_input_that_names_it(tmp_path_factory, fields):
    folder = write_bundle(tmp_path_factory.mktemp("any"))
    (folder / "task.json").write_text(json.dumps({"instruction": "Do it.", **fields}))
    try:
        assert load(folder)[0].task.to_bytes()
    except BadInput as error:
        assert str(error).startswith(f"{folder}/task.json: ")
