"""Finds the files of a data set."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from deskfarm.core.errors import BadInput
from deskfarm.core.names import suggest
from deskfarm.training.chats import dataset_info
from deskfarm.training.chats.dataset_info import Entry

_DEFAULT_FILE = "data.jsonl"
_SUFFIXES = (".jsonl", ".json", ".parquet")
_SHARD = re.compile(r"-\d+(?=-of-(\d+))")


@dataclass(frozen=True)
class RowFile:
    path: Path
    entry: Entry | None = None
    """What a dataset_info.json says of the file."""
    info_folder: Path | None = None


def find(path: Path, names: Sequence[str]) -> list[RowFile]:
    """`names` chooses among the data sets that a dataset_info.json lists."""
    if path.name == dataset_info.FILE:
        return _listed(path.parent, names)
    has_own_rows = not path.is_dir() or (path / _DEFAULT_FILE).exists()
    if names or (not has_own_rows and dataset_info.entries(path)):
        return _listed(path, names)
    return list(map(_described, _files(path)))


def _listed(folder: Path, names: Sequence[str]) -> list[RowFile]:
    if not (entries := dataset_info.entries(folder)):
        raise BadInput(f"{folder} is no folder with a {dataset_info.FILE} that names a file")
    if not names and len(entries) > 1:
        raise BadInput(
            f"{folder / dataset_info.FILE} lists several data sets: choose some with "
            f"datasets=[{','.join(entries):.300}], or name one file"
        )
    found = []
    for name in dict.fromkeys(names or entries):
        if name not in entries:
            raise BadInput(f"datasets: {folder} has no {name}{suggest(name, entries)}")
        entry = dataset_info.checked(folder, name, entries[name])
        named = folder / entry.file_name
        found += [RowFile(f, entry, folder) for f in (_in(named) if named.is_dir() else [named])]
    return found


def _files(path: Path) -> list[Path]:
    """A folder's files are read together only as the shards of one, lest splits be mixed."""
    if not path.is_dir():
        return [path]
    if (path / _DEFAULT_FILE).exists() or not (found := _in(path)):
        return [path / _DEFAULT_FILE]
    if len({_SHARD.sub("", file.name) for file in found}) > 1:
        listing = ", ".join(file.name for file in found)
        raise BadInput(
            f"{path} has several files and no {_DEFAULT_FILE}: name one of {listing:.300}"
        )
    if (shard := _SHARD.search(found[0].name)) and len(found) < int(shard[1]):
        raise BadInput(
            f"{path} has only {len(found)} of its {int(shard[1])} shards: download the others, "
            "or name one file"
        )
    return found


def _in(folder: Path) -> list[Path]:
    files = (file for file in folder.iterdir() if file.name != dataset_info.FILE)
    return sorted(file for file in files if file.suffix in _SUFFIXES)


def _described(file: Path) -> RowFile:
    """A dataset_info.json lies beside the file that it names, or one folder above."""
    for folder in file.absolute().parents[:2]:
        for name, fields in dataset_info.entries(folder).items():
            if folder / fields["file_name"] in (file.absolute(), file.absolute().parent):
                return RowFile(file, dataset_info.checked(folder, name, fields), folder)
    return RowFile(file)
