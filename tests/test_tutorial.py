"""The tutorial's commands work, in its order, and print what it shows."""

import re

import pytest

from tests.support.model import Say, ScriptedModel
from tests.support.tutorial import PAGE, follow

PARTS = [
    "Run the demo",
    "Try a model",
    "Find why it failed",
    "Write a task",
    "Compare two agents",
    "Go to a cluster",
]
VLLM = "policy=vllm policy.model=HuggingFaceTB/SmolVLM-256M-Instruct"
WHAT_IT_WRITES = " Task: Tidy my Downloads folder. Move the CSV files to ~/Documents/Data, the"


def test_no_part_is_left_out_here():
    assert re.findall(r"^## (.+)", PAGE.read_text(), re.M) == [*PARTS, "Where to go next"]


@pytest.mark.desktop
def test_the_tutorial_with_a_scripted_model_and_a_farm_on_loopback(tmp_path, farm):
    demo, try_a_model, *on_one_machine, cluster = PARTS
    follow(demo, tmp_path)
    with ScriptedModel([Say(WHAT_IT_WRITES, finish_reason="length")]) as model:
        follow(try_a_model, tmp_path, replacing=(VLLM, " ".join(model.overrides)))
    for part in on_one_machine:
        follow(part, tmp_path)
    farm.start_worker()
    follow(cluster, tmp_path, **farm.environment())
    assert [result.score for result in farm.client().run("on-cluster").episodes()] == [1] * 4


@pytest.mark.vllm
@pytest.mark.timeout(1200)
def test_the_tutorials_model_on_a_real_vllm(tmp_path):
    follow("Try a model", tmp_path)
    follow("Find why it failed", tmp_path)
