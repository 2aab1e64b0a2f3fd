"""Whether a desktop has the programs that its task needs."""

import re
from collections.abc import Sequence

from deskfarm.desktops.attach.admission import is_attached
from deskfarm.tasks.base import Bench
from deskfarm.tasks.commands import calls_of
from deskfarm.tasks.setup.steps import Launch, Step

_OF_APPLICATIONS = {
    "gimp": "gimp",
    "libreoffice_impress": "loimpress",
    "thunderbird": "thunderbird",
    "vlc": "vlc",
    "vs_code": "code",
}
"""In our images, by the need. The other applications are in every one of those."""
_ABSENT = 'for program; do command -v "$program" > /dev/null || echo "$program"; done'


def lack(bench: Bench, config: Sequence[Step] = ()) -> str | None:
    """What to say if it lacks an application of the task, or a program that `config` launches."""
    desktop, settings = bench.spec.desktop, bench.settings
    is_foreign = desktop.image_digest or desktop.image in settings.vm_images
    wanted = set()
    if not is_foreign and not is_attached(desktop, settings):
        wanted = {program for need, program in _OF_APPLICATIONS.items() if need in bench.task.needs}
    # After `||` comes another program, for when the first is missing.
    launches = [step for step in config if isinstance(step, Launch) and "||" not in step.line]
    first = (call.words[0] for step in launches for call in calls_of(step.command)[:1])
    wanted |= {program for program in first if re.fullmatch(r"[\w.+-]+", program)}
    if not wanted or bench.desktop.platform != "linux":
        return None
    absent = bench.desktop.execute(["bash", "-c", _ABSENT, "bash", *sorted(wanted)]).output.split()
    if not absent:
        return None
    return (
        f"it needs {', '.join(absent)}, which the image {desktop.image} lacks: "
        "set desktop.image to one that has it"
    )
