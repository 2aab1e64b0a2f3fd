"""One attempt on one desktop: set up, play, grade. It ends in a verdict or a `FarmFault`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from deskfarm import agents, inference, tasks
from deskfarm.core import interfaces
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import (
    AgentFault,
    DeskfarmError,
    DesktopBroken,
    DesktopLost,
    FarmFault,
    GraderFailed,
    SetupFailed,
    Unscorable,
)
from deskfarm.core.settings import Settings
from deskfarm.core.spec import AgentSpec, RunSpec
from deskfarm.core.task import Ending, Grade, Task
from deskfarm.inference.credentials import key_for
from deskfarm.ledger.leases import Lease
from deskfarm.ledger.watching import LiveLedger
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import Egress
from deskfarm.store.blobs import Blobs
from deskfarm.store.weights import Catalog
from deskfarm.workers.episode.grading import (
    Failure,
    Unfinished,
    Ungraded,
    require_agents_fault,
    try_to_grade,
)
from deskfarm.workers.episode.guard import ActionGuard
from deskfarm.workers.episode.judge import open_judge
from deskfarm.workers.episode.kernel import Workbench
from deskfarm.workers.episode.loop import Loop, Runner, Stop
from deskfarm.workers.episode.pacing import Paced
from deskfarm.workers.episode.recorder import Recorder
from deskfarm.workers.episode.remote_client import RemoteClient
from deskfarm.workers.pool import WarmPool

log = logging.getLogger(__name__)

_CANNOT_GO_ON = ("desktop_broken", "max_seconds")


@dataclass(frozen=True)
class Verdict:
    stop: Stop
    grade: Grade
    ungradable: str | None = None
    """Why the agent's work could not be graded, which makes its score 0."""


@dataclass(frozen=True)
class _Stage:
    """A desktop in the task's starting state."""

    desktop: Desktop
    harness: tasks.Harness
    log: str
    screenshot: bytes


@dataclass(frozen=True)
class AttemptRunner:
    task: Task
    spec: RunSpec
    lease: Lease
    pool: WarmPool
    blobs: Blobs
    catalog: Catalog
    watching: LiveLedger
    settings: Settings
    cancel_token: CancelToken
    trajectory: Recorder
    _before_grading: ExitStack = field(default_factory=ExitStack)

    def run(self) -> Verdict:
        trajectory = self.trajectory
        if self._tenant:
            self._tenant.check()
        tasks.require_needs(self.task, self.spec, self.settings)
        try:
            with self._stage() as stage, self._only_try():
                trajectory.setup_log = stage.log
                trajectory.begin(stage.screenshot)
                stop = self._play(stage)
                trajectory.desktop_exit = stop.detail if stop.reason == "desktop_broken" else None
                if stop.reason != "desktop_broken":
                    self._before_grading.close()
                verdict = self._judge(stage, stop)
                trajectory.grade = verdict.grade
                return verdict
        except DesktopLost as lost:
            trajectory.desktop_exit = None if self.cancel_token.revoked else str(lost)
            raise

    @property
    def _agent_spec(self) -> AgentSpec:
        spec, limit = self.spec.agent, self.task.max_steps
        is_cut = spec.task_steps and limit is not None and limit < spec.max_steps
        return spec.model_copy(update={"max_steps": limit}) if is_cut else spec

    @cached_property
    def _tenant(self) -> RemoteClient | None:
        """The client that has leased the desktop, if one has."""
        if self.spec.policy.kind != "client":
            return None
        inbox = self.watching.inbox(self.lease.run, self.lease.episode)
        return RemoteClient(
            inbox, self.lease.attempt, self.spec, self.blobs, self.trajectory, self.cancel_token
        )

    @contextmanager
    def _stage(self) -> Iterator[_Stage]:
        with ExitStack() as stack:
            with self.trajectory.phase("desktop"):
                desktop = stack.enter_context(self.pool.take(self.spec.desktop, self.cancel_token))
            stack.enter_context(self.cancel_token.interrupting(desktop.close))
            with self.trajectory.phase("setup"):
                parts = self.blobs, self.settings, self.cancel_token
                judge = stack.enter_context(
                    open_judge(self.spec, *parts, self.trajectory.add_judge_call)
                )
                harness = stack.enter_context(
                    tasks.harness(self.task, desktop, *parts, spec=self.spec, judge=judge)
                )
                try:
                    log = harness.set_up()
                    self.cancel_token.sleep(self.spec.waits.after_setup)
                    stage = _Stage(desktop, harness, log, desktop.observe())
                except DesktopBroken as broken:
                    raise SetupFailed(f"it broke the desktop: {broken}") from broken
            yield stage

    def _play(self, stage: _Stage) -> Stop:
        spec, desktop = self._agent_spec, stage.desktop
        with inference.open_policy(
            self.spec.policy,
            task=self.task,
            mode=spec.mode,
            blobs=self.blobs,
            cancel_token=self.cancel_token,
            key=key_for(self.spec.policy, self.settings),
            pools=self.settings.pools,
            catalog=self.catalog,
            egress=Egress.for_farm(self.settings),
        ) as policy:
            self.trajectory.take_calls = policy.take_calls
            digest = spec.interface_digest
            files = interfaces.unpack(self.blobs.get(digest)) if digest else {}

            def agent_for(instruction: str) -> agents.Agent:
                parts = policy, self.blobs, desktop.size, interfaces.compaction(files)
                return agents.create(spec, instruction, *parts, platform=desktop.platform)

            try:
                runner, screenshot = self._equip(stage, files, policy)
                if not self._tenant:
                    return self._play_phases(stage, agent_for, runner, screenshot)
                with self._tenant.driving(desktop) as client_for:
                    return self._play_phases(stage, client_for, runner, screenshot)
            except AgentFault as fault:
                return Stop(fault.stop_reason, detail=str(fault))

    def _play_phases(
        self,
        stage: _Stage,
        agent_for: Callable[[str], agents.Agent],
        runner: Runner,
        screenshot: bytes,
    ) -> Stop:
        """A new agent plays each of the task's instructions. Most tasks have one."""
        spec, trajectory, desktop = self._agent_spec, self.trajectory, stage.desktop
        check = ActionGuard(self.spec, self.lease, desktop, self.watching, self.cancel_token).check
        runner = Paced(runner, desktop, self.spec.waits.after_action, self.cancel_token)
        user = tasks.dialogue_of(self.task, stage.harness)
        while True:
            trajectory.instructions.append(instruction := user.instruction())
            agent = agent_for(instruction)
            loop = Loop(
                agent, check, runner, desktop, user.reply, spec, trajectory, self.cancel_token
            )
            stop = loop.play(screenshot)
            with trajectory.phase("grade"):
                if stop.reason in _CANNOT_GO_ON or not user.advance(self._ending(stop)):
                    return stop
            screenshot = desktop.observe()

    def _equip(
        self, stage: _Stage, files: interfaces.Repository, policy: inference.Policy
    ) -> tuple[Runner, bytes]:
        """What runs the agent's actions, and the screen that it starts from."""
        if not files and self.spec.agent.mode != "code":
            return stage.desktop, stage.screenshot
        workbench = Workbench(stage.desktop, self.spec.agent, files, policy, self.blobs)
        with self.trajectory.phase("setup"):
            workbench.install()
            self._before_grading.callback(workbench.clear)
            if interfaces.SETUP not in files:
                return workbench, stage.screenshot
            self.trajectory.setup_log += workbench.set_up()
            self.trajectory.begin(screenshot := stage.desktop.observe())
        return workbench, screenshot

    def _judge(self, stage: _Stage, stop: Stop) -> Verdict:
        self.cancel_token.sleep(self.spec.waits.before_grading)
        ending = self._ending(stop)
        grade = self._grade(stage, ending)
        if not isinstance(grade, Grade):
            grade = self._grade(stage, ending)  # Once more: the first failure may have been chance.
        if isinstance(grade, Grade):
            return Verdict(stop, grade)
        failure = grade

        def control() -> Grade | Failure:
            has_acted = self.trajectory.touched_desktop or self.spec.agent.interface_digest
            if not has_acted and stop.answer is None:
                return failure
            stage.desktop.close()  # A pool may have no other machine.
            return self._grade_untouched(failure)

        require_agents_fault(failure, control)
        missed = dict.fromkeys(self.task.checkpoints, False)
        return Verdict(stop, Grade(score=0, checkpoints=missed), ungradable=str(failure))

    def _grade_untouched(self, failure: Failure) -> Grade | Failure:
        """A fault of the farm repeats only this, since the agent's own attempt is over."""
        for _ in range(self.spec.max_attempts):
            try:
                with self._stage() as untouched:
                    return self._grade(untouched, Ending())
            except FarmFault as fault:
                self.cancel_token.check()
                last = fault
        raise Ungraded(f"{failure}\nNo untouched desktop could tell whose fault that is: {last}")

    def _ending(self, stop: Stop) -> Ending:
        return Ending(
            gave_up=gave_up(stop, self.spec.agent),
            answer=stop.answer,
            stop_reason=stop.reason,
            screenshots=self.trajectory.screenshots,
        )

    def _grade(self, stage: _Stage, ending: Ending) -> Grade | Failure:
        with self.trajectory.phase("grade"):
            return try_to_grade(stage.harness, ending)

    @contextmanager
    def _only_try(self) -> Iterator[None]:
        """Once the agent has played, a failure that its own work may decide is final."""
        try:
            yield
        except Unscorable:
            raise
        except GraderFailed as failure:
            raise Ungraded(str(failure)) from failure
        except SetupFailed as failure:
            if not self.cancel_token.step:
                raise
            raise Unscorable(f"a later phase could not be set up: {failure}") from failure
        except DeskfarmError:
            raise
        except Exception as bug:
            if not self.cancel_token.step:
                raise
            self.cancel_token.check()
            log.exception("The attempt met a bug")
            raise Unfinished(f"{type(bug).__name__}: {bug}") from bug


def gave_up(stop: Stop, spec: AgentSpec) -> bool:
    is_implied = spec.fail_rule == "upstream" and stop.reason == "max_steps"
    return stop.reason == "gave_up" or is_implied
