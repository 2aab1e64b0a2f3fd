"""The Windows helper's command line, in PowerShell 7 on Linux. Windows itself has 5.1."""

import json
import os
import shlex
import shutil

import pytest

from deskfarm.guest.helper import windows

pytestmark = pytest.mark.slow

TABLE = "[pscustomobject]@{Planet='Mars'}"
QUIET = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "NO_COLOR": "1"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    pwsh = os.environ.get("DESKFARM_TEST_PWSH") or shutil.which("pwsh")
    if not pwsh:
        pytest.skip("no PowerShell: put `pwsh` on PATH, or name it in DESKFARM_TEST_PWSH")
    programs = {"powershell": f'exec {shlex.quote(pwsh)} "$@"', "taskkill": 'kill -9 "$4"'}
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    for name, value in (QUIET | {"HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    folder = tmp_path / "Zoë's $Temp [1]" / "job"
    folder.mkdir(parents=True)
    monkeypatch.setattr(windows, "_FOLDER", folder.parent)

    def run_script(script, seconds=120):
        job = {"script": script, "grid": None, "seconds": seconds, "output_bytes": 4000}
        (folder / "job.json").write_text(json.dumps(job))
        windows.supervise(folder.name)
        return json.loads((folder / "result.json").read_text())

    return run_script


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("'Жук été 日本 😀' | cat", "Жук été 日本 😀\n"),
        ("""Write-Output "a `"b`" `$c"; 'it''s'""", 'a "b" $c\nit\'s\n'),
        ("$a = @'\nx\n'@\nforeach ($i in 1, 2) {\n  \"$a$i\"\n}\n# The end", "x1\nx2\n"),
        ("using namespace System.IO\n[Path]::GetExtension('a.txt')", ".txt\n"),
        ("param($a = 2)\n$a", "2\n"),
        ("Write-Output a `", "a\n"),
        ("sh -c 'exit 3'; 'recovered'", "recovered\n"),
    ],
)
def test_a_script_runs_as_it_was_written(run, script, output):
    assert run(script) == {"output": output, "stderr": "", "exit_code": 0, "timed_out": False}


@pytest.mark.parametrize(
    ("ending", "exit_code", "error"),
    [("exit 0", 0, ""), ("exit 7", 7, ""), ("sh -c 'exit 3'", 3, ""), ("gi Жук", 1, "Жук")],
)
def test_a_table_and_the_last_commands_outcome_are_both_kept(run, ending, exit_code, error):
    done = run(f"{TABLE}; {ending}")
    assert done["exit_code"] == exit_code and "Mars" in done["output"] and error in done["stderr"]


@pytest.mark.parametrize("script", ["'a' |", "if (", "'open", "throw 'no'", "Read-Host name"])
def test_an_error_fails_and_quotes_only_the_agents_script(run, script):
    done = run(script)
    assert done["exit_code"] == 1 and f"1 |  {script}\n" in done["stderr"]


@pytest.mark.timeout(120)
def test_the_time_limit_ends_a_script(run):
    done = run("Start-Sleep 600", seconds=2)
    assert done["timed_out"] and done["exit_code"] is None
