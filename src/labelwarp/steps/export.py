"""The last step of the main job: the encoders and the fitted head as one ONNX file, checked."""

from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version

import numpy as np
import onnxruntime

from labelwarp.encoders.cache import Namespace
from labelwarp.encoders.graph import encoder_graph
from labelwarp.encoders.patches import STEP
from labelwarp.errors import LabelwarpError
from labelwarp.heads.data import IGNORED
from labelwarp.images.digest import fingerprint
from labelwarp.model_file.checksum import sealed
from labelwarp.model_file.classifier import Classifier
from labelwarp.model_file.graph import Model, add_patches, attach, check_head
from labelwarp.model_file.metadata import properties_of
from labelwarp.rows import row_dots, spread, unit
from labelwarp.steps.embedding import Embedded
from labelwarp.validation.assessment import Assessment
from labelwarp.validation.selection import Fitted
from labelwarp.validation.shares import confusion_of

_HEAD_ROWS, _WHOLE_ROWS = 256, 2
_LEAST_COSINE = 0.97  # between the file's features and the cached ones, whose precision may differ


def export_classifier(
    embedded: Embedded,
    fitted: Fitted,
    assessment: Assessment,
    report: str | None = None,
    device: str = "auto",
    file_precision: str | None = None,
) -> Classifier:
    """Build the model file and check it. ONNX Runtime may lack the embedding's `device`: only `cpu` binds."""
    data, estimate = fitted.given, assessment.estimate
    scales = np.pad(embedded.scales, (0, data.features.shape[1] - len(embedded.scales)), constant_values=1)
    compute = embedded.passes.compute
    file_precision = file_precision or compute.of_file
    about = {
        "head": fitted.estimator.name,
        "warp": fitted.warp,
        "estimate": estimate and estimate._asdict(),
        "gains": {name: gain and gain.points for name, gain in assessment.gains.items()},
        "max_error": assessment.max_error,
        "precision": compute.of_images,
        "fitted_on": " ".join(
            sorted(fingerprint(embedded.digests[row]) for row in np.flatnonzero(data.labelled))
        ),
    }
    model = Model(
        fitted.head,
        assessment.rule,
        data.classes.taxonomy,
        data.classes.nodes,
        scales,
        about,
        confusion_of(fitted, assessment.rule),
    )
    unscaled = (
        data.features[spread(np.flatnonzero((data.labels != IGNORED) | embedded.tested), _HEAD_ROWS)] / scales
    )
    check_head(model, unscaled.astype(np.float32))
    graph = encoder_graph(embedded.encoders, embedded.preprocessing, file_precision)
    if embedded.details or embedded.normality:
        side = round(embedded.passes.stacked("patches", np.flatnonzero(data.labelled)[:1]).shape[1] ** 0.5)
        salience, bank = (
            embedded.details and embedded.details.salience,
            embedded.normality and embedded.normality.bank,
        )
        add_patches(graph, salience, bank, STEP, side)
    attach(graph, model)
    device = "cpu" if device == "cpu" else "auto"
    classifier = Classifier(sealed(graph), "The fitted model", device, report, properties_of(graph))
    _check_encoders(classifier, embedded, file_precision)
    return classifier


def _check_encoders(classifier: Classifier, embedded: Embedded, file_precision: str) -> None:
    """Refuse a file whose encoders do not give the cached features. The cache remembers a pass."""
    data, encoders = embedded.data, embedded.encoders
    recipe = {
        "holds": "check",
        "revision": "+".join(encoder.revision for encoder in encoders),
        "precision": f"{embedded.passes.compute.of_images} and {file_precision}",
        "preprocessing": asdict(embedded.preprocessing),
        "versions": [version("labelwarp"), onnxruntime.__version__],
    }
    if (passed := Namespace(recipe, ", ".join(encoder.name for encoder in encoders))).folder.exists():
        return
    rows = spread(np.arange(len(data.features)), _WHOLE_ROWS)
    found = classifier.features([embedded.dataset.images[row] for row in rows])
    expected = (data.features[rows] / embedded.scales)[:, : found.shape[1]]
    if not (cosine := row_dots(unit(found), unit(expected)).min()) >= _LEAST_COSINE:
        raise LabelwarpError(
            f"ONNX Runtime's features differ from those that were fitted on (their cosine is {cosine:.3f}). "
            "No model was written. Use the precision float32, or run `labelwarp cache clear`."
        )
    with suppress(OSError):  # a cache that is only read still serves
        passed.prepared()
