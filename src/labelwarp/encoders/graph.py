"""The encoders as one ONNX graph. Tracing them is slow, so the cache keeps the result."""

import logging
import zlib
from collections.abc import Sequence
from importlib.metadata import version

import onnx

from labelwarp.encoders.cache import Shelf
from labelwarp.encoders.catalogue import Encoder
from labelwarp.files import write_bytes
from labelwarp.images.decode import Preprocessing
from labelwarp.model_file.metadata import describe_encoder

log = logging.getLogger(__name__)


def encoder_graph(encoders: Sequence[Encoder], preprocessing: Preprocessing) -> onnx.ModelProto:
    """uint8 `images` (N, size, size, 3) -> float32 `features` (N, d), the encoders side by side."""
    model = onnx.load_model_from_string(_cached(graph_shelf(encoders), encoders, preprocessing.size))
    identities = [{"name": encoder.name, "revision": encoder.revision} for encoder in encoders]
    describe_encoder(model, preprocessing, encoders=identities)
    return model


def graph_shelf(encoders: Sequence[Encoder]) -> Shelf:
    recipe = {
        "holds": "graph",
        "encoder": " + ".join(encoder.origin for encoder in encoders),
        "revisions": [{"name": encoder.origin, "revision": encoder.revision} for encoder in encoders],
        "labelwarp": version("labelwarp"),
    }
    return Shelf(recipe, " + ".join(encoder.name for encoder in encoders))


def _cached(shelf: Shelf, encoders: Sequence[Encoder], size: int) -> bytes:
    """A file is named by its checksum, so a damaged one is passed over and written again."""
    for file in shelf.folder.glob("[!.]*.onnx"):
        if f"{zlib.crc32(content := file.read_bytes()):08x}" == file.stem:
            return content
    import torch

    from labelwarp.encoders.towers import SideBySide
    from labelwarp.model_file.tracing import trace

    log.info("Converting the encoders to ONNX, once.")
    example = torch.zeros(2, size, size, 3, dtype=torch.uint8)
    content = trace(SideBySide(encoders), example, "images", ["features"]).SerializeToString()
    write_bytes(shelf.prepared() / f"{zlib.crc32(content):08x}.onnx", content)
    return content
