"""The token of a job's pods. It stands for the job's owner, never as an admin, until the job ends.

It is signed with the scheduler's own token, so it is stored nowhere but in the pods' Secret.
"""

import hmac

from deskfarm.core.jobs import Launch
from deskfarm.core.settings import Settings
from deskfarm.ledger.jobs import Heartbeats
from deskfarm.protocol.runs import User
from deskfarm.scheduler.users import Users
from deskfarm.store.base import Store
from deskfarm.store.jobs import StoredJob


def token_for(job: str, launch: Launch, settings: Settings) -> str:
    return _signed(f"job/{job}/{launch.id}", settings)


class JobTokens:
    def __init__(
        self, settings: Settings, store: Store, heartbeats: Heartbeats, users: Users
    ) -> None:
        self._settings = settings
        self._store = store
        self._heartbeats = heartbeats
        self._users = users

    def find(self, token: str) -> User | None:
        claim = token.rpartition("/")[0]
        if not hmac.compare_digest(token.encode(), _signed(claim, self._settings).encode()):
            return None
        _, name, launch = claim.split("/")
        job = StoredJob(self._store, name)
        record = job.record() if job.exists() else None
        if not record or not record.launch or record.launch.id != launch:
            return None
        is_winding_up = record.holder and self._heartbeats.lapses_in(name, record.holder.id)
        if (record.is_active or is_winding_up) and self._users.knows(record.owner):
            return User(name=record.owner, job=name)
        return None


def _signed(claim: str, settings: Settings) -> str:
    assert settings.token, "a scheduler does not start without one"
    key = settings.token.get_secret_value().encode()
    return f"{claim}/{hmac.digest(key, claim.encode(), 'sha256').hex()}"
