"""The `labelwarp` command. Each command imports what it needs when it runs, to start quickly."""

import atexit
import gc
from typing import Annotated, Any

import typer

from labelwarp.cli import advice, cache, demo, example, fit, inspect, predict, project, taxonomy
from labelwarp.cli.help import PlainHelp
from labelwarp.errors import exit_on_bad_input

_EVERYDAY = "Everyday"
_COMMANDS: dict[str, list[Any]] = {
    _EVERYDAY: [
        example.example,
        inspect.inspect,
        fit.fit,
        predict.predict,
        predict.evaluate,
        predict.count,
        demo.demo,
        advice.label,
        advice.suggest,
        advice.doubts,
        advice.discover,
        cache.embed,
    ],
    "Projects, with DVC": [project.init, project.pin],
    "Research": [project.study, project.publish],
}

app = typer.Typer(cls=PlainHelp, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(cache.app, name="cache", rich_help_panel=_EVERYDAY)
app.add_typer(taxonomy.app, name="taxonomy", rich_help_panel=_EVERYDAY)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"labelwarp {version('labelwarp')}")
        raise typer.Exit


@app.callback()
def labelwarp(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Image classifiers from very few labels."""


def main() -> None:
    # Importing torch and transformers makes many lasting objects, which are not worth searching for
    # garbage again and again, nor once more on the way out.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    with exit_on_bad_input():
        app()
