"""The whole job, with real desktops and the real embedding model. Only the writer is scripted."""

import json
import shlex
from types import SimpleNamespace

import pytest

from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.evolution.synthesis import SynthesizeSpec, synthesize
from tests.support.bundles import load, write_bundle
from tests.support.farm import REWARD, running_farm
from tests.support.model import ScriptedModel, bash, done
from tests.support.stored_text import unpacked

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

MARKER = "HELD-OUT-7731"
PRICES = "item,price\nflour,3\n"
SOUND = "Make a file named done in your home folder."
SECOND = "Water the tomatoes in the greenhouse simulator."


def bundle(name, instruction, **files):
    """The commands that write one."""
    files = {"task_json": json.dumps({"instruction": instruction}), "reward_py": REWARD} | files
    writes = [
        f"printf %s {shlex.quote(text)} > {'.'.join(key.rsplit('_', 1)).replace('__', '/')}"
        for key, text in files.items()
    ]
    return "\n".join([f"mkdir -p ~/tasks/{name}/solutions; cd ~/tasks/{name}", *writes])


FIRST_ROUND = [
    bundle("sound", SOUND, solutions__hybrid_yaml="- bash: touch done"),
    bundle("reworded", "Put the invoices in order of their dates, oldest first."),
    bundle("borrowed", "Compose a haiku about rain.", copy_csv=PRICES),
    bundle("crashing", "Tune the guitar.", initial_setup_py="1 / 0"),
    bundle("generous", "Walk the dog.", reward_py="print('REWARD: 1')"),
    bundle("unsolved", "Paint the fence.", solutions__hybrid_yaml="- bash: 'true'"),
    bundle("garbled", "", task_json="{"),
]
SECOND_ROUND = [bundle("again", f"{SOUND} Thanks."), bundle("new", SECOND)]


def writer(request):
    commands = SECOND_ROUND if SOUND in request.text.partition("Action: Run")[0] else FIRST_ROUND
    return done() if request.turn else bash("\n".join(commands))


def run(farm, spec):
    client = farm.client()
    with client.open_job("synthesize", spec) as job:
        return synthesize(spec, client, job)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthesis")
    sorting = f"Sort the invoices by date in ascending order. {MARKER}"
    write_bundle(folder / "validation", instruction=sorting)
    files = {"prices.csv": PRICES, "reward.py": f"# {MARKER}"}
    write_bundle(folder / "test", files, instruction=f"Double every price. {MARKER}")
    with running_farm(folder / "farm") as farm, ScriptedModel(writer) as model:
        farm.start_worker()
        spec = SynthesizeSpec(
            name="made",
            policy=model.spec(),
            agent={"mode": "cli", "max_images": 0},
            desktop={"width": 800, "height": 600},
            validation={"path": folder / "validation"},
            test={"path": folder / "test"},
            applications=["os"],
            count=2,
        )
        summary = run(farm, spec)
        farm.client().job("made").download(folder / "output")
        yield SimpleNamespace(farm=farm, model=model, spec=spec, summary=summary, folder=folder)


def test_rounds_go_on_until_there_are_enough_tasks_and_the_output_loads(made):
    tasks = [loaded.task for loaded in load(made.folder / "output")]
    assert {(task.domain, task.instruction) for task in tasks} == {("os", SOUND), ("os", SECOND)}


def test_each_rejection_is_listed_with_its_cause_and_its_nearest_match(made):
    lines = (made.folder / "output" / "rejections.jsonl").read_text().splitlines()
    found = {(each["instruction"] or "?").split()[0]: each for each in map(json.loads, lines)}
    expected = {
        "Put": ("instruction", "rewords validation"),
        "Compose": ("file", "shares copy.csv with test"),
        "Tune": ("trial", "ZeroDivisionError"),
        "Walk": ("trial", "doing nothing scores 1"),
        "Paint": ("trial", "solution hybrid scores 0"),
        "Make": ("repeat", "it repeats os-"),
        "?": ("invalid", "not valid JSON"),
    }
    assert found.keys() == expected.keys()
    for word, (reason, detail) in expected.items():
        assert found[word]["reason"] == reason
        assert detail in found[word]["detail"]
        assert (found[word]["match"] is None) == (reason == "invalid")


def test_no_held_out_task_reaches_the_writer_or_even_the_farm(made):
    assert all("PCManFM" in each.text and MARKER not in each.text for each in made.model.requests)
    stored = [unpacked(path) for path in (made.folder / "farm").rglob("*") if path.is_file()]
    assert any(SOUND.encode() in data for data in stored)
    assert not any(MARKER.encode() in data for data in stored)


def test_running_it_again_writes_nothing_anew(made):
    requests_before = len(made.model.requests)
    assert run(made.farm, made.spec) == made.summary
    assert len(made.model.requests) == requests_before


def test_it_does_not_resume_against_other_held_out_tasks(made):
    with pytest.raises(BadInput, match="other validation and test tasks"):
        run(made.farm, made.spec.model_copy(update={"test": made.spec.validation}))


def test_a_farm_that_starts_no_desktop_spends_no_round(made, farm, tmp_path):
    with ScriptedModel([bash(FIRST_ROUND[0]), done()]) as model:
        changes = {"policy": model.spec(), "count": 1, "rounds": 1, "max_attempts": 1}
        spec = made.spec.model_copy(update=changes)
        imageless = farm.start_worker(cache=tmp_path / "empty")
        with pytest.raises(DeskfarmError, match=r"every episode of made-write-1 failed.*not built"):
            run(farm, spec)
        imageless.terminate()
        imageless.wait()
        farm.start_worker()
        assert run(farm, spec).accepted == {"os": 1}
