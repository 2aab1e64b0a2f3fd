"""Building a user's image on a finished one, at the cost in time and disk of only what it adds.

The host fetches the packages. They are installed with no network, so nothing of the host's stays.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from deskfarm.images import build, userns
from deskfarm.images.keyring import debian_keyring
from deskfarm.images.recipe import NAMES, Recipe, shipped

_SCRIPT = Path(__file__).with_name("extend.sh")


def extend(recipe: Recipe, beneath: Path, folder: Path, mirror: str | None, log: Path) -> None:
    """Make `folder/root`. `beneath` is the folder of the parent's image, and lies beside it."""
    added = folder / "added"
    added.mkdir(parents=True)
    log.write_text("")
    (added / "finish.sh").write_text("\n".join([*recipe.finish, ""]))
    if recipe.packages:
        _fetch_debian(recipe, beneath / "root", added / "debian", mirror, log)
    if recipe.python:
        _fetch_python(recipe, added / "python", log)
    build.chown_to_sandbox_user(folder, log)
    command = ["env", "-C", str(folder.parent), f"PATH={os.defpath}", *userns.unprivileged()]
    command += ["unshare", "--map-root-user", "--mount", "sh", "-c", _SCRIPT.read_text()]
    build.run("installing", [*command, "deskfarm-image", beneath.name, folder.name], log)
    shutil.rmtree(added)


def replaced_pins(recipe: Recipe) -> list[str]:
    """The parent's libraries of which the recipe asks for a version. The guest needs base's."""
    asked = {_library(line) for line in recipe.python if re.search(r"[=<>@]", line)}
    optional = set(recipe.parent.python if recipe.parent else ()) - set(shipped(NAMES[0]).python)
    return sorted(pin for pin in optional if _library(pin) in asked)


def _library(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _fetch_debian(recipe: Recipe, root: Path, target: Path, mirror: str | None, log: Path) -> None:
    """Told what `root` has installed, mmdebstrap fetches only what that lacks."""
    target.mkdir()
    status = "var/lib/dpkg/status"
    hooks = (
        f"--setup-hook=upload {shlex.quote(str(root / status))} /{status}",
        f"--extract-hook=sync-out /var/cache/apt/archives {shlex.quote(str(target))}",
    )
    with debian_keyring() as keyring:
        command = build.mmdebstrap("extract", recipe.packages, mirror, keyring, *hooks)
        build.run("fetching packages.txt", ["sh", "-c", f"{shlex.join(command)} > /dev/null"], log)


def _fetch_python(recipe: Recipe, target: Path, log: Path) -> None:
    """The packages come with their dependencies, which must agree with the image's versions."""
    pins, replaced = target.with_name("constraints.txt"), replaced_pins(recipe)
    target.with_name("replaced.txt").write_text("\n".join(replaced))
    beneath = recipe.parent.python if recipe.parent else ()
    pins.write_text("\n".join(pin for pin in beneath if pin not in replaced))
    command = [*build.pip_install(target), "--only-binary=:all:", f"--constraint={pins}"]
    build.run("fetching python.txt", [*command, *recipe.python], log)
