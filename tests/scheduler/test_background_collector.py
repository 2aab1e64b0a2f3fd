import threading

from prometheus_client.core import GaugeMetricFamily

from deskfarm.scheduler.background_collector import BackgroundCollector
from tests.support.desktops import eventually


class Source:
    """Its reading is how often it was asked."""

    def __init__(self):
        self.asked, self.answering = 0, threading.Event()

    def collect(self):
        self.asked += 1
        assert self.answering.wait(120)
        yield GaugeMetricFamily("asked", "", self.asked)


def values(collector):
    return [sample.value for family in collector.collect() for sample in family.samples]


def test_a_silent_source_holds_up_no_scrape_and_is_read_once_at_a_time():
    source = Source()
    collector = BackgroundCollector(source)
    assert [values(collector), values(collector)] == [[], []]
    assert eventually(lambda: source.asked) == 1

    source.answering.set()
    eventually(lambda: values(collector) >= [2])

    source.answering.clear()
    eventually(lambda: values(collector) == [source.asked - 1])
    source.answering.set()
