"""Stands in for vLLM in a pool's pod. It signs its replies, and dies at an episode's third step."""

import json
import os
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deskfarm.actions.reply_protocol import write_reply

ACTIONS = [
    {"action": "bash", "command": "cat absent"},
    {"action": "bash", "command": "true"},
    {"action": "bash", "command": "touch ~/done"},
    {"action": "terminate", "status": "success"},
]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        models = json.dumps({"data": [{"id": "scripted"}]})
        self.send("vllm:num_requests_waiting 0\n" if self.path == "/metrics" else models)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        earlier = [message for message in request["messages"] if message["role"] == "assistant"]
        if len(earlier) == 2 and socket.gethostname() in str(earlier):
            os._exit(1)
        text = write_reply(socket.gethostname(), [ACTIONS[len(earlier)]])
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 1000, "completion_tokens": 10}
        self.send(json.dumps({"model": "scripted", "choices": [choice], "usage": usage}))

    def send(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    host = next(word for word in sys.argv if word.startswith("--host=")).removeprefix("--host=")
    ThreadingHTTPServer.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ThreadingHTTPServer((host, 8000), Handler).serve_forever()
