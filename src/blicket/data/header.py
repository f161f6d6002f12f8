"""Finding the table in a grid of cells, below any title."""

import re

import numpy as np
import pandas as pd

from blicket.data.spelling import tidy
from blicket.errors import InputError

MAX_COLUMNS = 5_000
SAMPLE_ROWS = 100
_LETTER = re.compile(r"[^\W\d_]")


def find_header(grid: pd.DataFrame) -> int:
    """The first row with the most distinct words over the columns that are in use.

    Titles and groups of columns have fewer; units and data come later.
    """
    top = grid.head(SAMPLE_ROWS).to_numpy(dtype=object)
    filled = top != ""
    if not filled.any():
        raise InputError("it is empty.")
    wide = filled[filled.sum(axis=1) * 2 > filled.sum(axis=1).max()]
    in_use = wide.mean(axis=0) > 0.5
    words = [len({cell for cell in row[in_use] if _LETTER.search(cell)}) for row in top]
    # A header may lack one of them: R's row names, or a name that is repeated or a number.
    numbers = [any(cell and not _LETTER.search(cell) for cell in row) for row in top]
    best = int(np.argmax(words))
    if best and numbers[best] and not numbers[best - 1] and words[best - 1] > 1:
        return best - 1
    return best


def below_header(grid: pd.DataFrame, header: int) -> pd.DataFrame:
    """The named columns, indexed by the row numbers that a spreadsheet shows."""
    names = [tidy(name) for name in grid.iloc[header]]
    named = [position for position, name in enumerate(names) if name]
    table = grid.iloc[header + 1 :, named].set_axis([names[i] for i in named], axis="columns")
    table.index = table.index + 1
    blank = table
    for position in range(table.shape[1]):
        blank = blank[blank.iloc[:, position].str.strip() == ""]
    return table.drop(index=blank.index) if len(blank) else table


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"it has more than the limit of {MAX_COLUMNS:,} columns.")
