"""axe-core, which checks a page's accessibility. `python -m tests.support.axe` installs it."""

import subprocess
import sys
from pathlib import Path

import pytest

VERSION = "4.14.1"
_FOLDER = Path(sys.prefix, "axe-core", VERSION)
_SCRIPT = _FOLDER / "node_modules" / "axe-core" / "axe.min.js"


def serious_violations(tab):
    """Each as its rule and the markup that breaks it."""
    if not _SCRIPT.exists():
        pytest.fail("axe-core is not installed: run python -m tests.support.axe")
    if not tab.evaluate("'axe' in window"):
        tab.evaluate(_SCRIPT.read_text())
    found = tab.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in found
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


if __name__ == "__main__" and not _SCRIPT.exists():
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--silent"]
    options = ["--no-package-lock", "--no-save", "--ignore-scripts", "--prefix", str(_FOLDER)]
    subprocess.run(["npm", "install", *quiet, *options, f"axe-core@{VERSION}"], check=True)
