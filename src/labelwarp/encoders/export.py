"""The last step of the main job: the encoders and the fitted head as one ONNX file, checked."""

import numpy as np
import onnxruntime

from labelwarp.encoders.dataset import Embedded
from labelwarp.encoders.graph import encoder_graph, graph_shelf
from labelwarp.errors import LabelwarpError
from labelwarp.files import write_bytes
from labelwarp.fitting.assessment import Assessment
from labelwarp.fitting.choice import Fitted
from labelwarp.fitting.vectors import row_dots, unit
from labelwarp.images.digest import fingerprint
from labelwarp.model_file.checksum import sealed
from labelwarp.model_file.classifier import Classifier
from labelwarp.model_file.graph import Model, attach
from labelwarp.model_file.metadata import properties_of
from labelwarp.model_file.parity import check_head
from labelwarp.rows import spread

_HEAD_ROWS, _WHOLE_ROWS = 256, 4
_LEAST_COSINE = 0.99  # between the file's features and the cached ones, which may be from bfloat16


def export_classifier(
    embedded: Embedded,
    fitted: Fitted,
    assessment: Assessment,
    report: str | None = None,
    device: str = "auto",
) -> Classifier:
    """ONNX Runtime may lack the `device` that embedded the images, so only `cpu` binds it."""
    evidence, estimate = embedded.evidence, assessment.estimate
    about = {
        "warp": fitted.settings.warp,
        "estimate": estimate and estimate._asdict(),
        "gains": {name: gain and gain.points for name, gain in assessment.gains.items()},
        "max_error": assessment.max_error,
        "precision": embedded.precision,
        "fitted_on": " ".join(
            sorted(fingerprint(embedded.digests[row]) for row in np.flatnonzero(evidence.labelled))
        ),
    }
    model = Model(
        fitted.head,
        assessment.rule,
        evidence.classes.taxonomy,
        evidence.classes.nodes,
        embedded.scales,
        about,
    )
    everything = np.arange(len(evidence.features))
    check_head(
        model, (evidence.features[spread(everything, _HEAD_ROWS)] / embedded.scales).astype(np.float32)
    )
    graph = attach(encoder_graph(embedded.encoders, embedded.preprocessing), model)
    device = "cpu" if device == "cpu" else "auto"
    classifier = Classifier(sealed(graph), "The fitted model", device, report, properties_of(graph))
    # Opening the whole file takes seconds, and what it would show does not change from fit to fit.
    checked = (
        graph_shelf(embedded.encoders).folder / f"checked-{embedded.precision}-{onnxruntime.__version__}"
    )
    if not checked.exists():
        _check_encoders(classifier, embedded)
        write_bytes(checked, b"")
    return classifier


def _check_encoders(classifier: Classifier, embedded: Embedded) -> None:
    evidence = embedded.evidence
    rows = spread(np.arange(len(evidence.features)), _WHOLE_ROWS)
    found = classifier.features([embedded.dataset.images[row] for row in rows]) * embedded.scales
    if not (cosine := row_dots(unit(found), unit(evidence.features[rows])).min()) >= _LEAST_COSINE:
        raise LabelwarpError(
            f"ONNX Runtime's features differ from those that were fitted on (their cosine is {cosine:.3f}). "
            "No model was written. Use the precision float32, or run `labelwarp cache clear`."
        )
