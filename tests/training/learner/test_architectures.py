"""Packed micro-batches, against each model's own processor and `forward` on single examples."""

import io
from dataclasses import replace

import PIL.Image
import pytest

from deskfarm.training.examples import ChatExample
from deskfarm.training.learner import architectures
from deskfarm.training.learner_group import start_learners
from tests.support.architectures import build
from tests.support.learning import GRPO, plan, rollout, turn
from tests.support.tiny import IMAGE, png


def wide(file):
    data = io.BytesIO()
    PIL.Image.open(io.BytesIO(file)).resize((48, 24)).save(data, "PNG")
    return data.getvalue()


def episode(screens, replies):
    """An example for each step. Every episode has the same prompt."""
    messages = [turn("system", "Do as you are told, and say what you do. " * 3)]
    for number, reply in enumerate(replies, 1):
        messages = [*messages, turn("user", "Look.", 1), turn("assistant", reply)]
        yield ChatExample("data.jsonl:1", messages, screens[:number])


CHATS = [
    *episode([png(0), wide(png(1))], ["Left.", "Done."]),
    *episode([png(0), png(2)], ["Look up.", "Done."]),
    *episode([png(3)], ["Left."]),  # Only its image tells it from the first.
    *episode([png(0)], ["Left."]),
    ChatExample("data.jsonl:2", [turn("user", "Hello."), turn("assistant", "Good morning.")]),
]


def one_at_a_time(folder):
    """Each reply's logprobs, and the gradient of their mean."""
    import torch
    import transformers

    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    processor = transformers.AutoProcessor.from_pretrained(folder)
    replies = []
    for chat in CHATS:
        images = [PIL.Image.open(io.BytesIO(file)) for file in chat.images]
        text = processor.apply_chat_template(chat.messages).rstrip()
        inputs = processor(text=text, images=images or None, return_tensors="pt")
        length = len(chat.messages[-1]["content"][0]["text"]) + 1
        logprobs = model(**inputs).logits[0, -length - 1 : -1].log_softmax(-1)
        replies.append(logprobs[range(length), inputs["input_ids"][0, -length:]])
    (-torch.cat(replies).mean()).backward()
    return replies, {name: weight.grad for name, weight in model.named_parameters()}


@pytest.fixture(autouse=True)
def as_in_a_large_model(monkeypatch):
    """In a tiny model no branch would be worth its mask, and all logits would fit at once."""
    monkeypatch.setattr("deskfarm.training.learner.packing._MASK_COST", 1)
    monkeypatch.setattr("deskfarm.training.learner.logprobs.LOGIT_TOKENS", 16)


@pytest.mark.parametrize("model_type", [*sorted(architectures.PACKABLE), "llava"])
def test_logprobs_and_gradients_are_those_of_single_examples(model_type, tiny, tmp_path):
    import torch
    from safetensors.torch import load_file

    folder = build(model_type, tmp_path / "model")
    replies, gradients = one_at_a_time(folder)
    for train_vision in (False, True):
        with start_learners(1) as learners:
            learners.load(plan(folder, train_vision=train_vision, recompute=train_vision))
            for ours, theirs in zip(learners.logprobs(CHATS), replies, strict=True):
                assert ours == pytest.approx(theirs.tolist(), abs=1e-4)
            learners.update(CHATS, 1e-3)
            learners.save(tmp_path / str(train_vision))
        # After one step, Adam's first moment is a tenth of the gradient.
        saved = load_file(next(tmp_path.glob(f"{train_vision}/tensors-*")))
        moments = {k.removeprefix("exp_avg/"): v for k, v in saved.items() if "exp_avg/" in k}
        assert (moments.keys() == gradients.keys()) == train_vision
        for name, moment in moments.items():
            expected = torch.zeros_like(moment) if gradients[name] is None else gradients[name]
            torch.testing.assert_close(10 * moment, expected, atol=2e-5, rtol=1e-3, msg=name)


def test_an_images_token_in_plain_text_takes_no_other_examples_features(tiny):
    """The two are equally long, so they would share a micro-batch."""
    seeing = rollout("Go. " * 8, "left", images=1)
    blind = replace(seeing, images=[])
    assert IMAGE in blind.prompt_token_ids
    with start_learners(1) as learners:
        learners.load(plan(tiny, GRPO))
        alone = [learners.logprobs([each])[0] for each in (blind, seeing)]
        for together, expected in zip(learners.logprobs([blind, seeing]), alone, strict=True):
            assert together == pytest.approx(expected, abs=1e-5)


def test_a_frozen_tower_sees_each_screenshot_once_and_a_prompt_is_read_once_a_pass(tiny):
    import torch

    seen = {"Idefics3VisionTransformer": 0, "LlamaModel": 0}

    def count(module, _, output):
        if (name := type(module).__name__) in seen:
            seen[name] += output.last_hidden_state.shape[: 1 + (name == "LlamaModel")].numel()

    samples = [rollout("Go. " * 8, reply, images=2) for reply in ("left", "left", "right")]
    with start_learners(1) as learners:
        learners.load(plan(tiny, GRPO))
        with torch.nn.modules.module.register_module_forward_hook(count):
            learners.update(samples, 1e-3)
    assert seen["Idefics3VisionTransformer"] == 2
    assert seen["LlamaModel"] < 2 * 2 * len(samples[0].prompt_token_ids)
