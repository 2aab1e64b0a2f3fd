"""The action formats of existing agents, by `agent.kind`.

Each reads a reply into the calls of our own protocol, so that the gate, the records and the
reports treat them all alike.
"""

from deskfarm.agents.formats.base import ActionFormat
from deskfarm.agents.formats.code_blocks import PYAUTOGUI
from deskfarm.agents.formats.qwen import QWEN2_5_VL, QWEN3_5, QWEN3_VL
from deskfarm.agents.formats.ui_tars import UI_TARS, UI_TARS_1_5

__all__ = ["FORMATS", "ActionFormat"]

FORMATS: dict[str, ActionFormat] = {
    "qwen2.5-vl": QWEN2_5_VL,
    "qwen3-vl": QWEN3_VL,
    "qwen3.5": QWEN3_5,
    "ui-tars": UI_TARS,
    "ui-tars-1.5": UI_TARS_1_5,
    "pyautogui": PYAUTOGUI,
}
