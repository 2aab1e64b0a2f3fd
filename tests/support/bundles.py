"""Small tasks written for one test, and playing them on a desktop."""

import json
from contextlib import contextmanager

from deskfarm import tasks
from deskfarm.core.spec import TasksSpec
from deskfarm.runtime.cancellation import CancelToken

REWARD = "print('REWARD: 1')\n"


def write_bundle(folder, files=None, **fields):
    """`files` maps names to text or bytes. None leaves out a file that a bundle has by default."""
    manifest = {"id": folder.name, "instruction": "Do it.", **fields}
    contents = {"task.json": json.dumps(manifest, indent=1), "reward.py": REWARD, **(files or {})}
    for name, content in contents.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def write_osworld_task(path, evaluator, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    task = {"id": path.stem, "instruction": "Do it.", "evaluator": evaluator, **fields}
    path.write_text(json.dumps(task))
    return path


def step(kind, **parameters):
    return {"type": kind, "parameters": parameters}


def download(url, path):
    return step("download", files=[{"url": url, "path": path}])


def load(path, ids=None):
    return tasks.load(TasksSpec(path=path, ids=ids))


@contextmanager
def harness_for(loaded, desktop, blobs, settings, cancel_token=None, spec=None):
    for path in loaded.files.values():
        blobs.put(path.read_bytes())
    parts = desktop, blobs, settings, cancel_token or CancelToken()
    with tasks.harness(loaded.task, *parts, spec=spec) as harness:
        yield harness
