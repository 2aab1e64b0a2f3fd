"""Whether a step's screenshot ever misses the dialog or page that its action opened.

Each screenshot is compared with the screen two seconds later. An action that should open or close
something must also change the screen, or the run would prove nothing. Exits 1 on either failure.
"""

import argparse
import io
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageChops

from benchmarks import rig
from deskfarm.desktops.sandbox.desktop import Sandbox

_LATER = 2
_LARGE = 10_000
"""Changed pixels. The smallest dialog has several times this, and a tooltip has fewer."""
_ESCAPE = "press('esc')"
_SITE = """
import http.server, time

class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        n = int(self.path[1:]) if self.path[1:].isdigit() else 0
        time.sleep(n % 4 * 0.3)
        self.send_response(200)
        self.end_headers()
        rows = "".join(f"<tr><td>{n}<td>{i * n}" for i in range(n % 3 * 300))
        self.wfile.write(f'''<!doctype html><title>Page {n}</title>
            <body style="margin: 0; font-size: 60px; background: hsl({n * 67} 60% 80%)">
            <a href=/{n + 1} style="display: block; height: 100px">Next</a>
            <div style="height: 100px" onclick="alert('Saved')">Alert</div>
            <div style="height: 100px" onclick="
                for (const end = Date.now() + 700; Date.now() < end;); form.showModal()">Form</div>
            <dialog id=form style="width: 600px; height: 400px">A form</dialog>
            <table>{rows}</table>'''.encode())

http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Page).serve_forever()
"""


def dismissed(*calls: str) -> Iterator[str]:
    for call in calls:
        yield from (call, _ESCAPE)


def menu(opener: str, item: str) -> tuple[str, ...]:
    return opener, item, _ESCAPE


_OFFICE_KEYS = ("'ctrl', 'h'", "'ctrl', 'o'", "'ctrl', 'p'", "'ctrl', 'shift', 's'", "'alt', 'f12'")
_NEXT, _BACK = "click(100, 140)", "hotkey('alt', 'left')"
ACTIONS = {
    "Calc": [
        *dismissed(*(f"hotkey({keys})" for keys in _OFFICE_KEYS)),
        *dismissed("hotkey('ctrl', '1')", "hotkey('ctrl', 'f2')", "hotkey('ctrl', 'f3')"),
        # The toolbar's Open, Print, Find and Replace, Sort and Insert Image; then a cell's menu.
        *dismissed(*(f"click({x}, 66)" for x in (65, 193, 554, 725, 865))),
        *dismissed("rightClick(400, 400)"),
        *menu("click(375, 34)", "click(400, 60)"),
        *menu("click(210, 34)", "click(240, 192)"),
    ],
    "Writer": [
        *dismissed(*(f"hotkey({keys})" for keys in _OFFICE_KEYS)),
        *dismissed("hotkey('ctrl', 'f12')", "hotkey('ctrl', 'k')", "hotkey('alt', 'shift', 'p')"),
        *dismissed(*(f"click({x}, 66)" for x in (65, 193, 511))),
        *dismissed("rightClick(900, 400)"),
        *menu("click(210, 34)", "press('h')"),
        *menu("click(210, 34)", "press('a')"),
        *("hotkey('ctrl', 's')", "press('enter')"),
    ],
    "Chromium": [
        *[_NEXT] * 8,
        *[_BACK] * 2,
        *dismissed("click(100, 240)", "click(100, 340)", "click(1897, 63)", "rightClick(900, 900)"),
        *[_NEXT] * 4,
        *dismissed("hotkey('ctrl', 'p')", "hotkey('ctrl', 'o')"),
        *(
            "hotkey('ctrl', 'h')",
            "hotkey('ctrl', 'w')",
            "hotkey('ctrl', 'j')",
            "hotkey('ctrl', 'w')",
        ),
        *("hotkey('ctrl', 't')", "write('chrome://settings\\n')"),
        *("hotkey('ctrl', 't')", "write('localhost:8000/3\\n')"),
    ],
}


def changed_pixels(first: bytes, second: bytes) -> int:
    one, other = (Image.open(io.BytesIO(png)) for png in (first, second))
    difference = ImageChops.difference(one, other).point(lambda value: value and 255).convert("L")
    return one.width * one.height - difference.histogram()[0]


def launch(desktop: Sandbox, application: str) -> None:
    if application == "Chromium":
        desktop.call("/setup/launch", {"command": ["python3", "-c", _SITE]})
        desktop.call("/setup/launch", {"command": "google-chrome http://localhost:8000"})
        desktop.call("/setup/activate_window", {"window_name": "Page 0", "timeout": 60})
    else:
        rig.open_document(desktop, "sales.xlsx" if application == "Calc" else "report.docx")


def check(application: str, keep: Path | None) -> int:
    """Print how the application fared, and return its number of failures."""
    walls, missed, small, idle = [], 0, 0, 0
    with rig.sandbox() as desktop:
        launch(desktop, application)
        before = desktop.observe()
        for number, call in enumerate(ACTIONS[application]):
            started = time.perf_counter()
            shown = desktop.run(rig.gui(call)).screenshot or b""
            walls.append(time.perf_counter() - started)
            time.sleep(_LATER)
            later = desktop.call("/screenshot", {}).body
            if (late := changed_pixels(shown, later)) >= _LARGE:
                missed += 1
                print(f"  {application} {number}, {call}: {late} pixels came after the screenshot")
            small += 0 < late < _LARGE
            if changed_pixels(before, later) < _LARGE:
                idle += 1
                print(f"  {application} {number}, {call}: nothing opened or closed")
            before = later
            if keep:
                (keep / f"{application}-{number:02}-shown.png").write_bytes(shown)
                (keep / f"{application}-{number:02}-later.png").write_bytes(later)
    print(
        f"{application}: {len(walls)} actions, {missed} missed, {small} with a small later change; "
        f"median {statistics.median(walls):.2f} s, longest {max(walls):.2f} s"
    )
    return missed + idle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ACTIONS)
    parser.add_argument("--keep", type=Path, help="a folder for the screenshots")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    print(rig.machine())
    failures = [check(name, options.keep) for name in ([options.only] if options.only else ACTIONS)]
    raise SystemExit(1 if any(failures) else 0)


if __name__ == "__main__":
    main()
