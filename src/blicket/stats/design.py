"""A formula applied to trials: the matrices of a logistic mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from blicket.data.spelling import in_r_order
from blicket.data.trials import Need, Trials, Where, load_table
from blicket.errors import InputError
from blicket.formula.design import Coding, group_labels
from blicket.formula.functions import FACTORS, columns_of
from blicket.formula.parse import Formula, Group, Term
from blicket.formula.syntax import read


def load_for(
    formulas: Sequence[Formula], data: Any, where: Where = None, sheet: str | None = None
) -> Trials:
    """The rows that have a value in every column of the formulas, which share one outcome."""
    outcome = formulas[0].response
    if outcome is None:
        raise InputError(f"the formula needs an outcome, as in correct ~ {formulas[0]}.")
    needs = {outcome: Need("binary")}
    terms: list[Term] = []
    for formula in formulas:
        if formula.response not in (outcome, None):
            raise InputError(
                f"models to compare need the same outcome. {formula} is not of {outcome}."
            )
        if outcome in (*formula.predictors, *formula.factors):
            raise InputError(f"{outcome} is on both sides of the formula's ~.")
        needs |= dict.fromkeys(formula.factors, Need("id"))
        terms += chain(formula.terms, *(group.terms for group in formula.groups))
    for variable in map(read, chain.from_iterable(terms)):
        for name in columns_of(variable):
            if variable.kind == "call" and variable.value in FACTORS:
                needs.setdefault(name, Need("label"))
            else:
                needs[name] = Need("any")
    trials = load_table(data, needs, where, sheet)
    if trials.frame[outcome].nunique() == 1:
        raise InputError(f"{outcome} is the same in every row, so there is nothing to explain.")
    return trials


@dataclass(frozen=True, eq=False)
class Block:
    """One bracket of the formula. `matrix` is (rows, effects); `index` is each row's level."""

    group: Group
    coding: Coding
    matrix: np.ndarray
    levels: pd.Index
    index: np.ndarray

    @classmethod
    def of(cls, group: Group, rows: pd.DataFrame) -> Self:
        labels = group_labels(group, rows)
        levels = pd.Index(in_r_order(dict.fromkeys(labels)))
        if len(levels) == 1:
            raise InputError(
                f"{group.name} is {levels[0]!r} in every row, so nothing can vary by it. "
                f"Take {group} out of the formula."
            )
        coding = Coding.learn(group.terms, rows)
        return cls(group, coding, coding.matrix(rows), levels, levels.get_indexer(labels))


@dataclass(frozen=True, eq=False)
class Design:
    """logit P(outcome = 1) = `matrix` β + Σ over blocks of `block.matrix` b[`block.index`]."""

    formula: Formula
    rows: pd.DataFrame
    outcome: np.ndarray
    coding: Coding
    matrix: np.ndarray
    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, formula: Formula, rows: pd.DataFrame) -> Self:
        coding = Coding.learn(formula.terms, rows)
        outcome = rows[formula.response].to_numpy(dtype=float)
        blocks = tuple(Block.of(group, rows) for group in formula.groups)
        return cls(formula, rows, outcome, coding, coding.matrix(rows), blocks)
