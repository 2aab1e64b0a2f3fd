"""How much sooner an episode gets its desktop from the warm pool than from a new pod.

    scripts/cluster/enter .venv/bin/python -m benchmarks.warm_pod

It needs the test cluster, with its images. Both times run from asking the pool to
holding a desktop that has just answered, and the image is already on the node. The pods
skip the check of their isolation, which on a farm adds 1.5 s to a new one.
"""

import argparse
import statistics
import threading
import time
from contextlib import closing

from deskfarm import desktops
from deskfarm.core.desktop import Desktop
from deskfarm.core.spec import DesktopSpec
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.workers.pool import WarmPool
from tests.cluster.helm import get
from tests.cluster.release import LONE, lone_worker_settings
from tests.support.desktops import eventually


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    settings, stop, ready = lone_worker_settings(), threading.Event(), threading.Semaphore(0)
    tending = threading.Thread(target=desktops.tend, args=(settings, stop))
    tending.start()

    def start(spec: DesktopSpec, cancel_token: CancelToken) -> Desktop:
        desktop = desktops.start(spec, settings, cancel_token)
        ready.release()
        return desktop

    def claim(pool: WarmPool) -> float:
        began = time.perf_counter()
        with pool.take(DesktopSpec(backend="pod"), CancelToken()):
            return time.perf_counter() - began

    cold, warm = [], []
    try:
        for _ in range(rounds):
            with closing(WarmPool(start, size=1)) as pool:
                cold.append(claim(pool))
                for _ in ("the one that was claimed", "the spare"):
                    ready.acquire(timeout=600)
                warm.append(claim(pool))
            while ready.acquire(blocking=False):
                pass
            eventually(lambda: not get("pods", namespace=LONE))
    finally:
        stop.set()
        tending.join()
    for name, times in (("cold pod", cold), ("warm claim", warm)):
        middle, low, high = (1000 * f(times) for f in (statistics.median, min, max))
        print(f"{name:10}  median {middle:7.1f} ms  ({low:.1f} to {high:.1f}, n={rounds})")
    print(f"ratio       {statistics.median(cold) / statistics.median(warm):.0f}x")


if __name__ == "__main__":
    main()
