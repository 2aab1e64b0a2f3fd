"""What a result adds to a slip rate, in reports and in metrics alike."""

from typing import NamedTuple

from deskfarm.core.records import Result


class SlipCounts(NamedTuple):
    """The rate is `slips` over `steps`."""

    slips: int = 0
    steps: int = 0


def slips_of(result: Result) -> int:
    """A result that was stored before slips were counted tells of its one slip by how it ended."""
    return result.slips or int(result.stop_reason == "unparseable" and result.step_count > 0)


def slip_counts(result: Result) -> SlipCounts:
    """As in a report's main figures, which cover only whole episodes that were scored."""
    if result.status != "scored" or result.branch:
        return SlipCounts()
    return SlipCounts(slips=slips_of(result), steps=result.step_count)
