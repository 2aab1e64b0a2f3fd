"""In the confined process: upstream's `DesktopEnv.evaluate`, on a desktop that we supply."""

import logging
from typing import Any

from deskfarm.tasks.formats.osworld import run_count
from deskfarm.tasks.isolation.inside import channel, importing, monitoring
from deskfarm.tasks.isolation.inside.channel import HOST

PORTS = {"server_port": 5000, "chromium_port": 9222, "vlc_port": 8080}
CACHE = "/tmp/cache"
"""Upstream downloads nothing that is already in this folder."""


def make_env(evaluator: dict[str, Any], desktop: dict[str, Any]) -> Any:
    """A `DesktopEnv` without its constructor, which would boot a virtual machine."""
    packages = [f"desktop_env.evaluators.{package}" for package in ("getters", "metrics")]
    upstream = importing.import_upstream("desktop_env.desktop_env", lazily=packages)
    logging.getLogger("tldextract").disabled = True  # Offline, it uses the list that it ships.
    env = object.__new__(upstream.DesktopEnv)
    vars(env).update(PORTS, vm_ip=HOST, cache_dir_base="/tmp", os_type="Ubuntu")
    vars(env).update(action_history=["DONE"], enable_proxy=False, current_use_proxy=False)
    vars(env).update(desktop)
    env.controller = upstream.PythonController(vm_ip=HOST, server_port=env.server_port)
    env.controller.retry_interval = 0.2  # Five seconds make each missing file cost fifteen.
    env.setup_controller = upstream.SetupController(vm_ip=HOST, cache_dir=CACHE, **PORTS)
    env.setup_controller.setup = lambda *args, **kwargs: True  # The worker ran `postconfig`.
    env._set_task_info({"id": "cache", "instruction": "", "evaluator": evaluator})
    if isinstance(env.metric, list):
        env.metric = list(map(run_count.with_option, env.metric, env.metric_options))
    else:
        env.metric = run_count.with_option(env.metric, env.metric_options)
    return env


def grade(evaluator: dict[str, Any], desktop: dict[str, Any]) -> float:
    with channel.abort_on_error():
        env = make_env(evaluator, desktop)
    monitoring.monitor_playwright()
    return monitoring.GuestMonitor().grade(env.evaluate)


CALLS = {"grade": grade}
