"""Stands in for vLLM behind a pool's proxy. It signs its reply with its pod and its adapter."""

import json
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from deskfarm.actions.reply_protocol import write_reply

words = {"tuned": "base"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        cards = [{"id": name, "root": "/model", "parent": name != "tuned"} for name in words]
        self.send({"data": cards}, 404 if self.path == "/weight_info" else 200)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/load_lora_adapter":
            tensors = Path(request["lora_path"], "adapter_model.safetensors").read_bytes()
            words[request["lora_name"]] = tensors[
                8 + int.from_bytes(tensors[:8], "little") :
            ].decode()
            return self.send({})
        signature = f"{socket.gethostname()} {words[request['model']]}"
        text = write_reply(signature, [{"action": "terminate", "status": "success"}])
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return self.send({"model": request["model"], "choices": [choice]})

    def send(self, fields, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(fields).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8001), Handler).serve_forever()
