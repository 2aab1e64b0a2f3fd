"""Real graders under the tracer. A folder takes the place of the desktop."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from deskfarm.core.actions import Completed
from deskfarm.core.errors import GraderFailed, GraderUnavailable
from deskfarm.core.settings import Settings
from deskfarm.core.task import Ending
from deskfarm.tasks.formats.bundle.diagnosis import extract_trace
from deskfarm.tasks.grader_crashes import GraderCrashed
from tests.support.bundles import harness_for, load, write_bundle

PREAMBLE = "import ast, json, os, re, shutil, subprocess, sys\nOUT = HOME + '/out'\n"
FLAG = "try:\n import absent; HAS = True\nexcept ImportError:\n HAS = False; absent = None\n"
CHECK = "try:\n import absent; score = absent.check(OUT)\nexcept Exception as error:\n "
PYTHON = "score = 1 - subprocess.run([sys.executable, {}]).returncode"
LIBRARY = """
def read(path):
    import engine

def read_somehow(path):
    try:
        import engine
    except ImportError:
        pass
"""
START = """
import os, site, sys
_, libraries, *sys.argv = sys.argv
installed = [*site.getsitepackages(), libraries]
site.getsitepackages = lambda: installed
sys.path.append(libraries)
exec(compile(open(sys.argv[0]).read(), os.path.abspath(sys.argv[0]), "exec"))
"""
"""Runs a script with one more folder of installed libraries."""
IMPORTS_SOLUTION = "sys.path.insert(0, HOME)\nimport solution\nprint('REWARD:', solution.mark())"


@pytest.fixture
def grade(tmp_path, blobs):
    home, folder = tmp_path / "home", tmp_path / "grader"

    def run_sealed(script, files, timeout):
        for name, data in files.items():
            (folder / name).write_bytes(data)
        command = [sys.executable, "-c", START, str(tmp_path / "libraries"), script]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        return Completed(output=done.stdout, stderr=done.stderr, exit_code=done.returncode)

    def grade(reward, left=None):
        home.mkdir(), folder.mkdir(), (tmp_path / "libraries").mkdir()
        (tmp_path / "libraries" / "this_library.py").write_text(LIBRARY)
        for name, text in (left or {}).items():
            (home / name).write_text(text)
        files = {"reward.py": f"HOME = {str(home)!r}\n{PREAMBLE}{reward}"}
        instruction = "Write out, gold.csv and solution.py, and a command named greet."
        [loaded] = load(write_bundle(tmp_path / "task", files, instruction=instruction))
        desktop = SimpleNamespace(platform="linux", run_sealed=run_sealed)
        with harness_for(loaded, desktop, blobs, Settings(cache=tmp_path)) as harness:
            try:
                return harness.grade(Ending()).score
            except GraderFailed as failure:
                return failure

    return grade


@pytest.mark.parametrize(
    ("reward", "left"),
    [
        ("open(OUT)", {}),
        ("assert os.path.exists(OUT)", {}),
        ("json.load(open(OUT))['total']", {"out": "{}"}),
        ("json.load(open(OUT))", {"out": "{"}),
        ("import xml.etree.ElementTree as E; E.parse(OUT)", {"out": "<"}),
        ("ast.parse(open(OUT).read(), 'reward.py')", {"out": "def"}),
        ("exec(open(OUT).read())", {"out": "import numpyy"}),
        ("import pickle; pickle.load(open(OUT, 'rb'))", {"out": "cchosen\nname\n."}),
        ("open(open(OUT).read())", {"out": "relative.txt"}),
        ("if not os.path.exists(OUT): sys.exit('no file')\nprint('REWARD: 1')", {}),
        ("if os.path.exists(OUT): print('REWARD: 1')", {}),
        ("for line in open(OUT): last = line\nprint('REWARD:', last)", {"out": ""}),
        (
            "if text := open(OUT).read(): raise ValueError(text)",
            {"out": "\nImportError: No module named 'x'"},
        ),
        ("open(HOME + '/gold.csv')", {}),
        ("config = json.load(open(OUT)); config['theme']", {"out": "{}"}),
        ("json.load(open(OUT)).strip()", {"out": "1"}),
        ("1 / len(open(OUT).read())", {"out": ""}),
        ("re.search(open(OUT).read(), 'text')", {"out": "("}),
        ("exec(open(OUT).read()); globals()['mark'](1)", {"out": "def mark(): pass"}),
        ("if os.path.exists(OUT): print('REWARD: 1'); sys.exit()\nraise OSError('none')", {}),
        ("subprocess.run([sys.executable, '-m', 'solution'], cwd=HOME, check=True)", {}),
        ("subprocess.run(['greet'])", {}),
        ("subprocess.run([HOME + '/run.sh'])", {}),
        (IMPORTS_SOLUTION, {}),
        (IMPORTS_SOLUTION, {"solution.py": ""}),
        (IMPORTS_SOLUTION, {"solution.py": "def"}),
        (IMPORTS_SOLUTION, {"solution.py": "import absent"}),
        (IMPORTS_SOLUTION, {"solution.py": "def mark(): return typo"}),
        ("sys.path.insert(0, HOME)\nfrom solution import mark", {"solution.py": ""}),
    ],
)
def test_a_crash_over_the_agents_output_is_the_agents(grade, reward, left):
    assert type(grade(reward, left)) is GraderCrashed


@pytest.mark.parametrize(
    ("reward", "cause"),
    [
        ("open('helper.py', 'w').write('def'); import helper", "SyntaxError"),
        ("open(OUT); print('REWARD:', scor)", "NameError"),
        (
            "try:\n open(OUT); scor\nexcept Exception as e:\n print(e); print('REWARD: 0')",
            "name scor",
        ),
        ("open(OUT); print('SCORE: 1')", "printed no REWARD"),
        ("open(OUT); 1 / 0", "ZeroDivisionError"),
        ("open(OUT)\nraise RuntimeError('unfinished')", "unfinished"),
        ("open(OUT).read().stripp()", "stripp"),
        ("open(OUT); os.path.exist(OUT)", "no attribute 'exist'"),
        ("open(OUT); json.loads()", "required positional"),
        ("re.search('(', open(OUT).read())", "unterminated"),
        ("open(OUT); os.environ['NEVER_SET']", "NEVER_SET"),
        ("open(OUT); score = 1.0; print('REWARD: ' + score)", "concatenate"),
        ("open(OUT); open('answers.json')", "answers.json"),
        ("open(OUT); open(HOME + '/expected.json')", "expected.json"),
        ("open(OUT); open('/no/such/key.json')", "key.json"),
        ("open(OUT); from json import absent", "cannot import name"),
        ("open(OUT); print('REWARD: 100')", "not between"),
        ("open(OUT); import absent", "needs the module absent"),
        ("sys.path.append(HOME); import absent", "needs the module absent"),
        ("try:\n import absent\nexcept ImportError:\n print('REWARD: 0')", "module absent"),
        ("try:\n import absent\nexcept:\n print('REWARD: 0', flush=True); os._exit(0)", "absent"),
        (
            "score = 0.5\ntry:\n import absent\n score += absent.check(OUT)\n"
            "except Exception as error:\n pass\nopen(OUT)\nprint('REWARD:', score)",
            "module absent",
        ),
        (
            "def check():\n import absent\ntry:\n score = check()\nexcept Exception:\n score = 0\n"
            "print('REWARD:', score)",
            "module absent",
        ),
        (
            "import importlib.util; open(OUT)\n"
            "if not importlib.util.find_spec('absent'): print('no absent\\nREWARD: 0')",
            "module absent",
        ),
        (
            "import this_library\ntry:\n this_library.read(OUT)\n"
            "except Exception as error:\n print(error); print('REWARD: 0')",
            "needs the module engine",
        ),
        ("open(OUT)\nif not shutil.which('absent'): print('REWARD: 0')", "program absent"),
        ("subprocess.run(['absent', OUT])", "needs the program absent"),
        ("print('REWARD:', int(os.system('absent ' + OUT) == 0))", "program absent"),
        ("subprocess.run('cat /dev/null | absent', shell=True); print('REWARD: 0')", "program"),
        ("try:\n subprocess.run(['absent'])\nexcept OSError:\n print('REWARD: 0')", "program"),
    ],
)
def test_a_grader_that_is_broken_in_itself_says_how(grade, reward, cause):
    failure = grade(reward, {"out": "right"})
    assert type(failure) is GraderUnavailable and cause in str(failure)


@pytest.mark.parametrize("reward", ["[][0]", "print('REWARD: nan')"])
def test_what_the_crash_does_not_explain_is_left_to_an_untouched_desktop(grade, reward):
    assert type(grade(reward, {"out": ""})) is GraderFailed


@pytest.mark.parametrize(
    "optional",
    [
        "try:\n import absent as json\nexcept ImportError:\n import json",
        "try:\n import absent\nexcept ImportError:\n print('no absent'); absent = None",
        "try:\n import absent; absent.read()\nexcept ImportError:\n os.listdir(HOME)",
        "for name in 'absent', 'true':\n try: subprocess.run([name])\n except OSError: pass",
        "subprocess.run('absent || true', shell=True)",
        "shutil.which('absent') or shutil.which('true')",
        "if shutil.which('absent'): subprocess.run(['absent'])",
        "import this_library; this_library.read_somehow(OUT)",
        FLAG + "if HAS: absent.init()",
        FLAG + "total = 0\nif HAS: total = absent.sum([1])\nelse:\n for n in [1]: total += n",
        FLAG + "rows = absent.bar([]) if absent else []",
        FLAG + "if HAS: score = absent.read(OUT)\nelse: score = len(os.listdir(HOME))",
        FLAG + "def read():\n if HAS: return absent.read()\n return os.listdir(HOME)\nread()",
        "try:\n from absent import loads\nexcept ImportError:\n loads = json.loads\nloads('1')",
        "def read():\n try:\n  import absent; return absent.read()\n except ImportError:\n  pass\n"
        " return os.listdir(HOME)\nread()",
        CHECK + "score = len(os.listdir(HOME))",
        PYTHON.format("'-c', 'import json'"),
        "try:\n sys.path.append(HOME); import solution; solution.go()\nexcept Exception:\n pass",
    ],
)
def test_doing_without_something_optional_is_no_escape_from_a_zero(grade, optional):
    assert grade(f"{optional}\nprint('REWARD:', int(os.path.exists(OUT)))") == 0


@pytest.mark.parametrize(
    "check",
    [
        FLAG + "if HAS: score += absent.check(OUT)",
        FLAG + "if absent is None: print('skipped')\nelse: ok = absent.check(OUT)",
        FLAG + "def check():\n if not HAS: return 0\n return absent.check(OUT)\nscore += check()",
        FLAG + "score += absent.check(OUT) if HAS else 0",
        FLAG + "score += absent.check(OUT)",
        FLAG + "try:\n score += absent.check(OUT)\nexcept Exception as error:\n print(error)",
        CHECK + "import traceback; traceback.print_exc()",
        CHECK + "{}.update(why=str(error).strip())",
        "import contextlib as c\nwith c.suppress(Exception):\n import absent; absent.check()",
        PYTHON.format("'-m', 'absent', OUT"),
        PYTHON.format("'-c', 'import absent'"),
    ],
)
def test_a_check_that_is_dropped_for_lack_of_a_module_gives_no_score(grade, check):
    failure = grade(f"score = 0.5\n{check}\nopen(OUT)\nprint('REWARD:', score)", {"out": "right"})
    assert type(failure) is GraderUnavailable and "needs the module absent" in str(failure)


@pytest.mark.parametrize(("check", "is_scored"), [("os.path.getsize", True), ("open", False)])
def test_a_file_that_was_too_large_to_copy_is_not_graded(
    grade, monkeypatch, tmp_path, check, is_scored
):
    monkeypatch.setenv("DESKFARM_OVERSIZED_FILES", f"/other\n{tmp_path}/home/out")
    outcome = grade(f"{check}(OUT); print('REWARD: 0')", {"out": "\0"})
    assert outcome == 0 if is_scored else "too large" in str(outcome)


def test_an_error_in_the_agents_output_is_no_misspelling_of_the_graders(grade):
    errors = [f"name '{name}' is not defined" for name in ("print", "OUT", "json", "other")]
    assert grade("print(open(OUT).read()); print('REWARD: 0')", {"out": "\n".join(errors)}) == 0


def test_a_grader_runs_as_the_main_script_of_its_own_folder(grade):
    checks = "__name__ == '__main__', sys.argv == [__file__], os.listdir() == ['reward.py']"
    checks += ", sys.modules['__main__'].OUT, shutil.copytree(HOME, 'copy', symlinks=True)"
    assert grade(f"print('REWARD:', int(all([{checks}])))", {"out": ""}) == 1


def test_reports_leave_the_graders_own_words_and_the_last_whole_one_counts():
    said = 'one\ntwoMARK{}\nthree\nMARK{"accesses": 2}\nMARK{"cut'
    done, trace = extract_trace(Completed(stderr=said), "MARK")
    assert done.stderr == "one\ntwothree\n"
    assert trace.accesses == 2
