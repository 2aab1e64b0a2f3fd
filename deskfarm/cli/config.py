"""Composes specs with Hydra, from the shipped groups, a user's own, and overrides."""

import io
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from deskfarm.cli import keys, papers
from deskfarm.cli.overrides import check_whole, quoted, translate, with_text_keys
from deskfarm.core import bounds, limits
from deskfarm.core.errors import BadInput
from deskfarm.core.jobs import JobSpec
from deskfarm.core.model import Model
from deskfarm.core.paths import path_problem
from deskfarm.core.spec import OUR_AGENT, RunSpec

S = TypeVar("S", bound=JobSpec)
M = TypeVar("M", bound=Model)

_PRIMARY = "deskfarm_job"
_BEYOND_THE_GROUP = {
    "tasks": ", or give tasks.path=PATH",
    "agent": ", or give agent.kind={} if a package adds it",
    "policy": ", or give policy.kind={} if a package adds it",
    "desktop": ", or give desktop.backend={} if a package adds it",
}


@dataclass(frozen=True)
class Composition:
    """What `deskfarm run`, or a long job's command, was given."""

    overrides: Sequence[str]
    config_dir: Path | None = None
    config_name: str | None = None
    """A file in `config_dir` to lay over the defaults, under the overrides."""

    def spec(self) -> RunSpec:
        with self._hydra("run", RunSpec) as overrides:
            return spec_from(compose(_PRIMARY, overrides))

    def changes(self) -> dict[str, Any]:
        """Only the keys of a run that were given, to lay over another run's."""
        with self._hydra("run", RunSpec, base="changes") as overrides:
            fields = _fields(compose(_PRIMARY, overrides), RunSpec)
        if any(each.startswith("agent=") for each in overrides):  # Only some files name a kind.
            fields["agent"] = {"kind": OUR_AGENT} | fields.get("agent", {})
        return {key: value for key, value in fields.items() if value != {}}

    def job(self, kind: str, model: type[S]) -> S:
        with self._hydra(kind, model) as overrides:
            return _spec(compose(_PRIMARY, overrides), model)

    def settings(self, kind: str, model: type[JobSpec]) -> dict[str, Any]:
        """Unchecked, so that the keys can be listed before all that a job needs is given."""
        with self._hydra(kind, model) as overrides:
            config = compose(_PRIMARY, overrides)
            return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))

    def sweep(self, **launcher: bool) -> list[Any]:
        """Hand every point of the sweep to our launcher, and return what it does for each."""
        options = [f"hydra.launcher.{name}={value}" for name, value in launcher.items()]
        with (
            self._hydra("run", RunSpec, multirun=True) as overrides,
            tempfile.TemporaryDirectory() as scratch,
        ):
            ours = ["hydra/launcher=deskfarm", f"hydra.sweep.dir={quoted(scratch)}", *options]
            hydra = cast(Any, GlobalHydra.instance().hydra)
            batches = hydra.multirun(_PRIMARY, spec_from, [*ours, *overrides], False)
        return [job.return_value for batch in batches for job in batch]

    @contextmanager
    def _hydra(
        self, command: str, model: type[Model], *, multirun: bool = False, base: str | None = None
    ) -> Iterator[list[str]]:
        check_whole(self.overrides)
        shapes = keys.shapes(model)
        presets, given = papers.split(self.overrides, command, self.config_dir)
        overrides = [translate(o, shapes, command, multirun=multirun) for o in given]
        for typed, translated in zip(given, overrides, strict=True):
            _check_grammar(typed, translated, command, multirun=multirun)
        has_rules = self.config_dir and (self.config_dir / "rules").is_dir()
        if not has_rules and any(each.startswith("+rules=") for each in overrides):
            raise BadInput(
                "rules: give a list, such as \"rules=[{decision:deny,command:'rm *'}]\", or the "
                "name of a file in --config-dir's folder rules/"
            )
        if self.config_dir:
            if not self.config_dir.is_dir():
                raise BadInput(f"--config-dir: {self.config_dir} is not a folder")
            overrides.append(f"hydra.searchpath=[{quoted(f'file://{self.config_dir.absolute()}')}]")
        # Hydra looks for its primary config in one place only, so ours includes the user's.
        own = [self.config_name.removesuffix(".yaml")] if self.config_name else []
        defaults = [base or command, *presets, *own, "_self_"]
        ConfigStore.instance().store(_PRIMARY, {"defaults": defaults})
        ConfigStore.instance().store(f"{command}_spec", keys.defaults(model))
        with initialize_config_module("deskfarm.conf", version_base="1.3"), _explained():
            yield overrides


def spec_from(config: DictConfig) -> RunSpec:
    return _spec(config, RunSpec)


def print_settings(*settings: dict[str, Any]) -> None:
    print(yaml.safe_dump_all(settings, sort_keys=False, allow_unicode=True), end="")


def _spec(config: DictConfig, model: type[M]) -> M:
    fields = _fields(config, model)
    spec = model.checked(fields)
    bounds.check_as_given(fields, spec)
    bounds.check(spec)
    return spec


def _fields(config: DictConfig, model: type[Model]) -> dict[str, Any]:
    with _explained():
        if missing := OmegaConf.missing_keys(config):
            raise BadInput(f"give {' and '.join(f'{key}=...' for key in sorted(missing))}")
        fields = cast(dict[str, Any], with_text_keys(OmegaConf.to_object(config)))
    for *above, last in (key.split(".") for key in keys.shapes(model)):
        if last == keys.PROMPT_FILE:
            agent: Any = fields
            for name in above:
                agent = agent.get(name) if isinstance(agent, dict) else None
            if isinstance(agent, dict) and (path := agent.pop(last, None)) is not None:
                agent["prompt"] = _read_prompt(str(path))
    return fields


def _check_grammar(override: str, translated: str, command: str, *, multirun: bool) -> None:
    with _explained(f"{override:.200}"):
        is_sweep = OverridesParser.create().parse_override(translated).is_sweep_override()
        OmegaConf.create([translated])  # Hydra leaves a malformed `${...}` for later.
    if is_sweep and not multirun:
        remedy = "add -m to run each" if command == "run" else "a job takes one"
        raise BadInput(f"{override} gives several values: {remedy}")


def _read_prompt(text: str) -> str:
    if problem := path_problem(text):
        raise BadInput(f"agent.prompt_file: {problem}")
    path = Path(text).expanduser()
    try:
        with path.open("rb") as file:
            data = file.read(limits.PROMPT_BYTES + 1)
        if len(data) > limits.PROMPT_BYTES:
            raise BadInput(f"agent.prompt_file: {path} is over {limits.PROMPT_BYTES:,} bytes")
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise BadInput(f"agent.prompt_file: {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise BadInput(f"agent.prompt_file: {path} is not UTF-8 text") from error


@contextmanager
def _explained(subject: str = "the configuration") -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, choice = (error.missing_cfg_file or "").rpartition("/")
        if not group:
            raise BadInput(f"there is no config {choice}.yaml: see --config-dir") from error
        options = ", ".join(sorted(error.options or [])) or "nothing"
        hint = _BEYOND_THE_GROUP.get(group, "").format(choice)
        raise BadInput(f"{group}={choice} does not exist: choose from {options}{hint}") from error
    except yaml.YAMLError as error:
        raise BadInput(f"{subject}: {' '.join(str(error).split())}") from error
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        lines = str(error.__cause__ or error).strip().splitlines()
        raise BadInput(f"{subject}: {lines[0]}") from error
