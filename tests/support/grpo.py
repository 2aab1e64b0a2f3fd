"""TRL's trainer on the example's toy model, whose replies can be scripted."""

import json
import re
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import torch
import transformers
from trl import GRPOConfig

from deskfarm.integrations.trl import DesktopGRPOTrainer
from examples.trl import toy_model

EXAMPLE = Path(toy_model.__file__).parent


def call(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


@cache
def processor():
    return toy_model.make_processor()


class Scripted(transformers.LlavaForConditionalGeneration):
    """Rollout N gives the replies of `scripts[N]`. Each starts with `#N`, to be known again.

    A reply may be a function that gives it. The model notes what it sampled from and trained on.
    """

    def __init__(self, scripts):
        super().__init__(toy_model.make_model(processor()).config)
        self.scripts, self.sampled, self.trained = scripts, {}, {}
        self.model.register_forward_pre_hook(self._note_training, with_kwargs=True)

    def generate(self, input_ids, attention_mask, generation_config, pixel_values=None, **_):
        tokenizer, replies = processor().tokenizer, []
        for position, (ids, pixels) in enumerate(_rows(input_ids, attention_mask, pixel_values)):
            earlier = _marks(ids)
            rollout = earlier[0] if earlier else position
            reply = self.scripts[rollout][len(earlier)]
            text = f"#{rollout} {reply() if callable(reply) else reply}{tokenizer.eos_token}"
            replies.append(torch.tensor(tokenizer.encode(text)[: generation_config.max_new_tokens]))
            self.sampled[rollout] = ids + replies[-1].tolist(), pixels
        return torch.cat([input_ids, torch.nn.utils.rnn.pad_sequence(replies, batch_first=True)], 1)

    def _note_training(self, _module, _arguments, inputs):
        rows = _rows(inputs["input_ids"], inputs["attention_mask"], inputs.get("pixel_values"))
        self.trained |= {_marks(ids)[0]: (ids, pixels) for ids, pixels in rows}

    def shown(self, rollout):
        """The whole conversation up to the rollout's last reply."""
        return processor().decode(self.sampled[rollout][0])


def _marks(ids):
    return [int(mark) for mark in re.findall(r"assistant\n#(\d+) ", processor().decode(ids))]


def _rows(input_ids, attention_mask, pixel_values):
    """Each row's tokens without padding, and the pixels of its images."""
    images = iter(() if pixel_values is None else pixel_values.tolist())
    for ids, mask in zip(input_ids, attention_mask, strict=True):
        count = processor().decode(ids).count("<|vision_start|>")
        yield ids[mask.bool()].tolist(), [next(images) for _ in range(count)]


@dataclass
class Reply:
    text: str
    advantage: float


class Watched(DesktopGRPOTrainer):
    """Notes the replies whose tokens count in TRL's loss, with the advantage that those get."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.rollouts = []

    def _compute_loss(self, model, inputs):
        counts = inputs["completion_mask"] * inputs["tool_mask"]
        for ids, mask, advantages in zip(
            inputs["completion_ids"], counts, inputs["advantages"], strict=True
        ):
            tokens = zip(mask.tolist(), ids.tolist(), advantages.tolist(), strict=False)
            runs = [list(run) for is_counted, run in groupby(tokens, lambda t: t[0]) if is_counted]
            self.rollouts.append([self._reply(run) for run in runs])
        self.counted_tokens = int(inputs["num_items_in_batch"])
        return super()._compute_loss(model, inputs)

    def _reply(self, tokens):
        _, ids, advantages = zip(*tokens, strict=True)
        [advantage] = set(advantages)
        return Reply(self._tokenizer.decode(ids), advantage)

    @property
    def advantages(self):
        """For each scripted rollout that counts, the advantage of each reply."""
        counted = filter(None, self.rollouts)
        return {int(each[0].text.split()[0][1:]): [r.advantage for r in each] for each in counted}


def config(folder, rollouts, **changes):
    """One update from one group, in micro-batches of one rollout."""
    settings = {
        "max_steps": 1,
        "num_generations": rollouts,
        "per_device_train_batch_size": 1,
        "gradient_accumulation_steps": rollouts,
        "max_completion_length": 2000,
        "learning_rate": 1e-3,
        "logging_steps": 1,
        "save_strategy": "no",
        "disable_tqdm": True,
        "use_cpu": True,
        "bf16": False,
    }
    return GRPOConfig(str(folder), **settings | changes)


def scripted_trainer(desktops, scripts, folder, *, kind=Watched, options=None, **changes):
    given = {"train_dataset": desktops.dataset(), "processing_class": processor()} | (options or {})
    args = config(folder, len(scripts), **changes)
    return kind(Scripted(scripts), args=args, environment_factory=desktops, **given)
