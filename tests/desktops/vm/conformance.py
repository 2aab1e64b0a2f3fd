"""Choosing from the conformance suite. All of it takes many minutes under emulation."""

import os

from tests.desktops import test_conformance as suite

WHOLE = os.environ.get("DESKFARM_TEST_WHOLE_CONFORMANCE") == "1"

NOT_FOR_PLAIN = (
    # A plain guest cannot seal a grader.
    "test_the_agent_cannot_see_a_sealed_script_while_it_runs",
    "test_the_agent_cannot_forge_a_reward",
    "test_a_sealed_script_sees_what_the_agent_changed_outside_its_home",
    "test_no_process_of_the_agents_can_write_a_sealed_scripts_output_or_end_it",
    "test_a_sealed_script_sees_the_agents_processes_ports_and_settings",
    "test_a_guest_that_the_agent_limits_is_broken_and_can_be_graded",
    # Its PNG, its screen's size, its network card and its session are its own.
    "test_equal_screens_give_equal_bytes_that_a_strict_reader_accepts",
    "test_a_desktop_holds_nothing_of_the_hosts_or_of_another_desktops",
    "test_the_episode_goes_on_after_the_agent_kills_what_it_can",
)


def chosen(usual, *, never=()):
    """The tests to put in a module, by name."""
    tests = {name: test for name, test in vars(suite).items() if name.startswith("test_")}
    assert tests.keys() >= {*usual, *never}
    return {name: tests[name] for name in (tests if WHOLE else usual) if name not in never}
