"""Groups a judge's sentences by the words that they share. It needs no model."""

import re
from collections import defaultdict
from collections.abc import Iterable
from math import sqrt

from deskfarm.core.model import Model
from deskfarm.core.records import Explanation

LIKENESS = 0.6
"""The least cosine between the words of a sentence and those of the first in its group."""

_FILLERS = frozenset(
    "a about after agent an and any are as at be because been before but by did do does for from "  # noqa: SIM905
    "had has have he in instead into is it its model of on or s she so than that the their them "
    "then they this to was were when which while with".split()
)
_NEGATIONS = frozenset({"never", "no", "not", "t", "without", "failed", "forgot"})
_CANDIDATES = 50
"""For each word, how many groups a sentence is compared with. This keeps the time linear."""


class SentenceGroup(Model):
    sentence: str
    """The commonest of its sentences."""
    models: list[str]
    """The judges that wrote them."""
    explanations: list[Explanation]


def group_alike(explanations: Iterable[Explanation]) -> list[SentenceGroup]:
    """The largest group first. The order of `explanations` makes no difference."""
    by_sentence = defaultdict[str, list[Explanation]](list)
    for explanation in explanations:
        by_sentence[explanation.sentence].append(explanation)
    words: dict[str, frozenset[str]] = {}
    members: dict[str, list[Explanation]] = {}
    led_with = defaultdict[str, list[str]](list)
    for sentence in sorted(by_sentence, key=lambda each: (-len(by_sentence[each]), each)):
        own = words[sentence] = _words_of(sentence)
        near = {leader for word in own for leader in led_with[word][:_CANDIDATES]}
        likeness = {
            leader: len(own & words[leader]) / sqrt(len(own) * len(words[leader]))
            for leader in sorted(near)
            if ("not" in own) == ("not" in words[leader])
        }
        leader = max(likeness, key=likeness.__getitem__, default=sentence)
        if likeness.get(leader, 0) < LIKENESS:
            leader, members[sentence] = sentence, []
            for word in own:
                led_with[word].append(sentence)
        members[leader] += by_sentence[sentence]
    groups = (
        SentenceGroup(
            sentence=leader,
            models=sorted({each.model for each in alike}),
            explanations=sorted(alike, key=lambda each: each.episode),
        )
        for leader, alike in members.items()
    )
    return sorted(groups, key=lambda group: (-len(group.explanations), group.sentence))


def _words_of(sentence: str) -> frozenset[str]:
    """Endings are dropped, so that `saved` meets `saving`. Numbers tell episodes apart, and go."""
    found = re.findall(r"[^\W\d_]+", sentence.casefold())
    return frozenset(
        "not" if word in _NEGATIONS else re.sub(r"(?<=\w{3})(ing|ed|es|e|s)$", "", word)
        for word in found
        if word not in _FILLERS
    )
