"""Who a token belongs to."""

import logging
from pathlib import Path

import yaml
from pydantic import Field, SecretStr, TypeAdapter, ValidationError

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model, digest_of
from deskfarm.core.names import Name
from deskfarm.core.settings import Settings
from deskfarm.protocol.runs import User

log = logging.getLogger(__name__)


class _Entry(Model):
    token: SecretStr = Field(min_length=16)
    admin: bool = False


class Users:
    """The admin of `DESKFARM_TOKEN`, and those in a file that may be edited while the farm runs."""

    def __init__(self, settings: Settings) -> None:
        if settings.token is None:
            raise BadInput("a scheduler needs DESKFARM_TOKEN")
        self._admin = {_hash(settings.token): User(name=settings.admin, admin=True)}
        self._path = settings.users
        self._stamp = self._file_stamp()
        self._others = _read(self._path) if self._path else {}

    def find(self, token: str) -> User | None:
        if self._path and (stamp := self._file_stamp()) != self._stamp:
            self._stamp = stamp
            try:
                self._others = _read(self._path)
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


def _read(path: Path) -> dict[str, User]:
    """No error quotes the file, since it holds tokens."""
    try:
        entries = TypeAdapter(dict[Name, _Entry]).validate_python(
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
