"""The folder of a fit's results."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from blicket.arrays.backend import while_compiling
from blicket.inference.workers import Workers, cores
from blicket.model.binding import BoundStudy
from blicket.output import check_writable, csv_text, write_files
from blicket.processes import Delegate, assistant, unassisted
from blicket.progress import Progress, unwatched
from blicket.report.files import ATTACHMENTS, FILE_NAMES, FOR_WORD, REPORT, checked_formats
from blicket.results import storage, tables
from blicket.results.fit import Fit
from blicket.results.lookup import Case
from blicket.settings import user_path

_TABLES = [f"{name}.csv" for name in tables.NAMES]
# Over all models. Fewer outcomes take less time than a second process's imports, and it needs a
# copy of every coefficient's draws.
_LEAST_OUTCOMES, _MOST_COEFFICIENTS = 5000, 2000


def write_results(
    fit: Fit,
    folder: str | Path,
    *,
    save: bool = True,
    formats: Collection[str] = (),
    progress: Progress = unwatched,
    delegate: Delegate = unassisted,
) -> None:
    """Write the tables, the report and, with `save`, the fit itself.

    About half of the work goes to the `delegate`: predicting, the predictions' figures and saving.
    """
    from blicket.report.sections import draw_task_figures, fit_report

    expect_writing(progress)
    predictions = delegate(partial(_kept_predictions, fit))
    saved = delegate(fit.as_netcdf) if save else None
    fit.compare()
    progress("tables", 0.4)
    fit.cautions()  # Its checks are kept, so they fill any wait for the predictions.
    fit.kept.update(predictions())
    task_figures = delegate(partial(draw_task_figures, fit, formats))
    files = {f"{name}.csv": csv_text(table) for name, table in fit.tables().items()}
    progress("tables", 1.0)
    report = fit_report(fit, formats, task_figures)
    progress("report", 0.8)
    stored = {storage.FILE: saved()} if saved else {}
    write_files(folder, files | report | stored, remove=[*ATTACHMENTS, *_TABLES])
    progress("report", 1.0)


def _kept_predictions(fit: Fit) -> storage.Kept:
    def predict(case: Case) -> None:
        model, analysis, task = case
        fit.predict(task=task, model=model, analysis=analysis)

    Workers().map(predict, fit.cases(fit.study.tasks))
    return fit.kept


@contextmanager
def ready_to_write(bound: BoundStudy) -> Iterator[Delegate]:
    """Prepare for `write_results` on a core that is idle while a fit starts."""
    load = partial(import_module, "blicket.report.sections")
    while_compiling(load)
    outcomes = len(bound.models) * sum(len(own.outcomes) for own in bound.observations.values())
    coefficients = sum(len(model.coefficients) for model in bound.models.values())
    if cores() > 1 and outcomes >= _LEAST_OUTCOMES and coefficients <= _MOST_COEFFICIENTS:
        with assistant(load) as delegate:
            yield delegate
    else:
        yield unassisted


def expect_writing(progress: Progress) -> None:
    """Keep room on a bar for `write_results`, so that it is not full before the wait is over."""
    progress("tables", 0.0)
    progress("report", 0.0)


def check_folder(folder: Path, formats: Collection[str] = ()) -> None:
    """Refuse before a long fit what `write_results` might refuse after it."""
    folder = user_path(folder)
    patterns = ["tables/*.tex", *(f"figures/*.{suffix}" for suffix in checked_formats(formats))]
    found = [
        path for own in patterns for path in folder.glob(own) if path.name.startswith(FILE_NAMES)
    ]
    names = [path.relative_to(folder).as_posix() for path in found]
    check_writable(
        folder, [*_TABLES, REPORT, FOR_WORD, storage.FILE, "figures/comparison.svg", *names]
    )
