"""The release's own code, as a baseline. It comes from git, so a shallow clone will not do."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

COMMIT = "749e71d"
CURRENT = Path(__file__).parent.parent

_BUILD = """
import sys
from deskfarm import images
from deskfarm.core.settings import Settings
images.ensure(sys.argv[1], Settings.load(), lambda line: print(line, file=sys.stderr))
"""


@contextmanager
def tree(image: str | None = None) -> Iterator[Path]:
    """The release has recipes of its own, so name the `image` if it is to start desktops."""
    with tempfile.TemporaryDirectory() as folder:
        files = subprocess.check_output(["git", "archive", COMMIT], cwd=CURRENT, timeout=60)
        subprocess.run(["tar", "-x"], input=files, cwd=folder, check=True, timeout=60)
        if image:
            _python(Path(folder), "-c", _BUILD, image)
        yield Path(folder)


def run(source: Path, script: Path | str, *arguments: object) -> Any:
    """Run a Python file against the code in `source`, and return the JSON that it prints last.

    The file may use only what both `tree()` and `CURRENT` have.
    """
    return json.loads(_python(source, script, *arguments).splitlines()[-1])


def _python(source: Path, *arguments: object) -> bytes:
    command = [sys.executable, "-P", *map(str, arguments)]
    variables = os.environ | {"PYTHONPATH": str(source)}
    return subprocess.check_output(command, cwd=source, env=variables, timeout=3600)
