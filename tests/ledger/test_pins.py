import pytest

from deskfarm.core.errors import Outage
from deskfarm.ledger.leases import Heartbeat, Lease, Leases
from deskfarm.ledger.pins import Pins
from deskfarm.ledger.scripts import Scripts
from deskfarm.store.archive import Archive
from deskfarm.store.filesystem import FolderStore
from tests.support.desktops import eventually


@pytest.fixture
def pins(redis_process):
    return Pins(Scripts(redis_process.url))


def freed(sweep, digests):
    deleted = []
    assert [digest for digest in digests if sweep.free(digest, deleted.append)] == deleted
    return deleted


def test_a_pin_at_any_moment_of_a_sweep_spares_its_blob(pins):
    blobs = ["recorded", "before", "during", "nobody's"]
    pins.pin("ended", ["recorded"], 300)
    pins.unpin("ended")
    pins.pin("attempt", ["before"], 300)
    with pins.sweep(blobs) as sweep:
        pins.pin("attempt", ["during"], 300)
        pins.unpin("attempt")  # Its record came too late for the sweep to read.
        assert freed(sweep, blobs) == ["recorded", "nobody's"]


def test_a_blob_cannot_be_pinned_while_any_sweep_is_deleting_it(pins):
    with pins.sweep(["blob"]) as sweep, pins.sweep(["blob"]) as rival:

        def delete(digest):
            assert freed(rival, [digest]) == [digest]
            with pytest.raises(Outage):
                pins.pin("attempt", [digest], 300)

        assert sweep.free("blob", delete)
        pins.pin("attempt", ["blob"], 300)


def test_a_sweep_frees_nothing_once_redis_has_lost_the_pins(pins, redis_process):
    with pins.sweep(["blob"]) as sweep:
        redis_process.client.flushall()
        assert freed(sweep, ["blob"]) == []


def test_a_sweep_frees_nothing_once_a_restart_may_have_lost_a_pin(pins, redis_process):
    with pins.sweep(["blob"]) as sweep:
        redis_process.client.save()
        pins.pin("attempt", ["blob"], 300)
        redis_process.kill()
        redis_process.start()
        assert freed(sweep, ["blob"]) == []


def test_a_deletion_that_failed_does_not_keep_the_next_sweep_from_its_blob(pins):
    def fail(digest):
        raise Outage("the store is away")

    with pins.sweep(["blob"]) as sweep, pytest.raises(Outage):
        sweep.free("blob", fail)
    with pins.sweep(["blob"]) as sweep:
        assert freed(sweep, ["blob"]) == ["blob"]


def test_a_large_sweep_leaves_nothing_in_redis(pins, redis_process):
    with pins.sweep([str(number) for number in range(20_000)]) as sweep:
        assert freed(sweep, ["0", "19999"]) == ["0", "19999"]
    assert redis_process.client.keys() == [b"df:seen"]


def test_any_number_of_blobs_can_be_pinned_at_once(pins):
    for count in (0, 20_000):
        pins.pin("attempt", [str(number) for number in range(count)], 300)
        assert pins.unpin("attempt") == count


def test_pins_last_as_long_as_their_worker_s_heartbeat(pins, redis_process, tmp_path):
    def beat(seconds):
        leases = Leases(Scripts(redis_process.url), Archive(FolderStore(tmp_path)), seconds)
        leases.beat("worker", 1, {Lease("run", "g.0", "attempt"): Heartbeat()})

    def is_free():
        with pins.sweep(["blob"]) as sweep:
            return freed(sweep, ["blob"])

    pins.pin("attempt", ["blob"], 300)
    beat(3000)
    lapses = redis_process.client.zscore("df:pinners", "attempt")
    assert lapses - redis_process.client.time()[0] > 2000 and not is_free()
    beat(0.01)
    eventually(is_free)
