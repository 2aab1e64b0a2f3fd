"""A kernel and an interface repository on a real desktop, without a farm.

with equipped(desktop, blobs, interfaces.seed()) as kernel:
    assert kernel.value("from shadow_interface.helpers import gui\\ngui.active_window()")
"""

import json
from contextlib import contextmanager
from dataclasses import dataclass

from deskfarm.agents.actions import to_action
from deskfarm.core.interfaces import SETUP
from deskfarm.core.spec import AgentSpec
from deskfarm.workers.episode.kernel import KernelSession
from tests.support.model import ScriptedModel
from tests.support.policies import policy_for


@dataclass
class KernelDriver:
    session: KernelSession
    model: ScriptedModel

    def cell(self, code, seconds=60):
        action = to_action({"action": "python", "code": code}, AgentSpec(mode="code"))
        action = action.model_copy(update={"time_limit": seconds})
        return self.session.run(action, screenshot=False).completed

    def bash(self, command, seconds=60):
        """As the hybrid agent would run it."""
        call = {"action": "bash", "command": command, "timeout": str(seconds)}
        return self.session.run(to_action(call, AgentSpec()), screenshot=False).completed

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
        session = KernelSession(desktop, AgentSpec(**agent), files or {}, policy, blobs)
        session.install()
        if SETUP in (files or {}):
            session.set_up()
        yield KernelDriver(session, model)
