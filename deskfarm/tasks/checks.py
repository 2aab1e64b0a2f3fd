"""Whether some tasks can run on this farm, checked before any desktop starts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deskfarm.core.errors import BadInput, Unscorable
from deskfarm.core.settings import Settings
from deskfarm.core.spec import RunSpec
from deskfarm.core.task import Task
from deskfarm.desktops import platform_of
from deskfarm.tasks import errands, needs
from deskfarm.tasks.base import NO_JUDGE, Format
from deskfarm.tasks.commands import commands_in
from deskfarm.tasks.needs import name_some, needing
from deskfarm.tasks.registry import format_named
from deskfarm.tasks.setup.accounts import Accounts, read_accounts
from deskfarm.tasks.setup.runner import NO_ACCOUNT

_NO_PROXY = (
    "its sites turn data centres away, and DESKFARM_ACCOUNTS has no proxy: add one, or "
    "`direct: true` if they accept this farm's own address"
)
_NO_USER = "the agent needs agent.ask_user=true, to reach the simulated user"
_SET_UP_ON_DEMAND = frozenset(
    {needs.COLD_START, needs.NETWORK, needs.GOOGLE_ACCOUNT, needs.PROXY, needs.SITES, "vlc"}
)
"""These reach outside the desktop, or go on playing while nobody looks."""


def check(tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> list[str]:
    """Raise `BadInput` if the run is pointless. Otherwise, warn of the tasks that will fail."""
    _check_platform(tasks, spec, settings)
    if spec.judge is None and (judged := needing(needs.JUDGE, tasks)):
        raise BadInput(f"{name_some(judged)}: {NO_JUDGE}")
    if spec.policy.kind == "client" and (ungraded := [t for t in tasks if not t.is_graded]):
        raise BadInput(f"{name_some(ungraded)}: no grader, and a leased desktop ends in a score")
    if settings.downloads and not settings.downloads.is_dir():
        raise BadInput(f"DESKFARM_DOWNLOADS: {settings.downloads} is not a folder")
    warnings = []
    for format_, some in by_format(tasks):
        warnings += format_.check(some, spec, settings)
    return [*warnings, *_unscorable(tasks, spec, settings)]


def require_needs(task: Task, spec: RunSpec, settings: Settings) -> None:
    """Raise `Unscorable` if the run lacks something without which a 0 would not be the agent's."""
    if lacks := _lacks(task, spec, settings, read_accounts(settings)):
        raise Unscorable("; ".join(lacks))


def all_needs(task: Task) -> list[str]:
    """The task's declared needs, and those that its format, commands and instruction show."""
    if task.format == errands.FORMAT:
        return task.needs
    found = {*task.needs, *format_named(task.format).further_needs(task)}
    if needs.uses_internet(list(commands_in(task.definition)), task.instruction):
        found.add(needs.NETWORK)
    return sorted(found)


def can_start_warm(task: Task, spec: RunSpec, settings: Settings) -> bool:
    """Whether the task's set-up may be done ahead of need, or once for many episodes.

    With a network, any script may open a session outside, which copies of a desktop would share.
    """
    if task.format == errands.FORMAT or needs.has_network(spec.desktop, settings):
        return False
    return _SET_UP_ON_DEMAND.isdisjoint(task.needs) and format_named(task.format).can_start_warm(
        task
    )


def by_format(tasks: Sequence[Task]) -> list[tuple[Format, list[Task]]]:
    names = sorted({task.format for task in tasks} - {errands.FORMAT})
    return [(format_named(name), [task for task in tasks if task.format == name]) for name in names]


def _check_platform(tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> None:
    if platform_of(spec.desktop, settings) == "windows":
        if others := [task for task in tasks if needs.WINDOWS not in task.needs]:
            raise BadInput(
                f"{name_some(others)}: written for Linux, and {spec.desktop.image} runs Windows"
            )
    elif windows := needing(needs.WINDOWS, tasks):
        raise BadInput(
            f"{name_some(windows)}: written for Windows, and this run's desktops are Linux: set "
            "desktop=attach, and desktop.image to a pool of Windows machines"
        )


def _unscorable(tasks: Sequence[Task], spec: RunSpec, settings: Settings) -> Iterator[str]:
    unscorable, accounts = defaultdict(list), read_accounts(settings)
    for task in tasks:
        for why in _lacks(task, spec, settings, accounts):
            unscorable[why].append(task)
    return (f"{name_some(some)}: will get no score, as {why}" for why, some in unscorable.items())


def _lacks(task: Task, spec: RunSpec, settings: Settings, accounts: Accounts) -> list[str]:
    offers = {
        needs.NETWORK: (needs.has_network(spec.desktop, settings), needs.NO_NETWORK),
        needs.PROXY: (accounts.proxies or accounts.direct, _NO_PROXY),
        needs.GOOGLE_ACCOUNT: (accounts.google, NO_ACCOUNT),
        needs.JUDGE: (spec.judge, NO_JUDGE),
        needs.USER: (spec.agent.ask_user or spec.policy.kind == "noop", _NO_USER),
    }
    needed = all_needs(task)
    return [why for need, (is_met, why) in offers.items() if need in needed and not is_met]
