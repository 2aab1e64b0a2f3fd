import pytest

from deskfarm.scheduler.viewer import search
from deskfarm.scheduler.viewer.episode_lists import EpisodeLists
from deskfarm.scheduler.viewer.rows import Selection
from tests.support.farm import running_farm
from tests.support.viewer import StoredRun, shell_step


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    with running_farm(tmp_path_factory.mktemp("farm")) as farm:
        run = StoredRun(farm.store, "r", {"a": "libreoffice_calc", "b": "os", "c": "os"})
        call = run.call("Go.", run.screenshot("red"), "I shall list (all) of them.")
        thought = call.model_copy(update={"reasoning": "Perhaps İstanbul is a folder."})
        steps = [
            shell_step("Look.", "ls -l", output=f"{'x' * 100} sales\n  Q3.xlsx", calls=[thought]),
            shell_step("Again.", "cat sales.csv", stderr="Permission denied", exit_code=1),
        ]
        run.end(
            "a.0", 0, run.attempt("a.0", steps), stop_reason="gave_up", checkpoints={"saved": False}
        )
        run.end("b.0", 1, run.attempt("b.0", steps[:1]))
        run.end("c.0", None, error="desktop: it vanished")
        many = StoredRun(farm.store, "many", {"a": "os"}, samples=70)
        for sample in range(70):
            attempt = many.attempt(f"a.{sample}", [shell_step("Go.", f"echo {sample % 2}=odd")])
            many.end(f"a.{sample}", 0, attempt)
        yield farm.services.runs


def listing(runs, q, **filters):
    return EpisodeLists(runs).listing("r", Selection(q=q, **filters), 0, 50)


@pytest.mark.parametrize(
    "shown",
    [
        "gave up",
        "gave_up",
        " GAVE  UP ",
        "a #0",
        "scored 0",
        "libreoffice calc",
        "missed saved",
        "calc gave up",
        "0.00",
    ],
)
def test_a_row_is_found_by_what_it_shows(runs, shown):
    found = listing(runs, shown)
    assert ([row.id for row in found.rows], found.matches) == (["a.0"], {})


@pytest.mark.parametrize(
    ("q", "step", "part", "episodes"),
    [
        ("cat sales", 2, "command", ["a.0"]),
        ("permission denied", 2, "output", ["a.0"]),
        ("sales q3", 1, "output", ["a.0", "b.0"]),
        ("list (all)", 1, "reply", ["a.0", "b.0"]),
        ("is a folder", 1, "reply", ["a.0", "b.0"]),
    ],
)
def test_an_episode_is_found_by_a_command_its_output_or_a_reply(runs, q, step, part, episodes):
    found = listing(runs, q)
    match = found.matches["a.0"]
    assert [row.id for row in found.rows] == episodes
    assert (match.step, match.part, match.found.lower()) == (step, part, q)


def test_a_match_has_its_surroundings_and_counts_its_steps(runs):
    found = listing(runs, "sales", outcome="zero")
    match = found.matches["a.0"]
    assert (found.total, match.steps, match.after) == (1, 2, " Q3.xlsx")
    assert match.before == f"…{'x' * (search.CONTEXT_CHARACTERS - 1)} "
    assert listing(runs, "s.les").total == 0


def test_a_long_search_says_how_much_is_left_and_goes_on_when_asked_again(runs, monkeypatch):
    monkeypatch.setattr(search, "SECONDS_AT_A_TIME", 0)
    lists = EpisodeLists(runs)
    rounds = [lists.listing("many", Selection(q="1=odd"), 0, 5) for _ in range(4)]
    assert [(each.total, each.unsearched) for each in rounds] == [
        (16, 38),
        (32, 6),
        (35, 0),
        (35, 0),
    ]
