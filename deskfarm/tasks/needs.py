"""What a task requires of a run, read from its steps, and what to say when a run lacks it."""

import re
from collections.abc import Iterable, Sequence

from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.core.task import Task
from deskfarm.desktops import backend_for
from deskfarm.tasks import online
from deskfarm.tasks.files import is_remote
from deskfarm.tasks.setup.steps import Drive, Login, OpenTabs, Runs, Step

NETWORK = "network"
DOWNLOADS = "downloads"
WINDOWS = "windows"
GOOGLE_ACCOUNT = "google-account"
PROXY = "proxy"
SITES = "hosted-sites"
JUDGE = "judge"
USER = "simulated-user"
FILE = "file:"
"""The prefix of a path to a script that set-up runs, and that must stay in the desktop."""

NO_NETWORK = "it needs the network: set desktop.network=true"

_INSTALLS = re.compile(r"\b(apt(-get)? (update|install)|pip3? install [^/]|git clone http)")
_ALIASES = {
    "browser": "chrome",
    "calc": "libreoffice_calc",
    "impress": "libreoffice_impress",
    "ppt": "powerpoint",
    "writer": "libreoffice_writer",
    "vscode": "vs_code",
}
OFFICE = {"excel", "powerpoint", "word"}
_APPLICATIONS = {*_ALIASES.values(), *OFFICE, "gimp", "thunderbird", "vlc"}


def application(label: str) -> str:
    """One spelling for each application: tasks write `Chrome`, `vscode`, `libreoffice calc`."""
    name = label.strip().lower().replace(" ", "_")
    return _ALIASES.get(name, name)


def needs_of(steps: Sequence[Step], urls: Iterable[str], labels: Iterable[str]) -> set[str]:
    """The needs that are stored in the task, and so in its digest. `all_needs` adds the rest."""
    needs = {application(label) for label in labels} & _APPLICATIONS
    if any(map(is_remote, urls)):
        needs.add(DOWNLOADS)
    for step in steps:
        if isinstance(step, Drive | Login):
            needs |= {GOOGLE_ACCOUNT, NETWORK}
        if isinstance(step, OpenTabs) and any(map(online.is_live_site, step.urls_to_open)):
            needs.add(NETWORK)
        # The words may be only in a text that the step writes.
        if isinstance(step, Runs) and _INSTALLS.search(step.line) and online.goes([step.command]):
            needs.add(NETWORK)
    return needs


def has_network(desktop: DesktopSpec, settings: Settings) -> bool:
    """Whether desktops have a network. An attached machine is assumed to have one."""
    return desktop.network or not backend_for(desktop, settings).is_managed


def needing(need: str, tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if need in task.needs]


def name_some(tasks: Sequence[Task]) -> str:
    """The subject of a message about these tasks."""
    if len(tasks) == 1:
        return f"task {tasks[0].id}"
    return f"{len(tasks)} tasks, such as {tasks[0].id}"
