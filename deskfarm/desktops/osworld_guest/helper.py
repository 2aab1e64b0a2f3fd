"""Carrying a module of our guest into a machine that has nothing of ours, on a command line.

The module comes with every request, since the agent may have deleted it.
"""

import base64
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from deskfarm.core.model import digest_of
from deskfarm.desktops.layer import guest_sources

_ARGUMENT_BYTES = 100_000
_BOOTSTRAP = """
import base64, importlib, io, json, os, sys, zlib
place, module, archive, *request = sys.argv[1:]
folder = os.path.expandvars(place)
if not os.path.isdir(folder):
    import zipfile
    partial = f'{folder}.{os.getpid()}'
    zipfile.ZipFile(io.BytesIO(base64.b64decode(archive))).extractall(partial)
    os.rename(partial, folder)
sys.path[0] = folder
answer = importlib.import_module(f'deskfarm_guest.{module}').answer
print(json.dumps(answer(json.loads(zlib.decompress(base64.b64decode(''.join(request)))))))
"""


@dataclass(frozen=True)
class Helper:
    python: str
    scratch: str
    """The machine's folder for files of ours. It may hold `${VARIABLES}`."""
    modules: tuple[str, ...]
    """The first has `answer`, which takes a request and gives its reply."""
    hook: str
    """The module whose `install` is run by each Python that an action starts."""

    def command(self, request: Mapping[str, object]) -> list[str]:
        """What to run, for the reply as the last line of its output. Both are plain ASCII."""
        text = base64.b64encode(zlib.compress(json.dumps(request).encode())).decode()
        pieces = [text[at : at + _ARGUMENT_BYTES] for at in range(0, len(text), _ARGUMENT_BYTES)]
        return [self.python, "-c", _BOOTSTRAP, *self._package, *pieces]

    @cached_property
    def _package(self) -> tuple[str, str, str]:
        """Where the helper is unpacked, its first module, and its zip."""
        names = ("__init__", "helper.__init__", "input.__init__", *self.modules)
        paths = [f"{name.replace('.', '/')}.py" for name in names]
        files = {f"deskfarm_guest/{path}": guest_sources()[path] for path in paths}
        patch = f"from deskfarm_guest.{self.hook} import install; install()\n"
        files["sitecustomize.py"] = patch.encode()
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        place = f"{self.scratch}/.deskfarm-{digest_of(buffer.getvalue())[:12]}"
        return place, self.modules[0], base64.b64encode(buffer.getvalue()).decode()
