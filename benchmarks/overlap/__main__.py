import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from scipy.stats import binomtest

from benchmarks import overlap
from benchmarks.overlap import Measurement, flagged
from deskfarm.analysis.estimates import Interval
from deskfarm.cli.document import Table, render, with_interval
from deskfarm.core.spec import TasksSpec
from deskfarm.evolution.synthesis import OverlapSpec
from deskfarm.evolution.synthesis.encoder import Embedding, encoder
from deskfarm.tasks import load


def main() -> None:
    parser = argparse.ArgumentParser(description=overlap.__doc__)
    parser.add_argument("osworld", type=Path, help="OSWorld's test_all.json")
    parser.add_argument("--model", default=OverlapSpec().model)
    args = parser.parse_args()
    osworld = [loaded.task for loaded in load(TasksSpec(path=args.osworld))]
    encode_once = cache(encoder(args.model))

    def encode(texts: Sequence[str]) -> list[Embedding]:
        return encode_once(tuple(texts))

    thresholds = Measurement.of(osworld, encode, 1).thresholds()
    columns = [_outcomes(Measurement.of(osworld, encode, each)) for each in thresholds]
    own = encode([task.instruction for task in osworld])
    siblings = [each.nearest(own[:n] + own[n + 1 :])[1] for n, each in enumerate(own)]
    for column, threshold in zip(columns, thresholds, strict=True):
        column["OSWorld's tasks, against its others"] = [each >= threshold for each in siblings]
    rows = [[name, *(_rate(column[name]) for column in columns)] for name in columns[0]]
    render([f"{args.model}, on the test half", Table(["Threshold", *map(str, thresholds)], rows)])


def _outcomes(found: Measurement) -> dict[str, list[bool]]:
    rewordings, unrelated = found.rewordings["test"], found.unrelated["test"]
    return {
        "Rewordings caught": flagged(rewordings),
        **{
            f"  {distance}": flagged([c for c in rewordings if c.fields["distance"] == distance])
            for distance in ("near", "middle", "far")
        },
        "  nearest to their original": [c.match.nearest == c.fields["task"] for c in rewordings],
        "Unrelated tasks rejected": flagged(unrelated),
        "  in OSWorld's applications": flagged(
            [case for case in unrelated if case.fields["application"] != "other"]
        ),
    }


def _rate(outcomes: Sequence[bool]) -> str:
    hits, total = int(sum(outcomes)), len(outcomes)
    interval = Interval(**binomtest(hits, total).proportion_ci(method="wilson")._asdict())
    return f"{hits}/{total} {with_interval(hits / total, interval, '.1%')}"


if __name__ == "__main__":
    main()
