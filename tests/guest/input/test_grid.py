from hypothesis import given
from hypothesis import strategies as st

from deskfarm.guest.input import grid


@given(st.floats(-2000, 2000), st.integers(480, 7680))
def test_every_value_lands_on_the_screen_within_a_pixel_of_its_place(value, size):
    pixel = grid.to_pixel(value, size, 999)
    assert 0 <= pixel < size
    assert abs(pixel - min(max(value, 0), 999) * size / 999) <= 1 + 1e-9


def test_only_coordinates_are_scaled():
    arguments = {"x": (100, 100), "y": None, "clicks": 2, "xOffset": -100, "duration": 0.5}
    assert grid.scaled(arguments, (2000, 500), (1000, 1000)) == arguments | {
        "x": (200, 50),
        "xOffset": -200,
    }
