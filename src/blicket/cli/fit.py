"""Commands that check and fit a study."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blicket.cli.console import NOT_CONVERGED, Out, Seed, named_numbers, say, show, warn
from blicket.progress import progress_bar

if TYPE_CHECKING:
    from blicket.model.binding import BoundStudy
    from blicket.results.fit import Fit

app = typer.Typer()

StudyName = Annotated[
    str,
    typer.Argument(
        metavar="STUDY",
        help="A study file, or information-integration, cue-integration-3, -4 or -7.",
    ),
]
DataFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--data",
        help="Folder with the data, or a file; repeat it for several files. By default the study "
        "file's folder; for a bundled study, the authors' data, downloaded.",
    ),
]
Models = Annotated[str | None, typer.Option(help="Only these models, separated by commas.")]
Fix = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="Fix a coefficient. Repeatable.")
]
Draws = Annotated[int | None, typer.Option(help="Least draws per chain (default 1000).")]
MaxDraws = Annotated[int | None, typer.Option(help="Cap on draws per chain (default 16000).")]
Figures = Annotated[
    str | None, typer.Option(metavar="pdf,png", help="Save the figures in these formats too.")
]

# Lines of the terminal. With the verdict, these come to at most 25.
_MOST_OF_DATA, _MOST_MODELS, _MOST_CAUTIONS = 5, 7, 4


@app.command()
def check(study: StudyName, data: DataFiles = None, models: Models = None, fix: Fix = None) -> None:
    """Show the models, priors and data as read, without fitting."""
    say(repr(_bind(study, data, models, fix)))


@app.command()
def fit(
    study: StudyName,
    data: DataFiles = None,
    out: Out = Path("results"),
    models: Models = None,
    plug_in: Annotated[
        bool, typer.Option("--plug-in", help="Carry over calibration's modes, not its uncertainty.")
    ] = False,
    fix: Fix = None,
    seed: Seed = 0,
    draws: Draws = None,
    max_draws: MaxDraws = None,
    figures: Figures = None,
) -> None:
    """Fit a study's rival models and compare their evidence."""
    bound = _bind(study, data, models, fix)
    fitted = _fit_and_write(
        bound, out, seed, figures, plug_in=plug_in, draws=draws, max_draws=max_draws
    )
    _conclude(fitted, out)


@app.command()
def report(
    saved: Annotated[
        Path, typer.Argument(metavar="FIT", help="A saved fit, or the folder of its results.")
    ] = Path("results"),
    out: Annotated[
        Path | None, typer.Option(help="Folder to write to. By default the fit's own.")
    ] = None,
    figures: Figures = None,
) -> None:
    """Write a saved fit's tables, figures and report again."""
    from blicket.api import load
    from blicket.report.results import ready_to_write, write_results
    from blicket.settings import user_path

    formats, fitted = figure_formats(figures), load(saved)
    out = out or (saved if user_path(saved).is_dir() else saved.parent)
    _warn_of_data(fitted.bound)
    with progress_bar("Writing", None) as bar, ready_to_write(fitted.bound) as delegate:
        write_results(fitted, out, save=False, formats=formats, progress=bar, delegate=delegate)
    _conclude(fitted, out)


@app.command()
def demo(out: Out = Path("results"), seed: Seed = 0, figures: Figures = None) -> None:
    """Simulate a word-learning study, fit it and compare models."""
    from blicket.papers.demo import simulated_study
    from blicket.report.summary import findings

    bound, model = simulated_study(seed)
    say(f"These data are simulated under the model {model}, which should therefore win.")
    fitted = _fit_and_write(bound, out, seed, figures)
    # How a made-up result depends on its priors can be left to the report.
    _conclude(fitted, out, findings(fitted))


def figure_formats(figures: str | None) -> list[str]:
    """The value of `--figures`, checked before any long work."""
    from blicket.report.files import checked_formats

    return checked_formats(figures.split(",") if figures else [])


def warn_briefly(texts: Sequence[str], most: int) -> None:
    """Print at most so many lines. The report has every one."""
    if len(texts) > most:
        texts = [*texts[: most - 1], f"The report has {len(texts) - most + 1} more such notes."]
    for text in texts:
        warn(text)


@contextmanager
def _importing() -> Iterator[None]:
    """What importing makes stays to the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _fit_and_write(
    bound: "BoundStudy",
    out: Path,
    seed: int,
    figures: str | None,
    *,
    plug_in: bool = False,
    draws: int | None = None,
    max_draws: int | None = None,
) -> "Fit":
    with _importing():
        from blicket.fitting.fitting import fitting
        from blicket.inference.effort import Effort
        from blicket.report.results import (
            check_folder,
            expect_writing,
            ready_to_write,
            write_results,
        )
        from blicket.results.fit import Fit

    effort, formats = Effort.of(draws, max_draws), figure_formats(figures)
    check_folder(out, formats)
    _warn_of_data(bound)
    with progress_bar("Fitting", True) as bar, ready_to_write(bound) as delegate:
        expect_writing(bar)
        with fitting(
            bound, effort, seed, "plug-in" if plug_in else "integrate", progress=bar
        ) as done:
            fitted = Fit.of(done)
            write_results(fitted, out, formats=formats, progress=bar, delegate=delegate)
    return fitted


def _warn_of_data(bound: "BoundStudy") -> None:
    from blicket.report.summary import account

    trials = {f"Task {name}": own.trials for name, own in bound.observations.items()}
    room = _MOST_OF_DATA - len(bound.study.notices)
    warn_briefly(account(trials, room) + bound.study.notices, _MOST_OF_DATA)


def _conclude(fitted: "Fit", out: Path, summary: str = "") -> None:
    """Print the result. The summary is by default the one that opens the report."""
    from blicket.report.files import REPORT
    from blicket.report.summary import evidence, lead

    say(f"\n{fitted.study.title}" if fitted.study.title else "")
    show(evidence(fitted).head(_MOST_MODELS))
    rest = len(fitted.models) - _MOST_MODELS
    say(f"... and {rest} more in comparison.csv\n" if rest > 0 else "")
    say(summary or lead(fitted))
    warn_briefly(fitted.cautions(), _MOST_CAUTIONS)
    say(f"Results are in {out}. Open {out / REPORT} in a browser.")
    if not fitted.converged:
        raise typer.Exit(NOT_CONVERGED)


def _bind(
    study: str, data: list[Path] | None, models: str | None, fix: list[str] | None
) -> "BoundStudy":
    with _importing():
        from blicket.papers.bundled import default_data, load_study

    fixed = named_numbers("--fix", fix, float)
    paths = data or [default_data(study)]
    declared = load_study(study)
    with _importing():  # `check` needs it, but a fault in the study file is told without the wait.
        import_module("blicket.model.binding")
    return declared.check(paths if len(paths) > 1 else paths[0], models=models, fixed=fixed)
