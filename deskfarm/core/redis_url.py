"""The address of the farm's Redis, written so that the ledger and Celery read it alike.

No error here quotes the URL, which may hold a password.
"""

import re
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

_CHECKS = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}
"""Celery checks no certificate unless it is told to, and redis-py before 6 no host name."""
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_MALFORMED = (
    "it must read redis://[USER@]HOST[:PORT][/DATABASE]. If it holds a password with characters "
    "such as / ? # [ or %, take that out and give it, just as it is, in DESKFARM_REDIS_PASSWORD"
)


def with_password(url: str, password: str | None) -> str:
    """Check `url`, and return it with its own password or the given one, percent-encoded."""
    if not url.strip().lower().startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("it must start with redis://, rediss:// or unix://")
    try:
        parts = _split(url.strip())
        own = unquote(parts.password or "", errors="strict")
    except ValueError:
        raise ValueError(_MALFORMED) from None
    if own and password and own != password:
        raise ValueError("its password differs from DESKFARM_REDIS_PASSWORD: give only one of them")
    # Even what a URL allows is encoded, since Celery takes a `;` for the start of a second URL.
    login = quote(unquote(parts.username or ""), safe="")
    if password := password or own:
        login += ":" + quote(password, safe="")
    place = parts.netloc.rpartition("@")[2] + parts.path
    query = _checking_certificates(parts.query) if parts.scheme == "rediss" else parts.query
    return f"{parts.scheme}://{login}{'@' if login else ''}{place}{'?' if query else ''}{query}"


def without_password(url: str) -> str:
    """For messages: the host and port, or the socket."""
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] or parts.path


def _split(url: str) -> SplitResult:
    """A `/`, `?` or `#` in a password ends the host's part early, and leaves the `@` after it."""
    parts = urlsplit(url)
    if parts.scheme == "unix":
        is_whole = not parts.netloc.rpartition("@")[2]
    else:
        is_whole = parts.port != 0 and bool(re.fullmatch(r"/?\d*/?", parts.path))
    options = parse_qsl(parts.query, keep_blank_values=True)
    stray = [name for name, value in options if "@" in name + value and name not in _FILES]
    if not is_whole or stray or "password" in dict(options) or re.search(r"[#\t\r\n]", url):
        raise ValueError
    return parts


def _checking_certificates(query: str) -> str:
    options = _CHECKS | dict(parse_qsl(query))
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
    return urlencode(options, safe="/")
