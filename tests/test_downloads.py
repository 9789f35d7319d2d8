import hashlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
        self.start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(self.start)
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


def ranges(sent=None):
    def answer(handler):
        status = 416 if handler.start >= len(CONTENT) else 206 if handler.start else 200
        handler.reply(status, CONTENT[handler.start :], sent, Accept_Ranges="bytes")

    return answer


def answer(status, body=b"", **headers):
    return lambda handler: handler.reply(status, body, **headers)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(downloads, "RETRY_PAUSES_SECONDS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.starts = [whole], []
        server.remote = RemoteFile(
            f"http://127.0.0.1:{server.server_port}/files/data.tar.gz?download=1", SHA256, size=len(CONTENT)
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def kept(folder):
    return [path.name for path in folder.iterdir() if path.suffix != ".lock"]


@pytest.mark.parametrize(
    ("script", "starts"),
    [
        ([whole], [0]),
        ([answer(302, Location="/moved"), whole], [0, 0]),
        ([answer(503), half, whole], [0, 0, 0]),
        ([answer(200, CONTENT, Content_Encoding="gzip")], [0]),
        ([ranges(50_000)], list(range(0, 300_000, 50_000))),
        ([ranges(50_000), whole], [0, 50_000]),
    ],
    ids=["plain", "redirect", "retries", "gzip header", "resumes", "range ignored"],
)
def test_a_file_is_downloaded_once(server, tmp_path, script, starts):
    server.script = list(script)
    for _ in range(2):
        assert fetch(server.remote, tmp_path / "new").read_bytes() == CONTENT
    assert server.starts == starts
    assert kept(tmp_path / "new") == ["data.tar.gz"]


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        (answer(200, b"\n<!DOCTYPE html><p>Log in"), "a web page"),
        (half, "cut"),
        (answer(200, CONTENT[:1000]), "only 1,000 of 300,000"),
        (answer(200, CONTENT[::-1]), "another file"),
        (answer(200, CONTENT + b"!"), "more than"),
        (answer(404), "404"),
        (answer(500), "500"),
        (answer(302, Location="/again"), "redirects"),
        (None, "could not be reached"),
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
    with pytest.raises(LabelwarpError, match="silent"):
        fetch(server.remote, tmp_path)
    released.set()


def test_a_download_that_stalls_midway_times_out_and_resumes(server, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.3)
    released, answered = threading.Event(), threading.Event()
    server.script = [lambda handler: (ranges(200_000)(handler), released.wait(10), answered.set()), ranges()]
    assert fetch(server.remote, tmp_path).read_bytes() == CONTENT
    assert not answered.is_set()
    assert 0 < server.starts[-1] <= 200_000
    released.set()


def test_a_later_run_continues_a_cut_download(server, tmp_path):
    server.script = [ranges(70_000), answer(503)]
    with pytest.raises(LabelwarpError):
        fetch(server.remote, tmp_path)
    assert not (tmp_path / "data.tar.gz").exists()
    server.script, server.starts = [ranges()], []
    assert fetch(server.remote, tmp_path).read_bytes() == CONTENT
    assert server.starts == [70_000]


@pytest.mark.parametrize(
    ("leftover", "starts"), [(b"wrong", [5, 0]), (CONTENT, [300_000])], ids=["bad", "whole"]
)
def test_what_a_killed_process_left_is_verified(server, tmp_path, leftover, starts):
    (tmp_path / ".data.tar.gz.partial").write_bytes(leftover)
    server.script = [ranges()]
    assert fetch(server.remote, tmp_path).read_bytes() == CONTENT
    assert server.starts == starts


def test_a_damaged_file_is_replaced_by_md5_alone(server, tmp_path, caplog):
    (tmp_path / "data.tar.gz").write_bytes(CONTENT[::-1])
    remote = replace(server.remote, sha256=None, size=None, md5=hashlib.md5(CONTENT).hexdigest())
    assert fetch(remote, tmp_path).read_bytes() == CONTENT
    assert "not the expected file" in caplog.text


def test_simultaneous_calls_share_one_download(server, tmp_path):
    server.script = [lambda handler: (threading.Event().wait(0.2), whole(handler))]
    with ThreadPoolExecutor(3) as pool:
        contents = list(pool.map(lambda _: fetch(server.remote, tmp_path).read_bytes(), range(3)))
    assert contents == [CONTENT] * 3
    assert server.starts == [0]
