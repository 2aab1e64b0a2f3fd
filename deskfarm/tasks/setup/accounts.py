"""The operator's Google account and proxies. Only the worker uses them, never a task's code."""

from pathlib import Path

import yaml
from pydantic import Field, SecretStr, ValidationError

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model
from deskfarm.core.settings import Settings


class GoogleAccount(Model):
    email: str
    password: SecretStr
    client_id: str
    client_secret: SecretStr
    refresh_token: SecretStr
    """The refresh token of an OAuth grant to the account's Drive."""


class Proxy(Model):
    """An HTTP proxy."""

    host: str = Field(min_length=1)
    port: int = Field(ge=1, le=65535)
    username: str = ""
    password: SecretStr = SecretStr("")


class Accounts(Model):
    google: GoogleAccount | None = None
    proxies: list[Proxy] = Field(default_factory=list)
    direct: bool = False
    """Sites accept the farm's own address, so tasks that ask for a proxy may do without."""


def read_accounts(settings: Settings) -> Accounts:
    """Read at each use, so that a changed Secret needs no restart. No error quotes a value."""
    if (path := settings.accounts) is None:
        return Accounts()
    try:
        # As plain text, or a password such as 0123 would be taken for a number.
        return Accounts.model_validate(yaml.load(path.read_bytes(), yaml.BaseLoader) or {})
    except OSError as error:
        raise _bad_accounts(path, f"cannot be read: {error.strerror}") from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise _bad_accounts(path, f"is not YAML{where}") from None
    except ValidationError as error:
        finding = error.errors()[0]
        key = ".".join(map(str, finding["loc"])) or "its top"
        raise _bad_accounts(path, f"is wrong at {key}: {finding['msg']}") from None


def _bad_accounts(path: Path, problem: str) -> BadInput:
    return BadInput(f"DESKFARM_ACCOUNTS: {path} {problem}")
