"""Predicting from the features that `fit` or `embed` left in the cache. Nothing is added to it.

The file is cut at each encoder's features. What the head reads besides, such as patches, is still computed.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache
from itertools import compress, islice

import numpy as np

from labelwarp.encoders.cache import FORMAT_VERSION, Namespace
from labelwarp.images.decode import Damaged, Preprocessing, Source, decode_each, name_of, refuse_damaged
from labelwarp.images.digest import content_digest
from labelwarp.model_file.running import BATCH, ModelFile, Rows

_MOST_AT_ONCE = 4096  # images that are looked up together; the first ones are fewer, to answer soon
_FEATURES = re.compile("[0-9a-f]{8}/features")  # of one encoder, behind the prefix of its graph
_HEAD = "labelwarp."


def run_with_cache(
    file: ModelFile, images: Sequence[Source], outputs: Sequence[str], recipe: Preprocessing
) -> Iterator[Rows | Damaged]:
    """Yield what `file.run` yields, without encoding the images that the cache has."""
    namespaces, start = _namespaces(file, recipe), 0
    if not (namespaces and all(namespace.folder.exists() for namespace in namespaces)):
        yield from file.run(images, outputs, recipe)
        return
    cut = cache(lambda: _cut(file, outputs))
    while part := images[start : start + min(start + BATCH, _MOST_AT_ONCE)]:
        digests = [*map(content_digest, part)]
        known = [namespace.find(digests) for namespace in namespaces]
        held = [all(digest in each for each in known) for digest in digests]
        features = [[each[digest] for digest in compress(digests, held)] for each in known]
        quick = _run_cut(cut, [*compress(part, held)], features, outputs, recipe)
        whole = file.run([image for image, has in zip(part, held, strict=True) if not has], outputs, recipe)
        for at, has in enumerate(held, start):
            row = next(quick if has else whole)
            yield replace(row, path=name_of(images[at], at)) if isinstance(row, Damaged) else row
        start += len(part)


def _namespaces(file: ModelFile, recipe: Preprocessing) -> list[Namespace]:
    """Name the place of each encoder's features. There are none unless they are what the file would give."""
    about = file.description
    if not file.is_unchanged or about.get("features_version") != FORMAT_VERSION:
        return []
    shared = {"holds": "images", "precision": about["precision"], "preprocessing": asdict(recipe)}
    return [
        Namespace(shared | {"encoder": each.get("origin"), "revision": each["revision"]}, "")
        for each in about["encoders"]
    ]


def _cut(file: ModelFile, outputs: Sequence[str]) -> ModelFile:
    """Make each encoder's features an input, and drop the nodes that only they needed."""
    import onnx

    model = onnx.load_model_from_string(file.content)
    graph, needed = model.graph, set(outputs)
    given = [name for node in graph.node for name in node.output if _FEATURES.fullmatch(name)]
    for at, node in reversed([*enumerate(graph.node)]):
        if node.name.startswith(_HEAD) or needed.intersection(node.output).difference(given):
            needed.update(node.input)
        else:
            del graph.node[at]
    for entries in (graph.initializer, graph.input, graph.output):
        for at, entry in reversed([*enumerate(entries)]):
            if not (entry.name in needed or entry.name.startswith(_HEAD)):
                del entries[at]
    del graph.value_info[:]
    graph.input.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", None]) for name in given
    )
    return ModelFile(model.SerializeToString(), file.name, file.device, file.properties)


def _run_cut(
    open_cut: Callable[[], ModelFile],
    images: Sequence[Source],
    features: Sequence[Sequence[np.ndarray]],
    outputs: Sequence[str],
    recipe: Preprocessing,
) -> Iterator[Rows]:
    """Run the cut file on each encoder's `features`, and on the images too if it still reads them."""
    cut = open_cut()  # only when the first row is asked for
    names, decoded = [each.name for each in cut.session.get_inputs()], decode_each(images, recipe)
    for start in range(0, len(images), BATCH):
        inputs = [refuse_damaged(islice(decoded, BATCH))] if "images" in names else []
        inputs += [list(rows[start : start + BATCH]) for rows in features]
        yield from zip(
            *cut.outputs(dict(zip(names, map(np.stack, inputs), strict=True)), outputs), strict=True
        )
