"""The `labelwarp` command. Each command imports what it needs when it runs, to start quickly."""

import atexit
import gc

import typer

from labelwarp.cli import advice, cache, example, fit, inspect, predict, project, taxonomy
from labelwarp.errors import exit_on_bad_input

app = typer.Typer(
    help="Image classifiers from very few labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    inspect.inspect,
    fit.fit,
    predict.predict,
    predict.evaluate,
    advice.suggest,
    advice.doubts,
    advice.label,
    cache.embed,
    example.example,
    project.init,
    project.pin,
    project.study,
    project.publish,
):
    app.command()(command)
app.add_typer(cache.app, name="cache")
app.add_typer(taxonomy.app, name="taxonomy")


def main() -> None:
    # Importing torch and transformers makes many lasting objects, which are not worth searching for
    # garbage again and again, nor once more on the way out.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    with exit_on_bad_input():
        app()
