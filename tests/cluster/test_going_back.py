"""`branch`, `regrade` and `open`, each of which replays a recorded episode in a new pod."""

import json
import secrets
from urllib.parse import parse_qsl

import httpx
import pytest

from deskfarm.actions.reply_protocol import gui_command
from deskfarm.agents import actions
from deskfarm.protocol.leased_desktops import StepRequest
from tests.cluster.user import command_for, serving
from tests.support.farm import REWARD, write_task
from tests.support.model import bash, done

STEPS = (
    gui_command("pyautogui.hotkey('ctrl', 'alt', 't')"),
    gui_command("pyautogui.write('hostname; echo typed > draft\\n')"),
    "cat draft; id; ls",
    "rm draft",
)


@pytest.fixture(scope="module")
def past(release, tmp_path_factory):
    """The name of a run whose one episode, `a.0`, threw its work away."""
    name, folder = f"past-{secrets.token_hex(4)}", tmp_path_factory.mktemp("past")
    tasks = {"path": write_task(folder / "a", solution=STEPS)}
    with release.client() as farm:
        run = farm.submit({"name": name, "tasks": tasks, "desktop": {"width": 800, "height": 600}})
        assert [result.score for result in run.results()] == [0]
    return name


@pytest.fixture
def command(release, tmp_path):
    return command_for(release, tmp_path)


def test_a_model_plays_on_from_a_step(command, client, past, run_name):
    with serving([bash("mv draft done"), done()]) as model:
        command("branch", past, "a.0", "--step=3", f"name={run_name}", *model.overrides)
    assert "typed" in model.requests[0].last_text
    [episode] = client.run(run_name).episodes()
    assert (episode.score, episode.attempts) == (1, 1)
    assert [step.replayed for step in episode.steps] == [True, True, True, False, False]


def test_a_mended_grader_changes_the_score(command, past, run_name, tmp_path):
    mended = REWARD.replace('Path("/home/user/done")', 'not Path("/home/user/draft")')
    task = write_task(tmp_path / "a", reward=mended, solution=STEPS, checkpoints=["done"])
    printed = command("regrade", past, f"name={run_name}", f"tasks.path={task}", "--json").stdout
    changed = json.loads(printed.splitlines()[-1])["changed"]
    assert changed == [{"episode": "a.0", "before": 0, "after": 1}]


def test_a_person_takes_over_at_a_step(release, command, past):
    """These are the page's requests. Chromium would drop its own whenever a pod joins this node."""
    with command.start("open", "a.0", "--run", past, "--step=3", "--no-browser") as process:
        url, _, fragment = process.stdout.readline().strip().partition("/#")
        assert url == release.url(), process.stderr.read()
        link = dict(parse_qsl(fragment))
        steps = f"{url}/v1{link['to'].replace('/live/', '/desktops/')}/steps"
        headers = {"Authorization": f"Bearer {link['token']}"}
        step = StepRequest(step=4, actions=[actions.bash("mv draft done"), actions.terminate()])
        with httpx.Client(headers=headers, timeout=60, trust_env=False) as page:
            assert "<html" in page.get(url).text
            page.post(steps, json=step.model_dump(mode="json")).raise_for_status()
        printed, warned = process.communicate()
    assert (process.returncode, printed) == (0, "It scored 1.00.\n")
    assert "Step" not in warned
    release.await_no_desktops()
