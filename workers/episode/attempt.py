"""One attempt on one desktop: set up, play, grade. It ends in a `Verdict` or a `FarmFault`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from deskfarm import tasks
from deskfarm.core.errors import (
    AgentFault,
    DeskfarmError,
    DesktopLost,
    GraderFailed,
    SetupFailed,
    Unscorable,
)
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.tasks.image_check import require_image
from deskfarm.workers.episode import home_files
from deskfarm.workers.episode.agent_source import AgentSource
from deskfarm.workers.episode.context import AttemptContext
from deskfarm.workers.episode.environment import Environment
from deskfarm.workers.episode.grading import Ungraded, Verdict, grade
from deskfarm.workers.episode.guard import ActionGuard
from deskfarm.workers.episode.loop import StepLoop, Stop
from deskfarm.workers.episode.replay import Replay

log = logging.getLogger(__name__)


class Unfinished(Unscorable):
    """The agent has played, and then a bug of ours ended the attempt."""

    cause = "farm"


def run_attempt(context: AttemptContext, source: AgentSource) -> Verdict:
    source.check()
    tasks.require_needs(context.task, context.spec, context.settings)
    require_image(context.task, context.spec, context.settings, context.blobs)
    replay = Replay.of(context)
    prefix = replay.prefix if replay else None
    try:
        with Environment.open(context, prefix) as env, _no_second_try(context.cancel_token):
            context.recorder.begin(env.first_screenshot, env.setup_log)
            stop = _play(env, source, replay)
            if stop.reason != "desktop_broken":
                home_files.record_census(env)
            return grade(env, stop)
    except DesktopLost as lost:
        context.recorder.desktop_exit = None if context.cancel_token.revoked else str(lost)
        raise


def _play(env: Environment, source: AgentSource, replay: Replay | None) -> Stop:
    """A new agent plays each phase. A fault of the agent's ends the play, and not the attempt."""
    context = env.context
    loop = StepLoop(
        env,
        check=ActionGuard(context, env.desktop).check,
        spec=context.agent_spec,
        recorder=context.recorder,
        cancel_token=context.cancel_token,
    )
    try:
        with source.open(env, replay.recording.steps if replay else []) as new_agent:
            for phase in replay.phases(env) if replay else env.phases():
                context.recorder.instructions.append(phase.instruction)
                phase.stop = phase.stop or loop.run_steps(new_agent(phase), phase)
    except AgentFault as fault:
        return Stop.after(fault)
    assert phase.stop is not None
    return phase.stop


@contextmanager
def _no_second_try(cancel_token: CancelToken) -> Iterator[None]:
    """Once the agent has played, a failure that its own work may decide is final."""
    try:
        yield
    except Unscorable:
        raise
    except GraderFailed as failure:
        raise Ungraded(str(failure)) from failure
    except SetupFailed as failure:
        if not cancel_token.step:
            raise
        raise Unscorable(f"a later phase could not be set up: {failure}") from failure
    except DeskfarmError:
        raise
    except Exception as bug:
        if not cancel_token.step:
            raise
        cancel_token.check()
        log.exception("The attempt met a bug")
        raise Unfinished(f"{type(bug).__name__}: {bug}") from bug
