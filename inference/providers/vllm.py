"""The farm's own vLLM, on this machine or in a pool."""

from deskfarm.inference.providers.openai import OpenAIProvider


class VllmProvider(OpenAIProvider):
    """Never gives up token ids or logprobs, since training cannot do without them."""

    gives_token_ids = True
