"""An attempt's own pack: what goes in comes out, and damage stays where it is."""

import io
import random
import struct
import zlib
from datetime import UTC, datetime

import PIL.Image
import PIL.ImageDraw
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskfarm.core.calls import Image, Message, ModelCall, Prompt
from deskfarm.core.errors import Damaged, NotFound
from deskfarm.core.records import Attempt, Group, Step
from deskfarm.core.references import AttemptId, owner_of
from deskfarm.store import attempt_blobs
from deskfarm.store.adopting import Adopter
from deskfarm.store.archive import Archive
from deskfarm.store.attempt_blobs import AttemptBlobs
from deskfarm.store.blobs import Blobs
from deskfarm.store.filesystem import FolderStore
from deskfarm.store.frames import Frame
from deskfarm.store.trajectories import pack_key

ID = AttemptId("run", "a.0", "first")
GROUP = Group(key="a", task_id="a", task="0" * 64, samples=2)


def png(image, **options):
    image.save(data := io.BytesIO(), "PNG", **options)
    return data.getvalue()


def decoded(data):
    image = PIL.Image.open(io.BytesIO(data))
    return image.mode, image.size, image.tobytes(), image.getpalette(), image.info


def screens(count, mode="RGB", size=(160, 120), seed=0):
    """Noise, which no codec shrinks, with a small patch that moves."""
    dice = random.Random(seed)
    image = PIL.Image.frombytes("RGB", size, dice.randbytes(3 * size[0] * size[1])).convert(mode)
    for step in range(count):
        x, y = dice.randrange(size[0]), dice.randrange(size[1])
        PIL.ImageDraw.Draw(image).rectangle((x, y, x + 8, y + 8), fill=step % 255 + 1)
        yield png(image)


def record(id_=ID, **fields):
    fields = {"steps": [], **fields}
    return Attempt(id=id_.attempt, worker="w", started=datetime.now(UTC), seconds=1, **fields)


def stored(store, pngs, id_=ID):
    blobs = AttemptBlobs(store, id_)
    references = list(map(blobs.put_image, pngs))
    blobs.store(record(id_, steps=[Step(screenshot=each) for each in references]))
    return references


def objects(store, folder="runs"):
    for key in (f"{folder}/{name}" for name in store.children(folder)):
        yield from [key] if store.exists(key) else objects(store, key)


@pytest.fixture
def folder(tmp_path):
    return FolderStore(tmp_path)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(attempt_blobs, "BATCH_BYTES", 150_000)
    monkeypatch.setattr(attempt_blobs, "PART_BYTES", 150_000)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "1", "I;16"])
def test_every_kind_of_png_keeps_its_pixels(folder, mode):
    pngs = list(screens(5, mode, size=(203, 151)))
    assert all(map(Frame.of, pngs))
    read = map(Blobs(folder).get, stored(folder, pngs))
    assert list(map(decoded, read)) == list(map(decoded, pngs))


def test_an_attempt_is_one_object_and_a_frame_costs_little_more_than_its_change(store):
    pngs = list(screens(30))
    references = stored(store, pngs)
    assert list(objects(store)) == [pack_key(ID)]
    assert len(store.get(pack_key(ID))) < sum(map(len, pngs)) / 6
    assert [decoded(Blobs(store).get(each)) for each in references] == list(map(decoded, pngs))


@settings(max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([40, 41, 64]), st.integers(0, 3)), max_size=12))
def test_frames_of_any_sizes_in_any_order_come_back(tmp_path_factory, kinds):
    folder = FolderStore(tmp_path_factory.mktemp("store"))
    pngs = [
        list(screens(number + 1, size=(side, 48), seed=seed))[-1]
        for number, (side, seed) in enumerate(kinds)
    ]
    read = map(Blobs(folder).get, stored(folder, pngs))
    assert list(map(decoded, read)) == list(map(decoded, pngs))


def bomb():
    """Its header promises a few pixels, and its data has 64 MB."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 8, 2, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(bytes(64 << 20), 1))
    return b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND", b"")


def test_what_is_no_sound_png_is_kept_as_it_came(folder):
    [whole] = screens(1)
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    odd = [b"", b"text" * 1000, whole[:20], whole[:5000], whole[:-12], flipped, bomb()]
    assert list(map(Blobs(folder).get, stored(folder, odd))) == odd


@pytest.mark.parametrize("order", [("put", "put_image"), ("put_image", "put")])
def test_a_file_keeps_its_bytes_even_if_it_is_also_a_screenshot(folder, order):
    [picture], blobs = screens(1), AttemptBlobs(folder, ID)
    [reference] = {getattr(blobs, method)(picture) for method in order}
    blobs.store(record())
    assert Blobs(folder).get(reference) == picture


def test_a_long_attempt_sends_parts_ahead_and_reads_its_own_blobs(store, small_batches):
    pngs, blobs = list(screens(25)), AttemptBlobs(store, ID)
    references = list(map(blobs.put_image, pngs))
    assert any(key.endswith(".part") for key in objects(store))
    assert [decoded(blobs.get(each)) for each in references] == list(map(decoded, pngs))
    blobs.store(record())
    assert [decoded(Blobs(store).get(each)) for each in references] == list(map(decoded, pngs))


def test_a_running_attempt_shows_its_blobs_and_leaves_no_copies(store, small_batches):
    blobs, reader, seen = AttemptBlobs(store, ID), Blobs(store), {}
    for picture in screens(14):
        seen[reference := blobs.put_image(picture)] = decoded(picture)
        with pytest.raises(NotFound):
            reader.get(reference)
        if len(seen) % 7 == 0:
            blobs.show_all()
            assert {each: decoded(reader.get(each)) for each in seen} == seen
    blobs.store(record())
    blobs.put(b"too late")
    blobs.show_all()
    assert not [key for key in objects(store) if ".live" in key]
    assert {each: decoded(reader.get(each)) for each in seen} == seen


def flipping(at):
    return lambda data: data[:at] + bytes([data[at] ^ 0x10]) + data[at:][1:]


DAMAGES = {
    "emptied": lambda data: b"",
    "cut in its index": lambda data: data[:40],
    "cut in its frames": lambda data: data[:-2000],
    "zeroed": lambda data: bytes(len(data)),
    **{f"a bit at {at}": flipping(at) for at in (3, 9, 11, 13, 60, 400, 5000, -1)},
}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=list(DAMAGES))
def test_damage_spoils_only_its_own_attempt_and_says_so(store, damage):
    pngs, other = list(screens(4)), AttemptId("run", "a.0", "second")
    references, intact = stored(store, pngs), stored(store, pngs, other)
    store.put(pack_key(ID), damage(store.get(pack_key(ID))))
    archive, blobs = Archive(store), Blobs(store)

    episode = archive.episode("run", GROUP.result("a.0", "scored", score=1, attempt="first"))
    assert (episode.score, episode.steps) == (1, [])
    assert episode.damage.startswith(f"{pack_key(ID)} is damaged")
    for reference, picture in zip(references, pngs, strict=True):
        try:
            assert decoded(blobs.get(reference)) == decoded(picture)
        except Damaged as error:
            assert pack_key(ID) in str(error)
    first, second = archive.attempts("run", "a.0")
    assert len(first.steps) == 4 or first.error.startswith(f"damaged: {pack_key(ID)}")
    assert [step.screenshot for step in second.steps] == intact
    assert [decoded(blobs.get(each)) for each in intact] == list(map(decoded, pngs))


def test_an_adopted_step_outlives_the_attempt_that_took_it(folder):
    [picture], source = screens(1), AttemptBlobs(folder, ID)
    shot = source.put_image(picture)
    message = source.put(Message(role="user", parts=["Look", Image(image=shot)]).to_bytes())
    prompt = source.put(Prompt(messages=[message], token_ids=[1, 2]).to_bytes())
    source.store(record())
    branch = AttemptBlobs(folder, id_ := AttemptId("branch", "a.0", "own"))
    step = Step(calls=[ModelCall(prompt=prompt, model="m", text="")], screenshot=shot)
    step = Adopter(branch).step(step)
    branch.store(record(id_, steps=[step]))
    Archive(folder).delete("run")

    blobs = Blobs(folder)
    copied = blobs.load(Prompt, step.reply.prompt)
    shown = blobs.load(Message, copied.messages[0])
    assert (copied.token_ids, shown.text, owner_of(step.screenshot)) == ([1, 2], "Look", id_)
    assert decoded(blobs.get(shown.images[0].image)) == decoded(picture)
