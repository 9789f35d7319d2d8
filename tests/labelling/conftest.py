"""A folder of unlabelled photos, `labelwarp label` running on it, and a browser."""

import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import httpx
import pytest
from PIL import Image

KINDS = ("cat/lion", "cat/lynx", "dog/pug", "dog/husky")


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
