"""Installs examples/plugin into a folder, which a test then puts on Python's path."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


def install_with_pip(site):
    source = shutil.copytree(EXAMPLE, site.with_name("source"))
    install = ["install", "--quiet", "--no-deps", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, timeout=240)
    shutil.rmtree(source)
    return site


def install_by_copying(site):
    """Leaves what pip would, without the seconds that it takes to build a wheel."""
    shutil.copytree(EXAMPLE / "deskfarm_example", site / "deskfarm_example")
    write_metadata(site, tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"])
    return site


def write_metadata(site, project):
    """`project` is that table of a package's pyproject.toml."""
    name, version = project["name"], project["version"]
    (info := site / f"{name.replace('-', '_')}-{version}.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, entries in project["entry-points"].items():
            print(f"[{group}]", *map(" = ".join, entries.items()), sep="\n", file=file)


def python_path(site):
    return os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])
