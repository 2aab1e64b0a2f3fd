"""Whether a URL, a command or an instruction takes a desktop to the internet. No I/O."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from deskfarm.tasks.commands import PYTHON, Call, calls_of

_LOCAL = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1|0\.0\.0\.0")
_NOT_PUBLIC = re.compile(r"[^.]*|.*\.(test|local|internal|lan|example|invalid)|.*\$.*")
"""Hosts that no public name server knows, or that a variable stands for."""
_HINT = re.compile(r"https?://|install|update|upgrade")
"""Only commands that match this are parsed, which spares most of them."""
_FETCHES = re.compile(
    r"curl|wget|(google-)?chrom(e|ium)(-\w+)?(\.exe)?|firefox(-esr)?|xdg-open|c?vlc|ffmpeg"
)
_INSTALLS = re.compile(r"apt(-get)?|pip[\d.]*|npm|conda|mamba|snap|flatpak|gem|cargo")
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


def is_live_site(url: str) -> bool:
    return (host := _host(url)) is not None and not _LOCAL.fullmatch(host)


def goes(commands: Sequence[str | Sequence[str]], instruction: str = "") -> bool:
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
    if verb not in words or not (program == "code" or _INSTALLS.fullmatch(program)):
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
