"""Finding WordNet's noun files: a local copy, or the official archive in the user's cache."""

import os
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from labelwarp.downloads import RemoteFile, fetch
from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.wordnet.nouns import Nouns

ARCHIVE = RemoteFile(
    "https://wordnetcode.princeton.edu/3.0/WordNet-3.0.tar.gz",
    sha256="640db279c949a88f61f851dd54ebbb22d003f8b90b85267042ef85a3781d3a52",
)
SYSTEM_COPY = Path("/usr/share/wordnet")
FILES = ("data.noun", "index.noun", "noun.exc")


def open_wordnet(location: Path | None = None) -> Nouns:
    """The nouns at `location`, else at $WNSEARCHDIR, else of the system's copy, else downloaded."""
    if location is not None:
        return _read(Path(location).expanduser(), f"{location}")
    if configured := os.environ.get("WNSEARCHDIR"):
        return _read(Path(configured).expanduser(), f"{configured} (from WNSEARCHDIR)")
    if (SYSTEM_COPY / FILES[0]).is_file():
        return _read(SYSTEM_COPY, f"{SYSTEM_COPY}")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "labelwarp"
    archive = fetch(ARCHIVE, cache)
    return _read(archive, f"{archive}")


def _read(location: Path, source: str) -> Nouns:
    remedy = f"Give WordNet's `dict` folder or its archive, {ARCHIVE.name}."
    try:
        found = _read_archive(location) if location.is_file() else _read_folder(location)
    except (tarfile.TarError, zlib.error, EOFError):
        raise LabelwarpError(f"{source} is not a readable tar archive. {remedy}") from None
    if missing := [name for name in FILES if name not in found]:
        raise LabelwarpError(f"{source} is not WordNet: there is no {listed(missing)}. {remedy}")
    data, index, plurals = (found[name].decode("utf-8", errors="replace") for name in FILES)
    return Nouns(data, index, plurals, source)


def _read_folder(folder: Path) -> dict[str, bytes]:
    folder = folder / "dict" if (folder / "dict").is_dir() else folder
    return {name: (folder / name).read_bytes() for name in FILES if (folder / name).is_file()}


def _read_archive(path: Path) -> dict[str, bytes]:
    found = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if name in FILES and member.isfile() and (file := archive.extractfile(member)):
                found[name] = file.read()
    return found
