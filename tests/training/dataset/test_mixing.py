from hypothesis import given
from hypothesis import strategies as st

from deskfarm.training.dataset.mixing import Kept, choose, quotas
from deskfarm.training.dataset.spec import DatasetSpec

KINDS = ("gui", "cli", "interleaved")


def for_each_kind(values):
    return st.fixed_dictionaries(dict.fromkeys(KINDS, values))


def test_the_default_mix_is_the_paper_s():
    counts = quotas(DatasetSpec().weights, dict.fromkeys(KINDS, 10_000), 5023)
    assert counts == {"gui": 870, "cli": 3155, "interleaved": 998}


def test_the_scarcest_kind_sets_the_size():
    assert quotas({"gui": 1, "cli": 3}, {"gui": 5, "cli": 100}) == {"gui": 5, "cli": 15}


def test_a_student_gets_no_kind_that_its_mode_forbids():
    assert list(DatasetSpec(agent={"mode": "cli"}).weights) == ["cli"]


@given(
    for_each_kind(st.floats(0.01, 100)),
    for_each_kind(st.integers(1, 500)),
    st.none() | st.integers(1, 500),
)
def test_counts_keep_the_ratios_and_never_exceed_what_there_is(weights, available, most):
    counts = quotas(weights, available, most)
    total = sum(counts.values())
    assert 1 <= total <= (most or total)
    for kind in KINDS:
        assert counts[kind] <= available[kind]
        assert abs(counts[kind] - total * weights[kind] / sum(weights.values())) <= 1


def test_the_choice_covers_tasks_first_and_follows_the_seed_alone():
    pool = [Kept(f"run/easy.{n}", "easy", place=n, rows=1, cli_rows=0) for n in range(20)]
    pool.append(Kept("run/hard.0", "hard", place=20, rows=1, cli_rows=0))
    assert {each.task_id for each in choose(pool, 2, seed=0)} == {"easy", "hard"}
    assert choose(pool, 5, seed=0) == choose(pool[::-1], 5, seed=0) != choose(pool, 5, seed=1)
