"""A guest with OSWorld's plain routes and nothing else. It shares no code with ours.

It has the habits of OSWorld's server that a client must cope with: `/execute` has one fixed time
limit and waits for background processes, `/screenshot` refuses POST and leaks X connections, and
paths are its own. A count in /tmp/failing-commands or /tmp/lost-replies makes that many go wrong.
"""

import cgi
import io
import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mss
import mss.tools
from Xlib.display import Display

LEAKED = []


def misbehaves(name):
    path = Path("/tmp", name)
    left = int(path.read_text()) if path.exists() else 0
    if left:
        path.write_text(str(left - 1))
    return left > 0


def screenshot():
    LEAKED.append(Display())
    Path("/tmp/leaked").write_text(str(len(LEAKED)))
    with mss.MSS(with_cursor=True) as camera:
        frame = camera.grab(camera.monitors[0])
    return mss.tools.to_png(frame.rgb, frame.size, level=1)


def cursor_position():
    pointer = Display().screen().root.query_pointer()
    return json.dumps([pointer.root_x, pointer.root_y]).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        routes = {
            "/screenshot": screenshot,
            "/cursor_position": cursor_position,
            "/platform": lambda: b"Linux",
        }
        self.answer(routes.get(self.path))

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        routes = {
            "/execute": self.execute,
            "/setup/launch": self.launch,
            "/setup/upload": self.upload,
            "/file": lambda: Path(self.form()["file_path"].value).read_bytes(),
        }
        self.answer(routes.get(self.path))

    def answer(self, route):
        try:
            status, body = (200, route()) if route else (405, b"no such route for this method")
        except Exception as error:
            status, body = 500, json.dumps({"status": "error", "message": str(error)}).encode()
        if self.path == "/execute" and misbehaves("lost-replies"):
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def execute(self):
        if misbehaves("failing-commands"):
            raise OSError("Too many open files")
        request = json.loads(self.body)
        done = subprocess.run(
            request["command"], shell=request["shell"], capture_output=True, text=True, timeout=120
        )
        reply = {"output": done.stdout, "error": done.stderr, "returncode": done.returncode}
        return json.dumps({"status": "success", **reply}).encode()

    def launch(self):
        request = json.loads(self.body)
        subprocess.Popen(request["command"], shell=request.get("shell", False))
        return b"launched"

    def upload(self):
        form = self.form()
        Path(form["file_path"].value).write_bytes(form["file_data"].file.read())
        return b"File Uploaded"

    def form(self):
        return cgi.FieldStorage(
            io.BytesIO(self.body), self.headers, environ={"REQUEST_METHOD": "POST"}
        )

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("0.0.0.0", int(sys.argv[1])), Handler).serve_forever()
