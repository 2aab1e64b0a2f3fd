import json

from hypothesis import given
from hypothesis import strategies as st

from deskfarm.desktops.vm.hardware import Hardware, Layer, Media, arguments


def values(argv, option):
    return [argv[at + 1] for at, word in enumerate(argv) if word == option]


@given(st.sampled_from(["raw", "qcow2"]), st.integers(1, 5))
def test_only_the_top_of_the_disk_can_be_written(bottom, overlays):
    layers = [Layer(10, bottom), *(Layer(11 + n, "qcow2") for n in range(overlays))]
    argv = arguments(Hardware("tcg", 1, 256), Media(layers, image=9), 3)
    image, *nodes = map(json.loads, values(argv, "-blockdev"))
    assert [node["read-only"] for node in (image, *nodes)] == [True] * len(nodes) + [False]
    assert [node["backing"] for node in nodes[1:]] == [node["node-name"] for node in nodes[:-1]]
    # Never a backing file that the image itself names.
    assert nodes[0].get("backing", "raw has none") == (
        None if bottom == "qcow2" else "raw has none"
    )


@given(st.lists(st.booleans(), min_size=1, max_size=2))
def test_a_card_is_restricted_unless_it_is_meant_to_lead_out(networks):
    cards = values(arguments(Hardware("kvm", 2, 256, tuple(networks)), Media(), 3), "-netdev")
    assert ["restrict=on" not in card for card in cards] == networks


def test_only_an_emulated_clock_counts_instructions():
    assert "-icount" in arguments(Hardware("tcg", 1, 256), Media(), 3)
    assert "-icount" not in arguments(Hardware("kvm", 1, 256), Media(), 3)
