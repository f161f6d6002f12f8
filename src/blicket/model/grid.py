"""Trials laid out on a grid, so that each distinct thing is computed once.

A column has length 1 along the axes on which it does not vary, and so has any input that is made
from it. Broadcasting does the rest, with no indexing. There are two layouts.

- **Crossed.** Columns that cross (age, item, condition) get an axis each, so the speaker is
  computed once for each age and item, whatever the condition. Columns that do not cross, such as
  a child and her age, share an axis. If none cross, the grid is a plain list.
- **By participant.** The axes are trial and participant. What is the same in all of a child's
  trials is computed once for her, and a learner can go through her trials in order.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from blicket.model.rows import distinct, distinct_ranks, first_of_each, ranks

RANK = 3  # Every grid has this many axes, the first ones of length 1 if need be.

_MOST_PADDING = 256
_Axes = dict[tuple[str, ...], tuple[np.ndarray, np.ndarray]]  # `distinct` of each axis's columns.


def padded(size: int) -> int:
    """Rounded up by at most a quarter, so that slightly more data reuse the compiled code."""
    if size <= 16:
        return size
    # Where the padding would cost more time than compiling again, there is less of it.
    step = min(max(8, 2 ** (size.bit_length() - 3)), _MOST_PADDING)
    return (size // step + 1) * step


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells that no trial is in repeat real values, so that they compute nothing invalid."""

    shape: tuple[int, ...]
    position: np.ndarray  # Each row's place in the flattened grid.
    # Each column's values, and which of them each cell has, in a shape that broadcasts.
    columns: dict[str, tuple[pd.Series, np.ndarray]]

    @classmethod
    def crossed(
        cls,
        rows: pd.DataFrame,
        columns: Iterable[str],
        *,
        slack: float,
        pad: bool = False,
        others: Collection[pd.DataFrame] = (),
    ) -> "Grid":
        """With at most `slack` cells for each distinct row, or else a single axis."""
        series = {column: rows[column] for column in columns}
        ranked = {column: ranks(own) for column, own in series.items()}
        cells, cell = distinct_ranks(ranked.values(), len(rows))
        axes = _axes({column: own[cells] for column, own in ranked.items()}, len(cells), slack)
        shape, positions = [1] * (RANK - len(axes)), []
        laid: dict[str, tuple[pd.Series, np.ndarray]] = {}
        for own, (first, position) in axes.items():
            values, size = {column: series[column].iloc[cells[first]] for column in own}, len(first)
            if pad and own:
                # Where other tasks' values fit in the padding, the tasks can share their work.
                sharing = [other for other in others if set(own) <= set(other)]
                pool = {c: pd.concat([values[c], *(other[c] for other in sharing)]) for c in own}
                every, place = distinct_ranks(map(ranks, pool.values()), len(pool[own[0]]))
                if padded(len(every)) == padded(size):
                    values = {column: pooled.iloc[every] for column, pooled in pool.items()}
                    size, position = len(every), place[position]
            shape.append(padded(size) if pad else size)
            along = [1] * RANK
            along[len(shape) - 1] = shape[-1]
            which = np.resize(np.arange(size), along)
            laid |= {column: (values[column], which) for column in own}
            positions.append(position)
        position = np.ravel_multi_index(positions, shape[-len(axes) :])
        return cls(tuple(shape), position[cell], laid)

    @classmethod
    def by_participant(
        cls, rows: pd.DataFrame, columns: Iterable[str], participant: str, *, pad: bool = False
    ) -> "Grid":
        """(1, trial, participant), with each participant's rows in the order given."""
        first, person = distinct(rows, [participant])
        trial = pd.Series(person).groupby(person).cumcount().to_numpy()
        shape = (1, int(trial.max()) + 1, padded(len(first)) if pad else len(first))
        which = np.tile(np.resize(first, shape[2]), (1, shape[1], 1))
        which[0, trial, person] = np.arange(len(rows))
        first_in_trial = distinct(pd.DataFrame({"trial": trial}), ["trial"])[0]
        laid = {}
        for column in dict.fromkeys([participant, *columns]):
            codes = distinct(rows, [column])[1]
            if (codes == codes[first][person]).all():
                laid[column] = rows[column], which[:, :1]
            elif (codes == codes[first_in_trial][trial]).all():
                laid[column] = rows[column], first_in_trial[None, :, None]
            else:
                laid[column] = rows[column], which
        return cls(shape, trial * shape[2] + person, laid)

    def shape_of(self, columns: Iterable[str]) -> tuple[int, ...]:
        return np.broadcast_shapes((1,) * RANK, *(self.columns[c][1].shape for c in columns))

    def over(self, columns: Iterable[str]) -> tuple[pd.DataFrame, tuple[int, ...]]:
        """A row for each cell along the axes of these columns, and the shape that they fill."""
        columns = list(columns)
        shape, taken = self.shape_of(columns), {}
        for column in columns:
            values, which = self.columns[column]
            taken[column] = values.iloc[np.broadcast_to(which, shape).ravel()]
        index = taken[columns[0]].index if columns else [0]
        return pd.DataFrame({c: values.array for c, values in taken.items()}, index=index), shape


def _axes(ranked: dict[str, np.ndarray], cells: int, slack: float) -> _Axes:
    """Merge the pair of axes that crosses least until the grid is full enough."""
    axes: _Axes = {(column,): distinct_ranks([own], cells) for column, own in ranked.items()}
    axes = axes or {(): distinct_ranks([], cells)}

    def size(axis: tuple[str, ...]) -> int:
        return len(axes[axis][0])

    def together(a: tuple[str, ...], b: tuple[str, ...]) -> np.ndarray:
        return axes[a][1] * size(b) + axes[b][1]

    @cache
    def fullness(pair: tuple[tuple[str, ...], ...]) -> float:
        return len(pd.unique(together(*pair))) / math.prod(map(size, pair))

    while len(axes) > (RANK if math.prod(map(size, axes)) <= slack * cells else 1):
        a, b = min(combinations(axes, 2), key=fullness)
        position = pd.factorize(together(a, b), sort=True)[0]
        del axes[a], axes[b]
        axes[a + b] = first_of_each(position), position
    # The longest axis goes innermost, where it vectorises.
    return {axis: axes[axis] for axis in sorted(axes, key=size)}
