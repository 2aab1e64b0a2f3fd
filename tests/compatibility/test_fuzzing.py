"""Schemathesis sends every route what its schema allows, and what it forbids.

For a longer search, set DESKFARM_TEST_EXAMPLES to 50 or more.
"""

import itertools
import json
import os
import socket
from urllib.parse import urlsplit

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from deskfarm.client.job_holding import this_process
from deskfarm.core.jobs import HOLDER_HEADER, JobSpec, opening_for
from deskfarm.scheduler.api.app import create_api
from tests.support.farm import TOKENS
from tests.support.model import MODEL, ScriptedModel, done

EXAMPLES = int(os.environ.get("DESKFARM_TEST_EXAMPLES", 4))
HANG_SECONDS = 60
AWKWARD_TEXTS = ("\ud800", "\0", "../..")
AWKWARD_NUMBERS = (-1, 10**30, 10**400, 1e308, 5e-324, float("nan"))


@pytest.fixture
def real(inherited, monkeypatch):
    """Values that exist, by the names that take them, so that requests get past the first check."""
    client = inherited.client("alice")
    [task], weights = client.run("leased").groups(), client.weights("tuned")[0]
    holder = this_process().model_copy(update={"id": "holder"})
    opening = opening_for("example", JobSpec(name="live"), holder, None)
    client.connection.send("POST", "/jobs", json=opening.model_dump(mode="json"))
    with ScriptedModel([done()]) as model:
        ours, look_up = (inherited.port, urlsplit(model.url).port), socket.getaddrinfo

        def only_ours(host, port, *rest, **options):
            assert host == "127.0.0.1" and port in ours, f"it would connect to {host}:{port}"
            return look_up(host, port, *rest, **options)

        monkeypatch.setattr(socket, "getaddrinfo", only_ours)
        shared = {
            "url": model.url,
            "model": MODEL,
            "base": MODEL,
            "task": task.task,
            "samples": 1,
            "path": "notes",
            HOLDER_HEADER: holder.id,
        }
        run = {"name": "job-run", "key": "solved", "episode": "solved.0", "other": "job-run"}
        yield {
            "runs": shared | run,
            "browse": shared | run,
            "desktops": shared | {"name": "leased", "episode": f"{task.key}.0", "kind": "client"},
            "jobs": shared | {"name": "live", "run": "job-run"},
            "weights": shared | {"name": "tuned", "content": weights.digest, "version": 1},
            "blobs": shared | {"digest": task.task},
            "": shared,
        }


def with_values(sent, values):
    if isinstance(sent, list):
        return [with_values(each, values) for each in sent]
    if not isinstance(sent, dict):
        return sent
    return {
        key: values[key] if key in values and each is not None else with_values(each, values)
        for key, each in sent.items()
    }


def failures_of(operation, real, session):
    values, failures = real.get(operation.path.split("/")[2], real[""]), []
    # A made-up URL would be called, and a wait would be waited.
    always = {"url": values["url"], "wait": 0}
    modes = (operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(st.one_of(*modes))
    def send(case):
        for chosen in (always, values | always):
            case.path_parameters = with_values(case.path_parameters, chosen)
            case.query, case.body = with_values(case.query, chosen), with_values(case.body, chosen)
            headers = with_values(dict(case.headers or {}), chosen)
            headers["Authorization"] = f"Bearer {TOKENS['alice']}"
            reply = case.call(headers=headers, timeout=HANG_SECONDS, session=session)
            if reply.status_code >= 500:
                failures.append(f"{reply.status_code}: {case.as_curl_command():.2000}")

    send()
    return failures[:1]


def spoiled(body):
    """The body with each of its values in turn replaced by each that is awkward."""
    if isinstance(body, dict):
        yield from ({**body, key: bad} for key in body for bad in spoiled(body[key]))
    elif isinstance(body, list):
        yield from ([bad] for bad in spoiled(body[0]))
    else:
        yield from AWKWARD_TEXTS if isinstance(body, str) else AWKWARD_NUMBERS


@pytest.mark.slow
def test_no_awkward_value_in_a_sound_request_is_a_server_error(inherited, real):
    """Chance seldom finds these, and Schemathesis writes no half of a surrogate pair."""
    values, names = real["desktops"], (f"odd-{number}" for number in itertools.count())
    group = {"key": "k", "task_id": "t", "task": values["task"], "domain": "d", "samples": 1}
    spec = {"concurrency": 1, "max_attempts": 1, "max_cost": 1, "agent": {"prompt": "p"}}
    action = {"name": "bash", "kind": "cli", "command": "ls", "time_limit": 1, "grid": 1}
    bodies = {
        "runs": {"spec": spec, "groups": [group], "versions": {"a": "1"}},
        "desktops": {"spec": {}, "group": group, "patience": 1},
        f"desktops/leased/{values['episode']}/steps": {"step": 1, "text": "", "actions": [action]},
        "jobs/live/log": {"at": "2026-01-01T00:00:00Z", "text": ""},
        "jobs/live/curves": {"step": 1, "values": {"loss": 1}},
        "weights/odd": {"base": "b", "kind": "lora", "digest": values["task"], "version": 1},
        "asks/none": {"approve": True, "note": ""},
        "jobs/live/close": {"state": "failed", "detail": ""},
    }
    headers = {
        "Authorization": f"Bearer {TOKENS['alice']}",
        "Content-Type": "application/json",
        HOLDER_HEADER: values[HOLDER_HEADER],
    }
    failures = []
    for route, body in ((at, bad) for at, good in bodies.items() for bad in spoiled(good)):
        if "spec" in body:
            policy = {"kind": "client" if route == "desktops" else "noop"}
            body["spec"] = body["spec"] | {"name": next(names), "policy": policy}
        url, text = f"{inherited.url}/v1/{route}", json.dumps(body)
        with requests.Session() as session:
            session.trust_env = False
            if session.post(url, text, headers=headers, timeout=HANG_SECONDS).status_code >= 500:
                failures.append(f"{route}: {text}")
    assert not failures, "\n".join(failures)
    assert inherited.client().runs()
    inherited.services.ledger.demand()  # The dispatcher can still read every run's terms.


@pytest.mark.slow
def test_no_request_is_a_server_error_or_hangs(inherited, real):
    schema = schemathesis.openapi.from_dict(create_api(inherited.services).openapi())
    schema.config.update(base_url=inherited.url)
    operations = [result.ok() for result in schema.get_all_operations()]
    operations = [each for each in operations if each.path.startswith("/v1/")]
    assert len(operations) > 50
    # What ends a thing goes last, so that the other routes find it.
    operations.sort(key=lambda o: (o.method == "delete") + o.path.endswith(("cancel", "close")))
    with requests.Session() as session:
        session.trust_env = False
        failures = [found for each in operations for found in failures_of(each, real, session)]
    assert not failures, "\n".join(failures)
    assert inherited.client().runs()
