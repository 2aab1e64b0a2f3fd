"""OSWorld's own graders: where their code is, and running it in the confined process."""

from collections.abc import Mapping, Set
from typing import Any

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Digest
from deskfarm.core.settings import Settings
from deskfarm.core.task import Grade
from deskfarm.tasks import asset_files, isolation
from deskfarm.tasks.base import Bench
from deskfarm.tasks.formats.osworld import program, run_count
from deskfarm.tasks.formats.osworld.loading import DRIVE_GETTER, FORMAT, Evaluator

PACKAGE = "desktop_env"

_UNSUPPORTED = {
    "compare_image_text": "easyocr and torch, which the graders' environment leaves out"
}


def find(settings: Settings) -> isolation.Program:
    """The graders of the farm's checkout, or else those of the packaged release."""
    environment = isolation.grader_venv.require(settings)
    checkout = settings.checkouts.get(FORMAT)
    code = checkout / PACKAGE if checkout else environment.package(PACKAGE)
    if not (code / "evaluators").is_dir():
        raise BadInput(f"DESKFARM_CHECKOUTS: {code.parent} has no {PACKAGE}/evaluators")
    ports = tuple(program.PORTS.values())
    modules = [program.__name__, run_count.__name__]
    return isolation.Program("OSWorld's grader", modules, environment, {PACKAGE: code}, ports)


def digest(graders: isolation.Program) -> Digest:
    """What `deskfarm import` would give a checkout with the same code."""
    checkout = graders.code[PACKAGE].parent
    return asset_files.digest_of_files(asset_files.files_of("checkout", checkout, [PACKAGE]))


def functions(graders: isolation.Program) -> Set[str]:
    return isolation.functions_in(graders.code[PACKAGE] / "evaluators")


def why_ungradable(
    evaluator: Evaluator, graders: isolation.Program, defined: Set[str]
) -> str | None:
    """Why no attempt at a task could be graded. `defined` are the graders' `functions`."""
    if evaluator.infeasible:
        return None
    getters = [f"get_{g['type']}" for g in evaluator.getters if g["type"] != DRIVE_GETTER]
    for function in (*evaluator.metrics, *getters):
        if function in _UNSUPPORTED:
            return f"its grader calls {function}, which needs {_UNSUPPORTED[function]}"
        if function not in defined:
            is_release = graders.code[PACKAGE] == graders.environment.package(PACKAGE)
            where = isolation.grader_venv.RELEASE if is_release else "the checkout"
            return (
                f"its grader calls {function}, which {where} lacks: give `deskfarm import "
                f"{FORMAT} --checkout` one that has it"
            )
    return None


def grade(
    graders: isolation.Program,
    bench: Bench,
    evaluator: Mapping[str, Any],
    desktop: Mapping[str, Any],
    cached: Mapping[str, bytes],
) -> Grade:
    """`desktop` has attributes for upstream's `DesktopEnv`, and `cached` its cache's files."""
    with isolation.Process(graders, bench) as process:
        for name, data in cached.items():
            process.put(f"{program.CACHE}/{name}", data)
        score = process.score("grade", {"evaluator": evaluator, "desktop": desktop})
        return Grade(score=score, output=process.take_log())
