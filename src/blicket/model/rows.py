"""Small operations on tables of trials."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from blicket.data.spelling import cased
from blicket.errors import InputError
from blicket.tasks.kind import Dimensions


def distinct(frame: pd.DataFrame, columns: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, in sorted order, and which of them each row is."""
    return distinct_ranks([ranks(frame[column]) for column in columns], len(frame))


def ranks(column: pd.Series) -> np.ndarray:
    """Whole numbers that sort as the values do, with any missing value last."""
    values = column.array
    if isinstance(values, pd.Categorical):
        return np.where(values.codes < 0, np.int64(len(values.categories)), values.codes)
    return pd.factorize(column.values, sort=True, use_na_sentinel=False)[0]


def distinct_ranks(columns: Iterable[np.ndarray], length: int) -> tuple[np.ndarray, np.ndarray]:
    """`distinct`, from the `ranks` of each column."""
    position = np.zeros(length, dtype=np.int64)
    for own in columns:
        position = pd.factorize(position * (own.max(initial=0) + 1) + own, sort=True)[0]
    return first_of_each(position), position


def first_of_each(position: np.ndarray) -> np.ndarray:
    """Where each of the numbers 0, 1, 2 and so on first occurs."""
    first = np.empty(position.max(initial=-1) + 1, dtype=np.int64)
    first[position[::-1]] = np.arange(len(position))[::-1]
    return first


def codes_in(values: pd.Series, levels: Iterable[str]) -> np.ndarray:
    """The position of each label among the levels, or -1."""
    values = values.astype("category")
    return pd.Index(levels).get_indexer(values.cat.categories.astype(str))[values.cat.codes]


def crossed(rows: pd.DataFrame, dimensions: Dimensions) -> pd.DataFrame:
    """The rows, once for each cell of a table. The first dimension varies slowest."""
    for name, levels in reversed(dimensions):
        values = np.array(levels, dtype=object).repeat(len(rows))
        labelled = any(isinstance(level, str) for level in levels)
        rows = rows.iloc[np.tile(np.arange(len(rows)), len(levels))].assign(
            **{name: pd.Categorical(values, levels) if labelled else values.astype(float)}
        )
    return rows


def check_distinct(labels: Iterable[str]) -> None:
    seen: dict[str, str] = {}
    for label in labels:
        if (spelling := cased(label)) in seen:
            raise InputError(
                f"{seen[spelling]!r} and {label!r} would be one label in the data, where spacing "
                "makes no difference. Rename one."
            )
        seen[spelling] = label
