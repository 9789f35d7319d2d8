"""Run a script on the labelling page in Chromium."""

import re
import shutil
import subprocess
import sys
from typing import Any

from labelwarp import LabelwarpError


def on_page(module: list[str], script: str, argument: object) -> Any:
    """Return what `script` gives, on the page whose address `python -m module` prints.

    The server has a process of its own, as it has for users. Among all that the benchmarks import, one
    pass of Python's garbage collector would stop it for a third of a second.
    """
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        raise LabelwarpError("This benchmark needs chromium on the PATH.")
    with (
        subprocess.Popen([sys.executable, "-m", *module], stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            assert server.stdout is not None
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            page.goto(re.findall(r"http://\S+", server.stdout.readline())[0])
            page.wait_for_selector("#guesses button", timeout=0)
            return page.evaluate(script, argument)
        finally:
            server.terminate()
