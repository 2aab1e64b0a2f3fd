"""Runs episodes of known score while the farm's parts die, and checks that nothing was lost."""

import argparse
import ctypes
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks import rig, stand_in
from benchmarks.faults.checks import Audit, Finding, report
from benchmarks.faults.injection import POLICY_TIMEOUT, Fault, Injector, plan
from benchmarks.faults.known import Solver, known_tasks
from benchmarks.faults.parts import Parts
from benchmarks.faults.workload import Workload
from tests.support.model import ScriptedModel

_PR_SET_CHILD_SUBREAPER = 36


def start_users(
    parts: Parts, model: ScriptedModel, injector: Injector, args: argparse.Namespace
) -> Workload:
    tasks = known_tasks(args.folder / "tasks", count=10)
    workload, half = Workload(parts.farm, tasks), -(-(args.episodes - args.real) // 2)
    policy = model.spec(timeout=POLICY_TIMEOUT, patience=3)
    # With one attempt, an outage or a dead worker that spent it would show as a lost episode.
    light = {"desktop": {"image": stand_in.IMAGE}, "max_attempts": 1, "concurrency": 5}
    real = {"desktop": {"width": 640, "height": 480}, "max_attempts": 10, "concurrency": 2}
    workload.evaluate("evaluation", {"policy": policy, **light}, quota=half)
    workload.train("training", {"policy": policy, **light}, quota=half, group=5)
    workload.evaluate(
        "real", {"policy": policy, **real}, quota=args.real, on_call=injector.wants_desktop
    )
    workload.branch("branch", {"policy": policy, **light}, quota=args.episodes // 10, samples=4)
    workload.branch(
        "realbranch", {"policy": policy, **real, "concurrency": 1}, quota=args.real // 5, samples=2
    )
    return workload


def campaign(stack: ExitStack, args: argparse.Namespace) -> bool:
    began, solver = time.monotonic(), Solver(args.seed)
    faults = plan(args.seed, args.rounds)
    threads = stack.enter_context(ThreadPoolExecutor(len(faults) or 1))
    model = stack.enter_context(ScriptedModel(solver))
    parts = Parts(stack, args.folder, args.minio)
    for _ in range(args.workers):
        parts.add_worker(fenced=args.fencing)
    parts.await_start()
    injector = Injector(parts, solver)
    workload = start_users(parts, model, injector, args)

    def is_due(fault: Fault) -> bool:
        return workload.ended() >= fault.at * args.episodes

    injections = []
    for fault in faults:
        if workload.wait(lambda fault=fault: is_due(fault)):
            seconds, ended = time.monotonic() - began, workload.ended()
            print(f"{seconds:6.0f} s, {ended:5,} ended: {fault.kind}, {fault.seconds:.1f} s")
            injections.append(threads.submit(injector.inject, fault))
    workload.errors += [f"a fault: {error!r}" for i in injections if (error := i.exception())]
    workload.may_end.set()
    workload.wait()

    audit = Audit(parts.farm, parts.store, parts.redis.client)
    for service in parts.services:
        if service.crashes or service.process.poll() is not None:
            audit.findings.append(Finding("crashed", f"{service.name} ended by itself"))
    audit.check_runs(workload)
    if not audit.findings:  # Or runs may still be going, and what they hold is the evidence.
        audit.check_gone(parts.processes)
        audit.check_gone(parts.files)
        audit.check_gone(lambda: (str(group) for group in injector.cgroups if group.exists()))
        for worker in parts.workers:
            worker.stop()
        audit.check_emptied(workload)
    title = f"\nSeed {args.seed}, {time.monotonic() - began:.0f} s, {rig.machine()}"
    print(report(title, injector.landed, workload, audit))
    return not audit.findings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=2000, help="at least this many in all")
    parser.add_argument("--real", type=int, default=100, help="of which on real desktops")
    parser.add_argument("--rounds", type=int, default=10, help="each has every fault once")
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--fencing", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--minio", default=shutil.which("minio"), help="the server's program")
    args = parser.parse_args()
    if not args.minio or not shutil.which(args.minio):
        parser.error('give MinIO\'s program, as in --minio "$(scripts/minio-env)"')
    if not 0 < args.real < args.episodes or args.workers < 1:
        parser.error("--real must lie between 0 and --episodes, and --workers must be positive")
    for variable in [name for name in os.environ if name.startswith("DESKFARM_")]:
        if variable != "DESKFARM_CACHE":  # The user's own farm and store must stay out of this.
            del os.environ[variable]
    # What a killed worker leaves running then becomes a child of this process, and is found.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    args.folder = Path(tempfile.mkdtemp(prefix="deskfarm-faults-"))
    with ExitStack() as stack:
        passed = campaign(stack, args)
    if not passed:
        raise SystemExit(f"The logs are in {args.folder}")
    shutil.rmtree(args.folder)


if __name__ == "__main__":
    main()
