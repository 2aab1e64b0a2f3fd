"""A backend whose desktops are sandboxes that have first run a start-up script of yours.

    EXAMPLE_STARTUP_SCRIPT=dark-theme.sh deskfarm run desktop.backend=example

That shows how an agent copes with another theme or locale, with no image to build and no task to
edit. Workers start desktops ahead of need, so an episode seldom waits for the script.
"""

import hashlib
import os
from pathlib import Path

from deskfarm.desktops import (
    Backend,
    BadInput,
    CancelToken,
    Desktop,
    DesktopLost,
    DesktopSpec,
    Settings,
    backend_named,
)

VARIABLE = "EXAMPLE_STARTUP_SCRIPT"
SCRIPT_SECONDS = 300


class ExampleBackend(Backend):
    def check(self, spec: DesktopSpec, settings: Settings) -> list[str]:
        warnings = backend_named("sandbox").check(spec, settings)
        if not _read_script():
            warnings.append(f"{VARIABLE} names no script, so the desktops are plain sandboxes")
        return warnings

    def start(self, spec: DesktopSpec, settings: Settings, cancel_token: CancelToken) -> Desktop:
        script = _read_script()
        desktop = backend_named("sandbox").start(spec, settings, cancel_token)
        try:
            # Closing the desktop ends the script, so a cancelled episode does not wait for it.
            with cancel_token.interrupting(desktop.close):
                _run_script(script, desktop)
        except BaseException:
            desktop.close()
            cancel_token.check()
            raise
        return desktop

    def image_version(self, spec: DesktopSpec, settings: Settings) -> str:
        """The script changes what the agent meets, so the run's provenance records it too."""
        image = backend_named("sandbox").image_version(spec, settings)
        return f"{image}+{hashlib.sha256(_read_script()).hexdigest()[:12]}"


def _read_script() -> bytes:
    path = os.environ.get(VARIABLE)
    try:
        return Path(path).read_bytes() if path else b""
    except OSError as error:
        raise BadInput(f"{VARIABLE}: cannot read {path}: {error.strerror}") from error


def _run_script(script: bytes, desktop: Desktop) -> None:
    desktop.upload("/tmp/startup.sh", script)
    done = desktop.execute(["bash", "-e", "/tmp/startup.sh"], timeout=SCRIPT_SECONDS)
    if done.exit_code != 0:
        # This is the farm's fault, so the episode is retried and never scored as the agent's.
        why = f"it ran for over {SCRIPT_SECONDS} s" if done.timed_out else done.stderr[-500:]
        raise DesktopLost(f"the start-up script failed: {why.strip() or done.exit_code}")
    desktop.execute(["rm", "/tmp/startup.sh"])
    desktop.observe()  # A desktop is handed over only once its screen has settled.
