"""Whether a replay came to what its record holds. Each check says what differs, or returns None."""

import io
import re
from collections.abc import Callable, Mapping
from itertools import zip_longest

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from deskfarm.core.actions import ActionRecord, Completed

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
TRANSIENT = "|".join(
    [
        rf"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:{_MONTH} +\d\d? |\d\d? {_MONTH} \d{{4}} "
        r"|\d{4}-\d\d-\d\d[ T])?(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: [AP]M)?",
        r"\b\d+\.\d+ ?(?:m?s|secs?|seconds)\b",
        r"\b0x[0-9a-f]{6,}",
        r"/tmp/(?:tmp|lu)[\w.]+",
    ]
)
"""Text that differs between two plays of the same steps: times of day with their dates, durations,
addresses in memory, and the names of temporary files."""

_DOCUMENT_SIZE = re.compile(
    r"(?<![\d ]) *\d+(?= +\.\.\. +"
    r"(?:(?:xl|word|ppt|docProps)/.*|.*\.(?:(?:xls|doc|ppt)x|od[tsp]|pdf))$)",
    re.MULTILINE,
)
"""In a listing of files or of a document's parts. A saved document holds times and random ids."""

_REPORTS_ON_THE_MACHINE = re.compile(
    r"""(?:^|[;&|(`"']|\b(?:sudo|do|then))[ \t]*+
        (?:date|uptime|time|ps|pgrep|pidof|top|jobs|lsof|ss|netstat|free|df|du|stat|hostname|uname
        |env|printenv|wmctrl|xdotool|xprop|xwininfo|git|curl|wget|pip3?|apt|apt-get)(?=[\s"');|]|$)
    | \$[!$] | \b(?:getpid|now|today|time|perf_counter)\(\) | \.pid\b""",
    re.MULTILINE | re.VERBOSE,
)

_FAINT = 8
"""A change of so few levels of 255 in each colour is rounding."""
_PANEL = 40
"""The bottom rows hold the list of windows, which shows a dialog only some of the time."""
_TILE = 16
MOST_TILES = 128
"""Two plays of a starter solution differ in up to about 60 tiles, by carets, tooltips, times of day
and toolbars that are redrawn late. A small dialog or menu covers more than this."""

_Colours = NDArray[np.uint8]
_Mask = NDArray[np.bool_]


def of_command(recorded: ActionRecord, now: Completed) -> str | None:
    """Standard error is left out: it holds logs, with the ids of processes."""
    if recorded.exit_code != now.exit_code:
        return f"{_ending(now)}, and in the record it {_ending(recorded)}"
    if recorded.exit_code is None or _REPORTS_ON_THE_MACHINE.search(recorded.command):
        return None
    before, after = _lines(recorded.output), _lines(now.output)
    for was, is_now in zip_longest(before, after, fillvalue=""):
        if was != is_now:
            return f"printed {is_now!r:.80}, and in the record {was!r:.80}"
    return None


def of_files(recorded: Mapping[str, str], now: Mapping[str, str], *, may_lack: bool) -> str | None:
    """Each maps paths to digests. `may_lack` allows for a folder that a later step moved."""
    for path, digest in recorded.items():
        if path not in now and not may_lack:
            return f"~/{path} is missing"
        if now.get(path, digest) != digest:
            return f"~/{path} has other contents than in the record"
    return None


def of_screen(
    recorded: bytes, now: bytes, around: Callable[[], tuple[bytes, bytes] | None] = lambda: None
) -> str | None:
    """Compare two PNGs, tile by tile.

    `around` gives the recorded screens one step before and after. By them, a part that the record
    shows a step late is no difference, while a part that the replay lacks still is.
    """
    if recorded == now:
        return None
    was, is_now = _colours(recorded), _colours(now)
    if was.shape != is_now.shape:
        return "the screen has another size than in the record"
    changed = _tiles(was, is_now)
    if changed.sum() > MOST_TILES and (neighbours := around()):
        before, after = map(_colours, neighbours)
        if before.shape == after.shape == was.shape:
            changed &= _tiles(was, before) | _tiles(is_now, after)
    if changed.sum() <= MOST_TILES:
        return None
    rows, columns = (_TILE * each for each in np.nonzero(changed))
    corners = f"({columns.min()}, {rows.min()}) and ({columns.max() + _TILE}, {rows.max() + _TILE})"
    return f"the screen differs from the record between {corners}"


def _ending(command: Completed) -> str:
    return "did not finish" if command.exit_code is None else f"exited with {command.exit_code}"


def _lines(output: str) -> list[str]:
    """Sorted, since a folder or a set lists its members in any order."""
    return sorted(_DOCUMENT_SIZE.sub(" ...", re.sub(TRANSIENT, "...", output)).splitlines())


def _colours(png: bytes) -> _Colours:
    with PIL.Image.open(io.BytesIO(png)) as image:
        return np.asarray(image.convert("RGB"))[:-_PANEL]


def _tiles(one: _Colours, other: _Colours) -> _Mask:
    """Which tiles have a pixel that differs."""
    differs = (np.maximum(one, other) - np.minimum(one, other) > _FAINT).reshape(len(one), -1)
    by_row = np.logical_or.reduceat(differs, range(0, len(differs), _TILE), axis=0)
    tiles: _Mask = np.logical_or.reduceat(by_row, range(0, by_row.shape[1], 3 * _TILE), axis=1)
    return tiles
