"""The folder of a fit's results."""

from collections.abc import Collection
from pathlib import Path

from blicket.output import check_writable, write_files
from blicket.progress import Progress, unwatched
from blicket.report.page import ATTACHMENTS, FOR_WORD, REPORT, checked_formats
from blicket.report.sections import FILE_NAMES, fit_report
from blicket.results import storage, tables
from blicket.results.fit import Fit
from blicket.settings import user_path

_TABLES = [f"{name}.csv" for name in tables.NAMES]


def write_results(
    fit: Fit,
    folder: str | Path,
    *,
    save: bool = True,
    formats: Collection[str] = (),
    progress: Progress = unwatched,
) -> None:
    """Write the tables, the report and, with `save`, the fit itself."""
    expect_writing(progress)
    fit.compare()
    progress("tables", 0.4)
    files = {f"{name}.csv": table for name, table in fit.tables().items()}
    progress("tables", 1.0)
    report = fit_report(fit, formats)
    progress("report", 0.8)
    saved = {storage.FILE: fit.as_netcdf()} if save else {}
    write_files(folder, files | report | saved, remove=[*ATTACHMENTS, *_TABLES])
    progress("report", 1.0)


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
