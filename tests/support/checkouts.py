"""Checkouts of OSWorld for tests: the packaged release's code, with files of a test's own."""

import shutil

from deskfarm.core.settings import Settings
from deskfarm.tasks.isolation import grader_venv


def write_checkout(folder, metrics):
    """`metrics` is the source of all its metrics. It has secrets where real ones do."""
    code = folder / "desktop_env"
    shutil.copytree(grader_venv.require(Settings()).package("desktop_env"), code)
    (code / "evaluators" / "metrics" / "__init__.py").write_text(metrics)
    accounts = folder / "evaluation_examples" / "settings"
    accounts.mkdir(parents=True)
    for path in (folder / ".env", code / ".env", accounts / "google.json"):
        path.write_text("KEY=secret")
    return folder
