"""A `Desktop` over OSWorld's guest API on Windows, which MatToolBench's machines serve too.

Actions need only `/execute`, `/setup/upload` and `/screenshot`. `guest.helper.windows` runs in the
machine.
"""

import json
import uuid
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from deskfarm.core.actions import Completed
from deskfarm.core.desktop import GuestReply, Platform
from deskfarm.desktops.client import GRACE_SECONDS, GuestClient
from deskfarm.desktops.osworld_guest.helper import Helper
from deskfarm.desktops.osworld_guest.linux import Job, OSWorldGuestClient


class WindowsClient(OSWorldGuestClient):
    platform: Platform = "windows"
    helper = Helper(
        "python",
        "${TEMP}",
        ("helper.windows", "input.grid", "input.keys", "input.presses", "input.scripts"),
        hook="helper.windows",
    )

    def _sleep(self, seconds: float) -> None:
        sleep = ["python", "-c", f"import time; time.sleep({seconds})"]
        self.execute(sleep, timeout=seconds + GRACE_SECONDS)

    def _in_shell(self, command: str | Sequence[str]) -> Job:
        return {"argv": command if isinstance(command, str) else list(command), "shell": True}

    def _script_in(self, folder: str, script: str) -> Job:
        return {"argv": ["python", f"./{script}"], "folder": folder}

    def _remove(self, folder: str) -> None:
        self._call_helper("remove", path=folder)

    def _activate_window(self, payload: Mapping[str, JsonValue]) -> GuestReply:
        """Here the server says when a window is not there."""
        reply = GuestClient.call(self, "/setup/activate_window", payload)
        if reply.status not in (200, 404):
            return reply
        return self._activated(found=reply.status == 200)

    def _job(self, job: Job, seconds: float, output_bytes: int) -> Completed:
        """The job travels as a file, because a command line holds only 32,767 characters."""
        path = f"{self.helper.scratch}/{uuid.uuid4().hex}.json"
        with self.diagnosing("a command"):
            GuestClient.upload(self, path, json.dumps(job).encode())
        return super()._job({"file": path}, seconds, output_bytes)
