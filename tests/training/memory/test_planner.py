"""The plan for Qwen3-VL-8B and Qwen3.5-9B, and what holds of any plan."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskfarm.cli.config import Composition
from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import Holder, fixed, opening_for
from deskfarm.inference.serving import command
from deskfarm.training.memory import advice
from deskfarm.training.memory.inputs import GIB, Disk, Situation
from deskfarm.training.memory.job import learner_variables
from deskfarm.training.memory.planner import plan_memory
from deskfarm.training.spec import SftSpec, TrainSpec
from tests.support.large_models import H100_BYTES, QWEN3_5, QWEN3_VL, cards, machine, shape

each_model = pytest.mark.parametrize("model", [QWEN3_VL, QWEN3_5])
LORA = {"method": "lora"}


def train(model=QWEN3_5, server_args=(), **fields):
    return TrainSpec.checked({"policy": {"model": model, "server_args": server_args}} | fields)


def situation(spec, host, **more):
    model = getattr(spec, "model", None) or spec.policy.model
    return Situation(shape=shape(model), machine=host, **more)


def plan_for(spec, host, **more):
    return plan_memory(spec, situation(spec, host, **more))


def flag(plan, name):
    return command.value(plan.server_arguments, name)


def needs(plan):
    return {name: size for budget in plan.budgets for name, size in budget.needs.items()}


def refusal(spec, host, **more):
    plan = plan_for(spec, host, **more)
    assert not plan.fits
    return str(advice.refusal(spec, situation(spec, host, **more), plan))


@pytest.mark.parametrize(
    ("model", "parameters", "vision"),
    [(QWEN3_VL, 8_767_123_696, 576_388_336), (QWEN3_5, 9_409_813_744, 456_010_480)],
)
def test_the_parameters_are_those_of_the_published_weights(model, parameters, vision):
    assert (shape(model).parameters, shape(model).vision_parameters) == (parameters, vision)


def test_the_cache_and_the_adapter_have_their_published_sizes():
    assert 2 * shape(QWEN3_VL).cache_width * shape(QWEN3_VL).context == 36 * GIB
    assert 2 * shape(QWEN3_5).cache_width * shape(QWEN3_5).context == 8 * GIB
    assert 16 * shape(QWEN3_5).lora_width == 43_278_336


@each_model
def test_on_eight_cards_the_papers_grpo_gives_vllm_one_and_the_learner_seven(model):
    spec = Composition(["paper=hybridcua", f"policy.model={model}"]).job("train", TrainSpec)
    plan = plan_for(spec, machine(8, serves=True))
    assert plan.fits and plan.passes.recompute and plan.passes.micro_batch == 8192
    assert (plan.layout.learner, plan.layout.server) == (tuple(range(7)), (7,))
    assert plan.server_arguments == [
        *("--device-ids=7", "--gpu-memory-utilization=0.9", "--max-model-len=31744"),
        "--no-enable-lora",
    ]
    learning = shape(model).parameters - shape(model).vision_parameters
    assert needs(plan)["optimiser"] == 8 * learning // 7
    assert needs(plan)["reference model"] == 4 * learning


@each_model
def test_the_papers_jobs_fit_the_charts_pod_and_store(model):
    """The pod has 8 cards and 24 GiB for each, and a pool serves the model."""
    pod = machine(8, memory_gib=192, store=Disk(device=None, free=1024 * GIB))
    sft = Composition(["paper=hybridcua", f"model={model}", "data=a"]).job("sft", SftSpec)
    plans = [plan_for(spec, pod) for spec in (sft, train(model))]
    assert all(p.fits and p.layout.processes == 8 and not p.server_arguments for p in plans)
    stored = [b.need for p in plans for b in p.budgets if b.place == "Disk of the store"]
    assert len(stored) == 2 and sum(stored) < 1024 * GIB


@each_model
def test_on_one_card_all_weights_are_refused_with_what_fits(model):
    text = refusal(train(model), machine(1, serves=True))
    assert "\n  learner.method=lora\n" in text
    gpus = int(re.search(r"--gpus (\d+)", text)[1])
    assert plan_for(train(model), machine(gpus, serves=True)).fits
    assert not plan_for(train(model), machine(gpus - 1, serves=True)).fits


@each_model
def test_on_one_card_an_adapter_shares_it_with_vllm(model):
    plan = plan_for(train(model, learner=LORA), machine(1, serves=True))
    assert plan.fits and plan.layout.shared == (0,) and plan.passes.recompute
    assert (flag(plan, "--max-model-len"), flag(plan, "--max-lora-rank")) == ("31744", "16")
    assert needs(plan)["vLLM's weights"] == pytest.approx(2 * shape(model).parameters, rel=0.03)
    allocator = learner_variables(plan, {})["PYTORCH_CUDA_ALLOC_CONF"]
    assert allocator.endswith(f"per_process_memory_fraction:{plan.learner_share}")


def test_one_checkpoint_is_more_than_a_store_of_100_gib():
    host = machine(8, store=Disk(device=None, free=100 * GIB))
    text = refusal(train(), host, steps=1)
    assert "checkpoints 117.6" in text and "minio.storage.size" in text


def test_a_job_that_resumes_needs_no_room_for_what_it_has_stored():
    store = Disk(device=None, free=150 * GIB)
    assert not plan_for(train(), machine(8, store=store)).fits
    assert plan_for(train(), machine(8, store=store), stored_checkpoints=2).fits


def test_folders_on_one_disk_share_its_room():
    one, other = (Disk(device=n, free=500 * GIB) for n in (1, 2))
    assert plan_for(train(), machine(8, store=one, scratch=other)).fits
    assert "Disk of the store and TMPDIR" in refusal(train(), machine(8, store=one, scratch=one))


def test_too_little_host_memory_for_the_reference_is_refused_with_kl():
    assert "\n  kl=0\n" in refusal(train(), machine(8, memory_gib=90))


def test_a_screenshots_features_count_once_however_many_prompts_show_it():
    spec = train(agent={"max_steps": 4}, rollouts={"groups": 1, "group_size": 2})
    one = 2 * shape(QWEN3_5).image_tokens * shape(QWEN3_5).feature_width
    assert needs(plan_for(spec, machine(8)))["image features"] == 8 * one


def test_a_card_that_another_process_holds_is_left_alone():
    plan = plan_for(train(learner=LORA), machine(cards(2, None, 30, None), serves=True))
    assert plan.fits and 0 not in plan.layout.learner + plan.layout.server
    assert plan.layout.learner == (1, 3)
    visible = learner_variables(plan, {"CUDA_VISIBLE_DEVICES": "4,GPU-b,6, 7"})
    assert visible["CUDA_VISIBLE_DEVICES"] == "GPU-b,7"


def test_a_context_that_had_to_be_shortened_is_said():
    plan = plan_for(train(QWEN3_VL, learner=LORA), machine(cards(70), serves=True))
    assert plan.fits and int(flag(plan, "--max-model-len")) == plan.passes.tokens < 31_744
    assert "context_full" in plan.notes[-1]


def test_short_episodes_still_get_an_ample_context():
    spec = train(agent={"max_steps": 1, "max_images": 0, "prompt": "Act."}, learner=LORA)
    assert flag(plan_for(spec, machine(2, serves=True)), "--max-model-len") == "16384"


def test_a_learner_on_every_card_shares_some_with_vllm():
    plan = plan_for(train(learner={"processes": 8}), machine(8, serves=True))
    assert plan.fits and plan.layout.shared == plan.layout.server
    assert flag(plan, "--tensor-parallel-size") == str(len(plan.layout.server))


def test_the_users_flags_win_and_the_learner_keeps_clear_of_them():
    theirs = ["--device_ids", "0,GPU-1", "-tp", "2", "--max-model-len=64K"]
    plan = plan_for(train(server_args=theirs), machine(8, serves=True))
    assert (plan.layout.server, plan.layout.learner) == ((0, 1), (2, 3, 4, 5, 6, 7))
    assert plan.server_arguments == ["--gpu-memory-utilization=0.9", "--no-enable-lora"]


@pytest.mark.parametrize("share", [0.2, 0.9])
def test_a_share_that_starves_vllm_or_the_learner_is_refused(share):
    spec = train(server_args=[f"--gpu-memory-utilization={share}"], learner=LORA)
    assert "\n  policy.server_args=[]\n" in refusal(spec, machine(1, serves=True))


@pytest.mark.parametrize(("gpus", "rank", "taken"), [(2, 100, "128"), (0, 32, "32"), (0, 8, None)])
def test_vllm_takes_the_adapters_rank(gpus, rank, taken):
    spec = train(learner=LORA | {"lora": {"rank": rank}})
    assert flag(plan_for(spec, machine(gpus, serves=True)), "--max-lora-rank") == taken


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"learner": {"processes": 3}}, "learner.processes is 3, and there are 2 GPUs"),
        ({"learner": LORA | {"lora": {"rank": 600}}}, "rank is 600, and vLLM takes up to 512"),
        ({"learner": LORA, "server_args": ["--max-lora-rank=8"]}, "raise --max-lora-rank"),
        ({"server_args": ["--device-ids=2"]}, "--device-ids has '2'"),
        ({"server_args": ["-tp", "4"]}, "would take 4 GPUs, of 2"),
        ({"server_args": ["--max-model-len=long"]}, "policy.server_args: max_model_len"),
        ({"server_args": ["--gpu-memory-utilization"]}, "policy.server_args: gpu_memory_util"),
    ],
)
def test_settings_that_cannot_work_are_named(fields, cause):
    with pytest.raises(BadInput, match=re.escape(cause)):
        plan_for(train(**fields), machine(2, serves=True))


def test_what_the_plan_chooses_is_no_part_of_a_jobs_identity():
    def identity(**learner):
        holder = Holder(host="a", pid=1, pid_space="")
        opening = opening_for("train", train(learner=learner), holder, None)
        return fixed(opening.settings, opening.adjustable)

    assert identity() == identity(processes=1, recompute=False, micro_batch=9, check_memory=False)


@st.composite
def jobs(draw):
    free = draw(st.lists(st.none() | st.integers(0, 79), max_size=8))
    learner = {
        "method": draw(st.sampled_from(["full", "lora"])),
        "processes": draw(st.none() | st.integers(1, len(free) or 2)),
        "recompute": draw(st.sampled_from([None, None, True, False])),
        "micro_batch": draw(st.none() | st.integers(1, 40_000)),
        "fsdp": draw(st.booleans()),
        "train_vision": draw(st.booleans()),
    }
    spec = train(
        draw(st.sampled_from([QWEN3_VL, QWEN3_5])),
        learner=learner,
        agent={"max_images": draw(st.integers(0, 5)), "max_turns": draw(st.integers(0, 5))},
    )
    memory = draw(st.sampled_from([64, 256, 2000]))
    return spec, machine(cards(*free), serves=draw(st.booleans()), memory_gib=memory)


@settings(deadline=None, max_examples=150)
@given(jobs())
def test_a_plan_keeps_what_the_user_set_and_leaves_vllm_room_to_start_again(job):
    spec, host = job
    plan = plan_for(spec, host)
    layout, passes, learner = plan.layout, plan.passes, spec.learner
    assert learner.processes in (None, layout.processes)
    assert learner.recompute in (None, passes.recompute)
    assert learner.micro_batch in (None, passes.micro_batch)
    assert len(set(layout.learner)) == (layout.processes if host.gpus else 0)
    if not (plan.fits and layout.server):
        return
    share = float(flag(plan, "--gpu-memory-utilization"))
    assert needs(plan)["vLLM's cache"] * len(layout.server) > (
        2 * shape(spec.policy.model).cache_width * int(flag(plan, "--max-model-len"))
    )
    for gpu in layout.server:
        learners = plan.learner_share if gpu in layout.learner else 0
        assert (share + learners) * H100_BYTES < host.gpus[gpu].free
    if layout.shared:
        own = ("weights", "gradients", "optimiser", "working copies", "activations")
        assert sum(needs(plan)[name] for name in own) < plan.learner_share * H100_BYTES


@settings(deadline=None, max_examples=60)
@given(jobs())
def test_a_job_that_fits_also_fits_a_larger_machine_with_no_shorter_examples(job):
    spec, host = job
    more = {"gpus": host.gpus and [*host.gpus, *cards(None)], "memory": 2 * host.memory}
    before, after = (plan_for(spec, each) for each in (host, host.model_copy(update=more)))
    assert not before.fits or (after.fits and after.passes.tokens >= before.passes.tokens)


@pytest.mark.parametrize("host", [machine(2, serves=True), machine(4, memory_gib=40)])
def test_each_suggestion_fits_as_it_is_typed(host):
    keys = [f"policy.model={QWEN3_5}", "learner.recompute=false", "learner.fsdp=false"]
    text = refusal(Composition(keys).job("train", TrainSpec), host)
    suggestions = re.findall(r"^  ((?:[a-z_.]+=\S+ ?)+)$", text, re.MULTILINE)
    assert suggestions
    for each in suggestions:
        assert plan_for(Composition([*keys, *each.split()]).job("train", TrainSpec), host).fits
