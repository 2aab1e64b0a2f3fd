"""Plans and examples for the tiny model, and reading back what it has learnt."""

import json
from contextlib import contextmanager
from unittest import mock

import pytest
from safetensors.numpy import load_file

from deskfarm.training.examples import ChatExample, Grpo, RolloutExample, Sft
from deskfarm.training.learner_spec import LearnerSetup, LearnerSpec, OptimizerSpec
from tests.support.tiny import END, IMAGE, TOKENS_AN_IMAGE, png

GRPO = Grpo(clip=0.2, kl=0.5, temperature=0.7)
SFT = Sft()


def plan(model, objective=SFT, *, start=None, **learner):
    """The gradient is never clipped, so that its scale shows."""
    optimizer = OptimizerSpec(max_grad_norm=1e9)
    return LearnerSetup(str(model), start, LearnerSpec(**learner), optimizer, objective, seed=0)


def turn(role, text, images=0):
    return {
        "role": role,
        "content": [{"type": "text", "text": text}, *[{"type": "image"}] * images],
    }


def chat(question, reply, images=0):
    messages = [turn("user", question, images), turn("assistant", reply)]
    return ChatExample("data.jsonl:1", messages, [png(seed) for seed in range(images)])


def write_data(folder, replies):
    folder.mkdir(exist_ok=True)
    (folder / "a.png").write_bytes(png(0))
    rows = [
        {"messages": [turn("user", f"{n}?", 1), turn("assistant", reply)], "images": ["a.png"]}
        for n, reply in enumerate(replies)
    ]
    (folder / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


def rollout(question, reply, advantage=1.0, images=0):
    prompt = [*question.encode(), *[IMAGE] * TOKENS_AN_IMAGE * images]
    tokens = [*reply.encode(), END]
    return RolloutExample(
        prompt, tokens, [-6.0] * len(tokens), advantage, [png(n) for n in range(images)]
    )


def tensors_in(folder, pattern="*.safetensors"):
    found = {name: t for file in folder.glob(pattern) for name, t in load_file(file).items()}
    assert found
    return found


class Died(BaseException):
    """Stands for the end of a job's process, at a moment that a test chooses."""


@contextmanager
def dying(owner, method, when):
    """The block must end at a call of `method` whose arguments satisfy `when`."""
    real = getattr(owner, method)

    def fatal(_self, *arguments, **options):
        if when(*arguments, **options):
            raise Died
        return real(_self, *arguments, **options)

    with mock.patch.object(owner, method, fatal), pytest.raises(Died):
        yield
