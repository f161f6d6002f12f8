"""Everything in a paper's supplement, computed from a folder of data."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from blicket.data.account import Trials
from blicket.errors import InputError, choices, listing
from blicket.formula.parse import parse
from blicket.output import write_files
from blicket.papers import models, statistics
from blicket.papers.bundled import load_study
from blicket.papers.download import DEPOSITS, fetch
from blicket.papers.published import beside_published
from blicket.papers.statistics import BAYESIAN_MODELS, PaperStatistics
from blicket.results.fit import Fit
from blicket.results.wording import sentences
from blicket.settings import user_path
from blicket.stats.design import load_for

FILES = ("results.csv", "report.html")
_MOST_CONCLUSIONS = 3  # In the verdict.

_Announce = Callable[[str], None]
_Computed = tuple[PaperStatistics, dict[str, Fit], dict[str, float]]


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    """`results` has the published numbers beside those computed from `statistics` and `fits`."""

    paper: str
    results: pd.DataFrame
    statistics: PaperStatistics
    fits: dict[str, Fit]  # By bundled study.
    other_files: list[str]  # Those that are not the authors', byte for byte.

    @property
    def unconverged(self) -> list[str]:
        fits = (*self.statistics.models.items(), *self.fits.items())
        return [name for name, fit in fits if not fit.converged]

    @property
    def trials(self) -> dict[str, Trials]:
        """All that was read, by the analysis that read it."""
        tasks = {
            f"{study}, task {task}": observed.trials
            for study, fit in self.fits.items()
            for task, observed in fit.bound.observations.items()
        }
        tests = {own.source: own for own in self.statistics.trials.values()}
        told = [own.account() for own in tasks.values()]
        return {name: own for name, own in tests.items() if own.account() not in told} | tasks

    def verdict(self) -> str:
        """Which of the paper's conclusions change, and then how many of its numbers."""
        changed = [text for text in self.results["changed_conclusion"] if text]
        counts = self.results["agreement"].value_counts()
        missing, rest = counts.get("not computed", 0), len(changed) - _MOST_CONCLUSIONS
        few = {0: "No conclusion changes.", 1: "One conclusion changes."}
        return sentences(
            f"Do not trust {listing(self.unconverged)}: the fit did not converge."
            if self.unconverged
            else "",
            few.get(len(changed), f"{len(changed)} conclusions change."),
            *changed[:_MOST_CONCLUSIONS],
            f"The report lists {rest} more." if rest > 0 else "",
            f"Of {len(self.results)} published numbers, {counts.get('agrees', 0)} agree within "
            f"rounding and Monte Carlo error, and {counts.get('differs', 0)} differ.",
            f"These data give no value for the other {missing}." if missing else "",
            f"The files {listing(self.other_files)} are not the authors' own, so any difference "
            "may come from the data, and no cause is given."
            if self.other_files
            else "",
        )

    __repr__ = verdict

    def cautions(self) -> list[str]:
        """Those of each fitted study."""
        return [f"{name}: {text}" for name, fit in self.fits.items() for text in fit.cautions()]

    def save(self, folder: str | Path, formats: Collection[str] = ()) -> None:
        """Write results.csv and report.html in `folder`. Figures are SVG, and any `formats`."""
        from blicket.papers.report import sections, title
        from blicket.report.files import ATTACHMENTS
        from blicket.report.page import page

        parts = sections(self.paper, self.results, self.statistics, self.fits)
        files = page(title(self.paper), self.verdict(), parts, self.cautions(), formats)
        write_files(folder, {"results.csv": self.results, **files}, remove=ATTACHMENTS)


def reproduce(
    paper: str,
    data: str | Path | None = None,
    *,
    seed: int = 0,
    announce: _Announce = lambda step: None,
) -> Reproduction:
    """Run a paper's analyses, and set the results beside the published ones.

    Args:
        paper: "information-integration" or "cue-integration".
        data: A folder with the authors' file names and columns. By default their own files are
            downloaded.
        seed: The same seed gives the same numbers.
        announce: A function that is told as each step begins.
    """
    if paper not in _ANALYSES:
        raise InputError(f"There is no paper {paper!r}. {choices(paper, _ANALYSES)}")
    folder = fetch(paper) if data is None else user_path(data)
    checksums = DEPOSITS[paper].checksums
    if missing := [name for name in checksums if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} must be a folder with the paper's files. It lacks {listing(missing)}."
        )
    other_files = [
        name
        for name, checksum in checksums.items()
        if hashlib.sha256((folder / name).read_bytes()).hexdigest() != checksum
    ]
    found, fits, values = _ANALYSES[paper](folder, seed, announce)
    results = beside_published(paper, found.values | values, authors_data=not other_files)
    return Reproduction(paper, results, found, fits, other_files)


def _cue_integration(folder: Path, seed: int, announce: _Announce) -> _Computed:
    studies = {n: load_study(f"cue-integration-{n}") for n in (3, 4, 7)}
    for study in studies.values():  # Refuse bad input before any fitting.
        study.check(folder)
    announce("Tests against chance and mixed models")
    found, fits, values = statistics.cue_integration(folder), {}, {}
    values["exp3_exp4.r.replication"] = found.values["A.cor34.r"]
    for number, study in studies.items():
        announce(f"The models of Experiment {number}")
        draws = models.CHILD_DRAWS if number == 7 else None
        fit = study.fit(folder, seed=seed, calibration="plug-in", draws=draws, progress=False)
        fits[f"cue-integration-{number}"] = fit
        values |= models.cue_integration(f"exp{number}", fit)
    return found, fits, values


def _information_integration(folder: Path, seed: int, announce: _Announce) -> _Computed:
    study = load_study("information-integration")
    study.check(folder)
    for name, formulas in BAYESIAN_MODELS.items():  # Refuse bad input before any sampling.
        load_for([parse(formula) for formula in formulas], folder / f"{name}.csv")
    announce("Tests against chance")
    found = statistics.information_integration(folder)
    for name in BAYESIAN_MODELS:
        announce(f"The mixed models of {name}.csv")
        found |= statistics.bayesian_model(name, folder, seed=seed)
    announce("The rival models")
    fit = study.fit(folder, seed=seed)
    return found, {"information-integration": fit}, models.information_integration(fit)


_ANALYSES = {
    "information-integration": _information_integration,
    "cue-integration": _cue_integration,
}
