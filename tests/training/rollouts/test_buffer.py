import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.client import SampledGroup
from deskfarm.core.advantages import RewardSpec
from deskfarm.training.rollouts import BatchMetrics, Position, RolloutSpec, Stalled
from deskfarm.training.rollouts.buffer import ConsumedGroup, GroupBuffer
from deskfarm.training.rollouts.spec import is_kept, key_of, number_of, task_of
from tests.support.results import made_up

VARIED, EQUAL, BROKEN = [1, 0], [0, 0], [1, None]


def group(number, scores=VARIED, version=None, **fields):
    _, ended = made_up({"t": scores}, weight_version=version, **fields)
    results, failures = ([r for r in ended if r.status == s] for s in ("scored", "failed"))
    return SampledGroup(key_of(number), "t", None, results, failures, 0, RewardSpec(), None)


def started(position=None, existing=0, version=0, **spec):
    buffer = GroupBuffer(RolloutSpec(**{"groups": 1} | spec), position or Position(), existing)
    buffer.expect_batch(version)
    buffer.refill()
    return buffer


def outcomes(consumed):
    return [(number_of(each.group.key), each.outcome) for each in consumed]


@pytest.mark.parametrize("staleness", [0, 1, 2])
def test_it_runs_as_many_batches_ahead_as_may_be_stale(staleness):
    buffer = started(groups=2, staleness=staleness)
    for number in (0, 1):
        buffer.receive(number, group(number))
    assert outcomes(buffer.take()) == [(0, "used"), (1, "used")]
    assert buffer.refill() == []
    assert len(buffer.position().pending) == 2 * staleness


def test_the_upcoming_groups_are_one_batch_that_the_update_will_not_make_stale():
    buffer = started(version=3, staleness=3)
    for number, version in enumerate([0, 0, 3, 2]):
        buffer.receive(number, group(number, version=version))
    buffer.take()
    assert [each.key for each in buffer.upcoming()] == [key_of(3)]
    buffer.expect_batch(4)
    assert outcomes(buffer.take()) == [(1, "stale"), (3, "used")]


def test_a_group_that_is_dropped_during_an_update_is_replaced_during_it():
    buffer = started()
    buffer.receive(0, group(0))
    buffer.take()
    buffer.receive(1, group(1, EQUAL))
    assert buffer.refill() == [3]


@pytest.mark.parametrize(
    ("version", "outcome"), [(2, "stale"), (3, "used"), (5, "used"), (6, "stale")]
)
def test_a_group_is_dropped_if_over_two_versions_old_or_of_weights_since_lost(version, outcome):
    buffer = started(version=5)
    buffer.receive(0, group(0, version=version))
    buffer.receive(1, group(1, version=5))
    assert outcomes(buffer.take())[0] == (0, outcome)


def test_a_group_that_names_no_version_is_as_old_as_the_request_for_it():
    buffer = started()
    buffer.expect_batch(3)
    buffer.receive(0, group(0))
    assert buffer.take() is None
    [new] = buffer.refill()
    buffer.receive(new, group(new))
    assert outcomes(buffer.take()) == [(0, "stale"), (new, "used")]


def test_the_group_nearest_to_going_stale_is_used_first():
    buffer = started(version=2)
    buffer.receive(0, group(0, version=2))
    buffer.receive(1, group(1, version=0))
    assert outcomes(buffer.take()) == [(1, "used")]


def drop(buffer, count, scores=EQUAL, version=None):
    for _ in range(count):
        number = max(buffer.position().pending)
        buffer.receive(number, group(number, scores, version))
        assert buffer.take() is None
        buffer.refill()


@pytest.mark.parametrize(
    ("scores", "version", "cause"),
    [
        (EQUAL, 9, "no variance: 0 of 6 episodes succeeded, and the commonest stop was `done`"),
        ([1, 1], 9, "6 of 6 episodes succeeded"),
        (BROKEN, 9, "the episodes failed, the last with: desktop: lost"),
        (VARIED, 0, "served version 0 while the trainer had 9"),
    ],
)
def test_a_long_streak_of_useless_groups_is_reported_with_its_cause(scores, version, cause):
    buffer = started(version=9, patience=3)
    drop(buffer, 2, scores, version)
    with pytest.raises(Stalled, match=f"^3 groups in a row .*{cause}"):
        drop(buffer, 1, scores, version)
    assert buffer.refill() == []


def test_one_useful_group_ends_the_streak():
    buffer = started(groups=2, patience=3)
    drop(buffer, 2)
    buffer.receive(0, group(0))
    drop(buffer, 2)
    with pytest.raises(Stalled):
        drop(buffer, 1)


def test_a_stalled_job_can_be_tried_again():
    buffer = started(existing=10, patience=3)
    for number in range(10):
        buffer.receive(number, group(number, EQUAL))
    buffer.refill()
    drop(buffer, 2)
    with pytest.raises(Stalled):
        drop(buffer, 1)


@given(st.integers(1, 3), st.integers(0, 2), st.randoms(use_true_random=True))
def test_whatever_the_order_and_the_crashes_each_group_is_used_once_and_fresh(
    groups, staleness, random
):
    spec = RolloutSpec(groups=groups, staleness=staleness, patience=10**6)
    buffer, checkpoint, consumed, existing = GroupBuffer(spec, Position()), (Position(), []), [], 0
    ended, version = {}, 0
    for _ in range(10):
        buffer.expect_batch(version)
        while True:
            buffer.refill()
            existing = max(existing, buffer.position().next)
            if batch := buffer.take():
                break
            if pending := list(buffer.position().pending):
                number = random.choice(pending)
                scores = random.choice([VARIED, VARIED, EQUAL, BROKEN])
                buffer.receive(number, ended.setdefault(number, group(number, scores, version)))
        used = [each.group for each in batch if each.outcome == "used"]
        assert len(used) == groups
        assert all(g.has_variance for g in used)
        assert all(0 <= version - g.results[0].weight_version <= staleness for g in used)
        consumed, version = [*consumed, *(number for number, _ in outcomes(batch))], version + 1
        assert sorted(consumed) == list(filter(buffer.position().is_consumed, range(existing)))
        if random.random() < 0.5:
            checkpoint = Position.model_validate_json(buffer.position().to_bytes()), consumed
        elif random.random() < 0.5:
            position, consumed = checkpoint
            buffer, version = GroupBuffer(spec, position, existing), position.version + 1


def test_episodes_with_no_score_make_success_a_range():
    consumed = [ConsumedGroup(group(0), "used", 0), ConsumedGroup(group(1, BROKEN), "failed", 0)]
    figures = BatchMetrics.of(consumed, waited=0)
    assert (figures.success_rate, figures.success_rate_high) == (0.5, 0.75)


def test_metrics_count_the_dropped_groups_too():
    counts = {"step_count": 5, "executed_steps": 4, "cli_steps": 2, "failed_cli_steps": 1}
    consumed = [
        ConsumedGroup(group(0, **counts), "used", 2),
        ConsumedGroup(group(1, EQUAL, step_count=1), "equal", 0),
    ]
    assert BatchMetrics.of(consumed, waited=1.5).points() == {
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
    assert (
        "error_rate" not in BatchMetrics.of([ConsumedGroup(group(0), "used", 0)], waited=0).points()
    )


def test_each_pass_takes_every_task_once_in_an_order_that_the_seed_decides():
    def order(epoch, seed):
        return [task_of(number, 20, seed) for number in range(20 * epoch, 20 * epoch + 20)]

    assert sorted(order(0, 0)) == sorted(order(1, 0)) == list(range(20))
    assert order(0, 1) != order(0, 0) == order(0, 0) != order(1, 0)


@given(st.integers(0, 100), st.integers(0, 10**5))
def test_any_hundred_groups_keep_exactly_their_share(percent, start):
    assert sum(is_kept(number, percent / 100) for number in range(start, start + 100)) == percent
