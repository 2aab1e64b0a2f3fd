"""The ledger's side of a leased desktop: an inbox for the client's steps and their responses."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ConfigDict, Field, Json

from deskfarm.core.model import Model
from deskfarm.ledger.scripts import Scripts, reachable
from deskfarm.protocol.leased_desktops import DesktopStatus, Query, StepRequest, StepResponse

_ANSWER_SECONDS = 30


class Answer(Model):
    """What an attempt found for a `Query`. With neither field, there is no such thing."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    data: bytes | None = None
    error: str | None = None


class InboxState(Model):
    """An inbox at one moment, with what the ledger then said of its episode.

    An alias is the name of a field in Redis, which old and new workers share during an upgrade.
    """

    cursor: str = "0-0"
    """The position in the inbox's stream of changes, after which `Inbox.wait` waits."""
    owner: str | None = None
    """None if there is no inbox: none was opened, or Redis has lost it."""
    idle_timeout: float = Field(0, alias="patience")
    idle_seconds: float = 0
    """The time since the owner's last request."""
    is_released: bool = Field(False, alias="given_back")
    request: Json[StepRequest] | None = Field(None, alias="move")
    requested_step: int = Field(0, alias="sent")
    queries: dict[str, Json[Query]] = Field(default_factory=dict)
    """The queries that have no answer yet, by id."""

    attempt: str | None = None
    """The attempt whose desktop the client has been shown."""
    response: Json[StepResponse] | None = Field(None, alias="sight")
    responded_step: int = Field(0, alias="shown")
    is_finished: bool = Field(False, alias="is_over")
    """The attempt takes no more steps, and its result will follow soon."""

    episode_state: str | None = None
    """None if the ledger does not know the run."""
    holder: str | None = None
    """The attempt that has the episode's lease."""
    waiting: str | None = None

    @property
    def status(self) -> DesktopStatus:
        if self.episode_state in (None, "scored", "failed", "cancelled"):
            return "ended"
        is_held = self.episode_state in ("running", "sealed")
        if self.owner is None:
            return "busy" if is_held else "ended"
        if self.attempt is None:
            return "starting"
        if not is_held or self.holder != self.attempt:
            return "ended"
        is_stepping = self.requested_step > self.responded_step
        return "busy" if is_stepping or self.is_finished or self.is_released else "ready"


def glance(scripts: Scripts, tickets: Sequence[str], user: str) -> list[InboxState]:
    """Read many inboxes at once, as `Inbox.read` does, but without their steps and queries."""
    return [InboxState(**each) for each in scripts.call("inbox_glance", tickets=tickets, user=user)]


@dataclass(frozen=True)
class Inbox:
    scripts: Scripts
    ticket: str

    def read(self, user: str | None = None) -> InboxState:
        """Read the inbox. A read by its owner, as `user`, resets the idle time-out."""
        return InboxState(**self.scripts.call("inbox_read", ticket=self.ticket, user=user))

    def wait(self, since: InboxState, seconds: float) -> None:
        """Wait until the inbox changes. A change to its episode in the ledger does not end the
        wait.
        """
        block = max(1, round(seconds * 1000))
        with reachable():
            self.scripts.redis.xread({f"df:bell:{self.ticket}": since.cursor}, block=block)

    # The client's side.

    def open(self, owner: str, idle_timeout: float) -> None:
        self.scripts.call("inbox_open", ticket=self.ticket, owner=owner, idle_timeout=idle_timeout)

    def send(self, request: StepRequest) -> bool:
        """Post a step. False if it is not the next step, or another request has taken that step."""
        fields = {"step": request.step, "request": request.model_dump_json(exclude_none=True)}
        return bool(self.scripts.call("inbox_send", ticket=self.ticket, **fields))

    def release(self) -> None:
        self.scripts.call("inbox_release", ticket=self.ticket)

    def post_query(self, query_id: str, query: Query) -> None:
        self._put(**{f"query:{query_id}": query.model_dump_json()})

    def take_answer(self, query_id: str) -> Answer | None:
        """Withdraw a query, and return its answer if it has one."""
        self.scripts.call("inbox_drop_query", ticket=self.ticket, query=query_id)
        key = self._answer_key(query_id)
        # Ubuntu 22.04 has Redis 6.0, which lacks GETDEL.
        with reachable(), self.scripts.redis.pipeline() as both:
            both.get(key)
            both.delete(key)
            text, _ = both.execute()
        return Answer.model_validate_json(str(text)) if text else None

    # The attempt's side.

    def respond(self, attempt: str, response: StepResponse) -> None:
        self._put(attempt, attempt=attempt, shown=response.step, sight=response.model_dump_json())

    def answer(self, query_id: str, answer: Answer) -> None:
        """An answer is part of no step, and so stays out of the store."""
        with reachable():
            key = self._answer_key(query_id)
            self.scripts.redis.set(key, answer.to_bytes(), ex=_ANSWER_SECONDS)
        self.scripts.call("inbox_drop_query", ticket=self.ticket, query=query_id)

    def finish(self, attempt: str) -> None:
        self._put(attempt, is_over=1)

    def _answer_key(self, query_id: str) -> str:
        return f"df:answer:{self.ticket}:{query_id}"

    def _put(self, by: str | None = None, /, **fields: str | int) -> None:
        self.scripts.call("inbox_put", ticket=self.ticket, attempt=by, fields=fields)
