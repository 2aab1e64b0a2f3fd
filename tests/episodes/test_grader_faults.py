"""However a grader fails, the agent has had its one try."""

import re

import pytest

from deskfarm.tasks import errand
from tests.support.model import bash, done

SOLVE = bash("touch ~/done")
IF_SOLVED = "import os\nif os.path.exists('/home/user/done'):\n    {}\nprint('REWARD: 0')"


@pytest.mark.parametrize("script", [[done()], [bash("touch ~/other"), done()]])
def test_a_crash_over_missing_output_is_a_zero(play, script):
    episode = play(script, task={"reward": "open('/home/user/done'); print('REWARD: 1')"}).episode()
    assert (episode.score, episode.flag, episode.attempts) == (0, "ungradable", 1)
    assert "FileNotFoundError" in episode.stop_detail


@pytest.mark.parametrize(
    ("reward", "cause"),
    [
        (IF_SOLVED.format("import missing_library"), "needs the module missing_library"),
        ("print('no verdict')", "printed no REWARD"),
    ],
)
def test_a_broken_grader_gives_no_score(play, reward, cause):
    episode = play([SOLVE, done()], task={"reward": reward}).episode()
    assert (episode.status, episode.score, episode.attempts) == ("failed", None, 1)
    assert re.match(f"grader: .*{cause}", episode.error)


def test_a_failure_that_an_untouched_desktop_does_not_share_is_a_zero(play):
    episode = play(
        [SOLVE, done()], task={"reward": IF_SOLVED.format("raise MemoryError")}
    ).episode()
    assert (episode.score, episode.flag, episode.attempts) == (0, "ungradable", 1)


def test_an_errand_whose_check_lacks_a_program_gets_no_score(working):
    task = errand("check", "Wait.", verify="no-such-program")
    spec = {"policy": {"kind": "noop"}, "desktop": {"width": 800, "height": 600}}
    [episode] = working.client().submit(spec, tasks=[task]).episodes()
    assert (episode.status, episode.attempts) == ("failed", 1)
    assert "no-such-program: command not found" in episode.error
