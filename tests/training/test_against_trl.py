"""The comparison that `benchmarks.update` makes, on the tiny model."""

import dataclasses

from deskfarm.training.learner_spec import LearnerSpec
from tests.support.learning import chat


def test_an_update_has_the_gradient_of_trls(tiny, tmp_path):
    from benchmarks.update import samples, trainers

    chats = [chat("Look.", "A cat.", 2), chat("Look.", "A long sofa.", 2), chat("See.", "Dog.", 1)]
    for number, file in enumerate(chats[0].images):
        (tmp_path / f"{number}.png").write_bytes(file)
    files = sorted(tmp_path.glob("*.png"))
    chats = [dataclasses.replace(each, images=files[: len(each.images)]) for each in chats]
    ours = trainers.Trial(
        str(tiny), samples.tokenised(chats, str(tiny), {}), LearnerSpec(), tmp_path / "ours"
    )
    theirs = dataclasses.replace(ours, folder=tmp_path / "theirs")
    trainers.by_deskfarm(ours)
    trainers.by_trl(theirs, 1)
    assert trainers.gradient_error(ours.folder, theirs.folder) < 1e-4
