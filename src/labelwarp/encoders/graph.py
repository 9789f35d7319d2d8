"""The encoders as ONNX graphs. Tracing one is slow, so the cache keeps the result."""

import logging
import zlib
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

import onnx
import onnx.compose
from onnx import TensorProto, helper

from labelwarp.encoders.cache import Namespace
from labelwarp.encoders.catalogue import Encoder, require_exportable
from labelwarp.encoders.patches import PATCHES
from labelwarp.files import write_bytes
from labelwarp.images.decode import Preprocessing
from labelwarp.locks import exclusive
from labelwarp.model_file.metadata import describe_encoder
from labelwarp.model_file.quantising import quantise

log = logging.getLogger(__name__)


def encoder_graph(
    encoders: Sequence[Encoder], preprocessing: Preprocessing, precision: str
) -> onnx.ModelProto:
    """uint8 `images` (N, size, size, 3) -> float32 `features` (N, d), the encoders side by side.

    If an encoder has patches, inner tensors with the names `PATCHES` hold them.
    """
    require_exportable(encoders, precision)
    model = onnx.ModelProto()
    for encoder in encoders:
        model.MergeFromString(tower_graph(encoder, preprocessing.size, precision))
    graph = model.graph
    vectors = [output for output in graph.output if output.name.endswith("features")]
    blocks = [output.name for output in vectors]
    width = sum(output.type.tensor_type.shape.dim[1].dim_value for output in vectors)
    for name in PATCHES:
        if found := [output.name for output in graph.output if output.name.endswith(f"/{name}")]:
            graph.node.append(helper.make_node("Identity", found[:1], [name], name))
    del graph.input[1:], graph.output[:], model.opset_import[1:]
    graph.node.append(helper.make_node("Concat", blocks, ["features"], "side_by_side", axis=1))
    graph.output.append(helper.make_tensor_value_info("features", TensorProto.FLOAT, ["N", width]))
    identities = [{"name": each.name, "origin": each.origin, "revision": each.revision} for each in encoders]
    describe_encoder(model, preprocessing, encoders=identities, precision=precision)
    return model


def tower_graph(encoder: Encoder, size: int, precision: str) -> bytes:
    """Convert one encoder to ONNX, or take that from the cache. Only `images` recurs in another's graph."""
    identity = {"encoder": encoder.origin, "revision": encoder.revision, "precision": precision}
    form = {"size": size, "patch_block": encoder.patch_block and [encoder.patch_block, "last"]}
    namespace = Namespace(
        {"holds": "graph", **identity, **form, "labelwarp": version("labelwarp")}, encoder.name
    )
    if content := _stored(namespace):
        return content
    require_exportable([encoder], precision)
    with exclusive(namespace.prepared() / ".lock", f"converting {encoder.name} to ONNX"):
        if not (content := _stored(namespace)):
            log.info("Converting %s to ONNX, which runs faster. This is done once.", encoder.name)
            content = _converted(
                encoder, size, precision, f"{namespace.folder.name[:8]}/"
            ).SerializeToString()
            with suppress(FileNotFoundError):  # the cache was cleared meanwhile
                write_bytes(namespace.folder / f"{zlib.crc32(content):08x}.onnx", content)
    return content


def _stored(namespace: Namespace) -> bytes | None:
    """Read the cached graph. A file is named by its checksum, so a damaged one is passed over."""
    for file in namespace.folder.glob("[!.]*.onnx"):
        if f"{zlib.crc32(content := file.read_bytes()):08x}" == file.stem:
            return content
    return None


def _converted(encoder: Encoder, size: int, precision: str, prefix: str) -> onnx.ModelProto:
    from labelwarp.encoders.towers import traced_tower

    model = traced_tower(encoder, size)
    if precision == "int8":
        quantise(model)
    graph = onnx.compose.add_prefix(model, prefix, inplace=True).graph
    graph.node.insert(0, helper.make_node("Identity", ["images"], [graph.input[0].name], f"{prefix}input"))
    graph.input[0].name = "images"
    return model
