"""A real container registry on loopback. `python -m tests.support.registry` fetches its program."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml
from filelock import FileLock

from deskfarm.core.settings import Settings
from tests.support.desktops import eventually
from tests.support.prometheus import free_port

NAME = "docker-registry"


def program():
    """Debian's package is only unpacked, so no service is started."""
    path = Settings().cache / NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                script = f"apt-get -qq download {NAME} && dpkg-deb --extract *.deb tree"
                subprocess.run(script, shell=True, cwd=scratch, check=True, timeout=250)
                shutil.move(Path(scratch, "tree/usr/bin", NAME), path)
    return path


@contextmanager
def registry(folder):
    """Gives its address. It has no TLS."""
    address, config = f"127.0.0.1:{free_port()}", folder / "registry.yaml"
    settings = {
        "version": 0.1,
        "http": {"addr": address},
        "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}},
    }
    config.write_text(yaml.safe_dump(settings))

    def answers():
        with suppress(httpx.RequestError):
            return httpx.get(f"http://{address}/v2/", trust_env=False).is_success

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"OTEL_TRACES_EXPORTER": "none"}
    with subprocess.Popen([program(), "serve", config], env=environment, **quiet) as server:
        try:
            eventually(answers)
            yield address
        finally:
            server.kill()


if __name__ == "__main__":
    program()
