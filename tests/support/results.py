"""Runs of known scores, made without running anything."""

from datetime import UTC, datetime

from deskfarm.core.model import digest_of
from deskfarm.core.provenance import Provenance
from deskfarm.core.records import Event, Group, RunRecord
from deskfarm.core.spec import RunSpec

MODEL = {"kind": "openai", "model": "m", "url": "http://127.0.0.1:1/v1"}


def made_up(scores, *, domain="", **fields):
    """Groups and results from `{task: [score, ...]}`. None failed, and `...` has not ended."""
    groups = [
        Group(
            key=f"t{n}", task_id=task, task=digest_of(task.encode()), domain=domain, samples=len(s)
        )
        for n, (task, s) in enumerate(scores.items())
    ]
    results = [
        group.result(episode, "failed", **{"error": "desktop: lost"} | fields)
        if score is None
        else group.result(episode, "scored", score=score, **{"stop_reason": "done"} | fields)
        for group in groups
        for episode, score in zip(group.episode_ids(), scores[group.task_id], strict=True)
        if score is not ...
    ]
    return groups, results


def store_run(archive, name, groups, results, **spec):
    spec = RunSpec(**{"name": name, "policy": MODEL} | spec)
    archive.create(RunRecord(name=name, spec=spec, groups=groups, created=datetime.now(UTC)))
    for result in results:
        archive.commit(name, result)


def store_stopped_run(archive, name, cause, deviations):
    """The farm stopped it after the first of two episodes."""
    (groups, [result]), now = made_up({"a": [1, ...]}), datetime.now(UTC)
    record = RunRecord(
        name=name,
        spec=RunSpec(name=name, policy=MODEL),
        groups=groups,
        created=now,
        provenance=Provenance(deviations=deviations),
        events=[Event(what="cancelled", by="policy", at=now, cause=cause)],
    )
    archive.create(record)
    archive.commit(name, result)
