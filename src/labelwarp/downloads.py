"""Downloads that are checked against a checksum, and can be shared by several processes."""

import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from labelwarp.errors import LabelwarpError
from labelwarp.locks import exclusive

__all__ = ["RemoteFile", "fetch"]

TIMEOUT_SECONDS = 30.0
RETRIES = 2


@dataclass(frozen=True)
class RemoteFile:
    """An address, with the checksum that its publisher gives."""

    url: str
    sha256: str | None = None
    md5: str | None = None

    @property
    def name(self) -> str:
        return PurePosixPath(urlsplit(self.url).path).name

    @property
    def checksum(self) -> str:
        return f"sha256:{self.sha256}" if self.sha256 else f"md5:{self.md5}"


def fetch(remote: RemoteFile, folder: Path) -> Path:
    """The verified file in `folder`, downloaded unless it is already there."""
    import pooch  # slow to import, and seldom needed

    name = remote.name
    files = pooch.Pooch(folder, "", {name: remote.checksum}, {name: remote.url}, retry_if_failed=RETRIES)
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(),
        chunk_size=1 << 16,
        timeout=TIMEOUT_SECONDS,
        headers={"User-Agent": "labelwarp", "Accept-Encoding": "identity"},
        # Some servers announce a .tar.gz file as a compressed transfer, which requests would unpack.
        hooks={"response": lambda reply, **_: reply.raw.headers.discard("Content-Encoding")},
    )
    try:
        with exclusive(folder / f".{name}.lock", f"downloading {name}"):
            return Path(files.fetch(name, downloader=downloader))
    except (OSError, ValueError) as error:
        raise LabelwarpError(
            f"Could not download {remote.url}: {_cause(error)}.\n"
            f"Try again, or get the file another way and save it as {(folder / name).absolute()}\n"
            f"Its checksum is {remote.checksum}."
        ) from None


def _cause(error: OSError | ValueError) -> str:
    import requests

    if isinstance(error, requests.HTTPError):
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.RequestException):
        return f"the connection failed ({type(error).__name__})"
    if isinstance(error, OSError):
        return f"it could not be written ({error.strerror})"
    return "the server sent something else, such as a web page"
