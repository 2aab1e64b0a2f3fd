"""Times one GRPO update by deskfarm and by TRL, on the same model, samples and threads."""

import argparse
import multiprocessing
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import rig
from benchmarks.update import samples, trainers
from deskfarm.training.learner_spec import LearnerSpec

TARGET = 2.5
MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_ONE_TILE = {"size": {"longest_edge": 512}, "do_image_splitting": False}
_ROUNDING = 1e-3
_COMPARED = 3
"""The gradients are compared on this many samples, in float32, which is slow."""


def apart(function: Callable[..., trainers.Measured], *arguments: Any) -> trainers.Measured:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        measured = process.submit(function, *arguments).result()
    print(f"{function.__name__}: {measured.seconds:.1f} s, {measured.peak_bytes / 1e9:.1f} GB")
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=["bf16", "fp32"], default="bf16")
    parser.add_argument("--micro-batch", type=int, default=1024, help="deskfarm's, in tokens")
    parser.add_argument(
        "--trl-batches", type=int, nargs="+", default=[1, 2], help="TRL's, in samples"
    )
    args = parser.parse_args()
    print(rig.machine())
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        chats = samples.record(Path(scratch))
        if any(len(chats) % size for size in args.trl_batches):
            parser.error(f"each of --trl-batches must divide the {len(chats)} samples")

        def trial(count: int, precision: str, folder: Path) -> trainers.Trial:
            spec = LearnerSpec(
                precision=precision, micro_batch=args.micro_batch, processor=_ONE_TILE
            )
            return trainers.Trial(
                MODEL, samples.tokenised(chats[:count], MODEL, _ONE_TILE), spec, folder
            )

        apart(trainers.by_deskfarm, trial(_COMPARED, "fp32", ours))
        apart(trainers.by_trl, trial(_COMPARED, "fp32", theirs), 1)
        error = trainers.gradient_error(ours, theirs)
        print(
            f"The gradient differs from TRL's, one sample at a time, by {error:.1e} of its length."
        )

        timed = trial(len(chats), args.precision, ours)
        print(
            f"{len(chats)} samples of {fmean(len(s.prompt + s.reply) for s in timed.samples):.0f} "
            f"tokens show {len({image for chat in chats for image in chat.images})} screenshots "
            f"{sum(len(chat.images) for chat in chats)} times, in {args.precision}."
        )
        mine = apart(trainers.by_deskfarm, timed)
        others = {size: apart(trainers.by_trl, timed, size) for size in args.trl_batches}

    results = {"deskfarm": mine} | {f"TRL, {size} a pass": each for size, each in others.items()}
    rig.table(
        ["", "Samples a second", "Time", "Peak memory"],
        *(
            [
                name,
                f"{len(chats) / each.seconds:.2f}",
                f"{each.seconds / mine.seconds:.1f}x",
                f"{each.peak_bytes / 1e9:.1f} GB",
            ]
            for name, each in results.items()
        ),
    )
    best = min(others.values(), key=lambda each: each.seconds)
    rig.require(
        {
            f"{TARGET}x the speed of TRL at its fastest": best.seconds >= TARGET * mine.seconds,
            "no more memory than TRL at its fastest": mine.peak_bytes <= best.peak_bytes,
            "the same gradient": error < _ROUNDING,
        }
    )


if __name__ == "__main__":
    main()
