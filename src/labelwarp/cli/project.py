"""The commands that make a project, run its studies and publish its results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from labelwarp.cli.fit import OPTIONS
from labelwarp.cli.reading import Choices, Knowledge, chooses, print_line, reads_images
from labelwarp.errors import LabelwarpError
from labelwarp.readers.options import ReadOptions


@reads_images
@chooses(*OPTIONS)
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    knowledge: Knowledge,
    options: ReadOptions,
    choices: Choices,
    images: Annotated[
        Path | None, Option(help="Class folders, or a table of labels. Without them, a demonstration.")
    ] = None,
    backbone: Annotated[
        str | None, Option(help="A pretrained encoder; or conv4, resnet12 or wrn, to train on episodes.")
    ] = None,
) -> None:
    """Make a project that fits a classifier through DVC, and keeps its history in Git."""
    from labelwarp.project.arguments import key_of
    from labelwarp.project.scaffold import create_project

    def plain(value: object) -> object:
        if isinstance(value, list):
            return list(map(str, value))
        return str(value) if isinstance(value, Path) else value

    given = {
        "data.path": images,
        **{key_of(name): value for name, value in (dict(knowledge) | choices).items()},
        **{key_of(name): value or None for name, value in vars(options).items()},
        "backbone.name": backbone,
    }
    if choices.get("warp") == "none":
        given |= {"warp.enabled": False, "warp.form": None}
    params = create_project(folder, {key: plain(value) for key, value in given.items() if value is not None})
    print_line(f"Made a project in {folder}" + (", with these settings in params.yaml:" if params else "."))
    for key, value in params.items():
        print_line(f"  {key}: {value}")
    print_line("Next, in that folder: dvc repro")


def pin() -> None:
    """Move this project to the installed labelwarp: rewrite its requirements, dvc.yaml and launchers."""
    from labelwarp.project.layout import REQUIREMENTS, WATCHED
    from labelwarp.project.scaffold import install_pipeline

    if not (REQUIREMENTS.is_file() and WATCHED.is_file()):
        raise LabelwarpError(
            "There is no project here that pins labelwarp. Run this in a project's top folder. "
            "One that holds its own copy in src/ goes on using that."
        )
    print_line(f"Pinned {install_pipeline(Path())}. Next: dvc repro")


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
