"""The learning experiment's figure, which is drawn last, after hours of training."""

import pytest

from benchmarks.learning import report

NAMES = ("success_rate", "steps", "cli_share", "error_rate")
WHOLE = {name: {1: 0.25, 2: 0.5} for name in NAMES}


@pytest.mark.parametrize(
    ("names", "lines"),
    [(NAMES, 4), (NAMES[:-1], 3), ((), 0)],
    ids=["whole", "never ran a command", "stalled before its first update"],
)
def test_an_arm_is_drawn_with_the_curves_that_it_has(names, lines, tmp_path):
    curves = {"both": [WHOLE], "no-bonus": [{name: WHOLE[name] for name in names}]}
    report.plot(curves, tmp_path / "curves.svg")
    figure = (tmp_path / "curves.svg").read_text()
    # Only a line with points is clipped to its panel.
    drawn = [line for line in figure.splitlines() if "clip-path=" in line]
    assert sum("#1f77b4" in line for line in drawn) == 4
    assert sum("#ff7f0e" in line for line in drawn) == lines
    assert ">no-bonus<" in figure
