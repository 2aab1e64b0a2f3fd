"""Has one vLLM hold the weights that a call names, for as long as that call lasts.

vLLM is queried for what it has loaded, so either process may restart alone.
"""

import asyncio
import logging
import secrets
import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.core.weights import ADAPTER_CONFIG, Kind, Ref
from deskfarm.inference.weights import refusals
from deskfarm.inference.weights.contents import Files, find_base, read_contents
from deskfarm.inference.weights.engine import ORIGINAL, Engine
from deskfarm.inference.weights.swap_lock import SwapLock
from deskfarm.store.weights import Catalog

log = logging.getLogger(__name__)

KEPT: dict[Kind, int] = {"lora": 8, "full": 2}
"""How many versions stay on the replica, besides those in use."""


class Loader:
    def __init__(self, engine: Engine, catalog: Catalog, folder: Path) -> None:
        self._engine = engine
        self._catalog = catalog
        self._folder = folder
        self._swap_lock = SwapLock()
        self._reloading = asyncio.Lock()
        self._is_original = False
        self._calls = Counter[Ref]()
        self._locks = defaultdict[Ref, asyncio.Lock](asyncio.Lock)
        found = sorted(folder.glob("*@*"), key=lambda copy: copy.stat().st_mtime)
        self._copies = {Ref.parse(copy.name): _kind_in(copy) for copy in found}
        """The least recently used comes first."""
        # These are the unfinished downloads and deletions of a proxy that was killed.
        for leftover in folder.glob(".*"):
            _delete_in_background(leftover)

    @asynccontextmanager
    async def holding(self, ref: Ref | None) -> AsyncIterator[str]:
        """Gives vLLM's name for these weights. None is the base model."""
        if ref is None:
            async with self._resident(ORIGINAL):
                yield (await self._engine.listing()).model
            return
        async with self._copied(ref) as kind:
            if kind == "full":
                async with self._resident(str(ref)):
                    yield (await self._engine.listing()).model
            else:
                async with self._resident(ORIGINAL):
                    await self._load_adapter(ref)
                    yield str(ref)

    async def check(self, ref: Ref) -> None:
        """Raises `BadInput` unless vLLM is sure to take these weights whole. Nothing is loaded."""
        await asyncio.to_thread(self._check, ref, (await self._engine.listing()).source)

    @asynccontextmanager
    async def _resident(self, label: str) -> AsyncIterator[None]:
        async with self._swap_lock.hold(label):
            if not await self._holds(label):
                async with self._reloading:
                    if not await self._holds(label):
                        await self._reload(label)
            yield

    async def _holds(self, label: str) -> bool:
        # The query waits for a step of the engine, and only `_reload` can take the original away.
        if label == ORIGINAL and self._is_original:
            return True
        resident = await self._engine.resident()
        self._is_original = resident == label == ORIGINAL
        return resident == label

    async def _reload(self, label: str) -> None:
        original = (await self._engine.listing()).source
        await self._engine.reload(label, original if label == ORIGINAL else str(self._path(label)))
        log.info("Loaded the full weights %s", original if label == ORIGINAL else label)

    async def _load_adapter(self, ref: Ref) -> None:
        """Each version has a name and a path of its own, which vLLM's prefix cache tells apart."""
        async with self._locks[ref]:
            if str(ref) not in (await self._engine.listing()).adapters:
                await self._engine.load_adapter(str(ref), self._path(ref))
                log.info("Loaded the adapter %s", ref)

    @asynccontextmanager
    async def _copied(self, ref: Ref) -> AsyncIterator[Kind]:
        """vLLM reads an adapter's files again whenever it likes, so they stay while it is used."""
        self._calls[ref] += 1
        try:
            async with self._locks[ref]:
                known = self._copies.pop(ref, None)
                kind = self._copies[ref] = known or await self._copy(ref)
            await self._drop_old(kind)
            yield kind
        finally:
            self._calls -= Counter([ref])

    async def _copy(self, ref: Ref) -> Kind:
        await self.check(ref)
        await asyncio.to_thread(self._catalog.unpack, ref, self._path(ref))
        return _kind_in(self._path(ref))

    def _check(self, ref: Ref, source: str) -> None:
        if (base := find_base(source)) is None:
            raise BadInput(
                f"{ref} cannot be checked against {source}, since the proxy finds no safetensors "
                "files of that model. Serve it as safetensors, from a folder's absolute path or "
                "from the Hugging Face cache (HF_HOME, not --download-dir), where the proxy can "
                "read it too"
            )
        manifest, files = self._catalog.open(ref)
        contents = read_contents(Files.stored(str(ref), manifest, files.chunk_part))
        refusals.check_against(str(ref), contents, base)

    async def _drop_old(self, kind: Kind) -> None:
        for ref in [ref for ref, its in self._copies.items() if its == kind][: -KEPT[kind]]:
            async with self._locks[ref]:
                if ref in self._copies and not self._calls[ref]:
                    await self._engine.unload_adapter(str(ref))
                    del self._copies[ref]
                    hidden = self._path(ref).rename(self._path(f".{secrets.token_hex(8)}"))
                    _delete_in_background(hidden)

    def _path(self, ref: Ref | str) -> Path:
        return self._folder / str(ref)


def _delete_in_background(folder: Path) -> None:
    """Freeing a model's files takes seconds, for which no call should wait."""
    threading.Thread(target=shutil.rmtree, args=(folder, True), daemon=True).start()


def _kind_in(copy: Path) -> Kind:
    return "lora" if (copy / ADAPTER_CONFIG).exists() else "full"
