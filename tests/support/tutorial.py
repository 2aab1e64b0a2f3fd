"""Follows docs/tutorial.md as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"
_BLOCK = re.compile(r"^(?:Save this as `(\S+)`:\n\n)?```(\w+)\n(.*?)^```", re.M | re.S)


def blocks(heading):
    """A part's blocks of code, as (the file to save it in, its language, its text)."""
    _, found, rest = PAGE.read_text().partition(f"\n## {heading}\n")
    assert found, heading
    return _BLOCK.findall(rest.partition("\n## ")[0])


def follow(heading, folder, *, replacing=("", ""), **variables):
    """Saves a part's files, runs its `console` blocks, and checks what they are shown to print."""
    environment = os.environ | {
        "DESKFARM_HOME": str(folder / "home"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        **variables,
    }
    assert any(language == "console" for _, language, _ in blocks(heading))
    for name, language, text in blocks(heading):
        if name:
            (folder / name).write_text(text)
        elif language == "console":
            command, *shown = re.sub(r"\\\n +", "", text).splitlines()
            done = subprocess.run(
                command.removeprefix("$ ").replace(*replacing),
                shell=True,
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert done.returncode == 0, done.stdout
            printed = iter(_comparable(done.stdout.splitlines()))
            for line in _comparable(shown):
                assert line in printed, f"{command} did not print {line!r}:\n{done.stdout}"


def _comparable(lines):
    return [re.sub(r"\d+ s,", "N s,", line).rstrip() for line in lines if line.strip()]
