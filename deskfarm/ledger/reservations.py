"""Which queued episodes a worker sets up ahead of need. Losing a reservation costs only time."""

from collections.abc import Sequence
from dataclasses import dataclass

from deskfarm.core.records import Group
from deskfarm.core.spec import RunSpec
from deskfarm.ledger.scripts import Scripts


@dataclass(frozen=True)
class Reservation:
    run: str
    episode: str
    spec: RunSpec
    group: Group

    @property
    def ticket(self) -> str:
        return f"{self.run}/{self.episode}"


class Reservations:
    """One worker's."""

    def __init__(self, scripts: Scripts, worker: str, lease_seconds: float) -> None:
        self._scripts = scripts
        self._worker = worker
        self._lease_seconds = lease_seconds

    def reserve(self, run: str, count: int) -> list[Reservation]:
        """The first episodes in the run's queue that no worker has reserved."""
        return [
            Reservation(
                run=run,
                episode=each["id"],
                spec=RunSpec.model_validate_json(each["spec"]),
                group=Group.model_validate_json(each["group"]),
            )
            for each in self._scripts.call("reserve", run=run, count=count, worker=self._worker)
        ]

    def still_waiting(self, tickets: Sequence[str]) -> set[str]:
        """Those that this worker has reserved, and that have neither started nor been cancelled."""
        return set(self._scripts.call("reserved", tickets=tickets, worker=self._worker))

    def exchange(self, ticket: str, episodes: Sequence[str], patience: float) -> str:
        """The ticket to claim: one of `episodes`, if another worker has reserved the offered one.

        That one goes back to the head of the queue. It is passed over for at most `patience`
        seconds from its reservation, since its worker may be busy or dead.
        """
        episode = self._scripts.call(
            "exchange",
            ticket=ticket,
            ids=episodes,
            patience=patience,
            worker=self._worker,
            seconds=self._lease_seconds,
        )
        return f"{ticket.partition('/')[0]}/{episode}" if episode else ticket
