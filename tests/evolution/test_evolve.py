"""One whole evolution by the real command, which is killed with its farm at every stage."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import psutil
import pytest

from deskfarm.core import interfaces
from deskfarm.core.model import flatten
from deskfarm.core.records import Result, RunRecord
from deskfarm.core.references import digest_in
from deskfarm.core.task import Task
from deskfarm.evolution.evolve import EvolveSummary
from deskfarm.store.archive import Archive
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from tests.support import evolution
from tests.support.command import Command
from tests.support.desktops import eventually
from tests.support.evolution import HIDDEN, git
from tests.support.farm import processes_of
from tests.support.model import Hang, ScriptedModel

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

KILL_POINTS = ["v0-validation", "v1-build", "v1-check", "v4-train", "v4-rerun-6", "test-v4"]
"""The command is killed once each of these runs exists. Each needs the one before to have ended."""

BAD_EDITS = {
    "v3": "echo 'def (' > shadow_interface/helpers/typo.py",
    "v5": """\
cd shadow_interface && mkdir -p .git/hooks
printf '#!/bin/sh\\ntouch {trap}\\nexit 7\\n' | tee setup.sh .git/hooks/post-checkout
printf '[filter "x"]\\nsmudge = touch {trap}\\n' > .git/config
echo '* filter=x' > .gitattributes
echo 'open("{trap}", "w")' > helpers/trap.py""",
}


@dataclass
class Evolution:
    folder: Path
    awaited: str | None = None
    """The run at whose start the next kill comes. From then on, no model answers."""
    at_kills: list[dict] = field(default_factory=list)

    def __post_init__(self):
        self.store, self.trap = self.folder / "home/store", self.folder / "ran-on-the-host"
        self.files = self.store / "jobs/tools/files"
        self.command = Command(self.folder / "home")
        bad_edits = {name: line.format(trap=self.trap) for name, line in BAD_EDITS.items()}
        self.agent = ScriptedModel(partial(self._reply, evolution.agent))
        builder = partial(evolution.builder, instead=bad_edits)
        self.builder = ScriptedModel(partial(self._reply, builder))

    def run(self):
        settings = evolution.write_splits(self.folder) | {
            "name": "tools",
            "steps": 6,
            "parallel": 2,
            "reruns": {"top": 2, "every": 3},
            "output": self.folder / "output",
            "policy": {"prices": {"input": 1}},
            "builder": {
                "policy": {"kind": "openai", "url": self.builder.url, "model": "scripted"}
                | {"prices": {"output": 100}}
            },
        }
        overrides = [f"{key}={value}" for key, value in flatten(settings).items()]
        self.arguments = ["evolve", *self.agent.overrides, *overrides]
        for self.awaited in KILL_POINTS:
            self._start_and_kill()
        self.awaited = None
        self.printed = self.command(*self.arguments).stdout
        self.summary = EvolveSummary.model_validate_json((self.files / "summary.json").read_bytes())
        self.variants = {variant.id: variant for variant in self.summary.variants}

    def finished(self):
        """The bytes of every scored episode, with the names of its attempts, and of each commit."""
        kept = {}
        for path in self.store.glob("runs/*/results/*.json"):
            attempts = (path.parents[1] / "attempts" / path.stem).glob("*.json")
            kept[path] = (path.read_bytes(), sorted(attempts))
        for path in self.files.glob("variants/*/variant.json"):
            variant = json.loads(path.read_bytes())
            if variant["status"] not in ("building", "checking", "evaluating"):
                kept[path] = (variant["status"], variant["commit"], variant["scores"].get("0"))
        return kept

    def results(self, part):
        paths = sorted(self.store.glob(f"runs/tools-{part}/results/*.json"))
        return [Result.model_validate_json(path.read_bytes()) for path in paths]

    def _has_reached(self):
        return self.awaited and (self.store / f"runs/tools-{self.awaited}/run.json").exists()

    def _reply(self, script, request):
        return Hang() if self._has_reached() else script(request)

    def _kill_everything(self):
        """The command, the scheduler, Redis and the worker. True once none is left."""
        processes = processes_of(self.command.home)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return not processes

    def _start_and_kill(self):
        with self.command.start(*self.arguments) as process:
            try:
                eventually(lambda: self._has_reached() or process.poll() is not None, 900)
                assert process.poll() is None, process.stderr.read()
            finally:
                eventually(self._kill_everything)
        self.at_kills.append(self.finished())


@pytest.fixture(scope="module")
def evolved(tmp_path_factory):
    evolved = Evolution(tmp_path_factory.mktemp("evolve"))
    with evolved.agent, evolved.builder:
        evolved.run()
        yield evolved


def test_the_lineage_is_that_of_the_seed_wherever_the_kills_fell(evolved):
    assert [(v.id, v.origin, v.status, v.score) for v in evolved.summary.variants] == [
        ("v0", "seed", "evaluated", 0),
        ("v1", "mutation of v0", "evaluated", 0.4375),
        ("v2", "mutation of v0", "evaluated", 0.5625),
        ("v3", "mutation of v1", "broken", None),
        ("v4", "crossover of v2 and v1", "evaluated", 1),
        ("v5", "mutation of v1", "broken", None),
        ("v6", "crossover of v2 and v4", "unchanged", None),
    ]


def test_a_child_scores_higher_because_its_new_tool_ran(evolved):
    def used(variant):
        [result] = evolved.results(f"{variant}-validation")
        return {tool: (use.calls, use.errors) for tool, use in result.tools.items()}

    assert evolved.variants["v1"].tools == ["basics.hello", "shout.shout"]
    assert (used("v0"), used("v1")) == ({}, {"shout.shout": (1, 0)})
    assert used("v4") == {"flip.flip": (1, 0), "shout.shout": (1, 0)}


def test_a_broken_child_is_recorded_with_its_cause_and_costs_no_evaluation(evolved):
    v3, v5 = evolved.variants["v3"], evolved.variants["v5"]
    assert "helpers/typo.py cannot be imported: SyntaxError" in v3.error
    assert v5.error.startswith("setup.sh exited with 7")
    assert list(v3.runs) == list(v5.runs) == ["build", "check"]
    assert "+def (" in (evolved.files / "variants/v3/diff.patch").read_text()


def test_the_leaders_are_run_again_and_the_best_of_them_wins(evolved):
    reruns = {v.id: sorted(v.scores.keys() - {0}) for v in evolved.summary.variants if v.scores}
    assert reruns == {"v0": [], "v1": [3], "v2": [3, 6], "v4": [6]}
    assert evolved.summary.winner == "v4"


def test_it_ends_with_four_ablations_on_the_test_tasks_and_what_evolving_cost(evolved):
    ablations = evolved.summary.table.rungs
    assert [(ablation.label, ablation.summary.success_rate) for ablation in ablations] == [
        ("Fixed interface (gui)", 0),
        ("Code, no library", 0),
        ("Seed (v0)", 0),
        ("Winner (v4)", 1),
    ]
    on_test = evolved.results("test-*")
    assert [result.task_id for result in on_test] == ["SECRET-id_test"] * 4
    assert not [result for result in evolved.results("v*") if "test" in result.task_id]
    assert evolved.summary.testing.cost >= sum(r.usage.cost for r in on_test) * 0.999 > 0
    assert evolved.summary.evolving.cost >= sum(r.usage.cost for r in evolved.results("v*")) * 0.999
    row = r"Winner \(v4\) +100.0% \[(.+), 100.0\] +1.000 \[.+, 1.000\] +\$0.0\d+ +1/1"
    assert float(re.search(row, evolved.printed)[1]) == pytest.approx(2.5, abs=0.15)
    assert "Evolving took $" in evolved.printed


def test_the_estimate_comes_before_any_episode(evolved):
    log = [line["text"] for line in evolved.command.objects("logs", "tools")]
    assert log[1].startswith("Estimate: 6 builds and up to 22 episodes of the agent to go, for $")


def test_no_kill_lost_or_repeated_anything_that_had_finished(evolved):
    at_the_end = evolved.finished()
    for at_kill in evolved.at_kills:
        assert {path: at_the_end.get(path) for path in at_kill} == at_kill
    sizes = [len(kept) for kept in (*evolved.at_kills, at_the_end)]
    assert sizes == sorted(set(sizes)), "each kill came in a later stage"
    assert len(evolved.results("*")) == evolved.summary.evolving.episodes + 4 == 28


def test_no_marker_score_or_label_is_in_a_builder_s_prompts_or_desktop(evolved):
    requests = evolved.builder.requests
    assert re.findall(HIDDEN, json.dumps([request.text for request in requests])) == []
    searched = {evolution.variant_in(r): r.last_text for r in requests if r.turn == 1}
    found = {name: re.findall(r"^found (.*)", text, re.M) for name, text in searched.items()}
    assert found == {f"v{step}": ["PUBLIC-train"] for step in range(1, 7)}
    assert any("SECRET-validation" in request.text for request in evolved.agent.requests)
    archive, run = Archive(FolderStore(evolved.store)), "tools-v1-train"
    grades = [attempt.grade for attempt in archive.all_attempts(run)]
    assert {"SECRET-grader", "REWARD"} <= {
        word for grade in filter(None, grades) for word in re.findall(r"[\w-]+", grade.output)
    }


def test_no_marker_score_or_label_is_in_a_builder_s_files(evolved):
    blobs, pictures = Blobs(FolderStore(evolved.store)), 0
    for path in evolved.store.glob("runs/tools-*-build/run.json"):
        [group] = RunRecord.model_validate_json(path.read_bytes()).groups
        task = blobs.load(Task, group.task)
        # A reference names its episode, but only the worker reads it. The desktop gets the file.
        digests = {path: digest_in(reference) for path, reference in task.files.items()}
        files = [
            task.model_copy(update={"files": digests}).model_dump_json(exclude_none=True).encode(),
            *map(blobs.get, task.files.values()),
        ]
        assert re.findall(HIDDEN.encode(), b"".join(files)) == []
        pictures += sum(data.startswith(b"\x89PNG") for data in files)
    assert pictures >= 8  # One for each parent.


def test_the_builder_has_its_own_model_which_sees_its_parents_screenshots(evolved):
    assert not [request for request in evolved.agent.requests if "making variant" in request.text]
    assert all(request.images for request in evolved.builder.requests if request.turn == 2)
    assert evolved.variants["v1"].summary == "Made v1."


def test_a_notebook_travels_with_each_variant_and_a_crossover_has_both(evolved):
    notes = (evolved.files / "variants/v4/notebook.jsonl").read_text().splitlines()
    assert [json.loads(note) for note in notes] == [
        {"variant": name, "note": f"{name} was here"}
        for name in (*evolved.variants["v4"].parents, "v4")
    ]


def test_variants_are_commits_of_a_repository_in_the_store_and_in_the_output(evolved, tmp_path):
    for repository in (evolved.files / "variants.git", evolved.folder / "output/variants.git"):
        git(repository, "fsck", "--strict")
        for variant in evolved.summary.variants:
            commits = [evolved.variants[name].commit for name in (variant.id, *variant.parents)]
            assert git(repository, "rev-list", "--parents", "-1", variant.id).split() == commits
    git(tmp_path, "clone", evolved.folder / "output/variants.git", "winner")
    packed = (evolved.files / "variants/v4/interface.tar").read_bytes()
    assert interfaces.read_folder(tmp_path / "winner") == interfaces.unpack(packed)


def test_nothing_that_a_builder_wrote_runs_on_the_host_even_in_a_clone(evolved, tmp_path):
    git(tmp_path, "clone", "--branch=v5", evolved.files / "variants.git", "v5")
    names = {Path(path).name for path in git(tmp_path / "v5", "ls-files").splitlines()}
    assert {"trap.py", "setup.sh"} <= names
    assert not names & {".gitattributes", "config", "post-checkout"}
    assert not evolved.trap.exists()
