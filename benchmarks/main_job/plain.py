"""The loop that a user would write with transformers: batches, in float32."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labelwarp.encoders.catalogue import find_encoders

_BATCH = 16


def plain_features(files: Sequence[Path]) -> np.ndarray:
    """Each photo is decoded and squeezed once, for both encoders."""
    import torch
    from PIL import Image, ImageOps
    from transformers import AutoImageProcessor, AutoModel

    towers = []
    for encoder in find_encoders(None):
        model = AutoModel.from_pretrained(encoder.folder).eval()
        towers.append(
            (AutoImageProcessor.from_pretrained(encoder.folder), getattr(model, "vision_model", model))
        )
    rows = []
    with torch.inference_mode():
        for start in range(0, len(files), _BATCH):
            images = [
                ImageOps.exif_transpose(Image.open(file)).convert("RGB").resize((224, 224))
                for file in files[start : start + _BATCH]
            ]
            inputs = (
                (tower, prepare(images, do_resize=False, return_tensors="pt")) for prepare, tower in towers
            )
            blocks = [tower(**pixels).pooler_output for tower, pixels in inputs]
            rows.append(torch.cat([torch.nn.functional.normalize(block) for block in blocks], 1))
    return torch.cat(rows).numpy()
