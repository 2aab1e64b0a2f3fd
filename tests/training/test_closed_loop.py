"""Roll out, update, publish and roll out again, with real vLLM, real desktops and SmolVLM."""

import dataclasses

import pytest

from deskfarm.training.examples import ChatExample, Grpo
from deskfarm.training.learner_group import start_learners
from deskfarm.training.learner_spec import LearnerSetup, LearnerSpec, OptimizerSpec
from deskfarm.training.spec import TrainSpec
from deskfarm.training.train import rollout_example, train
from tests.support.bundles import load
from tests.support.farm import write_task
from tests.support.learning import turn
from tests.support.vllm import SMOL

pytestmark = [pytest.mark.vllm, pytest.mark.timeout(1800)]

AGENT = {
    "mode": "cli",
    "max_steps": 1,
    "max_images": 0,
    "prompt": "Tell a story.",
}
POLICY = {"kind": "vllm", "model": SMOL, "temperature": 1.2, "max_tokens": 8}
# The server and the trainer must each resize the screenshots, and get the same pixels.
DESKTOP = {"width": 800, "height": 600}
ONE_TILE = {"size": {"longest_edge": 512}, "do_image_splitting": False}

# An untrained model solves nothing, and a group needs rewards that differ.
ANY_SCORE = "import random\nprint('REWARD:', round(random.random(), 12))\n"


def sample_of(run, key):
    [sample] = next(run.samples(skip=lambda other: other != key)).samples()
    return sample


@pytest.mark.parametrize(("method", "lr"), [("lora", 1e-4), ("full", 1e-6)])
def test_the_server_and_the_trainer_agree_before_an_update_and_after_it(
    vllm_farm, tmp_path, request, method, lr
):
    """The server is seeded, and the advantages are given, so that nothing is left to chance."""
    client, name = vllm_farm.client(), f"loop-{method}"
    [task] = load(write_task(tmp_path / "task"))

    def start(images, seed):
        policy = POLICY | {"weights": name, "extra_body": {"seed": seed}}
        spec = {"agent": AGENT | {"max_images": images}, "policy": policy, "desktop": DESKTOP}
        run = client.submit(spec, tasks=[], open=True)
        request.addfinalizer(run.cancel)
        run.add("before", task)
        return run

    seeing, blind = start(images=1, seed=1), start(images=0, seed=2)
    before = [sample_of(run, "before") for run in (seeing, blind)]
    assert [(each.weight_version, len(each.images)) for each in before] == [(0, 1), (0, 0)]
    good, bad = (
        dataclasses.replace(rollout_example(sample), advantage=advantage)
        for sample, advantage in zip(before, (1, -1), strict=True)
    )

    learner = LearnerSpec(method=method, processor=ONE_TILE)
    objective = Grpo(clip=0.2, kl=0, temperature=POLICY["temperature"])
    with start_learners(1) as learners:
        learners.load(LearnerSetup(SMOL, None, learner, OptimizerSpec(), objective, seed=0))
        for ours, stored in zip(learners.logprobs([good, bad]), before, strict=True):
            assert ours == pytest.approx(stored.logprobs, abs=1e-3)

        learners.update([good, bad], lr)
        learners.export(tmp_path / "weights")
        assert client.publish(name, tmp_path / "weights", base=SMOL).kind == method
        seeing.add("after", task)
        after = sample_of(seeing, "after")
        good_now, bad_now, after_here = learners.logprobs([good, bad, rollout_example(after)])

    # Far more than the tolerance, so a server that kept its old weights could not pass.
    assert sum(good_now) > sum(good.logprobs) + 0.1
    assert sum(bad_now) < sum(bad.logprobs) - 0.1
    assert after.weight_version == 1
    assert after_here == pytest.approx(after.logprobs, abs=1e-3)


def test_train_takes_its_second_batch_from_the_weights_of_its_first_update(vllm_farm, tmp_path):
    spec = TrainSpec(
        name="loop-job",
        tasks={"path": write_task(tmp_path / "task", reward=ANY_SCORE)},
        agent=AGENT,
        policy=POLICY,
        desktop=DESKTOP,
        learner={"method": "lora"},
        optimizer={"lr": 1e-4},
        steps=2,
        rollouts={"groups": 1, "group_size": 2, "staleness": 0, "keep": 1},
    )
    client = vllm_farm.client()
    with client.open_job("train", spec) as job:
        train(spec, client, job)
    results = client.run("loop-job-rollouts").results(wait=False)
    assert sorted(result.weight_version for result in results) == [0, 0, 1, 1]
    gaps = job.curves()["logprob_gap"]
    assert gaps == pytest.approx({1: 0, 2: 0}, abs=1e-3)


def test_sft_tokenises_a_prompt_as_the_server_does(vllm_farm, tmp_path):
    import transformers

    from deskfarm.training.learner.encoding import Encoder

    spec = {"agent": AGENT | {"max_images": 1}, "policy": POLICY | {"max_tokens": 1}}
    spec |= {"tasks": {"path": write_task(tmp_path / "task")}, "desktop": DESKTOP}
    sample = sample_of(vllm_farm.client().submit(spec), "task")
    messages = [turn(each.role, each.parts[0], len(each.parts) - 1) for each in sample.messages]
    processor = transformers.AutoProcessor.from_pretrained(SMOL)
    encoder = Encoder(processor, transformers.AutoConfig.from_pretrained(SMOL), ONE_TILE)
    encoded = encoder.encode(
        ChatExample("here", [*messages, turn("assistant", "Once.")], sample.images)
    )
    ids, length = encoded.tokens, encoded.reply_length
    assert ids[:-length] == sample.prompt_token_ids
    assert processor.decode(ids[-length:]) == " Once.<end_of_utterance>"
