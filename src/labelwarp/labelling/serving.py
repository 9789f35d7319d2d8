"""Runs the page: the server and the assessment in threads, and the refits in the caller's."""

import logging
import secrets
import socket
import sys
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn
from threadpoolctl import threadpool_limits

from labelwarp.errors import LabelwarpError
from labelwarp.labelling.app import make_app
from labelwarp.labelling.desk import Desk
from labelwarp.labelling.job import Job
from labelwarp.labelling.learner import Learner, in_background

_PAUSE = 0.05
_TURN = 0.0005  # seconds for which a refit may keep the interpreter; a request asks for it many times


def serve(job: Job, port: int, open_browser: bool, say: Callable[[str], None]) -> None:
    """Until Ctrl-C."""
    sys.setswitchinterval(_TURN)
    with _listener(port) as listener, job.sheet() as sheet, threadpool_limits(1, "blas"):
        learner, token = Learner(job), secrets.token_urlsafe(16)
        desk = Desk(sheet, learner)
        config = uvicorn.Config(
            make_app(desk, learner, token), log_config=None, access_log=False, lifespan="off"
        )
        logging.getLogger("uvicorn.error").setLevel(logging.WARNING)
        in_background(partial(uvicorn.Server(config).run, [listener]))
        in_background(partial(_repeat, learner.assess))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        say(f"Label at {address}")
        say(f"Every answer goes into {job.table} at once. Ctrl-C stops.")
        if open_browser:
            in_background(partial(webbrowser.open, address))  # some browsers return only when they are closed
        with suppress(KeyboardInterrupt):
            _repeat(desk.learn)
        say(f"The labels are in {job.table}, which labelwarp fit reads.")


def _listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise LabelwarpError(
            f"Port {port} is taken, or not open to you. Give another --port, or none."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _repeat(step: Callable[[], None]) -> None:
    while True:
        step()
        time.sleep(_PAUSE)
