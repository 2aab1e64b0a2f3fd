"""The inbox of a leased desktop's episode: its client's moves go in, and its sights come out."""

import base64
from dataclasses import dataclass

from pydantic import Json

from deskfarm.core.model import Model
from deskfarm.ledger.scripts import Scripts, reachable
from deskfarm.protocol.leases import Phase, StepRequest, StepResponse

_SCREEN_SECONDS = 30


class InboxState(Model):
    """An inbox at one moment, with what the ledger then said of its episode."""

    mark: str
    """Wait for a change after this."""
    owner: str | None = None
    """None if there is no inbox: none was opened, or Redis has lost it."""
    patience: float = 0
    silence: float = 0
    """Seconds since its owner was last heard from."""
    given_back: bool = False
    sent: int = 0
    """The step that `move` is for."""
    move: Json[StepRequest] | None = None
    wants_screen: bool = False

    attempt: str | None = None
    """The one whose desktop the client has been shown."""
    shown: int = 0
    """The step that `sight` comes after."""
    sight: Json[StepResponse] | None = None
    is_over: bool = False
    """That attempt takes no more moves, and its result is near."""

    state: str | None = None
    """None if the ledger does not know the run."""
    holder: str | None = None
    waiting: str | None = None

    @property
    def phase(self) -> Phase:
        if self.state in (None, "scored", "failed", "cancelled"):
            return "ended"
        is_held = self.state in ("running", "sealed")
        if self.owner is None:
            return "busy" if is_held else "ended"
        if self.attempt is None:
            return "starting"
        if not is_held or self.holder != self.attempt:
            return "ended"
        return "busy" if self.is_over or self.given_back or self.sent > self.shown else "ready"


@dataclass(frozen=True)
class Inbox:
    scripts: Scripts
    ticket: str

    def read(self, user: str | None = None) -> InboxState:
        """If `user` owns it, that counts as a sign of life."""
        return InboxState(**self.scripts.call("inbox_read", ticket=self.ticket, user=user))

    def wait(self, since: InboxState, seconds: float) -> None:
        """Until the inbox changes. A change of its episode in the ledger wakes nobody."""
        block = max(1, round(seconds * 1000))
        with reachable():
            self.scripts.redis.xread({f"df:bell:{self.ticket}": since.mark}, block=block)

    # The client's side.

    def open(self, owner: str, patience: float) -> None:
        self.scripts.call("inbox_open", ticket=self.ticket, owner=owner, patience=patience)

    def send(self, move: StepRequest) -> bool:
        """False if it is not for the next step, or another move has taken that."""
        fields = {"step": move.step, "move": move.model_dump_json()}
        return bool(self.scripts.call("inbox_send", ticket=self.ticket, **fields))

    def give_back(self) -> None:
        self._put(given_back=1)

    def ask_for_screen(self) -> None:
        self._put(wants_screen=1)

    def screen(self) -> bytes | None:
        with reachable():
            text = self.scripts.redis.get(f"df:screen:{self.ticket}")
        return base64.b64decode(str(text)) if text else None

    # The attempt's side.

    def show(self, attempt: str, sight: StepResponse) -> None:
        self._put(attempt, attempt=attempt, shown=sight.step, sight=sight.model_dump_json())

    def show_screen(self, attempt: str, png: bytes) -> None:
        """It is part of no step, so it stays out of the store."""
        with reachable():
            key = f"df:screen:{self.ticket}"
            self.scripts.redis.set(key, base64.b64encode(png), ex=_SCREEN_SECONDS)
        self._put(attempt, wants_screen=0)

    def finish(self, attempt: str) -> None:
        self._put(attempt, is_over=1)

    def _put(self, by: str | None = None, /, **fields: str | int) -> None:
        self.scripts.call("inbox_put", ticket=self.ticket, attempt=by, fields=fields)
