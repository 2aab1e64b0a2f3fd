"""A desktop's container image, written straight to an archive that any engine loads.

It is two layers: the root filesystem that `deskfarm setup` built, and over it the configuration
and the guest. So no Dockerfile is needed, and the large layer keeps its digest between builds.
"""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path, PurePosixPath

from deskfarm.desktops import layer
from deskfarm.images import Image

USER = 1000
"""Owns every file, as in a sandbox."""
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def write(image: Image, reference: str, archive: Path, scratch: Path) -> None:
    layers = [scratch / "root.tar", scratch / "layer.tar"]
    owner = [f"--owner={USER}", f"--group={USER}", "--numeric-owner"]
    with image.in_use():
        command = ["tar", "-c", "--sort=name", *owner, "-f", layers[0], "-C", image.root, "."]
        subprocess.run(command, check=True, timeout=3600)
    _write_layer(image, layers[1])
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"User": f"{USER}:{USER}", "Env": [f"PATH={_PATH}"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{_digest(path)}" for path in layers]},
    }
    manifest = {
        "Config": "config.json",
        "RepoTags": [reference],
        "Layers": [p.name for p in layers],
    }
    (scratch / "config.json").write_text(json.dumps(config))
    (scratch / "manifest.json").write_text(json.dumps([manifest]))
    with tarfile.open(archive, "w", copybufsize=1 << 20) as tar:
        for path in (scratch / "manifest.json", scratch / "config.json", *layers):
            tar.add(path, path.name)


def _write_layer(image: Image, path: Path) -> None:
    with (
        tarfile.open(fileobj=io.BytesIO(layer.archive(image, network=False))) as source,
        tarfile.open(path, "w") as target,
    ):
        # A folder that the tar left unsaid would be made for root.
        folders = {folder for name in source.getnames() for folder in PurePosixPath(name).parents}
        for folder in sorted(folders - {PurePosixPath()}):
            entry = tarfile.TarInfo(str(folder))
            entry.type, entry.mode, entry.uid, entry.gid = tarfile.DIRTYPE, 0o755, USER, USER
            entry.mtime = int(image.root.stat().st_mtime)
            target.addfile(entry)
        for entry in source:
            entry.uid = entry.gid = USER
            target.addfile(entry, source.extractfile(entry))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
