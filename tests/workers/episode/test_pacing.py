from unittest.mock import Mock, call

from deskfarm.core.actions import Completed
from deskfarm.core.desktop import Outcome
from deskfarm.workers.episode.pacing import Paced
from tests.support.desktops import bash

ACTION = bash("true")


def paced(seconds):
    world = Mock(**{"run.return_value": Outcome(Completed(), b"early", 1)})
    world.observe.return_value = b"late"
    return Paced(world, world, seconds, world).run(ACTION), world.mock_calls


def test_the_screenshot_follows_the_wait_which_is_not_the_agents_time():
    outcome, calls = paced(2)
    assert calls == [call.run(ACTION, screenshot=False), call.sleep(2), call.observe()]
    assert (outcome.screenshot, outcome.waited) == (b"late", 3)


def test_with_no_wait_an_action_is_still_one_round_trip():
    assert paced(0)[1] == [call.run(ACTION, screenshot=True)]
