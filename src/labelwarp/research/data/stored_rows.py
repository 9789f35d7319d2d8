"""The stored form of a task's split."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from labelwarp.errors import LabelwarpError, require_known_version
from labelwarp.files import write_bytes

FORMAT_VERSION = 1


@dataclass(frozen=True)
class StoredRows(ABC):
    """A split that can be saved and loaded. Every field of a subclass is an array."""

    validation: np.ndarray
    test: np.ndarray

    @abstractmethod
    def disjoint_groups(self) -> list[np.ndarray]:
        """Group all rows, keeping those that are only reported apart from those that training reads."""

    def save(self, path: Path) -> None:
        write_bytes(path, save(asdict(self), {"format_version": str(FORMAT_VERSION)}))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safe_open(path, "numpy") as stored:
                require_known_version(int(stored.metadata()["format_version"]), FORMAT_VERSION, str(path))
                return cls(**{name: stored.get_tensor(name) for name in stored.keys()})  # noqa: SIM118
        except (SafetensorError, TypeError, KeyError):
            raise LabelwarpError(f"{path} is damaged, or another task's. Run `dvc repro`.") from None
