"""Publishes and withdraws weights. Only a line's owner may change it, and anyone may run it."""

from datetime import UTC, datetime

from deskfarm.core.errors import BadInput, Forbidden, NotFound
from deskfarm.core.spec import PolicySpec
from deskfarm.core.weights import BASE, Publication, Ref, Weights, WeightsLine
from deskfarm.inference.weights import refusals
from deskfarm.inference.weights.contents import Files, read_contents
from deskfarm.ledger.runs import RunLedger
from deskfarm.protocol.runs import User
from deskfarm.store.archive import Archive
from deskfarm.store.base import Store
from deskfarm.store.weights import Catalog


class Publisher:
    def __init__(self, store: Store, ledger: RunLedger) -> None:
        self.catalog = Catalog(store)
        self._archive = Archive(store)
        self._ledger = ledger

    def publish(self, name: str, publication: Publication, user: User) -> Weights | None:
        """Add a version, or return None if it is acceptable but its files are not yet uploaded."""
        line = self.catalog.claim(WeightsLine(name=name, owner=user.name, base=publication.base))
        _check_owner(line, user)
        if line.base != publication.base:
            raise BadInput(f"base: the weights {name} are for {line.base}, not {publication.base}")
        newest = self.catalog.newest(name)
        if newest and newest.kind != publication.kind:
            raise BadInput(
                f"{newest.ref} is {newest.kind} weights, and these are {publication.kind}: "
                "publish them under another name"
            )
        if newest and publication.version is None and newest.digest == publication.digest:
            return newest
        version = publication.version or max(self.catalog.numbers(name), default=BASE) + 1
        _check_unchanged(self.catalog.record(name, version), publication)
        files = self.catalog.files(name, publication.digest)
        if (manifest := files.manifest()) is None:
            return None
        uploaded = Files.stored(str(Ref(name, version)), manifest, files.chunk_part)
        try:
            _check_files(uploaded, publication)
        except BadInput:
            self.catalog.free(name, publication.digest)
            raise
        weights = Weights(
            name=name,
            version=version,
            kind=publication.kind,
            base=publication.base,
            digest=publication.digest,
            size=manifest.size,
            created=datetime.now(UTC),
        )
        _check_unchanged(first := self.catalog.add(weights), publication)
        return first

    def withdraw(self, name: str, version: int, user: User) -> bool:
        """Free a version's files, or return False while an unfinished run depends on the
        version.
        """
        self.check_owner(name, user)
        weights = self.catalog.record(name, version)
        if weights is None:
            raise NotFound(f"there are no weights {Ref(name, version)}")
        refs = [weights.ref, *([name] if weights == self.catalog.newest(name) else [])]
        if any(policy.weights in refs for policy in self.in_use().values()):
            return False
        self.catalog.withdraw(weights)
        return True

    def check_owner(self, name: str, user: User) -> None:
        if (line := self.catalog.line(name)) is None:
            raise NotFound(f"nothing is published as {name}")
        _check_owner(line, user)

    def in_use(self) -> dict[str, PolicySpec]:
        """The policy of each unfinished run that calls one of the farm's own vLLM pools."""
        runs = [d.run for d in self._ledger.demand()[1] if d.pool and not d.finished]
        return {run: self._archive.record(run).spec.policy for run in runs}


def _check_owner(line: WeightsLine, user: User) -> None:
    if not user.admin and user.name != line.owner:
        raise Forbidden(
            f"the weights {line.name} are {line.owner}'s: only they or an admin may change them"
        )


def _check_files(files: Files, publication: Publication) -> None:
    """The scheduler does not have the base model, so each replica makes the checks that need it."""
    contents = read_contents(files)
    if contents.kind != publication.kind:
        raise BadInput(f"kind: the files are {contents.kind} weights, not {publication.kind}")
    refusals.check_alone(files.where, contents, vision_lora=publication.vision_lora)


def _check_unchanged(earlier: Weights | None, publication: Publication) -> None:
    if earlier and earlier.digest != publication.digest:
        raise BadInput(
            f"{earlier.ref} was published with other files, and a version never changes: "
            "give these a new version"
        )
