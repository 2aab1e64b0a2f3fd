"""A provider for Ollama's own chat API. Its images and tools have met only a mock of that API.

    deskfarm run policy.kind=ollama policy.url=http://127.0.0.1:11434 policy.model=qwen3-vl \\
        policy.extra_body.options.num_ctx=32768
"""

import json
from typing import Any

from deskfarm.inference.providers import (
    CUT,
    BadInput,
    Completion,
    Message,
    PolicySpec,
    Provider,
    Request,
    Server,
    ToolCall,
    Usage,
)

SAMPLING = {"temperature": "temperature", "top_p": "top_p", "max_tokens": "num_predict"}
"""deskfarm's options, and their names under Ollama's `options`."""

FIXED = {"stream": False, "truncate": False, "shift": False}
"""Ollama would silently shorten a long prompt, and the model would not see what is recorded."""


class OllamaProvider(Provider):
    reserved_fields = ("model", "messages", "tools", *FIXED)

    def probe(self, spec: PolicySpec, server: Server) -> None:
        options = spec.extra_body.get("options") or {}
        if not isinstance(options, dict) or options.keys() & SAMPLING.values():
            raise BadInput(
                "policy.extra_body.options takes Ollama's options by name, but for those that "
                "policy.temperature, policy.top_p and policy.max_tokens set"
            )
        pulled = [model["name"] for model in server.get("/api/tags").json()["models"]]
        if spec.model not in pulled and f"{spec.model}:latest" not in pulled:
            raise BadInput(f"policy.model: {server.url} lacks it: run `ollama pull {spec.model}`")

    def complete(self, request: Request, server: Server) -> Completion:
        fields: dict[str, Any] = dict(request.options)
        sampling = {theirs: fields.pop(ours) for ours, theirs in SAMPLING.items() if ours in fields}
        fields |= FIXED | {
            "model": request.model,
            "messages": [_message(message, request) for message in request.messages],
            "tools": [
                {"type": "function", "function": tool.model_dump(exclude={"native"})}
                for tool in request.tools
            ],
            "options": fields.get("options", {}) | sampling,
        }
        # If the body is not as expected, the farm takes the error here for a lost reply.
        body = server.post("/api/chat", fields).json()
        message, reason = body["message"], body.get("done_reason")
        return Completion(
            model=body["model"],
            text=message["content"],
            reasoning=message.get("thinking"),
            opaque_reasoning=message.get("thinking") if request.tools else None,
            tool_calls=[_tool_call(call) for call in message.get("tool_calls", [])],
            finish_reason=CUT if reason == "length" else reason,
            usage=Usage(
                input_tokens=body.get("prompt_eval_count", 0),
                output_tokens=body.get("eval_count", 0),
            ),
        )


def _message(message: Message, request: Request) -> dict[str, Any]:
    """Ollama keeps images apart from text, and its templates know a tool's result by its name."""
    names = {call.id: call.name for each in request.messages for call in each.tool_calls}
    optional = {
        "images": [request.base64(image) for image in message.images],
        "thinking": message.opaque_reasoning,
        "tool_calls": [
            {
                "id": call.id,
                "function": {"name": call.name, "arguments": json.loads(call.arguments)},
            }
            for call in message.tool_calls
        ],
        "tool_call_id": message.tool_call_id,
        "tool_name": names.get(message.tool_call_id),
    }
    present = {name: value for name, value in optional.items() if value}
    return {"role": message.role, "content": message.text, **present}


def _tool_call(call: dict[str, Any]) -> ToolCall:
    name, arguments = call["function"]["name"], json.dumps(call["function"]["arguments"])
    return ToolCall(name=name, arguments=arguments, id=call.get("id"))
