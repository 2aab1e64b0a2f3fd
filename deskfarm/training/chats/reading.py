"""From a data set's files to its examples, and which of its replies are learnt."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest, digest_of, explain
from deskfarm.training.chats import files
from deskfarm.training.chats.decoding import rows_in
from deskfarm.training.chats.episodes import EpisodeCounter
from deskfarm.training.chats.examples import examples_of
from deskfarm.training.chats.rows import Row
from deskfarm.training.chats.thinking import with_switch
from deskfarm.training.examples import ChatExample
from deskfarm.training.spool import Spool

Turns = Literal["last", "all", "auto"]


@dataclass(frozen=True)
class DataSet:
    chats: Sequence[ChatExample]
    """The examples lie on disk, and each is read when it is asked for."""
    failures: int
    """The number of rows that were left out because their episodes did not succeed."""
    digest: Digest
    unread: list[str]
    """The keys that were taken for metadata, and so are not trained on."""
    unlearnt: int
    """The number of rows that seem to be whole episodes, of which only the last reply is learnt."""


def read_chats(
    path: Path,
    turns: Turns = "last",
    *,
    datasets: Sequence[str] = (),
    images: Path | None = None,
    enable_thinking: bool | None = None,
) -> DataSet:
    """Reads a JSON Lines, JSON or Parquet file, or a folder of them, one row at a time.

    `enable_thinking` is for the rows that do not set it.
    """
    chats, failures, unread, unlearnt, digests = Spool[ChatExample](), 0, set[str](), 0, []
    try:
        for file in files.find(path, datasets):
            learns_all = turns == "all" or (turns == "auto" and _has_whole_episodes(file))
            folders = [images] if images else [*filter(None, (file.info_folder, file.path.parent))]
            episodes = EpisodeCounter()
            for where, row in _rows(file):
                unread.update(row.model_extra or ())
                if row.has_failed:
                    failures += 1
                    continue
                with _at(where):
                    made = enumerate(
                        examples_of(row, where, folders, learns_all=learns_all), len(chats)
                    )
                    chats.extend(with_switch(chat, n, enable_thinking) for n, chat in made)
                if turns == "last":
                    episodes.add(row)
            unlearnt += episodes.whole_episodes()
            with file.path.open("rb") as content:
                digests.append(hashlib.file_digest(content, "sha256").hexdigest())
    except OSError as error:
        raise BadInput(f"{error.filename or path}: {error.strerror or error}") from error
    if not chats:
        found = f"all {failures} rows are of failed episodes" if failures else "it has no rows"
        named = file.path if len(digests) == 1 else path
        raise BadInput(f"{named} holds no success to learn from: {found}")
    digest = digests[0] if len(digests) == 1 else digest_of("".join(digests).encode())
    return DataSet(chats, failures, digest, sorted(unread), unlearnt)


def _has_whole_episodes(file: files.RowFile) -> bool:
    episodes = EpisodeCounter()
    for _, row in _rows(file):
        if not row.has_failed:
            episodes.add(row)
    return episodes.whole_episodes() > 0


def _rows(file: files.RowFile) -> Iterator[tuple[str, Row]]:
    for where, fields in rows_in(file.path):
        with _at(where):
            yield where, Row.model_validate(file.entry.renamed(fields) if file.entry else fields)


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise BadInput(f"{where}: {explain(error)}") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{where}: {error}") from error
