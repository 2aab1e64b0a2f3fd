"""The farm's errors name its variables, where an operator on a cluster sets the chart's values."""

_VALUES = {
    ("DESKFARM_STORE", "the store "): "global.store",
    ("DESKFARM_REDIS",): "redis.urlSecret, or the key redis-password of the release's Secret",
}


def with_values(error: str) -> str:
    for words, values in _VALUES.items():
        if any(word in error for word in words):
            return f"{error}. In the chart, that is {values}"
    return error
