"""Tensors with a JSON description, stored as versioned safetensors."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from labelwarp.errors import LabelwarpError, require_known_version
from labelwarp.files import write_bytes

FORMAT_VERSION = 2  # which may leave a frozen backbone out
# One key, because safetensors writes several in a random order.
_KEY = "labelwarp"


def snapshot(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copy tensors to the host, in the layout that safetensors needs."""
    return {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def digest(tensors: Mapping[str, Tensor]) -> str:
    hashed = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        hashed.update(name.encode())
        hashed.update(tensor.detach().cpu().numpy().tobytes())
    return hashed.hexdigest()


@dataclass(frozen=True)
class Weights:
    tensors: Mapping[str, Tensor]
    description: dict[str, Any]

    def save(self, path: Path) -> None:
        tensors = snapshot(self.tensors)
        metadata = {
            "format_version": FORMAT_VERSION,
            "sha256": digest(tensors),
            "description": self.description,
            "description_crc32": _crc32(self.description),
        }
        # Not `save_file`, whose own temporary file would outlive a kill.
        write_bytes(path, save(tensors, {_KEY: json.dumps(metadata)}))

    @classmethod
    def load(cls, path: Path) -> "Weights":
        try:
            with safe_open(path, "pt") as stored:
                metadata = json.loads((stored.metadata() or {}).get(_KEY, "{}"))
                tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        except (SafetensorError, ValueError) as error:
            raise LabelwarpError(f"{path} is damaged ({error}). Delete it and rerun.") from None
        require_known_version(metadata.get("format_version"), FORMAT_VERSION, str(path))
        description = metadata.get("description")
        checksums = metadata.get("description_crc32"), metadata.get("sha256")
        if description is None or checksums != (_crc32(description), digest(tensors)):
            raise LabelwarpError(f"{path} is damaged (its checksum differs). Delete it and rerun.")
        return cls(tensors, description)


def _crc32(description: object) -> int:
    return zlib.crc32(json.dumps(description).encode())
