"""`deskfarm view`: opens the viewer, signed in."""

import html
import os
import threading
import time
import webbrowser
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from deskfarm.cli.output import say, show
from deskfarm.cli.relay import relaying
from deskfarm.client import Farm, connect
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.settings import Settings
from deskfarm.runtime.files import atomic_write


def view(args: Namespace) -> int:
    with connect() as farm:
        farm.user()  # A wrong address or token is better told here than in a browser.
        page = _page_of(farm, args.run) if args.run else "/"
        with (
            viewing(farm, args.port, browse=not args.no_browser) as open_page,
            suppress(KeyboardInterrupt),
        ):
            open_page(page)
            serve_until_stopped(farm)
    return 0


@contextmanager
def viewing(farm: Farm, port: int, *, browse: bool) -> Iterator[Callable[[str], None]]:
    """Gives a function that prints the link to a page of the viewer, and opens that link."""
    endpoint = farm.endpoint
    if not endpoint.url:
        with relaying(endpoint, port) as relay:
            yield partial(_open_page, relay.url, relay.token, browse=browse)
    elif port:
        raise BadInput("--port is for this machine's farm, and DESKFARM_URL is set")
    else:
        yield partial(_open_page, endpoint.url, endpoint.token, browse=browse)


def serve_until_stopped(farm: Farm) -> None:
    """This machine's viewer lasts only as long as the command."""
    if farm.is_local:
        say("The viewer runs until Ctrl-C.", "dim")
        # Another thread may receive the signal, which would not wake `signal.pause()` here.
        while True:
            time.sleep(0.2)


def _page_of(farm: Farm, name: str) -> str:
    with suppress(NotFound):
        return f"/jobs/{farm.job(name).name}"
    return f"/runs/{farm.run(name).name}"


def _open_page(url: str, token: str, page: str, *, browse: bool) -> None:
    link = f"{url}/#{urlencode({'token': token, 'to': page}, safe='/')}"
    show(link)
    # With no screen, `webbrowser` would start a text browser, which cannot run the viewer.
    if browse and any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        threading.Thread(target=webbrowser.open, args=(_redirect_page(link).as_uri(),)).start()


def _redirect_page(link: str) -> Path:
    """A private page that leads to `link`, since any user can read a browser's command line."""
    folder = Path(os.environ.get("XDG_RUNTIME_DIR") or Settings.load().home)
    try:
        with atomic_write(page := folder / "deskfarm-viewer.html") as draft:
            draft.touch(0o600)
            draft.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">\n')
        return page
    except OSError as error:
        raise BadInput(f"{folder} cannot be written ({error}): add --no-browser") from error
