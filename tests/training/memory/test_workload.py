import pytest

from deskfarm.agents.prompts import system_prompt
from deskfarm.training.memory.inputs import Situation
from deskfarm.training.memory.workload import workload_of
from deskfarm.training.spec import SftSpec, TrainSpec
from tests.support.large_models import QWEN3_VL, machine, shape


def workload(spec, **more):
    return workload_of(spec, Situation(shape=shape(QWEN3_VL), machine=machine(1), **more))


def train(**agent):
    return TrainSpec(policy={"model": QWEN3_VL}, agent=agent)


@pytest.mark.parametrize("kind", ["deskfarm", "qwen3-vl", "qwen3.5", "ui-tars"])
def test_a_built_in_prompt_is_given_as_much_room_as_if_it_were_the_users(kind):
    spec = train(kind=kind)
    same = train(kind=kind, prompt=system_prompt(spec.agent, (1920, 1080)))
    assert workload(spec).longest_tokens >= workload(same).longest_tokens


def test_no_example_is_longer_than_the_models_context():
    assert workload(train(max_turns=900, max_steps=900)).longest_tokens == 262_144


@pytest.mark.parametrize(("steps", "checkpoints"), [(10, 1), (11, 2), (500, 3), (None, 3)])
def test_a_short_job_needs_room_only_for_the_checkpoints_that_it_makes(steps, checkpoints):
    assert workload(SftSpec(model="m", data="d"), steps=steps).checkpoints == checkpoints
