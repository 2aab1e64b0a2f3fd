"""Runs episodes of known score while the farm's parts and links fail, and checks every one."""

import argparse
import ctypes
import logging
import os
import shutil
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import rig, stand_in
from benchmarks.faults.checks import Audit, Finding, report, shortfalls
from benchmarks.faults.injection import POLICY_TIMEOUT, Injector
from benchmarks.faults.known import Solver, known_tasks
from benchmarks.faults.parts import Parts
from benchmarks.faults.plan import ROUND, plan
from benchmarks.faults.workload import Pace, Workload
from deskfarm.core.spec import PolicySpec
from tests.support.links import Link
from tests.support.model import ScriptedModel

SLOTS = 16
RUN_EPISODES = 250
"""Redis is wiped every minute or so, and each time both schedulers read all of every run."""

_PROGRESS_SECONDS = 20
_PR_SET_CHILD_SUBREAPER = 36


def start_users(
    parts: Parts, policy: PolicySpec, injector: Injector, args: argparse.Namespace
) -> Workload:
    workload = Workload(parts.farm, known_tasks(args.folder / "tasks", count=10))

    def share_of(episodes: int) -> Pace:
        """These cost many times the CPU of the others, and so are spread over the campaign."""
        return lambda had: had < episodes * min(1, workload.ended() / args.episodes)

    def wants_real(had: int) -> bool:
        return share_of(args.real)(had) or injector.wants_desktop.is_set()

    # With one attempt, an outage or a dead worker that spent it would show as a lost episode.
    light = {"desktop": {"image": stand_in.IMAGE}, "max_attempts": 1, "concurrency": 15}
    real = {"desktop": {"width": 640, "height": 480}, "max_attempts": 10, "concurrency": 2}
    light["policy"] = real["policy"] = policy
    size = min(RUN_EPISODES, -(-args.episodes // 10))
    for name in ("a", "b"):
        workload.evaluate(f"evaluation-{name}", light, size=size)
        workload.train(f"training-{name}", light, group=5, size=size)
        workload.branch(f"branch-{name}", light, samples=4, pace=share_of(args.episodes // 20))
    workload.evaluate("real", real, size=2, pace=wants_real)
    workload.branch(
        "realbranch", real | {"concurrency": 1}, samples=2, pace=share_of(args.real // 5)
    )
    return workload


def inject_all(
    parts: Parts,
    injector: Injector,
    workload: Workload,
    threads: ThreadPoolExecutor,
    args: argparse.Namespace,
) -> None:
    """Faults come due as episodes end, so a farm that is stuck gets no restart to rescue it."""
    began, under_way = time.monotonic(), dict[Future[None], str]()
    printed = began

    def watch(condition: Callable[[], object]) -> object:
        nonlocal printed
        for done in [each for each in under_way if each.done()]:
            what = under_way.pop(done)
            if error := done.exception():
                workload.errors.append(f"{what}: {type(error).__name__}: {error}")
        workload.errors += [f"{s.name} ended by itself" for s in parts.services if s.has_crashed]
        if (now := time.monotonic()) - printed > _PROGRESS_SECONDS:
            printed, landed = now, injector.landed.copy().total()
            counts = f"{workload.ended():6,} episodes, {landed:5,} faults, {len(under_way)} due"
            print(f"{now - began:6.0f} s: {counts}", flush=True)
        return condition()

    def wait(condition: Callable[[], object]) -> bool:
        return workload.wait(partial(watch, condition)) and not workload.errors

    for fault in plan(args.seed, args.faults, args.only):
        if wait(lambda fault=fault: workload.ended() >= fault.at * args.episodes):
            under_way[threads.submit(injector.inject, fault)] = fault.kind
    if wait(lambda: not under_way):
        under_way |= {threads.submit(injector.await_work, s): "at the end" for s in parts.services}
    wait(lambda: not under_way and workload.ended() >= args.episodes)
    injector.stop()
    workload.may_end.set()
    wait(lambda: False)
    futures.wait(under_way)


def campaign(stack: ExitStack, args: argparse.Namespace) -> bool:
    began, solver = time.monotonic(), Solver(args.seed)
    threads = stack.enter_context(ThreadPoolExecutor(args.faults + 100))
    model = stack.enter_context(ScriptedModel(solver))
    model.requests = deque(maxlen=0)  # They would fill a gigabyte.
    link = stack.enter_context(Link(model.port))
    parts = Parts(stack, args.folder, args.minio, slots=SLOTS)
    for _ in range(args.workers):
        parts.add_worker(fenced=args.fencing)
    parts.await_start()
    injector = Injector(parts, solver, link)
    stack.callback(injector.stop)
    policy = model.spec(url=f"http://127.0.0.1:{link.port}/v1", timeout=POLICY_TIMEOUT, patience=3)
    workload = start_users(parts, policy, injector, args)
    inject_all(parts, injector, workload, threads, args)

    print(f"{time.monotonic() - began:6.0f} s: checking {workload.ended():,} episodes", flush=True)
    audit = Audit(parts.farm, parts.store, parts.redis.client)
    audit.check_runs(workload)
    audit.findings += [Finding("crashed", s.name) for s in parts.services if s.has_crashed]
    if not audit.findings:  # Or runs may still be going, and what they hold is the evidence.
        audit.check_gone(parts.processes)
        audit.check_gone(parts.files)
        audit.check_gone(lambda: (str(group) for group in injector.cgroups if group.exists()))
        for worker in parts.workers:
            worker.stop()
        audit.check_emptied(workload)
    targets = args.faults, args.episodes
    audit.findings += shortfalls(injector.landed.total(), workload.ended(), targets)
    title = f"\nSeed {args.seed}, {(time.monotonic() - began) / 60:.1f} min, {rig.machine()}"
    print(report(title, injector.landed, workload, audit))
    return not audit.findings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=10_000, help="at least this many in all")
    parser.add_argument("--real", type=int, default=150, help="of which on real desktops")
    parser.add_argument("--faults", type=int, default=1000, help=f"{len(ROUND)} have every kind")
    parser.add_argument("--only", default="", help="the kinds of fault whose names have this text")
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--fencing", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--minio", default=shutil.which("minio"), help="the server's program")
    args = parser.parse_args()
    if not args.minio or not shutil.which(args.minio):
        parser.error('give MinIO\'s program, as in --minio "$(scripts/minio-env)"')
    if not 0 < args.real < args.episodes or min(args.workers, args.faults) < 1:
        parser.error("--real must lie between 0 and --episodes, and the rest must be positive")
    if not any(args.only in kind for kind in ROUND):
        parser.error(f"--only matches none of: {'; '.join(ROUND)}")
    for variable in [name for name in os.environ if name.startswith("DESKFARM_")]:
        if variable != "DESKFARM_CACHE":  # The user's own farm and store must stay out of this.
            del os.environ[variable]
    # What a killed worker leaves running then becomes a child of this process, and is found.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    args.folder = Path(tempfile.mkdtemp(prefix="deskfarm-faults-"))
    logging.basicConfig(filename=args.folder / "faults.log", format="%(asctime)s %(message)s")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    sys.setswitchinterval(0.001)  # The links are threads of this process, and must not be slow.
    with ExitStack() as stack:
        passed = campaign(stack, args)
    if not passed:
        raise SystemExit(f"The logs are in {args.folder}")
    shutil.rmtree(args.folder)


if __name__ == "__main__":
    main()
