"""Has each replica sample a trainer's probe, with the options that the run's own calls have."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from deskfarm.core.calls import OUTPUT_LIMITS, Image, Message
from deskfarm.core.errors import BadInput, Outage
from deskfarm.core.model import digest_of
from deskfarm.core.spec import PolicySpec
from deskfarm.inference import providers
from deskfarm.inference.api_errors import GAVE_UP, ApiError
from deskfarm.inference.connection import Connection, Endpoint
from deskfarm.inference.providers import Request
from deskfarm.protocol.probes import Probe, ProbePrompt, ProbeReply, ReplicaReplies
from deskfarm.runtime.cancellation import CancelToken
from deskfarm.runtime.egress import AddressRefused

_SECONDS = 240
"""A client waits 300 s for the scheduler. A replica goes on loading after we have hung up."""
_CALLS = 64
_ENDINGS = (*OUTPUT_LIMITS, "stop", "stop_token_ids", "min_tokens")


def sample(policy: PolicySpec, probe: Probe, replicas: Sequence[Endpoint]) -> list[ReplicaReplies]:
    """`policy.weights` is the probe's version. Raises `BadInput` if a replica refuses."""
    with ThreadPoolExecutor(_CALLS) as pool:
        calls = [
            [pool.submit(_reply, policy, probe, prompt, replica) for prompt in probe.prompts]
            for replica in replicas
        ]
    answers = []
    for replica, its_calls in zip(replicas, calls, strict=True):
        try:
            answers.append(ReplicaReplies(url=replica.url, replies=[c.result() for c in its_calls]))
        except Outage as outage:
            answers.append(ReplicaReplies(url=replica.url, unavailable=str(outage)))
    return answers


def _reply(policy: PolicySpec, probe: Probe, prompt: ProbePrompt, replica: Endpoint) -> ProbeReply:
    provider, url = providers.load(policy.kind), replica.url
    options = {k: value for k, value in provider.options(policy).items() if k not in _ENDINGS}
    images = {}
    if prompt.png:
        images[Image(image=digest_of(prompt.png.encode()))] = f"data:image/png;base64,{prompt.png}"
    request = Request(
        model=(policy.weights if probe.version else policy.model) or "",
        messages=[Message(role="user", parts=[*images, prompt.text])],
        options=options | {"max_tokens": probe.tokens, "ignore_eos": True, "seed": prompt.seed},
        data_urls=images,
    )
    connection = Connection(replica, timeout=_SECONDS, cancel_token=CancelToken())
    try:
        with closing(connection), connection.exchange():
            reply = provider.complete(request, connection)
    except ApiError as error:
        said = f"{url} answered {error.status}: {replica.quote(error.message)}"
        is_away = error.status in (408, 429, 502, 503, 504) and GAVE_UP not in error.message
        raise (Outage if is_away else BadInput)(said) from None
    except AddressRefused as error:
        raise BadInput(f"policy.url: {error}") from None
    except (httpx.RequestError, OSError) as error:
        raise Outage(f"{url} gave no reply ({replica.quote(error)})") from None
    if reply.finish_reason == "abort":
        raise Outage(f"{url} aborted its reply")
    logprobs = reply.logprobs or []
    if not (reply.prompt_token_ids and reply.token_ids and len(reply.token_ids) == len(logprobs)):
        raise BadInput(f"policy: {url} did not give token ids, and a finite logprob for each")
    return ProbeReply(
        prompt_token_ids=reply.prompt_token_ids, token_ids=reply.token_ids, logprobs=logprobs
    )
