"""What a server's refusal means. Servers share no codes for this, so their words are read."""

import re

GAVE_UP = "deskfarm_server_gave_up"
"""The code with which the port of a local vLLM answers once that is not started again."""


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


_TOO_LONG = _any_of(
    r"context[ _](length|window|size|limit)|maximum model length|max_model_len",
    r"(prompt|input)[ _](is )?too[ _]long",
    r"maximum (allowed )?(prompt|input) length|range of input length",
    r"(input|prompt|messages?) (token count|tokens?|length).{0,60}(exceed|only supports|too long)",
    r"reduce the length of the (messages|prompt|input)|too many (input )?tokens(?!,| per)",
    r"exceeded model token limit|exceeds? max message tokens|prompt ?(exceeds max length|超长)",
    r"max_prompt_tokens|max_num_tokens|too_many_tokens",
    r"token limit exceeded|more than max tokens allowed",
    r"`inputs` (tokens \+ `max_new_tokens` must be|must have less than)",
)
_COUNTS_THE_OUTPUT = _any_of(r"max_(completion_|new_)?tokens", r"requested (?!0 output)")

_NO_MONEY = _any_of(
    r"insufficient[ _](\w+[ _])?(balance|credits?|funds)|insufficient_user_quota",
    r"(balance|credits?) (is |are )?(too low|insufficient|depleted|exhausted)|余额不足|欠费",
    r"(out of|no|not enough|any|all available|requires more) credits",
    r"(spend|spending|billing|billing[ _]hard)[ _](limit|cap)|specified API usage limits",
    r"billing[ _](not[ _]active|disabled)|arrearage|account.?overdue|blocked_api_access",
    r"budget[ _](has been )?exceeded|exceeded.?budget|key limit exceeded",
)
_QUOTA = _any_of(r"insufficient_quota|exceeded.your.current.quota|quota.{0,40}per.?day")
# Gemini and Alibaba use OpenAI's words for an empty account when a minute's allowance is spent.
_REFILLS = _any_of(r"retry|per.?min|rate.?limit|token-limit|allocated quota|resource_exhausted")

_OVER_THE_RATE = _any_of(r"request too large.{0,200}tokens per min")
_FILTERED = _any_of(r"content_filter|content[ _](management )?policy|data_?inspection_?failed")


def is_too_long(complaint: str) -> bool:
    return _TOO_LONG.search(complaint) is not None and not exceeds_rate_limit(complaint)


def counts_the_output(complaint: str) -> bool:
    """Whether a prompt that was called too long may fit with less room for the reply."""
    return _COUNTS_THE_OUTPUT.search(complaint) is not None


def is_empty_account(status: int, complaint: str, retry_after: float = 0) -> bool:
    if status == 402 or _NO_MONEY.search(complaint):
        return True
    return is_over_quota(complaint) and not (retry_after or _REFILLS.search(complaint))


def is_over_quota(complaint: str) -> bool:
    """The quota may be a minute's, a day's or the account's. Only waiting tells."""
    return _QUOTA.search(complaint) is not None


def exceeds_rate_limit(complaint: str) -> bool:
    """Whether this one request is larger than the account may send in a minute."""
    return _OVER_THE_RATE.search(complaint) is not None


def is_dying(complaint: str) -> bool:
    """vLLM answers 500 from the death of its engine until it has itself stopped."""
    return "EngineCore encountered an issue" in complaint or "EngineDeadError" in complaint


def is_filtered(complaint: str) -> bool:
    return _FILTERED.search(complaint) is not None
