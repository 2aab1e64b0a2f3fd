"""Stand-ins for the checkouts of ScienceBoard and MatToolBench, and tasks in their formats.

Each keeps its benchmark's names and calls, and its habit of scoring any failure as a miss.
"""

import json
import shutil
from pathlib import Path

from deskfarm.tasks.formats.mattoolbench import MatToolBenchFormat
from tests.support.bundles import step

_HERE = Path(__file__).parent
_AWAIT_APPLICATION = "until : </dev/tcp/127.0.0.1/8000; do sleep 0.05; done"


def write_checkouts(folder):
    """The value of `Settings.checkouts`."""
    shutil.copytree(_HERE / "scienceboard", folder / "scienceboard")
    package = folder / "mattoolbench" / MatToolBenchFormat.code[0]
    shutil.copytree(_HERE / "mattoolbench" / "desktop_env", package)
    return {name: folder / name for name in ("scienceboard", "mattoolbench")}


def _write(path, fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({key: v for key, v in fields.items() if v is not None}))
    return path


def write_scienceboard_task(path, **fields):
    """Its application serves `~/beads` on port 8000. `echo 7 > beads` solves it."""
    serve = "exec python3 -m http.server «PORTLIKE» --bind 127.0.0.1"
    task = {
        "type": "Abacus",
        "sort": "VM",
        "version": "0.1",
        "steps": 5,
        "instruction": "Show seven beads.",
        "initialize": [
            {"func": "execute", "command": "echo 0 > beads", "shell": True},
            {"func": "launch", "command": serve, "shell": True},
            {"func": "execute", "command": ["bash", "-c", _AWAIT_APPLICATION]},
        ],
        "evaluate": [{"type": "beads", "value": 7, "pred": "lambda shown, asked: shown == asked"}],
    }
    return _write(path, task | fields)


def sub_checks(*results):
    """An evaluator that wants each getter to give true."""
    return {
        "func": ["exact_match"] * len(results),
        "result": list(results),
        "expected": [{"type": "rule", "rules": {"expected": True}}] * len(results),
        "func_conj": "and",
    }


def file_exists(name):
    return {"type": "file_exists", "file_path": f"/home/user/output/{name}"}


def write_mattoolbench_task(path, **fields):
    """`touch output/a output/b` solves it."""
    task = {
        "id": f"{path.stem}-wos",
        "instruction": "Save a and b in the output folder.",
        "config": [step("execute", command=["sh", "-c", "rm -rf output; mkdir output"])],
        "trajectory": "trajectories/jade/",
        "related_apps": ["Jade"],
        "evaluator": sub_checks(file_exists("a"), file_exists("b")),
    }
    return _write(path, task | fields)
