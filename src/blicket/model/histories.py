"""The trials of a task with a `sequence`, in the order in which each learner met them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from blicket.errors import InputError
from blicket.model.rows import distinct, first_of_each
from blicket.study.rivals import Rival

# Columns of the rows that a learner's rule runs over.
HISTORY, GIVEN = "<history>", "<given>"


def needed_always(task: str, rivals: Iterable[Rival]) -> set[str]:
    """The columns that some update needs, and those that say where a row belongs."""
    needed: set[str] = set()
    for rival in (own for r in rivals for own in (r.classes.rivals.values() if r.classes else [r])):
        model = rival.tasks[task]
        needed.update(model.history)
        for name in model.kind.learning.needs if model.kind.learning else ():
            needed.update(rival.use_columns(model.uses[name]) if name in model.uses else [name])
    return needed


def completed(
    trials: pd.DataFrame,
    columns: list[str],
    always: Collection[str],
    answered: pd.Series,
    refuse: Callable[[int, str], InputError],
) -> pd.DataFrame:
    """The rows of each history in order, with a stand-in for any value that nothing needs.

    `columns` begin with those of the sequence and of the order.
    """
    for column in columns:
        missing = trials[column].isna() & (answered | (column in always))
        if missing.any():
            why = "Every row of a history" if column in always else "A row with a response"
            raise refuse(missing.idxmax(), f"{column} has no value. {why} needs one.")
    sequence, order = columns[:2]
    if (again := trials.duplicated([sequence, order])).any():
        row = trials.loc[again.idxmax()]
        raise refuse(
            again.idxmax(),
            f"{sequence} {row[sequence]} already has a row with {order} {row[order]:g}. Each row "
            "of a history needs a place of its own in the `order`.",
        )
    rows = trials[columns].iloc[distinct(trials, [sequence, order])[0]]
    own = rows.groupby(sequence, observed=True)[columns[1:]]
    return rows.fillna(own.bfill()).fillna(own.ffill()).bfill().ffill()


@dataclass(frozen=True, eq=False)
class Histories:
    sequence: str
    order: str
    rows: pd.DataFrame  # Each history in turn, with the response that was GIVEN, if any.

    @cached_property
    def _history(self) -> tuple[np.ndarray, np.ndarray]:
        return distinct(self.rows, [self.sequence])

    @cached_property
    def steady(self) -> list[str]:
        """The columns that stay the same through every history, such as a child's age."""
        count = len(self._history[0])
        columns = self.rows.columns.drop([self.order, GIVEN])
        return [c for c in columns if len(distinct(self.rows, [self.sequence, c])[0]) == count]

    def leading_to(self, asked: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The histories up to these trials, numbered in HISTORY, and where each trial is in them.

        A history is repeated for each set of values that the trials give its steady columns.
        """
        keys = [self.sequence, self.order]
        at = pd.MultiIndex.from_frame(self.rows[keys]).get_indexer(
            pd.MultiIndex.from_frame(asked[keys])
        )
        columns = [column for column in self.rows if column in asked]
        for column in (column for column in columns if column not in self.steady):
            if (self.rows[column].to_numpy()[at] != asked[column].to_numpy()).any():
                raise InputError(
                    f"{column} changes within a history, so a question cannot set it. To try "
                    "other trials, give `predict` a whole history."
                )
        steady = [column for column in columns if column in self.steady]
        first, version = distinct(asked, [self.sequence, *steady])
        starts = self._history[0][self._history[1][at[first]]]
        lengths = pd.Series(at).groupby(version).max().to_numpy() + 1 - starts
        number = np.repeat(np.arange(len(first)), lengths)
        shifts = starts - (lengths.cumsum() - lengths)
        rows = self.rows[[*columns, GIVEN]].iloc[np.arange(len(number)) + shifts[number]]
        own = {column: asked[column].iloc[first[number]].array for column in steady}
        return rows.assign(**own, **{HISTORY: number}), at - shifts[version]


def without_repeats(
    rows: pd.DataFrame, wanted: np.ndarray, columns: Iterable[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The result of `leading_to`, with only one of any histories that agree in these columns."""
    history = rows[HISTORY].to_numpy()
    starts = first_of_each(history)
    trial = np.arange(len(rows)) - starts[history]
    scripts = np.full((len(starts), trial.max() + 1), -1)
    scripts[history, trial] = distinct(rows, columns)[1]
    _, first, script = np.unique(scripts, axis=0, return_index=True, return_inverse=True)
    kept, place = np.unique(starts[first[script]][history] + trial, return_inverse=True)
    return rows.iloc[kept], place[wanted]
