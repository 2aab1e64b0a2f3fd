import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.client import SampledGroup
from deskfarm.core.advantages import RewardSpec
from deskfarm.training.rollouts import Figures, Position, RolloutSpec, Stalled
from deskfarm.training.rollouts.plan import is_kept, key_of, number_of, task_of
from deskfarm.training.rollouts.window import Spent, Window
from tests.support.results import made_up

VARIED, EQUAL, BROKEN = [1, 0], [0, 0], [1, None]


def group(number, scores=VARIED, version=None, **fields):
    _, ended = made_up({"t": scores}, weight_version=version, **fields)
    results, failures = ([r for r in ended if r.status == s] for s in ("scored", "failed"))
    return SampledGroup(key_of(number), "t", None, results, failures, 0, RewardSpec(), None)


def started(position=None, known=0, version=0, **spec):
    window = Window(RolloutSpec(**{"groups": 1} | spec), position or Position(), known)
    window.begin(version)
    window.top_up()
    return window


def fates(spent):
    return [(number_of(each.group.key), each.fate) for each in spent]


@pytest.mark.parametrize("staleness", [0, 1, 2])
def test_it_runs_as_many_batches_ahead_as_may_be_stale(staleness):
    window = started(groups=2, staleness=staleness)
    for number in (0, 1):
        window.receive(number, group(number))
    assert fates(window.take()) == [(0, "used"), (1, "used")]
    assert window.top_up() == []
    assert len(window.position().pending) == 2 * staleness


def test_a_group_that_is_dropped_during_an_update_is_replaced_during_it():
    window = started()
    window.receive(0, group(0))
    window.take()
    window.receive(1, group(1, EQUAL))
    assert window.top_up() == [3]


@pytest.mark.parametrize(
    ("version", "fate"), [(2, "stale"), (3, "used"), (5, "used"), (6, "stale")]
)
def test_a_group_is_dropped_if_over_two_versions_old_or_of_weights_since_lost(version, fate):
    window = started(version=5)
    window.receive(0, group(0, version=version))
    window.receive(1, group(1, version=5))
    assert fates(window.take())[0] == (0, fate)


def test_a_group_that_names_no_version_is_as_old_as_the_request_for_it():
    window = started()
    window.begin(3)
    window.receive(0, group(0))
    assert window.take() is None
    [new] = window.top_up()
    window.receive(new, group(new))
    assert fates(window.take()) == [(0, "stale"), (new, "used")]


def test_the_group_nearest_to_going_stale_is_used_first():
    window = started(version=2)
    window.receive(0, group(0, version=2))
    window.receive(1, group(1, version=0))
    assert fates(window.take()) == [(1, "used")]


def drop(window, count, scores=EQUAL, version=None):
    for _ in range(count):
        number = max(window.position().pending)
        window.receive(number, group(number, scores, version))
        assert window.take() is None
        window.top_up()


@pytest.mark.parametrize(
    ("scores", "version", "cause"),
    [
        (EQUAL, 9, "no variance: 0 of 6 episodes succeeded, and the commonest stop was `done`"),
        ([1, 1], 9, "6 of 6 episodes succeeded"),
        (BROKEN, 9, "the episodes failed, the last with: desktop: lost"),
        (VARIED, 0, "served version 0 while the trainer had 9"),
    ],
)
def test_a_long_stretch_of_useless_groups_is_reported_with_its_cause(scores, version, cause):
    window = started(version=9, patience=3)
    drop(window, 2, scores, version)
    with pytest.raises(Stalled, match=f"^3 groups in a row .*{cause}"):
        drop(window, 1, scores, version)
    assert window.top_up() == []


def test_one_useful_group_ends_the_stretch():
    window = started(groups=2, patience=3)
    drop(window, 2)
    window.receive(0, group(0))
    drop(window, 2)
    with pytest.raises(Stalled):
        drop(window, 1)


def test_a_stalled_job_can_be_tried_again():
    window = started(known=10, patience=3)
    for number in range(10):
        window.receive(number, group(number, EQUAL))
    window.top_up()
    drop(window, 2)
    with pytest.raises(Stalled):
        drop(window, 1)


@given(st.integers(1, 3), st.integers(0, 2), st.randoms(use_true_random=True))
def test_whatever_the_order_and_the_crashes_each_group_is_used_once_and_fresh(
    groups, staleness, random
):
    spec = RolloutSpec(groups=groups, staleness=staleness, patience=10**6)
    window, checkpoint, spent, known = Window(spec, Position()), (Position(), []), [], 0
    ended, version = {}, 0
    for _ in range(10):
        window.begin(version)
        while True:
            window.top_up()
            known = max(known, window.position().next)
            if batch := window.take():
                break
            if pending := list(window.position().pending):
                number = random.choice(pending)
                scores = random.choice([VARIED, VARIED, EQUAL, BROKEN])
                window.receive(number, ended.setdefault(number, group(number, scores, version)))
        used = [each.group for each in batch if each.fate == "used"]
        assert len(used) == groups
        assert all(g.has_variance for g in used)
        assert all(0 <= version - g.results[0].weight_version <= staleness for g in used)
        spent, version = [*spent, *(number for number, _ in fates(batch))], version + 1
        assert sorted(spent) == list(filter(window.position().is_spent, range(known)))
        if random.random() < 0.5:
            checkpoint = Position.model_validate_json(window.position().to_bytes()), spent
        elif random.random() < 0.5:
            position, spent = checkpoint
            window, version = Window(spec, position, known), position.version + 1


def test_episodes_with_no_score_make_success_a_range():
    spent = [Spent(group(0), "used", 0), Spent(group(1, BROKEN), "failed", 0)]
    figures = Figures.of(spent, waited=0)
    assert (figures.success_rate, figures.success_rate_high) == (0.5, 0.75)


def test_figures_count_the_dropped_groups_too():
    counts = {"step_count": 5, "executed_steps": 4, "cli_steps": 2, "failed_cli_steps": 1}
    spent = [Spent(group(0, **counts), "used", 2), Spent(group(1, EQUAL, step_count=1), "equal", 0)]
    assert Figures.of(spent, waited=1.5).points() == {
        "episodes": 4,
        "reward": 0.25,
        "success_rate": 0.25,
        "success_rate_high": 0.25,
        "steps": 3,
        "cli_share": 0.5,
        "error_rate": 0.5,
        "staleness": 2,
        "dropped_equal": 1,
        "dropped_stale": 0,
        "dropped_failed": 0,
        "replaced": 0,
        "waited": 1.5,
    }


def test_a_share_of_no_steps_is_left_out():
    assert "error_rate" not in Figures.of([Spent(group(0), "used", 0)], waited=0).points()


def test_each_pass_takes_every_task_once_in_an_order_that_the_seed_decides():
    def order(epoch, seed):
        return [task_of(number, 20, seed) for number in range(20 * epoch, 20 * epoch + 20)]

    assert sorted(order(0, 0)) == sorted(order(1, 0)) == list(range(20))
    assert order(0, 1) != order(0, 0) == order(0, 0) != order(1, 0)


@given(st.integers(0, 100), st.integers(0, 10**5))
def test_any_hundred_groups_keep_exactly_their_share(percent, start):
    assert sum(is_kept(number, percent / 100) for number in range(start, start + 100)) == percent
