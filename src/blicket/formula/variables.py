"""A variable's value in each row: a number, or the label of a factor's level."""

from collections.abc import Callable, MutableMapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from blicket.data.places import RowError
from blicket.data.spelling import in_r_order, spell
from blicket.errors import InputError, choices
from blicket.formula.functions import FACTORS, factor_of, only_centres
from blicket.formula.syntax import FormulaNode

Scales = MutableMapping[str, tuple[float, float]]

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "exp": np.exp,
}


def column(name: str, frame: pd.DataFrame) -> pd.Series:
    if name not in frame.columns:
        raise InputError(f"there is no column {name!r}. {choices(name, frame.columns)}")
    values = frame[name]
    if values.hasnans:
        raise InputError(f"column {name!r} has no value in row {values.isna().idxmax()}.")
    return values


def is_number(values: pd.Series) -> bool:
    """As in R, TRUE and FALSE are the levels of a factor."""
    return is_numeric_dtype(values) and not is_bool_dtype(values)


def labels(values: pd.Series) -> np.ndarray:
    """Each row's level as text, the same whether it was read as an integer, a float or text."""
    codes, distinct = pd.factorize(values)
    return np.array([spell(value) for value in distinct.tolist()], dtype=object)[codes]


def levels(values: pd.Series) -> tuple[str, ...]:
    """The levels that occur: in a categorical's own order, or else sorted as R sorts them."""
    distinct = values.drop_duplicates()
    if isinstance(values.dtype, pd.CategoricalDtype) or is_numeric_dtype(values):
        return tuple(labels(distinct.sort_values()))
    return tuple(in_r_order(dict.fromkeys(labels(distinct))))


def levels_of(variable: FormulaNode, frame: pd.DataFrame) -> tuple[str, ...] | None:
    """A factor's levels, the reference first, or None if the variable is a number."""
    if variable.kind == "call" and variable.value not in FACTORS:
        return None
    name, reference = factor_of(variable)
    values = column(name, frame)
    if variable.kind == "name" and is_number(values):
        return None
    found = levels(values)
    if reference is not None and reference not in found:
        raise InputError(f"{name} has no level {reference!r}. {choices(reference, found)}")
    return tuple(sorted(found, key=lambda level: level != reference))


def numbers(variable: FormulaNode, frame: pd.DataFrame, scales: Scales) -> np.ndarray:
    """A numeric variable's values. A `scale()` that is not yet in `scales` is learnt here."""
    with np.errstate(all="ignore"):
        return _finite(variable, _evaluate(variable, frame, scales), frame)


def _evaluate(node: FormulaNode, frame: pd.DataFrame, scales: Scales) -> np.ndarray:
    if node.kind == "number":
        return np.full(len(frame), float(node.value))
    if node.kind == "name":
        return _as_numbers(node.value, column(node.value, frame))
    first = _evaluate(node.parts[0], frame, scales)
    if node.value == "scale":
        if str(node) not in scales:
            scales[str(node)] = _mean_and_sd(node, _finite(node.parts[0], first, frame))
        mean, sd = scales[str(node)]
        return (first - mean) / sd
    if len(node.parts) == 2:
        return _OPERATIONS[node.kind](first, _evaluate(node.parts[1], frame, scales))
    if node.kind == "call" and node.value != "I":
        return _OPERATIONS[node.value](first)
    return -first if node.kind == "-" else first


def _as_numbers(name: str, values: pd.Series) -> np.ndarray:
    if is_numeric_dtype(values):
        return values.to_numpy(dtype=float)
    converted = pd.to_numeric(values.astype(object), errors="coerce")
    if converted.hasnans:
        text = values[converted.isna()]
        raise InputError(
            f"column {name!r} must hold numbers, but row {text.index[0]} has {text.iloc[0]!r}."
        )
    return converted.to_numpy(dtype=float)


def _mean_and_sd(scale: FormulaNode, values: np.ndarray) -> tuple[float, float]:
    if only_centres(scale):
        return float(values.mean()), 1.0
    if np.ptp(values) == 0:
        raise InputError(f"{scale} needs values that vary, but every row has {values[0]:g}.")
    return float(values.mean()), float(values.std(ddof=1))


def _finite(node: FormulaNode, values: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    bad = ~np.isfinite(values)
    if bad.any():
        raise RowError(f"{node} is not a finite number", frame.index[bad.argmax()])
    return values
