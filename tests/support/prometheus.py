"""A real Prometheus, and every query that the chart's dashboards and alerts put to it."""

import json
import math
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import yaml
from filelock import FileLock

from deskfarm.core.settings import Settings
from scripts.reference.alerts import LABEL
from tests.support.desktops import eventually

MONITORING = Path(__file__).parents[2] / "deploy/helm/deskfarm/charts/monitoring"
_SELECTOR = re.compile(r"[\w:]+\{[^}]*\}")


def program(name):
    """`prometheus` or `promtool`. Debian's package is only unpacked, so no service is started."""
    folder = Settings().cache / "prometheus"
    path = folder / "usr/bin" / name
    if found := shutil.which(name):
        return found
    with FileLock(f"{folder}.lock"):
        # Newer releases give promtool a package of its own.
        for package in ("prometheus", name):
            if not path.exists():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    script = f"apt-get -qq download {package} && dpkg-deb --extract *.deb tree"
                    subprocess.run(script, shell=True, cwd=scratch, check=True, timeout=250)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    for unpacked in Path(scratch).glob("tree/usr/bin/*"):
                        unpacked.replace(path.with_name(unpacked.name))
    return path


def dashboards():
    files = sorted(MONITORING.glob("dashboards/*.json"))
    return {file.stem: json.loads(file.read_text()) for file in files}


def rules():
    [group] = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
    return group["rules"]


def runbook_commands(runbook, **labels):
    """The words of each, up to any pipe, for an alert with these labels."""
    lines = re.findall(r"(?m)^    (.+)", LABEL.sub(lambda found: labels[found[1]], runbook))
    return [shlex.split(line.partition(" | ")[0]) for line in lines]


def queries():
    """By where they stand. An alert's is its signal, without its threshold."""
    found = {}
    for name, board in dashboards().items():
        for variable in board["templating"]["list"]:
            if variable["type"] == "query":
                series, label = re.fullmatch(
                    r"label_values\((.+), (\w+)\)", variable["query"]
                ).groups()
                found[f"{name}: ${label}"] = f'count by ({label}) ({series[:-1]}, {label}!=""}})'
        for panel in board["panels"]:
            for target in panel.get("targets", []):
                found[f"{name}: {panel['title']} ({panel['id']}{target['refId']})"] = target["expr"]
    for rule in rules():
        found[rule["alert"]] = re.fullmatch(r"(?s)(.+)\s[<>] [\d.]+", rule["expr"])[1]
    return found


def is_of_vllm(query):
    return "vllm:" in query


def selectors(query):
    """Those that always have series. ALERTS has none while all is well."""
    return [found for found in _SELECTOR.findall(query) if not found.startswith("ALERTS")]


class Prometheus:
    def __init__(self, url, farm):
        self._url = url
        self._when = {}
        self._client = httpx.Client(timeout=60, trust_env=False)
        anything = dict.fromkeys(("$pool", "$owner", "$run", "$name", "$curve"), ".+")
        self._variables = {"$farm": farm, "$__rate_interval": "10m", "$__range": "3h", **anything}

    def close(self):
        self._client.close()

    def get(self, route, **parameters):
        reply = self._client.get(f"{self._url}/api/v1/{route}", params=parameters)
        assert reply.is_success, f"{parameters}: {reply.text}"
        return reply.json()["data"]

    def values(self, query):
        """Its finite values, with the variables filled in as Grafana would."""
        for variable, value in self._variables.items():
            query = query.replace(variable, value)
        found = [
            float(series["value"][1])
            for series in self.get("query", query=query, **self._when)["result"]
        ]
        return list(filter(math.isfinite, found))

    def rewind(self):
        """Ask about the last moment at which the target was up."""
        [last] = self.values("max_over_time(timestamp(up == 1)[1h:1s])")
        self._when = {"time": last}

    def assert_data(self, named_queries, seconds=120):
        """Each part must have data too, or a fallback could hide a name that is wrong."""
        assert named_queries
        empty = dict(named_queries)

        def all_have_data():
            for name, query in list(empty.items()):
                if all(map(self.values, [query, *selectors(query)])):
                    del empty[name]
            return not empty

        try:
            eventually(all_have_data, seconds)
        finally:
            assert not empty


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def scraping(server, folder, **labels):
    """A Prometheus on loopback that scrapes this `HOST:PORT`, and has begun to try."""
    target = {"targets": [server], "labels": {"farm": "test", **labels}}
    job = {"job_name": "test", "scrape_interval": "1s", "static_configs": [target]}
    config = folder / "prometheus.yaml"
    config.write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    command = ["setpriv", "--pdeathsig", "KILL", program("prometheus"), "--log.level=warn"]
    command += [f"--config.file={config}", f"--storage.tsdb.path={folder / 'data'}"]
    prometheus = Prometheus(f"http://{address}", "test")

    def has_scraped():
        try:
            return prometheus.values("up")
        except (httpx.TransportError, AssertionError):
            return False

    with subprocess.Popen([*command, f"--web.listen-address={address}"]) as process:
        try:
            eventually(has_scraped, seconds=120)
            yield prometheus
        finally:
            prometheus.close()
            process.kill()
