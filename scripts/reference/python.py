"""python.md, from the public names' signatures and docstrings. `PUBLIC` says which are public."""

import ast
import dataclasses
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel

from deskfarm.core.model import Model, Record
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, DesktopSpec, PolicySpec, RunSpec, TasksSpec

from . import source
from .markdown import code, link, prose, table

ALL = "*"

PUBLIC: dict[str, dict[str, str]] = {
    "Runs": {
        "deskfarm.connect": "",
        "deskfarm.Farm": "submit branch regrade run runs blob lease interface publish weights "
        "withdraw open_job job jobs asks decide machines restore_machine close",
        "deskfarm.Farm.assets": "add __iter__",
        "deskfarm.Run": "name receipt info episodes results episode attempts grade outputs samples "
        "score_changes explanations add retry discard close cancel delete",
        "deskfarm.RunSpec": "",
        "deskfarm.core.spec.TasksSpec": ALL,
        "deskfarm.Result": ALL,
        "deskfarm.Episode": ALL,
        "deskfarm.core.records.Diagnosis": ALL,
        "deskfarm.core.records.Explanation": ALL,
        "deskfarm.analysis.score_changes.ScoreChanges": ALL,
        "deskfarm.analysis.score_changes.ScoreChange": ALL,
    },
    "Errors": {
        "deskfarm.DeskfarmError": "",
        "deskfarm.BadInput": "",
        "deskfarm.EpisodeLost": "",
        "deskfarm.client.RunStopped": "cause",
    },
    "Leased desktops": {
        "deskfarm.client.LeasedDesktop": "run episode tasks reset save restore step evaluate "
        "observe accessibility_tree terminal download wait close",
        "deskfarm.client.DesktopView": ALL,
        "deskfarm.core.origins.BranchPoint": ALL,
        "deskfarm.connect_async": "",
        "deskfarm.AsyncFarm": "sync lease load_tasks close",
        "deskfarm.client.AsyncLeasedDesktop": "run episode reset save restore step evaluate "
        "observe accessibility_tree terminal download close",
    },
    "OSWorld's class": {
        "deskfarm.osworld.DesktopEnv": "__init__ controller action_history run_name episode reset "
        "step evaluate _get_obs render close",
        "deskfarm.osworld.controller.Controller": "get_screenshot get_accessibility_tree "
        "get_terminal_output get_file get_vm_platform get_vm_screen_size execute_python_command "
        "execute_action run_python_script run_bash_script start_recording end_recording",
    },
    "Other trainers": {
        "deskfarm.integrations.trainer_farm.TrainerSpec": "run reward retries keep",
        "deskfarm.integrations.trl.Desktops": "__init__ spec reward dataset close",
        "deskfarm.integrations.trl.DesktopGRPOTrainer": "",
    },
    "Training": {
        "deskfarm.client.SampledGroup": "key task_id cli_preferred results rewards advantages "
        "failures replaced has_variance samples",
        "deskfarm.client.Sample": ALL,
        "deskfarm.core.advantages.RewardSpec": ALL,
        "deskfarm.training.rollouts.Rollouts": "__init__ batch settle",
        "deskfarm.training.rollouts.RolloutSpec": ALL,
        "deskfarm.training.rollouts.Position": "",
        "deskfarm.training.rollouts.Stalled": "",
    },
    "Jobs": {
        "deskfarm.core.jobs.JobSpec": ALL,
        "deskfarm.client.JobView": "name info runs log curves get list load_folder download cancel "
        "delete",
        "deskfarm.client.Job": "submit probe check has_same_tasks say record put save_folder "
        "remove",
    },
    "Agents": {
        "deskfarm.agents.Context": ALL,
        "deskfarm.agents.Observation": ALL,
        "deskfarm.agents.Turn": "__init__ text actions slip stops_at_failure looks",
        "deskfarm.agents.Message": ALL,
        "deskfarm.agents.Action": "name kind command time_limit grid",
        "deskfarm.agents.Unparseable": "",
        "deskfarm.agents.actions": ALL,
    },
    "Tasks": {
        "deskfarm.tasks.load": "",
        "deskfarm.tasks.errand": "",
        "deskfarm.tasks.Task": "id format instruction domain definition files checkpoints "
        "solutions needs infeasible cli_preferred max_steps",
        "deskfarm.tasks.SolutionStep": ALL,
        "deskfarm.tasks.LoadedTask": "__init__ task source",
        "deskfarm.tasks.TaskSet": "left_out",
        "deskfarm.tasks.families.generate": "",
        "deskfarm.tasks.families.GenerateSpec": ALL,
        "deskfarm.evolution.synthesis.overlaps": "",
    },
    "Task formats": {
        "deskfarm.tasks.Format": "name pattern read claims default_id load check harness "
        "can_start_warm set_up_of",
        "deskfarm.tasks.Source": ALL,
        "deskfarm.tasks.TaskFiles": "__init__ require attach",
        "deskfarm.tasks.Bench": "task spec desktop judge stack",
        "deskfarm.tasks.Bench.blobs": "get",
        "deskfarm.tasks.Harness": ALL,
        "deskfarm.tasks.Dialogue": ALL,
        "deskfarm.tasks.Resumable": ALL,
        "deskfarm.tasks.Ending": ALL,
        "deskfarm.tasks.Grade": "score checkpoints output",
        "deskfarm.tasks.SetupFailed": "",
        "deskfarm.tasks.GraderFailed": "",
        "deskfarm.tasks.GraderCrashed": "",
    },
    "Providers": {
        "deskfarm.inference.providers": ALL,
        "deskfarm.inference.providers.ApiError": "__init__",
        "deskfarm.inference.providers.conformance.ProviderConformance": "kind base_path route "
        "too_long supports_tools returns_reasoning reply listing error",
    },
    "Backends": {
        "deskfarm.desktops": ALL,
        "deskfarm.desktops.CancelToken": "check sleep interrupting",
        "deskfarm.desktops.GuestClient": "__init__ dial fault run_sealed close",
        "deskfarm.desktops.osworld_guest.linux.OSWorldGuestClient": "dial_port",
        "deskfarm.desktops.conformance.BackendConformance": "backend spec without",
        "deskfarm.desktops.conformance.NEED_OUR_GUEST": "",
    },
}
"""By section, each name with its public members. A module stands for the names in its `__all__`."""

PLUG_INS = (
    "deskfarm.integrations.verl",
    "deskfarm.integrations.verl:DesktopAgentLoop",
    "deskfarm.integrations.slime:generate",
    "deskfarm.integrations.slime:post_process_rewards",
    "deskfarm.integrations.slime:drop_lost_episodes",
    "deskfarm.integrations.slime:filter_group",
)
"""What a trainer's configuration names. These import only where that trainer is installed."""

_ATTRIBUTES = {
    "deskfarm.Farm.assets": "deskfarm.client.assets.Assets",
    "deskfarm.tasks.Bench.blobs": "deskfarm.store.blobs.Blobs",
}
"""The classes of the names in `PUBLIC` that are an instance's attributes."""

_OWN_PAGES = {
    RunSpec: link("deskfarm run", "keys.md", "Keys"),
    AgentSpec: link("agent", "keys.md", "Keys"),
    PolicySpec: link("policy", "keys.md", "Keys"),
    DesktopSpec: link("desktop", "keys.md", "Keys"),
    TasksSpec: link("tasks", "keys.md", "Keys"),
    Settings: "[Settings](settings.md)",
}
"""The classes whose fields another page lists."""

_OPAQUE = ("Holder", "Launch")
"""Returned objects that are the farm's own bookkeeping."""

_UNLISTED = (Model, Record)
"""What these bases add is the same for every model, and is not for users."""


@dataclass(frozen=True)
class Member:
    name: str
    description: str
    annotation: str = ""
    function: Callable[..., Any] | None = None
    """Set for a method, and not for a property."""


@dataclass(frozen=True)
class Entry:
    name: str
    thing: Any
    wanted: str
    same_as: "Entry | None" = None
    """An earlier entry for the same object, which is exported twice."""

    @property
    def base(self) -> "Entry | None":
        """The nearest base class that has an entry of its own."""
        ancestors = self.thing.__mro__[1:] if inspect.isclass(self.thing) else ()
        return next((e for base in ancestors for e in entries() if e.thing is base), None)

    @cached_property
    def members(self) -> list[Member]:
        if not inspect.isclass(self.thing):
            return []
        own = _members(self.thing)
        if self.wanted != ALL:
            return [own[name] for name in self.wanted.split()]
        if issubclass(self.thing, Exception):
            return []  # Its attributes tell the farm how to record the error.
        inherited = _members(self.base.thing) if self.base else {}
        names = [name for name in own if _is_public(name) and name not in inherited]
        if (constructor := own.get("__init__")) and source.node_of(constructor.function):
            names.insert(0, constructor.name)
        return [own[name] for name in names]

    def returned(self, member: Member | None = None) -> Iterator[type]:
        """The data classes that a function, a method or an attribute gives."""
        if member and not member.function:
            value = inspect.getattr_static(self.thing, member.name, None)
            if getter := _getter(value):
                hint = _hints(getter).get("return")
            elif issubclass(self.thing, BaseModel):
                hint = getattr(self.thing.model_fields.get(member.name), "annotation", None)
            else:
                given = _hints(self.thing.__init__) | _hints(self.thing)
                hint = given.get(member.name)
        else:
            function = member.function if member else self.thing
            hint = _hints(function).get("return") if inspect.isfunction(function) else None
        return _data_classes(hint)


def _hints(thing: Any) -> dict[str, Any]:
    """OSWorld's class runs without pydantic, so it names `RunSpec` and does not import it."""
    return get_type_hints(thing, localns={"RunSpec": RunSpec})


def _is_public(name: str) -> bool:
    return not name.startswith("_") and name != "model_config"


def _getter(value: Any) -> Callable[..., Any] | None:
    return value.func if isinstance(value, cached_property) else getattr(value, "fget", None)


def _members(kind: type) -> dict[str, Member]:
    found: dict[str, Member] = {}
    ours = [base for base in kind.__mro__ if base.__module__.startswith("deskfarm")]
    for base in (base for base in reversed(ours) if base not in _UNLISTED):
        for name, each in source.attributes(base).items():
            found[name] = Member(name, each.description, each.annotation)
        for name, value in vars(base).items():
            value = getattr(value, "__func__", value)
            if getter := _getter(value):
                annotation = ast.unparse(source.node_of(getter).returns)
                found[name] = Member(name, source.docstring(getter), annotation)
            elif inspect.isfunction(value) and value.__qualname__ == f"{base.__name__}.{name}":
                found[name] = Member(name, source.docstring(value), function=value)
    return found


def _data_classes(hint: Any) -> Iterator[type]:
    for argument in get_args(hint):
        yield from _data_classes(argument)
    is_ours = inspect.isclass(hint) and hint.__module__.startswith("deskfarm")
    is_data = is_ours and (issubclass(hint, BaseModel) or dataclasses.is_dataclass(hint))
    if is_data and hint not in _OWN_PAGES and hint.__name__ not in _OPAQUE:
        yield hint


@cache
def sections() -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for title, names in PUBLIC.items():
        section = found.setdefault(title, [])
        for name in dict.fromkeys(each for given in names for each in _expanded(given)):
            thing = pkgutil.resolve_name(_ATTRIBUTES.get(name, name))
            earlier = (entry for each in found.values() for entry in each if entry.thing is thing)
            first = next(earlier, None)
            wanted = "" if first or thing in _OWN_PAGES else names.get(name, ALL)
            section.append(Entry(name, thing, wanted, same_as=first))
    return found


def entries() -> list[Entry]:
    return [entry for section in sections().values() for entry in section]


def _expanded(name: str) -> list[str]:
    thing = None if name in _ATTRIBUTES else pkgutil.resolve_name(name)
    return [f"{name}.{each}" for each in thing.__all__] if inspect.ismodule(thing) else [name]


@cache
def returned() -> list[Entry]:
    """The data classes that the public names give, at any depth, and that have no public name."""
    found = entries()
    for entry in found:
        for member in entry.members or [None]:
            for kind in entry.returned(member):
                if all(kind is not other.thing for other in found):
                    found.append(Entry(kind.__name__, kind, " ".join(fields(kind))))
    return sorted(found[len(entries()) :], key=lambda entry: entry.name)


def fields(kind: type) -> list[str]:
    """The fields and properties of a data class."""
    members = _members(kind).values()
    return [m.name for m in members if not m.function and _is_public(m.name)]


def parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    given = inspect.signature(function).parameters.values()
    return [each for each in given if each.name not in ("self", "cls")]


def default_of(parameter: inspect.Parameter) -> str:
    is_plain = isinstance(parameter.default, str | int | float | None)
    return repr(parameter.default) if is_plain else "..."


def _signature(name: str, function: Callable[..., Any]) -> str:
    node = source.node_of(function)
    written = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)] if node else []
    annotations = {each.arg: ast.unparse(each.annotation) for each in written if each.annotation}
    words: list[str] = []
    for each in parameters(function):
        if each.kind is each.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        word = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "") + each.name
        word += f": {annotations[each.name]}" if each.name in annotations else ""
        equals = " = " if each.name in annotations else "="
        words.append(word if each.default is each.empty else word + equals + default_of(each))
    gives = ast.unparse(node.returns).strip("'") if node and node.name != "__init__" else None
    ending = f" -> {gives}" if gives else ""
    name = f"await {name}" if inspect.iscoroutinefunction(function) else name
    line = f"{name}({', '.join(words)}){ending}"
    if len(line) > 88:
        line = f"{name}(\n" + "".join(f"    {word},\n" for word in words) + f"){ending}"
    return f"```python\n{line}\n```"


def page() -> Iterator[str]:
    yield "# Python"
    yield (
        "These names are the public API, and [are kept working](../compatibility.md). Each is "
        "imported from the module in its heading. Any other name may change in any version."
    )
    for title, section in sections().items():
        yield f"## {title}"
        for entry in section:
            yield from _entry(entry)
    yield "## Plug-ins of verl and slime"
    for name in PLUG_INS:
        yield from (f"### {name.replace(':', '.')}", prose(source.unimported_docstring(name)))
    yield "## Returned objects"
    yield "The calls above give these objects. Read their fields, and do not import their classes."
    for entry in returned():
        yield from _entry(entry)


def _entry(entry: Entry) -> Iterator[str]:
    short = entry.name.rpartition(".")[2]
    yield f"### {entry.name}"
    if entry.same_as:
        yield f"This is {link(entry.same_as.name, label=code(entry.same_as.name))}."
        return
    if inspect.isfunction(entry.thing):
        yield _signature(short, entry.thing)
    if inspect.isfunction(entry.thing) or inspect.isclass(entry.thing):
        yield prose(source.docstring(entry.thing))
    elif isinstance(entry.thing, tuple):
        yield "\n".join(f"- {code(each)}" for each in entry.thing)
    else:
        yield code(repr(entry.thing).replace("typing.", ""))
    if entry.thing in _OWN_PAGES:
        yield f"{_OWN_PAGES[entry.thing]} has its fields."
    if entry.base:
        yield f"It extends {link(entry.base.name, label=code(entry.base.name))}."
    yield table(
        ["Attribute", "Type", "Meaning"],
        (
            [code(each.name), each.annotation and code(each.annotation), prose(each.description)]
            for each in entry.members
            if not each.function
        ),
    )
    for each in (member for member in entry.members if member.function):
        name = short if each.name == "__init__" else f"{short}.{each.name}"
        yield from (f"#### {code(name)}", _signature(name, each.function), prose(each.description))
