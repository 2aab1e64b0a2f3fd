"""Reads the guides, for tests that hold the code to what a guide shows."""

import re
from pathlib import Path

_GUIDES = Path(__file__).parents[2] / "docs" / "guides"


def guide(name):
    return (_GUIDES / f"{name}.md").read_text()


def listings(heading):
    """The files that a section of the task guides shows, by name.

    A listing is a block of code that follows a line which starts with the file's name.
    """
    text = guide("tasks") + guide("task-formats")
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"^`([\w./]+)`[^\n]*:\n\n```\w+\n(.*?)```", section, re.M | re.S))
