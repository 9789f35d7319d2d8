"""Reading other people's archives and pickles without extracting or running anything.

A download has passed its checksum before it comes here. A local copy has none, so its pickles may name only
what an array needs. One that was made to exhaust time or memory can still do so.
"""

import gzip
import io
import pickle
import re
import tarfile
from collections import OrderedDict
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from labelwarp.errors import LabelwarpError


def require_at_most(limit: int, file: Path) -> None:
    if file.stat().st_size > limit:
        raise LabelwarpError(f"{file} is over the limit of {limit:,} bytes. Use the official file.")


def decompressed(file: io.BufferedReader) -> io.BufferedIOBase:
    """Unzip a stream if its content is gzip. Browsers unpack a download and keep its name."""
    return gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file


def archive_members(archive: Path, names: Collection[str], limit: int) -> Iterator[tuple[str, bytes]]:
    """The name and content of a tar archive's files with these base names, within `limit` unpacked bytes."""
    try:
        with archive.open("rb") as file:
            stream = _LimitedReader(decompressed(file), limit)
            with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as tar:
                for member in tar:
                    # These differ for a sparse member, and tarfile skips to `offset` even past the end.
                    stream.require_room(max(member.offset_data + member.size, tar.offset))
                    name = PurePosixPath(member.name).name
                    wanted = name in names and member.isfile() and not member.issparse()
                    if wanted and (content := tar.extractfile(member)):
                        yield name, content.read()
            while stream.read(1 << 20):  # gzip compares its checksum only at the end.
                pass
    except LabelwarpError as error:
        raise LabelwarpError(f"{archive} {error}") from None
    except Exception as error:  # On a damaged header, tarfile raises more than its own errors.
        if isinstance(error, OSError) and not isinstance(error, gzip.BadGzipFile):
            raise
        raise LabelwarpError(f"{archive} is not a whole tar archive ({error}). Get a fresh copy.") from None


class _LimitedReader(io.RawIOBase):
    def __init__(self, stream: io.BufferedIOBase, limit: int) -> None:
        self._stream, self._limit = stream, limit

    def read(self, size: int = -1) -> bytes:
        block = self._stream.read(size)
        self.require_room(self._stream.tell())
        return block

    def require_room(self, end: int) -> None:
        if end > self._limit:
            raise LabelwarpError(
                f"unpacks to more than the limit of {self._limit:,} bytes. Use the official file."
            )


def unpickle_dict(file: IO[bytes], origin: object) -> dict[str, Any]:
    """A pickled dictionary of plain values. Read its arrays and lists of numbers with `integers`."""
    try:
        content = _Unpickler(file, encoding="bytes").load()
        return {text(key): value for key, value in content.items()}
    except Exception as error:  # Damaged pickles raise almost any type.
        reason = str(error) or type(error).__name__
        raise LabelwarpError(
            f"{origin} is not a pickle of plain data ({reason}). Get a fresh copy."
        ) from None


def text(value: object) -> str:
    """Decode a pickled string, which Python 2 wrote as bytes. Anything else raises ValueError."""
    if not isinstance(value, bytes | str):
        raise ValueError("a name is not a string")
    return value.decode("latin1") if isinstance(value, bytes) else value


def integers(value: object) -> NDArray[Any]:
    """An unpickled array or flat list as a NumPy array; ValueError if it holds anything but integers."""
    try:
        if isinstance(value, _Array):
            shape, dtype, fortran, content = value.state[-4:]
            if re.fullmatch("[<>=|][iu][1248]", code := dtype.byte_order + dtype.code):
                flat = np.frombuffer(content, np.dtype(code))
                return flat.reshape(shape, order="F" if fortran else "C")
        elif isinstance(value, list):
            return np.array([_integer(item) for item in value], np.int64)
    except (TypeError, AttributeError, LookupError, OverflowError):
        pass
    raise ValueError("expected an array of integers")


def _integer(item: object) -> int:
    number = integers(item).item() if isinstance(item, _Array) else item
    if not isinstance(number, int):
        raise TypeError
    return number


class _Dtype:
    def __init__(self, code: object, *_: object) -> None:
        self.code, self.byte_order = text(code), "|"

    def __setstate__(self, state: tuple[object, ...]) -> None:
        self.byte_order = text(state[1])


class _Array:
    """Records an array's description. NumPy's own constructors would accept raw object pointers."""

    def __init__(self, *state: Any) -> None:
        self.state = state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


class _Unpickler(pickle._Unpickler):
    """Loads only arrays. It is the Python class, since a bad memo index makes the C one fill gigabytes."""

    def find_class(self, module: str, name: str) -> Any:
        match module.replace("numpy._core", "numpy.core"), name:
            case ("numpy.core.multiarray", "_reconstruct") | ("numpy", "ndarray"):
                return _Array
            case "numpy.core.multiarray", "scalar":
                return lambda dtype, content: _Array((), dtype, False, content)
            case "numpy.core.numeric", "_frombuffer":
                return lambda content, dtype, shape, order: _Array(shape, dtype, order == "F", content)
            case "numpy", "dtype":
                return _Dtype
            case "_codecs", "encode":
                return lambda content, _: content.encode("latin1")
            case "collections", "OrderedDict":
                return OrderedDict
        raise pickle.UnpicklingError(f"it would call {module}.{name}")
