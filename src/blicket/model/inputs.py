"""From coefficients to the value of one parameter over a grid, in NumPy or JAX.

Like a task, an input is split into a hashable *program* and its *data*.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from blicket.arrays import Array, align, kept, namespace, spread
from blicket.formula.design import group_labels, offset_of
from blicket.formula.parse import predictors_of
from blicket.model.grid import RANK, Grid
from blicket.model.group_effects import GroupEffects, GroupTerm
from blicket.model.predictor import Predictor
from blicket.model.rows import crossed
from blicket.study.links import LINKS, Link
from blicket.study.task import Use


@dataclass(frozen=True)
class Unknowns:
    """The order in which scalars and group effects are passed, and values for what is not."""

    scalars: Sequence[str]
    effects: Sequence[GroupEffects]
    known: Mapping[str, float] = field(default_factory=dict)

    def values(self, draws: pd.DataFrame, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """The scalars (name, draw), and each of the effects (term, level, draw)."""
        scalars = draws[list(self.scalars)].to_numpy(float).T
        return scalars, [own.values(draws, seed) for own in self.effects]


class InputData(NamedTuple):
    """In these shapes, `cells` are a table's dimensions, if any, and then the grid."""

    offset: Array  # (*cells)
    design: Array  # (coefficient, *cells)
    groups: tuple[tuple[Array, Array], ...]  # Each group's design (term, *cells) and levels.


@dataclass(frozen=True)
class Input:
    link: Link
    table: tuple[int, ...] = ()  # The sizes of a table's dimensions.
    start: int = 0  # The scalar that the design's first column multiplies.
    effects: tuple[tuple[int, range], ...] = ()  # For each group: which effects, and which terms.
    as_log_odds: bool = False  # Whether a probability is given as its log odds.

    def __call__(self, data: InputData, scalars: Array, effects: Sequence[Array]) -> Array:
        """From scalars (name, ...) and effects (term, level, ...) to (*table, ..., *grid)."""
        value = data.offset
        if count := len(data.design):
            product = scalars[self.start : self.start + count].T @ data.design.reshape(count, -1)
            value = value + product.reshape(*scalars.shape[1:], *data.design.shape[1:])
        for (index, terms), (design, levels) in zip(self.effects, data.groups, strict=True):
            own = _gather(effects[index][terms.start : terms.stop], levels)
            for effect, column in zip(own, design, strict=True):
                value, effect, column = align((value, 0), (effect, 0), (column, 0))
                shape = np.broadcast_shapes(value.shape, effect.shape, column.shape)
                value = spread(value, shape) + spread(effect, shape) * column
        link, value = LINKS[self.link], kept(value) if self.effects else value
        value = link.log_odds(value) if self.as_log_odds and link.log_odds else link.inverse(value)
        if not self.table:
            return value
        xp, batch = namespace(value), value.ndim - len(self.table) - RANK
        value = xp.moveaxis(value, range(batch), range(len(self.table), len(self.table) + batch))
        return xp.broadcast_to(value, (*self.table, *value.shape[len(self.table) :]))


def _gather(effects: Array, levels: Array) -> Array:
    """From (term, level, ...) to (term, ..., *cells)."""
    if namespace(effects) is np:
        return np.moveaxis(effects, 1, -1)[..., levels]
    return effects.at[:, levels].get(mode="promise_in_bounds", wrap_negative_indices=False)


def group_terms(predictor: Predictor, use: Use, columns: Iterable[str]) -> list[GroupTerm]:
    """The groups that apply. One whose factor is not among the columns adds nothing."""
    known = {*columns, *dict(use.dimensions)}
    return [term for term in predictor.groups if use.groups and set(term.group.factor) <= known]


def used_columns(predictor: Predictor, use: Use, columns: Iterable[str]) -> list[str]:
    """Those of the trials' columns that the input varies with."""
    used = list(predictor.definition.formula.without_groups().predictors)
    for term in group_terms(predictor, use, columns):
        used += [*predictors_of(term.coding.terms), *term.group.factor]
    return [column for column in dict.fromkeys(used) if column not in dict(use.dimensions)]


def lay_out_input(
    use: Use, predictors: Mapping[str, Predictor], grid: Grid, unknowns: Unknowns
) -> tuple[Input, InputData]:
    table = tuple(len(levels) for _, levels in use.dimensions)
    if use.parameter is None:
        value = np.full([1] * (len(table) + RANK), use.value)
        return Input("identity", table), InputData(value, np.zeros((0, *value.shape)), ())

    def over(columns: Sequence[str]) -> tuple[pd.DataFrame, tuple[int, ...]]:
        cells, shape = grid.over(c for c in columns if c not in dict(use.dimensions))
        sizes = [len(levels) if name in columns else 1 for name, levels in use.dimensions]
        dimensions = tuple(own for own in use.dimensions if own[0] in columns)
        return crossed(cells, dimensions), (*sizes, *shape)

    predictor, known = predictors[use.parameter], unknowns.known
    formula = predictor.definition.formula
    cells, shape = over(formula.without_groups().predictors)
    matrix, names = predictor.matrix(cells), predictor.coefficients
    place = {name: index for index, name in enumerate(unknowns.scalars)}
    # A coefficient that is neither unknown nor known belongs to other trials than these.
    values = [0.0 if name in place else known.get(name, 0.0) for name in names]
    offset = (matrix @ values + offset_of(formula, cells)).reshape(shape)
    free = [column for column, name in enumerate(names) if name in place]
    at = np.array([place[names[column]] for column in free], dtype=int)
    start = int(at.min()) if free else 0
    design = np.zeros((at.max(initial=-1) + 1 - start, *shape))
    design[at - start] = matrix[:, free].T.reshape(len(free), *shape)

    positions, groups = [], []
    unknown = {term: i for i, effects in enumerate(unknowns.effects) for term in effects.terms}
    for term in group_terms(predictor, use, grid.columns):
        index = unknown.get(term)
        effects = GroupEffects((term,), term.levels) if index is None else unknowns.effects[index]
        cells, shape = over(predictors_of(term.coding.terms))
        columns = term.coding.matrix(cells).T.reshape(-1, *shape)
        cells, shape = over(term.group.factor)
        # Only an empty cell of the grid can have a level that no trial has.
        levels = pd.Index(effects.levels).get_indexer(group_labels(term.group, cells))
        levels = levels.clip(0).reshape(shape).astype(np.int32)
        if index is None:
            given = np.reshape([known.get(n, 0.0) for n in effects.deviations], (len(columns), -1))
            offset = offset + (given[:, levels] * columns).sum(0)
        else:
            positions.append((index, effects.rows_of(term)))
            groups.append((columns, levels))
    program = Input(predictor.definition.link, table, start, tuple(positions))
    return program, InputData(offset, design, tuple(groups))
