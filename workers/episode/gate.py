"""Keeps an agent to the interface of its mode."""

from deskfarm.actions.classifier import beyond_gui
from deskfarm.core.actions import Action
from deskfarm.core.spec import AgentSpec


class Gate:
    def __init__(self, spec: AgentSpec) -> None:
        self._mode = spec.mode

    def check(self, action: Action) -> str | None:
        """Why the action may not run, in words for the model, or None if it may."""
        if self._mode in ("hybrid", "code") or action.kind in ("control", self._mode):
            return None
        if self._mode == "cli":
            return (
                "Refused, and nothing was run: you may not use the mouse or the keyboard in this "
                "task. Use shell commands, without pyautogui or xdotool."
            )
        found = beyond_gui(action.command)
        return (
            "Refused, and nothing was run: you may use only the mouse and the keyboard in this "
            f"task{f', and this command has {found}' if found else ''}. Send pyautogui calls in a "
            "quoted python3 heredoc, with nothing around it. To pause, use the wait action."
        )
