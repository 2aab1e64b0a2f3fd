from hypothesis import given
from hypothesis import strategies as st

from deskfarm.analysis.sentences import group_alike
from deskfarm.core.records import Explanation

# Model-written, and model-labelled by their kind of mistake.
KINDS = [
    [
        "The agent never saved the spreadsheet.",
        "The agent did not save the spreadsheet before finishing.",
        "The agent finished without saving the spreadsheet.",
        "the agent didn't save the spreadsheet!",
    ],
    ["The agent saved the spreadsheet in the wrong format."],
    [
        "The agent kept clicking a disabled button.",
        "The agent clicked the same disabled button 12 times.",
    ],
    ["The agent edited the wrong column.", "The agent edited the wrong column of the table."],
    ["The agent deleted the wrong file."],
    ["代理没有保存文件。"],
    ["…"],
]


def written(sentences):
    return [Explanation(episode=f"a.{n}", model="m", sentence=s) for n, s in enumerate(sentences)]


def test_rewordings_are_grouped_and_other_mistakes_are_not():
    groups = group_alike(written(sentence for kind in KINDS for sentence in kind))
    found = [{each.sentence for each in group.explanations} for group in groups]
    assert sorted(map(sorted, found)) == sorted(map(sorted, KINDS))
    assert [len(group.explanations) for group in groups] == [4, 2, 2, 1, 1, 1, 1]


def test_a_sentence_is_not_grouped_with_its_denial():
    pair = ["The agent saved the report as PDF.", "The agent never saved the report as PDF."]
    assert len(group_alike(written(pair))) == 2


def test_the_commonest_sentence_stands_for_its_group():
    first, second = KINDS[2]
    [group] = group_alike(written([first, second, second]))
    assert group.sentence == second


@given(st.lists(st.sampled_from([each for kind in KINDS for each in kind])), st.randoms())
def test_no_episode_is_lost_and_the_order_makes_no_difference(sentences, chance):
    groups = group_alike(explanations := written(sentences))
    assert sum(len(group.explanations) for group in groups) == len(sentences)
    chance.shuffle(explanations)
    assert group_alike(explanations) == groups
