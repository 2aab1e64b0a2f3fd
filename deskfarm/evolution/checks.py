"""Whether a variant sets up, imports and lists its tools: one desktop, and no call to a model.

The check is replayed as an agent's action, so whatever the variant's code does is its own fault.
"""

from pydantic import TypeAdapter, ValidationError

from deskfarm.client import Run
from deskfarm.core import interfaces
from deskfarm.core.interfaces import PACKAGE
from deskfarm.core.records import Result
from deskfarm.core.spec import AgentSpec, PolicySpec, RunSpec
from deskfarm.core.task import SolutionStep
from deskfarm.evolution.spec import EvolveSpec
from deskfarm.evolution.variant import Broken
from deskfarm.tasks import LoadedTask, errand
from deskfarm.tasks.setup.runner import tail

_LISTER = "/tmp/lister.py"
_LISTING = "check/tools.json"
_TOOLS = TypeAdapter(dict[str, str])

# Its own command line may pass over a module that fails to import, so the seed's has the last word.
_COMMAND = f"""\
set -e
python3 -m {PACKAGE} capabilities
cp {_LISTER} {PACKAGE}/__main__.py
python3 -m {PACKAGE} capabilities --json > /tmp/listing
tail -n 1 /tmp/listing > {_LISTING}"""


def task() -> LoadedTask:
    return errand(
        "check",
        "List the library's tools.",
        inputs={_LISTER: interfaces.seed()["__main__.py"]},
        outputs=["check"],
        verify=f"test -s {_LISTING}",
        solution=[SolutionStep(say="List the tools.", bash=_COMMAND)],
    )


def run_for(spec: EvolveSpec) -> RunSpec:
    agent = AgentSpec(max_steps=1, max_images=0)
    return spec.run(agent=agent, policy=PolicySpec(kind="reference"), rules=[])


def tools_from(run: Run, result: Result) -> list[str]:
    """Raises `Broken`."""
    if result.stop_detail:
        raise Broken(result.stop_detail)
    [action] = run.with_steps(result).steps[0].actions
    if action.exit_code != 0:
        cause = "it ran out of time" if action.timed_out else tail(action.stderr or action.output)
        raise Broken(f"its tools cannot be listed: {cause or 'Python ended without a word'}")
    try:
        tools = sorted(_TOOLS.validate_json(run.outputs(result).get(_LISTING, b"")))
    except ValidationError as error:
        raise Broken("its tools cannot be listed: a module ends Python as it loads") from error
    if not tools:
        raise Broken("it has no tools")
    return tools
