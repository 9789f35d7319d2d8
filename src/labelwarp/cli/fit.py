"""`labelwarp fit`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from labelwarp.cli.reading import Choices, ImagesArgument, Knowledge, chooses, print_line, reads_images
from labelwarp.readers.options import ReadOptions

OPTIONS = (
    "max_error",
    "encoders",
    "warp",
    "use_names",
    "seed",
    "precision",
    "small",
    "tune",
    "normal",
    "catch",
)


@reads_images
@chooses(*OPTIONS, "device")
def fit(
    images: ImagesArgument,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="MODEL.onnx", help="The report is written beside it, as MODEL.html."
        ),
    ],
    knowledge: Knowledge,
    options: ReadOptions,
    choices: Choices,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Fit a classifier on photos and all that is known of their labels, and say how good it is."""
    from labelwarp.fit_options import FitOptions
    from labelwarp.main_job import run
    from labelwarp.model_file.saving import report_path, require_place
    from labelwarp.report.summary import summary, summary_lines

    require_place(output, with_report=True)
    classifier, findings = run(images, None, knowledge, options, FitOptions(**choices))
    classifier.save(output)
    if as_json:
        print(json.dumps({"model": str(output), "report": str(report_path(output)), **summary(findings)}))
        return
    for line in (*summary_lines(findings), f"Wrote {output} and its report, {report_path(output)}."):
        print_line(line)
