import pytest
from playwright.sync_api import expect

from deskfarm.actions.reply_protocol import gui_command
from tests.support.farm import write_task

pytestmark = pytest.mark.desktop


def test_a_running_episode_is_followed_and_its_held_commands_are_decided(visit, farm, tmp_path):
    click = gui_command("pyautogui.click(500, 500)")
    task = write_task(tmp_path / "job", solution=["touch ~/done", click, "rm ~/done"])
    rules = [
        {"decision": "ask", "kind": "gui", "reason": "It clicks."},
        {"decision": "ask", "command": "rm *"},
    ]
    run = farm.client("alice").submit({"name": "held", "tasks": {"path": task}, "rules": rules})
    tab = visit("/runs/held/job.0", farm)
    expect(tab.locator(".headline .badge")).to_have_text("Queued")
    farm.start_worker()

    held = tab.get_by_role("region", name="Held action")
    expect(held.locator(".command")).to_have_text(click)
    expect(held).to_contain_text("It clicks.")
    expect(tab.locator(".steps .command")).to_have_text("touch ~/done")
    expect(tab.locator(".screen .mark.click")).to_be_attached()
    held.get_by_role("button", name="Approve").click()
    expect(held.locator(".command")).to_have_text([click, "rm ~/done"])

    visit("/runs/held", farm, user="bobby")
    expect(tab.locator(".running a")).to_contain_text("job.0")
    expect(held).to_contain_text("Only alice or an admin may decide.")

    visit("/", farm, user="admin")
    expect(tab.get_by_role("button", name="Sign out admin")).to_be_visible()
    tab.get_by_role("link", name="1 to approve").click()
    expect(tab.get_by_role("heading", name="Approvals")).to_be_visible()
    held.get_by_label("Note").fill("Keep it.")
    held.get_by_role("button", name="Reject").click()
    expect(held).to_contain_text("rejected by admin")
    held.get_by_role("link").click()
    expect(tab.locator(".headline .badge")).to_have_text("Succeeded")

    (episode,) = run.episodes()
    first, remove = (step.actions[0] for step in episode.steps[1:3])
    assert (first.decision.verdict, first.decision.by, first.exit_code) == ("approved", "alice", 0)
    assert (remove.decision.verdict, remove.decision.by) == ("rejected", "admin")
    assert "Keep it." in remove.refusal
