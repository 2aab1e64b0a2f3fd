import json
import re
from collections import Counter

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.evolution.synthesis import SynthesizeSpec
from deskfarm.evolution.synthesis.writer import (
    FOLDER,
    descriptions,
    drafts_in,
    write_draft,
    writer_tasks,
)
from tests.support.bundles import download, load, step
from tests.support.results import MODEL
from tests.support.trajectories import task

PAGES = {"a": "About {a}.", "b": "About b."}


def spec(**fields):
    splits = {"validation": {"path": "v"}, "test": {"path": "t"}}
    return SynthesizeSpec.checked({"policy": MODEL, **splits} | fields)


def prompts(accepted=(), **fields):
    found = writer_tasks(spec(**fields), PAGES, accepted, 1)
    return [(each.application, each.errand.task.instruction) for each in found]


def test_missing_tasks_are_requested_for_the_application_with_the_fewest():
    counts = Counter()
    for name, text in prompts([task(domain="a")] * 3, count=10, per_episode=2):
        counts[name] += int(re.match(r"Write (\d+)", text)[1])
    assert (counts.total(), counts["b"] >= 4, counts["a"] >= 2) == (7, True, True)


def test_a_writer_gets_its_own_description_and_the_tasks_that_exist_for_it():
    texts = dict(prompts([task(instruction="Sort the bills.", domain="a")], count=7))
    assert ["About {a}." in text for text in (texts["a"], texts["b"])] == [True, False]
    assert ["Sort the bills." in text for text in (texts["a"], texts["b"])] == [True, False]


def test_the_prompts_follow_the_seed():
    assert prompts(seed=1) == prompts(seed=1) != prompts(seed=2)


def test_every_application_of_the_starter_suite_is_described():
    assert descriptions(spec()).keys() == {loaded.task.domain for loaded in load(None)}


def test_an_application_without_a_description_is_refused():
    assert list(descriptions(spec(applications=["Calc"]))) == ["libreoffice_calc"]
    with pytest.raises(BadInput, match="did you mean chrome"):
        descriptions(spec(applications=["chrom"]))


@pytest.mark.parametrize(
    ("fields", "why"), [({"test": {}}, r"test\.path"), ({"policy": {}}, "a model writes")]
)
def test_it_needs_a_model_and_both_splits(fields, why):
    with pytest.raises(BadInput, match=why):
        spec(**fields)


def draft(more=None, **fields):
    manifest = json.dumps({"instruction": "Do it.", **fields})
    return {"task.json": manifest.encode(), "reward.py": b"print('REWARD: 0')", **(more or {})}


def test_each_folder_is_a_draft_whose_id_follows_from_its_content():
    outputs = {"a/task.json": b"1", "a/data/x": b"2", "b/task.json": b"3", "stray.txt": b""}
    drafts = drafts_in({f"{FOLDER}/{name}": data for name, data in outputs.items()}, "os")
    assert [sorted(files) for files in drafts.values()] == [["data/x", "task.json"], ["task.json"]]
    assert drafts_in({f"{FOLDER}/other/task.json": b"3"}, "os").keys() < drafts.keys()


def test_the_writer_chooses_neither_id_nor_domain_nor_label(tmp_path):
    files = draft(id="theirs", domain="x", cli_preferred=True)
    task = write_draft(files, "os", tmp_path / "ours").task
    assert (task.id, task.domain, task.cli_preferred) == ("ours", "os", None)


def test_its_scripts_are_not_run_on_this_machine(tmp_path):
    script = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    write_draft(draft({"initial_setup.py": script, "reward.py": script}), "os", tmp_path / "a")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"reward.py": b""}, "task.json is not a readable file"),
        ({"task.json": b"[]"}, "one JSON object"),
        (draft({"reward.py": b"def"}), "not valid Python"),
        (draft({"x" * 300: b""}), "cannot be written"),
        (draft(config=[download("https://example.org/a", "a")]), "needs downloads"),
        (draft(config=[download("../outside.txt", "a")]), "leaves"),
        (draft(config=[step("execute", command="pip install x")]), "needs network"),
        (draft(evaluator={"func": "infeasible"}), "graded outside a desktop"),
        (draft(infeasible=True), "infeasible"),
    ],
)
def test_a_draft_that_is_broken_or_reaches_outside_a_desktop_is_refused(tmp_path, files, why):
    (tmp_path / "outside.txt").touch()
    with pytest.raises(BadInput, match=why):
        write_draft(files, "os", tmp_path / "a")
