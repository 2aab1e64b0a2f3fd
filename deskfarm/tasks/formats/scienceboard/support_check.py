"""Which steps and checks a checkout of ScienceBoard knows, told from the text of its code."""

import re
from collections.abc import Iterator
from pathlib import Path

from deskfarm.core.names import suggest
from deskfarm.tasks.formats.scienceboard.loading import Definition
from deskfarm.tasks.isolation import functions_in

_CHECK = re.compile(r'def _eval_(\w+)\(|\["type"\] == "(\w+)"')


def unsupported_in(definition: Definition, sci: Path) -> Iterator[str]:
    name, module = definition.type, sci / definition.type / "task.py"
    if not module.is_file():
        present = [path.parent.name for path in sci.glob("[A-Z]*/task.py")]
        yield f"the checkout has no application {name}{suggest(name, present)}"
        return
    defined = functions_in(module) | functions_in(sci / "vm") | functions_in(sci / "base/init.py")
    for func in dict.fromkeys(step.func for step in definition.initialize):
        if not {f"_{func}", f"vm_{func}"} & defined:
            yield f'the checkout has no step "{func}" for {name}'
    # Lean has one way to grade, whatever a task calls it.
    if known := {"".join(found) for found in _CHECK.findall(module.read_text(errors="replace"))}:
        for kind in sorted({check.type for check in definition.evaluate} - known - {"stop"}):
            yield f'the checkout has no check "{kind}" for {name}{suggest(kind, known)}'
