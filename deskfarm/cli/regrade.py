"""`deskfarm regrade`: a run's episodes, graded again."""

from argparse import Namespace
from collections.abc import Iterator

from deskfarm.analysis.score_changes import ScoreChanges
from deskfarm.cli.config import Composition
from deskfarm.cli.document import Block, Table, render
from deskfarm.cli.output import count, number, one_line, say, show_json
from deskfarm.cli.progress import announce, cancelling_on_interrupt, watch
from deskfarm.cli.report import report
from deskfarm.client import Run, connect


def command(args: Namespace) -> int:
    given = Composition(args.overrides).changes()
    with connect(say=say) as farm:
        runs: list[Run] = []
        with cancelling_on_interrupt(runs):
            runs.append(run := farm.regrade(args.run, given))
            announce(runs)
            watch(runs)
        changes = run.score_changes()
        report(run, "json" if args.json else "table")
        if args.json:
            show_json(changes.model_dump())
        else:
            render(list(_blocks(args.run, changes)), markdown=False)
        progress = run.info().progress
        return 0 if progress.scored + len(changes.unplayed) == progress.total else 1


def _blocks(source: str, changes: ScoreChanges) -> Iterator[Block]:
    yield f"{count(len(changes.changed), 'score')} changed, and {changes.unchanged:,} did not."
    yield Table(
        ["Episode", ">Before", ">After"],
        [[c.episode, number(c.before, ".4g"), number(c.after, ".4g")] for c in changes.changed],
    )
    yield Table(
        ["Not replayed, so no score", "Why"],
        [[episode, one_line(why, 160)] for episode, why in changes.diverged.items()],
    )
    if changes.unplayed:
        unplayed = count(len(changes.unplayed), "episode")
        yield f"No score for {unplayed} that {source} did not play to the end."
