import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.training.learner.packing import pack

BATCHES = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8).map(np.array), max_size=12)
BREAK_EVEN = st.none() | st.floats(1, 1000)


def lengths(texts, budget, break_even):
    sequences = {n: np.array(list(text.encode())) for n, text in enumerate(texts)}
    return [[row.length for row in rows] for rows in pack(sequences, budget, break_even)]


@given(BATCHES, st.integers(1, 40), BREAK_EVEN)
def test_each_token_sees_exactly_its_own_past(batch, budget, break_even):
    rows = [row for rows in pack(dict(enumerate(batch)), budget, break_even) for row in rows]
    assert sorted(number for row in rows for number in row.paths) == list(range(len(batch)))
    for row in rows:
        tokens, reach = np.full(row.length, -1), row.reach()
        for number, path in row.paths.items():
            tokens[path] = batch[number]
        for number, path in row.paths.items():
            for count, place in enumerate(path, 1):
                seen = [
                    key for key in range(place + 1) if reach[key] >= place or not row.is_branched
                ]
                assert list(tokens[seen]) == list(batch[number][:count])


@given(BATCHES, st.integers(1, 40), BREAK_EVEN)
def test_only_one_long_sequence_passes_the_budget(batch, budget, break_even):
    for rows in pack(dict(enumerate(batch)), budget, break_even):
        assert rows[0].length == max(row.length for row in rows)
        assert {row.is_branched for row in rows} == {rows[0].is_branched and bool(break_even)}
        if len(rows) * rows[0].length > budget:
            assert len(rows) == 1 and not rows[0].is_branched


def test_an_episodes_steps_take_one_row_even_in_a_recurrent_model():
    assert lengths(["task", "task, 1", "task, 1, 2", "task, 1"], 100, None) == [[10]]


def test_a_common_prompt_stands_once_unless_a_mask_would_cost_more():
    texts = ["a long prompt: yes", "a long prompt: no!"]
    assert lengths(texts, 100, 1000) == [[21]]
    assert lengths(texts, 100, 10) == lengths(texts, 100, None) == [[18, 18]]


def test_a_short_sequence_is_not_padded_to_a_long_one():
    assert lengths(["a" * 40, "b" * 39, "c" * 5], 1000, None) == [[40, 39], [5]]
