from tests.support.desktops import desktop, shared_desktop, start_desktop  # noqa: F401
