"""Files that tasks fetch from the web: read from the operator's folder, or cached once."""

import posixpath
import re
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx

from deskfarm.core import limits
from deskfarm.core.addresses import ANY
from deskfarm.core.errors import DeskfarmError
from deskfarm.core.model import digest_of
from deskfarm.core.settings import Settings
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import AddressRefused, Egress
from deskfarm.runtime.files import atomic_write, locked
from deskfarm.store.asset_cache import AssetCache

_SECONDS = 900
_SILENCE_SECONDS = 60
_TASK_FOLDER = re.compile(
    r"/(?P<osworld>[^/]+/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})/"
    r"|/resolve/[^/]+/(?P<osworld_v2>task_[0-9]+)/"
)
"""OSWorld's tasks for Ubuntu and for Windows share ids, so the folder above the id counts too."""
_SAME_FILE = ("", "download=true")
"""Queries that choose no other file."""


class DownloadFailed(DeskfarmError):
    """The message names the URL and the fix."""


def offline_names(url: str) -> list[str]:
    """Where a URL's file may lie in a folder, the longest name first.

    The first is the whole URL. Its start may be left out only down to a folder that is named for
    one task, because any shorter name could be that of another task's file.
    """
    try:
        parts = urlsplit(url)
        host = ":".join(str(part) for part in (parts.hostname, parts.port) if part)
    except ValueError:
        return []
    path = posixpath.normpath("/" + unquote(parts.path).lstrip("/"))
    if parts.query not in _SAME_FILE:
        path += "?" + parts.query.replace("/", "%2F")
    segments = [host, *filter(None, path.split("/"))]
    if host in ("", ".", "..") or "\0" in host + path:
        return []
    folder = _TASK_FOLDER.search(path)
    last = path.count("/", 0, folder.start(folder.lastgroup or 0)) if folder else 0
    if host == "localhost" and segments[1:]:  # The folder takes the place of localhost.
        last = max(last, 1)
    return ["/".join(segments[start:]) for start in range(last + 1)]


def find(url: str, settings: Settings) -> Path | None:
    """The URL's file, if it is on this machine."""
    folder = settings.downloads
    offline = [folder / name for name in offline_names(url)] if folder else []
    return next((path for path in [*offline, _cached(url, settings)] if _is_file(path)), None)


def fetch(url: str, settings: Settings, cancel_token: CancelToken) -> Path:
    if path := find(url, settings):
        return path
    name = (offline_names(url) or ["?"])[-1]
    if settings.downloads and AssetCache(settings).holds(settings.downloads):
        raise DownloadFailed(
            f"{url} is not in the imported downloads: add {name}, and import again"
        )
    if settings.downloads:
        raise DownloadFailed(
            f"{url} is not in DESKFARM_DOWNLOADS: save it as {settings.downloads / name}, or "
            "unset the variable to download it"
        )
    try:
        return _fill_cache(url, _cached(url, settings), Egress.for_farm(settings), cancel_token)
    except AddressRefused as error:
        raise DownloadFailed(f"could not download {url}: {error}") from error
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        raise DownloadFailed(
            f"could not download {url}: {str(error) or type(error).__name__}. To work offline, "
            f"save it as FOLDER/{name} and set DESKFARM_DOWNLOADS=FOLDER"
        ) from error


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _cached(url: str, settings: Settings) -> Path:
    """The URL's path in the cache. It depends on `allowed_hosts`, so that a tighter list holds."""
    rules = [] if ANY in settings.allowed_hosts else ["allowed", *sorted(settings.allowed_hosts)]
    return settings.cache / "downloads" / digest_of("\n".join([*rules, url]).encode())


def _fill_cache(url: str, path: Path, egress: Egress, cancel_token: CancelToken) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + _SECONDS
    with locked(path.with_suffix(".lock"), lambda: _check(deadline, cancel_token)):
        if not path.exists():
            with atomic_write(path) as draft:
                _stream(url, draft, egress, deadline, cancel_token)
    return path


def _stream(
    url: str, draft: Path, egress: Egress, deadline: float, cancel_token: CancelToken
) -> None:
    client = httpx.Client(
        follow_redirects=True, timeout=_SILENCE_SECONDS, event_hooks=egress.hooks()
    )
    with client, client.stream("GET", url) as reply, draft.open("wb") as file:
        if reply.status_code != 200:
            raise ValueError(f"the server answered {reply.status_code} {reply.reason_phrase}")
        for chunk in reply.iter_bytes():
            _check(deadline, cancel_token)
            file.write(chunk)
            if file.tell() > limits.DOWNLOAD_BYTES:
                raise ValueError(f"it is over the limit of {limits.DOWNLOAD_BYTES} bytes")


def _check(deadline: float, cancel_token: CancelToken) -> None:
    cancel_token.check()
    if time.monotonic() > deadline:
        raise TimeoutError(f"it took over {_SECONDS} s")
