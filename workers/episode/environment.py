"""A task on a desktop: all that an agent acts on, and that a grader looks at."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Self

from deskfarm import tasks
from deskfarm.actions.shell_sessions import in_its_session
from deskfarm.core import interfaces
from deskfarm.core.actions import Action
from deskfarm.core.desktop import PASSWORD, Desktop, Outcome
from deskfarm.core.errors import DesktopBroken, InterfaceBroken, SetupFailed
from deskfarm.core.task import Ending
from deskfarm.desktops import backend_for
from deskfarm.inference import Policy
from deskfarm.workers.episode import warm_start
from deskfarm.workers.episode.context import AttemptContext
from deskfarm.workers.episode.judge import open_judge
from deskfarm.workers.episode.kernel import KernelSession
from deskfarm.workers.episode.loop import Phase, Stop
from deskfarm.workers.episode.signals import with_signals
from deskfarm.workers.saved_states import Saved
from deskfarm.workers.set_up import SetUp, set_up

_ENDS_ALL_PHASES = ("desktop_broken", "max_seconds", "safety_check")


@dataclass(frozen=True)
class Prefix:
    """Steps that several episodes begin with. They are played once, if a state can be saved."""

    key: str
    """Equal only for the very same steps, as are those up to some step of one attempt."""
    reach: Callable[["Environment"], None]
    """Plays the steps after set-up. If it raises, nothing is saved."""


@dataclass
class Environment:
    context: AttemptContext
    desktop: Desktop
    harness: tasks.Harness
    setup_log: str
    first_screenshot: bytes
    kernel: KernelSession | None = None
    """Runs the actions, if the agent has a Python kernel or an interface repository."""
    is_restored: bool = False
    """The desktop is a copy of a saved state, so no prefix was played on it."""

    @classmethod
    @contextmanager
    def open(cls, context: AttemptContext, prefix: Prefix | None = None) -> Iterator[Self]:
        """A desktop in the task's starting state, or in the one after `prefix`.

        It serves no other attempt, and is destroyed when the block ends.
        """
        recorder = context.recorder
        with ExitStack() as stack:
            with recorder.timing("desktop"):
                taken = warm_start.take_desktop(context, prefix.key if prefix else None, stack)
            stack.enter_context(context.cancel_token.interrupting(taken.desktop.close))
            with recorder.timing("setup"):
                harness = stack.enter_context(_open_harness(context, taken.desktop))
                done = _set_up_or_resume(context, taken, harness)
            env = cls(context, taken.desktop, harness, done.log, done.screenshot)
            env.is_restored = taken.is_restored
            if prefix and not env.is_restored:
                prefix.reach(env)
                env.first_screenshot = env.observe()
            if taken.to_save:
                with recorder.timing("setup"):
                    taken.to_save.keep(env._save())
            yield env

    def _save(self) -> Saved | None:
        """None if part of the state is on the host, where no copy of the desktop would have it."""
        harness = self.harness
        has_user = isinstance(harness, tasks.Dialogue)
        if self.kernel or has_user or not isinstance(harness, tasks.Resumable):
            return None
        done = SetUp(self.setup_log, self.first_screenshot, harness.suspend())
        return warm_start.save(self.context, self.desktop, done)

    def install_tools(self, repository: interfaces.Repository, policy: Policy) -> None:
        """Give the agent its kernel and its repository, if it has either. Tools call `policy`."""
        context = self.context
        if not repository and context.spec.agent.mode != "code":
            return
        kernel = KernelSession(self.desktop, context.spec.agent, repository, policy, context.blobs)
        with context.recorder.timing("setup"):
            kernel.install()
            self.kernel = kernel
            if interfaces.SETUP in repository:
                self.setup_log += self._set_up_tools(kernel)
                self.first_screenshot = self.desktop.observe()
                context.recorder.begin(self.first_screenshot, self.setup_log)

    def _set_up_tools(self, kernel: KernelSession) -> str:
        """A harness names the password, if its benchmark's image has one of its own."""
        desktop, settings = self.context.spec.desktop, self.context.settings
        is_custom = backend_for(desktop, settings).has_custom_image(desktop, settings)
        password = getattr(self.harness, "password", PASSWORD)
        try:
            return kernel.set_up(password, is_our_image=not is_custom)
        except InterfaceBroken as broken:
            self.context.recorder.setup_log += broken.log
            raise

    def remove_tools(self) -> None:
        if self.kernel:
            self.kernel.clear()

    def phases(self) -> Iterator[Phase]:
        """Each of the task's instructions in turn. Most tasks have one.

        Set a phase's `stop` before taking the next, since that decides whether there is one. It is
        then amended by what the agent has declared in files.
        """
        screenshot = self.first_screenshot
        for index in count():
            yield (phase := Phase(index, self._user.instruction(), screenshot))
            assert phase.stop is not None
            is_last = phase.stop.reason in _ENDS_ALL_PHASES
            if self.context.spec.agent.uses_ipython:
                phase.stop = with_signals(phase.stop, self.desktop)
            if is_last:
                return
            with self.context.recorder.timing("grade"):
                if not self._user.advance(self.ending(phase.stop)):
                    return
            screenshot = self.observe()

    def run(self, action: Action, *, screenshot: bool = True) -> Outcome:
        """As `Desktop.run`, with the run's fixed wait between the action and its screenshot."""
        target, wait = self.kernel or self.desktop, self.context.spec.waits.after_action
        if self.desktop.platform == "linux":
            action = in_its_session(action)
        if not wait:
            return target.run(action, screenshot=screenshot)
        outcome = target.run(action, screenshot=False)
        self.context.cancel_token.sleep(wait)
        screen = self.observe() if screenshot else None
        return Outcome(outcome.completed, screen, outcome.waited + wait)

    def observe(self) -> bytes:
        return self.desktop.observe()

    def ask_user(self, question: str) -> str:
        return self._user.reply(question)

    def ending(self, stop: Stop) -> Ending:
        """What the task's grader is told of how the agent stopped."""
        agent, task = self.context.spec.agent, self.context.task
        return Ending(
            gave_up=agent.has_given_up(stop.reason, is_infeasible=task.infeasible),
            answer=stop.answer,
            stop_reason=stop.reason,
            screenshots=self.context.recorder.screenshots,
        )

    @cached_property
    def _user(self) -> tasks.Dialogue:
        return tasks.dialogue_of(self.context.task, self.harness)


def _set_up_or_resume(
    context: AttemptContext, taken: warm_start.Taken, harness: tasks.Harness
) -> SetUp:
    if taken.set_up and isinstance(harness, tasks.Resumable):
        harness.resume(taken.set_up.harness_state)
        if taken.is_restored:  # Its clock has moved on, and may be on the screen.
            return replace(taken.set_up, screenshot=taken.desktop.observe())
        return taken.set_up
    try:
        return set_up(harness, taken.desktop, context.spec, context.cancel_token)
    except DesktopBroken as broken:
        raise SetupFailed(f"it broke the desktop: {broken}") from broken
    except SetupFailed as failure:
        context.recorder.setup_log = failure.log
        raise


@contextmanager
def _open_harness(context: AttemptContext, desktop: Desktop) -> Iterator[tasks.Harness]:
    spec, blobs, settings = context.spec, context.blobs, context.settings
    cancel_token, record = context.cancel_token, context.recorder.add_judge_call
    with (
        open_judge(spec, blobs, settings, cancel_token, record) as judge,
        tasks.harness(
            context.task, desktop, blobs, settings, cancel_token, spec=spec, judge=judge
        ) as harness,
    ):
        yield harness
