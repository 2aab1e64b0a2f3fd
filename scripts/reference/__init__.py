"""Generates the manual's reference from the code. `python -m scripts.reference` writes it."""

from pathlib import Path

from . import alerts, commands, http, keys, python, settings

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
_NOTICE = "<!-- `python -m scripts.reference` writes this page. Edit the code that it reads. -->"


def pages() -> dict[str, str]:
    """Each page's text, by its file's name."""
    blocks = {
        "commands.md": commands.page(),
        "keys.md": keys.page(),
        "settings.md": settings.page(),
        "python.md": python.page(),
        "http.md": http.page(),
        "alerts.md": alerts.page(),
    }
    return {
        name: "\n\n".join([_NOTICE, *filter(None, page)]) + "\n" for name, page in blocks.items()
    }
