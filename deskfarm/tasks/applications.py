"""Folders with a page of text for each application, such as `libreoffice_calc.md`."""

from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.tasks.files import entries
from deskfarm.tasks.needs import application
from deskfarm.tasks.reading import read_text


def read_pages(folder: Path, key: str) -> dict[str, str]:
    """The text of each page, by application. `key` is the setting that named the folder."""
    folder = folder.expanduser()
    if not folder.is_dir():
        raise BadInput(f"{key}: {folder} is not a folder")
    pages: dict[str, str] = {}
    for path in entries(folder):
        if path.suffix.lower() in (".md", ".txt"):
            name, text = application(path.stem), read_text(path).strip()
            if name in pages:
                raise BadInput(f"{key}: {folder} has two pages for {name}: join them")
            if not text:
                raise BadInput(f"{key}: {path} is empty")
            pages[name] = text
    if not pages:
        raise BadInput(f"{key}: {folder} holds no page: add one named like libreoffice_calc.md")
    return pages
