import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deskfarm.store.s3 import S3Store


class LateToHangUp(BaseHTTPRequestHandler):
    """MinIO ends a connection after a refusal. This waits until the next request is on its way."""

    protocol_version = "HTTP/1.1"

    def handle(self):
        self.handle_one_request()
        self.rfile.readline()

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(412)
        self.send_header("Content-Length", "0")
        self.end_headers()


def test_a_refused_write_does_not_cut_the_next():
    with ThreadingHTTPServer(("127.0.0.1", 0), LateToHangUp) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        store = S3Store(f"http://127.0.0.1:{server.server_port}/bucket", "a", "b", "us-east-1")
        try:
            assert [store.create("key", b"x") for _ in range(3)] == [False] * 3
        finally:
            server.shutdown()
