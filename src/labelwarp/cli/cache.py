"""`labelwarp embed` and `labelwarp cache`: filling, showing and clearing the feature cache."""

import zipfile
from pathlib import Path
from typing import Annotated

import typer

from labelwarp.cli.reading import Choices, chooses, print_line
from labelwarp.errors import LabelwarpError, counted
from labelwarp.keywords import pick

app = typer.Typer(
    help="Show or clear the feature cache. LABELWARP_CACHE moves it.", invoke_without_command=True
)

_WHOLE_THINGS = {"graph": "ONNX graph", "weights": "weights", "check": "passed check"}


@chooses("encoders", "device", "precision")
def embed(
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER", help="Folders are searched at any depth.")
    ],
    choices: Choices,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE.npz", help="Also write the arrays `paths` and `features`."
        ),
    ] = None,
) -> None:
    """Put images' features into the cache, so that a later fit need not wait for them.

    Under torchrun, each process takes a share of them.
    """
    import numpy as np

    from labelwarp.encoders.catalogue import find_encoders
    from labelwarp.encoders.compute import Compute
    from labelwarp.encoders.features import embed_images
    from labelwarp.encoders.ranks import embed_share
    from labelwarp.files import atomic_path
    from labelwarp.readers.find import find_images

    if output is not None:
        _require_place(output)
    compute, files = pick(Compute, choices), find_images(images)
    found = find_encoders(choices.get("encoders"))
    share = embed_share(files, found, compute, wait=output is not None)
    if output is not None and share.leads:
        with atomic_path(output) as partial:
            np.savez(
                partial, paths=np.array(files, str), features=embed_images(files, found, compute).features
            )
    print(f"Embedded {counted(share.new, 'new image')} of {share.images:,}.")


def _require_place(output: Path) -> None:
    from labelwarp.model_file.saving import require_writable

    if output.suffix != ".npz":
        raise LabelwarpError(f"{output} would hold NumPy arrays. End its name in .npz.")
    if output.exists() and not _holds_features(output):
        raise LabelwarpError(
            f"{output} exists and holds something else, so it is left alone. Give another name."
        )
    require_writable(output)


def _holds_features(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return archive.namelist() == ["paths.npy", "features.npy"]


@app.callback()
def by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        show()


@app.command()
def show() -> None:
    """List what the cache holds."""
    from labelwarp.encoders.cache import cache_folder, cache_statistics

    found = sorted(cache_statistics(), key=lambda each: f"{each.recipe['holds']} {each.recipe['encoder']}")
    print_line(f"{cache_folder()}: {sum(each.size for each in found) / 1e6:,.1f} MB")
    for recipe, entries, size in found:
        holds = _WHOLE_THINGS.get(str(recipe["holds"]), f"{entries:,} {recipe['holds']}")
        source = f" in {recipe['precision']}: {recipe['encoder']}" if "precision" in recipe else " of files"
        print_line(f"{size / 1e6:>9,.1f} MB  {holds}{source}")


@app.command()
def clear() -> None:
    """Delete all cached features. Models and photos are not touched."""
    from labelwarp.encoders.cache import cache_folder, clear_cache

    clear_cache()
    print_line(f"Cleared {cache_folder()}.")
