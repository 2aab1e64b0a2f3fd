"""Both formats from set-up to score, on a real farm whose checkouts were imported."""

import pytest

from tests.support.farm import running_farm
from tests.support.model import ScriptedModel, answer, bash, done, wait
from tests.support.science import (
    file_exists,
    sub_checks,
    write_checkouts,
    write_mattoolbench_task,
    write_scienceboard_task,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmarks")
    with running_farm(folder / "farm") as farm:
        client = farm.client()
        for name, checkout in write_checkouts(folder).items():
            client.assets.add(name, checkout=checkout)
        farm.start_worker()

        def play(path, script, **spec):
            with ScriptedModel(script) as model:
                spec |= {"policy": model.spec(), "desktop": {"width": 800, "height": 600}}
                run = client.submit({"tasks": {"path": path}, **spec})
                return {episode.task_id: episode for episode in run.episodes()}

        yield play


def test_scienceboard_passes_work_and_its_answer_and_stops_an_idler_at_its_limit(play, tmp_path):
    wanted = [
        {"type": "stop", "value": "ANS", "args": ["seven", "beads"]},
        {"type": "beads", "value": 7, "pred": "lambda shown, asked: shown == asked"},
    ]
    write_scienceboard_task(tmp_path / "A-01.json", evaluate=wanted)
    write_scienceboard_task(tmp_path / "A-02.json", instruction="Idle.", steps=2)

    def script(request):
        work = [bash("echo 7 > beads"), answer("seven beads")]
        return wait(0.01) if "Idle." in request.text else work[request.turn]

    episodes = play(tmp_path, script)
    assert {name: (e.score, e.stop_reason, e.step_count) for name, e in episodes.items()} == {
        "Abacus-A-01": (1, "answered", 2),
        "Abacus-A-02": (0, "max_steps", 2),
    }


def test_mattoolbench_succeeds_only_with_every_sub_check_and_asks_the_runs_judge(play, tmp_path):
    judged = sub_checks(file_exists("a"), file_exists("a") | {"type": "origin_aesthetic_score"})
    write_mattoolbench_task(tmp_path / "judged.json", evaluator=judged)
    write_mattoolbench_task(tmp_path / "half.json")
    with ScriptedModel(["1"]) as judge:
        episodes = play(
            tmp_path,
            lambda request: [bash("echo plot > output/a"), done()][request.turn],
            judge={"url": judge.url, "model": "scripted"},
        )
    assert {name: (e.score, e.succeeded) for name, e in episodes.items()} == {
        "judged-wos": (1, True),
        "half-wos": (0.5, False),
    }
    assert [request.text.strip() for request in judge.requests] == ["Rate this: plot"]
