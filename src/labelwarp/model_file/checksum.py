"""The file's last metadata entry is a CRC-32 of all the bytes before it."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from labelwarp.errors import LabelwarpError

if TYPE_CHECKING:
    import onnx

KEY = "labelwarp.checksum"
_DIGITS = 8


def sealed(model: onnx.ModelProto) -> bytes:
    """Serialise the model with its checksum. Protobuf reads two messages as one, so the entry is appended."""
    for index in reversed(range(len(model.metadata_props))):
        if model.metadata_props[index].key == KEY:
            del model.metadata_props[index]
    content = model.SerializeToString()
    return content + _entry(content)


def require_intact(content: bytes, properties: Mapping[str, str], name: str) -> None:
    """Refuse a file that does not match its checksum. Files of version 1 have none."""
    length = len(_entry(b""))
    if KEY in properties and content[-length:] != _entry(memoryview(content)[:-length]):
        raise LabelwarpError(
            f"{name} is damaged: it does not match its checksum. Copy or export it again. "
            f"If you changed it on purpose, remove {KEY} from its metadata."
        )


def _entry(content: bytes | memoryview) -> bytes:
    """Field 14 of a ModelProto, encoded here so that prediction need not import onnx."""
    pair = b"\n%c%s\x12%c%08x" % (len(KEY), KEY.encode(), _DIGITS, zlib.crc32(content))
    return b"\x72%c%s" % (len(pair), pair)
