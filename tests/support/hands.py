"""Ends a farm's episodes by hand, for tests of the scheduler that need no desktop."""

from deskfarm.analysis.diagnosis import diagnosed
from deskfarm.core.references import AttemptId
from deskfarm.store.attempt_blobs import AttemptBlobs
from tests.support.desktops import eventually


def claim(farm, run):
    leases = farm.services.leases
    [ticket] = eventually(lambda: farm.services.ledger.offer(run, 1, leases.seconds))
    return leases.claim(ticket)


def end(farm, run, status="scored", **fields):
    """Commit the run's next episode, as a worker would."""
    held = claim(farm, run)
    fields = {"score": 1} | fields if status == "scored" else {"error": "desktop: lost"} | fields
    result = diagnosed(held.group.result(held.lease.episode, status, **fields), [])
    assert farm.services.leases.commit(held.lease, result)
    return result


def store_attempt(store, run, episode, attempt):
    """For a record whose blobs are shared, or that has none."""
    AttemptBlobs(store, AttemptId(run, episode, attempt.id)).store(attempt)
