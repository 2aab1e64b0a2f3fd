"""A kernel and an interface repository on a real desktop, without a farm.

with equipped(desktop, blobs, interfaces.seed()) as bench:
    assert bench.value("from shadow_interface.helpers import gui\\ngui.active_window()")
"""

import json
from contextlib import contextmanager
from dataclasses import dataclass

from deskfarm.agents.actions import to_action
from deskfarm.core.interfaces import SETUP
from deskfarm.core.spec import AgentSpec
from deskfarm.workers.episode.kernel import Workbench
from tests.support.model import ScriptedModel
from tests.support.policies import policy_for


@dataclass
class Bench:
    workbench: Workbench
    model: ScriptedModel

    def cell(self, code, seconds=60):
        action = to_action({"action": "python", "code": code}, AgentSpec(mode="code"))
        action = action.model_copy(update={"time_limit": seconds})
        return self.workbench.run(action, screenshot=False).completed

    def bash(self, command, seconds=60):
        """As the hybrid agent would run it."""
        call = {"action": "bash", "command": command, "timeout": str(seconds)}
        return self.workbench.run(to_action(call, AgentSpec()), screenshot=False).completed

    def value(self, code):
        """The value of the cell's last line, by way of JSON. The cell must succeed."""
        before, _, last = code.rpartition("\n")
        worked = self.cell(f"{before}\nprint(__import__('json').dumps({last}))")
        assert worked.exit_code == 0, worked.stderr
        return json.loads(worked.output.splitlines()[-1])


@contextmanager
def equipped(desktop, blobs, files=None, script=("No answer.",), **agent):
    """`script` is for the model that tools ask."""
    with ScriptedModel(script) as model, policy_for(model.spec(), blobs) as policy:
        workbench = Workbench(desktop, AgentSpec(**agent), files or {}, policy, blobs)
        workbench.install()
        if SETUP in (files or {}):
            workbench.set_up()
        yield Bench(workbench, model)
