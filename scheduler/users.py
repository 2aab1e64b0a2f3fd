"""Finds the user whom a token stands for: a person, or a job's pod that acts for its owner."""

import hmac
import logging
from pathlib import Path

import yaml
from pydantic import Field, SecretStr, TypeAdapter, ValidationError

from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import Launch
from deskfarm.core.model import Model, digest_of
from deskfarm.core.names import Name
from deskfarm.core.settings import Settings
from deskfarm.ledger.jobs import JobHeartbeats
from deskfarm.protocol.runs import User
from deskfarm.store.base import Store
from deskfarm.store.jobs import StoredJob

log = logging.getLogger(__name__)


class _UserEntry(Model):
    token: SecretStr = Field(min_length=16)
    admin: bool = False


class Users:
    """The admin of `DESKFARM_TOKEN`, and the users of a file that may change while the farm
    runs.
    """

    def __init__(self, settings: Settings) -> None:
        if settings.token is None:
            raise BadInput("a scheduler needs DESKFARM_TOKEN")
        self._admin = {_hash(settings.token): User(name=settings.admin, admin=True)}
        self._path = settings.users
        self._stamp = self._file_stamp()
        self._others = _read_users(self._path) if self._path else {}

    def find(self, token: str) -> User | None:
        if self._path and (stamp := self._file_stamp()) != self._stamp:
            self._stamp = stamp
            try:
                self._others = _read_users(self._path)
            except BadInput as error:
                log.error("Keeping the users as they were: %s", error)
        # Looking up a hash takes a time that says nothing about the token.
        key = _hash(SecretStr(token))
        return self._admin.get(key) or self._others.get(key)

    def knows(self, name: str) -> bool:
        return any(user.name == name for user in (self._admin | self._others).values())

    def _file_stamp(self) -> tuple[int, int, int] | None:
        if self._path is None or not self._path.exists():
            return None
        status = self._path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size


def _read_users(path: Path) -> dict[str, User]:
    """No error quotes the file, since it holds tokens."""
    try:
        entries = TypeAdapter(dict[Name, _UserEntry]).validate_python(
            yaml.safe_load(path.read_bytes()) or {}
        )
    except OSError as error:
        raise BadInput(f"DESKFARM_USERS: {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise BadInput(f"{path}{f':{mark.line + 1}' if mark else ''} is not valid YAML") from None
    except ValidationError as error:
        finding = error.errors()[0]
        where = ".".join(map(str, finding["loc"])) or "write NAME: {token: ...} for each user"
        raise BadInput(f"{path}: {where}: {finding['msg']}") from None
    users: dict[str, User] = {}
    for name, entry in entries.items():
        first = users.setdefault(_hash(entry.token), User(name=name, admin=entry.admin))
        if first.name != name:
            raise BadInput(f"{path}: {first.name} and {name} have the same token")
    return users


def _hash(token: SecretStr) -> str:
    return digest_of(token.get_secret_value().strip().encode())


def token_for(job: str, launch: Launch, settings: Settings) -> str:
    return _signed(f"job/{job}/{launch.id}", settings)


class JobTokens:
    """A job's token stands for the job's owner, never as an admin, until the job ends.

    It is signed with the scheduler's own token, so it is stored only in the pods' Secret.
    """

    def __init__(
        self, settings: Settings, store: Store, heartbeats: JobHeartbeats, users: Users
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
        is_shutting_down = record.holder and self._heartbeats.lapses_in(name, record.holder.id)
        if (record.is_active or is_shutting_down) and self._users.knows(record.owner):
            return User(name=record.owner, job=name)
        return None


def _signed(claim: str, settings: Settings) -> str:
    assert settings.token, "a scheduler does not start without one"
    key = settings.token.get_secret_value().encode()
    return f"{claim}/{hmac.digest(key, claim.encode(), 'sha256').hex()}"
