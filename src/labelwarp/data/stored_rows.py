"""The stored form of a task's split."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from labelwarp.errors import LabelwarpError, require_known_version
from labelwarp.files import atomic_path

FORMAT_VERSION = 1


@dataclass(frozen=True)
class StoredRows:
    """Every field of a subclass is an array."""

    def save(self, path: Path) -> None:
        with atomic_path(path) as partial:
            partial.write_bytes(save(asdict(self), {"format_version": str(FORMAT_VERSION)}))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safe_open(path, "numpy") as stored:
                require_known_version(int(stored.metadata()["format_version"]), FORMAT_VERSION, str(path))
                return cls(**{name: stored.get_tensor(name) for name in stored.keys()})  # noqa: SIM118
        except (SafetensorError, TypeError):
            raise LabelwarpError(f"{path} is damaged, or another task's. Run `dvc repro`.") from None


def rows_by_class(labels: np.ndarray, rows: np.ndarray) -> dict[int, np.ndarray]:
    """Group `rows` by label, keeping their order within each class."""
    ordered = rows[np.argsort(labels[rows], kind="stable")]
    classes, starts = np.unique(labels[ordered], return_index=True)
    return dict(zip(classes.tolist(), np.split(ordered, starts[1:]), strict=False))


def joined(groups: Iterable[np.ndarray]) -> np.ndarray:
    return np.sort(np.concatenate([np.empty(0, np.int64), *groups]))


def spread(rows: np.ndarray, count: int) -> np.ndarray:
    """`count` evenly spaced rows. Rows are sorted by class, so they cover the classes."""
    return rows[np.linspace(0, len(rows) - 1, count, dtype=int)]
