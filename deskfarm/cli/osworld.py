"""`deskfarm osworld`: runs an unchanged script, and hosts its desktops for as long as it lasts."""

import asyncio
import os
import secrets
import shutil
import signal
import sys
import tempfile
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from deskfarm import osworld
from deskfarm.cli.config import Composition
from deskfarm.cli.desktop_check import check_desktop
from deskfarm.cli.output import count, say
from deskfarm.client import AsyncFarm, Farm, connect
from deskfarm.core.errors import BadInput, NotFound
from deskfarm.core.model import flatten
from deskfarm.core.paths import path_problem
from deskfarm.core.spec import RunSpec
from deskfarm.osworld import checkout
from deskfarm.osworld.channel import SOCKET_VARIABLE
from deskfarm.osworld.host.graders import OwnGraders
from deskfarm.osworld.host.server import Host
from deskfarm.osworld.host.spec import Keys, run_spec

_STARTUP = Path(osworld.__file__).with_name("startup")
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def command(args: Namespace) -> int:
    overrides, program = split(args.command)
    keys = {"name": f"osworld-{secrets.token_hex(3)}", **given_keys(overrides)}
    spec = run_spec(keys)
    with connect(say=say) as farm:
        graders = OwnGraders(farm)
        _check(farm, graders, spec, program)
        earlier = _episodes_of(farm, keys["name"])
        say(f"Recording the script's episodes as the run {keys['name']}.")
        host = Host(AsyncFarm(farm), graders, keys, script="", say=lambda text: say(text, "yellow"))
        return asyncio.run(_host(host, program, earlier))


def split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The leading overrides, and the command line that follows them."""
    overrides = list(takewhile(lambda word: "=" in word and not word.startswith("-"), words))
    program = list(words[len(overrides) :])
    program = program[1:] if program[:1] == ["--"] else program
    if not program:
        raise BadInput("give the script's command, as in `deskfarm osworld python run_multienv.py`")
    if problem := path_problem(program[0]):
        raise BadInput(f"the script's command: {problem}")
    if program[0].endswith(".py"):
        if not Path(program[0]).is_file():
            raise BadInput(f"there is no script {program[0]}")
        return overrides, [sys.executable, *program]
    if not shutil.which(program[0]):
        raise BadInput(f"the script's command: there is no program {program[0]!r}")
    return overrides, program


def given_keys(overrides: Sequence[str]) -> Keys:
    """The keys that were typed, or that a group such as `tasks=osworld` has changed.

    A preset's fixed waits are left out, because they copy the sleeps that a script takes by itself.
    """
    spec = Composition(overrides).spec()
    typed = [override.partition("=")[0].lstrip("+") for override in overrides]
    changed = spec.model_dump(exclude_defaults=True)
    if "waits" not in typed:
        changed.pop("waits", None)
    every = flatten(spec.model_dump())
    return flatten(changed) | {key: every[key] for key in typed if every.get(key) is not None}


def environment_for(inherited: Mapping[str, str], socket: Path) -> dict[str, str]:
    paths = os.pathsep.join(filter(None, (str(_STARTUP), inherited.get("PYTHONPATH"))))
    return {**inherited, "PYTHONPATH": paths, SOCKET_VARIABLE: str(socket)}


def _check(farm: Farm, graders: OwnGraders, spec: RunSpec, program: Sequence[str]) -> None:
    """A script catches each task's error and goes on, so what would fail them all is found now."""
    check_desktop(farm, spec.desktop)
    script = next((word for word in program if word.endswith(".py")), None)
    own = checkout.around(script) if script else None
    digests = graders.assets(own, spec.desktop).values() if own else None
    with suppress(NotFound):
        run = farm.run(spec.name or "").info()
        if run.spec.policy.kind != "client" or run.owner != farm.user().name:
            raise BadInput(f"name={run.name}: no script of yours made that run: give a new name")
        if digests and (used := run.provenance.digests.get("graders")) and used not in digests:
            raise BadInput(
                f"name={run.name}: that run began with other code in desktop_env than {own} has "
                "now: put that code back, or give a new name"
            )


async def _host(host: Host, program: Sequence[str], earlier: int) -> int:
    async with host.farm as farm:
        # The path of a socket must be short, which the user's TMPDIR need not be.
        with tempfile.TemporaryDirectory(prefix="deskfarm-osworld-", dir="/tmp") as folder:
            socket = Path(folder, "host.sock")
            async with host.listening(socket):
                status = await _run(program, environment_for(os.environ, socket))
        await asyncio.to_thread(_say_outcome, farm.sync, host.keys["name"], earlier)
    return status


async def _run(program: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run the script in a session of its own, so that all of it can be stopped at once."""
    script = await asyncio.create_subprocess_exec(
        "setpriv", "--pdeathsig", "TERM", *program, env=environment, start_new_session=True
    )
    is_interrupted = False

    def send(number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(script.pid, number)

    def interrupt(number: int) -> None:
        nonlocal is_interrupted
        send(signal.SIGKILL if is_interrupted else number)
        is_interrupted = True

    for number in _STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
    status = await script.wait()
    send(signal.SIGKILL)  # Its workers have no desktops from here on.
    if is_interrupted:  # Most scripts catch the signal, and exit with 0.
        return 128 + signal.SIGINT
    return status if status >= 0 else 128 - status


def _episodes_of(farm: Farm, name: str) -> int:
    try:
        return farm.run(name).info().progress.total
    except NotFound:
        return 0


def _say_outcome(farm: Farm, name: str, earlier: int) -> None:
    if _episodes_of(farm, name) == earlier:
        say("The script started no episode on the farm.", "yellow")
        return
    progress = farm.run(name).info().progress
    say(
        f"The run {name} has {count(progress.total, 'episode')}: {progress.scored} scored, of "
        f"which {progress.succeeded} succeeded. `deskfarm report {name}` has its figures."
    )
