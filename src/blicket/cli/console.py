"""What every command shares: common options, exit statuses and printing."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blicket.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130

Out = Annotated[Path, typer.Option("--out", help="Folder to write the results to.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same numbers.")]


def say(text: str = "") -> None:
    # On Windows, output sent to a file has a code page that may lack a label's letters.
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def warn(text: str) -> None:
    typer.echo(text, err=True)


def show(table: "pd.DataFrame", digits: int = 3) -> None:
    """Print a table, rounded for reading. Files keep full precision."""
    from blicket.output import rounded

    say(table.to_string(index=False, float_format=lambda x: rounded(x, digits), na_rep=""))


def named_numbers(option: str, settings: list[str] | None, kind: type) -> dict[str, Any]:
    found = {}
    for setting in settings or ():
        name, _, value = setting.rpartition("=")
        try:
            found[name.strip()] = kind(value)
        except ValueError:
            raise InputError(f"Write {option} NAME=NUMBER, not {option} {setting}.") from None
    return found
