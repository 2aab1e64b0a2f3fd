"""What Builders have observed. A child inherits its parents' notes, and its Builder adds more."""

import json
from collections.abc import Iterable

from deskfarm.actions.reply_protocol import storable
from deskfarm.core.model import Model

FILE = "notebook.jsonl"
NOTES_PER_CHILD = 50
NOTE_CHARS = 2_000


class Note(Model):
    variant: str
    """Whose Builder wrote it."""
    note: str


def merge(notebooks: Iterable[bytes]) -> bytes:
    """The notes that two parents have from one ancestor are kept once."""
    lines = dict.fromkeys(line for notebook in notebooks for line in notebook.splitlines())
    return b"".join(line + b"\n" for line in lines)


def extend(inherited: bytes, returned: bytes, variant: str) -> bytes:
    """Add what is new in the file that a Builder left. It cannot unsay an inherited note."""
    known = set(_texts(inherited))
    new = [text for text in dict.fromkeys(_texts(returned)) if text not in known]
    notes = (Note(variant=variant, note=text) for text in new[:NOTES_PER_CHILD])
    return inherited + b"".join(note.to_bytes() + b"\n" for note in notes)


def _texts(notebook: bytes) -> list[str]:
    lines = (line.decode("utf-8-sig", errors="replace") for line in notebook.splitlines())
    texts = (storable(_text(line)).strip()[:NOTE_CHARS].rstrip() for line in lines)
    return list(filter(None, texts))


def _text(line: str) -> str:
    """A line in any other form than the one asked for is still an observation."""
    try:
        note = json.loads(line)["note"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return line
    return note if isinstance(note, str) else line
