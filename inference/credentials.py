"""Keys for policy servers. A run names one, and it is sent only to the URL it is bound to."""

import json

from pydantic import SecretStr

from deskfarm.core.errors import BadInput
from deskfarm.core.model import Model
from deskfarm.core.settings import Settings
from deskfarm.core.spec import BaseUrl, PolicySpec


class Credential(Model):
    url: BaseUrl
    key: SecretStr


def key_for(policy: PolicySpec, settings: Settings) -> str | None:
    if policy.credential is None:
        return None
    folders = [settings.home / "credentials", *settings.credentials]
    paths = [folder / f"{policy.credential}.json" for folder in folders]
    path = next((path for path in paths if path.is_file()), None)
    if path is None:
        raise BadInput(f"policy.credential: the farm has no {paths[0]}")
    try:
        credential = Credential.model_validate(json.loads(path.read_bytes()))
    except (ValueError, RecursionError):
        # Pydantic's own message would quote the key.
        raise BadInput(f'{path} must hold {{"url": "http://.../v1", "key": "..."}}') from None
    if credential.url != policy.url:
        raise BadInput(
            f"policy.credential: {policy.credential} is bound to {credential.url}, "
            f"and policy.url is {policy.url}"
        )
    return credential.key.get_secret_value()
