"""The `reproduce` command."""

from pathlib import Path
from typing import Annotated

import typer

from blicket.cli.console import NOT_CONVERGED, Out, Seed, say, show, warn

app = typer.Typer()


@app.command()
def reproduce(
    paper: Annotated[str, typer.Argument(help="information-integration or cue-integration.")],
    data: Annotated[
        Path | None,
        typer.Option(help="Folder with the paper's files. By default the authors', downloaded."),
    ] = None,
    out: Out = Path("results"),
    seed: Seed = 0,
) -> None:
    """Rerun a paper's analyses, and compare with its numbers."""
    from blicket.output import check_writable
    from blicket.papers import reproduction

    check_writable(out, reproduction.FILES)
    found = reproduction.reproduce(paper, data, seed=seed, announce=warn)
    warn("The report")
    found.save(out)
    differing = found.results.query("agreement == 'differs'")
    if len(differing) and not found.other_files:
        show(differing[["id", "published", "computed"]])
    say(f"\n{found.verdict()}\nResults are in {out}.")
    if found.unconverged:
        raise typer.Exit(NOT_CONVERGED)
