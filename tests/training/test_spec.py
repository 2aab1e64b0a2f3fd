"""The shipped configs, as the commands compose them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from deskfarm.cli.config import Composition
from deskfarm.core.errors import BadInput
from deskfarm.core.model import flatten
from deskfarm.training.dataset.spec import DatasetSpec
from deskfarm.training.examples import Sft
from deskfarm.training.learner_spec import LearnerSetup, LearnerSpec, OptimizerSpec
from deskfarm.training.spec import SftSpec, TrainSpec


def train(name, *overrides):
    return Composition(overrides, config_name=name).job("train", TrainSpec)


def test_the_papers_supervised_stage_has_its_values():
    spec = Composition(["data=job:data"], config_name="paper/sft").job("sft", SftSpec)
    assert (spec.learner.method, spec.batch_size, spec.epochs) == ("full", 256, 2)
    assert (spec.optimizer.lr, spec.optimizer.schedule, spec.optimizer.warmup) == (
        1e-5,
        "cosine",
        0.1,
    )


def test_the_papers_grpo_has_its_values():
    expected = {
        "learner.method": "full",
        "agent.mode": "hybrid",
        "agent.max_steps": 30,
        "agent.max_images": 3,
        "agent.max_turns": 3,
        "policy.temperature": 1,
        "policy.max_tokens": 4096,
        "rollouts.groups": 8,
        "rollouts.group_size": 8,
        "rollouts.staleness": 2,
        "rollouts.reward.cli_bonus": 0.1,
        "rollouts.reward.error_penalty": 0.3,
        "clip": 0.2,
        "kl": 0.01,
        "optimizer.betas": (0.9, 0.95),
        "optimizer.lr": 1e-6,
        "optimizer.weight_decay": 0.1,
    }
    settings = flatten(train("paper/train").model_dump())
    assert {key: settings[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "key"), [("no-bonus", "cli_bonus"), ("no-penalty", "error_penalty")]
)
def test_an_ablation_differs_from_the_paper_in_one_value(name, key):
    paper, ablated = (flatten(train(f"paper/{each}").model_dump()) for each in ("train", name))
    assert {k: v for k, v in ablated.items() if v != paper[k]} == {f"rollouts.reward.{key}": 0}


def test_the_experiments_stages_fit_together():
    base = Composition([], config_name="chores/base").spec()
    data = Composition([], config_name="chores/dataset").job("dataset", DatasetSpec)
    tuned = Composition([], config_name="chores/sft").job("sft", SftSpec)
    grpo = train("chores/train")
    assert (tuned.data, grpo.start) == (Path(f"job:{data.name}"), Path(f"job:{tuned.name}"))
    assert base.policy.model == tuned.model == grpo.policy.model
    assert base.tasks == grpo.evaluation.tasks != grpo.tasks == data.tasks
    assert data.agent.prompt == grpo.agent.prompt


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("policy=openai", "policy.kind: Input should be 'vllm'"),
        ("policy.temperature=0", "policy.temperature: Input should be greater than 0"),
        ("policy.top_p=0.9", "policy.top_p must be 1"),
        ("policy.extra_body.top_k=20", "policy.extra_body.top_k would change"),
        ("policy.weights=tuned", "use `start`"),
        ("learner.lora.dropout=0.1", "dropout must be 0"),
    ],
)
def test_settings_that_would_spoil_the_update_are_refused(override, cause):
    with pytest.raises(BadInput, match=re.escape(cause)):
        train("paper/train", override)


@pytest.mark.parametrize(
    ("file", "cause"), [("notes.txt", "has neither"), ("config.json", "is a whole model")]
)
def test_an_adapter_cannot_start_from_just_any_folder(tmp_path, file, cause):
    (tmp_path / file).touch()
    with pytest.raises(BadInput, match=f"start: .* {cause}"):
        LearnerSetup("base", tmp_path, LearnerSpec(method="lora"), OptimizerSpec(), Sft(), 0)


def test_the_commands_load_without_torch():
    code = "import sys, deskfarm.cli.jobs.summaries; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
