import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from labelwarp.downloads import RemoteFile


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Gives the address and checksum of a file under `tmp_path`, on a loopback server."""

    def remote(file):
        url = f"http://127.0.0.1:{server.server_port}/{file.relative_to(tmp_path).as_posix()}"
        return RemoteFile(url, hashlib.sha256(file.read_bytes()).hexdigest())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield remote
        server.shutdown()
