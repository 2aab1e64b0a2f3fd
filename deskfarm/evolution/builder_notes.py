"""The Builders' notes. A child inherits its parents' notes, and its Builder adds more."""

import json
from collections.abc import Iterable

from deskfarm.actions.reply_protocol import storable
from deskfarm.core.model import Model

FILE = "notebook.jsonl"
NOTES_PER_CHILD = 50
NOTE_CHARS = 2_000


class Note(Model):
    variant: str
    """The variant whose Builder wrote the note."""
    note: str


def merge(files: Iterable[bytes]) -> bytes:
    """Join the parents' notes, keeping only one copy of those from a common ancestor."""
    lines = dict.fromkeys(line for file in files for line in file.splitlines())
    return b"".join(line + b"\n" for line in lines)


def extend(inherited: bytes, returned: bytes, variant: str) -> bytes:
    """Append the new notes in a Builder's file. A Builder cannot remove an inherited note."""
    known = set(_texts(inherited))
    new = [text for text in dict.fromkeys(_texts(returned)) if text not in known]
    notes = (Note(variant=variant, note=text) for text in new[:NOTES_PER_CHILD])
    return inherited + b"".join(note.to_bytes() + b"\n" for note in notes)


def _texts(file: bytes) -> list[str]:
    lines = (line.decode("utf-8-sig", errors="replace") for line in file.splitlines())
    texts = (storable(_text(line)).strip()[:NOTE_CHARS].rstrip() for line in lines)
    return list(filter(None, texts))


def _text(line: str) -> str:
    """A line that is not in the requested JSON form is still kept, as plain text."""
    try:
        note = json.loads(line)["note"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return line
    return note if isinstance(note, str) else line
