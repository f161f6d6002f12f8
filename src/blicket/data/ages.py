"""Age in years, its origin, and the signs that two sets of ages are in different units."""

import re
from itertools import permutations
from typing import NamedTuple

import numpy as np

from blicket.data.column import Column
from blicket.data.dates import days_between
from blicket.data.numerals import as_numbers
from blicket.data.source import Age
from blicket.data.view import View
from blicket.errors import InputError

PER_YEAR = {"years": 1, "months": 12, "weeks": 365.25 / 7, "days": 365.25}
OLDEST = 120
# A two-year-old in months is 4 times a six-year-old in years. Under 10, a ratio says little,
# since ages may be counted from the youngest child.
_SUSPECT_RATIO, _SUSPECT_FROM = 4, 10
# The papers' `age_month` holds years, below 6. From 6 months, infants take part in these studies.
_MISLABELLED_BELOW = 6
_UNIT_WORDS = {
    "years": "years?|yrs?",
    "months": "months?|mos?|mths?|mons?",
    "weeks": "weeks?|wks?",
    "days": "days?",
}


class Scale(NamedTuple):
    """How large one task's ages are, and their unit if the study states it."""

    task: str
    largest: float
    unit: str | None


def age_columns(age: Age) -> list[str]:
    return [name for name in (age.column, age.birth, age.test) if name is not None]


def read_ages(view: View) -> np.ndarray:
    """Years for each kept row, or NaN."""
    age = view.source.age
    assert age is not None
    columns = [view.column(name) for name in age_columns(age)]
    if age.column is None:
        years = days_between(columns[0], columns[1], age.date_order) / PER_YEAR["days"] + age.offset
        advice = "Check both dates."
    else:
        values = as_numbers(columns[0])[columns[0].codes]
        if age.unit is None:
            _refuse_named_unit(columns[0], values)
        years = _in_years(values, age)
        advice = "Check it, and `unit` and `offset` under `age`."
    if (impossible := (years < 0) | (years > OLDEST)).any():
        first = np.argmax(impossible)
        place = f"{columns[0].table.name}, column {columns[0].name!r}, row {columns[0].rows[first]}"
        raise InputError(f"{place}: the age is not between 0 and {OLDEST} years. {advice}")
    return years


def stated_origin(view: View) -> float | None:
    age = view.source.age
    assert age is not None
    if not isinstance(age.origin, str):
        return age.origin
    if view.is_secret(age.origin):
        raise InputError(f"age.origin: {age.origin!r} holds dates. Give a number of years.")
    column = view.column(age.origin)
    values = as_numbers(column)
    first = values[column.codes[0]]
    column.refuse(values != first, "cannot be the age origin, which is one number in every row.")
    return float(_in_years(first, age))


def check_one_unit(name: str, years: np.ndarray, age: Age) -> None:
    """Stop at a jump in one file's ages such as a change from years to months would make."""
    if age.column is None or age.unit:
        return
    ages = np.unique(years[years > 0])
    for jump in np.flatnonzero(_is_suspect(ages[1:], ages[:-1])):
        raise InputError(
            f"{name}: ages in {age.column!r} jump from {ages[jump]:.3g} to {ages[jump + 1]:.3g}, "
            'as if in different units. If they are all years, add unit = "years" under `age`.'
        )


def check_same_unit(column: str, scales: list[Scale]) -> None:
    for older, younger in permutations(scales, 2):
        settled = older.unit is not None and younger.unit in (None, older.unit)
        if _is_suspect(older.largest, younger.largest) and not settled:
            raise InputError(
                f"Ages seem to be in different units: {column!r} reaches {older.largest:.3g} in "
                f"task {older.task!r} but {younger.largest:.3g} in task {younger.task!r}. State "
                f'the unit for {older.task!r}, as in age = {{ column = "...", unit = "months" }} '
                '(or "years", "weeks" or "days"), and use `age` in formulas.'
            )


def _refuse_named_unit(column: Column, values: np.ndarray) -> None:
    """Years are the default, but not for a column whose name and values both say otherwise."""
    unit = _named_unit(column.name)
    if unit != "years" and (values >= _MISLABELLED_BELOW).any():
        raise InputError(
            f"{column.table.name}: ages in {column.name!r} reach {np.nanmax(values):g} and would "
            f"be read as years, but the column's name says {unit}. State the unit: "
            f'age = {{ column = "{column.name}", unit = "{unit}" }}, or "years" if they are years.'
        )


def _named_unit(name: str) -> str:
    """The unit in a name such as "Age (months)", "ageInDays" or "agemos", or else years."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    for unit, spellings in _UNIT_WORDS.items():
        if re.search(rf"(?:^|[^a-z]|age(?:in)?)(?:{spellings})(?:old)?(?![a-z])", words):
            return unit
    return "years"


def _is_suspect(larger: np.ndarray | float, smaller: np.ndarray | float) -> np.ndarray:
    return np.asarray(larger >= np.maximum(_SUSPECT_RATIO * smaller, _SUSPECT_FROM))


def _in_years(values: np.ndarray, age: Age) -> np.ndarray:
    return values / PER_YEAR[age.unit or "years"] + age.offset
