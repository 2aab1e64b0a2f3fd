"""What is wrong with a path that a user gave, found before any work depends on it."""

import os
from pathlib import Path

_LONGEST_PATH = 4095
_LONGEST_NAME = 255


def path_problem(text: str) -> str | None:
    """Why no file can have this path. pathlib would raise, or take it for the current folder."""
    encoded = text.encode(errors="replace")
    if not text.strip():
        return "the path is empty"
    if len(encoded) > _LONGEST_PATH or max(map(len, encoded.split(b"/"))) > _LONGEST_NAME:
        return f"the path is too long: {text[:60]}..."
    if "\0" in text:
        return "the path holds a NUL byte"
    try:
        Path(text).expanduser()
    except RuntimeError:
        return f"{text.partition('/')[0]} is no user's home folder"
    return None


def folder_problem(folder: Path) -> str | None:
    """Why nothing could be written in this folder, which need not exist yet."""
    whole = folder.expanduser().absolute()
    nearest = next(path for path in (whole, *whole.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        return f"{folder if nearest == whole else nearest} is a file, and must be a folder"
    return None if os.access(nearest, os.W_OK | os.X_OK) else f"{nearest} cannot be written"
