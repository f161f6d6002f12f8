"""One column of a lab's table. Work is done once for each distinct cell, not for each row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from blicket.data.delimited import SAVE_AS_UNICODE
from blicket.data.read import Table
from blicket.data.spelling import counted, key, shown, spell
from blicket.errors import InputError


@dataclass(frozen=True, eq=False)
class Column:
    """Row `rows[i]` of `table` holds `texts[codes[i]]`."""

    table: Table
    name: str
    texts: pd.Index
    codes: np.ndarray
    rows: np.ndarray
    is_factor: bool = False  # a frame's Categorical, whose order `texts` keeps
    is_typed: bool = False  # stored as numbers, so that a point is surely a decimal point

    @classmethod
    def of(cls, table: Table, position: int, kept: np.ndarray) -> Self:
        """The column at `position`, in the rows at the positions `kept`."""
        values = table.cells.iloc[:, position]
        is_factor = isinstance(values.dtype, pd.CategoricalDtype)
        codes, distinct = values.array.take(kept).factorize()
        texts = _as_text(pd.Index(np.asarray(distinct) if is_factor else distinct))
        if is_factor:
            order = np.argsort(distinct.codes)
            texts, codes = texts[order], np.append(np.argsort(order), -1)[codes]
        if (codes < 0).any():
            texts, codes = texts.insert(len(texts), ""), np.where(codes < 0, len(texts), codes)
        rows = values.index.to_numpy()[kept]
        return cls(table, values.name, texts, codes, rows, is_factor, values.dtype.kind in "iuf")

    @classmethod
    def constant(cls, table: Table, name: str, value: object, kept: np.ndarray) -> Self:
        texts, rows = pd.Index([spell(value)]), table.cells.index.to_numpy()[kept]
        setting = replace(table, name=f"{table.name} (set by `constants`)")
        return cls(setting, name, texts, np.zeros(len(kept), dtype=int), rows, is_typed=True)

    def relabelled(self, labels: Mapping[str, object]) -> Self:
        new = {key(old): spell(label) for old, label in labels.items()}
        texts = [new.get(key(text), text) for text in self.texts.tolist()]
        return replace(self, texts=pd.Index(texts, dtype="str"))

    def spelling_keys(self) -> np.ndarray:
        """For each distinct cell, the key that its other spellings share."""
        return np.array([key(text) for text in self.texts.tolist()], dtype=object)

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.texts))

    def assumed_spellings(self) -> list[str]:
        """The cells whose letters rest on taking the file's code page for the Western one."""
        if not self.table.code_page:
            return []
        foreign = self.texts.str.fullmatch("[^A-Za-z]*[¡-\uffff]{2}[^A-Za-z]*")
        self.refuse(foreign, f"seems to be in another alphabet. {SAVE_AS_UNICODE}")
        return [shown(text) for text in self.texts if not text.isascii()]

    def refuse(self, bad: np.ndarray, problem: str, *, secret: bool = False) -> None:
        """Stop at the first row whose cell is one of the `bad` texts, if there is one."""
        found = np.flatnonzero(np.asarray(bad)[self.codes])
        if len(found):
            cell = "this cell" if secret else shown(self.texts[self.codes[found[0]]])
            others = len(np.unique(self.rows[found])) - 1
            more = f" (and {counted(others, 'more row')})" if others else ""
            place = f"{self.table.name}, column {self.name!r}, row {self.rows[found[0]]}{more}"
            raise InputError(f"{place}: {cell} {problem}")


def _as_text(values: pd.Index) -> pd.Index:
    if isinstance(values.dtype, pd.StringDtype):
        return values.astype("str")
    # Arrow is much quicker, but writes long whole numbers, which may be ids, with an exponent.
    if values.dtype.kind in "iu" or (values.dtype.kind == "f" and not (abs(values) >= 1e10).any()):
        return pd.Index(pa.array(values).cast(pa.string()), dtype="str")
    return pd.Index([spell(value) for value in values.tolist()], dtype="str")
