"""The farm's own vLLM, on this machine or in a pool."""

from deskfarm.core.spec import PolicySpec
from deskfarm.inference.providers.openai import OpenAIProvider
from deskfarm.inference.providers.options import Options


class VllmProvider(OpenAIProvider):
    """Never gives up token ids or logprobs, since training cannot do without them."""

    gives_token_ids = True

    def options(self, spec: PolicySpec) -> Options:
        """The prompt's text shows whether the chat template has opened the thinking."""
        more: Options = (
            {} if "return_prompt_text" in spec.extra_body else {"return_prompt_text": True}
        )
        return super().options(spec) | more
