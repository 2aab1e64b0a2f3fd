"""What TRL's `GRPOTrainer` lacks for desktops. Sampling, the tool loop and the loss stay TRL's.

TRL has no public hooks for these, so most overrides are of private methods, and each says why.
"""

import logging
from collections.abc import Mapping, Sequence, Sized
from functools import cached_property
from typing import Any

import PIL.Image
import torch
from accelerate.utils import gather_object
from trl import GRPOTrainer

from deskfarm.agents.screens import shown_size
from deskfarm.core.errors import BadInput, FarmFault
from deskfarm.integrations.trl.content import ENDED, Content, Message, escaped
from deskfarm.integrations.trl.desktops import Desktops
from deskfarm.integrations.trl.episode import Episode

log = logging.getLogger("deskfarm")

MOST_LOST_BATCHES = 5
"""Training stops after this many batches in a row in which no episode was scored."""


def token_penalties(tool_mask: Sequence[int], penalties: Mapping[int, float]) -> list[float]:
    """Spread each reply's penalty over its tokens. The mask has a run of ones for each reply."""
    spread, reply, previous = [], -1, 0
    for is_sampled in tool_mask:
        reply += is_sampled > previous
        spread.append(penalties.get(reply, 0.0) * is_sampled)
        previous = is_sampled
    return spread


class DesktopGRPOTrainer(GRPOTrainer):  # type: ignore[misc]
    """TRL's `GRPOTrainer`, with the same arguments, for an `environment_factory` of `Desktops`.

    It starts a batch's desktops together, and gives them back before the update. It takes the error
    penalty from a step's tokens after TRL has normalised the rewards, and leaves an episode that
    met a fault of the farm out of both its group's statistics and the loss.

    Tensor parallel training is refused. So is sequence-level importance sampling with a penalty,
    which it would spread over the episode.
    """

    def __init__(self, *arguments: Any, environment_factory: Desktops, **options: Any) -> None:
        if not isinstance(environment_factory, Desktops):
            raise BadInput("DesktopGRPOTrainer takes one Desktops as its environment_factory")
        super().__init__(*arguments, environment_factory=environment_factory, **options)
        self._desktops = environment_factory
        self._lost_batches = 0
        self._check_settings()
        self._check_screenshots()
        # A name that was made up differs between processes.
        name = gather_object([self._desktops.spec.name])[0]
        self._desktops.spec = self._desktops.spec.model_copy(update={"name": name})

    def get_train_dataloader(self) -> Any:
        """Refuse a dataset that fills no batch, from which TRL would save an untrained model."""
        rows, groups = self.train_dataset, self.args.generation_batch_size // self.num_generations
        if isinstance(rows, Sized) and len(rows) < groups:
            raise BadInput(
                f"a generation batch takes {groups} rows, and the dataset has {len(rows)}: "
                f"add tasks, or pass dataset.repeat({groups})"
            )
        return super().get_train_dataloader()

    def _send_telemetry(self) -> None:
        """TRL would report each trainer to Hugging Face, and nothing of deskfarm's calls home."""

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        """Hold the batch's desktops, and turn each rollout's advantage into one for each token."""
        run, needed = f"{self._desktops.spec.name}", self._most_desktops
        if not self.model.training:
            run, needed = f"{run}-eval", len(inputs) * self.accelerator.num_processes
        with self._desktops._started(inputs, run, needed) as batch:
            output: dict[str, Any] = super()._generate_and_score_completions(inputs)
        masks = zip(output["tool_mask"].tolist(), batch.episodes, strict=True)
        penalties = [token_penalties(mask, episode.penalties) for mask, episode in masks]
        advantages = output["advantages"]
        return output | {"advantages": advantages[:, None] - advantages.new_tensor(penalties)}

    def _generate_single_turn(self, prompt_ids: Any, images: Any, num_generations: int) -> Any:
        """Sample each rollout from its own first screenshot.

        With a vLLM server, TRL would sample a whole group from that of the group's first rollout.
        """
        return super()._generate_single_turn(prompt_ids, images, num_generations=1)

    def _tool_call_loop(
        self, prompts: Any, prompt_ids: Any, completion_ids: Any, completions: Any, *rest: Any
    ) -> tuple[Any, ...]:
        """Grade once sampling is over, so that TRL's count of tokens omits the lost episodes."""
        batch = self._desktops._current_batch()
        for episode, completion in zip(batch.episodes, completions, strict=True):
            episode.completion = completion
        masks, completions, completion_ids, *outputs = super()._tool_call_loop(
            prompts, prompt_ids, completion_ids, completions, *rest
        )
        rollouts = zip(completions, completion_ids, strict=True)
        batch.grade([self._is_cut(completion, ids) for completion, ids in rollouts])
        for episode, mask in zip(batch.episodes, masks, strict=True):
            self._log_episode(episode)
            if episode.is_lost:
                mask[:] = [0] * len(mask)
        return masks, completions, completion_ids, *outputs

    def _get_tool_suffix_ids(self, tool_messages: list[Message]) -> list[int]:
        """Tokenise a step's results, or end a rollout whose episode is over.

        TRL stops sampling a rollout that calls tools only when a result does not fit. It then drops
        that result, and the completion ends with the model's last reply.
        """
        self._desktops._current_batch().raise_errors()
        if any(message["content"] is ENDED for message in tool_messages):
            return [self._tokenizer.pad_token_id] * (self.max_completion_length + 1)
        special = self._special_tokens
        plain = [{**each, "content": escaped(each["content"], special)} for each in tool_messages]
        ids: list[int] = super()._get_tool_suffix_ids(plain)
        return ids

    def _calculate_rewards(self, *arguments: Any) -> torch.Tensor:
        """Give a lost episode no reward at all. Beside any other reward, TRL counts None as 0."""
        rewards = super()._calculate_rewards(*arguments)
        is_lost = rewards[:, -1].isnan()  # TRL puts the environment's reward last.
        if self.model.training:
            self._lost_batches = self._lost_batches + 1 if is_lost.all() else 0
        if self._lost_batches >= MOST_LOST_BATCHES:
            raise FarmFault(
                f"no episode of the last {MOST_LOST_BATCHES} batches was scored: "
                f"`deskfarm report {self._desktops.spec.name}` gives the causes"
            )
        return rewards.masked_fill(is_lost[:, None], torch.nan)

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> torch.Tensor:
        """TRL trims a micro-batch's padding from everything but the advantages."""
        advantages = inputs["advantages"][:, : inputs["completion_ids"].size(1)]
        return super()._compute_loss(model, inputs | {"advantages": advantages})

    def _is_cut(self, completion: Sequence[Message], ids: Sequence[int]) -> bool:
        return bool(completion[-1].get("tool_calls")) or ids[-1] not in self.eos_token_ids

    def _log_episode(self, episode: Episode) -> None:
        self._log_metric("desktop/lost", episode.is_lost)
        if episode.result and not episode.is_lost:
            self._log_metric("desktop/success", episode.result.succeeded)
            self._log_metric("desktop/failed_cli_steps", episode.result.failed_cli_steps)
            self._log_metric("desktop/context_full", episode.result.stop_reason == "context_full")

    @cached_property
    def _special_tokens(self) -> list[str]:
        added = self._tokenizer.added_tokens_decoder.values()
        return [token.content for token in added if token.special]

    @property
    def _most_desktops(self) -> int:
        """Evaluation counts from the start, or too large a batch would fail only hours later."""
        evaluates = self.args.eval_strategy != "no"
        evaluation = self.args.per_device_eval_batch_size * self.accelerator.num_processes
        return int(max(self.args.generation_batch_size, evaluation * evaluates))

    def _check_settings(self) -> None:
        if self.max_completion_length is None:
            raise BadInput("max_completion_length is None: set it to the tokens of a whole episode")
        if self.importance_sampling_level == "sequence" and self._desktops.reward.error_penalty:
            raise BadInput(
                "importance_sampling_level=sequence would spread a step's penalty over its whole "
                "episode: use token, or set the reward's error_penalty to 0"
            )
        if self._tp_size > 1:
            raise BadInput(
                "tensor parallel training needs its processes to see the same screenshots, and "
                "each has desktops of its own: set tp_size=1"
            )
        if self.rollout_func is not None:
            raise BadInput("rollout_func cannot be used with Desktops, since it drops screenshots")

    def _check_screenshots(self) -> None:
        """TRL ends a rollout without a word when a screenshot does not fit."""
        agent, desktop = self._desktops.spec.agent, self._desktops.spec.desktop
        if not agent.max_images:
            return
        size = shown_size((desktop.width, desktop.height), agent.image_size)
        screenshot = [{"type": "image", "image": PIL.Image.new("RGB", size)}]
        if not self._is_vlm or (tokens := self._tokens_in(screenshot)) <= self._tokens_in(""):
            raise BadInput(
                "the model or its chat template takes no images in a tool's result: choose "
                "another, or set agent.max_images=0 to train without screenshots"
            )
        room = f"max_completion_length={self.max_completion_length} covers a whole episode"
        cost = f"each screenshot takes {tokens} tokens"
        fix = "raise it, or lower agent.image_size"
        if tokens >= self.max_completion_length:
            raise BadInput(f"{room}, and {cost}: {fix}")
        if (steps := 1 + self.max_completion_length // tokens) < agent.max_steps:
            log.warning("%s, and %s, so none has over %d steps: %s.", room, cost, steps, fix)

    def _tokens_in(self, result: Content) -> int:
        message = {"role": "tool", "name": "wait", "content": result}
        return len(super()._get_tool_suffix_ids([message]))
