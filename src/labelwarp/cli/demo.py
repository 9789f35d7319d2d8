"""`labelwarp demo`."""

from pathlib import Path
from typing import Annotated

import typer

from labelwarp.cli.reading import print_line


def demo(
    model: Annotated[Path, typer.Option(metavar="FILE.onnx", help="A classifier.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder, or an earlier demo's.")
    ],
    runtime: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Copy onnxruntime-web from here, so that the page works offline."
        ),
    ] = None,
) -> None:
    """Write a static page that runs a model in a browser."""
    from labelwarp.demo.page import write_demo

    print_line(f"Wrote {write_demo(model, output, runtime)}.")
    if runtime is None:
        print_line("It loads onnxruntime-web from cdn.jsdelivr.net. --runtime gives it a copy of its own.")
    print_line("To see it, run this in that folder: python -m http.server --bind 127.0.0.1")
