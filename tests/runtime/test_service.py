import json
import logging

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.runtime.service import JsonLines, logging_about


def test_a_json_log_line_is_one_line_that_names_its_run_and_episode():
    record = logging.makeLogRecord({"msg": "two\nlines", "levelname": "INFO"})
    with logging_about(run="sweep", episode="task.0"):
        inside = JsonLines().format(record)
    assert "\n" not in inside
    assert json.loads(inside).items() >= {"run": "sweep", "episode": "task.0"}.items()
    assert "run" not in json.loads(JsonLines().format(record))


@pytest.mark.parametrize(
    ("variable", "value"), [("DESKFARM_SLOTS", "many"), ("DESKFARM_BACKENDS", "pod")]
)
def test_a_wrong_variable_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(BadInput, match=variable):
        Settings.load()
