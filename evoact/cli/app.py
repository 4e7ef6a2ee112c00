"""The list of commands."""

from typing import Annotated

import typer

from evoact import __version__
from evoact.cli import campaigns, init, spaces

app = typer.Typer(
    help="Discover activation functions, with an honest verdict on whether they win.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

# A formula may start with a minus sign.
FORMULAS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}

app.command()(campaigns.search)
app.command()(campaigns.status)
app.command()(campaigns.confirm)
app.command("eval", context_settings=FORMULAS)(campaigns.evaluate)
app.command()(spaces.compare)
app.command()(spaces.tabulate)
app.command()(spaces.grammar)
app.command()(init.init)


def _version(asked: bool) -> None:
    if asked:
        print(f"evoact {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    app(prog_name="evoact")
