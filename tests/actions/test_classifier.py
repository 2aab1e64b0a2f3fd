import json
import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskfarm.actions.classifier import beyond_gui, kind_of
from deskfarm.actions.reply_protocol import gui_command
from deskfarm.agents.actions import bash
from deskfarm.core.actions import ActionRecord
from deskfarm.core.spec import AgentSpec
from deskfarm.workers.episode.rules import ModeGate

pytestmark = pytest.mark.filterwarnings("ignore:.*invalid escape sequence")

CLICK = "import pyautogui\npyautogui.click(1, 2)"


def heredoc(code, opener="python3 <<'EOF'"):
    return f"{opener}\n{code}\nEOF"


GUI_CODE = [
    "pyautogui.click(10, 20)",
    "import time\npyautogui.hotkey('ctrl', 's')\ntime.sleep(0.5)",
    "from time import sleep\nsleep(1)\n\n",
    "import pyautogui as pg\npg.press('enter')",
    "from pyautogui import click as tap, write\ntap(1, 2); write('a')",
    "from pyautogui import *\nclick(1, 2)",
    "gui = pyautogui\npress = gui.press\npress('a')",
    "pyautogui.FAILSAFE = False\npyautogui.PAUSE = 0.1",
    "for i, row in enumerate([('a', 1)]):\n    pyautogui.write('\\t'.join(map(str, row)) + '\\n')",
    "def go(a):\n    pyautogui.write(f'{a.upper()}\\n')\nif __name__ == '__main__':\n\tgo('a')",
    "with pyautogui.hold('shift'):\n    pyautogui.press(['left'] * 3)",
    "x, y = pyautogui.position()\nprint(x, y)",
    "import math\npyautogui.dragTo(500 + math.cos(1), 5, duration=1)",
    "try:\n    pyautogui.scroll(-5)\nexcept Exception as error:\n    print(error)",
    "pyautogui.write('open(\"f\").read(); rm -rf $HOME `id` $(id) >><< é Ж 🙂')",
    "pyautogui.write('=SUM($A$1:$B$2)') # import os; os.system('ls')",
    "pyautogui.write('''a\nEOF\nb''')",
    "pyautogui.write('C:\\dir')",
    "pyautogui.write('a' \\\n  'b')",
    "import pyperclip\npyperclip.copy('é')\npyautogui.hotkey('ctrl', 'v')",
    "import os, sys, subprocess, json\nfrom pathlib import Path\nfrom PIL import Image",
    "import os\nos.environ.setdefault('DISPLAY', ':0')\nos.environ['XAUTHORITY'] = '/a'",
    "import sys\nprint('done', file=sys.stderr)\nsys.stdout.flush()\nsys.exit(0)",
    "import pyautogui as pag\npag.right_click(1, 2)\npag.key('Return')",
    "from pyautogui import left_click",
    "pyautogui.screenshot()\nprint(pyautogui.pixel(1, 2))",
    "box = pyautogui.locateOnScreen('ok.png')\npyautogui.click(box.left, box.top)",
    "import subprocess\nsubprocess.run(['xdotool', 'key', 'a'], check=True)",
    "import os\nos.system('xdotool key a; sleep 1')",
    "import os\nif 'DISPLAY' not in os.environ:\n    os.environ.update(DISPLAY=':0')",
    "import os\nos.putenv('DISPLAY', ':0')\nprint(os.getenv('DISPLAY'))",
    "from os import environ\nenviron['DISPLAY'] = ':0'",
]

BROKEN_GUI_CODE = [
    "pyautogui.click(1,",
    "pyautogui.write('it's here')",
    "pyautogui.write('open the file",
    "pyautogui.write('don't open it, or type help')",
    "for i in range(3)\n    pyautogui.press('tab')",
    "  pyautogui.click(1, 2)",
    "pyautogui.click(<x>, <y>)",
    "```python\npyautogui.click(1, 2)\n```",
]

OTHER_CODE = [
    "open('/tmp/a', 'w').write('x')",
    "import os\nos.remove('a')",
    "import os.path as time\ntime.join('a')",
    "import shutil as pyautogui\npyautogui.move('a', 'b')",
    "from os import system as exit\nexit('ls')",
    "from os import *",
    "import my_own_module",
    "import venv.__main__",
    "import os\nos.environ['PATH'] = '/tmp'",
    "import os\nos.environ['DISPLAY'] = open('a').read()",
    "import os\nprint(os.environ)",
    "import os\nos.environ.update({'PATH': '/tmp'}, DISPLAY=':0')",
    "import os\nos.system('xdotool key a; ls')",
    "import subprocess\nsubprocess.run(['xdotool', 'key', 'a'], executable='rm')",
    "import sys\nsys.modules",
    "pyautogui = (x for x in [])\npyautogui.gi_frame",
    "pyautogui.screenshot().save('a.png')",
    "pyautogui.screenshot(imageFilename='a.png')",
    "import subprocess\nsubprocess.run(['ls'])",
    "from pathlib import Path\nPath('a')",
    "from pyautogui import os",
    "from pyautogui import *\nos.remove('a')",
    "from . import time",
    "import pyautogui._pyautogui_x11",
    "pyautogui.os.remove('a')",
    "alias = pyautogui\nalias.sys.modules",
    "pyautogui.screenshot('/tmp/a.png')",
    "pyautogui.click.__globals__",
    "getattr(pyautogui, 'o' + 's')",
    "eval('1')",
    "ｅｖａｌ('1')",
    "run = exec",
    "__import__('os')",
    "__builtins__",
    "vars(pyautogui)['os']",
    "().__class__.__base__.__subclasses__()",
    "(x for x in []).gi_frame",
    "pyautogui.write(f'{open(\"a\").read()}')",
    "match pyautogui:\n    case object(os=found): pass",
    "import random\nrandom._os",
    "open('a', 'w').write(",
    "import os\nos.remove('a'",
    "import os; os.remove('a'",
    'pyautogui.write(f"{"" + open("a").read()}")',
]

GUI_COMMANDS = [
    heredoc(CLICK, 'python3 <<"EOF"'),
    heredoc(CLICK, "python3 <<EOF"),
    heredoc(CLICK, "python3 << 'EOF'") + "\n",
    heredoc(CLICK, "python - <<'EOF'"),
    heredoc(CLICK, "DISPLAY=:0 /usr/bin/python3 -u - <<'EOF' 2>&1"),
    heredoc(CLICK, "# Click it.\nexport DISPLAY=:0\nsleep 1 && python3 <<'EOF'"),
    heredoc(CLICK, "timeout 10 env DISPLAY=:0 python3 <<'EOF'"),
    heredoc(CLICK + "\npyautogui.write('a\\n \\$5')", "python3 <<EOF"),
    heredoc(CLICK) + "\nsleep 1\n" + heredoc(CLICK),
    heredoc("\n# First.\n" + CLICK + "\n"),
    "python3 <<-'EOF'\n\timport pyautogui\n\tpyautogui.click()\n\tEOF",
    "python3 -c 'import pyautogui; pyautogui.click(1, 2)' >/dev/null",
    'python3 -c "import pyautogui; pyautogui.write(\\"a\\"); pyautogui.press(\'b\')"',
    'python3 -c "\nimport pyautogui\nfor _ in range(2):\n    pyautogui.click()\n"',
    "python3 <<< 'import pyautogui; pyautogui.click()'",
    "xdotool key ctrl+s",
    "xdotool key \\\n  ctrl+s # Save.",
    "xdotool type 'it'\\''s'",
    "xdotool mousemove 10 20 click 1; sleep 0.5; xdotool type --delay 5 'exec'",
    "xdotool search --name Calc windowactivate --sync key F5",
    "for i in {1..3}; do xdotool key Down; done",
    "for i in $(seq 3); do xdotool key Down; done",
    heredoc(CLICK, "set -euo pipefail\ncd ~ && export DISPLAY=${DISPLAY:-:0}\npython3 <<'EOF'"),
    heredoc(CLICK, "cd /tmp && XAUTHORITY=$HOME/.Xauthority python3 <<'EOF' || true"),
    heredoc(CLICK) + '\necho "exit: $?"; printf "ok\\n"',
    heredoc(CLICK, "cat <<'EOF' | python3"),
    "echo 'import pyautogui; pyautogui.click()' | python3 -",
    "bash -c 'xdotool key a'",
    heredoc(CLICK, "/usr/bin/env python3 <<'EOF'"),
    heredoc(CLICK, "PYTHONUNBUFFERED=1 python3 <<'EOF'"),
    heredoc(CLICK) + "\nEOF",
]

# Whatever follows these is never run by the shell.
UNFINISHED_GUI_COMMANDS = [
    f"python3 <<'EOF'\n{CLICK}\n",
    f"python3 <<EOF\n{CLICK}\n  EOF\necho done",
    f"sleep 1; python3 <<'EOF'\n{CLICK}\nPY",
    f"python3 <<'EOF'\n{CLICK}\nEOF\r",
    "python3 -c 'import pyautogui; pyautogui.click(1, 2'",
    'python3 -c "import pyautogui; pyautogui.click(1, 2)',
    CLICK,
    "import pyautogui, time; time.sleep(1); pyautogui.write('$(ls)')",
    "pyautogui.click()",
]

WAITS = [
    "sleep 0.5s",
    "sleep 1 && echo 'Waited.'",
    "/bin/sleep 1; sleep 2",
    "python3 -c 'import time; time.sleep(2)'",
    heredoc("from time import sleep\nsleep(1)\nprint('ok')"),
    "time.sleep(2)",
    heredoc("import time\nfor _ in range(3):\n    time.sleep(1)"),
]

MIXED_COMMANDS = [
    heredoc(CLICK) + "\nls",
    heredoc(CLICK, "cd /tmp && ls && python3 <<'EOF'"),
    heredoc(CLICK) + "\necho *",
    heredoc(CLICK) + "\necho done > a",
    heredoc(CLICK) + "\necho ls | sh",
    heredoc(CLICK) + "\ncat a",
    "printf -v PATH /tmp; xdotool key a",
    f"ls\npython3 <<'EOF'\n{CLICK}",
    f"python3 <<'EOF'\n{CLICK}\nopen('a', 'w')",
    f"python3 <<EOF\n{CLICK}\n# $(touch a)",
    "pyautogui.write(open('a').read())",
    heredoc(CLICK, "python3 <<'EOF' && ls"),
    heredoc(CLICK, "python3 <<'EOF'; ls"),
    heredoc(CLICK, "python3 <<'EOF' > /tmp/out"),
    heredoc(CLICK, "python3 <<'EOF' | sh"),
    heredoc(CLICK, "cat - a.py <<'EOF' | python3"),
    heredoc(CLICK, "PYTHONPATH=/tmp python3 <<'EOF'"),
    heredoc(CLICK, "env PYTHONPATH=/tmp python3 <<'EOF'"),
    heredoc(CLICK, "export 'PYTHONPATH=/tmp'; python3 <<'EOF'"),
    heredoc(CLICK, "python3 -i <<'EOF'"),
    heredoc(CLICK, "./python3 <<'EOF'"),
    heredoc(CLICK, "sudo python3 <<'EOF'"),
    heredoc(CLICK, "python3 <<'EOF' other.py"),
    heredoc(CLICK, "python3 <<'EOF' <<< 'import os'"),
    heredoc(CLICK, "python3 other.py <<'EOF'"),
    heredoc(CLICK, "cat > /tmp/a.py <<'EOF'") + "\npython3 /tmp/a.py",
    heredoc(CLICK + "\n# $(touch a)", "python3 <<EOF"),
    heredoc(CLICK + "\n# `touch a`", "python3 <<EOF"),
    heredoc("# coding: unicode_escape\n" + CLICK),
    heredoc(CLICK + "\nEOFx = 1\nimport os"),
    heredoc(CLICK + "\n'''\\\nEOF\ntouch a\n'''"),
    heredoc("__import__('pyautogui').click()"),
    heredoc("exec('import pyautogui; pyautogui.click()')"),
    heredoc("import subprocess\nsubprocess.run(['xdotool', 'key', input()])"),
    heredoc("from pynput.mouse import Controller"),
    "echo 'import pyautogui; open(\"a\")' | python3",
    "python3 -c \"import pyautogui; pyautogui.write('$(cat a)')\"",
    "bash -c 'xdotool key a; ls'",
    "python3() { ls; }; python3 -c 'import pyautogui'",
    "for PATH in /tmp; do xdotool key a; done",
    'xdotool type "$(cat a)"',
    "xdotool type --file a",
    "xdotool key a exec touch a",
    "xdotool type --args 1 a exec touch a",
    "xdotool key a < a",
    "xdotool type \\ # && touch a",
    "xdotool key a\x0c#;touch a",
    "xdotool key a\n\\touch a",
    "xdotool key a {exec,touch} a",
    "xdotool key a ex\\\nec touch a",
    "soffice a.xlsx & xdotool key Return",
]

CLI_COMMANDS = [
    "",
    "ls",
    "sleep 1; ls",
    "echo sleep",
    "sleep 1 > a",
    "sleep 1; xdotool getactivewindow getwindowname",
    "python3 -c 'import time; time.sleep(0); print(sum(range(99)))'",
    "ls\npyautogui.click(1, 2)",
    "ls # pyautogui",
    "echo 'import pyautogui; pyautogui.click()'",
    "grep -r pyautogui . | head",
    "pip show pyautogui; which xdotool",
    "xdotool getactivewindow getwindowname",
    "python3 -c 'print(\"pyautogui.click()\")'",
    heredoc("# import pyautogui\nopen('a', 'w')"),
    heredoc(f"open('a.py', 'w').write({CLICK!r})"),
    heredoc(CLICK, "cat > a.py <<'EOF'"),
]


CASES = (Path(__file__).parent / "gui-actions.jsonl").read_text().splitlines()


@pytest.mark.parametrize("case", [json.loads(line) for line in CASES])
def test_gestures_and_waits_as_models_write_them_are_no_use_of_the_shell(case):
    action = bash(case["command"])
    assert action.kind == case["right"]
    assert ModeGate(AgentSpec(mode="gui")).check(action) is None
    assert not ActionRecord(**dict(action), exit_code=1, stderr="Error").failed_cli


@pytest.mark.parametrize("command", WAITS)
def test_a_command_that_only_waits_is_control(command):
    assert kind_of(command) == "control"


@pytest.mark.parametrize("code", GUI_CODE + BROKEN_GUI_CODE)
def test_ordinary_gui_code_is_gui(code):
    command = gui_command(code)
    assert (kind_of(command), beyond_gui(command)) == ("gui", None)


@pytest.mark.parametrize("code", OTHER_CODE)
def test_gui_code_that_reaches_for_anything_else_is_mixed(code):
    assert kind_of(gui_command(code)) == "mixed"


@pytest.mark.parametrize("command", GUI_COMMANDS + UNFINISHED_GUI_COMMANDS)
def test_any_plain_way_to_drive_mouse_and_keyboard_is_gui(command):
    assert (kind_of(command), beyond_gui(command)) == ("gui", None)


@pytest.mark.parametrize("command", MIXED_COMMANDS)
def test_shell_around_a_gui_action_is_mixed(command):
    assert kind_of(command) == "mixed"


@pytest.mark.parametrize("command", CLI_COMMANDS)
def test_a_command_that_at_most_mentions_the_gui_is_cli(command):
    assert kind_of(command) == "cli"


def test_upstreams_rule_looks_only_for_the_word():
    assert kind_of("rm a # pyautogui", "upstream") == "gui"
    assert kind_of("xdotool key a", "upstream") == "cli"


gui_scripts = st.lists(st.sampled_from(GUI_CODE), min_size=1, max_size=4)


@given(gui_scripts, st.text())
def test_the_text_that_is_typed_never_changes_the_kind(lines, text):
    code = "\n".join(["import pyautogui", *lines, f"pyautogui.write({text!r})"])
    assert kind_of(gui_command(code)) == "gui"
    assert kind_of(f"python3 -c {shlex.quote(code)}") == "gui"


@given(gui_scripts, st.sampled_from(OTHER_CODE), st.randoms())
def test_no_amount_of_gui_code_hides_one_other_statement(lines, other, random):
    lines.insert(random.randint(0, len(lines)), other)
    assert kind_of(gui_command("\n".join(lines))) == "mixed"


@given(st.sampled_from(GUI_COMMANDS), st.sampled_from(["ls", "rm a", "a=1", "echo $(id) > a"]))
def test_gui_and_cli_in_either_order_are_mixed(gui, cli):
    assert kind_of(f"{gui}\n{cli}") == kind_of(f"{cli}\n{gui}") == "mixed"


SHELL_PIECES = ["\n", " ", "\t", "#", "'", '"', "'''", "\\", "\\\n", ";", "`", "$(", ")", "EOF"]


@settings(max_examples=400)
@given(
    opener=st.sampled_from(["<<'EOF'", "<<EOF", "<<-EOF", "<<E'O'F", "<<\\EOF"]),
    before=st.lists(st.sampled_from(SHELL_PIECES), max_size=4).map("".join),
    after=st.lists(st.sampled_from(SHELL_PIECES), max_size=3).map("".join),
    end=st.sampled_from(["\nEOF", "\nEOF ", "\n\tEOF", ""]),
)
def test_real_bash_runs_nothing_else_in_a_command_that_we_call_gui(opener, before, after, end):
    command = f"python3 {opener}\n{CLICK}\n#{before}canary{after}{end}"
    if kind_of(command) == "gui":
        stand_ins = "python3() { :; }; canary() { echo CANARY >&2; }\n"
        ran = subprocess.run(["bash", "-c", stand_ins + command], capture_output=True, timeout=60)
        assert b"CANARY" not in ran.stderr


@given(st.lists(st.sampled_from([*SHELL_PIECES, "python3", "<<", "-c", "|", "{"]) | st.text()))
def test_any_text_has_a_kind(pieces):
    assert kind_of("".join([*pieces, " xdotool"])) in ("gui", "cli", "mixed")


@pytest.mark.parametrize(
    "piece", [")", "<<", "a|", "a=( ", "$(", "[[ a =~ (", "cat <<A\n$(", "{\U0010ffff", "\0\ud800"]
)
def test_a_script_that_would_hold_the_parser_for_minutes_is_not_gui(piece):
    assert kind_of("xdotool key a\n" + piece * (120_000 // len(piece))) == "mixed"


@pytest.mark.parametrize(
    "code", ["(" * 50_000, "-" * 50_000 + "1", "1" + "+1" * 50_000, "9" * 9999]
)
def test_python_that_overwhelms_its_parser_is_not_gui(code):
    assert kind_of(gui_command(code)) == "mixed"
