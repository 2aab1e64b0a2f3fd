"""How soon a large finished run opens on a cold farm, beside the release.

Each figure has an empty Redis and a scheduler in a new process. The store's files are in the page
cache for both.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import release, rig

TARGET = 20
PAGES = {"viewer": "The viewer's run page", "feed": "The client's first page of results"}
_PROBE = Path(__file__).with_name("cold_open_probe.py")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100_000)
    episodes = parser.parse_args().episodes
    print(rig.machine())
    with tempfile.TemporaryDirectory() as home, release.tree() as released:

        def seconds(source: Path, page: str) -> float:
            opened = release.run(source, _PROBE, home, page)
            assert opened["scored"] == episodes and opened["shown"] >= min(episodes, 50)
            return float(opened["seconds"])

        release.run(released, _PROBE, home, "fill", episodes)
        before = {page: seconds(released, page) for page in PAGES}
        unindexed = seconds(release.CURRENT, "viewer")
        after = {page: seconds(release.CURRENT, page) for page in PAGES}
    rig.table(
        [f"{episodes:,} episodes", release.COMMIT, "Now", "Sooner"],
        *(_row(title, before[page], after[page]) for page, title in PAGES.items()),
        _row("The run page, if the index must first be written", before["viewer"], unindexed),
    )
    rig.require({f"{PAGES[p]} {TARGET}x sooner": before[p] / after[p] >= TARGET for p in PAGES})


def _row(title: str, before: float, after: float) -> list[str]:
    return [title, f"{before:.1f} s", f"{after:.2f} s", f"{before / after:.1f}x"]


if __name__ == "__main__":
    main()
