import argparse
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import rig, throughput
from benchmarks.meter import Meter, Spent
from benchmarks.processes import ProcessFarm, process_farm
from benchmarks.throughput import bare
from tests.support.desktops import eventually
from tests.support.minio import MinioServer

SLOTS = 32
FOLDER, MINIO = "Empty episodes, in a folder", "Empty episodes, in MinIO on the same cores"
TARGETS = {FOLDER: 1 / 3, MINIO: 1 / 5}


def play_empty(farm: ProcessFarm, count: int) -> None:
    farm.play(farm.empty | {"policy": {"kind": "noop"}, "samples": count})


def run_bare(farm: ProcessFarm, count: int) -> None:
    app, redis = bare.bare_app(farm.settings), farm.redis.client
    for number in range(count):
        app.send_task(bare.TASK, args=[f"run/task.{number}"], retry=False)
    eventually(lambda: farm.check() or not redis.exists(bare.QUEUE, "unacked"), 300)


def main() -> None:
    parser = argparse.ArgumentParser(description=throughput.__doc__)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--episodes", type=int, default=1000, help="in a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--minio", default=shutil.which("minio"), help="the server's program")
    args = parser.parse_args()
    print(rig.machine())
    meter, warm_up = Meter(), args.workers * SLOTS
    tasks, episodes = Spent(), Spent()
    with process_farm(slots=SLOTS) as farm:
        for _ in range(args.workers):
            farm.spawn(bare.__name__)
        farm.start_workers(args.workers)
        run_bare(farm, warm_up)
        play_empty(farm, warm_up)
        # They take turns, so that a change in the machine's load falls on both.
        for _ in range(args.rounds):
            with meter.adding(tasks, 3 * args.episodes):
                run_bare(farm, 3 * args.episodes)
            with meter.adding(episodes, args.episodes):
                play_empty(farm, args.episodes)
    ways = {"Bare Celery tasks": tasks, FOLDER: episodes}

    if args.minio:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            stack.callback((minio := MinioServer(args.minio, Path(folder))).kill)
            farm = stack.enter_context(process_farm(slots=SLOTS, **minio.settings("runs")))
            farm.start_workers(args.workers)
            play_empty(farm, warm_up)
            ways[MINIO] = in_minio = Spent()
            for _ in range(args.rounds):
                with meter.adding(in_minio, args.episodes):
                    play_empty(farm, args.episodes)

    rows = [
        [name, f"{way.rate:.0f}", f"{way.rate / tasks.rate:.0%}", f"{1000 * way.cpu_each:.1f} ms"]
        for name, way in ways.items()
    ]
    rig.table(["", "A second", "Of the bare rate", "CPU for each, in all processes"], *rows)
    rig.require(
        {
            f"{name}: {share:.0%} of the bare rate": ways[name].rate >= share * tasks.rate
            for name, share in TARGETS.items()
            if name in ways
        }
    )


if __name__ == "__main__":
    main()
