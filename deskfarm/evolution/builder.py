"""The Builder is an ordinary episode of the code agent, which turns parents into a child.

All its input is in `Parent`, which has no field for a score or a validation task.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from deskfarm.client import Run
from deskfarm.core import interfaces, limits
from deskfarm.core.calls import Image
from deskfarm.core.errors import BadInput, Damaged
from deskfarm.core.interfaces import COMPACTION, PACKAGE, SETUP, Repository
from deskfarm.core.records import Result
from deskfarm.core.spec import AgentSpec, RunSpec
from deskfarm.evolution import builder_notes
from deskfarm.evolution.git_history import without_git_files
from deskfarm.evolution.spec import BuilderSpec, EvolveSpec
from deskfarm.evolution.trajectories import Trajectory, as_files
from deskfarm.evolution.variant import BrokenVariant, Variant
from deskfarm.tasks import LoadedTask, errand

_SECOND = "second-parent"
_NOTES = "notes"
_NOTEBOOK = f"{_NOTES}/{builder_notes.FILE}"
_SUMMARY_CHARS = 1_000

# With no host left on its list, the X server turns away every new client, `xhost` included.
_CLOSE_SCREEN = "xhost -local: $(xhost | sed '1d; s/^/-/') - > /dev/null || true"

_GOAL = f"""\
Improve a library of tools. Another agent uses it, under the name {PACKAGE}, to carry out tasks on \
desktops like this one. That agent's model and prompt will not change, and it knows a tool only \
by its name, signature and docstring. It will meet other tasks than those that you are shown, so \
what counts is what carries over: never build in an answer, or a path of one task."""

_LIBRARY = f"""\
The library is in ~/{PACKAGE}. Change it in place: whatever is there when you stop is your result.
- Each public function in helpers/*.py is a tool. Add, change or remove any.
- {SETUP} runs before each task, for at most {limits.INTERFACE_SETUP_SECONDS} s.
- {COMPACTION} says how that agent's long histories are shortened.
- `python3 -m {PACKAGE} capabilities` lists the tools. If that or {SETUP} fails, your work is lost.
- Leave only plain files: no links, and under {limits.INTERFACE_BYTES // limits.MIB} MiB in all."""

_MUTATION = """\
Each folder in ~/trajectories/first tells how that agent went about one task with this library: \
read trajectory.md, and see a screenshot with attach_image(path). You are not told which of them \
succeeded, so judge for yourself."""

_CROSSOVER = f"""\
A second library, which developed apart from this one, is in ~/{_SECOND}, and its trajectories are \
in ~/trajectories/second. Bring into ~/{PACKAGE} what serves the agent better there. Where both \
have a tool for one purpose, keep one."""

_ADVICE = """\
Look for steps that the agent repeats, mistakes that it does not notice, what it cannot see, \
and tools that fail or go unused. A few tools that always work are worth more than many. You are \
making variant {}, and others may start from the same library.{}"""
_STEERING = " So where the evidence leaves a choice, favour tools that {}."

# Siblings get different hints and shuffled trajectories, so that they differ at temperature 0.
_TOOL_HINTS = (
    "check a result before the agent stops",
    "batch mouse and keyboard actions, or wait for a long job",
    "work on an application's live data, and return what changed",
    "serve across applications, such as reading a file without opening it",
)

_SCREEN = {
    True: f"""\
This desktop is yours to experiment on. Run {SETUP}, open applications on files that you make, \
and try each tool that you write, in a new process so that your changes are loaded.""",
    False: """\
You have no screen: no application will open here. You can run whatever needs none.""",
}

_NOTE_TAKING = f"""\
~/{_NOTEBOOK} holds what those before you observed. Read it first. Append what those after you \
should know, one line of {{"note": "..."}} for each observation."""

_ENDING = "End with {}, and say in a sentence or two what you changed and why."


@dataclass(frozen=True)
class Parent:
    repository: Repository
    notes: bytes
    trajectories: Sequence[Trajectory]
    """The parent's episodes on the training tasks."""


def run_spec(spec: EvolveSpec) -> RunSpec:
    agent = AgentSpec(
        mode="code",
        max_steps=spec.builder.max_steps,
        max_seconds=spec.builder.max_seconds,
        context_tokens=spec.builder.context_tokens or spec.agent.context_tokens,
        # These match the agent's, so that on one machine both can share a vLLM server.
        max_images=spec.agent.max_images,
        image_size=spec.agent.image_size,
        ipython=spec.agent.uses_ipython,
    )
    if agent.ipython:  # Upstream's Builder is the same program as its task agent.
        agent = agent.model_copy(update={"tool_output_chars": spec.agent.tool_output_chars})
    return spec.errand_run(agent=agent, policy=spec.builder_policy)


def task(
    child: Variant, parents: Sequence[Parent], spec: BuilderSpec, *, in_ipython: bool
) -> LoadedTask:
    """The Builder's errand is a mutation if there is one parent, and a crossover if two."""
    inputs: dict[str, bytes | Image] = {_NOTEBOOK: _inherited_notes(parents)}
    prepare = ["set -e"]
    for parent, folder, rank in zip(parents, (PACKAGE, _SECOND), ("first", "second"), strict=False):
        inputs[f"{folder}.tar"] = interfaces.pack(parent.repository)
        prepare += [f"mkdir -p {folder}", f"tar -xmf {folder}.tar -C {folder}", f"rm {folder}.tar"]
        shuffled = random.Random(child.step).sample(parent.trajectories, len(parent.trajectories))
        for path, content in as_files(shuffled, spec.screenshots, whole=spec.whole_traces).items():
            inputs[f"trajectories/{rank}/{path}"] = content
    if not spec.scratch:
        prepare.append(_CLOSE_SCREEN)
    crossover = _CROSSOVER if parents[1:] else ""
    steering = _STEERING.format(_TOOL_HINTS[child.step % len(_TOOL_HINTS)]) * spec.tool_hints
    advice = _ADVICE.format(child.id, steering)
    ending = _ENDING.format("a reply that calls no tool" if in_ipython else "the answer action")
    parts = (_GOAL, _LIBRARY, _MUTATION, crossover, advice, _SCREEN[spec.scratch], spec.guidance)
    return errand(
        f"build-{child.id}",
        "\n\n".join([*filter(None, parts), _NOTE_TAKING, ending]),
        inputs=inputs,
        outputs=[PACKAGE, _NOTES],
        prepare="\n".join(prepare),
    )


def summary_of(result: Result) -> str | None:
    return (result.answer or "").strip()[:_SUMMARY_CHARS] or None


def read_child(
    run: Run, result: Result, variant: str, parents: Sequence[Parent]
) -> tuple[Repository, bytes]:
    """Return the repository and the notes that the Builder left, whatever its stop reason."""
    if not result.succeeded:
        grade = run.grade(result)
        raise BrokenVariant((grade and grade.output) or result.stop_detail)
    try:
        outputs, prefix = run.outputs(result), f"{PACKAGE}/"
    except Damaged as damage:
        raise BrokenVariant(str(damage)) from damage
    inside = {p.removeprefix(prefix): data for p, data in outputs.items() if p.startswith(prefix)}
    repository = without_git_files(inside)
    try:
        interfaces.check(repository, PACKAGE)
    except BadInput as error:
        raise BrokenVariant(error) from error
    return repository, builder_notes.extend(
        _inherited_notes(parents), outputs.get(_NOTEBOOK, b""), variant
    )


def _inherited_notes(parents: Sequence[Parent]) -> bytes:
    return builder_notes.merge(parent.notes for parent in parents)
