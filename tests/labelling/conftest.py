"""A folder of unlabelled photos, `labelwarp label` running on it, and a browser."""

import csv
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack

import httpx
import pytest
import uvicorn
from fastapi.testclient import TestClient
from PIL import Image

from labelwarp.fit_options import FitOptions
from labelwarp.labelling import store as store_module
from labelwarp.labelling.app import make_app
from labelwarp.labelling.job import Job
from labelwarp.labelling.learner import Learner, Watcher
from labelwarp.labelling.state import LabellingState
from labelwarp.readers.answers.journal import Cells
from labelwarp.readers.options import INFERRED

KINDS = ("cat/lion", "cat/lynx", "dog/pug", "dog/husky")


class Session:
    """What `labelwarp label` runs, without its threads: the test says when to look and to learn."""

    def __init__(self, job):
        self.job, self.source, self.table, self.stack = job, job.images, job.table, ExitStack()
        self.restart()

    def restart(self):
        """As after a kill: nothing more is written."""
        self.stack.close()
        self.store = self.stack.enter_context(self.job.store())
        self.learner = Learner(self.job, self.store.key_of)
        self.state = LabellingState(self.store, self.learner)
        self.watcher = Watcher(self.store, self.learner, self.state.leased)
        self.scan = self.watcher.scan

    @property
    def client(self):
        return TestClient(make_app(self.state, self.learner, "token"), "http://127.0.0.1:8123/token/")

    def learn(self):
        self.scan()
        self.watcher.step()

    def give(self, paths, label, state="", picked="model"):
        self.store.sync()
        paths, step = [paths] if isinstance(paths, str) else paths, uuid.uuid4().hex
        self.store.answer(step, {self.store.key(path): Cells(label, picked, state) for path in paths})
        return step


@pytest.fixture
def open_store(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "_SETTLING", 0)
    sessions = []

    def open_one(source, table=None, reading=INFERRED, encoder=None, **known):
        options = FitOptions(encoder and [str(encoder)], use_names=False)
        sessions.append(Session(Job.of(source, table, tmp_path / "model.onnx", known, reading, options)))
        return sessions[-1]

    yield open_one
    for session in sessions:
        session.stack.close()


@pytest.fixture
def shoot(tmp_path, draw):
    """Write `each` photos of each kind into one folder. Their names start with their class."""

    def write(each=12, kinds=KINDS, seed=0):
        (tmp_path / "photos").mkdir(exist_ok=True)
        for kind in kinds:
            for number, pixels in enumerate(draw(kind, each, seed, noise=15)):
                Image.fromarray(pixels).save(
                    tmp_path / "photos" / f"{kind.split('/')[1]}-{seed}-{number}.png"
                )
        (tmp_path / "tree.txt").write_text("\n".join(KINDS), encoding="utf-8")
        return tmp_path / "photos"

    return write


@pytest.fixture(scope="session")
def rows_of():
    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return {row["path"]: row for row in csv.DictReader(file)}

    return read


@pytest.fixture(scope="session")
def until():
    def wait(condition, seconds=120):
        end = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < end, "It never happened."
            time.sleep(0.05)
        return found

    return wait


@pytest.fixture
def start(tmp_path, tiny_encoder, until):
    """Start the command in `tmp_path`, and give its process and its address."""
    processes = []

    def run(*arguments):
        command = [sys.executable, "-m", "labelwarp", "label", "photos", "--encoder", str(tiny_encoder)]
        process = subprocess.Popen(
            [*command, "--no-browser", *arguments],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
            # A shell makes its background jobs ignore Ctrl-C, and their children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        processes.append(process)
        address = re.search(r"http://\S+", process.stdout.readline())[0]
        until(lambda: httpx.get(address + "state", trust_env=False, timeout=60).json()["ready"])
        return process, address

    yield run
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH.")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def page(browser):
    """It fails the test on a script error, a dialog, or a request to anywhere else."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    context, faults = browser.new_context(viewport={"width": 1366, "height": 680}), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))

    def on_show():
        """The photo's name, once it takes answers."""
        expect(page.locator("#card:not([aria-disabled]) #photo img")).to_be_visible()
        return page.inner_text("#photo-name")

    page.on_show = on_show
    page.saved = lambda name: expect(page.locator("#status")).to_contain_text(f"Saved: {name} ")
    yield page
    context.close()
    assert not faults


@pytest.fixture
def show(page, until):
    """Serve a session from this process, and open it in `page`."""
    running = []

    def serve(session):
        listening = socket.create_server(("127.0.0.1", 0))
        app = make_app(session.state, session.learner, "token")
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
        (thread := threading.Thread(target=server.run, args=[[listening]])).start()
        running.append((server, thread))
        until(lambda: server.started)
        page.goto(f"http://127.0.0.1:{listening.getsockname()[1]}/token/")

    yield serve
    page.goto("about:blank")
    for server, thread in running:
        server.should_exit = True
        thread.join()
