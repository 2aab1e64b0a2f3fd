"""Compares the trainer's logprobs with those of every replica, for the same version.

Rollouts cannot show this, since they may be of older versions. So each replica samples a short
reply to a fixed prompt, with and without a screenshot, and the learners score those tokens. A few
tokens can be far apart by chance, so only a second and longer probe can stop the job for a gap.
"""

import base64
import io
import math
from collections.abc import Sequence

import PIL.Image
from PIL import ImageDraw

from deskfarm.agents.screens import Size, shown_size
from deskfarm.client import Job, Run
from deskfarm.core.errors import BadInput
from deskfarm.core.weights import Ref
from deskfarm.protocol.probes import Probe, ProbePrompt, ReplicaReplies
from deskfarm.runtime.polling import poll
from deskfarm.training import logprob_gaps
from deskfarm.training.examples import RolloutExample
from deskfarm.training.learner_group import LearnerGroup
from deskfarm.training.logprob_gaps import Gap, Scored
from deskfarm.training.spec import TrainSpec

# Open questions, since a reply that the model is sure of has logprobs of 0 under most faults.
_ON_TEXT = "Make up a short story about a lighthouse."
_ON_IMAGE = "Describe the colours and the words in this picture."
_QUICK_TOKENS, _LONG_TOKENS = 12, 32
_QUICK_SEEDS, _LONG_SEEDS = (0,), (1, 2, 3, 4)
_POLL_SECONDS = 2


class ServerCheck:
    def __init__(self, spec: TrainSpec, job: Job, rollouts: Run, learners: LearnerGroup) -> None:
        self._job = job
        self._rollouts = rollouts
        self._learners = learners
        self._temperature = spec.policy.temperature
        self._tolerance = spec.logprob_tolerance or logprob_gaps.default_tolerance(
            self._temperature
        )
        size = shown_size((spec.desktop.width, spec.desktop.height), spec.agent.image_size)
        self._png = draw_screenshot(size) if spec.agent.max_images else None
        self._has_agreed = False
        self._earlier: dict[str, list[Scored]] = {}
        """Each replica's latest replies, as the trainer scored them when they first came."""
        self._outages: set[str] = set()

    def compare(self, version: int) -> float:
        """Returns the widest gap, or raises `BadInput`. The learners must hold `version`."""
        weights = Ref(self._job.name, version)
        quick = self._probe(version, _QUICK_SEEDS, _QUICK_TOKENS)
        for url, scored in quick.items():
            earlier = self._earlier.setdefault(url, scored)
            if logprob_gaps.is_stale(earlier, scored, self._tolerance):
                raise BadInput(
                    f"{url} answers for {weights} exactly as it did for an earlier version, though "
                    "the trainer's logprobs have moved: vLLM kept its old weights, so see its log"
                )
            if [each.reply for each in earlier] != [each.reply for each in scored]:
                self._earlier[url] = scored
        gaps = [Gap.of(url, scored) for url, scored in quick.items()]
        if any(gap.widest > self._tolerance for gap in gaps):
            long = self._probe(version, _LONG_SEEDS, _LONG_TOKENS)
            gaps = [Gap.of(url, scored) for url, scored in long.items()]
        if problem := logprob_gaps.explain(
            gaps, self._tolerance, has_agreed=self._has_agreed, temperature=self._temperature
        ):
            raise BadInput(f"the server's logprobs of {weights} are not the trainer's: {problem}")
        self._has_agreed = True
        return max(gap.widest for gap in gaps)

    def _probe(self, version: int, seeds: Sequence[int], tokens: int) -> dict[str, list[Scored]]:
        prompts = [ProbePrompt(text=_ON_TEXT, seed=seed) for seed in seeds]
        if self._png:
            png = base64.b64encode(self._png).decode()
            prompts += [ProbePrompt(text=_ON_IMAGE, png=png, seed=seed) for seed in seeds]
        probe = Probe(version=version, prompts=prompts, tokens=tokens)
        replicas = poll(lambda: self._ask(probe), timeout=math.inf, interval=_POLL_SECONDS)
        return {each.url: self._score(prompts, each) for each in replicas}

    def _ask(self, probe: Probe) -> list[ReplicaReplies]:
        """The replicas that answer. While there are none, rollouts would have to wait too."""
        replicas = self._rollouts.probe(probe)
        outages = {each.unavailable for each in replicas if each.unavailable}
        if not replicas:
            outages = {"the pool has no replica ready"}
        for outage in sorted(outages - self._outages):
            self._job.say(f"Logprobs cannot be compared for now: {outage}")
        self._outages = outages
        if outages:
            self._job.check()
        return [each for each in replicas if not each.unavailable]

    def _score(self, prompts: Sequence[ProbePrompt], replica: ReplicaReplies) -> list[Scored]:
        examples = [
            RolloutExample(
                prompt_token_ids=reply.prompt_token_ids,
                token_ids=reply.token_ids,
                logprobs=reply.logprobs,
                advantage=0,
                images=[self._png] if prompt.png and self._png else [],
            )
            for prompt, reply in zip(prompts, replica.replies, strict=True)
        ]
        for prompt, example in zip(prompts, examples, strict=True):
            self._learners.check_tokens(example, prompt.text)
        return [
            Scored(reply, has_image=bool(example.images), logprobs=logprobs)
            for reply, example, logprobs in zip(
                replica.replies, examples, self._learners.logprobs(examples), strict=True
            )
        ]


def draw_screenshot(size: Size) -> bytes:
    """Three coloured windows with words in them, as a PNG."""
    width, height = size
    image = PIL.Image.new("RGB", size, "teal")
    draw = ImageDraw.Draw(image)
    windows = {"Invoice 4821": "white", "Blue Harbour": "gold", "Delete file?": "salmon"}
    for number, (title, colour) in enumerate(windows.items()):
        left, top = width * (1 + 4 * number) // 20, height * (1 + 6 * number) // 20
        draw.rectangle((left, top, left + width // 2, top + height // 4), colour, "black")
        draw.text((left + width // 40, top + height // 20), title, "black", font_size=width / 16)
    data = io.BytesIO()
    image.save(data, "PNG")
    return data.getvalue()
