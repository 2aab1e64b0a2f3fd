"""Builds the images that the chart needs, and pushes them to your registry.

python deploy/images/build.py registry.example.com/team --desktop base osworld --vm base
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import desktop_archive

from deskfarm import images
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.desktops import vm
from deskfarm.images import disk

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
REQUIREMENTS = [
    *PROJECT["dependencies"],
    # Nobody can add an extra to a running cluster, and any of its users may choose these policies.
    *PROJECT["optional-dependencies"]["anthropic"],
    *PROJECT["optional-dependencies"]["openai"],
]
QEMU_PACKAGES = "qemu-system-x86 qemu-utils ovmf e2fsprogs util-linux"
TRITON_PACKAGES = "gcc libc6-dev python3-dev"
"""Triton compiles a launcher in C for each kernel, at its first call."""
_SECONDS = 3600


class Builder:
    """Each recipe takes the image's name, and an empty folder to work in."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.settings = options, Settings.load()
        self.engine = options.engine or next(filter(shutil.which, ("docker", "buildah")), "docker")

    def recipes(self) -> dict[str, Callable[[str, Path], None]]:
        """Each comes after the image that it is built from."""
        desktops, vms = self.options.desktop, self.options.vm or []
        recipes = [images.Recipe.named(name, self.settings) for name in desktops + vms]
        has_osworld = any((recipe.parent or recipe).name == "osworld" for recipe in recipes)
        graders = "osworld" if self.options.osworld_graders or has_osworld else ""
        graders = "mattoolbench" if self.options.mattoolbench_graders else graders
        trainer = {"deskfarm-trainer": self.trainer}
        qemu = {"deskfarm-vm": partial(self.farm, EXTRA_PACKAGES=QEMU_PACKAGES)}
        return {
            "deskfarm": partial(self.farm, GRADERS=graders),
            **(trainer if self.options.trainer else {}),
            **{f"deskfarm-desktop-{name}": partial(self.desktop, name) for name in desktops},
            **({} if self.options.vm is None else qemu),
            **{f"deskfarm-vm-{name}": partial(self.disk, name) for name in vms},
        }

    def build(self, names: Sequence[str]) -> None:
        recipes = self.recipes()
        if not shutil.which(self.engine):
            raise BadInput(f"{self.engine} is not installed: building needs Docker or buildah")
        for name in names:
            print(f"Building {name}", flush=True)
            # It may hold gigabytes, and /tmp may be in memory.
            with tempfile.TemporaryDirectory(prefix="deskfarm-image-", dir="/var/tmp") as folder:
                recipes[name](name, Path(folder))

    def farm(self, name: str, folder: Path, **arguments: str) -> None:
        (folder / "requirements.txt").write_text("\n".join(REQUIREMENTS))
        for path in (REPOSITORY / "constraints.txt", HERE / "finish.py"):
            shutil.copy(path, folder)
        _run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, REPOSITORY)
        self._build(name, "farm.Dockerfile", folder, arguments)

    def trainer(self, name: str, folder: Path) -> None:
        extras = PROJECT["optional-dependencies"]
        packages = [*extras["train"], *extras["wandb"], *self.options.trainer_packages]
        self.farm(name, folder, EXTRA_PACKAGES=TRITON_PACKAGES, EXTRA_PYTHON=" ".join(packages))

    def desktop(self, image: str, name: str, folder: Path) -> None:
        images.ensure(image, self.settings, print)
        archive = (self.options.save or folder) / f"{name}.tar"
        built = images.require(image, self.settings)
        desktop_archive.write(built, self._reference(name), archive, folder)
        if not self.options.save:
            if self.engine == "docker":
                _run("docker", "load", f"--input={archive}")
            else:
                _run("buildah", "pull", f"docker-archive:{archive}")
            self._deliver(name)

    def disk(self, image: str, name: str, folder: Path) -> None:
        vm.ensure(image, self.settings, print)
        cache, readable = self.settings.cache, ["--owner=0", "--group=0", "--mode=a+rX"]
        parts = [path.relative_to(cache) for path in disk.require(image, self.settings).folders]
        # A VM's pod finds its disk by the recipe, and lays the recipe's files over it.
        (folder / "recipes").mkdir()
        if image not in images.NAMES and self.settings.recipes:
            shutil.copytree(self.settings.recipes / image, folder / "recipes" / image)
        tar = ["tar", "-c", *readable, "-f", str(folder / "disk.tar")]
        _run(*tar, "-C", folder, "recipes", "-C", cache, *parts)
        self._build(name, "disk.Dockerfile", folder, {"QEMU": self._reference("deskfarm-vm")})

    def _build(self, name: str, dockerfile: str, folder: Path, arguments: dict[str, str]) -> None:
        command = ["docker", "build"] if self.engine == "docker" else ["buildah", "bud", "--layers"]
        command += [f"--build-arg={key}={value}" for key, value in arguments.items()]
        command += [f"--file={HERE / dockerfile}", f"--tag={self._reference(name)}"]
        _run(*command, *self.options.option, folder)
        self._deliver(name)

    def _deliver(self, name: str) -> None:
        reference = self._reference(name)
        if not self.options.save:
            # Docker has no such flag: it trusts loopback, and its daemon's insecure-registries.
            is_plain = self.options.plain_http and self.engine == "buildah"
            _run(self.engine, "push", *(["--tls-verify=false"] if is_plain else []), reference)
            return
        archive = self.options.save / f"{name}.tar"
        archive.unlink(missing_ok=True)
        if self.engine == "docker":
            _run("docker", "save", f"--output={archive}", reference)
        else:
            _run("buildah", "push", "--quiet", reference, f"docker-archive:{archive}:{reference}")

    def _reference(self, name: str) -> str:
        return f"{self.options.registry}/{name}:{self.options.tag}"


def main() -> None:
    options = _parse()
    builder = Builder(options)
    recipes = builder.recipes()
    if unknown := set(options.only or ()) - set(recipes):
        raise BadInput(f"--only {min(unknown)}: the images are {', '.join(recipes)}")
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
    builder.build(options.only or list(recipes))
    print(f"Install with --set global.registry={options.registry} --set global.tag={options.tag}")


def _run(*command: str | Path) -> None:
    if subprocess.run(command, timeout=_SECONDS).returncode != 0:
        raise BadInput(f"this failed: {' '.join(map(str, command))}")


def image_parser(about: str) -> argparse.ArgumentParser:
    """The arguments that say which images to build, and how."""
    parser = argparse.ArgumentParser(description=about.partition("\n")[0])
    add = parser.add_argument
    add("registry", help="such as registry.example.com/team")
    add("--tag", default=PROJECT["version"])
    names = images.names(Settings.load())
    add("--desktop", nargs="*", default=["base"], choices=names, help="for desktop=pod")
    add("--vm", nargs="*", choices=names, help="for desktop=vm; with no name, only QEMU")
    add("--trainer", action="store_true", help="for sft and train as cluster Jobs")
    add("--trainer-packages", nargs="*", default=[], help="for pip, beside the train extra")
    add("--osworld-graders", action="store_true", help="implied by either osworld image")
    add("--mattoolbench-graders", action="store_true", help="OSWorld's, and EasyOCR with torch")
    add("--engine", choices=("docker", "buildah"), help="by default, the first that is installed")
    add("--option", action="append", default=[], help="for its build: --option=--network=host")
    add("--plain-http", action="store_true", help="for a registry without TLS")
    return parser


def _parse() -> argparse.Namespace:
    parser = image_parser(__doc__)
    add = parser.add_argument
    add("--only", nargs="+", metavar="IMAGE", help="build just these, such as deskfarm")
    add("--save", type=Path, metavar="FOLDER", help="write archives there, and push nothing")
    return parser.parse_args()


if __name__ == "__main__":
    try:
        main()
    except BadInput as error:
        print(f"build.py: {error}", file=sys.stderr)
        sys.exit(2)
