"""`deskfarm triage`: the episodes that did not succeed, grouped by what went wrong."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence

from deskfarm.analysis.diagnosis import CAUSES
from deskfarm.analysis.sentences import SentenceGroup, group_alike
from deskfarm.analysis.summary import EXAMPLES
from deskfarm.analysis.triage import Triage
from deskfarm.cli.config import Composition
from deskfarm.cli.document import Block, Heading, Table, render
from deskfarm.cli.judging import Judging
from deskfarm.cli.output import count, say, show_json
from deskfarm.cli.report import SHOWN, stop_note
from deskfarm.client import connect
from deskfarm.core.errors import BadInput
from deskfarm.core.spec import RunSpec
from deskfarm.protocol.runs import RunInfo

CONCURRENCY = 8

_OF_THE_RESULT = {"task_id", "domain", "sample", "score", "stop_reason", "error", "branch"}


def command(args: Namespace) -> int:
    spec = _spec_of(args.overrides)
    is_whole = True
    with connect(say=say) as farm:
        for run in farm.find([args.run]):
            info, triage = run.info(), Triage.of(run.results(wait=False))
            written = {each.episode: each for each in run.explanations()}
            if spec.judge:
                judging = Judging(farm, run, spec.judge, spec.concurrency or CONCURRENCY)
                is_whole &= judging.fill_in(written, triage.results)
            groups = group_alike(written.values())
            if args.json:
                for note in _notes(info, triage):
                    say(note)
                _print_objects(run.name, triage, groups)
            else:
                render(_blocks(info, triage, groups))
    return 0 if is_whole else 1


def _spec_of(overrides: Sequence[str]) -> RunSpec:
    given = Composition(overrides).changes() if overrides else {}
    if others := sorted(given.keys() - {"judge", "concurrency"}):
        raise BadInput(f"{others[0]}: triage takes only the keys of judge, and concurrency")
    return RunSpec.checked(given)


def _print_objects(run: str, triage: Triage, groups: Sequence[SentenceGroup]) -> None:
    judged = {
        each.episode: {"model": each.model, "sentence": each.sentence, "group": group.sentence}
        for group in groups
        for each in group.explanations
    }
    for group in (*triage.whole, *triage.branches):
        for result, step in group.episodes:
            own = result.model_dump(mode="json", include=_OF_THE_RESULT)
            found = {"run": run, "episode": result.id, "cause": group.cause, "step": step}
            show_json(found | own | {"judge": judged.get(result.id)})


def _blocks(info: RunInfo, triage: Triage, groups: Sequence[SentenceGroup]) -> Iterator[Block]:
    for noun, causes, ended in (
        ("episode", triage.whole, triage.judged),
        ("branched episode", triage.branches, triage.branched),
    ):
        if not (wrong := sum(len(group.episodes) for group in causes)):
            continue
        yield Heading(f"Run {info.name}: {wrong:,} of {count(ended, noun)} did not succeed")
        yield Table(
            ["Cause", ">Episodes", ">Share", "Examples, with the step where it began"],
            [
                [
                    group.cause,
                    f"{len(group.episodes):,}",
                    f"{len(group.episodes) / ended:.1%}",
                    ", ".join(_at(result.id, step) for result, step in group.examples),
                ]
                for group in causes
            ],
        )
    seen = dict.fromkeys(group.cause for group in (*triage.whole, *triage.branches))
    yield from (f"{cause}: {CAUSES[cause]}" for cause in seen if cause in CAUSES)
    if groups:
        steps = {each.id: each.diagnosis.step for each in triage.results if each.diagnosis}
        yield from _sentences(groups, steps)
    yield from _notes(info, triage)
    if seen:
        yield f"`deskfarm view {info.name}` leads from each cause to its steps."


def _sentences(groups: Sequence[SentenceGroup], steps: Mapping[str, int | None]) -> Iterator[Block]:
    models = ", ".join(sorted({model for group in groups for model in group.models}))
    yield Heading(f"Written by a model ({models}), which may be wrong")
    rows = [
        [
            f"{len(group.explanations):,}",
            group.sentence,
            ", ".join(_at(e.episode, steps.get(e.episode)) for e in group.explanations[:EXAMPLES]),
        ]
        for group in groups[: 2 * SHOWN]
    ]
    yield Table([">Episodes", "The model's sentence", "Examples"], rows)
    if more := len(groups) - len(rows):
        yield f"`--json` has {count(more, 'smaller group')} too."


def _at(episode: str, step: int | None) -> str:
    return f"{episode} (step {step})" if step else episode


def _notes(info: RunInfo, triage: Triage) -> Iterator[str]:
    name, state, judged = info.name, info.progress, triage.judged + triage.branched
    if not state.finished:
        yield (
            f"The run {name} is still going: {triage.ended:,} of {count(state.total, 'episode')} "
            "have ended. The quick ones end first, so the shares may change."
        )
    if state.stopped:
        yield stop_note(name, state.stopped)
    if not triage.results and judged:
        yield f"No failures in {name}: {count(judged, 'episode')} with a score, and all succeeded."
    elif not triage.results:
        yield f"No failures in {name}, since no episode has a score or has failed."
    for episodes, why in ((triage.cancelled, "cancelled"), (triage.ungraded, "with no grader")):
        if episodes:
            yield f"Neither a success nor a failure: {count(episodes, 'episode')} {why}."
