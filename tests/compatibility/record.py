"""Has a real farm write a small store in the present format, for every later version to open.

    unshare --uts sh -c 'hostname example; python -m tests.compatibility.record'

Run it once for each new format. A store that has been released is never recorded again.
"""

import json
import shutil
import tempfile
from pathlib import Path

from deskfarm.agents import actions
from deskfarm.core.jobs import JobSpec
from deskfarm.core.model import FORMAT_VERSION, digest_of
from deskfarm.core.spec import TasksSpec
from deskfarm.tasks import load
from tests.support.desktops import eventually, pixels
from tests.support.farm import running_farm, write_task
from tests.support.model import MODEL, ScriptedModel, bash, by_turn, done, gui
from tests.support.weights import scripted_weights

SCREEN = {"width": 640, "height": 480}
SOLVING = by_turn(
    gui("pyautogui.rightClick(300, 200)"), bash("rm -r ~"), bash("touch ~/done"), done()
)


def pixel_digest(png):
    return digest_of(pixels(png).tobytes())


def record(client, scratch):
    """Returns the pixels of each prompt of `job-run`, as the model's server received them."""
    write_task(scratch / "tasks/solved", solution=())
    write_task(scratch / "tasks/broken", solution=(), setup="raise SystemExit('no data')")
    broken, solved = load(TasksSpec(path=scratch / "tasks"))

    with ScriptedModel(SOLVING) as model, client.open_job("example", JobSpec(name="job")) as job:
        spec = {
            "policy": model.spec(prices={"input": 1, "output": 2}),
            "desktop": SCREEN,
            "rules": [{"decision": "deny", "command": "rm *"}],
            "max_attempts": 1,
        }
        run = job.submit("run", spec, tasks=[solved], open=True)
        run.add("broken", broken)
        run.close()
        job.say(f"{len(list(run.results()))} episodes have ended.")
        job.record(1, {"success": 1})
        job.put("notes/first", b"A note.\n")
        job.save_folder("output", scripted_weights(scratch, "tuned"))
        seen = [[pixel_digest(png) for png in request.images] for request in model.requests]
        list(client.branch(run.name, "solved.0", 2, {"name": "branch"}).results())
    write_task(scratch / "mended/solved", solution=(), reward="print('REWARD: 0.5')")
    [mended] = load(TasksSpec(path=scratch / "mended"))
    list(client.regrade(run.name, {"name": "regrade"}, tasks=[mended, broken]).results())
    client.publish("tuned", scratch / "tuned", base=MODEL)

    with client.lease({"name": "leased", "desktop": SCREEN}) as desktop:
        desktop.reset(solved)
        desktop.step(actions.bash("echo looked"))
    return seen


def main():
    target = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as folder, running_farm(Path(folder, "farm")) as farm:
        target.mkdir()
        farm.start_worker()
        seen = record(farm.client("alice"), Path(folder))
        target.with_suffix(".seen.json").write_text(json.dumps(seen, indent=2) + "\n")
        eventually(lambda: not any(farm.store.children("active/default")))
        eventually(lambda: farm.store.exists("runs/regrade/index.zip"))
        shutil.copytree(Path(folder, "farm/store"), target, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
