"""A smoke test that a variant sets up, imports and lists its tools. No model is called.

The test is replayed as an agent's action, so a failure counts against the variant and not the farm.
"""

from pydantic import TypeAdapter, ValidationError

from deskfarm.client import Run
from deskfarm.core import interfaces
from deskfarm.core.interfaces import PACKAGE
from deskfarm.core.records import Result
from deskfarm.core.spec import AgentSpec, PolicySpec, RunSpec
from deskfarm.core.task import SolutionStep
from deskfarm.evolution.spec import EvolveSpec
from deskfarm.evolution.variant import BrokenVariant
from deskfarm.tasks import LoadedTask, errand
from deskfarm.tasks.setup.runner import tail

_LISTER = "/tmp/lister.py"
_LISTING = "check/tools.json"
_TOOLS = TypeAdapter(dict[str, str])

# A variant's own command line may hide a module that fails to import, so the seed's runs as well.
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


def run_spec(spec: EvolveSpec) -> RunSpec:
    agent = AgentSpec(max_steps=1, max_images=0, setup_may_fail=spec.agent.setup_may_fail)
    return spec.errand_run(agent=agent, policy=PolicySpec(kind="reference"), rules=[])


def read_tools(run: Run, result: Result) -> list[str]:
    """Return the names of the variant's tools, or raise `BrokenVariant`."""
    if result.stop_detail:
        raise BrokenVariant(result.stop_detail)
    if (episode := run.with_steps(result)).damage:
        raise BrokenVariant(f"its tools cannot be listed: {episode.damage}")
    [action] = episode.steps[0].actions
    if action.exit_code != 0:
        cause = "it ran out of time" if action.timed_out else tail(action.stderr or action.output)
        raise BrokenVariant(f"its tools cannot be listed: {cause or 'Python ended without a word'}")
    try:
        tools = sorted(_TOOLS.validate_json(run.outputs(result).get(_LISTING, b"")))
    except ValidationError as error:
        raise BrokenVariant(
            "its tools cannot be listed: a module ends Python as it loads"
        ) from error
    if not tools:
        raise BrokenVariant("it has no tools")
    return tools
