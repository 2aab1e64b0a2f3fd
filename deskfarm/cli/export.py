"""`deskfarm export`. What it writes appears whole or not at all, and replaces nothing."""

from argparse import Namespace
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path

from deskfarm.analysis.exports import Source
from deskfarm.analysis.exports.redaction import redacted
from deskfarm.analysis.summary import report_on
from deskfarm.cli.document import ranged
from deskfarm.cli.output import count, say
from deskfarm.cli.report import branches_note, gaps
from deskfarm.client import Farm, Run, connect
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.names import suggest
from deskfarm.core.records import Attempt, Result
from deskfarm.runtime.files import atomic_write

_SUFFIXES = {"parquet": ".parquet", "osworld": "-results", "atif": "-atif", "gif": ".gif"}


def command(args: Namespace) -> int:
    with connect() as farm:
        run = farm.run(args.run)
        ended = sorted(run.results(wait=False), key=lambda result: (result.group, result.sample))
        results, summary = _chosen(run, ended, args.episode), report_on(ended, run.groups())
        if args.format == "gif" and len(results) > 1:
            raise BadInput(f"a GIF shows one episode: add, say, --episode {results[0].id}")
        stem = f"{run.name}-{results[0].id}" if args.episode else run.name
        path = args.output or Path(stem + _SUFFIXES[args.format])
        if path.exists():
            raise BadInput(f"{path} exists: remove it, or give another --output")
        exporter = import_module(f"deskfarm.analysis.exports.{args.format}")
        try:
            with atomic_write(path) as draft:
                exporter.write(_source(farm, run, results), draft)
        except OSError as error:
            raise BadInput(f"{path} cannot be written: {error.strerror or error}") from error
    say(f"Wrote {count(len(results), 'episode')} to {path}.")
    if summary.branches and any(result.branch for result in results):
        say(branches_note(summary.branches))
    if not args.episode and (missing := gaps(summary)):
        success = ranged(summary.success_range, ".1%")
        say(f"{missing} So success is {success}, which a mean of the exported scores hides.")
    return 0


def _chosen(run: Run, results: list[Result], wanted: str | None) -> list[Result]:
    if not results:
        raise BadInput(f"no episode of {run.name} has ended yet")
    if wanted is None:
        return results
    if fitting := [result for result in results if wanted in (result.id, result.task_id)]:
        return fitting[:1]
    hint = suggest(wanted, (result.id for result in results[:5000]))
    raise NotFound(f"{run.name} has no ended episode {wanted!r}{hint}")


def _source(farm: Farm, run: Run, results: list[Result]) -> Source:
    return Source(
        info=run.info(),
        episodes=(redacted(run.with_steps(result)) for result in results),
        blob=lru_cache(8)(farm.blob),
        instruction=run.instruction,
        attempt=partial(_attempt, run),
    )


def _attempt(run: Run, result: Result) -> Attempt | None:
    attempts = run.attempts(result.id) if result.attempt else []
    return next((attempt for attempt in attempts if attempt.id == result.attempt), None)
