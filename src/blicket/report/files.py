"""The names of a report's files. They are checked before a fit, and so need no matplotlib."""

from collections.abc import Collection

from blicket.errors import InputError, choices

REPORT = "report.html"
FOR_WORD = "tables/for-word.html"
ATTACHMENTS = ("figures/*", "tables/*")  # For `write_files(..., remove=ATTACHMENTS)`.
FORMATS = ("svg", "pdf", "png")
# How the files of a fit's figures and tables begin.
FILE_NAMES = (
    *("comparison", "cross-validation", "model-and-data", "correlations", "distribution"),
    *("misses", "classes", "weights", "trajectories", "posteriors", "effects", "coefficients"),
    *("prior-checks", "convergence", "participants", "traces", "learning", "memory"),
)

Files = dict[str, str | bytes]


def checked_formats(formats: Collection[str]) -> list[str]:
    """SVG, which the page shows, and then the others that are asked for."""
    names = [
        name.lower().strip(". ") for name in ([formats] if isinstance(formats, str) else formats)
    ]
    for name in names:
        if name not in FORMATS:
            raise InputError(f"Figures cannot be saved as {name!r}. {choices(name, FORMATS)}")
    return list(dict.fromkeys(["svg", *names]))
