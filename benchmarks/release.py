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


@contextmanager
def tree() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        files = subprocess.check_output(["git", "archive", COMMIT], cwd=CURRENT, timeout=60)
        subprocess.run(["tar", "-x"], input=files, cwd=folder, check=True, timeout=60)
        yield Path(folder)


def run(source: Path, script: Path | str, *arguments: object) -> Any:
    """Run a Python file against the code in `source`, and return the JSON that it prints last.

    The file may use only what both `tree()` and `CURRENT` have.
    """
    command = [sys.executable, "-P", str(script), *map(str, arguments)]
    variables = os.environ | {"PYTHONPATH": str(source)}
    printed = subprocess.check_output(command, cwd=source, env=variables, timeout=3600)
    return json.loads(printed.splitlines()[-1])
