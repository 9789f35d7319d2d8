import errno
import hashlib
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import Mock

import pooch
import pytest

from labelwarp import downloads
from labelwarp.downloads import RemoteFile, fetch
from labelwarp.errors import LabelwarpError

CONTENT = random.Random(0).randbytes(300_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Answers with the server's next behaviour, and repeats the last."""

    def do_GET(self):
        script = self.server.script
        self.server.agents.append(self.headers["User-Agent"])
        (script.pop(0) if len(script) > 1 else script[0])(self)

    def reply(self, status, body=b"", sent=None, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body[:sent])

    def log_message(self, *_):
        pass


def whole(handler):
    handler.reply(200, CONTENT)


def half(handler):
    handler.reply(200, CONTENT, sent=len(CONTENT) // 2)


def answer(status, body=b"", **headers):
    return lambda handler: handler.reply(status, body, **headers)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.agents = [whole], []
        server.remote = RemoteFile(
            f"http://127.0.0.1:{server.server_port}/files/data.tar.gz?download=1", SHA256
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def kept(folder):
    return [path.name for path in folder.iterdir() if path.suffix != ".lock"]


@pytest.mark.parametrize(
    "script",
    [
        [whole],
        [answer(302, Location="/moved"), whole],
        [answer(503), half, whole],
        [answer(200, CONTENT, Content_Encoding="gzip")],
    ],
    ids=["plain", "redirect", "retries", "gzip header"],
)
def test_a_file_is_downloaded_once_and_the_server_is_told_who_asks(server, tmp_path, script):
    server.script = list(script)
    for _ in range(2):
        assert fetch(server.remote, tmp_path / "new").read_bytes() == CONTENT
    assert server.agents == ["labelwarp"] * len(script)
    assert kept(tmp_path / "new") == ["data.tar.gz"]


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        (answer(200, b"\n<!DOCTYPE html><p>Log in"), "a web page"),
        (half, "connection failed"),
        (answer(200, CONTENT[:1000]), "something else"),
        (answer(404), "404"),
        (answer(500), "500"),
        (answer(302, Location="/again"), "Redirects"),
        (None, "connection failed"),
    ],
)
def test_nothing_bad_is_kept_and_a_file_put_by_hand_works(server, tmp_path, behaviour, cause):
    server.script = [behaviour]
    if behaviour is None:
        server.shutdown()
        server.server_close()
    with pytest.raises(LabelwarpError, match=cause) as error:
        fetch(server.remote, tmp_path)
    for fact in (server.remote.url, SHA256, str(tmp_path / "data.tar.gz")):
        assert fact in str(error.value)
    assert kept(tmp_path) == []
    (tmp_path / "data.tar.gz").write_bytes(CONTENT)
    assert fetch(server.remote, tmp_path).read_bytes() == CONTENT


def test_a_silent_server_times_out(server, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.05)
    released = threading.Event()
    server.script = [lambda _: released.wait(10)]
    with pytest.raises(LabelwarpError, match="Timeout"):
        fetch(server.remote, tmp_path)
    released.set()


def test_a_full_disk_is_named_and_leaves_nothing(server, tmp_path, monkeypatch):
    full = Mock(**{"write.side_effect": OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))})
    monkeypatch.setattr(pooch.downloaders, "open", lambda *_: full, raising=False)
    with pytest.raises(LabelwarpError, match=r"data\.tar\.gz.*could not be written \(No space left"):
        fetch(server.remote, tmp_path)
    assert kept(tmp_path) == []


def test_a_damaged_file_is_replaced_by_md5_alone(server, tmp_path):
    (tmp_path / "data.tar.gz").write_bytes(CONTENT[::-1])
    remote = replace(server.remote, sha256=None, md5=hashlib.md5(CONTENT).hexdigest())
    assert fetch(remote, tmp_path).read_bytes() == CONTENT


def test_simultaneous_calls_share_one_download(server, tmp_path):
    server.script = [lambda handler: (threading.Event().wait(0.2), whole(handler))]
    with ThreadPoolExecutor(3) as pool:
        contents = list(pool.map(lambda _: fetch(server.remote, tmp_path).read_bytes(), range(3)))
    assert contents == [CONTENT] * 3
    assert len(server.agents) == 1
