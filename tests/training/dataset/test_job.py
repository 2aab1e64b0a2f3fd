"""The whole job, on a real farm and real desktops. Only the teacher is scripted."""

import json
from types import SimpleNamespace

import pytest

from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.training.dataset import DatasetSpec, dataset
from tests.support.desktops import pixels
from tests.support.farm import running_farm, write_task
from tests.support.model import ScriptedModel, bash, by_turn, done, gui
from tests.support.trajectories import write_result

SMALL = {"width": 800, "height": 600}
STUDENT = {"max_images": 2, "image_size": 200, "max_turns": 2, "output_chars": 5}
SECRET = "The zebra says that touch makes an empty file."
OPEN = "pyautogui.hotkey('ctrl', 'alt', 't')"
CLI_SOLUTION = [
    f"<think>{SECRET}</think>" + bash("echo 123456789; ls missing", "Look around."),
    gui("pyautogui.click(5, 5)", "Try the mouse."),
    bash("true", "Pause."),
    bash("touch done", "Make the file."),
    done(),
]


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.start_worker()
        yield farm


def make(farm, folder, **fields):
    spec, client = DatasetSpec(**{"desktop": SMALL} | fields), farm.client()
    with client.open_job("dataset", spec) as job:
        summary = dataset(spec, client, job)
    job.download(folder)
    rows = [json.loads(line) for line in (folder / "data.jsonl").read_bytes().splitlines()]
    return SimpleNamespace(summary=summary, rows=rows, folder=folder, job=job)


def text_of(messages):
    return "\n".join(part["text"] for m in messages for part in m["content"] if "text" in part)


@pytest.fixture(scope="module")
def taught(farm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    (folder / "notes").mkdir()
    (folder / "notes" / "os.md").write_text(SECRET)
    tasks = {"path": write_task(folder / "touch", app_type="os")}
    with ScriptedModel(CLI_SOLUTION) as model:
        fields = {"name": "taught", "tasks": tasks, "agent": STUDENT, "policy": model.spec()}
        fields |= {"notes": folder / "notes", "mix": {"gui": 0, "interleaved": 0}}
        made = make(farm, folder / "data", **fields)
        yield SimpleNamespace(**vars(made), model=model, fields=fields)


@pytest.mark.desktop
def test_the_teacher_is_shown_its_notes_and_no_row_holds_them(taught):
    assert all(SECRET in request.text for request in taught.model.requests)
    assert "zebra" not in (taught.folder / "data.jsonl").read_text()


@pytest.mark.desktop
def test_each_row_s_prompt_is_what_the_student_is_sent_in_a_real_episode(farm, taught):
    replies = [text_of(row["messages"][-1:]) for row in taught.rows]
    assert len(replies) == len(CLI_SOLUTION) - 1
    with ScriptedModel(replies) as student:
        spec = {"tasks": taught.fields["tasks"], "agent": STUDENT, "desktop": SMALL}
        [result] = farm.client().submit(spec | {"policy": student.spec()}).results()
    assert result.succeeded
    for row, request in zip(taught.rows, student.requests, strict=True):
        prompt = row["messages"][:-1]
        assert text_of(prompt) == request.text
        assert [m["role"] for m in prompt] == [m["role"] for m in request.messages]
        shown = sum(part == {"type": "image"} for m in prompt for part in m["content"])
        assert shown == len(row["images"]) == len(request.images)


@pytest.mark.desktop
def test_a_row_s_images_are_the_pixels_that_an_agent_sent(taught):
    [image] = taught.rows[0]["images"]
    [sent] = taught.model.requests[0].images
    assert pixels((taught.folder / image).read_bytes()) == pixels(sent)


@pytest.mark.desktop
def test_running_it_again_asks_the_teacher_nothing_and_gives_the_same_rows(farm, taught, tmp_path):
    asked = len(taught.model.requests)
    assert make(farm, tmp_path, **taught.fields).rows == taught.rows
    assert len(taught.model.requests) == asked


@pytest.mark.desktop
def test_a_teacher_s_stored_run_gives_the_same_rows_to_another_job(farm, taught, tmp_path):
    fields = {"samples": 0, "runs": ["taught"], "agent": STUDENT, "mix": taught.fields["mix"]}
    assert make(farm, tmp_path, **fields).rows == taught.rows


@pytest.mark.desktop
def test_the_reference_teaches_a_student_of_one_step(farm, tmp_path):
    student = {"mode": "cli", "max_steps": 1, "max_images": 0, "prompt": "Be brief."}
    tasks = {"path": write_task(tmp_path / "touch")}
    [row] = make(farm, tmp_path / "data", tasks=tasks, agent=student).rows
    assert (
        text_of(row["messages"][:2])
        == "Be brief.\nTask: Make a file named done in your home folder."
    )
    assert "<parameter=command>\ntouch ~/done\n</parameter>\n</function>" in text_of(
        row["messages"]
    )
    assert row["images"] == []


@pytest.mark.desktop
def test_a_fold_is_kept_only_if_its_replay_succeeds(farm, tmp_path):
    for name, command in {"right": "touch done; echo made", "wrong": "touch other"}.items():
        write_task(tmp_path / "tasks" / name)
        actions = [OPEN, f"pyautogui.write({command!r})", "pyautogui.press('enter')", "DONE"]
        write_result(tmp_path / "results" / "os" / name, actions, size=(800, 600))
    fields = {"tasks": {"path": tmp_path / "tasks"}, "results": tmp_path / "results"}
    mix = {"gui": 2, "cli": 0, "interleaved": 1}
    made = make(farm, tmp_path / "data", samples=0, mix=mix, **fields)
    folded = [row for row in made.rows if row["kind"] == "interleaved"]
    assert [row["task_id"] for row in folded] == ["right", "right"]
    assert "<tool_response>\nmade\n" in text_of(folded[1]["messages"])
    assert made.summary.kinds["gui"].trajectories == 2
    assert made.summary.left_out == {"its fold's replay did not succeed, and ended as done": 1}


@pytest.mark.desktop
def test_no_successes_stop_the_job_with_the_cause(farm, tmp_path):
    tasks = {"path": write_task(tmp_path / "touch")}
    cause = "no successful cli trajectory.*unparseable.*no tool call"
    with ScriptedModel(["Hello."]) as model, pytest.raises(DeskfarmError, match=cause):
        make(farm, tmp_path, tasks=tasks, policy=model.spec(), agent={"mode": "cli"})


def test_a_kind_that_the_reference_lacks_is_refused_before_any_episode(farm, tmp_path):
    with pytest.raises(BadInput, match=r"mix\.gui=0 mix\.interleaved=0"):
        make(farm, tmp_path, name="lacking", tasks={"path": write_task(tmp_path / "touch")})
    assert farm.client().job("lacking").runs() == []


@pytest.mark.slow
def test_a_teacher_makes_all_three_kinds_which_the_datasets_library_reads(farm, tmp_path):
    import datasets

    def teacher(request):
        if "only the mouse and the keyboard" in request.text:
            typing = gui("pyautogui.write('touch done\\n')")
            return by_turn(gui(OPEN), typing, gui("pyautogui.moveTo(999, 0)"), done())(request)
        first = bash("ls") if "only shell commands" in request.text else gui("pyautogui.move(5, 5)")
        return by_turn(first, bash("touch done"), done())(request)

    # A pointer in the corner also counts, so that the test does not race the terminal's start.
    reward = (
        "import os, subprocess\n"
        "moved = 'x:799 ' in subprocess.getoutput('xdotool getmouselocation')\n"
        "print('REWARD:', int(moved or os.path.exists('/home/user/done')))\n"
    )
    tasks = {"path": write_task(tmp_path / "touch", reward=reward)}
    mix = {"gui": 1, "cli": 1, "interleaved": 2}
    with ScriptedModel(teacher) as model:
        made = make(farm, tmp_path / "data", tasks=tasks, policy=model.spec(), mix=mix)
    shares = {kind: (each.rows, each.cli_rows) for kind, each in made.summary.kinds.items()}
    assert shares == {"gui": (4, 0), "cli": (3, 2), "interleaved": (6, 2)}
    assert len({text_of(row["messages"][:1]) for row in made.rows}) == 1
    read = datasets.Dataset.from_json(str(made.folder / "data.jsonl"), cache_dir=tmp_path / "cache")
    assert [row["images"] for row in read] == [row["images"] for row in made.rows]
