"""The commands that make a project, run its studies and publish its results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from labelwarp.errors import LabelwarpError


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    images: Annotated[Path | None, Option(help="Class folders, or a CSV of path and label.")] = None,
    taxonomy: Annotated[Path | None, Option(help="The classes' taxonomy, in any supported form.")] = None,
    backbone: Annotated[str | None, Option(help="Chosen from the images unless given.")] = None,
    format: Annotated[str | None, Option(help="The taxonomy's form, if it cannot be detected.")] = None,
    direction: Annotated[
        str | None, Option(help="An edge list's direction, if it cannot be detected.")
    ] = None,
    names: Annotated[Path | None, Option(help="A file that names the taxonomy's ids.")] = None,
    aliases: Annotated[Path | None, Option(help="A file of other names for the taxonomy's nodes.")] = None,
) -> None:
    """Make a ready project, with Git and DVC."""
    from labelwarp.project.scaffold import create_project
    from labelwarp.research.settings import TaxonomySettings

    settings = None
    if taxonomy is not None:
        file = taxonomy / "imp.txt" if taxonomy.is_dir() else taxonomy
        if not file.is_file():
            raise LabelwarpError(f"There is no file {file}. Give --taxonomy a taxonomy file.")
        if images is None:
            raise LabelwarpError("--taxonomy describes your own classes, so it needs --images.")
        side_files = [str(path) if path else None for path in (names, aliases)]
        settings = TaxonomySettings(str(file), None, format, direction, side_files[0], side_files[1])
    elif format or direction or names or aliases:
        raise LabelwarpError("--format, --direction, --names and --aliases need --taxonomy.")
    params = create_project(folder, images, settings, backbone)
    echo(f"Made a project in {folder}" + (", with these settings in params.yaml:" if params else "."))
    for key, value in params.items():
        echo(f"  {key}: {value}")
    echo("Next, in that folder: dvc repro")


def study(
    file: Annotated[Path, Argument(help="A YAML file of settings, arms, a grid and seeds.")],
    overrides: Annotated[list[str] | None, Option("-S", "--set", help="KEY=VALUE, for every member.")] = None,
    name: Annotated[str | None, Option(help="The result's name, if not that of the file.")] = None,
    arms: Annotated[list[str] | None, Option("--arm", help="Run only this arm. May be repeated.")] = None,
) -> None:
    """Run a study's members as DVC experiments, and publish them as one result."""
    from labelwarp.files import read_json
    from labelwarp.project.compose import parse_overrides
    from labelwarp.project.study import run_study
    from labelwarp.research.report.kinds import summary_table

    path = run_study(file, parse_overrides(overrides or []), name, arms or [])
    echo(summary_table(read_json(path)))
    echo(f"Published {path}")


def publish(name: Annotated[str, Argument(help="The result's name.")]) -> None:
    """Publish the current run as reports/results/NAME.json, and refresh the docs' tables."""
    from labelwarp.project.publishing import publish_run

    echo(f"Published {publish_run(name)}")
