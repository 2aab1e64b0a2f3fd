"""Serves the model requests of tools in a desktop, with the attempt's policy and up to a cap."""

from pydantic import JsonValue

from deskfarm.agents.history import escape_special_tokens
from deskfarm.core.calls import Message
from deskfarm.core.errors import ContextFull, PolicyFailed, PolicyUnusable
from deskfarm.core.spec import AgentSpec
from deskfarm.inference import Policy
from deskfarm.inference.untrusted_prompts import UntrustedPrompt
from deskfarm.store.blobs import Blobs


class ToolRequests:
    def __init__(self, spec: AgentSpec, policy: Policy, blobs: Blobs, longest_side: int) -> None:
        self.requests_left = spec.max_tool_requests
        self._max_images = spec.max_images
        self._longest_side = min(spec.image_size or longest_side, longest_side)
        self._policy = policy
        self._blobs = blobs

    def respond(self, messages: JsonValue) -> dict[str, JsonValue]:
        """The model's text, or an error for the tool. A refusal must not earn a retry."""
        if not self.requests_left:
            return {"error": "no requests are left: see agent.max_tool_requests"}
        self.requests_left -= 1
        try:
            prompt = self._prompt(UntrustedPrompt(messages))
        except ValueError as error:
            return {"error": str(error)}
        try:
            call = self._policy.complete(prompt, "tool")
        except ContextFull:
            return {"error": "the request is too long for the model"}
        except PolicyUnusable:  # Such as an empty account, which stops the run.
            raise
        except PolicyFailed:  # The error's text names the server, which the desktop must not learn.
            return {"error": "the model's server refused the request"}
        if call.is_cut and not call.answer:
            return {"error": "the model's reply was cut short before it gave an answer"}
        return {"text": call.answer}

    def _prompt(self, question: UntrustedPrompt) -> list[Message]:
        if question.images > self._max_images:
            raise ValueError(f"it has more images than agent.max_images={self._max_images}")
        messages = question.prompt(self._blobs, self._longest_side)
        return [message.map_text(escape_special_tokens) for message in messages]
