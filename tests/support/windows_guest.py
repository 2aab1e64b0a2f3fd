"""A mock of the guest servers of OSWorld and MatToolBench on Windows. It runs in a Linux sandbox.

It keeps what both do there: a limit on a command line's length, output read in the system's code
page, variables expanded in paths, and no `python3`, `sh` or `sleep` to be found.
"""

import json
import ntpath
import os
import subprocess
import sys
from http.server import ThreadingHTTPServer
from pathlib import Path

import server

PROGRAMS = {
    "python": 'exec /usr/bin/python3 "$@"',
    "taskkill": '[ "$1 $2 $3" = "/F /T /PID" ] && /usr/bin/pkill -9 -P "$4"; kill -9 "$4"',
    # It shows the agent's script, which lies beside the file that it was given.
    "powershell": 'while [ "$1" != -File ]; do shift; done; /bin/cat "${2%/*}/action.ps1"',
}


class Handler(server.Handler):
    def do_GET(self):
        routes = {"/screenshot": server.screenshot, "/platform": lambda: b"Windows"}
        self.answer(routes.get(self.path))

    def execute(self):
        command = json.loads(self.body)["command"]
        if len(subprocess.list2cmdline(command)) >= 32_767:
            raise OSError("[WinError 206] The filename or extension is too long")
        done = subprocess.run(command, capture_output=True, encoding="cp1252", timeout=120)
        reply = {"output": done.stdout, "error": done.stderr, "returncode": done.returncode}
        return json.dumps({"status": "success", **reply}).encode()

    def upload(self):
        form = self.form()
        Path(ntpath.expandvars(form["file_path"].value)).write_bytes(form["file_data"].file.read())
        return b"File Uploaded"


if __name__ == "__main__":
    system, temporary = Path("/opt/System32"), Path("/tmp/Local Temp")
    system.mkdir(exist_ok=True)
    temporary.mkdir(exist_ok=True)
    for name, script in PROGRAMS.items():
        (system / name).write_text(f"#!/bin/sh\n{script}\n")
        (system / name).chmod(0o755)
    os.environ |= {"PATH": str(system), "TEMP": str(temporary)}
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
