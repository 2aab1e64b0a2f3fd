"""What a job's settings ask of the machine: how long its examples get, and what it stores."""

import math
from dataclasses import dataclass

from deskfarm.training.learner_spec import LearnerSpec
from deskfarm.training.memory.inputs import Situation
from deskfarm.training.spec import SftSpec, TrainSpec

TOKEN_STEP = 1024

# The rows of `sft` are not tokenised until their step, so their lengths have to be assumed.
_SFT_USUAL_TOKENS, _SFT_LONGEST_TOKENS, _SFT_IMAGES = 4096, 32_768, 3
_PROMPT_CHARACTERS = 6144
"""No built-in system prompt is longer."""
_INSTRUCTION_TOKENS = 1024
_USUAL_TURN_TOKENS = 512
_LINE_TOKENS = 64
"""The tokens of a turn's markup, or of the one line that stands for an old turn."""


@dataclass(frozen=True)
class Workload:
    learner: LearnerSpec
    usual_tokens: int
    """The length of an ordinary example. A job that cannot hold one does not fit."""
    longest_tokens: int
    """The length of the longest example that the settings allow."""
    batch_images: int
    """The different images in a batch. Each step of an episode adds one."""
    has_reference: bool
    checkpoints: int
    """How many more checkpoints than now the store holds at its fullest."""
    models: int
    """The same for the published versions and the output."""


def workload_of(spec: SftSpec | TrainSpec, situation: Situation) -> Workload:
    shape, every = situation.shape, spec.checkpoints.every
    if isinstance(spec, SftSpec):
        usual, longest = _SFT_USUAL_TOKENS, _SFT_LONGEST_TOKENS
        images = spec.batch_size * _SFT_IMAGES
        best, models = int(spec.validation is not None), 1
    else:
        usual, longest = _episode_tokens(spec, shape.image_tokens)
        episodes = spec.rollouts.groups * spec.rollouts.group_size
        images = episodes * spec.agent.max_steps if spec.agent.max_images else 0
        best = int(spec.evaluation.is_on)
        every = math.gcd(every, spec.evaluation.every) if best else every
        models = min(spec.steps + 1, spec.rollouts.staleness + best + 2) + 1
    # A new checkpoint or version is stored before the oldest is removed.
    checkpoints = spec.checkpoints.keep + best + 1
    if situation.steps:
        checkpoints = min(checkpoints, math.ceil(situation.steps / every))
    return Workload(
        learner=spec.learner,
        usual_tokens=min(_rounded(usual), shape.context),
        longest_tokens=min(_rounded(max(usual, longest)), shape.context),
        batch_images=images,
        has_reference=isinstance(spec, TrainSpec) and spec.kl > 0,
        checkpoints=max(1, checkpoints - situation.stored_checkpoints),
        models=1 if situation.stored_checkpoints else models,
    )


def _episode_tokens(spec: TrainSpec, image_tokens: int) -> tuple[int, int]:
    """The longest has every past reply at its limit, and a token for each character of output."""
    agent, reply = spec.agent, spec.policy.max_tokens
    turns = min(agent.max_turns, agent.max_steps - 1)
    prompt = len(agent.prompt) if agent.prompt else _PROMPT_CHARACTERS
    always = min(agent.max_images, agent.max_steps) * image_tokens + reply
    usual = always + prompt // 3 + turns * _USUAL_TURN_TOKENS
    if agent.mode == "code":
        return min(usual, agent.context_tokens), agent.context_tokens
    output = agent.tool_output_chars if agent.interface else agent.output_chars
    history = turns * (reply + output) + agent.max_steps * _LINE_TOKENS
    return usual, always + prompt // 2 + _INSTRUCTION_TOKENS + history


def _rounded(tokens: int) -> int:
    return math.ceil(tokens / TOKEN_STEP) * TOKEN_STEP
