"""`python -m deskfarm.workers`: a Celery worker, set up by `DESKFARM_*` variables."""

from deskfarm import desktops
from deskfarm.runtime.service import service
from deskfarm.workers import app


def main() -> None:
    with service() as settings:
        app.serve(settings, lambda spec, cancel_token: desktops.start(spec, settings, cancel_token))


if __name__ == "__main__":
    main()
