"""Other agents' own parsers. `python -m tests.support.upstream` installs those that are published.

They go in a folder of their own, without their dependencies, which are many and which no parser
uses. Qwen3.5's is in no package: DESKFARM_TEST_OSWORLD names a checkout of OSWorld that has it.
"""

import ast
import copy
import importlib
import logging
import os
import subprocess
import sys
import types
from pathlib import Path

import pytest

from deskfarm.core.model import digest_of

_PINS = Path(__file__).with_suffix(".txt")
_FOLDER = Path(sys.prefix, "upstream", digest_of(_PINS.read_bytes())[:12])


def published(path):
    if not _FOLDER.is_dir():
        pytest.skip("upstream's parsers are not installed: run python -m tests.support.upstream")
    return _functions(_FOLDER / path)


def checked_out(path):
    folder = os.environ.get("DESKFARM_TEST_OSWORLD")
    if not folder:
        pytest.skip(f"DESKFARM_TEST_OSWORLD does not name a checkout of OSWorld with {path}")
    return _functions(Path(folder, path))


def _functions(file):
    """A module's functions and methods, without running its imports or its decorators."""
    names = {name: importlib.import_module(name) for name in ("ast", "json", "math", "re")}
    for node in ast.parse(file.read_text()).body:
        for part in node.body if isinstance(node, ast.ClassDef) else [node]:
            if _is_constant(part) or (
                isinstance(part, ast.FunctionDef) and not part.decorator_list
            ):
                exec(f"from __future__ import annotations\n{ast.unparse(part)}", names)
    names |= {"deepcopy": copy.deepcopy, "logger": logging.getLogger("upstream")}
    return types.SimpleNamespace(**names)


def _is_constant(node):
    """Whether it names a value that is made of no other name."""
    is_named = isinstance(node, ast.Assign | ast.AnnAssign) and node.value
    return is_named and not any(isinstance(part, ast.Name) for part in ast.walk(node.value))


if __name__ == "__main__" and not _FOLDER.is_dir():
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    options = ["--no-deps", "--no-compile", "--target", str(_FOLDER), "-r", str(_PINS)]
    subprocess.run([*install, *options], check=True)
