"""Checked downloads that retry, resume and can be shared by several processes."""

import hashlib
import logging
import time
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import requests
import urllib3
from tqdm import tqdm

from labelwarp.errors import LabelwarpError
from labelwarp.locks import exclusive

__all__ = ["RemoteFile", "fetch"]

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30.0
RETRY_PAUSES_SECONDS = (0.5, 2.0, 5.0)
_TEMPORARY_STATUSES = {408, 429, 500, 502, 503, 504}


@dataclass(frozen=True)
class RemoteFile:
    """An address, and what is known of the file behind it. `size` is in bytes."""

    url: str
    sha256: str | None = None
    md5: str | None = None
    size: int | None = None

    @property
    def name(self) -> str:
        return PurePosixPath(urlsplit(self.url).path).name

    @property
    def checksums(self) -> dict[str, str]:
        known = {"sha256": self.sha256, "md5": self.md5}
        return {algorithm: digest.lower() for algorithm, digest in known.items() if digest}


class _Failure(Exception):
    """A download went wrong in a way that another attempt would repeat."""


class _TemporaryFailure(_Failure):
    """Another attempt may succeed."""


def fetch(remote: RemoteFile, folder: Path) -> Path:
    """The verified file in `folder`, downloaded unless it is already there."""
    target = folder / remote.name
    with exclusive(folder / f".{remote.name}.lock", f"downloading {remote.name}"):
        if target.exists():
            fault = _mismatch(target, remote)
            if fault is None:
                return target
            log.warning("%s is not the expected file: %s. Downloading it again.", target, fault)
            target.unlink()
        try:
            _Download(remote, folder / f".{remote.name}.partial").finish().replace(target)
        except _Failure as failure:
            expected = "".join(f"\nIts {name} is {digest}." for name, digest in remote.checksums.items())
            raise LabelwarpError(
                f"Could not download {remote.url}: {failure}.\n"
                f"Try again, or get the file another way and save it as {target.absolute()}{expected}"
            ) from None
    return target


def _mismatch(path: Path, remote: RemoteFile) -> str | None:
    size = path.stat().st_size
    if remote.size is not None and size != remote.size:
        return f"it has {size:,} bytes, not {remote.size:,}"
    for algorithm, expected in remote.checksums.items():
        with path.open("rb") as file:
            found = hashlib.file_digest(file, hashlib.new(algorithm, usedforsecurity=False).copy).hexdigest()
        if found != expected:
            return f"its {algorithm} is {found}"
    return None


@dataclass
class _Download:
    remote: RemoteFile
    partial: Path
    resumable: bool = True

    def finish(self) -> Path:
        """Fill and verify `partial`. After a failure it remains only if a later run can continue it."""
        pauses = iter(RETRY_PAUSES_SECONDS)
        furthest = self._received()
        while True:
            try:
                self._attempt()
                return self.partial
            except _TemporaryFailure as failure:
                if not self.resumable:
                    self.partial.unlink(missing_ok=True)
                if self._received() > furthest:  # A poor connection that makes progress is not given up.
                    furthest, pauses = self._received(), iter(RETRY_PAUSES_SECONDS)
                pause = next(pauses, None)
                if pause is None:
                    raise
                log.info("Retrying %s: %s.", self.remote.name, failure)
                time.sleep(pause)
            except _Failure:
                self.partial.unlink(missing_ok=True)
                raise

    def _received(self) -> int:
        return self.partial.stat().st_size if self.partial.exists() else 0

    def _attempt(self) -> None:
        # Only a checksum can show that two pieces belong to the same file.
        start = self._received() if self.remote.checksums else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        try:
            with requests.get(
                self.remote.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS
            ) as reply:
                if not (start and reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
                    self._save(reply, start)
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise _TemporaryFailure(f"the server was silent for {TIMEOUT_SECONDS:g} seconds") from None
        except requests.exceptions.SSLError as error:
            raise _TemporaryFailure(f"no secure connection could be made ({error})") from None
        except requests.ConnectionError:
            raise _TemporaryFailure("the server could not be reached") from None
        except urllib3.exceptions.HTTPError:
            raise _TemporaryFailure("the connection was cut") from None
        except requests.RequestException as error:
            raise _Failure(str(error).rstrip(".")) from None

        if self._received() < (self.remote.size or 0) and self._received() > start:
            raise _TemporaryFailure(f"only {self._received():,} of {self.remote.size:,} bytes arrived")
        if fault := _mismatch(self.partial, self.remote):
            self.partial.unlink()
            # After resuming, the fault may lie in the earlier piece.
            raise (_TemporaryFailure if start else _Failure)(f"the server sent another file ({fault})")

    def _save(self, reply: requests.Response, start: int) -> None:
        if not reply.ok:
            kind = _TemporaryFailure if reply.status_code in _TEMPORARY_STATUSES else _Failure
            raise kind(f"the server answered {reply.status_code} {reply.reason}")
        continued = reply.status_code == HTTPStatus.PARTIAL_CONTENT
        self.resumable = bool(self.remote.checksums) and (
            continued or reply.headers.get("Accept-Ranges") == "bytes"
        )
        start = start if continued else 0
        length = reply.headers.get("Content-Length", "")
        total = self.remote.size or (start + int(length) if length.isdecimal() else None)
        with (
            self.partial.open("ab" if start else "wb") as file,
            tqdm(
                desc=self.remote.name, initial=start, total=total, unit="B", unit_scale=True, delay=1
            ) as progress,
        ):
            # Undecoded, because some servers announce a .tar.gz file as a compressed transfer.
            for chunk in reply.raw.stream(1 << 16, decode_content=False):
                if file.tell() == 0 and chunk.lstrip().lower().startswith((b"<!doctype html", b"<html")):
                    raise _Failure("the server sent a web page instead of the file")
                file.write(chunk)
                progress.update(len(chunk))
                if self.remote.size is not None and file.tell() > self.remote.size:
                    raise _Failure(f"the server sent more than the expected {self.remote.size:,} bytes")
