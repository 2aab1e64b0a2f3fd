"""`deskfarm setup` and `deskfarm doctor`: getting a machine ready, and saying what it lacks."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from deskfarm import desktops, images, tasks
from deskfarm.core.errors import BadInput, DeskfarmError
from deskfarm.core.names import suggest
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops.setup import build_image, is_custom_disk
from deskfarm.local import redis_server
from deskfarm.runtime.packages import Finding, Say, install_packages
from deskfarm.store import open_store
from deskfarm.tasks.registry import FORMATS


def set_up(names: Sequence[str], settings: Settings, say: Say, *, with_vm: bool = False) -> None:
    """Each name is an image's, a custom disk's, or that of a benchmark with its own machines."""
    built, benchmarks = images.names(settings), [each.name for each in FORMATS if each.code]
    known = list(dict.fromkeys([*built, *settings.vm_images, *benchmarks]))
    for name in names:
        if name not in known and not is_custom_disk(name, settings):
            raise BadInput(
                f"there is no image {name!r}, only {', '.join(known)}{suggest(name, known)}"
            )
    if not redis_server.find():
        install_packages([redis_server.PACKAGE], say)
    desktops.prepare(settings, say)
    chosen = list(dict.fromkeys(names or [DesktopSpec().image]))
    # A build mostly waits on one core or the network, so builds run side by side.
    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(build_image, name, settings, say, with_vm=with_vm) for name in chosen]
        for graders in {_graded_like(name, settings) for name in chosen}:
            builds.append(pool.submit(tasks.prepare, graders, settings, say))
        for build in builds:
            build.result()
    say(f"Ready: {', '.join(chosen)}")


def _graded_like(name: str, settings: Settings) -> str:
    """The shipped image or the benchmark whose graders go with it."""
    if is_custom_disk(name, settings):
        return "osworld"  # Such a disk serves OSWorld's API, and so its tasks.
    parent = images.Recipe.named(name, settings).parent if name in images.names(settings) else None
    return parent.name if parent else name


def diagnose(settings: Settings) -> list[Finding]:
    redis, vllm = redis_server.find(), shutil.which(settings.vllm)
    no_vllm = "not installed; policy=vllm needs `pip install vllm`, or DESKFARM_VLLM"
    return [
        Finding("Redis", bool(redis), redis or "not installed: run `deskfarm setup`"),
        _store(settings),
        *desktops.findings(settings),
        *images.findings(settings),
        *tasks.findings(settings),
        Finding("vLLM", bool(vllm), vllm or no_vllm, required=False),
    ]


def _store(settings: Settings) -> Finding:
    key = f"probes/{os.getpid()}"
    try:
        store = open_store(settings)
        store.put(key, b"")
        store.delete(key)
    except DeskfarmError as error:
        return Finding("store", False, str(error))
    return Finding("store", True, settings.store or str(settings.home / "store"))
