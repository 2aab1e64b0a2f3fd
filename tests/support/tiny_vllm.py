"""A scripted vLLM that really samples from the tiny model, with whatever weights it has loaded.

`train` compares its logprobs with the server's, so a test of it needs a server that has them.
"""

import io
import threading
from contextlib import contextmanager

import PIL.Image

from deskfarm.store.filesystem import FolderStore
from tests.support.model import Fault
from tests.support.weights import ScriptedVllm, proxy_to


class TinyVllm(ScriptedVllm):
    def __init__(self, folder):
        import transformers

        super().__init__(models=(str(folder), f"{folder}/"), root=str(folder))
        self._processor = transformers.AutoProcessor.from_pretrained(folder)
        self._sampling = threading.Lock()
        self.mend()

    def mend(self):
        """Undoes the faults that a test may set."""
        self.damage = lambda model: None
        """Changes a model that was loaded from published weights."""
        self.ignores_reloads = False
        self.image_options = {}
        self.restart()

    def restart(self):
        super().restart()
        self._source, self._loaded = self.root, {}

    def load_adapter(self, folder):
        """Adapters are read when a call needs them."""

    def reload(self, source):
        if not self.ignores_reloads:
            self._source = source

    def answer(self, request):
        self.next_item(request)
        with self._sampling:
            model = self._model(self.adapters.get(request.body["model"]))
            return Fault(200, body=self._sample(model, request))

    def _model(self, adapter):
        import peft
        import transformers

        if (key := (self._source, adapter)) not in self._loaded:
            model = transformers.AutoModelForImageTextToText.from_pretrained(self._source)
            model = peft.PeftModel.from_pretrained(model, adapter) if adapter else model
            if key != (self.root, None):
                self.damage(model.requires_grad_(False))
            self._loaded[key] = model
        return self._loaded[key]

    def _sample(self, model, request):
        import torch

        images = [PIL.Image.open(io.BytesIO(png)) for png in request.images]
        text = f"user:{'<image>' * len(images)}{request.text}assistant:"
        inputs = self._processor(
            text=text, images=images or None, return_tensors="pt", **self.image_options
        )
        inputs.pop("attention_mask")
        prompt, tokens, logprobs = inputs["input_ids"][0].tolist(), [], []
        generator = torch.Generator().manual_seed(request.body["seed"])
        for _ in range(request.body["max_tokens"]):
            with torch.no_grad():
                output = model(**inputs, use_cache=True)
            odds = (output.logits[0, -1] / request.body["temperature"]).log_softmax(-1)
            token = torch.multinomial(odds.exp(), 1, generator=generator)
            tokens.append(token.item())
            logprobs.append({"logprob": odds[token].item()})
            inputs = {"input_ids": token[None], "past_key_values": output.past_key_values}
        choice = {"message": {"content": "?"}, "token_ids": tokens, "finish_reason": "length"}
        choice["logprobs"] = {"content": logprobs}
        return {"model": request.body["model"], "choices": [choice], "prompt_token_ids": prompt}


@contextmanager
def tiny_replica(tiny, home, name="copies"):
    """The server, and the URL of its proxy, which reads the store of a farm at `home`."""
    with TinyVllm(tiny) as vllm, proxy_to(vllm, FolderStore(home / "store"), home / name) as url:
        yield vllm, url
