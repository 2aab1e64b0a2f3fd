"""The ledger between people and running episodes: approvals, moves, and live steps."""

from deskfarm.core.permissions import Decision
from deskfarm.core.records import Attempt
from deskfarm.ledger.inbox import Inbox
from deskfarm.ledger.leases import Lease
from deskfarm.ledger.scripts import Scripts, reachable
from deskfarm.protocol.runs import Ask

WATCH_SECONDS = 10


class LiveLedger:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    def ask(self, lease: Lease, ask: Ask) -> None:
        """It stays open until it is decided, or its attempt ends."""
        fields = {"id": ask.id, "json": ask.model_dump_json()}
        self._scripts.call("ask", ticket=lease.ticket, attempt=lease.attempt, ask=fields)

    def asks(self, run: str | None = None) -> list[Ask]:
        asks = map(Ask.model_validate_json, self._scripts.call("asks", run=run))
        return sorted(asks, key=lambda ask: ask.since)

    def decide(self, ask: Ask, decision: Decision | None = None) -> Decision | None:
        """The decision that stands, which is the first. With none to give, only look."""
        text = decision and decision.model_dump_json()
        reply = self._scripts.call("decide", run=ask.run, id=ask.episode, ask=ask.id, decision=text)
        return None if reply is None else Decision.model_validate_json(reply)

    def inbox(self, run: str, episode: str) -> Inbox:
        return Inbox(self._scripts, f"{run}/{episode}")

    def publish(self, attempt: Attempt) -> None:
        with reachable():
            self._scripts.redis.set(f"df:live:{attempt.id}", attempt.to_bytes(), ex=WATCH_SECONDS)

    def watch(self, run: str, episode: str) -> Attempt | None:
        """The attempt under way, from the heartbeat after the first call on."""
        attempt = self._scripts.call("watch", run=run, id=episode, seconds=WATCH_SECONDS)
        with reachable():
            text = self._scripts.redis.get(f"df:live:{attempt}") if attempt else None
        return Attempt.model_validate_json(str(text)) if text else None
