"""The getter `googledrive_file`, which the worker performs, so that no grader holds a key."""

from collections.abc import Mapping
from typing import Self

from pydantic import ConfigDict, JsonValue

from deskfarm.core.model import Model
from deskfarm.tasks.setup.drive import titled


class DriveFiles(Model):
    """One file or a list of them, each found by its path or by a query for each level."""

    model_config = ConfigDict(extra="ignore")

    dest: str | list[str]
    query: list[str] | None = None
    path: list[str] | None = None
    query_list: list[list[str]] | None = None
    path_list: list[list[str]] | None = None

    @classmethod
    def of(cls, getter: Mapping[str, JsonValue]) -> Self:
        """Parse a getter, or raise `ValueError`."""
        try:
            files = cls.model_validate(getter)
            if files.wanted():
                return files
        except ValueError:
            pass
        raise ValueError(
            'a googledrive_file needs a "dest" with a "query" or "path", or a list of them with a '
            '"query_list" or "path_list" of the same length'
        )

    def wanted(self) -> dict[str, list[str]]:
        """The queries that lead to each file, by its name in the grader's cache."""
        if isinstance(self.dest, str):
            queries = self.query or _queries_for(self.path or [])
            return {self.dest: queries} if queries else {}
        several = self.query_list or [_queries_for(path) for path in self.path_list or []]
        return dict(zip(self.dest, several, strict=True))

    def as_rule(self, found: Mapping[str, str]) -> dict[str, JsonValue]:
        """A getter that gives what this one would: each file's place in `found`, or None."""
        if isinstance(self.dest, str):
            return {"type": "rule", "rules": found.get(self.dest)}
        return {"type": "rule", "rules": [found.get(name) for name in self.dest]}


def _queries_for(path: list[str]) -> list[str]:
    return [titled(title, is_folder=n < len(path)) for n, title in enumerate(path, start=1)]
