import subprocess
import sys

import pytest

from deskfarm.images.recipe import PYTHON
from tests.support.desktops import output_of

DIGEST = """
from deskfarm import images
from deskfarm.core.model import digest_of
from deskfarm.core.settings import Settings
from deskfarm.desktops import layer
print(digest_of(layer.archive(images.require("base", Settings()), network=False)))
"""

pytestmark = pytest.mark.desktop


@pytest.mark.skipif(not sys.version.startswith(f"{PYTHON}."), reason="not the image's Python")
def test_a_desktop_compiles_none_of_the_guests_code(desktop):
    log = output_of(desktop, "python3 -vc 'import deskfarm_guest.init.sandbox' 2>&1")
    loaded = [line for line in log.splitlines() if "code object" in line and "deskfarm" in line]
    assert len(loaded) > 5 and all(line.endswith(".pyc'") for line in loaded)


def test_every_process_makes_the_same_layer_since_snapshots_are_keyed_by_it(monkeypatch):
    digests = set()
    for seed, preamble in (("1", ""), ("2", "import deskfarm.guest.init.pod")):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        digests.add(subprocess.check_output([sys.executable, "-c", preamble + DIGEST], timeout=60))
    assert len(digests) == 1
