"""The backbone's features of stored images, cached on disk when the backbone is frozen."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from labelwarp.errors import LabelwarpError
from labelwarp.progress import progress_bar
from labelwarp.research.data.cache import code_digest
from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.training.weights import Weights, digest

_CHUNK_ROWS = 512
# Pixels in one batch: on a CPU few enough for the activations to stay in its cache.
_BATCH_PIXELS = {"cpu": 2**16, "cuda": 2**22}

log = logging.getLogger(__name__)

Embed = Callable[[np.ndarray], Tensor]
"""Rows (n,) -> features (n, dim), in evaluation mode and without gradients."""


def embed(backbone: Backbone, store: ImageStore, rows: np.ndarray) -> Tensor:
    pixels = _BATCH_PIXELS.get(store.device.type, _BATCH_PIXELS["cpu"])
    batch = max(16, pixels // backbone.input_size**2)
    was_training = backbone.training
    backbone.eval()
    with torch.no_grad():
        features = torch.cat(
            [backbone(store[rows[start : start + batch]]) for start in range(0, len(rows), batch)]
        )
    backbone.train(was_training)
    return features


class FeatureCache:
    """A frozen backbone's features, stored in chunks on first use. A killed run keeps the finished ones.

    A chunk never spans two of `groups`, so asking for training rows does not touch test images.
    """

    def __init__(
        self, backbone: Backbone, store: ImageStore, groups: Sequence[np.ndarray], folder: Path
    ) -> None:
        self._backbone, self._store = backbone, store
        code = code_digest("research/networks/backbone.py", "encoders/towers.py")
        network = f"{code} {digest(backbone.state_dict())} {backbone.input_size} {backbone.mirror}"
        key = f"{store.images.fingerprint} {network} {store.device.type}"
        self._folder = folder / hashlib.sha256(key.encode()).hexdigest()[:16]
        self._chunks = [
            rows[start : start + _CHUNK_ROWS] for rows in groups for start in range(0, len(rows), _CHUNK_ROWS)
        ]
        rows = np.concatenate(self._chunks)
        self._slots = np.full(rows.max() + 1, -1)
        self._slots[rows] = np.arange(len(rows))
        self._chunk_of_slot = np.repeat(np.arange(len(self._chunks)), [len(chunk) for chunk in self._chunks])
        self._loaded = np.zeros(len(self._chunks), bool)
        self._table = torch.zeros(len(rows), backbone.dim, device=store.device)

    def __call__(self, rows: np.ndarray) -> Tensor:
        slots = self._slots[rows]
        needed = np.unique(self._chunk_of_slot[slots])
        missing = needed[~self._loaded[needed]]
        for index in progress_bar("Embedding", missing, unit="chunks", delay=2) if len(missing) else ():
            chunk = self._chunks[index]
            start = self._slots[chunk[0]]
            self._table[start : start + len(chunk)] = self._features(chunk)
            self._loaded[index] = True
        return self._table[to_device(slots, self._table.device)]

    def _features(self, chunk: np.ndarray) -> Tensor:
        path = self._folder / f"{hashlib.sha256(chunk.tobytes()).hexdigest()[:16]}.safetensors"
        if path.exists():
            try:
                return Weights.load(path).tensors["features"]
            except LabelwarpError:
                log.warning("The cached features %s are damaged, so they are computed again.", path)
        features = embed(self._backbone, self._store, chunk)
        Weights({"features": features}, {}).save(path)
        return features
