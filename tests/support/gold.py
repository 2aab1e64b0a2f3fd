"""OSWorld's tasks, changed to start from their gold files. Their own steps open and save those."""

import json

FAIL_EVEN_UNSAVED = ("15aece23", "ed43c15f")


def task_file(osworld_data, prefix):
    [path] = osworld_data.glob(f"examples/*/{prefix}*.json")
    return path


def with_gold(osworld_data):
    """The ids in with-files.json whose graders only compare files with gold ones."""
    index = json.loads((osworld_data / "with-files.json").read_bytes())
    ids = [each for ids in index.values() for each in ids if each[:8] not in FAIL_EVEN_UNSAVED]
    return [each for each in ids if _gold(json.loads(task_file(osworld_data, each).read_bytes()))]


def write_gold_task(osworld_data, prefix, folder):
    source = task_file(osworld_data, prefix)
    task = json.loads(source.read_bytes())
    gold = _gold(task)
    for step in task["config"]:
        for file in step["parameters"].get("files", []):
            file["url"] = gold.pop(file["path"], file["url"])
    files = [{"url": url, "path": path} for path, url in gold.items()]
    task["config"].append({"type": "download", "parameters": {"files": files}})
    (folder / source.name).write_text(json.dumps(task))
    return folder / source.name


def _gold(task):
    """The URL of the first gold file for each path in the desktop."""
    gold, evaluator = {}, task["evaluator"]
    pairs = zip(_listed(evaluator.get("result")), _listed(evaluator.get("expected")), strict=False)
    for result, expected in pairs:
        if not expected or (result["type"], expected["type"]) != ("vm_file", "cloud_file"):
            return {}
        gold.setdefault(_listed(result["path"])[0], _listed(expected["path"])[0])
    return gold


def _listed(value):
    return value if isinstance(value, list) else [value]
