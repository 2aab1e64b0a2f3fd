import math

import pytest

from deskfarm.protocol.probes import ProbeReply
from deskfarm.training.logprob_gaps import Gap, Scored, default_tolerance, explain, is_stale


def scored(theirs, ours, *, has_image=False):
    reply = ProbeReply(prompt_token_ids=[1], token_ids=[2] * len(theirs), logprobs=theirs)
    return Scored(reply, has_image, ours)


def explained(*gaps, has_agreed=False, temperature=1):
    replicas = [Gap(f"replica-{number}", *gap) for number, gap in enumerate(gaps)]
    return explain(
        replicas, default_tolerance(temperature), has_agreed=has_agreed, temperature=temperature
    )


def test_a_gap_is_a_mean_over_tokens_in_which_errors_do_not_cancel():
    replies = [scored([-1, -2, -3], [-2, -1, -3]), scored([-1], [-1]), scored([-9], None)]
    assert Gap.of("a", replies) == Gap("a", 0.5, None)
    assert Gap.of("a", [*replies, scored([-1], [-3], has_image=True)]).widest == 2


@pytest.mark.parametrize("ours", [None, [math.nan]])
def test_what_cannot_be_compared_never_passes_for_agreement(ours):
    assert explained((Gap.of("a", [scored([-1], ours)]).text, None))


def test_rounding_passes_and_more_of_it_at_a_low_temperature():
    assert explained((0.05, 0.08), (0.01, None)) is None
    assert explained((0.2, 0.2), temperature=0.5) is None


@pytest.mark.parametrize(
    ("gaps", "options", "cause"),
    [
        ([(0.02, 0.02), (0.9, 0.9)], {}, "at replica-1 they differ by 0.900"),
        ([(0.02, 0.02), (0.9, 0.9)], {}, "1 of the 2 replicas agree"),
        ([(0.02, 0.5)], {}, "--mm-processor-kwargs"),
        ([(0.02, 0.5)], {"has_agreed": True}, "loaded the vision layers wrongly"),
        ([(0.5, None)], {"has_agreed": True}, "kept old weights, or loaded these wrongly"),
        ([(0.5, 0.5)], {}, "another model than policy.model"),
        ([(0.5, 0.5)], {"temperature": 1.2}, "--logprobs-mode=processed_logprobs"),
    ],
)
def test_the_cause_follows_from_what_was_seen(gaps, options, cause):
    assert cause in explained(*gaps, **options)


@pytest.mark.parametrize(
    ("theirs", "ours", "expected"), [(-1, -1.05, True), (-1.001, -1.05, False), (-1, -1.001, False)]
)
def test_weights_are_stale_if_only_the_trainer_moved(theirs, ours, expected):
    assert is_stale([scored([-1], [-1])], [scored([theirs], [ours])], 0.12) == expected
