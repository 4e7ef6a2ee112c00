"""The command that writes files to start from."""

import shlex
from typing import Annotated

from typer import Argument

import evoact
from evoact.cli.command import Output, command


@command()
def init(
    folder: Annotated[str, Argument(metavar="[FOLDER]", help="Where to write them.")] = ".",
) -> Output:
    """Write a commented campaign, grammar and task that run as they are."""
    paths = evoact.init(folder)
    run = shlex.join(["evoact", "search", str(paths[0])])
    return Output({"files": paths}, [f"Wrote {', '.join(map(str, paths))}. Next:", f"  {run}"])
