"""The Celery app through which offers reach workers. A message is an offer and nothing more."""

import secrets
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from celery import Celery, bootsteps
from kombu.exceptions import KombuError

from deskfarm.core.errors import Outage
from deskfarm.core.settings import Settings
from deskfarm.ledger.scripts import RELEASE, reachable, reply_seconds

RUN_EPISODE = "run_episode"
OFFERS = f"df:offers:{RELEASE}"


class _NeverRequeue(bootsteps.StartStopStep):  # type: ignore[misc]
    """As a connection is lost, kombu sends the offers of running episodes back. If it cannot, it
    leaves them in a temporary file.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        consumer.task_consumer.channel.do_restore = False


def create_app(settings: Settings) -> Celery:
    url = settings.redis_url.get_secret_value().replace("unix://", "redis+socket://", 1)
    app = Celery("deskfarm", broker=url, set_as_current=False, fixups=[])
    seconds = reply_seconds(settings.lease_seconds)
    app.conf.update(
        task_default_queue=OFFERS,
        task_ignore_result=True,
        accept_content=["json"],
        # A freed slot gets its next offer at once, and no busy worker sits on one.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        # Leases recover lost work, and a redelivered message finds nothing to claim.
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # An old primary refuses a worker, which would otherwise exit instead of reconnecting.
        broker_channel_error_retry=True,
        broker_transport_options={
            # Leases recover lost offers, and each ack that Redis missed would cost a slot for good.
            # It also needs Redis 6.2, which Ubuntu 22.04 lacks.
            "ack_emulation": False,
            "socket_timeout": seconds,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
            "health_check_interval": min(seconds, 10),
        },
    )
    app.steps["consumer"].add(_NeverRequeue)
    return app


def send_offers(app: Celery, tickets: Iterable[str]) -> None:
    """In one round trip, and with only the fields that Celery's protocol 2 requires."""
    queue = app.conf.task_default_queue
    try:
        with reachable(), app.producer_or_acquire() as producer:
            # verl's pins allow only kombu 5.6, which has no batches, and takes a trip for each.
            batch = getattr(producer, "batch", nullcontext)
            with batch():
                for ticket in tickets:
                    headers = {"lang": "py", "task": RUN_EPISODE, "id": secrets.token_hex(16)}
                    producer.publish([[ticket], {}, None], routing_key=queue, headers=headers)
    except KombuError as error:
        raise Outage(f"Redis cannot be used: {error.__cause__ or error}") from error
