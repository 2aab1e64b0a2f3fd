"""A model that points in pixels, behind hosts that shrink its screenshot and do not say so."""

import io
import math
import re

import PIL.Image
import pytest

from deskfarm import agents
from deskfarm.agents import Observation
from deskfarm.agents.screens import safe_size
from deskfarm.core.spec import AgentSpec
from tests.support.formats import qwen, ui_tars
from tests.support.model import Fault, ScriptedModel
from tests.support.policies import policy_for

SCREEN, AIM = (1920, 1080), 0.9
IMAGE_TOKEN = 151655
CLICKS = {
    "pyautogui": lambda x, y: f"```python\npyautogui.click({x}, {y})\n```",
    "qwen2.5-vl": lambda x, y: qwen(action="left_click", coordinate=[x, y]),
    "ui-tars-1.5": lambda x, y: ui_tars(f"click(start_box='({x},{y})')"),
}


def anthropic(size):
    scale = min(1, 1568 / max(size), math.sqrt(1_150_000 / math.prod(size)))
    seen = [side * scale for side in size]
    return seen, round(math.prod(seen) / 750)


def openai(size):
    seen = [side * min(1, 2048 / max(size), 768 / min(size)) for side in size]
    return seen, 85 + 170 * math.prod(math.ceil(side / 512) for side in seen)


def flat_rate(size):
    return size, 258


def max_pixels(most):
    def see(size):
        patches = [round(side / 28) for side in size]
        if math.prod(patches) * 28**2 > most:
            patches = [int(side / math.sqrt(math.prod(size) / most) / 28) for side in size]
        return [28 * count for count in patches], math.prod(patches)

    return see


def play(blobs, kind, see, *, gives_ids=False, image_size=None, server="openai"):
    """Where two clicks land, as fractions of the screen, with the requests and the calls."""

    def host(request):
        seen, tokens = see(PIL.Image.open(io.BytesIO(request.images[-1])).size)
        ids = [*range(len(request.text) // 4), *[IMAGE_TOKEN] * tokens]
        text = CLICKS[kind](*(round(AIM * side) for side in seen))
        body = {"choices": [{"message": {"content": text}}], "usage": {"prompt_tokens": len(ids)}}
        return Fault(200, body=body | ({"prompt_token_ids": ids} if gives_ids else {}))

    PIL.Image.new("RGB", SCREEN).save(png := io.BytesIO(), "PNG")
    spec, landed = AgentSpec(kind=kind, mode="gui", image_size=image_size), []
    with ScriptedModel(host) as model, policy_for(model.spec(kind=server), blobs) as policy:
        agent = agents.create(spec, "Click.", policy, blobs, SCREEN)
        for _ in range(2):
            [action] = agent.act(Observation(png.getvalue())).actions
            point = re.search(r"click\((\d+), (\d+)", action.command).groups()
            landed += [int(at) / side for at, side in zip(point, action.grid, strict=True)]
        return landed, model.requests, policy.take_calls()


@pytest.mark.parametrize("kind", CLICKS)
@pytest.mark.parametrize("see", [anthropic, openai, max_pixels(1_003_520)])
def test_no_known_host_has_cause_to_shrink_the_picture(blobs, kind, see):
    landed, requests, _ = play(blobs, kind, see)
    assert landed == pytest.approx([AIM] * 4, abs=0.01)
    assert len(requests) == 2 or (kind != "pyautogui" and see is openai)


@pytest.mark.parametrize("kind", CLICKS)
@pytest.mark.parametrize("most", [602_112, 200_704])
@pytest.mark.parametrize("gives_ids", [True, False])
def test_a_lower_limit_is_found_from_the_count_of_tokens(blobs, kind, most, gives_ids):
    landed, _, calls = play(blobs, kind, max_pixels(most), gives_ids=gives_ids)
    assert landed == pytest.approx([AIM] * 4, abs=0.002)
    assert [call.purpose for call in calls] == ["act", *["sizing"] * (not gives_ids), "act", "act"]


@pytest.mark.parametrize(("most", "size"), [(12_845_056, (1932, 1092)), (1_003_520, (1316, 728))])
@pytest.mark.parametrize("how", [{"server": "vllm"}, {"image_size": 1920}])
def test_our_vllm_or_a_setting_gives_the_largest_picture_that_the_server_takes(
    blobs, most, size, how
):
    landed, requests, _ = play(blobs, "ui-tars-1.5", max_pixels(most), gives_ids=True, **how)
    assert landed == pytest.approx([AIM] * 4, abs=0.002)
    assert PIL.Image.open(io.BytesIO(requests[-1].images[-1])).size == size


def test_a_server_that_only_rounds_to_its_patches_is_noticed_too(blobs):
    landed, *_ = play(blobs, "pyautogui", max_pixels(12_845_056), gives_ids=True)
    assert landed == pytest.approx([AIM] * 4, abs=0.002)


@pytest.mark.parametrize("gives_ids", [True, False])
def test_a_host_that_charges_every_picture_the_same_changes_nothing(blobs, gives_ids):
    landed, requests, calls = play(blobs, "pyautogui", flat_rate, gives_ids=gives_ids)
    assert landed == pytest.approx([AIM] * 4, abs=0.002)
    assert PIL.Image.open(io.BytesIO(requests[-1].images[-1])).size == (1280, 720)
    assert [call.purpose for call in calls].count("act") == 2


@pytest.mark.parametrize("patch", [None, 28])
@pytest.mark.parametrize(
    "screen", [(640, 480), (1280, 800), (1080, 1920), (7680, 480), (7680, 4320)]
)
def test_any_screen_is_shown_within_every_known_limit(screen, patch):
    size = safe_size(screen, patch)
    assert tuple(anthropic(size)[0]) == tuple(openai(size)[0]) == size
