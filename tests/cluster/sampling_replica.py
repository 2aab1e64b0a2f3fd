"""Stands in for vLLM serving the tiny model, whose tokens are bytes. Every other reply succeeds."""

import itertools
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deskfarm.actions.reply_protocol import write_reply

BASE = "/cache/tiny"
models, turns = [BASE], itertools.count()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        cards = [{"id": name, "root": "/model", "parent": name != BASE} for name in models]
        self.send({"data": cards}, 404 if self.path == "/weight_info" else 200)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "lora_name" in request:
            (models.remove if "unload" in self.path else models.append)(request["lora_name"])
            return self.send({})
        command = "touch ~/done" if next(turns) % 2 else "true"
        text = write_reply("", [{"action": "bash", "command": command}])
        choice = {
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop",
            "token_ids": [*text.encode()],
            "logprobs": {"content": [{"logprob": -6.0} for _ in text.encode()]},
        }
        prompt = "".join(map(text_of, request["messages"])).encode()
        return self.send(
            {"model": request["model"], "choices": [choice], "prompt_token_ids": [*prompt]}
        )

    def send(self, fields, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(fields).encode())


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8001), Handler).serve_forever()
