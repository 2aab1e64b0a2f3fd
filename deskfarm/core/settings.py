"""The farm's own settings, read from `DESKFARM_*` variables. No run can change them."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from deskfarm.core.addresses import HostText, RangeText
from deskfarm.core.errors import BadInput
from deskfarm.core.machines import MachinePools
from deskfarm.core.names import Name
from deskfarm.core.pools import Pool
from deskfarm.core.redis_url import with_password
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
    """The farm's own settings. Each field is read from `DESKFARM_` and its name in capitals."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX,
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    home: Folder = Field(default_factory=_default_home)
    """The folder of this machine's runs and logs. Commands with the same home share one local farm.
    By default, `deskfarm` in `XDG_DATA_HOME` or `~/.local/share`.
    """
    cache: Folder = Field(default_factory=_default_cache)
    """The folder of images, graders' environments and downloads. By default, `deskfarm` in
    `XDG_CACHE_HOME` or `~/.cache`, and for root `/var/cache/deskfarm`.
    """

    url: str | None = None
    """The URL of a scheduler. Commands and `connect()` then use it, and start nothing here."""
    token: SecretStr | None = None
    """The bearer token that a client sends. Given to a scheduler, it is the admin's token."""
    admin: Name = "admin"
    """The user name that goes with the scheduler's own token."""
    users: Folder | None = None
    """A YAML file of more users, each as `NAME: {token: ..., admin: false}`. The scheduler reads it
    again whenever it changes.
    """

    store: str | None = None
    """Where runs are kept: a folder, or `http(s)://HOST/BUCKET[/PREFIX]` for an S3 server. By
    default, `store` in the home.
    """
    store_access_key: SecretStr | None = None
    """The access key for an S3 store. Without it, the farm uses `AWS_ACCESS_KEY_ID`, or the role
    that AWS or Google Cloud gives its pod or machine.
    """
    store_secret_key: SecretStr | None = None
    """The secret key for an S3 store."""
    store_region: str | None = None
    """The region of an S3 store. By default, the farm finds it."""
    store_metrics: BaseUrl | None = None
    """The URL of MinIO's public `/minio/v2/metrics/cluster`, from which a scheduler tells training
    jobs how much room the store has. The chart sets it.
    """

    farm: Name = "default"
    """The farm's name. Farms that share a store each need their own, so that each recovers only its
    own runs.
    """
    redis_password: SecretStr | None = None
    """The password for `DESKFARM_REDIS_URL`. It may hold any character, and is not encoded."""
    redis_url: SecretStr = SecretStr("redis://127.0.0.1:6379")
    """The Redis of a scheduler or a worker that you start yourself. With `rediss://`, the
    certificate and the host name are always checked. Add `?ssl_ca_certs=FILE` for a private CA, and
    `ssl_certfile` and `ssl_keyfile` for a client certificate.
    """
    slots: int | None = Field(None, ge=1)
    """How many episodes one worker runs at once. By default, one for each 512 MiB of memory."""
    concurrency: int | None = Field(None, ge=1)
    """How many episodes at once are shared by the runs that set no `concurrency`. By default, two
    for each core on one machine, and otherwise every slot.
    """
    backends: list[Name] = Field(["sandbox", "vm"], min_length=1)
    """The desktop backends that this farm offers. The first is its default.

    On one machine, the default also includes every backend that another package has installed.
    """
    desktop_namespace: str | None = None
    """The Kubernetes namespace in which workers make desktop pods. The chart sets it."""
    desktop_images: dict[Name, dict[Name, str]] = Field(default_factory=dict)
    """On a cluster, the container image for each backend and `desktop.image`. The chart sets it."""
    desktop_pods: dict[str, JsonValue] = Field(default_factory=dict)
    """How desktop pods are placed and sized. The chart writes it from its `desktops` values."""
    isolation_required: bool = True
    """On a cluster, gives an agent a pod only once NetworkPolicy is seen to hold for that pod. If
    this is off, the report of every run says so.
    """
    isolation_listener: str | None = None
    """The `HOST:PORT` of the chart's listener, which desktop pods must be unable to reach."""
    machines: MachinePools = Field(default_factory=dict)
    """The pools of your own machines for `desktop=attach`, by the name in `desktop.image`."""
    jobs: dict[str, JsonValue] = Field(default_factory=dict)
    """How a cluster runs long jobs. The chart writes it from its `jobs` values."""
    warm_desktops: int = Field(2, ge=0)
    """How many spare desktops a worker keeps started. On them it sets up the episodes that are
    queued next, so that those start with their applications open.
    """
    warm_seconds: float = Field(120, ge=0)
    """How long a worker keeps a spare desktop, or a saved state, that nothing uses."""
    saved_states_gb: float = Field(16, ge=0)
    """How much of `TMPDIR` a worker may fill with the saved states of VMs, from which a task's
    samples and an episode's branches start. With 0, each episode is set up by itself.
    """
    lease_seconds: float = Field(30, ge=1)
    """How long a silent worker keeps its episodes, and a silent process its job. The episodes then
    start again elsewhere, with no attempt spent.
    """
    drain_seconds: float = Field(60, ge=0)
    """How long a stopping worker lets its episodes go on before it hands them back."""

    log_format: Literal["text", "json"] = "text"
    """With `json`, each log line is an object with `time`, `level`, `logger` and `message`. A
    worker's lines about an episode also have `run` and `episode`.
    """
    metrics_port: int | None = Field(None, ge=1, le=65535)
    """The port on which a scheduler or a worker serves `/metrics`. By default, none does."""
    metrics_host: str = "127.0.0.1"
    """The address that the metrics are served on. The chart sets `::`, which is every address, for
    Prometheus and the probes.
    """

    allowed_hosts: list[HostText] = Field(default_factory=list)
    """The private hosts that a run's URLs and a task's downloads may reach on a shared farm,
    besides its pools and sites. An entry is a name, `*.DOMAIN`, an address or a range, each with an
    optional `:PORT`, or `*`, which allows everything but link-local addresses and metadata
    services. Give it to the scheduler and to every worker.
    """
    desktop_allowed_hosts: list[HostText] = Field(default_factory=list)
    """The private hosts that a sandbox or a VM with `desktop.network=true` may reach, besides
    OSWorld V2's sites. Entries are written as in `DESKFARM_ALLOWED_HOSTS`, and names are resolved
    when a desktop starts.
    """
    closed_ranges: list[RangeText] = Field(default_factory=list)
    """Public address ranges that are your own, such as `["203.0.113.0/24"]`. They then count as
    private, as do loopback, private, link-local, carrier-grade NAT, multicast and reserved
    addresses, their IPv6 wrappings, and the machine's own addresses.
    """

    credentials: list[Folder] = Field(default_factory=list)
    """More folders of keys for model servers, besides `credentials` in the home. Each `NAME.json`
    in one has a `url` and its `key`, and a run names it with `policy.credential=NAME`.
    """
    downloads: Folder | None = None
    """A folder with the files that tasks download, for working offline. Nothing is fetched then. A
    URL's file lies under its decoded host, path and query, as in `example.org/calc/17/a b.xlsx`, so
    that files of the same name cannot be confused. You may drop the start of the path if the rest
    still names one task. For a file that is on no server, the URL `http://localhost/calc/a.xlsx`
    reads `calc/a.xlsx`.
    """
    checkouts: dict[Name, Folder] = Field(default_factory=dict)
    """Benchmarks' own code by task format, such as `{"osworld": "/src/OSWorld"}`, in place of an
    import. A run pins the folder's digest, so its episodes fail if the folder is edited.
    """
    asset_cache: Folder | None = None
    """Where this node keeps its copies of what `deskfarm import` stored. A copy that has gone
    unused for a week is deleted when another is fetched. By default, `assets` in the cache.
    """
    accounts: Folder | None = None
    """A YAML file with the Google account and the proxies that some of OSWorld's tasks need."""
    sites: Sites = Field(default_factory=dict)
    """Where the sites of CUA-Gym's web tasks are hosted, each as a scheme, a host and a port. The
    entry `slack` fills the placeholder `__CUA_GYM_SLACK_URL__`. The worker forwards neither
    WebSockets nor chunked uploads. A desktop may have 12 requests open, and each times out after
    60 s of silence. Redirects are rewritten but pages and cookies are not, so absolute links and
    other hosts' resources do not load.
    """
    recipes: Folder | None = None
    """A folder of recipes for your own images. Each is a folder that is named as in
    `desktop.image`.
    """
    osworld_v2_sites: BaseUrl | None = None
    """The URL at which OSWorld V2's mock sites are hosted, each as a subdomain. Both the workers
    and the desktops must reach it.
    """
    debian_mirror: str | None = None
    """The Debian mirror that images are built from. By default, the host's Debian 12 mirror if it
    has one, and otherwise mmdebstrap's.
    """
    vm_images: dict[Name, Folder] = Field(default_factory=dict)
    """Your own VM disks by the name in `desktop.image`, such as `{"ubuntu": "/data/Ubuntu.qcow2"}`.
    The files are never written.
    """
    vm_snapshots: Folder | None = None
    """Where snapshots of booted VMs are kept. If the folder is read-only and lacks the one that is
    needed, each attempt boots. By default, `snapshots` in the cache. There is one for each image,
    `desktop.*` setting, QEMU version and KVM processor model. You may delete them at any time, and
    making one deletes those unused for a week.
    """
    vm_accelerator: Literal["auto", "kvm", "tcg"] = "auto"
    """`auto` uses KVM if a kernel boots under it in 20 s, and otherwise emulates, with a warning.
    `kvm` refuses to run without KVM, and `tcg` always emulates.
    """
    vm_cpus: int = Field(2, ge=1, le=64)
    """The cores of a VM under KVM, unless the run sets `desktop.cpus`. An emulated VM has one."""
    vllm: str = "vllm"
    """The `vllm` program that `policy=vllm` starts. It may be in another Python environment."""
    pools: dict[str, Pool] = Field(default_factory=dict)
    """Pools of vLLM servers that runs share, by their model's name. `policy=vllm` uses the pool of
    its model, and starts no server.
    """

    @field_validator("redis_url")
    @classmethod
    def _join_password(cls, url: SecretStr, info: ValidationInfo) -> SecretStr:
        password = info.data.get("redis_password")
        plain = password.get_secret_value() if password else None
        return SecretStr(with_password(url.get_secret_value(), plain))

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
