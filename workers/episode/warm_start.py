"""Where an attempt's desktop comes from: a saved state, a prepared spare, or a fresh start."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass

from deskfarm import tasks
from deskfarm.core.desktop import Desktop
from deskfarm.core.errors import DesktopLost
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.desktops import backend_for
from deskfarm.workers import metrics
from deskfarm.workers.episode.context import AttemptContext
from deskfarm.workers.pool import Purpose, in_use
from deskfarm.workers.saved_states import Saved, Share
from deskfarm.workers.set_up import SetUp, set_up_key

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Taken:
    desktop: Desktop
    set_up: SetUp | None = None
    """None if the task is yet to be set up on it."""
    is_restored: bool = False
    to_save: Share | None = None
    """If other attempts wait for this one to save the state that they all start from."""


def can_save(task: Task, spec: RunSpec, settings: Settings) -> bool:
    """Whether this worker may give its episodes copies of one desktop."""
    backend = backend_for(spec.desktop, settings)
    is_at_hand = backend.can_save_state and not backend.runs_in_pod(settings)
    return (
        is_at_hand and settings.saved_states_gb > 0 and tasks.can_start_warm(task, spec, settings)
    )


def take_desktop(context: AttemptContext, prefix_key: str | None, stack: ExitStack) -> Taken:
    """The desktop that is nearest to the wanted state. Closing `stack` destroys it."""
    pool, spec, cancel_token = context.pool, context.spec, context.cancel_token
    key, to_save = set_up_key(context.task, spec), None
    is_shared = prefix_key is not None or context.group.samples > 1
    # The fault of an earlier attempt may lie in the state that it was restored from.
    if is_shared and not context.faults and can_save(context.task, spec, context.settings):
        # A prefix names an attempt, which a restored lease goes on from in a run of its own.
        scope = f"run {context.lease.run}" if prefix_key is None else f"prefix {prefix_key}"
        share = stack.enter_context(pool.saved_states.share(f"{key} {scope}"))
        if restored := _restore(share, context, stack):
            return restored
        to_save = share if share.is_first else None
    purpose = Purpose(context.lease.ticket, key)
    if prepared := stack.enter_context(pool.take_prepared(spec.desktop, purpose, cancel_token)):
        return Taken(*prepared, to_save=to_save)
    return Taken(stack.enter_context(pool.take(spec.desktop, cancel_token)), to_save=to_save)


def save(context: AttemptContext, desktop: Desktop, set_up: SetUp) -> Saved | None:
    spec, settings = context.spec.desktop, context.settings
    state = backend_for(spec, settings).save_state(desktop, spec, settings)
    return Saved(state, set_up) if state else None


def _restore(share: Share, context: AttemptContext, stack: ExitStack) -> Taken | None:
    """A state that does not restore must not cost the episode an attempt."""
    if (saved := share.wait(context.cancel_token)) is None:
        return None
    try:
        desktop = saved.state.restore(context.cancel_token)
    except DesktopLost as error:
        context.cancel_token.check()
        log.warning("Setting up again: %s", error)
        share.discard()
        return None
    metrics.CLAIMS.labels("restored").inc()
    return Taken(stack.enter_context(in_use(desktop)), saved.set_up, is_restored=True)
