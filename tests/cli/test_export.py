import io
import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from PIL import Image

from deskfarm.core.actions import ActionRecord, ToolUse
from deskfarm.core.calls import ModelCall
from deskfarm.core.records import Attempt, Step
from deskfarm.store.blobs import Blobs
from tests.support.farm import write_task
from tests.support.hands import end, store_attempt

AT = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)


def png(colour):
    Image.new("RGB", (192, 108), colour).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


@pytest.fixture(autouse=True)
def run(farm, tmp_path):
    """One episode clicks the middle of a white screen, which turns blue. Another fails."""
    task = write_task(tmp_path / "a", domain="../calc")
    farm.client().submit({"name": "run", "samples": 2, "tasks": {"path": task}})
    white, blue = (Blobs(farm.store).put(png(colour)) for colour in ("white", "blue"))
    click = {"kind": "gui", "command": "pyautogui.click(500, 500)", "grid": 999, "exit_code": 0}
    call = ModelCall(prompt="0" * 64, model="m", text="Click.", token_ids=[7], logprobs=[-0.5])
    cut = ModelCall(prompt="0" * 64, model="m", text="Sto", finish_reason="length")
    stop = ActionRecord(name="terminate", kind="control", command="success", at=AT)
    aside = ModelCall(prompt="0" * 64, model="m", text="(500, 500)", purpose="tool")
    cell = ActionRecord(name="python", at=AT, tools={"gui.locate": ToolUse(calls=1)}, **click)
    steps = [
        Step(calls=[call, aside], actions=[cell], screenshot=blue),
        Step(calls=[cut], actions=[stop], screenshot=blue, slip="It was cut short."),
    ]
    attempt = Attempt(
        id="t", worker="w", started=AT, seconds=1, first_screenshot=white, steps=steps
    )
    store_attempt(farm.store, "run", "a.0", attempt)
    end(farm, "run", attempt="t")
    end(farm, "run", "failed", error="policy: https://models.example/v1?key=k answered 400")


def test_hugging_face_datasets_loads_the_parquet_with_its_images(printed, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets

    printed("export", "run")
    first, second, failed = datasets.Dataset.from_parquet("run.parquet", cache_dir=tmp_path / "hf")
    assert [row["image"].getpixel((0, 0)) for row in (first, second)] == [(255,) * 3, (0, 0, 255)]
    assert (first["reply"], first["token_ids"], first["score"]) == ("Click.", [7], 1)
    assert first["actions"][0]["command"] == "pyautogui.click(500, 500)"
    assert first["tools"] == [{"tool": "gui.locate", "calls": 1, "errors": 0}]
    assert (first["slip"], second["slip"]) == (None, "It was cut short.")
    assert second["finish_reason"] == "length"
    assert first["instruction"].startswith("Make a file")
    assert (failed["status"], failed["score"], failed["image"]) == ("failed", None, None)
    assert failed["error"] == "policy: https://models.example/... answered 400"


def test_osworld_s_folder_gives_a_failed_episode_no_result(printed, tmp_path):
    said = printed("export", "run", "--format=osworld", "-o", "my results/é")
    assert "success is 50.0-100.0%" in said
    [domain] = (tmp_path / "my results/é").iterdir()
    assert (domain / "a/result.txt").read_text() == "1.0\n"
    click, stop = map(json.loads, (domain / "a/traj.jsonl").read_text().splitlines())
    assert (click["screenshot_file"], stop["action"]) == ("step_1_20300102@030405.png", "DONE")
    assert (click["action"], click["response"]) == ("pyautogui.click(500, 500)", "Click.")
    assert (stop["info"]["slip"], stop["info"]["finish_reason"]) == ("It was cut short.", "length")
    assert (domain / "a" / click["screenshot_file"]).read_bytes() == png("blue")
    assert sorted(path.name for path in (domain / "a.1").iterdir()) == ["error.txt", "traj.jsonl"]


def test_a_gif_draws_the_click_on_the_screen_that_the_agent_saw(printed):
    printed("export", "run", "--format=gif", "--episode=a")
    with Image.open("run-a.0.gif") as gif:
        assert gif.n_frames == 4
        gif.seek(1)
        frame = gif.convert("RGB")
    red, green, _ = frame.getpixel((560 + 11, 315))
    assert red > 200 > 100 > green
    assert min(frame.getpixel((100, 100))) > 240


def test_an_export_replaces_nothing_and_leaves_no_part(printed, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine").write_text("precious")
    assert "exists" in printed("export", "run", "-o", "out/mine", status=2)
    assert "--episode" in printed("export", "run", "--format=gif", status=2)
    failed = ["--format=gif", "--episode=a.1", "-o", "out/x.gif"]
    assert "no screenshot" in printed("export", "run", *failed, status=2)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["precious"]


@pytest.mark.parametrize("format_", ["parquet", "osworld", "atif"])
def test_a_damaged_trajectory_is_named_and_the_rest_is_exported(farm, tmp_path, format_):
    key = "runs/run/trajectories/a.0/t.pack"
    farm.store.put(key, farm.store.get(key)[:-1])
    command = [sys.executable, "-m", "deskfarm", "export", "run", "--format", format_]
    done = subprocess.run(
        [*command, "-o", tmp_path / "out"],
        env=os.environ | farm.environment(),
        capture_output=True,
        text=True,
    )
    said = " ".join(done.stderr.split())
    assert done.returncode == 0, said
    assert f"{key} is damaged" in said and "Wrote 2 episodes" in said
