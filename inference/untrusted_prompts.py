"""Makes a prompt of the OpenAI chat messages that untrusted code wants sent to a model."""

import base64
from typing import Literal

from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError

from deskfarm.core.calls import Image, Message
from deskfarm.core.model import explain
from deskfarm.inference.untrusted_images import as_png
from deskfarm.store.blobs import Blobs

_MOST_MESSAGES = 100


class _Url(BaseModel):
    url: str = Field(pattern=r"^data:[^,]*;base64,")
    """Never a link, which the model's server would fetch on the sender's behalf."""


class _Part(BaseModel):
    text: str = ""
    image_url: _Url | None = None

    def stored(self, blobs: Blobs, longest_side: int) -> str | Image:
        if self.image_url is None:
            return self.text
        data = base64.b64decode(self.image_url.url.partition(",")[2])
        return Image(image=blobs.put_image(as_png(data, longest_side)))


class _Message(BaseModel):
    role: Literal["system", "user", "assistant"]
    content: str | list[_Part]

    @property
    def parts(self) -> list[_Part]:
        return [_Part(text=self.content)] if isinstance(self.content, str) else self.content


_MESSAGES = TypeAdapter(list[_Message])


class UntrustedPrompt:
    """Both its constructor and `prompt` raise a `ValueError` that is fit to show to the sender."""

    def __init__(self, messages: JsonValue) -> None:
        try:
            self._messages = _MESSAGES.validate_python(messages)
        except ValidationError as error:
            raise ValueError(f"messages: {explain(error)[:1000]}") from error
        if not 0 < len(self._messages) <= _MOST_MESSAGES:
            raise ValueError(f"send from 1 to {_MOST_MESSAGES} messages")
        self.images = sum(bool(part.image_url) for m in self._messages for part in m.parts)

    def prompt(self, blobs: Blobs, longest_side: int) -> list[Message]:
        return [
            Message(role=m.role, parts=[part.stored(blobs, longest_side) for part in m.parts])
            for m in self._messages
        ]
