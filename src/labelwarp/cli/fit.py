"""`labelwarp fit`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from labelwarp.cli.cache import Device, Encoders, Precision
from labelwarp.cli.reading import ImagesArgument, Knowledge, option, print_line, reads_images
from labelwarp.errors import LabelwarpError
from labelwarp.readers.options import ReadOptions

MaxError = Annotated[float | None, option("max_error")]
IgnoreNames = Annotated[bool, typer.Option("--ignore-names", help="Do not read the class names as text.")]


@reads_images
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
    max_error: MaxError = None,
    encoders: Encoders = None,
    warp: Annotated[str, option("warp")] = "auto",
    ignore_names: IgnoreNames = False,
    seed: Annotated[int, option("seed")] = 0,
    device: Device = "auto",
    precision: Precision = "auto",
    small: Annotated[bool, option("small", "--small")] = False,
    tune: Annotated[bool, option("tune", "--tune")] = False,
    normal: Annotated[str | None, option("normal")] = None,
    catch: Annotated[list[str] | None, option("catch")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Fit a classifier on photos and all that is known of their labels, and say how good it is."""
    from labelwarp.fit_options import FitOptions
    from labelwarp.main_job import run
    from labelwarp.model_file.saving import report_path, require_place
    from labelwarp.report.summary import summary, summary_lines

    require_place(output, with_report=True)
    choices = FitOptions(
        encoders,
        warp,
        max_error,
        not ignore_names,
        seed,
        device,
        precision,
        small,
        tune,
        normal,
        _shares(catch or ()),
    )
    classifier, findings = run(images, None, knowledge, options, choices)
    classifier.save(output)
    if as_json:
        print(json.dumps({"model": str(output), "report": str(report_path(output)), **summary(findings)}))
        return
    for line in (*summary_lines(findings), f"Wrote {output} and its report, {report_path(output)}."):
        print_line(line)


def _shares(pairs: Iterable[str]) -> dict[str, float]:
    try:
        return {
            name: float(share.removesuffix("%")) for name, share in (pair.rsplit("=", 1) for pair in pairs)
        }
    except ValueError:
        raise LabelwarpError("--catch takes NAME=PERCENT, as in --catch crack=90.") from None
