import pytest

from deskfarm.core.errors import Unparseable
from tests.support.formats import block


@pytest.mark.parametrize(
    ("reply", "done"),
    [
        (block("pyautogui.write('a;b'); time.sleep(1)"), ["write('a;b'); time.sleep(1)"]),
        (block("  import pyautogui\r\n  pyautogui.click()", "Python"), ["click()"]),
        ("```python pyautogui.click()```", ["click()"]),
        (block("time.sleep(1)", ""), ["time.sleep(1)"]),
        (block("pyautogui.click()\nDONE"), ["click()", "terminate: success"]),
        (block("pyautogui.click()") + " Then ```WAIT```", ["click()", "wait: 2"]),
        (block("pyautogui.click(); DONE;"), ["click()", "terminate: success"]),
        (block("pyautogui.write('<think>')"), ["write('<think>')"]),
        ("```FAIL\n```", ["terminate: failure"]),
        (" DONE\n", ["terminate: success"]),
        ("```ANSWER 42```", ["answer: 42"]),
        (block("ANSWER = 42"), ["ANSWER = 42"]),
        (f"<think>{block('FAIL')}</think>```WAIT```", ["wait: 2"]),
        (block("ls", "bash"), ["bash: ls"]),
        ("````sh\necho '```'\n````", ["bash: echo '```'"]),
    ],
)
def test_each_block_is_an_action(effects, reply, done):
    assert effects("pyautogui", reply) == done


def test_python_that_never_touches_the_gui_does_not_import_it(effects):
    [effect] = effects("pyautogui", block("open('a', 'w')"))
    assert effect == "bash: python3 <<'EOF'\nimport time\nopen('a', 'w')\nEOF"


@pytest.mark.parametrize(
    "reply",
    [
        "I am DONE.",
        block(""),
        "```bash\nrm -r ~/half of a",
        f"<think>{block('DONE')}</think>```bash\nrm -r ~/half of a",
        "```WAIT``` " * 65,
    ],
)
def test_a_reply_without_whole_blocks_is_unparseable(effects, reply):
    with pytest.raises(Unparseable):
        effects("pyautogui", reply)
