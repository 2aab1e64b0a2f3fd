"""`reference` and `noop`: policies that check tasks and the farm, and call no model.

They write the text that a model would, so that everything after the server is exercised.
"""

import json
import shlex
from collections import deque
from collections.abc import Iterable, Sequence

from deskfarm.actions.reply_protocol import Call, gui_cell, gui_command, write_reply
from deskfarm.core import limits
from deskfarm.core.actions import Action
from deskfarm.core.calls import CallPurpose, Message
from deskfarm.core.errors import BadInput
from deskfarm.core.records import Step
from deskfarm.core.spec import Mode, PolicySpec
from deskfarm.core.task import SolutionStep, Task
from deskfarm.inference.policy import Completion, Policy
from deskfarm.store.blobs import Blobs

_STOP = SolutionStep(say="Stop here.", terminate="success")


class ReplayPolicy(Policy):
    def __init__(self, spec: PolicySpec, task: Task, mode: Mode, blobs: Blobs) -> None:
        super().__init__(blobs)
        check_tasks(spec, mode, [task])
        name = solution_for(spec, mode, task)
        self._mode = mode
        self._steps = deque([] if name is None else task.solutions[name])
        self._model = spec.kind if name is None else f"{spec.kind}:{name}"

    def start_after(self, steps: Sequence[Step]) -> None:
        """Pass over as much of the solution as the steps have already played."""
        for action in (action for step in steps for action in step.actions):
            if self._steps and _is_played_by(_call(self._steps[0], self._mode), action):
                self._steps.popleft()

    def _answer(self, messages: Sequence[Message]) -> Completion:
        step = self._steps.popleft() if self._steps else _STOP
        text = write_reply(step.say, [_call(step, self._mode)])
        return Completion(model=self._model, text=text, finish_reason="stop")

    def _answer_for(self, messages: Sequence[Message], purpose: CallPurpose) -> Completion:
        """There is no model to call, and the solution's next step is not the answer."""
        return Completion(model=self._model, text="", finish_reason="stop")


def solution_for(spec: PolicySpec, mode: Mode, task: Task) -> str | None:
    """The name of the solution to replay, if there is one."""
    if spec.kind != "reference":
        return None
    names = [mode, "hybrid", "cli", "gui", *sorted(task.solutions)]
    wanted = names if spec.solution is None else [spec.solution]
    return next((name for name in wanted if name in task.solutions), None)


def check_tasks(spec: PolicySpec, mode: Mode, tasks: Iterable[Task]) -> None:
    if spec.kind != "reference":
        return
    solutions = [(task.id, solution_for(spec, mode, task)) for task in tasks]
    lacking = [id_ for id_, name in solutions if name is None]
    if not lacking:
        return
    named = ", ".join(lacking[:5]) + (f" and {len(lacking) - 5} more" if lacking[5:] else "")
    others = "other tasks with tasks.ids"
    if solved := [id_ for id_, name in solutions if name is not None]:
        override = f"tasks.ids={json.dumps(solved[:3], ensure_ascii=False)}"
        others = f"tasks that have one, as by adding {shlex.quote(override)}"
    if spec.solution is not None:
        raise BadInput(
            f"policy.solution: there is no solution called {spec.solution!r} for {named}: "
            f"choose another, or {others}"
        )
    raise BadInput(
        f"policy=reference replays a task's solution, and there is none for {named}: "
        f"use policy=openai, policy=vllm or policy=noop, or choose {others}"
    )


def _is_played_by(call: Call, action: Action) -> bool:
    said = (call[name] for name in ("command", "code", "text", "status") if name in call)
    return call["action"] == action.name and all(s.strip() == action.command.strip() for s in said)


def _call(step: SolutionStep, mode: Mode) -> Call:
    if step.wait is not None:
        return {"action": "wait", "time": f"{step.wait:g}"}
    if step.answer is not None:
        return {"action": "answer", "text": step.answer}
    if step.terminate is not None:
        return {"action": "terminate", "status": step.terminate}
    if mode == "code":
        cell = gui_cell(step.gui) if step.gui is not None else f"%%bash\n{step.bash}"
        return {"action": "python", "code": cell}
    command = gui_command(step.gui) if step.gui is not None else step.bash or ""
    # A busy machine should slow a solution down, not fail it.
    return {"action": "bash", "command": command, "timeout": str(limits.ACTION_SECONDS)}
