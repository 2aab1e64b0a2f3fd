"""Results of each kind that a slip rate counts or leaves out."""

from deskfarm.core.origins import BranchPoint
from deskfarm.core.records import Group

GROUP = Group(key="a", task_id="a", task="0" * 64, samples=6)
_BRANCHED = GROUP.model_copy(
    update={"branch": BranchPoint(run="other", episode="a.0", attempt="b", step=2)}
)
RESULTS = [
    GROUP.result("a.0", "scored", score=1, stop_reason="done", step_count=20),
    GROUP.result("a.1", "scored", score=0, stop_reason="done", step_count=10, slips=3),
    GROUP.result("a.2", "scored", stop_reason="done", step_count=6, slips=1),
    # As stored before slips were counted.
    GROUP.result("a.3", "scored", score=0, stop_reason="unparseable", step_count=4),
    GROUP.result("a.4", "failed", step_count=7, slips=7),
    _BRANCHED.result("a.5", "scored", score=1, stop_reason="done", step_count=9, slips=9),
]
