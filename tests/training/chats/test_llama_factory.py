"""The tokens of ShareGPT rows under Qwen3.5's own chat template, against LLaMA-Factory's."""

import json
import os
import subprocess
import sys
from importlib.resources import files

import pytest

from deskfarm.training.chats import read_chats
from tests.support.hybridcua import write_release

# Its plug-ins for media need torchaudio, and only put each image's tokens in place of `<image>`.
THEIRS = """
import json, sys, types
from unittest.mock import MagicMock
sys.path.insert(0, sys.argv[1])
sys.modules["llamafactory.data"] = package = types.ModuleType("llamafactory.data")
package.__path__ = [sys.argv[1] + "/llamafactory/data"]
sys.modules["llamafactory.data.mm_plugin"] = MagicMock()
from llamafactory.data.converter import SharegptDatasetConverter
from llamafactory.data.parser import DatasetAttr
from llamafactory.data.template import TEMPLATES

convert = SharegptDatasetConverter(DatasetAttr("file", "rows", system="system"), None)
letters = types.SimpleNamespace(encode=lambda text, **_: list(text))
rendered = []
for row in json.load(sys.stdin):
    template, turns = TEMPLATES["qwen3_5"], convert(row)
    template.enable_thinking = row["enable_thinking"]
    messages = turns["_prompt"] + turns["_response"]
    pairs = template.encode_multiturn(letters, messages, turns["_system"])
    rendered.append(["".join(piece) for pair in pairs for piece in pair])
json.dump(rendered, sys.stdout)
"""


@pytest.mark.slow
def test_the_tokens_are_the_same_and_so_is_where_the_loss_starts(tiny, tmp_path):
    if not (source := os.environ.get("DESKFARM_TEST_LLAMAFACTORY")):
        pytest.skip("DESKFARM_TEST_LLAMAFACTORY does not name the folder above `llamafactory/`")
    import PIL.Image
    import transformers

    from deskfarm.training.learner.encoding import Encoder

    file = write_release(tmp_path) / "sft" / "train.json"
    rows = json.loads(file.read_text())
    call = {"name": "computer_use", "arguments": {"action": "wait", "time": 2}}
    calling = {"from": "function_call", "value": json.dumps([call, call])}
    rows.append(rows[1] | {"conversations": [*rows[1]["conversations"][:3], calling]})
    rows = [row | {"enable_thinking": thinks} for thinks in (False, True) for row in rows]
    file.write_text(json.dumps(rows))
    command = [sys.executable, "-B", "-c", THEIRS, source]
    theirs = json.loads(subprocess.check_output(command, input=file.read_bytes(), timeout=120))

    processor = transformers.AutoProcessor.from_pretrained(tiny)
    template = (files("trl") / "chat_templates" / "qwen3_5_think.jinja").read_text()
    image = "<|vision_start|><|image_pad|><|vision_end|>"
    processor.chat_template = template.replace(image, "<image>")
    encoder = Encoder(processor, transformers.AutoConfig.from_pretrained(tiny), {})
    for chat, pieces in zip(read_chats(file).chats, theirs, strict=True):
        ours, images = encoder.encode(chat), [PIL.Image.open(path) for path in chat.images]
        # A model never writes the line break after its turn, nor what its prompt ends with.
        whole, reply = "".join(pieces).removesuffix("\n"), pieces[-1].removesuffix("\n")
        expected = processor(text=[whole], images=[images], add_special_tokens=False)["input_ids"]
        assert [list(ours.tokens)] == expected
        assert ours.reply_length == len(reply.removeprefix("<think>\n"))
