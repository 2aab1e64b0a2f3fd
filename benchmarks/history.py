"""Prompt tokens that vLLM must compute, when screenshots leave in blocks and when they slide.

python -m benchmarks.history [--steps 50]

The same episode is played to the real agent twice. vLLM's tokenizer, image processor and prefix
cache are real. What they count does not depend on weights, so the model is cut to one random layer,
and the agent is handed the starter suite's GUI solutions in place of its replies.
"""

import argparse
import dataclasses
import io
import json
import tempfile
from collections.abc import Sequence
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import PIL.Image

from benchmarks.rig import machine
from deskfarm import agents, inference, tasks
from deskfarm.actions.reply_protocol import gui_command, write_reply
from deskfarm.agents import Observation
from deskfarm.core.actions import ActionRecord
from deskfarm.core.calls import Image, Message, ModelCall
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, PolicySpec, TasksSpec
from deskfarm.inference.chat import ChatPolicy
from deskfarm.inference.policy import Completion
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
ONE_LAYER = json.dumps({f"{part}_config": {"num_hidden_layers": 1} for part in ("text", "vision")})
SCREEN = (1920, 1080)
SLIDING, BLOCKS = AgentSpec(max_images=5, image_block=1), AgentSpec()
TARGET = 0.5


class Ventriloquist(ChatPolicy):
    """Has vLLM read each prompt, and then answers in its place."""

    def __init__(self, spec: PolicySpec, blobs: Blobs, replies: Sequence[str]) -> None:
        super().__init__(spec, blobs, CancelToken(), None, None)
        self._replies = iter(replies)
        self.images: list[int] = []

    def _answer(self, messages: Sequence[Message]) -> Completion:
        self.images.append(sum(isinstance(part, Image) for m in messages for part in m.parts))
        return dataclasses.replace(super()._answer(messages), text=next(self._replies))


def solutions(count: int) -> list[str]:
    starter = [loaded.task for loaded in tasks.load(TasksSpec())]
    steps = (step for task in starter for step in task.solutions.get("gui", []) if step.gui)
    return [
        write_reply(step.say, [{"action": "bash", "command": gui_command(step.gui or "")}])
        for step in islice(cycle(steps), count)
    ]


def screenshot(step: int) -> bytes:
    """The cache knows an image by its hash, so each only has to differ from the others."""
    png = io.BytesIO()
    PIL.Image.new("RGB", SCREEN, (step % 256, step // 256, 0)).save(png, "PNG", compress_level=1)
    return png.getvalue()


def play(
    agent: AgentSpec, policy: PolicySpec, blobs: Blobs, replies: Sequence[str]
) -> tuple[list[ModelCall], list[int]]:
    """Each call, and the images in its prompt. The salt keeps the other arm's cache out of it."""
    salted = policy.model_copy(update={"extra_body": {"cache_salt": f"arm-{agent.image_block}"}})
    with closing(Ventriloquist(salted, blobs, replies)) as model:
        player = agents.create(agent, "Bring the office's files up to date.", model, blobs, SCREEN)
        results: list[ActionRecord] = []
        for step in range(len(replies)):
            turn = player.act(Observation(screenshot(step), results))
            results = [ActionRecord(**dict(action), exit_code=0) for action in turn.actions]
        return model.take_calls(), model.images


def uncached(calls: Sequence[ModelCall]) -> int:
    return sum(call.usage.input_tokens - call.usage.cached_tokens for call in calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=AgentSpec().max_steps)
    steps = parser.parse_args().steps
    print(machine())
    replies = solutions(steps)
    server_args = ["--load-format", "dummy", "--hf-overrides", ONE_LAYER]
    policy = PolicySpec(kind="vllm", model=MODEL, max_tokens=1, server_args=server_args)
    with (
        tempfile.TemporaryDirectory() as folder,
        inference.serve(policy, SLIDING, Settings.load(), print) as url,
    ):
        policy, blobs = policy.model_copy(update={"url": url}), Blobs(FolderStore(Path(folder)))
        sliding, their_images = play(SLIDING, policy, blobs, replies)
        blocks, our_images = play(BLOCKS, policy, blobs, replies)

    print(f"{'Steps':>5} {'Sliding':>9} {'Blocks':>9} {'Ratio':>6}")
    for count in sorted({min(count, steps) for count in (15, 30, steps)}):
        theirs, ours = uncached(sliding[:count]), uncached(blocks[:count])
        print(f"{count:>5} {theirs:>9,} {ours:>9,} {ours / theirs:>6.2f}")
    for name, images in (("Sliding", their_images), ("Blocks", our_images)):
        print(f"{name}: {sum(images) / steps:.1f} images a prompt, and {max(images)} at most")
    if any(ours > theirs for ours, theirs in zip(our_images, their_images, strict=True)):
        raise SystemExit("A prompt held more images than the sliding window's.")
    if uncached(blocks) > TARGET * uncached(sliding):
        raise SystemExit(f"The target is a ratio of {TARGET} at most.")


if __name__ == "__main__":
    main()
