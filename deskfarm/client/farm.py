"""A handle on a farm: a cluster's, or one on this machine that lasts as long as the handle."""

import logging
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from numbers import Real
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote
from weakref import WeakSet

from pydantic import SecretStr

from deskfarm import inference
from deskfarm.client import curve_export
from deskfarm.client import weights as publishing
from deskfarm.client.assets import Assets
from deskfarm.client.async_desktop import RELEASE_SECONDS, LeaseTerms
from deskfarm.client.branching import spec_of_branch
from deskfarm.client.connection import Connection, Endpoint
from deskfarm.client.files import find_interface, group_of, upload_interface, upload_tasks
from deskfarm.client.heartbeat import Heartbeat
from deskfarm.client.job import Job, JobView
from deskfarm.client.job_holding import acquire_job, hold_job, this_process
from deskfarm.client.leased_desktop import LeasedDesktop
from deskfarm.client.recorded import find_recorded, stored_task
from deskfarm.client.regrading import check_inherited_path, spec_of_regrade, submission_of_regrade
from deskfarm.client.run import Run
from deskfarm.core import limits
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.interfaces import Repository
from deskfarm.core.jobs import ClusterRequest, JobInfo, JobSpec, opening_for
from deskfarm.core.machines import MachineInfo
from deskfarm.core.names import is_name, suggest
from deskfarm.core.origins import BranchPoint
from deskfarm.core.permissions import Decision
from deskfarm.core.records import Group, Plan
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, PolicySpec, RunSpec
from deskfarm.core.weights import Weights
from deskfarm.local.farm import LocalFarm
from deskfarm.protocol.leased_desktops import (
    IDLE_TIMEOUT_SECONDS,
    LONGEST_IDLE_TIMEOUT_SECONDS,
    DesktopRequest,
)
from deskfarm.protocol.runs import ApprovalRequest, Receipt, RunInfo, Submission, User
from deskfarm.runtime.packages import Say
from deskfarm.tasks import LoadedTask, TaskSet

log = logging.getLogger("deskfarm")


def connect(url: str | None = None, token: str | None = None, *, say: Say = log.info) -> "Farm":
    """Connect to the farm at `url`, or else to this machine's farm.

    `url` and `token` default to `DESKFARM_URL` and `DESKFARM_TOKEN`. With no URL, this machine's
    farm starts when it is first needed, and lasts until the handle is closed. `say` is given
    progress messages and warnings.
    """
    settings = Settings.load()
    given = {"url": url or settings.url, "token": SecretStr(token) if token else settings.token}
    return Farm(settings.model_copy(update=given), say)


class Farm:
    """A connection to a farm, made by `connect`. Use it as a context manager.

    Once the farm has answered, every call waits out a dropped connection or a restart of the
    scheduler, for up to 5 minutes.
    """

    def __init__(self, settings: Settings, say: Say = log.info) -> None:
        self._settings = settings
        self._say = say
        self._local = None if settings.url else LocalFarm(settings, say)
        self.assets = Assets(lambda: self.connection, settings, say)
        """The benchmarks that were imported into the farm."""
        self._warned: set[str] = set()
        self._leased = WeakSet[LeasedDesktop]()
        self._heartbeats: dict[float, Heartbeat] = {}
        self._opened: Connection | None = None
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give back any leased desktops, and close the connection.

        This machine's farm stops too, unless another handle is open. Its unfinished runs can be
        resumed by submitting them again.
        """
        self.begin_closing()
        for desktop in list(self._leased):
            desktop.close()
        if self._opened:
            for heartbeat in self._heartbeats.values():
                heartbeat.give_back_dropped(self._opened)
            self._opened.close()
        if self._local:
            self._local.close()

    def begin_closing(self) -> None:
        """Wait out no long outage from now on. Each desktop's release would do so in turn."""
        if self._opened:
            self._opened.stop_retrying_in(RELEASE_SECONDS)

    def submit(
        self,
        spec: RunSpec | Mapping[str, Any],
        *,
        tasks: Sequence[LoadedTask] | None = None,
        open: bool = False,
        dry_run: bool = False,
        interface: Repository | None = None,
    ) -> Run:
        """Start a run, or resume the run that has the spec's name. `Run.receipt` says which.

        `spec` is a `RunSpec`, or a mapping of its fields, which are the keys of `deskfarm run`.
        `agent=gui` there is `{"agent": {"mode": "gui"}}` here, `policy=` sets `policy.kind`, and
        `desktop=` sets `desktop.backend`. A wrong spec raises `BadInput`.

        `tasks` replaces the tasks that the spec names. An `open` run takes more groups through
        `Run.add`, until `Run.close`. A `dry_run` raises what a real submission would, and starts
        nothing. The files of `interface` are mounted in place of whatever `agent.interface` names.
        """
        spec = RunSpec.checked(spec)
        if spec.policy.kind == "client":
            raise BadInput("policy.kind=client is for Farm.lease: nothing would drive this run")
        tasks = self.assets.load(spec.tasks) if tasks is None else tasks
        self._check(spec, tasks)
        spec = spec.model_copy(update={"agent": self.pin_interface(spec.agent, interface)})
        upload_tasks(self.connection, tasks)
        groups = [group_of(loaded, spec.samples) for loaded in tasks]
        submission = Submission(
            spec=spec,
            groups=groups,
            left_out=tasks.left_out if isinstance(tasks, TaskSet) else [],
            open=open,
            versions=self._versions(spec),
        )
        return self._start(submission, dry_run=dry_run)

    def branch(
        self, run: str, episode: str, step: int, changes: Mapping[str, Any] | None = None
    ) -> Run:
        """Start a run whose episodes play on from the state after an episode's first `step` steps.

        It has the settings of `run`, with `changes` laid over them, as in
        `{"name": "retry", "samples": 8, "policy": {"temperature": 1}}`. A policy of another `kind`
        replaces the old one whole. Raises `BadInput` if no branch could start there.
        """
        source = self.run(run)
        spec = spec_of_branch(source.info().spec, changes or {})
        found = find_recorded(source, episode)
        if found.attempt.running:
            raise BadInput(f"{found.id} of {run} is still running")
        point = {"run": run, "episode": found.id, "attempt": found.attempt.id, "step": step}
        group = {"samples": spec.samples, "branch": BranchPoint.checked(point), "regraded": None}
        self._check(spec, [stored_task(source, found.group)])
        spec = spec.model_copy(update={"agent": self.pin_interface(spec.agent)})
        groups = [found.group.model_copy(update=group)]
        return self._start(Submission(spec=spec, groups=groups, versions=self._versions(spec)))

    def regrade(
        self,
        run: str,
        changes: Mapping[str, Any] | None = None,
        *,
        tasks: Sequence[LoadedTask] | None = None,
    ) -> Run:
        """Start a run that replays the episodes of `run` and grades them again, with no policy.

        `changes` are as in `{"name": "mended", "tasks": {"path": FOLDER}}`, and may also set the
        judge and the keys that cannot change a score. `tasks` replaces the tasks that they name.
        Raises `BadInput` if an instruction or a set-up has changed, or a trajectory was discarded.
        """
        source = self.run(run)
        spec = spec_of_regrade(info := source.info(), changes or {})
        if tasks is None:
            check_inherited_path(info, spec)
            tasks = self.assets.load(spec.tasks)
        submission = submission_of_regrade(info, source.groups(), spec, tasks)
        self._check(spec.model_copy(update={"policy": PolicySpec(kind="noop")}), [])
        used = {group.task_id for group in submission.groups}
        upload_tasks(self.connection, [each for each in tasks if each.task.id in used])
        return self._start(submission.model_copy(update={"versions": self._versions(spec)}))

    def lease(
        self,
        spec: RunSpec | Mapping[str, Any],
        *,
        patience: float = IDLE_TIMEOUT_SECONDS,
        plan: Sequence[LoadedTask] = (),
    ) -> LeasedDesktop:
        """Lease a desktop that your own loop drives.

        The spec's tasks, desktop, rules, `agent.mode`, `agent.max_steps` and `agent.interface` hold
        as in any run, and the run's policy is `client`. Leased desktops with the same `name` and
        settings record into one run, and share its `concurrency`.

        The farm cancels the episode and destroys the desktop when it has not heard from this
        process for `patience` seconds, or when nothing refers to the desktop any more.

        With a `plan` of tasks, the run has `samples` episodes of each: a further `reset` raises
        `BadInput`, and reports count an episode that was never started as having no score.
        """
        desktop = LeasedDesktop(self.lease_terms(spec, patience, plan), self.connection)
        self._leased.add(desktop)
        return desktop

    def lease_terms(
        self, spec: RunSpec | Mapping[str, Any], patience: float, plan: Sequence[LoadedTask] = ()
    ) -> LeaseTerms:
        """Check a lease's spec. This does not block, so `AsyncFarm` calls it too."""
        spec = RunSpec.checked(spec)
        if spec.policy.is_model:
            raise BadInput(f"policy={spec.policy.kind}: on a leased desktop you call the model")
        if not (isinstance(patience, Real) and 1 <= patience <= LONGEST_IDLE_TIMEOUT_SECONDS):
            raise BadInput(f"patience={patience}: give 1 to {LONGEST_IDLE_TIMEOUT_SECONDS} seconds")
        if not all(isinstance(each, LoadedTask) for each in plan):
            raise BadInput("a plan is a list of tasks, as deskfarm.tasks.load gives them")
        name = spec.name or f"lease-{secrets.token_hex(3)}"
        policy = spec.policy.model_copy(update={"kind": "client"})
        limits.check_episodes(len(plan) * spec.samples)
        planned = Plan(groups=[group_of(each, spec.samples) for each in plan]) if plan else None

        @cache
        def pinned() -> RunSpec:
            changes = {"name": name, "policy": policy, "agent": self.pin_interface(spec.agent)}
            return spec.model_copy(update=changes)

        load = cache(lambda: self.assets.load(spec.tasks))

        def request(task: LoadedTask, group: Group) -> None:
            leased = pinned()
            self._check(leased, [task])
            upload_tasks(self.connection, [task])
            fields = {
                "spec": self._local.prepare(leased) if self._local else leased,
                "group": group,
                "patience": patience,
                "versions": self._versions(leased),
                "left_out": load().left_out if spec.tasks.skip_broken else [],
                "plan": planned,
            }
            body = DesktopRequest.checked(fields).model_dump(mode="json")
            self._warn(*self.connection.call(Receipt, "POST", "/desktops", json=body).warnings)

        return LeaseTerms(
            run_name=name,
            connect=lambda: self.connection,
            load=cache(lambda: {each.task.id: each for each in load()}),
            request=request,
            heartbeat=self._heartbeats.setdefault(patience, Heartbeat(patience)),
            say=self._say,
        )

    def interface(self, source: str) -> Repository:
        """Read an interface repository from a folder, from `seed`, or from `job:NAME@VARIANT`."""
        return find_interface(source, lambda job, path: self.job(job).get(path))

    def pin_interface(self, agent: AgentSpec, files: Repository | None = None) -> AgentSpec:
        """Upload the agent's interface repository, and return `agent` with its digest.

        The settings then mean the same on any machine. `files` replaces whatever `agent.interface`
        names.
        """
        if files is None:
            if agent.interface_digest or not agent.interface:
                return agent
            files = self.interface(agent.interface)
        digest = upload_interface(self.connection, files)
        return agent.model_copy(update={"interface_digest": digest})

    def run(self, name: str) -> Run:
        """Return the run with this name. Raises `NotFound` if there is none."""
        if not is_name(name):
            raise NotFound(f"there is no run named {name!r}")
        run = Run(self.connection, name)
        run.info()
        return run

    def runs(self) -> list[RunInfo]:
        """Describe every run on the farm, oldest first."""
        return self.connection.call(list[RunInfo], "GET", "/runs")

    def find(self, names: Sequence[str]) -> list[Run]:
        """Return the runs with these names. A sweep's name stands for all of its runs."""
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
                found += [Run(self.connection, member) for member in members]
        return found

    def publish(
        self,
        name: str,
        folder: Path | str,
        *,
        base: str,
        version: int | None = None,
        vision_lora: bool = False,
    ) -> Weights:
        """Upload `folder` as a version of the weights `name`, by default the next version.

        The folder holds a LoRA adapter or a whole model in safetensors, as `save_pretrained` writes
        it. All of it is uploaded, so keep the optimiser's state elsewhere. `base` is the
        `policy.model` that the weights are for, and `version` is a number of your own, from 1 up.

        Publishing the newest version's files again changes nothing, and an upload that was cut
        short resumes. Other files under a number that has been used raise `BadInput`, and so do
        weights that vLLM would take only in part. That includes an adapter of vision layers, unless
        `vision_lora` says that its servers have `--enable-tower-connector-lora`. Missing, unknown
        or misshapen tensors, a changed configuration and variants of LoRA are refused too, here or
        by the proxy that loads them.

        PEFT saves different bytes in each process, so a trainer that has resumed should check
        `Farm.weights` before it publishes a step again.
        """
        return publishing.publish(
            self.connection, name, Path(folder), base=base, version=version, vision_lora=vision_lora
        )

    def weights(self, name: str) -> list[Weights]:
        """List the versions that are published under `name`, oldest first."""
        return self.connection.call(list[Weights], "GET", publishing.route_of(name))

    def withdraw(self, name: str, version: int) -> bool:
        """Free the files of a published version. Its number can never hold other files.

        Returns False, and frees nothing, while an unfinished run is pinned to the version or
        follows it as the newest.
        """
        return self.connection.call(bool, "DELETE", f"{publishing.route_of(name)}/{version:d}")

    @contextmanager
    def open_job(
        self, kind: str, spec: JobSpec, *, cluster: ClusterRequest | None = None
    ) -> Iterator[Job]:
        """Start or resume a job, and hold it until the `with` block ends.

        The job is done if the block returns, and failed or interrupted if it raises. One process at
        a time holds a job, and a second gets `BadInput`. With `cluster`, the block only prepares
        the job, and a Kubernetes Job then takes it over.
        """
        if not cluster:
            curve_export.check_installed(spec)
        if self._local:
            self._local.reserve_keys(spec)
        opening = opening_for(kind, spec, this_process(), cluster)
        info = acquire_job(self.connection, opening, self._say, queue=bool(self.user().job))
        job = Job(self.connection, info.name, opening.holder.id, self.submit, self._say)
        with hold_job(job, info.lapses_in or self._settings.lease_seconds):
            if cluster:
                yield job
                job.hand_over(cluster)
            else:
                with curve_export.open_writers(spec, info) as job.curve_writers:
                    yield job

    def job(self, name: str) -> JobView:
        """Return the named job, to read, cancel or delete. Raises `NotFound` if there is none."""
        if not is_name(name):
            raise NotFound(f"there is no job named {name!r}")
        job = JobView(self.connection, name)
        job.info()
        return job

    def jobs(self) -> list[JobInfo]:
        """Describe every job on the farm, oldest first."""
        return self.connection.call(list[JobInfo], "GET", "/jobs")

    def asks(self, run: str | None = None) -> list[ApprovalRequest]:
        """List the commands that wait for approval, in one run or in all, oldest first."""
        return self.connection.call(
            list[ApprovalRequest], "GET", "/asks", params={"run": run} if run else {}
        )

    def decide(self, ask: str, *, approve: bool, note: str = "") -> Decision:
        """Approve or reject the command whose approval request has the id `ask`.

        Only the run's owner or an admin may decide. `note` is recorded, and the model is told it
        with a rejection. Raises `NotFound` if the request was already decided, or has timed out.
        """
        answer, path = {"approve": approve, "note": note}, f"/asks/{quote(ask, safe='')}"
        return self.connection.call(Decision, "POST", path, json=answer)

    def machines(self) -> list[MachineInfo]:
        """List the attached machines that `desktop=attach` uses, each with its state."""
        return self.connection.call(list[MachineInfo], "GET", "/machines")

    def restore_machine(self, name: str) -> MachineInfo:
        """Put an attached machine that failed its reset back in service. Only an admin may."""
        path = f"/machines/{quote(name, safe='')}/restore"
        return self.connection.call(MachineInfo, "POST", path)

    def user(self) -> User:
        """Return the user whom the token stands for."""
        return self.connection.call(User, "GET", "/me")

    @property
    def is_local(self) -> bool:
        """Whether this is this machine's farm, rather than one at a URL."""
        return self._local is not None

    @property
    def local(self) -> LocalFarm | None:
        """This machine's farm, unless the handle is on one at a URL."""
        return self._local

    @property
    def endpoint(self) -> Endpoint:
        """The scheduler's URL or unix socket, and the token that is sent to it."""
        return self.connection.endpoint

    def blob(self, digest: str) -> bytes:
        """Download a screenshot, a message or a prompt by the reference that a step gives.

        A screenshot is a PNG of the very pixels that the model saw.
        """
        return self.connection.send("GET", f"/blobs/{digest}")

    @property
    def connection(self) -> Connection:
        """It opens when it is first needed."""
        with self._opening:  # Or two threads could each start this machine's farm.
            self._opened = self._opened or self._open()
            return self._opened

    def _open(self) -> Connection:
        if self._local:
            return Connection.to_stack(self._local.stack)
        token = self._settings.token or SecretStr("")
        return Connection.to_url(self._settings.url or "", token.get_secret_value())

    def _check(self, spec: RunSpec, tasks: Sequence[LoadedTask]) -> None:
        """Refuse what can be refused without a scheduler."""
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

    def _start(self, submission: Submission, *, dry_run: bool = False) -> Run:
        receipt = self._post(submission, dry_run=True)
        self._warn(*receipt.warnings)
        if (receipt.remaining or submission.open) and not dry_run:
            if self._local:
                prepared = self._local.prepare(submission.spec, asks_policy=not submission.regraded)
                submission = submission.model_copy(update={"spec": prepared})
            receipt = self._post(submission, dry_run=False)
        return Run(self.connection, receipt.name, receipt, self._warn)

    def _post(self, submission: Submission, *, dry_run: bool) -> Receipt:
        body, params = submission.model_dump(mode="json"), {"dry_run": dry_run}
        return self.connection.call(Receipt, "POST", "/runs", json=body, params=params)
