"""What the pages of a power analysis and of a recovery study have in common."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd

from blicket.output import write_files
from blicket.planning.statement import Statement
from blicket.report.files import ATTACHMENTS
from blicket.report.page import Code, Section, page
from blicket.report.tables import Table
from blicket.results.wording import scale_of, sentences


def save(
    folder: str | Path,
    tables: Mapping[str, pd.DataFrame],
    heading: str,
    verdict: str,
    sections: Sequence[Section],
    statement: Statement,
    formats: Collection[str],
) -> None:
    """Write the tables, and a page that ends with all that was assumed."""
    study = statement.bound.study.title
    title = f"{heading}, from simulated data" + (f": {study}" if study else "")
    files = page(title, verdict, [*sections, *_assumed(statement)], formats=formats)
    write_files(folder, {**tables, **files}, remove=ATTACHMENTS)


def headed(table: pd.DataFrame, **headings: str) -> pd.DataFrame:
    """These columns under their headings, less any that is empty."""
    return table[list(headings)].dropna(axis=1, how="all").rename(columns=headings)


def failures(replicates: pd.DataFrame, label: str) -> Section:
    failed = replicates.loc[~replicates["converged"], [label, "replicate", "problems"]]
    table = Table(failed.drop_duplicates(), "Why each of them failed.", folded=True)
    return Section("Replicates that did not converge", [table] if len(failed) else [])


def _assumed(statement: Statement) -> list[Section]:
    values = [_true_values(statement)] if len(statement.values) else []
    settings = pd.DataFrame(statement.settings.items(), columns=["setting", "value"])
    caption = "The settings of this run. The same seed gives the same numbers."
    return [
        Section("True values", [*statement.origins, *values]),
        Section("Design", [Code(statement.design)]),
        Section("Models and priors", [Code(statement.models)]),
        Section("Settings", [Table(settings, caption, name="settings")]),
    ]


def _true_values(statement: Statement) -> Table:
    values = statement.values
    pairs = list(zip(values["model"], values["parameter"], strict=True))
    worded = values.assign(
        model=values["model"].map(statement.labels.model) if len(statement.origins) > 1 else None,
        parameter=[statement.coefficient(*pair) for pair in pairs],
        scale=[scale_of(statement.bound.models[model], name) for model, name in pairs],
    )
    table = headed(
        worded,
        model="true model",
        parameter="coefficient",
        scale="scale",
        value="value",
        low="2.5%",
        high="97.5%",
        source="from",
    )
    drawn = "One that is drawn afresh for each replicate has its median and percentiles."
    caption = "The values that the data were simulated from."
    return Table(table, sentences(caption, drawn if "2.5%" in table else ""), 3, name="true values")
