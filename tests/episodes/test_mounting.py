"""Neither a mounted library nor the kernel may change a score."""

import pytest

from tests.support.model import bash, done, python

SEED = {"interface": "seed"}
CODE = {"mode": "code"}

# It passes if the desktop has the files, processes and ports that it had after its set-up.
_LOOK = """\
import os, subprocess
def look():
    files = "find /home/user /tmp /var/tmp /dev/shm -mindepth 1 -type f,l,d ! -name before"
    rest = "ps -eo args | grep -E 'kernel[.](manager|cells)'; cat /proc/net/tcp | grep ' 0A '"
    said = subprocess.run(f"{files}; {rest}", shell=True, capture_output=True, text=True).stdout
    return {line for line in said.splitlines() if "grep" not in line and "/.tmp" not in line}
"""
UNCHANGED = {
    "setup": _LOOK + "open('/tmp/before', 'w').write(repr(look()))",
    "reward": _LOOK
    + "new = look() - eval(open('/tmp/before').read())\nprint(new)\nprint('REWARD:', int(not new))",
}


def serving(check):
    return {"reward": f"import os\nprint('REWARD:', int(os.system({check!r}) == 0))"}


@pytest.mark.slow
@pytest.mark.parametrize("agent", [SEED, SEED | CODE], ids=["hybrid", "code"])
@pytest.mark.parametrize(("policy", "score"), [("reference", 1), ("noop", 0)])
def test_generated_chores_score_as_they_do_without_a_library(
    working, command, tmp_path, agent, policy, score
):
    command("tasks", "generate", "--families=chores", "-o", tmp_path / "tasks", "--count", 3)
    spec = {"tasks": {"path": tmp_path / "tasks"}, "policy": {"kind": policy}, "agent": agent}
    episodes = list(working.client().submit(spec).episodes())
    assert [episode.score for episode in episodes] == [score] * 3


def test_a_grader_finds_nothing_of_the_library_or_the_kernel(play):
    script = [
        python("%%bash\nls ~/shadow_interface/ && python3 -m shadow_interface capabilities"),
        python("from shadow_interface.helpers import gui, accessibility\naccessibility.windows()"),
        python("import os\nfrom shadow_interface.helpers import office\nos.listdir()"),
        done(),
    ]
    played = play(script, agent=SEED | CODE, task=UNCHANGED)
    episode = played.episode()

    listed, called, looked = (step.actions[0] for step in episode.steps[:3])
    assert (listed.exit_code, called.exit_code, looked.exit_code) == (0, 0, 0)
    assert "setup.sh" in listed.output
    assert "Documents" in looked.output
    assert "shadow_interface" not in looked.output
    assert episode.score == 1, played.run.attempts(episode.id)[0].grade.output


def test_what_the_agent_started_outlives_the_clearing(play):
    ticking = "while echo tick; do touch /tmp/alive; sleep 0.1; done"
    again = "rm -f /tmp/alive; timeout 20 sh -c 'until rm /tmp/alive; do sleep 0.1; done' 2>&-"
    task = serving(f"{again} && {again} && {again}")
    in_a_thread = (
        "import threading, time\n"
        "def tick():\n"
        "    while True: open('/tmp/alive', 'w').close(); time.sleep(0.1)\n"
        "threading.Thread(target=tick, daemon=True).start()"
    )
    on_a_pipe = f"import subprocess\np = subprocess.Popen({ticking!r}, shell=True, stdout=-1)"
    plays = [
        play([bash(f"({ticking}) &"), done()], agent=SEED, task=task),
        play([python(in_a_thread), done()], agent=CODE, task=task),
        play([python(on_a_pipe), done()], agent=CODE, task=task),
    ]
    assert [played.episode().score for played in plays] == [1, 1, 1]


def test_a_repository_that_looks_for_itself_in_the_home_folder_finds_itself(play, tmp_path):
    (tmp_path / "tools" / "helpers").mkdir(parents=True)
    (tmp_path / "tools" / "setup.sh").write_text("echo ready > ~/shadow_interface/note")
    (tmp_path / "tools" / "helpers" / "notes.py").write_text(
        "from pathlib import Path\n"
        "def read(): return (Path.home() / 'shadow_interface' / 'note').read_text()\n"
    )
    script = [bash("python3 -m shadow_interface call notes.read"), done()]
    episode = play(script, agent={"interface": str(tmp_path / "tools")}, task=UNCHANGED).episode()

    assert episode.stop_detail is None
    assert "ready" in episode.steps[0].actions[0].output
    assert episode.score == 1
