"""The farm's own vLLM, on this machine or in a pool."""

from deskfarm.core.spec import PolicySpec
from deskfarm.inference.api_errors import ApiError
from deskfarm.inference.providers.openai import OpenAIProvider
from deskfarm.inference.providers.options import Options, named_in, without


class VllmProvider(OpenAIProvider):
    """Never gives up token ids or logprobs, since training cannot do without them."""

    gives_token_ids = True

    def options(self, spec: PolicySpec) -> Options:
        return super().options(spec) | dict.fromkeys(_optional_fields(spec), True)

    def fallback(self, options: Options, error: ApiError, spec: PolicySpec) -> Options | None:
        refused = named_in(error.message, options.keys() & _optional_fields(spec))
        return super().fallback(options, error, spec) or without(options, refused)


def _optional_fields(spec: PolicySpec) -> set[str]:
    """The prompt's text shows whether the chat template has opened the thinking."""
    return {"return_prompt_text"} - spec.extra_body.keys()
