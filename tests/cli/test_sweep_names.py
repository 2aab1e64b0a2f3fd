"""An interrupted sweep or run with no name is found again by the name that is made up for it."""

import pytest

from deskfarm.cli.sweep import made_up_name
from deskfarm.core.spec import RunSpec
from deskfarm.protocol.runs import Submission
from deskfarm.scheduler.identity import name_stem

SERVER = {"url": "http://localhost:8000/v1", "model": "m"}
MODEL = {"kind": "openai", **SERVER}


def names(**fields):
    agent = fields.pop("agent", {})
    specs = [RunSpec.checked({"agent": {"mode": m, **agent}, **fields}) for m in ("gui", "cli")]
    return made_up_name(specs, "alice", []), name_stem(
        Submission(spec=specs[0], groups=[]), "alice"
    )


@pytest.mark.parametrize(
    ("fields", "sweep", "run"),
    [
        ({}, "sweep-7f699f-1", "starter-reference-gui-c31141"),
        ({"policy": MODEL}, "sweep-f72509-1", "starter-m-gui-2007b6"),
        (
            {"policy": MODEL | {"temperature": 0.7, "max_tokens": 99}},
            "sweep-399fdf-1",
            "starter-m-gui-9ab5e9",
        ),
        ({"judge": SERVER}, "sweep-1e9219-1", "starter-reference-gui-b63e3c"),
    ],
)
def test_the_names_are_those_that_format_1_made_up(fields, sweep, run):
    assert names(**fields) == (sweep, run)


@pytest.mark.parametrize(
    "newer", [{"agent": {"max_slips": 2}}, {"policy": {"default_sampling": {"temperature": 1}}}]
)
def test_a_newer_setting_makes_another_experiment(newer):
    assert not set(names(**newer)) & set(names())
