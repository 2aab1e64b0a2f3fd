"""The ledger's transitions, on a real Redis."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from deskfarm.core.calls import Usage
from deskfarm.core.errors import Outage
from deskfarm.core.records import Group, RunRecord
from deskfarm.core.spec import RunSpec
from deskfarm.ledger.leases import MAX_LOSSES, Heartbeat, Lease, Leases
from deskfarm.ledger.runs import RunLedger
from deskfarm.ledger.scripts import Scripts
from deskfarm.store.archive import Archive
from deskfarm.store.filesystem import FolderStore

GROUP = Group(key="a.task", task_id="a task", task="0" * 64, samples=3)


class Books:
    """One run of three episodes."""

    def __init__(self, url, folder):
        self.scripts = Scripts(url)
        self.archive = Archive(FolderStore(folder))
        self.runs = RunLedger(self.scripts)
        self.leases = Leases(self.scripts, self.archive, seconds=600)
        self.start()

    def start(self, **spec):
        now = datetime(2026, 1, 1, tzinfo=UTC)
        record = RunRecord(name="run", spec=RunSpec(**spec), groups=[GROUP], created=now)
        self.runs.start(record, [GROUP], [])

    def claim(self):
        [ticket] = self.runs.offer("run", 1, 600)
        return self.leases.claim(ticket)

    def score(self, lease, score=1, **fields):
        return self.leases.commit(
            lease, GROUP.result(lease.episode, "scored", score=score, **fields)
        )

    def expire(self, ticket):
        """As if the lease's time had passed."""
        self.scripts.redis.zadd("df:leases", {ticket: 0}, xx=True)

    def feed(self):
        return self.runs.feed("run", "0-0", count=100, wait=0)[0]

    @property
    def progress(self):
        return self.runs.progress("run")


@pytest.fixture
def books(redis_process, tmp_path):
    return Books(redis_process.url, tmp_path)


def test_of_workers_that_got_the_same_offer_one_claims_it(books):
    [ticket] = books.runs.offer("run", 1, 600)
    with ThreadPoolExecutor(8) as pool:
        claims = [claim for claim in pool.map(books.leases.claim, [ticket] * 8) if claim]
    assert [(claim.group, claim.attempts) for claim in claims] == [(GROUP, 1)]


def test_an_unknown_lease_cannot_commit(books):
    lease = books.claim().lease
    assert not books.score(Lease(lease.run, lease.episode, "guessed"))
    assert (books.archive.results("run"), books.feed()) == ({}, [])


def test_an_expired_lease_can_neither_renew_nor_commit_even_before_it_is_reaped(books):
    lease = books.claim().lease
    books.expire(lease.ticket)
    assert books.leases.beat("worker", 1, {lease: Heartbeat()}) == {lease: "revoked"}
    assert not books.score(lease)
    assert books.archive.results("run") == {}


def test_a_lost_worker_spends_no_attempt_and_cannot_overrule_its_successor(books):
    lost = books.claim().lease
    books.expire(lost.ticket)
    books.leases.reap()
    second = books.claim()
    assert (second.lease.episode, second.attempts, second.faults) == (lost.episode, 2, 0)
    assert not books.score(lost, 0)
    assert books.score(second.lease, 1)
    assert not books.score(second.lease, 0.5)
    assert [result.score for result in books.feed()] == [1]


def test_an_episode_that_kills_every_worker_fails_in_the_end(books):
    for _ in range(MAX_LOSSES):
        books.expire(books.claim().lease.ticket)
        books.leases.reap()
    [result] = books.feed()
    assert (result.status, result.score, result.attempts) == ("failed", None, MAX_LOSSES)


def test_an_offer_that_nobody_takes_is_made_again(books):
    [ticket] = books.runs.offer("run", 1, 600)
    books.expire(ticket)
    books.leases.reap()
    assert books.leases.claim(ticket) is None
    assert books.claim().attempts == 1


def test_a_result_is_announced_only_once_stored_and_outlives_its_worker(books, tmp_path):
    lease = books.claim().lease
    (tmp_path / "runs").write_text("a file where the store needs a folder")
    with pytest.raises(Outage):
        books.score(lease, 0.1 + 0.2)
    assert books.feed() == []
    (tmp_path / "runs").unlink()
    books.runs.cancel("run")
    books.expire(lease.ticket)
    books.leases.reap()
    assert [r.score for r in books.feed() if r.id == lease.episode] == [0.1 + 0.2]
    assert books.archive.result("run", lease.episode).score == 0.1 + 0.2


def test_the_store_s_score_stands_when_the_ledger_did_not_know_of_it(books):
    lease = books.claim().lease
    books.archive.commit("run", GROUP.result(lease.episode, "scored", score=0))
    books.score(lease, 1)
    assert [result.score for result in books.feed()] == [0]
    assert books.progress.succeeded == 0


def test_a_fault_spends_an_attempt_and_an_outage_pauses_instead(books):
    books.leases.release(books.claim().lease, fault=True)
    books.leases.release(books.claim().lease, pause="the policy is away")
    books.runs.pause("run", "the policy is away", seconds=600)
    [demand] = books.runs.demand()[1]
    assert (books.progress.paused, demand.wanted) == ("the policy is away", 0)
    assert books.claim().faults == 1


def test_cancelling_revokes_what_runs_and_starting_again_reopens_only_that(books):
    books.score(books.claim().lease)
    running = books.claim().lease
    books.runs.cancel("run")
    assert not books.score(running)
    assert [result.status for result in books.feed()] == ["scored", "cancelled", "cancelled"]
    assert books.progress.finished
    books.start()
    assert [result.status for result in books.feed()] == ["scored"]
    assert (books.progress.pending, books.progress.cancelled) == (2, 0)


def test_no_number_of_schedulers_exceeds_a_run_s_concurrency(books):
    books.start(concurrency=2)
    with ThreadPoolExecutor(4) as pool:
        offers = pool.map(lambda _: books.runs.offer("run", 3, 600), range(4))
    assert sum(map(len, offers)) == 2


def test_cost_counts_each_dollar_once_lost_attempts_included(books):
    lost = books.claim().lease
    for cost in (0.25, 0.5, 0.5):
        books.leases.beat("worker", 1, {lost: Heartbeat(cost=cost)})
    books.expire(lost.ticket)
    books.leases.reap()
    second = books.claim()
    books.leases.beat("worker", 1, {second.lease: Heartbeat(cost=1)})
    books.score(second.lease, usage=Usage(cost=2))
    assert (second.retry_cost, books.progress.cost) == (0.5, 2.5)


def test_the_feed_goes_on_from_a_cursor(books):
    for _ in range(3):
        books.score(books.claim().lease)
    first, cursor = books.runs.feed("run", "0-0", count=2, wait=0)
    rest, end = books.runs.feed("run", cursor, count=2, wait=0)
    assert [result.sample for result in first + rest] == [0, 1, 2]
    assert books.runs.feed("run", end, count=2, wait=0.01) == ([], end)


def test_a_draining_worker_offers_no_slots(books):
    books.leases.beat("staying", 2, {})
    books.leases.beat("leaving", 5, {})
    assert books.runs.demand()[0] == 7
    books.leases.beat("leaving", 5, {}, draining=True)
    assert books.runs.demand()[0] == 2


def test_a_redis_that_is_away_is_an_outage(books, redis_process):
    redis_process.kill()
    with pytest.raises(Outage, match="Redis"):
        books.claim()


def test_time_that_redis_was_away_counts_against_no_lease(books):
    lapsed, held = books.claim().lease, books.claim().lease
    redis = books.scripts.redis
    # As if it had gone away an hour ago, when one lease had ten minutes left and the other none.
    gone = redis.time()[0] - 3600
    redis.set("df:seen", gone)
    redis.zadd("df:leases", {held.ticket: gone + 600, lapsed.ticket: gone - 1})
    books.leases.reap()
    assert (books.score(held), books.score(lapsed), books.runs.lost_leases()) == (True, False, 1)


def test_a_worker_keeps_its_sealed_result_through_an_outage_and_commits_it_after(books, tmp_path):
    lease = books.claim().lease
    (tmp_path / "runs").write_text("a file where the store needs a folder")
    with pytest.raises(Outage):
        books.score(lease, 0.5)
    assert books.leases.beat("worker", 1, {lease: Heartbeat()}) == {}
    (tmp_path / "runs").unlink()
    assert (books.score(lease, 1), books.score(lease, 0.5)) == (False, True)
    assert [result.score for result in books.feed()] == [0.5]


def test_a_late_worker_cannot_announce_its_failure_for_its_successor_s_score(books, monkeypatch):
    late, commit = books.claim().lease, books.archive.commit

    def wiped_meanwhile(run, result):
        books.scripts.redis.flushall()
        books.start()
        lease = books.claim().lease
        books.scripts.call("seal", ticket=lease.ticket, attempt=lease.attempt, result="{}", cost=0)
        return commit(run, result)

    monkeypatch.setattr(books.archive, "commit", wiped_meanwhile)
    books.leases.commit(late, GROUP.result(late.episode, "failed"))
    assert books.feed() == []


def test_a_result_that_is_written_after_its_run_was_deleted_is_removed(books, monkeypatch):
    late, commit = books.claim().lease, books.archive.commit
    monkeypatch.setattr(books.archive, "commit", lambda *a: books.runs.forget("run") or commit(*a))
    books.score(late)
    assert books.archive.results("run") == {}
