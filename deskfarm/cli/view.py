"""`deskfarm view`: opens the viewer, signed in."""

import html
import os
import threading
import time
import webbrowser
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from deskfarm.cli.jobs.browse import find
from deskfarm.cli.output import say, show
from deskfarm.cli.relay import Relay, relaying, running_relays
from deskfarm.client import Farm, connect
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.runtime.files import atomic_write


def view(args: Namespace) -> int:
    with connect() as farm:
        farm.user()  # A wrong address or token is better told here than in a browser.
        page = _page_of(farm, args.run) if args.run else None
        with (
            viewing(farm, args.port, browse=not args.no_browser, joins_any=True) as viewer,
            suppress(KeyboardInterrupt),
        ):
            viewer.open(page)
            viewer.serve_until_stopped()
    return 0


@dataclass(frozen=True)
class Viewer:
    url: str
    token: str
    browse: bool
    relay: Relay | None = None
    """Set if this command serves the viewer, which then lasts only as long."""

    def open(self, page: str | None) -> None:
        """Print the link to a page, and open it. With no page, an open tab's is shown again."""
        fields = {"token": self.token} | ({"to": page} if page else {})
        show(link := f"{self.url}/#{urlencode(fields, safe='/')}")
        # With no screen, `webbrowser` would start a text browser, which cannot run the viewer.
        if self.browse and any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
            threading.Thread(target=webbrowser.open, args=(_redirect_page(link).as_uri(),)).start()

    def serve_until_stopped(self) -> None:
        if self.relay:
            say("The viewer runs until Ctrl-C.", "dim")
            # Another thread may receive the signal, which would not wake `signal.pause()` here.
            while True:
                time.sleep(0.2)


@contextmanager
def viewing(farm: Farm, port: int, *, browse: bool, joins_any: bool = False) -> Iterator[Viewer]:
    """Another command's viewer is used if it has `port`, or with `joins_any` if none is given."""
    if farm.local is None:
        if port:
            raise BadInput("--port is for this machine's farm, and DESKFARM_URL is set")
        yield Viewer(farm.endpoint.url or "", farm.endpoint.token, browse)
        return
    for running in running_relays(farm.local.stack):
        if running.port == port or (joins_any and not port):
            say("Another deskfarm command is serving the viewer, until it is stopped.", "dim")
            yield Viewer(running.url, running.token, browse)
            return
    with relaying(farm.endpoint, farm.local.stack, port) as relay:
        yield Viewer(relay.address.url, relay.address.token, browse, relay)


def _page_of(farm: Farm, name: str) -> str:
    jobs, runs = find(farm, [name])
    if jobs:
        return f"/jobs/{name}"
    return "/".join(["/compare" if len(runs) > 1 else "/runs", *(run.name for run in runs)])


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
