"""The fused kernels of flash-linear-attention, which transformers uses if it can import them."""

import os
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from deskfarm.core.errors import BadInput


def are_installed() -> bool:
    return all(find_spec(name) for name in ("fla", "triton"))


def hide_from_cpu() -> None:
    """transformers would call the kernels on a CPU too. Call this before it imports a model."""
    sys.modules.setdefault("fla", None)  # type: ignore[arg-type]


def require_compiler() -> None:
    """Triton compiles a launcher in C at a kernel's first call, long after the model has loaded."""
    has_compiler = "CC" in os.environ or shutil.which("gcc") or shutil.which("clang")
    if not (has_compiler and Path(sysconfig.get_path("include"), "Python.h").is_file()):
        raise BadInput(
            "Triton needs gcc and Python's headers to build this model's kernels: on Debian or "
            "Ubuntu, run `apt-get install gcc libc6-dev python3-dev`"
        )
