"""What a client does on one machine that an operator does on a cluster."""

import json
import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property

import httpx

from deskfarm import desktops, inference
from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model
from deskfarm.core.names import TEMPORARY_CREDENTIAL_PREFIX
from deskfarm.core.settings import Settings
from deskfarm.core.spec import VENDOR_URLS, JudgeSpec, PolicySpec, RunSpec
from deskfarm.inference import providers
from deskfarm.local.stack import Stack
from deskfarm.protocol.runs import RunInfo
from deskfarm.runtime.packages import Say


@dataclass(frozen=True)
class ServerPlacement:
    """How a vLLM is started beside a learner. It is no part of any run's stored settings."""

    arguments: Sequence[str]
    environment: Mapping[str, str]
    """The variables that it inherits, in place of this process's own."""


@dataclass(frozen=True)
class _Server:
    url: str
    stop: Callable[[], None]


def server_for(spec: RunSpec) -> str | None:
    """Equal for runs that can share one local vLLM, and None for runs that need none."""
    if spec.policy.kind != "vllm" or spec.policy.url:
        return None
    policy = spec.policy.model_copy(update={"weights": None})
    return json.dumps(inference.server_command(policy, spec.agent))


def with_plugin_backends(settings: Settings) -> Settings:
    """One machine offers every backend that its user installed, unless the user has listed some.

    A shared farm never comes through here, so its operator's list is always the whole offer.
    """
    if "backends" in settings.model_fields_set:
        return settings
    return settings.model_copy(update={"backends": [*settings.backends, *desktops.plugin_names()]})


class LocalFarm:
    def __init__(self, settings: Settings, say: Say) -> None:
        self.settings = settings
        self._say = say
        self._held = ExitStack()
        self._servers: dict[tuple[str | None, bool], _Server] = {}
        """Each local vLLM, by its command and by whether it takes published weights."""
        self._credentials: dict[tuple[str, str], str] = {}
        self._job_policies: list[PolicySpec] = []
        self._placements: dict[str | None, ServerPlacement] = {}

    @cached_property
    def stack(self) -> Stack:
        stack = Stack(with_plugin_backends(self.settings))
        self._held.callback(stack.close)
        return stack

    def check(self, spec: RunSpec) -> list[str]:
        """Refuse what this machine cannot run, before anything starts. Otherwise, give warnings."""
        _check_key_is_the_vendors(spec.policy)
        warnings = desktops.check(spec.desktop, self.settings)
        if server_for(spec):
            inference.probe(spec.policy, None)
        return warnings

    def versions(self, spec: RunSpec) -> dict[str, str]:
        backend = desktops.backend_for(spec.desktop, self.settings)
        image = backend.image_version(spec.desktop, self.settings)
        return {"image": image} if image else {}

    def reserve_keys(self, job: Model) -> None:
        """A job's replays and checks call no model, and yet its policies' keys are not theirs."""
        self._job_policies += _policies_in(job)

    def starts_server(self, policy: PolicySpec) -> bool:
        return policy.kind == "vllm" and not policy.url and policy.model not in self.settings.pools

    @contextmanager
    def placing(self, model: str, placement: ServerPlacement) -> Iterator[None]:
        """The runs of this model that are submitted in the block get a vLLM that is placed so."""
        self._placements[model] = placement
        try:
            yield
        finally:
            del self._placements[model]

    def prepare(self, spec: RunSpec, *, asks_policy: bool = True) -> RunSpec:
        """Start what the run needs, and return the spec that leads to it."""
        self.stack.want_worker()
        policy, judge = spec.policy, spec.judge
        if judge and (key := judges_key(judge, [policy, *self._job_policies])):
            judge = judge.model_copy(update={"credential": self._bind(judge.url, key)})
        if asks_policy and self.starts_server(policy):
            policy = policy.model_copy(update={"url": self._serve(spec)})
        elif asks_policy and policy.url and (key := _key_in_environment(policy)):
            policy = policy.model_copy(update={"credential": self._bind(policy.url, key)})
        return spec.model_copy(update={"policy": policy, "judge": judge})

    def stop_unused_servers(self, list_runs: Callable[[], Sequence[RunInfo]]) -> None:
        """Free the memory and the GPUs of each vLLM that no unfinished run calls."""
        if not self._servers:
            return
        used = {run.spec.policy.url for run in list_runs() if not run.progress.finished}
        for key in [key for key, server in self._servers.items() if server.url not in used]:
            self._servers.pop(key).stop()

    def close(self) -> None:
        self._held.close()

    def _serve(self, spec: RunSpec) -> str:
        placement = self._placements.get(spec.policy.model, ServerPlacement((), os.environ))
        arguments = [*placement.arguments, *spec.policy.server_args]
        policy = spec.policy.model_copy(update={"server_args": arguments})
        # A server that takes weights serves its base model too.
        command = server_for(spec.model_copy(update={"policy": policy}))
        key = command, spec.policy.weights is not None or (command, True) in self._servers
        if key not in self._servers:
            serving = inference.serve(
                policy, spec.agent, self.settings, self._say, placement.environment
            )
            held = self._held.enter_context(ExitStack())
            self._servers[key] = _Server(url=held.enter_context(serving), stop=held.close)
        return self._servers[key].url

    def _bind(self, url: str, key: str) -> str:
        """The key goes in the stack's private folder, and vanishes with it."""
        if (url, key) in self._credentials:
            return self._credentials[url, key]
        name = f"{TEMPORARY_CREDENTIAL_PREFIX}{secrets.token_hex(4)}"
        (self.stack.folder / f"{name}.json").write_text(json.dumps({"url": url, "key": key}))
        self._credentials[url, key] = name
        return name


def _key_in_environment(policy: PolicySpec) -> str:
    """Each provider names its own variable, so that one vendor's key never goes to another."""
    variable = providers.load(policy.kind).key_variable
    return os.environ.get(variable, "").strip() if variable and not policy.credential else ""


def judges_key(judge: JudgeSpec, policies: list[PolicySpec]) -> str:
    """A key that a policy uses is its host's, and must reach no other."""
    key = _key_in_environment(judge.as_policy())
    owners = {_origin(p.url) for p in policies if p.url and _key_in_environment(p) == key}
    return key if not owners or _origin(judge.url) in owners else ""


def _policies_in(settings: Model) -> Iterator[PolicySpec]:
    for _, value in settings:
        if isinstance(value, PolicySpec):
            yield value
        elif isinstance(value, Model):
            yield from _policies_in(value)


def _check_key_is_the_vendors(policy: PolicySpec) -> None:
    """A gateway's key is exported under the vendor's name, and must not reach the vendor."""
    vendors_url = VENDOR_URLS.get(policy.kind)
    if policy.url != vendors_url or not vendors_url or policy.credential:
        return
    key_variable = str(providers.load(policy.kind).key_variable)
    url_variable = key_variable.replace("_API_KEY", "_BASE_URL")
    if os.environ.get(url_variable, "").strip().rstrip("/") not in ("", vendors_url):
        raise BadInput(
            f"{url_variable} names another server than {vendors_url}, and {key_variable} may be "
            f"that server's: give its URL as policy.url, or unset {url_variable}"
        )


def _origin(url: str) -> tuple[str, str, int | None]:
    parts = httpx.URL(url)
    return parts.scheme, parts.host, parts.port
