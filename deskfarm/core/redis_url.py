"""The address of the farm's Redis, written so that the ledger and Celery read it alike."""

from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import AfterValidator, SecretStr

_CHECKS = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}
"""Celery checks no certificate unless it is told to, and redis-py before 6 no host name."""
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


def _checking_certificates(secret: SecretStr) -> SecretStr:
    """No error quotes the URL, which holds a password."""
    parts = urlsplit(secret.get_secret_value())
    if parts.scheme not in ("redis", "rediss", "unix"):
        raise ValueError("it must start with redis://, rediss:// or unix://")
    if parts.scheme != "rediss":
        return secret
    options = _CHECKS | dict(parse_qsl(parts.query))
    # Celery's manual writes CERT_REQUIRED, which redis-py does not take.
    options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")
    if any(options[name].lower() != value for name, value in _CHECKS.items()):
        raise ValueError(
            "rediss:// always checks the server's certificate and name: remove ssl_cert_reqs and "
            "ssl_check_hostname, and name a private CA with ?ssl_ca_certs=FILE"
        )
    for name in _FILES:
        if name in options and not Path(options[name]).is_file():
            raise ValueError(f"{name}: there is no file {options[name]}")
    return SecretStr(parts._replace(query=urlencode(options, safe="/")).geturl())


RedisUrl = Annotated[SecretStr, AfterValidator(_checking_certificates)]
