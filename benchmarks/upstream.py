"""OSWorld's way of taking a step, as a baseline on one of our own desktops.

Like OSWorld's server it starts a Python with stock pyautogui for each action, and saves a PNG with
Pillow. It is spared Flask, the pointer and the disk.
"""

import http.client
import time
from contextlib import closing

from deskfarm.desktops.sandbox.desktop import Sandbox

PAUSE_SECONDS = 2
"""OSWorld's default, after each action."""

_PORT = 5001
_SERVER = f"""
import http.server, io, subprocess
from PIL import ImageGrab

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        code = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(subprocess.run(["python", "-c", code], capture_output=True, check=True).stdout)

    def do_GET(self):
        picture = io.BytesIO()
        ImageGrab.grab(xdisplay="").save(picture, "PNG")
        self.reply(picture.getvalue())

    def reply(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

http.server.HTTPServer(("127.0.0.1", {_PORT}), Handler).serve_forever()
"""


class Controller:
    def __init__(self, desktop: Sandbox) -> None:
        self._desktop = desktop
        desktop.execute("rm /usr/local/lib/python3*/dist-packages/deskfarm.pth", shell=True)
        desktop.call("/setup/launch", {"command": ["python3", "-c", _SERVER]})

    def step(self, call: str, pause: float) -> bytes:
        self._request("POST", f"import pyautogui; import time; pyautogui.{call}")
        time.sleep(pause)
        return self.screenshot()

    def screenshot(self) -> bytes:
        return self._request("GET")

    def _request(self, method: str, body: str | None = None) -> bytes:
        with closing(http.client.HTTPConnection("desktop")) as connection:
            connection.sock = self._desktop.connect(_PORT)
            connection.request(method, "/", body)
            return connection.getresponse().read()
