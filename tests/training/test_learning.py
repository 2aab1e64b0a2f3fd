"""GRPO on a toy problem, with the real rewards, advantages, loss and learner."""

import dataclasses
import math
import random
from statistics import fmean

from deskfarm.core.advantages import RewardSpec, episode_advantages
from deskfarm.training.examples import Grpo, RolloutExample
from deskfarm.training.learner_group import start_learners
from tests.support.learning import plan
from tests.support.tiny import IMAGE, TOKENS_AN_IMAGE, png

PROMPT = [*b"Go.", *[IMAGE] * TOKENS_AN_IMAGE]
RIGHT = {png(0): range(64), png(1): range(64, 128)}
"""A reply is one token. Which ones earn a reward depends on the screenshot alone."""


def rewards_by_step(model, sign):
    dice, curve = random.Random(0), []
    with start_learners(1) as learners:
        learners.load(plan(model, Grpo(clip=0.2, kl=0.01, temperature=1)))
        for _ in range(15):
            batch, rewards = [], []
            for screenshot, right in RIGHT.items():
                group = sample(learners, screenshot, dice)
                earned = [float(each.token_ids[0] in right) for each in group]
                advantages = episode_advantages(earned, RewardSpec())
                pairs = zip(group, advantages, strict=True)
                batch += [dataclasses.replace(each, advantage=sign * a) for each, a in pairs]
                rewards += earned
            learners.update(batch, 2e-2)
            curve.append(fmean(rewards))
    return fmean(curve[:2]), fmean(curve[-2:])


def sample(learners, screenshot, dice):
    replies = [RolloutExample(PROMPT, [token], [], 0, [screenshot]) for token in range(256)]
    pairs = zip(replies, learners.logprobs(replies), strict=True)
    scored = [dataclasses.replace(reply, logprobs=logprobs) for reply, logprobs in pairs]
    return dice.choices(scored, [math.exp(each.logprobs[0]) for each in scored], k=32)


def test_the_reward_rises_past_what_a_blind_policy_could_earn(tiny):
    first, last = rewards_by_step(tiny, sign=1)
    assert first < 0.4 and last > 0.8


def test_with_the_advantages_sign_flipped_the_reward_falls(tiny):
    first, last = rewards_by_step(tiny, sign=-1)
    assert last < first / 2
