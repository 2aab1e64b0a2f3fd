"""Which failures of a grader earn a 0. tests/episodes/ has whole attempts."""

import json
from types import SimpleNamespace

import pytest

from deskfarm.core.errors import DesktopBroken, DesktopLost, GraderFailed, GraderUnavailable
from deskfarm.core.task import Ending, Grade
from deskfarm.tasks.grader_crashes import GraderCrashed
from deskfarm.workers.episode.grading import Ungraded, require_agents_fault, try_to_grade


@pytest.mark.parametrize(
    ("failure", "untouched"),
    [
        (GraderCrashed(), None),
        (GraderFailed(), Grade(score=0)),
        (GraderFailed(), GraderCrashed()),
        (DesktopBroken(), Grade(score=0)),
    ],
)
def test_a_failure_that_the_agents_work_explains_is_a_zero(failure, untouched):
    require_agents_fault(failure, lambda: untouched or pytest.fail("it needs no second desktop"))


@pytest.mark.parametrize(
    ("failure", "untouched"),
    [
        (GraderUnavailable("why"), Grade(score=0)),
        (GraderFailed("why"), GraderFailed()),
        (GraderFailed("why"), GraderUnavailable()),
        (DesktopBroken("why"), DesktopBroken()),
    ],
)
def test_any_other_failure_gives_no_score(failure, untouched):
    with pytest.raises(Ungraded, match="why"):
        require_agents_fault(failure, lambda: untouched)


@pytest.mark.parametrize(
    ("grade", "kind"),
    [
        (lambda _: json.loads(None), GraderCrashed),
        (lambda _: __import__("no_such_module"), GraderUnavailable),
        (lambda _: json.no_such_function, GraderFailed),
    ],
)
def test_an_exception_in_an_installed_formats_grader_is_judged_like_any_crash(grade, kind):
    assert type(try_to_grade(SimpleNamespace(grade=grade), Ending())) is kind


def test_a_lost_desktop_is_no_failure_of_the_grader():
    def grade(ending):
        raise DesktopLost

    with pytest.raises(DesktopLost):
        try_to_grade(SimpleNamespace(grade=grade), Ending())
