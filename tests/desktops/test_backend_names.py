"""Outside `deskfarm/desktops/`, no code knows one backend from another by its name."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("deskfarm", "hydra_plugins", "inference", "scheduler", "workers")
# The guest has its own modules named `pod` and `vm`, and the others are content for desktops.
EXEMPT = re.compile(r"deskfarm/(desktops|guest|interfaces|images/recipes|tasks/starter)/")
NAMES = {"attach", "pod", "sandbox", "vm"}
LOOK_UPS = {"backend_named", "get", "startswith"}


def name_tests(source):
    """The lines that compare or look up a backend's name, or that import a backend."""
    lines = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Compare(left=left, comparators=others):
                found = any(_is_name(part) for each in (left, *others) for part in _items(each))
            case ast.MatchValue(value=value) | ast.Subscript(slice=value):
                found = _is_name(value)
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=[first, *_]):
                found = called in LOOK_UPS and _is_name(first)
            case ast.Import(names=names):
                found = any(_is_backend_module(alias.name) for alias in names)
            case ast.ImportFrom(module=module, names=names):
                found = any(_is_backend_module(f"{module}.{alias.name}") for alias in names)
            case _:
                found = False
        if found:
            lines.add(node.lineno)
    return sorted(lines)


def _is_name(node):
    return isinstance(node, ast.Constant) and node.value in NAMES


def _items(node):
    return node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]


def _is_backend_module(module):
    return module.startswith("deskfarm.desktops.") and module.split(".")[2] in NAMES


def test_only_the_desktops_package_tests_a_backends_name():
    paths = [path.relative_to(ROOT) for top in FOLDERS for path in (ROOT / top).rglob("*.py")]
    scanned = [path for path in paths if not EXEMPT.match(str(path))]
    assert Path("workers/pool.py") in scanned
    found = [f"{path}:{n}" for path in scanned for n in name_tests((ROOT / path).read_bytes())]
    assert not found, "add a capability or a method to `Backend` instead"


@pytest.mark.parametrize(
    "source",
    [
        'kind == "attach"',
        'spec.backend not in ("pod", "vm")',
        'settings.desktop_images.get("vm")',
        'images["pod"]',
        'backend_named("sandbox").check(spec, settings)',
        'match kind:\n case "vm": pass',
        "from deskfarm.desktops import vm",
        "from deskfarm.desktops.attach.reset import ResetFailed",
        "import deskfarm.desktops.pod",
    ],
)
def test_the_scan_finds_each_way_to_test_a_name(source):
    assert name_tests(source)


def test_the_scan_allows_naming_a_backend_in_a_spec():
    assert not name_tests('from deskfarm.desktops import start\nstart(DesktopSpec(backend="vm"))')
