"""released.txt is what the docs of the last release showed. shown.py writes it."""

from pathlib import Path

import pytest

from tests.compatibility import shown

MENTIONS = Path(__file__).with_name("released.txt").read_text().splitlines()
CHANGED = {"program deskfarm.workers.desktops.vm"}
"""Each of these has its upgrade step in CHANGELOG.md."""


def test_all_that_the_release_s_docs_showed_is_still_there():
    problems = {mention: found for mention in MENTIONS if (found := shown.problem(mention))}
    assert problems.keys() == CHANGED, problems


@pytest.mark.parametrize(
    "text",
    [
        "    deskfarm rnu\n",
        "    deskfarm report\n",
        "```sh\nX=1 deskfarm run \\\n  agent.max_step=3  # a comment\n```",
        "`deskfarm run agent=guy`",
        "`deskfarm run --verbose`",
        "`deskfarm sft agent.max_steps=3`",
        "`deskfarm train -cn paper/none`",
        "`policy.temprature=1`",
        "DESKFARM_SLOT",
        "python -m deskfarm.nothing.here",
        "/v1/runs/NAME/food",
        "from deskfarm.tasks import (\n    load,\n    lode,\n)",
        "deskfarm.core.limits.MIB",
        "farm.sumbit(spec)",
    ],
)
def test_a_mistake_in_a_page_is_found(text):
    assert sum(bool(shown.problem(mention)) for mention in shown.mentions(text)) >= 1
