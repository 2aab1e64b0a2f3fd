import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfarm.guest.input.scripts import gui_script

FORMS = [
    "python3 <<'PY'\n{}\nPY",
    'python - << "PY"\n{}\nPY\n',
    "python3 <<PY\n{}\nPY",
    "python3 -c '{}'",
    'python3 -c "{}"',
]
PIECES = ["\n", "PY", "\nPY\n", "'", '"', "$HOME", "\\", "`", " ", ";", "x", "\r"]
FAKE_PYTHON = 'python() { if [ "$1" = -c ]; then printf %s "$2"; else cat; fi; }\n'


@given(st.sampled_from(FORMS), st.lists(st.sampled_from(PIECES), max_size=5))
def test_a_recognised_script_is_what_bash_would_give_python(form, pieces):
    command = form.format("import pyautogui" + "".join(pieces))
    if (script := gui_script(command)) is not None:
        shell = f'{FAKE_PYTHON}python3() {{ python "$@"; }}\n{command}'
        assert subprocess.check_output(["bash", "-c", shell], timeout=60).decode() == script


@pytest.mark.parametrize("form", [form for form in FORMS if "<<PY" not in form])
def test_the_usual_forms_are_recognised(form):
    assert gui_script(form.format("import pyautogui")).strip() == "import pyautogui"


@pytest.mark.parametrize(
    "command",
    [
        "python3 -c 'print(1)'",
        "cd /tmp; python3 -c 'import pyautogui'",
        "python3 -c 'import pyautogui' > log",
        "python3 <<'PY'\nimport pyautogui\nPY\nls",
        "python3 <<'PY'\nimport pyautogui\nPY\npython3 <<'PY'\n1\nPY",
    ],
)
def test_anything_more_is_left_to_bash(command):
    assert gui_script(command) is None
