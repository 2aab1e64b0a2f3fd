"""For a grader that presses Ctrl+S itself: LibreOffice must then ask no question.

Such graders were written for images on which it keeps a document's format without asking.
"""

import re
from collections.abc import Iterable

from deskfarm.core.desktop import Desktop

_SENDS_KEYS = re.compile(rb"pyautogui|xdotool|pynput|Xlib|xte\b|pyatspi")
_PROFILE = ".config/libreoffice/4/user/registrymodifications.xcu"
_END = b"</oor:items>"
_EMPTY = b'<oor:items xmlns:oor="http://openoffice.org/2001/registry">' + _END
_NO_QUESTION = (
    b'<item oor:path="/org.openoffice.Office.Common/Save/Document">'
    b'<prop oor:name="WarnAlienFormat" oor:op="fuse"><value>false</value></prop></item>'
)


def may_save(sources: Iterable[bytes]) -> bool:
    return any(map(_SENDS_KEYS.search, sources))


def keep_formats(desktop: Desktop) -> None:
    """Call it before LibreOffice starts. Raises `OSError`."""
    profile = desktop.download(_PROFILE) or _EMPTY
    desktop.upload(_PROFILE, profile.replace(_END, _NO_QUESTION + _END))
