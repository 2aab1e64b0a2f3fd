"""`python -m deskfarm.inference.weights VLLM_URL FOLDER`: the proxy, beside a vLLM of a pool."""

import argparse
import os
from pathlib import Path

from deskfarm.inference.weights.proxy import create_proxy, server_of
from deskfarm.runtime.listening import listen
from deskfarm.runtime.service import service
from deskfarm.store import open_store
from deskfarm.store.weights import Catalog


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m deskfarm.inference.weights")
    parser.add_argument("vllm", help="where vLLM listens, such as http://127.0.0.1:8001")
    parser.add_argument("folder", type=Path, help="for copies of weights, where vLLM can read them")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    args = parser.parse_args()
    with service() as settings:
        catalog = Catalog(open_store(settings, read_only=True))
        key = os.environ.get("VLLM_API_KEY")
        # A folder of its own, since it deletes what it takes for old copies.
        proxy = create_proxy(args.vllm, catalog, args.folder.absolute() / "published", key)
        server_of(proxy).run([listen(args.host, args.port)])


if __name__ == "__main__":
    main()
