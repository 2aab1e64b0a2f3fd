"""How the time and memory of `deskfarm report` grow with a run. Each starts from a cold farm."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import large_run, rig

SAMPLES = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, nargs=2, default=[10_000, 100_000])
    sizes = parser.parse_args().episodes
    print(rig.machine())
    idle, _ = measure(SAMPLES)
    (small, _), (large, _) = figures = [measure(size) for size in sizes]
    for size, (seconds, megabytes) in zip(sizes, figures, strict=True):
        print(f"{size:>9,} episodes: {seconds:5.1f} s, {megabytes:4.0f} MB")
    print(f"ratio: {large / small:.1f}x")
    print(f"ratio without the {idle:.1f} s of starting: {(large - idle) / (small - idle):.1f}x")


def measure(episodes: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as home:
        large_run.fill(Path(home) / "store", episodes, SAMPLES)
        seconds, megabytes, printed = run_cold(home, "report", large_run.NAME, "--json")
    assert json.loads(printed)["scored"] == episodes
    return seconds, megabytes


def run_cold(home: str, *args: str) -> tuple[float, float, bytes]:
    """A command's seconds, the peak MB of it, the scheduler and Redis together, and its output."""
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "deskfarm", *args]
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, env=os.environ | {"DESKFARM_HOME": home}, stdout=output)
        parent = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        output.seek(0)
        return seconds, peak / 1e6, output.read()


if __name__ == "__main__":
    main()
