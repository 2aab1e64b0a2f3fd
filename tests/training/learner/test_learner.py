"""One learner, against what transformers and PEFT compute by themselves."""

import dataclasses
import io

import numpy as np
import PIL.Image
import pytest

from deskfarm.core.errors import BadInput
from deskfarm.training.examples import Grpo
from deskfarm.training.learner_group import start_learners
from tests.support.learning import GRPO, chat, plan, rollout, tensors_in
from tests.support.tiny import END, IMAGE, build_model, png

CHATS = [chat("Look.", "A cat.", images=2), chat("Hello.", "Good morning to you.")]
METHODS = pytest.mark.parametrize("method", ["full", "lora"])


@pytest.fixture
def learners():
    with start_learners(1) as learners:
        yield learners


def as_sampled(learners, examples):
    """With the logprobs that a server would have stored, had it held the learners' weights."""
    pairs = zip(examples, learners.logprobs(examples), strict=True)
    return [dataclasses.replace(example, logprobs=logprobs) for example, logprobs in pairs]


def loss_by_transformers(model, folder, example):
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(folder)
    text = processor.apply_chat_template(example.messages).rstrip()
    images = [PIL.Image.open(io.BytesIO(image)) for image in example.images]
    inputs = processor(text=text, images=images or None, return_tensors="pt")
    length = len(example.messages[-1]["content"][0]["text"]) + 1
    labels = inputs["input_ids"].clone()
    labels[0, :-length] = -100
    return model(**inputs, labels=labels).loss * length, length


def load(folder):
    import transformers

    return transformers.AutoModelForImageTextToText.from_pretrained(folder)


def test_loss_and_gradient_are_the_mean_over_the_tokens_of_the_last_turns(learners, tiny):
    model = load(tiny)
    totals, lengths = zip(*(loss_by_transformers(model, tiny, each) for each in CHATS), strict=True)
    loss = sum(totals) / sum(lengths)
    loss.backward()
    norm = sum(weight.grad.square().sum() for weight in model.parameters()).sqrt()

    learners.load(plan(tiny, train_vision=True))
    metrics = learners.update(CHATS, 1e-3).metrics
    assert metrics["loss"] == pytest.approx(loss.item(), rel=1e-5)
    assert metrics["grad_norm"] == pytest.approx(norm.item(), rel=1e-4)


@METHODS
def test_what_is_exported_loads_elsewhere_as_what_was_learnt(learners, tiny, tmp_path, method):
    import peft

    learners.load(plan(tiny, method=method, recompute=True))
    before = learners.update(CHATS[:1], 1e-2).metrics["loss"]
    after = learners.evaluate(CHATS[:1]).metrics["loss"]
    learners.export(tmp_path)
    is_full = method == "full"
    model = load(tmp_path) if is_full else peft.PeftModel.from_pretrained(load(tiny), tmp_path)
    total, length = loss_by_transformers(model, tmp_path if is_full else tiny, CHATS[0])
    assert after < before
    assert total.item() / length == pytest.approx(after, rel=1e-5)


def test_a_model_with_tied_embeddings_is_exported_as_it_learnt(learners, tmp_path):
    learners.load(plan(build_model(tmp_path / "tied", tied=True)))
    learners.update(CHATS, 1e-2)
    learnt = learners.evaluate(CHATS).metrics["loss"]
    learners.export(tmp_path / "out")
    learners.load(plan(tmp_path / "out"))
    assert learners.evaluate(CHATS).metrics["loss"] == pytest.approx(learnt)


@pytest.mark.parametrize("train_vision", [False, True])
def test_the_vision_tower_learns_only_when_asked(learners, tiny, tmp_path, train_vision):
    learners.load(plan(tiny, train_vision=train_vision))
    learners.update(CHATS, 1e-2)
    learners.export(tmp_path)
    old, new = tensors_in(tiny), tensors_in(tmp_path)
    changed = {name.split(".")[1] for name in old if not np.array_equal(old[name], new[name])}
    assert "text_model" in changed
    assert ("vision_model" in changed) == ("connector" in changed) == train_vision


def test_an_adapter_covers_the_chosen_layers_of_the_language_model_alone(learners, tiny, tmp_path):
    learners.load(plan(tiny, method="lora", lora={"layers": ["q_proj"]}))
    learners.export(tmp_path)
    assert all("text_model" in name and "q_proj" in name for name in tensors_in(tmp_path))
    with pytest.raises(BadInput, match=r"learner\.lora\.layers: query is none of down_proj"):
        learners.load(plan(tiny, method="lora", lora={"layers": ["query"]}))


@METHODS
def test_training_can_start_from_an_adapter(learners, tiny, tmp_path, method):
    learners.load(plan(tiny, method="lora"))
    learners.update(CHATS, 1e-2)
    learnt = learners.evaluate(CHATS).metrics["loss"]
    learners.export(tmp_path)
    learners.load(plan(tiny, method=method, start=tmp_path))
    assert learners.update(CHATS, 1e-3).metrics["loss"] == pytest.approx(learnt, rel=1e-5)
    assert learners.evaluate(CHATS).metrics["loss"] < learnt


@METHODS
def test_an_update_makes_good_replies_likelier_and_bad_ones_less_so(learners, tiny, method):
    learners.load(plan(tiny, GRPO, method=method))
    samples = as_sampled(
        learners, [rollout("Go.", "left", 1, images=1), rollout("Go.", "down", -1)]
    )
    metrics = learners.update(samples, 1e-3).metrics
    good, bad = (sum(now.logprobs) for now in as_sampled(learners, samples))
    assert good > sum(samples[0].logprobs) and bad < sum(samples[1].logprobs)
    assert metrics["kl"] == pytest.approx(0, abs=1e-6)
    assert metrics["logprob_gap"] == pytest.approx(0, abs=1e-5)


@METHODS
def test_kl_is_to_the_starting_weights_even_after_resuming(learners, tiny, tmp_path, method):
    learners.load(plan(tiny, GRPO, method=method))
    [first] = as_sampled(learners, [rollout("Go.", "left")])
    learners.update([first], 1e-2)
    learners.save(tmp_path)
    [now] = as_sampled(learners, [first])
    learners.load(plan(tiny, GRPO, method=method))
    learners.restore(tmp_path)
    log_ratio = np.subtract(first.logprobs, now.logprobs)
    k3 = (np.exp(log_ratio) - log_ratio - 1).mean()
    assert k3 > 1e-3
    assert learners.evaluate([now]).metrics["kl"] == pytest.approx(k3, rel=1e-3)


def test_logprobs_are_at_the_temperature_of_sampling(learners, tiny):
    import torch

    sample = rollout("Go.", "a")
    learners.load(plan(tiny, Grpo(clip=0.2, kl=0, temperature=0.5)))
    logits = load(tiny)(torch.tensor([sample.prompt_token_ids])).logits[0, -1]
    expected = (logits / 0.5).log_softmax(-1)[ord("a")].item()
    assert learners.logprobs([sample])[0][0] == pytest.approx(expected, rel=1e-5)


def test_an_example_that_cannot_be_used_is_counted_and_changes_nothing(learners, tiny):
    learners.load(plan(tiny, GRPO))
    good = rollout("Go.", "left")
    bad = dataclasses.replace(rollout("Go.", "a", images=1), token_ids=[IMAGE, END])
    result = learners.evaluate([good, bad, rollout("Go." * 1000, "left")])
    assert result.metrics == learners.evaluate([good]).metrics
    assert result.describe("Step 1").splitlines()[1:] == [
        "  Skipped 1: the reply holds the token that stands for an image",
        "  Skipped 1: longer than the model's context of 2048 tokens",
    ]


def test_a_batch_with_nothing_usable_stops_with_the_cause(learners, tiny):
    learners.load(plan(tiny))
    broken = dataclasses.replace(chat("Look.", "A cat.", images=1), images=[png(0)[:50]])
    with pytest.raises(BadInput, match=r"no example of a batch could be used: data\.jsonl:1"):
        learners.update([broken], 1e-3)


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        (
            [token + 1 for token in b"Sort it."],
            r"tokenizer differs .* holds 'Sort it.* 'Tpsu!ju/' here",
        ),
        ([*b"Sort it.", 151_643], "tokenizer differs .* used token 151643"),
        ([*b"Sort it.", *[IMAGE] * 64], r"made 64 tokens .* the trainer 4: set learner\.processor"),
    ],
)
def test_a_server_with_other_tokens_is_refused(learners, tiny, prompt, cause):
    learners.load(plan(tiny, GRPO))
    sample = rollout("Sort it.", "ok", images=1)
    learners.check_tokens(sample, "Sort it.\n")
    with pytest.raises(BadInput, match=cause):
        learners.check_tokens(dataclasses.replace(sample, prompt_token_ids=prompt), "Sort it.\n")


def test_a_gradient_that_is_not_finite_is_never_applied(learners, tiny):
    learners.load(plan(tiny, GRPO))
    before = learners.logprobs([rollout("Go.", "left")])
    with pytest.raises(BadInput, match="not finite"):
        learners.update([rollout("Go.", "left", advantage=float("inf"))], 1e-3)
    assert learners.logprobs([rollout("Go.", "left")]) == before


def test_a_folder_with_no_model_is_refused(learners, tmp_path):
    with pytest.raises(BadInput, match="cannot be loaded as a vision-language model"):
        learners.load(plan(tmp_path))


@pytest.mark.parametrize("place", ["GPU", "host"])
def test_running_out_of_memory_names_the_settings_to_change(learners, tiny, place):
    import torch

    def allocate(*_):
        if place == "GPU":
            raise torch.OutOfMemoryError("CUDA out of memory")
        torch.empty(2**60, dtype=torch.uint8)

    learners.load(plan(tiny, micro_batch=600))
    advice = rf"out of {place} memory.* learner\.micro_batch=300, or learner\.recompute=true"
    with (
        torch.nn.modules.module.register_module_forward_pre_hook(allocate),
        pytest.raises(BadInput, match=advice),
    ):
        learners.update(CHATS, 1e-3)
