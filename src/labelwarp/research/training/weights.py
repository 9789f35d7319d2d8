"""Tensors with a JSON description, stored as versioned safetensors."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor

from labelwarp.errors import LabelwarpError
from labelwarp.files import METADATA_KEY, read_tensors, write_bytes

FORMAT_VERSION = 2  # which may leave a frozen backbone out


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
        # One key, because safetensors writes several in a random order.
        # Not `save_file`, whose own temporary file would outlive a kill.
        write_bytes(path, save(tensors, {METADATA_KEY: json.dumps(metadata)}))

    @classmethod
    def load(cls, path: Path) -> "Weights":
        tensors, metadata = read_tensors(path, "pt", FORMAT_VERSION)
        description = metadata.get("description")
        checksums = metadata.get("description_crc32"), metadata.get("sha256")
        if description is None or checksums != (_crc32(description), digest(tensors)):
            raise LabelwarpError(f"{path} is damaged (its checksum differs). Delete it and rerun.")
        return cls(tensors, description)


def _crc32(description: object) -> int:
    return zlib.crc32(json.dumps(description).encode())
