"""Whole episodes, on a real scheduler, Redis, worker and desktop. Only the model is scripted."""

import itertools
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tests.support.farm import running_farm, write_task
from tests.support.model import ScriptedModel

_numbers = itertools.count()


@pytest.fixture(scope="session")
def working(tmp_path_factory):
    """One farm and one worker for the tests that harm neither."""
    with running_farm(tmp_path_factory.mktemp("farm"), slots=4) as farm:
        farm.worker = farm.start_worker()
        yield farm


@dataclass
class Play:
    run: object
    model: ScriptedModel

    def episode(self):
        [episode] = self.run.episodes()
        return episode


@pytest.fixture
def play_on(tmp_path):
    """Submits one task to a farm, with a model that gives the script's replies."""
    with ExitStack() as stack:

        def play(farm, script, *, task=None, policy=None, user="admin", **spec):
            model, name = stack.enter_context(ScriptedModel(script)), f"run-{next(_numbers)}"
            spec = {
                "name": name,
                "tasks": {"path": write_task(tmp_path / name / "task", **task or {})},
                "policy": model.spec(**policy or {}),
                "desktop": {"width": 800, "height": 600},
            } | spec
            run = farm.client(user).submit(spec)
            stack.callback(run.cancel)
            return Play(run, model)

        yield play


@pytest.fixture
def play(working, play_on):
    return lambda script, **options: play_on(working, script, **options)
