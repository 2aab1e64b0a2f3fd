"""From files in the shape of HybridCUA's release to trained weights, and the guide's commands."""

import itertools
import re
import shlex

import pytest

from deskfarm.cli.config import Composition
from deskfarm.cli.jobs.kinds import KINDS, resolve
from deskfarm.cli.parser import build_parser
from deskfarm.core.errors import BadInput
from deskfarm.core.model import flatten
from deskfarm.training.spec import TrainSpec
from tests.support import model as scripted
from tests.support.bundles import load
from tests.support.command import Command
from tests.support.farm import running_farm
from tests.support.hybridcua import SOLUTION, preset, write_release
from tests.support.manual import guide
from tests.support.model import ScriptedModel, bash, by_turn, done
from tests.support.replica import pool_of
from tests.support.stand_ins import stand_in_worker
from tests.support.tiny import IMAGE, TOKENS_AN_IMAGE

BOTH = {"agent.image_block": 1, "agent.kind_rule": "upstream", "agent.max_slips": 1}
KEYS = (
    "agent.max_steps",
    "agent.max_images",
    "agent.max_turns",
    "policy.temperature",
    "policy.max_tokens",
    "agent.layout",
    "agent.fail_rule",
)


@pytest.mark.parametrize(
    ("loop", "values"),
    [
        ("evaluation", (50, 5, 50, 0, 8192, "hybridcua", "declared")),
        ("rl", (30, 3, 3, 1, 4096, "hybridcua-rl", "ignored")),
    ],
)
def test_the_preset_has_the_papers_values(loop, values):
    expected, settings = (
        dict(zip(KEYS, values, strict=True)) | BOTH,
        flatten(preset(loop).model_dump()),
    )
    assert {key: settings[key] for key in expected} == expected


def test_a_paper_lies_over_the_groups_and_under_a_users_file_and_keys(tmp_path):
    (tmp_path / "mine.yaml").write_text("{agent: {max_slips: 2, image_block: 2}}")
    keys = ["agent.image_block=3", "paper=hybridcua", "agent=gui", "tasks=osworld"]
    spec = Composition(keys, tmp_path, "mine").spec()
    assert (spec.agent.mode, spec.agent.max_slips, spec.agent.image_block) == ("gui", 2, 3)
    assert (spec.tasks.index, spec.waits.after_action) == ("test_all.json", 3)
    ablated = Composition(["paper=hybridcua"], None, "paper/no-bonus").job("train", TrainSpec)
    assert (ablated.steps, ablated.rollouts.reward.cli_bonus) == (120, 0)


@pytest.mark.parametrize(
    ("kind", "name", "cause"),
    [
        ("label", "hybrid", "choose from .*hybridcua"),
        ("label", "../agent/gui", "does not exist"),
        ("evolve", "hybridcua", "has settings for dataset, label, run, sft, train, not evolve"),
    ],
)
def test_a_paper_without_such_settings_is_refused(kind, name, cause):
    with pytest.raises(BadInput, match=cause):
        Composition([f"paper={name}"]).job(kind, resolve(KINDS[kind].spec))


COMMANDS = re.findall(r"^deskfarm (.*)", guide("hybridcua").replace("\\\n", ""), re.MULTILINE)


def test_the_guides_commands_compose_and_fit_together(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "authors.yaml").write_text("agent: {prompt: A., preamble: B., placeholder: C.}")
    specs = {}
    for verb, *words in map(shlex.split, COMMANDS):
        args, rest = build_parser().parse_known_args([verb, *words])
        assert not any(word.startswith("-") for word in rest)
        if verb in ("run", *KINDS):
            given = Composition([*args.overrides, *rest], args.config_dir, args.config_name)
            spec = given.spec() if verb == "run" else given.job(verb, resolve(KINDS[verb].spec))
            specs[spec.name] = spec
    labels, sft, grpo, *runs = specs.values()
    assert (str(grpo.start), str(grpo.tasks.path)) == (f"job:{sft.name}", f"job:{labels.name}")
    assert labels.desktop == grpo.desktop
    assert (grpo.desktop.image, grpo.desktop.network) == ("osworld", True)
    assert sft.model == grpo.policy.model == runs[-1].policy.model
    assert (runs[-1].policy.weights, runs[2].policy.model) == (grpo.name, f"./{sft.output}")
    assert {run.tasks.index for run in runs} == {"test_nogdrive.json"}
    assert {each.agent.prompt for each in (grpo, *runs[1:])} == {"A."}
    assert COMMANDS[-1].split() == ["compare", *(run.name for run in runs)]


class _TakesWeights(ScriptedModel):
    """Says that it has loaded any weights, as the proxy in front of a vLLM would."""

    class Handler(scripted._Handler):
        def do_PUT(self):
            self._send(200, {})

    def __enter__(self):
        self._server.RequestHandlerClass = self.Handler
        return super().__enter__()


@pytest.mark.slow
def test_label_sft_and_train_start_from_the_released_files(tiny, tmp_path, monkeypatch):
    release = write_release(tmp_path / "release")
    before = {path: path.read_bytes() for path in release.rglob("*") if path.is_file()}
    index = release / "rlvr_curriculum_1000_meta.json"
    complete, tries = scripted._completion, itertools.count()

    def with_image_tokens(say, request):
        body = complete(say, request)
        body["prompt_token_ids"] += [IMAGE] * TOKENS_AN_IMAGE * len(request.images)
        return body

    def student(request):
        """Every other rollout does the task, and then gives up all the same."""
        return done("failure") if request.turn else bash(SOLUTION if next(tries) % 2 else "true")

    monkeypatch.setattr(scripted, "_completion", with_image_tokens)
    served = (str(tiny), *(f"grpo@{version}" for version in range(3)))
    with (
        ScriptedModel(by_turn(bash(SOLUTION), done())) as teacher,
        _TakesWeights(student, models=served) as server,
        running_farm(
            tmp_path / "farm", pools={str(tiny): pool_of(server, weights=["full"])}
        ) as farm,
        stand_in_worker(farm),
    ):
        deskfarm = Command(tmp_path / "home", farm.environment())
        small = ["paper=hybridcua", "desktop.image=base", "desktop.width=640", "desktop.height=480"]
        labels = tmp_path / "labels"
        keys = [f"tasks.path={index}", "samples=1", f"output={labels}", *teacher.overrides]
        [labelled] = deskfarm.objects("label", "name=labels", *small, *keys)
        keys = [f"model={tiny}", f"data={release / 'sft'}", "learner.processes=1"]
        [tuned] = deskfarm.objects("sft", "name=sft", "paper=hybridcua", *keys)
        keys = [f"policy.model={tiny}", "learner.processes=1", "agent.prompt=Act.", "steps=1"]
        keys += ["rollouts.groups=1", "rollouts.group_size=2", "rollouts.staleness=0"]
        keys += ["logprob_tolerance=1000"]  # The server's logprobs are made up.
        chain = ["start=job:sft", "tasks.path=job:labels"]
        [trained] = deskfarm.objects("train", "name=grpo", *small, *chain, *keys)
        reward = farm.client().job("grpo").curves()["reward"][1]

    assert (labelled["kept"], labelled["cli"], tuned["examples"]) == (1, 1, 2)
    assert {e.task.id: e.task.cli_preferred for e in load(labels)} == {"aa": False, "bb": True}
    assert trained["weights"] == "grpo@2" and reward >= 0.5
    played = [request for request in server.requests if "ignore_eos" not in request.body]
    assert played[1].last_text.startswith("<tool_response>\nCLI output:")
    assert {path: path.read_bytes() for path in release.rglob("*") if path.is_file()} == before
