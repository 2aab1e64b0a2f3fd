"""What a task requires of a run, such as the network, read from its steps and its instruction."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.core.task import Task
from deskfarm.desktops import backend_for
from deskfarm.tasks.commands import PYTHON, Call, calls_of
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
COLD_START = "cold-start"
"""Set-up starts a timer, or draws something anew for each episode, so it is done on demand."""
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

_LOCAL = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1|0\.0\.0\.0")
_NOT_PUBLIC = re.compile(r"[^.]*|.*\.(test|local|internal|lan|example|invalid)|.*\$.*")
"""Hosts that no public name server knows, or that a variable stands for."""
_HINT = re.compile(r"https?://|install|update|upgrade")
"""Only commands that match this are parsed, which spares most of them."""
_FETCHES = re.compile(
    r"curl|wget|(google-)?chrom(e|ium)(-\w+)?(\.exe)?|firefox(-esr)?|xdg-open|c?vlc|ffmpeg"
)
_INSTALLERS = re.compile(r"apt(-get)?|pip[\d.]*|npm|conda|mamba|snap|flatpak|gem|cargo")
_A_FILE = re.compile(r"[./~$].*|.*\.(whl|deb|gz|tgz|zip|vsix|snap|gem)")
_SENT_TO = re.compile(
    r"(?:^|[.,;:!?]|\b(?:and|then|please|you|me|(?:use|using) (?:\w+ ){1,2}to))\s*"
    r"(?:go to|visit|open|navigate to|browse|download|clone|fetch"
    r"|(?:look up|search|read)(?! for \W?http))\b"
    # What another verb does with the address, such as making a link of it, needs no network.
    r"(?:(?!(?:[,;]|\b(?:and|then|to)) (?:add|insert|set|make|create|change|replace|update|put"
    r"|paste|type|enter|write|bookmark|link|hyperlink)\b)[^.]){0,60}?"
    r"(https?://[^\s\"'<>),]+)",
    re.IGNORECASE,
)
_SENT_TO_A_NAME = re.compile(
    r"(?:^|[.,;:!?]|\b(?:and|then|please))\s*(?:go to|visit|navigate to|browse to) "
    r"((?:[\w-]+\.)+(?:com|org|net|edu|gov|io))(?![\w-]|\.\w)",
    re.IGNORECASE,
)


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
        if isinstance(step, OpenTabs) and any(map(is_live_site, step.urls_to_open)):
            needs.add(NETWORK)
        # The words may be only in a text that the step writes.
        if isinstance(step, Runs) and _INSTALLS.search(step.line) and uses_internet([step.command]):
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


def is_live_site(url: str) -> bool:
    return (host := _host(url)) is not None and not _LOCAL.fullmatch(host)


def uses_internet(commands: Sequence[str | Sequence[str]], instruction: str = "") -> bool:
    """Whether these commands, or this instruction, take a desktop to the internet."""
    lines = [each if isinstance(each, str) else " ".join(each) for each in commands]
    likely = (each for each, line in zip(commands, lines, strict=True) if _HINT.search(line))
    calls = [call for command in likely for call in calls_of(command)]
    sites = [*_sites_in(instruction), *(site for call in calls for site in sites_of(call))]
    # A task may serve a site itself, under a real name.
    is_self_hosted = any("/etc/hosts" in line for line in lines)
    return (bool(sites) and not is_self_hosted) or any(map(_installs, calls))


def sites_of(call: Call) -> list[str]:
    """The public sites that a call fetches or opens."""
    is_git = call.program == "git" and {"clone", "pull", "fetch"} & {*call.words}
    if not is_git and not _FETCHES.fullmatch(call.program):
        return []
    return _public([word.removeprefix("--app=") for word in call.words[1:]])


def _sites_in(instruction: str) -> list[str]:
    """The public sites that an instruction sends the agent to, rather than only mentions."""
    named = [f"https://{name}" for name in _SENT_TO_A_NAME.findall(instruction)]
    return _public([*named, *(url.rstrip(".") for url in _SENT_TO.findall(instruction))])


def _installs(call: Call) -> bool:
    """Whether a call contacts a package index."""
    program, words = call.program, list(call.words[1:])
    if PYTHON.fullmatch(program) and words[:2] == ["-m", "pip"]:
        program, words = "pip", words[2:]
    if program.startswith("apt") and {"update", "upgrade"} & {*words}:
        return True
    verb = "--install-extension" if program == "code" else "install"
    if verb not in words or not (program == "code" or _INSTALLERS.fullmatch(program)):
        return False
    packages = [word for word in words[words.index(verb) + 1 :] if not word.startswith("-")]
    is_offline = {"--no-index", "--offline"} & {*words}
    return not is_offline and ("-r" in words or not all(map(_A_FILE.fullmatch, packages)))


def _public(urls: Sequence[str]) -> list[str]:
    live = filter(is_live_site, urls)
    return [url for url in live if not _NOT_PUBLIC.fullmatch(_host(url) or "")]


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    return (parts.hostname or "") if parts.scheme in ("http", "https") else None
