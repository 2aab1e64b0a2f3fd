"""The parts of one scheduler, wired together from its settings."""

from deskfarm.core.settings import Settings
from deskfarm.desktops import machine_pool
from deskfarm.ledger.jobs import JobHeartbeats
from deskfarm.ledger.leases import Leases
from deskfarm.ledger.live import LiveLedger
from deskfarm.ledger.machines import Machines
from deskfarm.ledger.runs import RunLedger
from deskfarm.ledger.scripts import Scripts
from deskfarm.scheduler.janitor import Janitor
from deskfarm.scheduler.jobs.cluster import Cluster
from deskfarm.scheduler.jobs.lifecycle import Jobs
from deskfarm.scheduler.publishing import Publisher
from deskfarm.scheduler.runs import Runs
from deskfarm.scheduler.submissions import Submissions
from deskfarm.scheduler.users import JobTokens, Users
from deskfarm.store.base import Store


class Services:
    def __init__(self, settings: Settings, store: Store) -> None:
        scripts = Scripts(settings.redis_url.get_secret_value(), settings.lease_seconds)
        self.settings = settings
        self.store = store
        self.users = Users(settings)
        self.ledger = RunLedger(scripts, machine_pool)
        self.machines = Machines(scripts, store, settings)
        self.live = LiveLedger(scripts)
        self.runs = Runs(store, self.ledger, settings.farm)
        self.leases = Leases(scripts, self.runs.archive, settings.lease_seconds)
        self.publishing = Publisher(store, self.ledger)
        self.submissions = Submissions(self.runs, store, self.publishing, settings)
        heartbeats = JobHeartbeats(scripts, settings.lease_seconds)
        self.jobs = Jobs(store, heartbeats, self.runs, Cluster(settings))
        self.job_tokens = JobTokens(settings, store, heartbeats, self.users)
        self.janitor = Janitor(store, self.ledger, scripts, settings.farm)
