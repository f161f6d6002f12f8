"""From the columns of a frame to what a chart draws: its labels, panels and groups of trials."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from blicket.errors import InputError, choices
from blicket.study.labels import Labels, capitalised

Columns = str | Sequence[str]

UNLABELLED = Labels()


def require(table: pd.DataFrame, *columns: Columns) -> None:
    for name in (name for names in columns for name in _listed(names) if name not in table):
        raise InputError(f"There is no column {name!r} to draw. {choices(name, table.columns)}")
    if table.empty:
        raise InputError("There are no rows to draw.")


def joined(
    table: pd.DataFrame, columns: Columns, labels: Labels = UNLABELLED, *, bare: bool = False
) -> pd.Series:
    """Each row's values in these columns as one label. Unless `bare`, a number names its column."""
    if not (columns := _listed(columns)):
        return pd.Series("", table.index, dtype="category")
    groups = table.groupby(columns, observed=True, dropna=False)
    spellers = [own.level if bare else own.case for own in map(labels.column, columns)]
    names = [
        ", ".join(speller(value) for speller, value in zip(spellers, cell, strict=True))
        for cell in groups.size().index.to_frame().to_numpy(object)
    ]
    codes, distinct = pd.factorize(pd.Index(names))
    return pd.Series(pd.Categorical.from_codes(codes[groups.ngroup()], distinct), table.index)


def axis_name(columns: Columns, labels: Labels) -> str:
    return capitalised(", ".join(labels.column(column).title for column in _listed(columns)))


def panels_across(table: pd.DataFrame, panel: Columns) -> int | None:
    """Where panels cross several columns, the last one's few levels go side by side."""
    columns = _listed(panel)
    levels = table[columns[-1]].nunique() if len(columns) > 1 else 0
    return levels if 2 <= levels <= 4 else None


def _listed(columns: Columns) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def trial_counts(trials: pd.DataFrame, outcome: str, weight: str | None) -> pd.Series:
    return trials[weight] if weight else trials[outcome].notna().astype(float)


def group_means(x: pd.Series, y: pd.Series, counts: pd.Series, keys: Sequence[Any]) -> pd.DataFrame:
    """The means of x, y and y² in each group, with its count of trials."""
    sums = pd.DataFrame({"x": x * counts, "y": y * counts, "y²": y**2 * counts, "count": counts})
    sums = sums.groupby([np.asarray(column) for column in keys]).sum()
    return sums.div(sums["count"], axis=0).assign(count=sums["count"])


def ranges_of(x: pd.Series, panels: int) -> np.ndarray:
    """The range of `x` that each trial is pooled in. A few values each stand alone."""
    most = 4 if panels > 3 else 8
    if x.nunique() <= most + 2:
        return x.to_numpy()
    edges = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(x.min(), x.max())
    sliver = (edges[1] - edges[0]) / 4  # A bin this narrow joins its neighbour.
    return np.digitize(x + 1e-9, [e for e in edges if x.min() + sliver < e < x.max() - sliver])
