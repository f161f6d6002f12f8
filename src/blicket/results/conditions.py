"""Which of a task's columns make its conditions, and the model's curve in each."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from blicket.errors import InputError
from blicket.formula.curves import curve_rows, observed_points
from blicket.model.binding import BoundStudy
from blicket.model.bound_model import BoundModel
from blicket.model.families import COUNT
from blicket.model.observations import Observations, collapse
from blicket.model.rows import distinct
from blicket.results.predictions import (
    LEAST_DRAWS,
    Lines,
    interval,
    numbered,
    predict,
    thinned,
    with_age_group,
)

_MOST_VALUES = 12  # A numeric column with more is continuous.
_MOST_BIN_LEVELS = 200
_MOST_CURVE_LEVELS = 24
_MOST_CURVES = 96
_MOST_AVERAGED = 480  # Rows that curves average over at each point.
_MOST_VALUES_IN_ALL = 2_500_000  # Of those rows, over all points and draws.
_RANKING_DRAWS = 20


def discrete(observed: Observations) -> list[str]:
    """The models' columns that hold labels or a few numbers, apart from age and participant."""
    frame, others = observed.trials.frame, (continuous(observed), observed.trials.participant)
    return [
        column
        for column in (observed.histories.steady if observed.histories else observed.columns)
        if column not in others
        and (frame[column].dtype == "category" or frame[column].nunique() <= _MOST_VALUES)
    ]


def continuous(observed: Observations, columns: Iterable[str] | None = None) -> str | None:
    """Age if it varies, or else the first column with many different numbers."""
    frame = observed.trials.frame
    if observed.histories and columns is None:  # A learner has a learning curve instead.
        return None
    for column in sorted(observed.columns if columns is None else columns, key="age".__ne__):
        least = 1 if column == "age" else _MOST_VALUES
        if frame[column].dtype != "category" and frame[column].nunique() > least:
            return column
    return None


def bin_columns(bound: BoundStudy, task: str) -> list[str]:
    observed, stated = bound.observations[task], bound.study.tasks[task].bins
    frame = observed.trials.frame
    if stated and set(stated) <= set(frame):
        return stated
    has_age = observed.trials.age_origin is not None or continuous(observed) == "age"
    labels = [
        c for c in discrete(observed) if c == "scene" or frame[c].nunique() <= _MOST_BIN_LEVELS
    ]
    return list(dict.fromkeys(["age_group", *labels] if has_age else labels))


def curve_columns(observed: Observations) -> list[str]:
    """As many of the discrete columns as a figure can show, those with the fewest levels first."""
    frame, chosen = observed.outcomes, list[str]()
    levels = {column: frame[column].nunique() for column in discrete(observed)}
    for column in sorted(levels, key=levels.__getitem__):
        curves = len(distinct(frame, [*chosen, column])[0])
        if 1 < levels[column] <= _MOST_CURVE_LEVELS and curves <= _MOST_CURVES:
            chosen.append(column)
    return chosen


def learning_columns(observed: Observations) -> list[str]:
    """Those of a learning curve: any one condition that a figure can show, then the order."""
    if (histories := observed.histories) is None:
        raise InputError(f"Task {observed.name} has no `sequence`, so it has no learning curve.")
    shown = [column for column in curve_columns(observed) if column != histories.sequence]
    return [*shown[:1], histories.order]


def tally(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The distinct values of these columns, with the COUNT of trials that have each."""
    return collapse(rows[[*columns, COUNT]], columns).reset_index(drop=True)


def curves(
    model: BoundModel, task: str, by: Sequence[str], draws: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """Each condition's curve, averaged over the other columns of that condition's own trials."""
    observed = model.observations[task]
    if (along := continuous(observed)) is None or along in by:
        raise InputError(f"Task {task} has no age or other continuous column left. Use `bins`.")
    columns = [c for c in dict.fromkeys([*by, *model.rival.columns(task)]) if c != along]
    cells = tally(with_age_group(observed.responses), columns)
    points = observed_points(observed.trials.frame[along])
    if len(cells) > _MOST_AVERAGED:
        midway = cells.assign(**{along: points.iloc[len(points) // 2]})
        few = draws.iloc[:: max(1, len(draws) // _RANKING_DRAWS)]
        ranks = predict(model, task, midway, few, seed).groupby(level=0)["mean"].first()
        cells = _representatives(cells, distinct(cells, by)[1], ranks.to_numpy())
        points = pd.concat([points[:-1:2], points[-1:]])
    lines = Lines(model, task, curve_rows(cells, points))
    keys = [*by, "option", along]
    groups, weights = numbered(lines.table, keys), lines.table[COUNT].to_numpy()
    draws = thinned(draws, model, task, most=max(LEAST_DRAWS, _MOST_VALUES_IN_ALL // len(groups)))
    _, means = lines.evaluate(draws, seed, groups, weights, each=False)
    table = lines.table[keys].dropna().drop_duplicates().sort_values(keys, ignore_index=True)
    return table.assign(**interval(means))


def _representatives(cells: pd.DataFrame, condition: np.ndarray, ranks: np.ndarray) -> pd.DataFrame:
    """Each condition's cells at even quantiles of `ranks`, which keeps the mean of those."""
    order, totals = np.lexsort((ranks, condition)), np.bincount(condition, cells[COUNT])
    each = max(20, _MOST_AVERAGED // len(totals))
    marks = totals.cumsum() - np.outer((np.arange(each) + 0.5) / each, totals)
    found = order[np.searchsorted(cells[COUNT].to_numpy()[order].cumsum(), marks)]
    rows, counts = np.unique(found, return_counts=True)
    return cells.iloc[rows].assign(**{COUNT: counts})
