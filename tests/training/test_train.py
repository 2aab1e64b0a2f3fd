"""`train` on a real scheduler and store, with the tiny model. Episodes are played by hand.

test_closed_loop.py has the real server and desktops.
"""

import re
import threading
from collections import Counter

import numpy as np
import pytest

from deskfarm.cli.jobs.summaries import show_train
from deskfarm.client import Farm, Job, RunStopped
from deskfarm.core.calls import Message
from deskfarm.core.errors import BadInput
from deskfarm.core.weights import Ref
from deskfarm.store.weights import Catalog
from deskfarm.training.learner_group import start_learners
from deskfarm.training.spec import TrainSpec
from deskfarm.training.train import train
from tests.support.farm import running_farm, write_task
from tests.support.learning import chat, dying, plan, tensors_in
from tests.support.model import tokens
from tests.support.replica import pool_of
from tests.support.sampled import play
from tests.support.tiny_vllm import tiny_replica
from tests.support.weights import scripted_weights

QUESTION = "Task: sort it."


@pytest.fixture(scope="module")
def replica(tiny, tmp_path_factory):
    home = tmp_path_factory.mktemp("farm")
    with tiny_replica(tiny, home) as (vllm, url):
        yield home, vllm, url


@pytest.fixture(scope="module")
def farm(tiny, replica):
    home, _, url = replica
    kinds = {str(tiny): ["lora", "full"], f"{tiny}/": ["lora"]}
    pools = {model: pool_of(url, weights=taken) for model, taken in kinds.items()}
    with running_farm(home, pools=pools) as farm:
        yield farm


@pytest.fixture
def vllm(replica):
    _, vllm, _ = replica
    vllm.mend()
    yield vllm
    vllm.mend()


class Player:
    """Plays whatever is pending each time that the job checks on itself, so nothing races.

    Every other rollout succeeds. Of the evaluations, only version 1's does.
    """

    def __init__(self, farm):
        self.farm = farm
        self.played = Counter()
        self.question_ids = tokens(QUESTION)
        self.evaluates = True
        self.scores = (1, 0)
        self.cost = 0

    def catch_up(self):
        ledger = self.farm.services.ledger
        for demand in ledger.demand()[1]:
            ref = Ref.parse(self.farm.services.runs.archive.record(demand.run).spec.policy.weights)
            for _ in range(demand.pending if self.evaluates or ref.version is None else 0):
                if any(d.stop_cause for d in ledger.demand()[1] if d.run == demand.run):
                    break
                self._play(demand.run, ref)

    def _play(self, run, ref):
        number = self.played[run]
        self.played[run] += 1
        if ref.version is None:
            newest = Catalog(self.farm.store).newest(ref.name)
            version, score = newest.version if newest else 0, self.scores[number % 2]
        else:
            version, score = ref.version, int(ref.version == 1)
        reply = tokens(f"try {number}")
        call = {"token_ids": reply, "logprobs": [-6.0] * len(reply)}
        asked = Message(role="user", parts=[QUESTION]), self.question_ids
        play(self.farm, run, score, version=version, asked=asked, cost=self.cost, **call)


@pytest.fixture
def player(farm, monkeypatch, short_polls):
    player, check = Player(farm), Job.check
    monkeypatch.setattr(Job, "check", lambda job: (player.catch_up(), check(job)))
    return player


@pytest.fixture
def client(farm, player):
    return farm.client()


@pytest.fixture
def spec(tiny, tmp_path):
    fields = {
        "tasks": {"path": write_task(tmp_path / "seen")},
        "policy": {"model": str(tiny)},
        "agent": {"image_size": 64},
        "learner": {"method": "lora"},
        "optimizer": {"lr": 0.01},
        "steps": 3,
        "rollouts": {"groups": 1, "group_size": 2, "staleness": 0},
    }
    stem = tmp_path.name[-12:].strip("_")
    return lambda name="a", **more: TrainSpec.checked({"name": f"{stem}-{name}"} | fields | more)


@pytest.fixture
def evaluation(tmp_path):
    return {"tasks": {"path": write_task(tmp_path / "unseen")}, "every": 1}


def run(client, spec):
    with client.open_job("train", spec) as job:
        return train(spec, client, job)


def groups_by_step(job):
    found = (re.match(r"Step (\d+)/.* from (.*)", line.text) for line in job.log())
    return [(int(match[1]), match[2]) for match in found if match]


def output(client, name, folder):
    client.job(name).download(folder / name)
    return tensors_in(folder / name)


def published(farm, ref, folder):
    catalog = Catalog(farm.store)
    weights = catalog.require(Ref.parse(ref))
    catalog.files(weights.name, weights.digest).unpack(folder / ref)
    return tensors_in(folder / ref)


@pytest.mark.parametrize("method", ["lora", "full"])
def test_each_step_is_published_and_evaluated_and_the_best_and_newest_stay(
    farm, client, spec, evaluation, tmp_path, capsys, method
):
    chosen = spec(learner={"method": method}, evaluation=evaluation, checkpoints={"keep": 1})
    summary, job = run(client, chosen), client.job(chosen.name)
    curves = job.curves()
    assert curves["reward"] == dict.fromkeys([1, 2, 3], 0.5)
    assert curves["eval_success_rate"] == {0: 0, 1: 1, 2: 0, 3: 0}
    assert curves["kl"][1] == pytest.approx(0, abs=1e-6) and curves["kl"][3] > 1e-4
    assert curves["probe_gap"] == pytest.approx(dict.fromkeys([1, 2, 3], 0), abs=1e-4)
    assert all(list(curves[name]) == [1, 2, 3] for name in ("steps", "cli_share", "error_rate"))

    policies = [client.run(each.run).info().spec.policy for each in summary.evaluations]
    assert [(p.weights, p.temperature) for p in policies] == [
        (f"{job.name}@{v}", 0) for v in range(4)
    ]
    assert all(each.info().progress.finished for each in job.runs())
    assert job.list("checkpoints") == job.list("models") == ["000001", "000003"]
    assert [(w.version, w.kind) for w in client.weights(job.name)] == [(1, method), (3, method)]
    np.testing.assert_equal(
        output(client, job.name, tmp_path), published(farm, summary.weights, tmp_path)
    )

    show_train(summary)
    shown = capsys.readouterr().out
    assert re.search(r"^ *1 .* 100\.0%.* best", shown, re.MULTILINE)
    assert f"policy.weights={job.name}@3" in shown


def test_a_job_that_dies_at_any_point_resumes_to_the_same_weights_using_no_group_twice(
    client, spec, tmp_path
):
    """No group may go stale, since the versions that were lost with the job count towards that."""
    rollouts = {"groups": 1, "group_size": 2, "staleness": 4}
    whole, broken = (spec(name, rollouts=rollouts) for name in ("whole", "broken"))
    run(client, whole)
    with dying(Farm, "publish", lambda *_, version, base: version == 2):
        run(client, broken)
    with dying(Job, "save_folder", lambda path, _: path == "checkpoints/000003"):
        run(client, broken)
    # Version 3 was lost with its checkpoint, so step 2's weights were published again, as 4.
    assert run(client, broken).weights == f"{broken.name}@5"

    # Each update that was lost was made again.
    used = [(step, f"group-{step - 1:06}") for step in (1, 2, 2, 3, 3)]
    assert groups_by_step(client.job(broken.name)) == used
    np.testing.assert_equal(*(output(client, each.name, tmp_path) for each in (whole, broken)))


def test_versions_after_the_last_checkpoint_are_left_behind(farm, client, spec, tmp_path):
    chosen = spec(steps=4, checkpoints={"every": 2})
    with dying(Job, "save_folder", lambda path, _: path == "checkpoints/000004"):
        run(client, chosen)
    client.job(chosen.name).download(tmp_path / "saved", "models/000002")
    with dying(Job, "submit", lambda *_, **__: True):
        run(client, chosen)
    np.testing.assert_equal(
        published(farm, f"{chosen.name}@5", tmp_path), tensors_in(tmp_path / "saved")
    )
    assert run(client, chosen).steps == 4


def test_an_evaluation_holds_up_no_update_and_outlives_the_job_that_began_it(
    client, player, spec, evaluation
):
    chosen, player.evaluates = spec(evaluation=evaluation, checkpoints={"keep": 1}), False
    with dying(Job, "copy_folder", lambda path, _: path == "output"):
        run(client, chosen)
    assert client.job(chosen.name).list("checkpoints") == ["000001", "000002", "000003"]
    player.evaluates = True
    summary = run(client, chosen)
    assert [each.summary.succeeded for each in summary.evaluations] == [0, 1, 0, 0]
    assert {each.summary.episodes for each in summary.evaluations} == {1}
    assert summary.best_step == 1


def test_rollouts_begin_on_the_starting_weights_and_a_done_job_can_go_further(
    farm, client, spec, tiny, tmp_path
):
    with start_learners(1) as learners:
        learners.load(plan(tiny, method="lora"))
        learners.update([chat("Hello.", "Good morning.")], 0.01)
        learners.export(tmp_path / "tuned")
    chosen = spec(start=tmp_path / "tuned", steps=1, rollouts={"groups": 1, "group_size": 2})
    assert run(client, chosen).weights == f"{chosen.name}@2"
    first = next(client.run(f"{chosen.name}-rollouts").results(wait=False))
    assert first.weight_version == 1
    np.testing.assert_equal(published(farm, f"{chosen.name}@1", tmp_path), tensors_in(chosen.start))
    assert run(client, chosen.model_copy(update={"steps": 2})).weights == f"{chosen.name}@3"


def test_trajectories_and_the_version_stay_until_their_checkpoint_is_safe(
    client, spec, monkeypatch
):
    """Step 2's checkpoint is held up until step 4, which is only possible if steps go on."""
    rollouts = {"groups": 1, "group_size": 2, "staleness": 0, "keep": 0}
    chosen = spec(steps=4, checkpoints={"every": 2}, rollouts=rollouts)
    copy, record, go_on, seen = Job.copy_folder, Job.record, threading.Event(), {}

    def with_steps():
        return {
            e.group for e in client.run(f"{chosen.name}-rollouts").episodes(wait=False) if e.steps
        }

    def note(job, step, values):
        if step == 4:
            seen.update(groups=with_steps(), checkpoints=job.list("checkpoints"))
            go_on.set()
        record(job, step, values)

    monkeypatch.setattr(Job, "copy_folder", lambda *given: (go_on.wait(30), copy(*given)))
    monkeypatch.setattr(Job, "record", note)
    run(client, chosen)
    assert seen == {"groups": {f"group-{n:06}" for n in range(4)}, "checkpoints": []}
    assert client.job(chosen.name).list("models") == ["000002", "000004"]
    assert not with_steps() & seen["groups"]


def test_a_server_that_keeps_its_old_weights_is_caught_below_the_tolerance(client, vllm, spec):
    vllm.ignores_reloads = True
    with pytest.raises(BadInput, match="@1 exactly as it did for an earlier version"):
        run(client, spec(learner={"method": "full"}, optimizer={"lr": 1e-3}))


@pytest.mark.parametrize(
    ("part", "cause"),
    [("text_model.norm", "An earlier version agreed"), ("connector", "the vision layers wrongly")],
)
def test_weights_that_were_loaded_wrongly_stop_the_job_at_their_step(
    client, vllm, spec, part, cause
):
    vllm.damage = lambda model: next(model.model.get_submodule(part).parameters()).mul_(-1)
    with pytest.raises(BadInput, match=f"logprobs of .*@1 are not the trainer's: .*{cause}"):
        run(client, spec(learner={"method": "full"}))
    assert [step for step, _ in groups_by_step(client.job(spec().name))] == [1]


def test_images_that_are_prepared_differently_stop_the_job_before_any_episode(
    client, vllm, player, spec
):
    vllm.image_options = {"do_normalize": False}
    with pytest.raises(BadInput, match=r"@0 are not .*Text agrees.*--mm-processor-kwargs"):
        run(client, spec())
    assert not player.played
    assert run(client, spec("blind", steps=1, agent={"max_images": 0})).steps == 1


def test_another_tokenizer_stops_the_job_at_its_first_group(client, player, spec):
    player.question_ids, player.scores = tokens(QUESTION)[::-1], (0, 0)
    with pytest.raises(BadInput, match="tokenizer differs from the server's"):
        run(client, spec())
    assert client.weights(spec().name) == []


def test_a_name_that_other_weights_have_is_refused(client, spec, tmp_path):
    client.publish(spec().name, scripted_weights(tmp_path, "theirs"), base="another")
    with pytest.raises(BadInput, match="would change the model under any run"):
        run(client, spec())


def test_a_mistyped_model_can_be_corrected_under_the_same_name(client, spec, tmp_path):
    with pytest.raises(BadInput, match="cannot be loaded"):
        run(client, spec(policy={"model": str(tmp_path)}))
    assert run(client, spec(steps=1)).steps == 1


def test_weights_that_the_pool_cannot_take_stop_the_job_at_its_first_step(client, spec, tiny):
    with pytest.raises(BadInput, match=r"@1 is full weights, and the pool .* takes only lora"):
        run(client, spec(policy={"model": f"{tiny}/"}, learner={"method": "full"}))


def test_a_task_cannot_be_both_trained_on_and_held_out(client, spec):
    with pytest.raises(BadInput, match=r"evaluation\.tasks: seen is also among the training"):
        run(client, spec(evaluation={"tasks": spec().tasks}))


def test_one_cap_holds_over_rollouts_evaluations_and_starts(client, player, spec, evaluation, tiny):
    player.cost, policy = 1, {"model": str(tiny), "prices": {"output": 1}}
    for cap in (4, 4, 7):
        with pytest.raises(RunStopped, match=f"max_cost={cap}"):
            run(client, spec(policy=policy, evaluation=evaluation, max_cost=cap))
        assert player.played.total() == cap
    assert run(client, spec(policy=policy, evaluation=evaluation)).steps == 3
