"""The viewer: its pages in `static/`, and the data that the scheduler prepares for them."""
