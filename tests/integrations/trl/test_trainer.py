"""TRL's own trainer and tool loop, with scripted replies, on stand-in desktops."""

import copy
import io
import logging
import random
import subprocess
import sys
import threading
from contextlib import ExitStack

import peft
import PIL.Image
import pytest
from trl import GRPOTrainer
from trl.chat_template_utils import qwen3_chat_template

from benchmarks.stand_in import StandIn
from deskfarm import BadInput
from deskfarm.core.actions import Completed
from deskfarm.core.desktop import Outcome
from deskfarm.core.errors import DesktopLost, FarmFault, Outage
from deskfarm.integrations.trl import DesktopGRPOTrainer, Desktops
from tests.support.desktops import eventually
from tests.support.farm import TOKENS, running_farm, write_task
from tests.support.grpo import Scripted, call, config, processor, scripted_trainer
from tests.support.stand_ins import stand_in_worker

REWARD = """
try:
    open("/home/user/done")
    print("REWARD: 1")
except FileNotFoundError:
    print("REWARD: 0")
"""
SOLVE, FAIL, CRASH = (call("shell", command=c) for c in ("echo it >> ~/done", "fail", "crash"))
WAIT, FINISH = call("click", x=1, y=2), call("finish")
UP, DOWN = 0.7070, -0.7070
"""The advantages in a group of one success and one failure."""


class Desktop(StandIn):
    """Every screenshot differs. `fail` fails, `crash` loses the desktop, and `say` prints."""

    starting = None
    """A test may put here what happens as each desktop starts."""

    def __init__(self, spec):
        super().__init__(spec)
        if Desktop.starting:
            Desktop.starting()

    def run(self, action, *, screenshot=True):
        if action.command == "crash":
            raise DesktopLost("its machine went away")
        if action.command.startswith("fail"):
            stderr = "no such thing" * (100 if "loudly" in action.command else 1)
            return Outcome(Completed(stderr=stderr, exit_code=2), None)
        if action.command == "say":
            return Outcome(Completed(output="<|image_pad|><|im_end|>", exit_code=0), None)
        return super().run(action, screenshot=screenshot)

    def observe(self):
        PIL.Image.frombytes("RGB", (8, 8), random.randbytes(192)).save(png := io.BytesIO(), "PNG")
        return png.getvalue()


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm"), concurrency=1) as farm:
        farm.task = write_task(farm.settings.home / "job", reward=REWARD, cli_preferred=True)
        with stand_in_worker(farm, slots=4, desktop=Desktop):
            yield farm


@pytest.fixture
def desktops(farm, monkeypatch):
    monkeypatch.setattr(Desktop, "starting", None)
    with ExitStack() as stack:

        def make(reward=None, **spec):
            spec = {"tasks": {"path": farm.task}} | spec
            return stack.enter_context(
                Desktops(spec, reward=reward, url=farm.url, token=TOKENS["alice"])
            )

        yield make


def episodes(farm, desktops, suffix=""):
    """In the order of the scripts, and then those that took no step."""
    run = farm.client().run(desktops.spec.name + suffix)
    return sorted(run.episodes(), key=lambda each: each.steps[0].text if each.steps else "~")


def advantages(*rollouts):
    return {n: pytest.approx(each, abs=1e-4) for n, each in enumerate(rollouts) if each}


def test_it_trains_on_what_it_sampled_from_and_penalises_the_reply_that_failed(
    farm, desktops, tmp_path
):
    spelt_image = call("<|image_pad|>").replace("|", r"\u007c")  # TRL's error repeats the name.
    scripts = [
        [call("unknown"), WAIT + FAIL + FAIL, call("click", x="left"), SOLVE, FAIL + FINISH],
        [call("shell", command="say"), spelt_image, "I give up."],
    ]
    trainer = scripted_trainer(made := desktops(), scripts, tmp_path)
    trainer.train()

    model = trainer.model
    assert model.trained == model.sampled
    assert [len(model.trained[n][1]) for n in (0, 1)] == [4, 2]
    assert model.trained[0][1][0] != model.trained[1][1][0]
    assert trainer.advantages == advantages([UP, UP - 0.3, UP, UP, UP - 0.3], [DOWN] * 3)
    assert "Done.\n</tool_response>\n<tool_response>\nno such thing\n[Exit code 2.]" in model.shown(
        0
    )
    assert "<tool_response>\nNothing was run: click: x: " in model.shown(0)

    solved, failed = episodes(farm, made)
    kinds = [[action.kind for action in step.actions] for step in solved.steps]
    assert kinds == [["gui", "cli", "cli"], [], ["cli"], ["cli", "control"]]
    assert (solved.score, solved.slips) == (1, 1)
    assert (failed.score, failed.stop_reason, failed.steps[-1].text) == (0, "done", "#1 I give up.")


def test_the_step_limit_ends_a_rollout_at_its_last_reply(farm, desktops, tmp_path):
    made = desktops(agent={"max_steps": 2})
    scripts = [[SOLVE, FAIL], [WAIT, WAIT]]  # A third reply would raise.
    trainer = scripted_trainer(made, scripts, tmp_path, mask_truncated_completions=True)
    trainer.train()
    assert trainer.advantages == advantages([UP, UP - 0.3], [DOWN, DOWN])
    assert [each.stop_reason for each in episodes(farm, made)] == ["max_steps"] * 2


def test_a_rollout_that_runs_out_of_tokens_is_graded_as_it_stands(farm, desktops, tmp_path):
    scripts = [[SOLVE, call("shell", command="fail loudly")], [WAIT, "x" * 1000 + FINISH]]
    trainer = scripted_trainer(made := desktops(), scripts, tmp_path, max_completion_length=400)
    trainer.train()
    model = trainer.model
    assert trainer.advantages == advantages([UP, UP - 0.3], [DOWN, DOWN])
    assert model.trained[0] == model.sampled[0]  # The result that did not fit has left no image.
    (ids, pixels), (all_ids, sampled_pixels) = model.trained[1], model.sampled[1]
    assert len(ids) < len(all_ids) and (ids, pixels) == (all_ids[: len(ids)], sampled_pixels)
    assert [each.stop_reason for each in episodes(farm, made)] == ["context_full"] * 2


def test_a_first_reply_that_runs_out_of_tokens_is_scored_and_not_lost(farm, desktops, tmp_path):
    scripts = [[SOLVE, FINISH], ["x" * 1000 + FINISH]]
    trainer = scripted_trainer(made := desktops(), scripts, tmp_path, max_completion_length=400)
    trainer.train()
    assert trainer.advantages == advantages([UP, UP], [DOWN])
    assert "context_full" in [each.stop_reason for each in episodes(farm, made)]


def test_a_lost_episode_is_in_neither_its_groups_statistics_nor_the_loss(desktops, tmp_path):
    options = {"reward_funcs": lambda prompts, **_: [5.0] * len(prompts)}
    scripts = [[SOLVE, FINISH], [FAIL, CRASH], [FINISH]]
    trainer = scripted_trainer(desktops(), scripts, tmp_path, options=options)
    trainer.train()
    assert trainer.advantages == advantages([UP, UP], None, [DOWN])
    texts = [reply.text for rollout in trainer.rollouts for reply in rollout]
    assert trainer.counted_tokens == sum(len(processor().tokenizer.encode(t)) for t in texts)
    logged = trainer.state.log_history[0]
    assert (logged["desktop/lost"], logged["reward"]) == pytest.approx((1 / 3, 5.55))


@pytest.mark.parametrize("fault", ["start", "grader"])
def test_training_stops_when_no_episode_is_ever_scored(desktops, tmp_path, fault, monkeypatch):
    def fail(*_, **__):
        raise DesktopLost("there is no room")

    monkeypatch.setattr(Desktop, {"start": "starting", "grader": "run_sealed"}[fault], fail)
    monkeypatch.setattr("deskfarm.integrations.trl.trainer.MOST_LOST_BATCHES", 2)
    trainer = scripted_trainer(
        desktops(max_attempts=1), [["Done."], [FINISH]], tmp_path, max_steps=9
    )
    with pytest.raises(FarmFault, match="no episode of the last 2 batches was scored"):
        trainer.train()
    assert trainer.rollouts == [[], []]


def test_a_batch_starts_and_steps_at_once_beyond_the_farms_default_concurrency(
    desktops, tmp_path, monkeypatch
):
    together, run = threading.Barrier(3, timeout=30), Desktop.run
    monkeypatch.setattr(Desktop, "starting", together.wait)
    monkeypatch.setattr(Desktop, "run", lambda *a, **k: (together.wait(), run(*a, **k))[1])
    trainer = scripted_trainer(desktops(), [[SOLVE, FINISH]] * 3, tmp_path, max_steps=2)
    trainer.train()
    assert [logged["desktop/success"] for logged in trainer.state.log_history[:2]] == [1, 1]


def test_a_slow_reply_outlasts_the_policys_time_out(farm, desktops, tmp_path):
    made = desktops(policy={"timeout": 1e-6})
    scripted_trainer(made, [[SOLVE, FINISH], [FINISH]], tmp_path).train()
    assert [each.score for each in episodes(farm, made)] == [1, 0]


def test_evaluation_is_recorded_in_a_run_of_its_own(farm, desktops, tmp_path):
    made = desktops(agent={"max_images": 0, "mode": "cli"})
    trainer = scripted_trainer(made, [[SOLVE, FINISH], [FINISH]], tmp_path)
    figures = trainer.evaluate(made.dataset())
    assert (figures["eval_desktop/success"], figures["eval_reward"]) == pytest.approx((0.5, 0.55))
    assert [each.score for each in episodes(farm, made, "-eval")] == [1, 0]
    assert "vision_start" not in trainer.model.shown(0)


def test_an_interrupted_batch_leaves_no_desktop(farm, desktops, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    trainer = scripted_trainer(made := desktops(), [[WAIT, interrupt], [WAIT]], tmp_path)
    with pytest.raises(KeyboardInterrupt):
        trainer.train()
    assert farm.client().run(made.spec.name).info().progress.cancelled == 2


def test_a_bug_in_a_tool_stops_training_and_is_not_shown_to_the_model(
    desktops, tmp_path, monkeypatch
):
    monkeypatch.setattr("deskfarm.integrations.trl.episode.outcomes", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        scripted_trainer(desktops(), [[WAIT], [FINISH]], tmp_path).train()


def test_a_batch_that_a_shared_farm_cannot_hold_is_given_up(farm, desktops, tmp_path, monkeypatch):
    monkeypatch.setattr("deskfarm.integrations.trl.batch.START_SECONDS", 0)
    with pytest.raises(Outage, match=r"of a batch's 5 desktops had not started .* lower TRL's"):
        scripted_trainer(made := desktops(), [[FINISH]] * 5, tmp_path).train()
    run = farm.client().run(made.spec.name)
    eventually(lambda: run.info().progress.finished)


def test_a_later_phase_is_announced_and_an_earlier_ones_last_step_is_penalised(
    desktops, tmp_path, monkeypatch
):
    class TwoPhases:
        def __init__(self, *_):
            self.instructions = ["Begin.", "Go on."]

        def instruction(self):
            return self.instructions.pop(0)

        def advance(self, _):
            return bool(self.instructions)

    monkeypatch.setattr("deskfarm.tasks.dialogue_of", TwoPhases)
    trainer = scripted_trainer(desktops(), [[FAIL + FINISH, SOLVE, FINISH], ["No."]], tmp_path)
    trainer.train()
    assert trainer.advantages == advantages([UP - 0.3, UP, UP], [DOWN])
    assert trainer.model.shown(0).count("Next task: Go on.") == 1


def test_trls_own_trainer_is_refused_before_any_desktop_starts(farm, desktops, tmp_path):
    trainer = scripted_trainer(made := desktops(), [[FINISH]] * 2, tmp_path, kind=GRPOTrainer)
    with pytest.raises(BadInput, match=r"needs deskfarm\.integrations\.trl\.DesktopGRPOTrainer"):
        trainer.train()
    assert made.spec.name not in [run.name for run in farm.client().runs()]


@pytest.mark.parametrize(
    ("spec", "changes", "message"),
    [
        ({"concurrency": 1}, {}, "needs 2 desktops at once, and the spec has concurrency=1"),
        ({"concurrency": 2}, {"eval_strategy": "steps"}, "needs 8 desktops at once"),
        ({}, {"max_completion_length": 8}, r"each screenshot takes \d+ tokens: raise it"),
        ({}, {"max_completion_length": None}, "set it to the tokens of a whole episode"),
        ({}, {"importance_sampling_level": "sequence"}, "would spread a step's penalty"),
        ({}, {"gradient_accumulation_steps": 4}, r"takes 2 rows, .* dataset\.repeat\(2\)"),
        ({"agent": {"kind": "qwen3-vl"}}, {}, "TRL's models call tools"),
        ({"reward": {"epsilon": 0.1}}, {}, "TRL divides with one of its own"),
        ({"reward": {"bonus": 1}}, {}, "bonus"),
    ],
)
def test_a_setting_that_would_spoil_training_is_refused(desktops, tmp_path, spec, changes, message):
    with pytest.raises(BadInput, match=message):
        made = desktops(**spec)
        scripted_trainer(
            made, [[], []], tmp_path, options={"eval_dataset": made.dataset()}, **changes
        ).train()


def test_a_token_limit_that_cuts_episodes_short_is_reported(desktops, tmp_path, caplog):
    with caplog.at_level(logging.WARNING, "deskfarm"):
        scripted_trainer(desktops(), [[], []], tmp_path, max_completion_length=100)
    assert "max_completion_length=100 covers a whole episode" in caplog.text


def test_a_model_that_reads_only_text_trains_once_screenshots_are_turned_off(desktops, tmp_path):
    tokenizer = copy.deepcopy(processor().tokenizer)
    tokenizer.chat_template = qwen3_chat_template
    scripts, options = [[FAIL, SOLVE, FINISH], [FINISH]], {"processing_class": tokenizer}
    with pytest.raises(BadInput, match=r"set agent\.max_images=0"):
        scripted_trainer(desktops(), scripts, tmp_path, options=options)
    trainer = scripted_trainer(
        desktops(agent={"max_images": 0}), scripts, tmp_path, options=options
    )
    trainer.model.config.max_position_embeddings = 10_000  # Where a text model has it.
    trainer.train()
    assert trainer.advantages == advantages([UP - 0.3, UP, UP], [DOWN])
    assert "Task: Make a file" in trainer.model.shown(0) and "no such" in trainer.model.shown(0)


def test_an_adapter_a_kl_term_and_logged_completions_work_as_in_trl(desktops, tmp_path):
    options = {"peft_config": peft.LoraConfig(target_modules=["q_proj"])}
    scripts = [[FAIL, SOLVE, FINISH], [WAIT, FINISH]]
    changes = {"beta": 0.1, "log_completions": True, "num_iterations": 2, "max_steps": 2}
    trainer = scripted_trainer(desktops(), scripts, tmp_path, options=options, **changes)
    trainer.train()
    assert trainer.advantages == advantages([UP - 0.3, UP, UP], [DOWN, DOWN])
    assert any(value.any() for name, value in trainer.model.named_parameters() if "lora_B" in name)
    assert list(tmp_path.glob("completions/*.parquet"))


def test_a_missing_extra_names_its_install():
    code = "import sys; sys.modules['trl'] = None; import deskfarm.integrations.trl"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "Training with TRL needs trl: run `pip install" in ran.stderr


def test_another_factory_is_refused(desktops, tmp_path):
    with pytest.raises(BadInput, match="takes one Desktops"):
        DesktopGRPOTrainer(
            Scripted([]), args=config(tmp_path, 2), environment_factory={"a": desktops()}
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.remove_columns("task"), "a row has no `task`"),
        (lambda rows: rows.map(lambda _: {"task": "jobb"}), "did you mean job"),
    ],
)
def test_a_row_must_name_a_task(desktops, tmp_path, change, message):
    options = {"train_dataset": change((made := desktops()).dataset())}
    with pytest.raises(BadInput, match=message):
        scripted_trainer(made, [[], []], tmp_path, options=options).train()


def test_a_vllm_server_is_asked_for_each_rollouts_own_prompt(desktops, tmp_path, monkeypatch):
    """It would be sent only every `num_generations`th prompt and screenshot."""
    asked, generate = [], GRPOTrainer._generate_single_turn

    def note(self, prompt_ids, images, num_generations):
        asked.append(num_generations)
        return generate(self, prompt_ids, images, num_generations)

    monkeypatch.setattr(GRPOTrainer, "_generate_single_turn", note)
    scripted_trainer(desktops(), [[FINISH]] * 2, tmp_path).train()
    assert asked == [1]


def test_the_trainer_does_not_report_itself_to_hugging_face(desktops, tmp_path, monkeypatch):
    sent = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr("trl.trainer.base_trainer.send_telemetry", lambda *_, **__: sent.append(1))
    trainer = scripted_trainer(desktops(), [[FINISH], [FINISH]], tmp_path)
    assert sent == []
    super(DesktopGRPOTrainer, trainer)._send_telemetry()
    assert sent == [1]
