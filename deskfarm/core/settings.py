"""The farm's own settings, read from `DESKFARM_*` variables. No run can change them."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from deskfarm.core.addresses import HostText, RangeText
from deskfarm.core.errors import BadInput
from deskfarm.core.machines import MachinePools
from deskfarm.core.names import Name
from deskfarm.core.pools import Pool
from deskfarm.core.redis_url import RedisUrl
from deskfarm.core.sites import Sites
from deskfarm.core.spec import BaseUrl

_PREFIX = "DESKFARM_"

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def _default_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "deskfarm"


def _default_cache() -> Path:
    # Root's sandboxes run as an unprivileged user, who cannot enter root's home.
    if os.geteuid() == 0:
        return Path("/var/cache/deskfarm")
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "deskfarm"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    home: Folder = Field(default_factory=_default_home)
    """Local runs and logs."""
    cache: Folder = Field(default_factory=_default_cache)
    """Images, environments and downloads."""

    url: str | None = None
    """A scheduler to talk to, in place of the local stack."""
    token: SecretStr | None = None
    """A client's own. To a scheduler, its admin's."""
    admin: Name = "admin"
    """The name that goes with the scheduler's token."""
    users: Folder | None = None
    """A YAML file of more named tokens."""

    store: str | None = None
    """A folder, or `http(s)://HOST/BUCKET[/PREFIX]`. By default, `store` in `home`."""
    store_access_key: SecretStr | None = None
    store_secret_key: SecretStr | None = None
    store_region: str | None = None

    farm: Name = "default"
    """Tells apart farms that share a store, so that each recovers only its own runs."""
    redis_url: RedisUrl = SecretStr("redis://127.0.0.1:6379")
    slots: int | None = Field(None, ge=1)
    """Episodes that one worker runs at once. By default, as many as its memory holds."""
    concurrency: int | None = Field(None, ge=1)
    """Shared by the runs that set none. By default every slot; on one machine, two a core."""
    backends: list[Name] = Field(["sandbox", "vm"], min_length=1)
    """The kinds of desktop that this farm offers. The first is its default."""
    desktop_namespace: str | None = None
    """Where a cluster's workers make their desktop pods."""
    desktop_images: dict[Name, dict[Name, str]] = Field(default_factory=dict)
    """On a cluster, the container image behind each backend's `desktop.image`."""
    desktop_pods: dict[str, JsonValue] = Field(default_factory=dict)
    """How those pods are placed and sized: the fields of the pod backend's `PodConfig`."""
    isolation_required: bool = True
    """On a cluster, an agent gets a pod only once NetworkPolicy is seen to hold for it."""
    isolation_listener: str | None = None
    """`HOST:PORT` of the chart's listener, which desktop pods must be unable to reach."""
    machines: MachinePools = Field(default_factory=dict)
    """For `desktop=attach`: pools of the operator's machines, by the name in `desktop.image`."""
    jobs: dict[str, JsonValue] = Field(default_factory=dict)
    """How a cluster runs long jobs: the fields of the scheduler's `ClusterJobs`."""
    warm_desktops: int = Field(2, ge=0)
    warm_seconds: float = Field(120, ge=0)
    """How long a warm desktop is kept unused."""
    lease_seconds: float = Field(30, ge=1)
    drain_seconds: float = Field(60, ge=0)
    """How long a stopping worker lets its episodes go on before it hands them back."""

    log_format: Literal["text", "json"] = "text"
    metrics_port: int | None = Field(None, ge=1, le=65535)
    metrics_host: str = "127.0.0.1"
    """The chart sets 0.0.0.0, for Prometheus and the probes."""

    allowed_hosts: list[HostText] = Field(default_factory=list)
    """Private hosts that a run's URLs and a task's downloads may name, besides pools and sites."""
    desktop_allowed_hosts: list[HostText] = Field(default_factory=list)
    """Private hosts that a sandbox or a VM with a network may reach, besides OSWorld V2's sites."""
    closed_ranges: list[RangeText] = Field(default_factory=list)
    """Public ranges that are the operator's own, and so count as private."""

    credentials: list[Folder] = Field(default_factory=list)
    """Folders of `NAME.json`, each with a `url` and its `key`, besides `credentials` in `home`."""
    downloads: Folder | None = None
    """A folder of the files that tasks download, for use offline."""
    checkouts: dict[Name, Folder] = Field(default_factory=dict)
    """Benchmarks' own code, by their format's name. One that is given here beats an import."""
    asset_cache: Folder | None = None
    """Where this node keeps what `deskfarm import` stored. By default, `assets` in `cache`."""
    accounts: Folder | None = None
    """A YAML file with the Google account and the proxies that some tasks need."""
    sites: Sites = Field(default_factory=dict)
    """Where the sites of CUA-Gym's web tasks are hosted: `slack` for `__CUA_GYM_SLACK_URL__`."""
    recipes: Folder | None = None
    """A folder of users' own images: in it, a folder for each, named as in `desktop.image`."""
    osworld_v2_sites: BaseUrl | None = None
    """Where OSWorld V2's mock sites are hosted. Each is a subdomain of this URL."""
    debian_mirror: str | None = None
    """Where images get their packages. By default, where mmdebstrap does."""
    vm_images: dict[Name, Folder] = Field(default_factory=dict)
    """Users' own VM disks, by the name that `desktop.image` gives them."""
    vm_snapshots: Folder | None = None
    """Where booted VMs are kept. By default, `snapshots` in `cache`."""
    vm_accelerator: Literal["auto", "kvm", "tcg"] = "auto"
    """`auto` takes KVM where a kernel boots under it. `kvm` refuses to run without it."""
    vm_cpus: int = Field(2, ge=1, le=64)
    """Cores of a VM under KVM. An emulated one has one."""
    vllm: str = "vllm"
    """The program that `policy=vllm` starts."""
    pools: dict[str, Pool] = Field(default_factory=dict)
    """Shared servers, by their model's name. `policy=vllm` uses these, and starts none."""

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            finding = error.errors()[0]
            name, *keys = map(str, finding["loc"])
            place = ": ".join(filter(None, (_PREFIX + name.upper(), ".".join(keys))))
            raise BadInput(f"{place}: {finding['msg'].removeprefix('Value error, ')}") from error
        except SettingsError as error:
            variable = _PREFIX + str(error).split('"')[1].upper()
            raise BadInput(f"{variable} must hold JSON: {error.__cause__}") from error
