"""Tells a file whose rows are whole episodes from one that has a row for each step."""

from array import array
from contextlib import suppress

import numpy as np

from deskfarm.agents.actions import name_of
from deskfarm.agents.replies import parse_reply
from deskfarm.core.errors import Unparseable
from deskfarm.training.chats.rows import Message, Row


class EpisodeCounter:
    """A whole episode ends the task, and no other row ends with its previous reply.

    Most of the rows that have several replies must be so, since steps may have been filtered out or
    sampled. Only the replies' hashes are kept.
    """

    def __init__(self) -> None:
        self._last_replies = array("q")
        self._replies_before_endings = array("q")
        self._longer_rows = 0

    def add(self, row: Row) -> None:
        replies = [turn for turn in row.turns if turn.role == "assistant"]
        self._last_replies.extend(map(_hash, replies[-1:]))
        if len(replies) > 1:
            self._longer_rows += 1
            if _ends_the_task(replies[-1]):
                self._replies_before_endings.append(_hash(replies[-2]))

    def whole_episodes(self) -> int:
        """How many rows are whole episodes, or 0 if the file has a row for each step."""
        whole = int(np.isin(self._replies_before_endings, self._last_replies, invert=True).sum())
        return whole if 2 * whole > self._longer_rows else 0


def _hash(reply: Message) -> int:
    return hash(f"{reply.text}{reply.tool_calls}")


def _ends_the_task(reply: Message) -> bool:
    calls = [call.get("function", call) for call in reply.tool_calls or ()]
    given = [each.get("arguments") for each in calls if isinstance(each, dict)]
    actions = [each.get("action") for each in given if isinstance(each, dict)]
    with suppress(Unparseable):
        actions += map(name_of, parse_reply(reply.text).calls)
    return any(action in ("terminate", "answer") for action in actions)
