"""settings.md, from `Settings` and the limits."""

from collections.abc import Iterator

from pydantic import ByteSize, SecretStr

from deskfarm.core import limits
from deskfarm.core.settings import Settings

from . import keys, source
from .markdown import prose, table


def variables() -> list[keys.Key]:
    """A default from a factory is empty or depends on the machine, so its description gives it."""
    defaults = {
        name: None if info.default_factory else info.default
        for name, info in Settings.model_fields.items()
    }
    defaults |= {k: v.get_secret_value() for k, v in defaults.items() if isinstance(v, SecretStr)}
    found = list(keys.keys_of(Settings, defaults))
    for key in (each for top in found for each in top.walk()):
        name, dot, rest = key.name.partition(".")
        key.name = f"{Settings.model_config['env_prefix']}{name.upper()}{dot}{rest}"
    return found


def sizes() -> dict[str, str]:
    """Each limit's description, by its name."""
    found = source.attributes(limits).items()
    return {name: each.description for name, each in found if name != "MIB"}


def page() -> Iterator[str]:
    yield "# Settings and limits"
    yield "## Settings"
    yield (
        "A farm's settings are environment variables, so no run can change them. A list or a "
        "mapping is written as JSON, and a row with a dotted name is a field in that JSON. An "
        "empty variable counts as unset. On Kubernetes, the chart sets these from its values."
    )
    yield table(["Variable", *keys.COLUMNS[1:]], keys.rows(variables()))
    yield "## Limits"
    yield "These limits are fixed. Input beyond one is refused, unless its row says otherwise."
    yield table(["At most", "Of"], ([_amount(name), prose(text)] for name, text in sizes().items()))


def _amount(name: str) -> str:
    amount, unit = getattr(limits, name), name.rpartition("_")[2].lower()
    if unit == "bytes" and amount % 1024 == 0:
        return ByteSize(amount).human_readable(separator=" ").replace(".0 ", " ")
    return f"{amount:,} {unit if unit in ('bytes', 'files', 'seconds', 'characters') else ''}"
