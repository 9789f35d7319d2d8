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

from labelwarp.errors import LabelwarpError, counted
from labelwarp.labelling.app import make_app
from labelwarp.labelling.job import Job
from labelwarp.labelling.learner import Learner, Watcher, in_background
from labelwarp.labelling.state import LabellingState
from labelwarp.readers import notes

_PAUSE = 0.05
_TURN = 0.0005  # seconds for which a refit may keep the interpreter; a request asks for it many times
_PORTS = range(20_000, 30_000)  # below those that systems hand out, and above those that browsers block


def serve(job: Job, port: int | None, open_browser: bool, say: Callable[[str], None]) -> None:
    """Serve until Ctrl-C."""
    sys.setswitchinterval(_TURN)
    logging.getLogger(notes.__name__).addFilter(partial(_is_new, set()))  # each refit finds the same
    with listener(port, job) as listening, job.store() as store, threadpool_limits(1, "blas"):
        learner, token = Learner(job, store.key_of), secrets.token_urlsafe(16)
        state = LabellingState(store, learner)
        config = uvicorn.Config(
            make_app(state, learner, token), log_config=None, access_log=False, lifespan="off"
        )
        logging.getLogger("uvicorn.error").setLevel(logging.WARNING)
        in_background(partial(uvicorn.Server(config).run, [listening]))
        in_background(partial(_repeat, learner.assess))
        address = f"http://127.0.0.1:{listening.getsockname()[1]}/{token}/"
        say(f"Label at {address}")
        say(f"Every answer goes into {job.table} at once. Ctrl-C stops.")
        if open_browser:
            in_background(partial(webbrowser.open, address))  # some browsers return only when they are closed
        with suppress(KeyboardInterrupt):
            _repeat(Watcher(store, learner, state.leased).step)
        store.lock.acquire()  # and keep it, so that no answer comes after the last write
        store.sync()
        if store.trouble:
            raise LabelwarpError(
                f"{store.trouble} It lacks the answers for {counted(store.unwritten, 'photo')}. They are "
                f"safe in {store.journal.path}, which labelwarp fit and labelwarp label read with it."
            )
        say(f"The labels are in {job.table}. This reads them: {job.fit_command}")


def listener(port: int | None, job: Job) -> socket.socket:
    """By default a table gets the same port each time, since a browser keeps unsaved answers by port."""
    for choice in [_PORTS[int(job.id, 16) % len(_PORTS)], 0] if port is None else [port]:
        with suppress(OSError):
            listening = socket.create_server(("127.0.0.1", choice))
            listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listening
    raise LabelwarpError(f"Port {port} is taken, or not open to you. Give another --port, or none.")


def _is_new(said: set[str], record: logging.LogRecord) -> bool:
    is_new = record.getMessage() not in said
    said.add(record.getMessage())
    return is_new


def _repeat(step: Callable[[], None]) -> None:
    while True:
        step()
        time.sleep(_PAUSE)
