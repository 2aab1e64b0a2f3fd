"""Folders of weights, and a scripted vLLM that loads them.

Scripted weights hold one word, and a server that has loaded them answers with that word.
"""

import json
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from deskfarm.inference.weights import proxy
from deskfarm.runtime.listening import listen
from deskfarm.store.weights import Catalog
from tests.support.model import Fault, Request, bash
from tests.support.replica import Replica, _WithMetrics

FILES = {"lora": "adapter_model.safetensors", "full": "model.safetensors"}
CONFIGS = {"lora": "adapter_config.json", "full": "config.json"}
_WORD = {"lora": "word.lora_A.weight", "full": "word.weight"}


def write_weights(folder, kind, tensors, **config):
    """Each tensor is its dtype, its shape and its bytes."""
    header, end = {}, 0
    for name, (dtype, shape, data) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end + len(data)]}
        end += len(data)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / FILES[kind]).open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.writelines(data for *_, data in tensors.values())
    defaults = {"peft_type": "LORA"} if kind == "lora" else {}
    (folder / CONFIGS[kind]).write_text(json.dumps(defaults | config))
    return folder


def read_tensors(path):
    data = memoryview(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(bytes(data[8:start]))
    header.pop("__metadata__", None)
    return {
        name: (entry["dtype"], entry["shape"], data[start:][slice(*entry["data_offsets"])])
        for name, entry in header.items()
    }


def scripted_weights(parent, word, kind="lora"):
    """Whole models have one shape, and so fit each other, unless a word has over 16 letters."""
    data = word.encode().ljust(16 if kind == "full" else 0)
    tensors = {_WORD[kind]: ("U8", [1, len(data)], data)}
    if kind == "lora":
        tensors["word.lora_B.weight"] = ("U8", [0, 1], b"")
    return write_weights(parent / word, kind, tensors)


def _word_in(folder, kind):
    return bytes(read_tensors(Path(folder, FILES[kind]))[_WORD[kind]][2]).decode().rstrip()


class ScriptedVllm(Replica):
    """Keeps to what test_real_vllm.py sees of the real one. It cannot load the word `broken`."""

    def __init__(self, *, takes=("lora", "full"), root=None, **options):
        super().__init__([], **options)
        self._models = tempfile.TemporaryDirectory()
        self.takes = takes
        self.root = root or str(scripted_weights(Path(self._models.name), "base", "full"))
        self.reloads = 0
        self.go_on = threading.Event()
        """Replies wait for this."""
        self.go_on.set()
        self.script = lambda word: bash(f"echo {word}", say=word)
        self._server.RequestHandlerClass = _WithWeights
        self.restart()

    def __exit__(self, *_):
        super().__exit__()
        self._models.cleanup()

    def restart(self):
        self.adapters, self.word, self.label, self.cached = {}, "base", "default", None

    def answer(self, request):
        self.next_item(request)
        self.go_on.wait(60)
        if folder := self.adapters.get(request.body["model"]):
            word = _word_in(folder, "lora")
            return self.script(word if self.word == "base" else f"{word}-on-{self.word}")
        self.cached = self.cached or self.word
        return self.script(self.word if self.cached == self.word else "stale-cache")

    def next_item(self, request):
        self.requests.append(request)
        self.asked.set()

    def load_adapter(self, folder):
        if _word_in(folder, "lora") == "broken":
            return Fault(500, "LoRA rank 128 is greater than max_lora_rank 64.")
        return None

    def reload(self, source):
        self.word = _word_in(source, "full")
        return Fault(500, "size mismatch") if self.word == "broken" else None

    def change(self, route, body):
        """The reply to a route that changes weights, or None if the server has no such route."""
        if ("lora" if "lora" in route else "full") not in self.takes:
            return None
        match route:
            case "/v1/load_lora_adapter":
                if fault := self.load_adapter(body["lora_path"]):
                    return fault
                if body["lora_name"] in self.adapters:
                    return Fault(400, "The lora adapter has already been loaded.")
                self.adapters[body["lora_name"]] = body["lora_path"]
            case "/v1/unload_lora_adapter":
                del self.adapters[body["lora_name"]]
            case "/collective_rpc":
                self.reloads += 1
                if fault := self.reload(body["kwargs"]["weights_path"]):
                    return fault
            case "/update_weight_version":
                self.label = body["new_version"]
            case "/reset_prefix_cache":
                self.cached = None
            case "/pause" | "/resume" | "/reset_encoder_cache":
                pass
            case _:
                return None
        return {"success": True}


class _WithWeights(_WithMetrics):
    def do_GET(self):
        vllm = self.server.model
        if self.path == "/weight_info" and "full" in vllm.takes:
            self._send(200, {"weight_version": vllm.label})
        elif self.path != "/v1/models":
            super().do_GET()
        elif self._is_authorised():
            cards = [{"id": name, "root": vllm.root, "parent": None} for name in vllm.models]
            cards += [
                {"id": name, "root": at, "parent": vllm.models[0]}
                for name, at in vllm.adapters.items()
            ]
            self._send(200, {"data": cards})

    def do_POST(self):
        vllm, route = self.server.model, urlsplit(self.path).path
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if route.startswith("/v1") and not self._is_authorised():
            return
        if route != "/v1/chat/completions":
            match vllm.change(route, body):
                case None:
                    self._send(404, {"detail": "Not Found"})
                case Fault() as fault:
                    self._fail(fault)
                case reply:
                    self._send(200, reply)
        elif body["model"] in (*vllm.models, *vllm.adapters):
            request = Request(body, dict(self.headers))
            self._play(vllm.answer(request), request)
        else:
            self._fail(Fault(404, f"The model `{body['model']}` does not exist."))


@contextmanager
def proxy_to(vllm, store, folder, *, key=None):
    """The URL of a real proxy in front of `vllm`."""
    app = proxy.create_proxy(vllm.url, Catalog(store), folder, key)
    with listen("127.0.0.1", 0) as listener, proxy.proxying(app, listener):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
