from hypothesis import given
from hypothesis import strategies as st

from deskfarm.guest.output import Excerpt


@given(st.lists(st.text("abc")), st.integers(2, 20))
def test_an_excerpt_is_the_streams_two_ends_however_it_arrives(chunks, limit):
    excerpt, whole = Excerpt(limit), "".join(chunks)
    for chunk in chunks:
        excerpt.add(chunk.encode())
    cut = len(whole) - limit
    ends = f"{whole[: limit // 2]}\n[... {cut} bytes cut ...]\n{whole[limit // 2 + cut :]}"
    assert excerpt.text() == (ends if cut > 0 else whole)
