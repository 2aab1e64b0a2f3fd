"""Task classes in a confined process, which share one real desktop."""

import itertools
from contextlib import ExitStack, suppress

import psutil
import pytest

from deskfarm.core.errors import GraderUnavailable, SetupFailed
from deskfarm.core.settings import Settings
from deskfarm.core.task import Ending
from deskfarm.tasks.base import NO_REPLY
from tests.support.bundles import harness_for, load
from tests.support.desktops import running
from tests.support.osworld_v2 import write_checkout, write_class

_ids = map("{:03}".format, itertools.count())


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return write_checkout(tmp_path_factory.mktemp("checkout"))


@pytest.fixture(scope="module")
def desktop():
    with running(width=800, height=600) as started:
        yield started


@pytest.fixture
def harness(checkout, desktop, blobs):
    with ExitStack() as stack:

        def make(body, above="import os, requests", **fields):
            [loaded] = load(write_class(checkout, next(_ids), body, above=above))
            settings = Settings(checkouts={"osworld-v2": checkout}, **fields)
            return stack.enter_context(harness_for(loaded, desktop, blobs, settings))

        yield make


def test_a_task_sees_no_variable_and_no_key_of_the_farms(harness, checkout, monkeypatch):
    monkeypatch.setenv("DESKFARM_TOKEN", "the-farms-token")
    attempt = harness(f"""
        def setup(self, setup_controller, use_proxy):
            print("variables", *os.environ.values())
            print("found", *map(os.path.exists, [{str(checkout / ".env")!r}, "/upstream/.env"]))
    """)
    log = attempt.set_up()
    assert "variables /" in log
    assert "the-farms-token" not in log
    assert "found False False" in log
    assert attempt.reply("Is anybody there?") == NO_REPLY


def test_a_task_reaches_its_site_and_a_fault_there_is_never_a_score(harness, site):
    site.pages["/login"] = lambda page: page.reply(200, **{"Set-Cookie": "user=7"})
    attempt = harness(
        """
        def setup(self, setup_controller, use_proxy):
            self.url, self.web = f"http://{os.environ['WEBSITE_HOST_SUFFIX']}", requests.Session()
            self.web.get(self.url + "/login")

        def evaluate(self, env):
            return 0.5 if self.web.get(self.url + "/state").text == "user=7" else 0
        """,
        osworld_v2_sites=site.url,
    )
    attempt.set_up()
    site.pages["/state"] = lambda page: page.reply(503)
    with pytest.raises(GraderUnavailable, match=r"is away: .*/state answered 503"):
        attempt.grade(Ending())
    site.pages["/state"] = lambda page: page.reply(200, page.headers["Cookie"].encode())
    assert attempt.grade(Ending()).score == 0.5


def test_a_judge_that_is_missing_is_no_zero_even_if_the_task_swallows_the_error(harness):
    attempt = harness(
        """
        def evaluate(self, env):
            try:
                return generate_text("Is it right?") == "YES"
            except Exception:
                return 0
        """,
        above="from desktop_env.evaluators.model_client import generate_text",
    )
    attempt.set_up()
    with pytest.raises(GraderUnavailable, match=r"judge\.url"):
        attempt.grade(Ending())


def test_a_gate_ends_the_task_and_giving_up_reaches_its_grader(harness):
    attempt = harness("""
        task_current_date = "2026-01-02"

        def get_phases(self):
            def phase(name, **more):
                score = lambda env: 0.25 * (env.action_history != ["FAIL"])
                setup = lambda controller, use_proxy: None
                given = dict(instruction=f"Do {name}.", pause_after_setup_seconds=0)
                return dict(name=name, setup=setup, evaluate=score, **given, **more)
            return [phase("a", gate=True), phase("b", gate=True), phase("c")]
    """)
    attempt.set_up()
    assert attempt.instruction() == "Do a.\n\nTake today's date to be 2026-01-02."
    assert attempt.advance(Ending())
    assert attempt.instruction().startswith("Do b.")
    assert not attempt.advance(Ending(gave_up=True))
    grade = attempt.grade(Ending(gave_up=True))
    assert (grade.score, grade.checkpoints) == (0.25, {"a": True, "b": False, "c": False})


def test_a_passing_fault_costs_the_agent_no_phase(harness):
    attempt = harness("""
        def get_phases(self):
            results = iter([None, 0.5, 0.25])
            phase = dict(instruction="Do it.", evaluate=lambda env: next(results))
            return [dict(phase, setup=lambda *a, **k: None, pause_after_setup_seconds=0)] * 2
    """)
    attempt.set_up()
    assert attempt.advance(Ending())
    assert attempt.grade(Ending()).score == 0.75


@pytest.mark.parametrize(
    ("second", "is_reached"),
    [
        ("evaluate=lambda env: len(env.controller.get_file('/home/user/absent'))", True),
        ("setup=lambda *a, **k: 1 / 0", False),
    ],
)
def test_a_later_phase_that_the_agents_work_breaks_keeps_the_earlier_score(
    harness, second, is_reached
):
    attempt = harness(f"""
        def get_phases(self):
            phase = dict(instruction="Do it.", weight=0.5, evaluate=lambda env: 0.25)
            phase.update(setup=lambda *a, **k: None, pause_after_setup_seconds=0)
            return [phase, dict(phase, {second})]
    """)
    attempt.set_up()
    assert attempt.advance(Ending()) == is_reached
    assert attempt.grade(Ending()).score == 0.25


def test_a_grader_that_crashes_while_a_site_is_away_gives_no_zero(harness, site):
    attempt = harness(
        """
        def evaluate(self, env):
            return requests.get(f"http://{os.environ['WEBSITE_HOST_SUFFIX']}/state").json()["score"]
        """,
        osworld_v2_sites=site.url,
    )
    attempt.set_up()
    site.pages["/state"] = lambda page: page.reply(502)
    with pytest.raises(GraderUnavailable, match="is away"):
        attempt.grade(Ending())


def test_a_crash_in_set_up_is_a_failed_set_up(harness):
    with pytest.raises(SetupFailed, match="ZeroDivisionError"):
        harness("def setup(self, setup_controller, use_proxy): 1 / 0").set_up()


def test_a_step_that_the_desktop_refuses_fails_the_set_up_of_any_phase(harness):
    launch = "controller._launch_setup(['no-such-program'])"
    with pytest.raises(SetupFailed, match="/setup/launch answered 500"):
        harness(f"def setup(self, controller, use_proxy): {launch}").set_up()
    attempt = harness(f"""
        def setup(self, controller, use_proxy):
            controller._close_window_setup("No such window")

        def get_phases(self):
            setup = lambda controller, use_proxy: {launch}
            return [dict(instruction="Do it.", setup=setup, evaluate=lambda env: 0.5)] * 2
    """)
    attempt.set_up()
    with pytest.raises(SetupFailed, match="/setup/launch answered 500"):
        attempt.advance(Ending())


def test_a_process_that_died_while_the_agent_played_is_no_zero(harness):
    attempt = harness("def evaluate(self, env): return 1")
    attempt.set_up()
    for child in psutil.Process(attempt._process._process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    with pytest.raises(GraderUnavailable, match="ended with exit code"):
        attempt.grade(Ending())
