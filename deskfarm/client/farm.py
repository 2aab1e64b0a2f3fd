"""A handle on a farm: a cluster's, or one on this machine that lasts as long as the handle."""

import logging
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote
from weakref import WeakSet

from pydantic import SecretStr

from deskfarm import inference
from deskfarm.client import boards, holding, interfaces
from deskfarm.client import weights as publishing
from deskfarm.client.assets import Assets
from deskfarm.client.connection import Connection, Endpoint
from deskfarm.client.job import Job
from deskfarm.client.job_view import JobView
from deskfarm.client.leased import LeasedDesktop
from deskfarm.client.run import Run
from deskfarm.client.upload import group_of, upload
from deskfarm.core import limits
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.interfaces import Repository
from deskfarm.core.jobs import ClusterAsk, JobInfo, JobSpec, opening_for
from deskfarm.core.machines import MachineInfo
from deskfarm.core.names import is_name, suggest
from deskfarm.core.permissions import Decision
from deskfarm.core.records import Group
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, RunSpec
from deskfarm.core.weights import Weights
from deskfarm.local.farm import LocalFarm
from deskfarm.protocol.leases import PATIENCE_SECONDS, DesktopRequest
from deskfarm.protocol.runs import Ask, Receipt, RunInfo, Submission, User
from deskfarm.runtime.packages import Say
from deskfarm.tasks import LoadedTask

log = logging.getLogger("deskfarm")


def connect(url: str | None = None, token: str | None = None, *, say: Say = log.info) -> "Farm":
    """The farm at `url` or `DESKFARM_URL`, or else this machine's, started when first needed."""
    settings = Settings.load()
    given = {"url": url or settings.url, "token": SecretStr(token) if token else settings.token}
    return Farm(settings.model_copy(update=given), say)


class Farm:
    def __init__(self, settings: Settings, say: Say = log.info) -> None:
        self._settings = settings
        self._say = say
        self._local = None if settings.url else LocalFarm(settings, say)
        self.assets = Assets(lambda: self._connection, settings, say)
        self._warned: set[str] = set()
        self._leased = WeakSet[LeasedDesktop]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """On one machine, what has not ended stops here, unless another handle is open."""
        for desktop in list(self._leased):
            desktop.close()
        if "_connection" in vars(self):
            self._connection.close()
        if self._local:
            self._local.close()

    def submit(
        self,
        spec: RunSpec | Mapping[str, Any],
        *,
        tasks: Sequence[LoadedTask] | None = None,
        open: bool = False,
        dry_run: bool = False,
        interface: Repository | None = None,
    ) -> Run:
        """Start or resume a run, on `tasks` or else those that the spec names.

        An `open` run takes more groups through `Run.add`, until `Run.close`. A `dry_run` raises
        what a real one would, and starts nothing: read its `receipt`. The files of `interface`
        are mounted in place of whatever `agent.interface` names.
        """
        spec = RunSpec.checked(spec)
        if spec.policy.kind == "client":
            raise BadInput("policy.kind=client is for Farm.lease: nothing would drive this run")
        tasks = self.assets.load(spec.tasks) if tasks is None else tasks
        self._check(spec, tasks)
        spec = spec.model_copy(update={"agent": self.pin_interface(spec.agent, interface)})
        upload(self._connection, tasks)
        groups = [group_of(loaded, spec.samples) for loaded in tasks]
        submission = Submission(spec=spec, groups=groups, open=open, versions=self._versions(spec))
        receipt = self._post(submission, dry_run=True)
        self._warn(*receipt.warnings)
        if (receipt.remaining or open) and not dry_run:
            if self._local:
                submission = submission.model_copy(update={"spec": self._local.prepare(spec)})
            receipt = self._post(submission, dry_run=False)
        return Run(self._connection, receipt.name, receipt, self._warn)

    def lease(
        self, spec: RunSpec | Mapping[str, Any], *, patience: float = PATIENCE_SECONDS
    ) -> LeasedDesktop:
        """A desktop for your own loop. Leases with the same name record into the same run.

        The farm takes it back when it has not heard from this process for `patience` seconds.
        """
        spec = RunSpec.checked(spec)
        if spec.policy.is_model:
            raise BadInput(f"policy={spec.policy.kind}: on a leased desktop you call the model")
        name = spec.name or f"lease-{secrets.token_hex(3)}"
        changes = {
            "name": name,
            "policy": spec.policy.model_copy(update={"kind": "client"}),
            "agent": self.pin_interface(spec.agent),
        }
        leased = spec.model_copy(update=changes)

        def request(task: LoadedTask, group: Group) -> None:
            self._check(leased, [task])
            upload(self._connection, [task])
            fields = {
                "spec": self._local.prepare(leased) if self._local else leased,
                "group": group,
                "patience": patience,
                "versions": self._versions(leased),
            }
            body = DesktopRequest.checked(fields).model_dump(mode="json")
            self._warn(*self._connection.ask(Receipt, "POST", "/desktops", json=body).warnings)

        run, load = Run(self._connection, name), partial(self.assets.load, spec.tasks)
        desktop = LeasedDesktop(self._connection, run, load, request, patience, self._say)
        self._leased.add(desktop)
        return desktop

    def interface(self, source: str) -> Repository:
        """The files of a folder, of `seed`, or of `job:NAME@VARIANT`."""
        return interfaces.find(source, lambda job, path: self.job(job).get(path))

    def pin_interface(self, agent: AgentSpec, files: Repository | None = None) -> AgentSpec:
        """Upload the agent's repository, so that its settings mean the same on any machine."""
        if files is None:
            if agent.interface_digest or not agent.interface:
                return agent
            files = self.interface(agent.interface)
        digest = interfaces.send(self._connection, files)
        return agent.model_copy(update={"interface_digest": digest})

    def run(self, name: str) -> Run:
        if not is_name(name):
            raise NotFound(f"there is no run named {name!r}")
        run = Run(self._connection, name)
        run.info()
        return run

    def runs(self) -> list[RunInfo]:
        return self._connection.ask(list[RunInfo], "GET", "/runs")

    def find(self, names: Sequence[str]) -> list[Run]:
        """The runs that these names mean. A sweep's name means all of its runs."""
        found = []
        for name in names:
            try:
                found.append(self.run(name))
            except NotFound as unknown:
                infos = self.runs()
                members = [info.name for info in infos if info.spec.sweep == name]
                if not members:
                    known = {info.name for info in infos} | {i.spec.sweep or "" for i in infos}
                    hint = suggest(name, sorted(known))
                    raise NotFound(f"there is no run or sweep named {name!r}{hint}") from unknown
                found += [Run(self._connection, member) for member in members]
        return found

    def publish(
        self, name: str, folder: Path | str, *, base: str, version: int | None = None
    ) -> Weights:
        """Make a PEFT adapter, or a whole model, a version of `name`: by default the next.

        `base` is the `policy.model` that it is for. The same files again change nothing.
        """
        return publishing.publish(self._connection, name, Path(folder), base, version)

    def weights(self, name: str) -> list[Weights]:
        """The versions that are published under `name`, oldest first."""
        return self._connection.ask(list[Weights], "GET", publishing.route_of(name))

    def withdraw(self, name: str, version: int) -> bool:
        """Free a version's files. False, and nothing is freed, while a run still needs it."""
        return self._connection.ask(bool, "DELETE", f"{publishing.route_of(name)}/{version:d}")

    @contextmanager
    def open_job(
        self, kind: str, spec: JobSpec, *, cluster: ClusterAsk | None = None
    ) -> Iterator[Job]:
        """Start or resume a job, and hold it. It ends as the block does.

        With `cluster`, the block only prepares it: a cluster Job then takes it over.
        """
        if not cluster:
            boards.check(spec)
        opening = opening_for(kind, spec, holding.this_process(), cluster)
        info = holding.take(self._connection, opening, self._say, queue=bool(self.user().job))
        job = Job(self._connection, info.name, opening.holder.id, self.submit, self._say)
        with holding.holding(job, info.lapses_in or self._settings.lease_seconds):
            if cluster:
                yield job
                job.hand_over(cluster)
            else:
                with boards.opened(spec, info) as job.boards:
                    yield job

    def job(self, name: str) -> JobView:
        if not is_name(name):
            raise NotFound(f"there is no job named {name!r}")
        job = JobView(self._connection, name)
        job.info()
        return job

    def jobs(self) -> list[JobInfo]:
        return self._connection.ask(list[JobInfo], "GET", "/jobs")

    def asks(self, run: str | None = None) -> list[Ask]:
        """The commands that wait for a person."""
        return self._connection.ask(list[Ask], "GET", "/asks", params={"run": run} if run else {})

    def decide(self, ask: str, *, approve: bool, note: str = "") -> Decision:
        answer, path = {"approve": approve, "note": note}, f"/asks/{quote(ask, safe='')}"
        return self._connection.ask(Decision, "POST", path, json=answer)

    def machines(self) -> list[MachineInfo]:
        """Those of `desktop=attach`."""
        return self._connection.ask(list[MachineInfo], "GET", "/machines")

    def restore_machine(self, name: str) -> MachineInfo:
        """Put one that failed its reset back in service. Only an admin may."""
        path = f"/machines/{quote(name, safe='')}/restore"
        return self._connection.ask(MachineInfo, "POST", path)

    def user(self) -> User:
        return self._connection.ask(User, "GET", "/me")

    @property
    def is_local(self) -> bool:
        return self._local is not None

    @property
    def endpoint(self) -> Endpoint:
        return self._connection.endpoint

    def blob(self, digest: str) -> bytes:
        """A screenshot, message or prompt, by the hash that a step gives."""
        return self._connection.send("GET", f"/blobs/{digest}")

    @cached_property
    def _connection(self) -> Connection:
        if self._local:
            return Connection.to_stack(self._local.stack)
        token = self._settings.token or SecretStr("")
        return Connection.to_url(self._settings.url or "", token.get_secret_value())

    def _check(self, spec: RunSpec, tasks: Sequence[LoadedTask]) -> None:
        """What can be refused without a scheduler."""
        limits.check_episodes(len(tasks) * spec.samples)
        plain = [loaded.task for loaded in tasks]
        inference.check_tasks(spec.policy, spec.agent.mode, plain)
        if self._local:
            self._warn(*self._local.check(spec))

    def _warn(self, *warnings: str) -> None:
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self._say(f"Warning: {warning}")

    def _versions(self, spec: RunSpec) -> dict[str, str]:
        ours = {"client": version("deskfarm"), "hydra-core": version("hydra-core")}
        return ours | (self._local.versions(spec) if self._local else {})

    def _post(self, submission: Submission, *, dry_run: bool) -> Receipt:
        body, params = submission.model_dump(mode="json"), {"dry_run": dry_run}
        return self._connection.ask(Receipt, "POST", "/runs", json=body, params=params)
