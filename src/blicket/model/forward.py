"""From coefficients to the distribution of a task's responses, in NumPy or JAX.

Inputs give the parameters' values over a grid, the task's rule makes a prediction from them, and
its family a distribution from that. A task is split into a hashable *program*, which is all that
compiled code depends on, and *data*.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from blicket.arrays import MANY_CELLS, Array, align, kept, where
from blicket.data.spelling import position_among
from blicket.equations.bounds import Bounds
from blicket.equations.evaluator import Variable
from blicket.equations.memory import CHOSEN
from blicket.equations.program import Memo
from blicket.model.families import COUNT, RESPONSE, Family, family_of
from blicket.model.families.categorical import Choice
from blicket.model.grid import RANK, Grid
from blicket.model.histories import GIVEN, HISTORY, Histories, without_repeats
from blicket.model.inputs import Input, InputData, Unknowns, lay_out_input, used_columns
from blicket.model.predictor import Predictor
from blicket.model.rows import codes_in, distinct
from blicket.study.links import LINKS
from blicket.study.parameter import RANGES
from blicket.study.response import NOISE
from blicket.study.task import TaskModel, Use
from blicket.tasks.kind import Kind, Request, Rule
from blicket.tasks.learner import WANTED

_VALUES_IN_A_TRIAL = 1_000_000  # Of a learner, over all its histories and a batch of draws.
_NARROW = 4  # Coefficients.
# The most cells for each distinct trial at which a grid is quicker than a list.
_SLACK, _LITTLE_SLACK = 2.75, 1.4


class TaskData(NamedTuple):
    inputs: tuple[InputData, ...]
    arrays: dict[str, Any]  # For the rule.
    constants: dict[str, Array]  # For the family.
    statistics: Array  # Of the responses, summed in each cell: (statistic, *grid)


@dataclass(frozen=True)
class TaskProgram:
    rule: Rule
    takes: tuple[str, ...]  # The inputs that the rule takes. Any others are the family's.
    family: Family
    inputs: tuple[tuple[str, Input], ...]
    # A number for each input. Inputs of different tasks that have the same one are equal.
    identities: tuple[int, ...]
    # A rule that loops over trials needs many draws at once to outweigh Python's overhead.
    least_draws: int = field(default=1, compare=False, repr=False)

    def distribution(self, data: TaskData, scalars: Array, effects: Sequence[Array]) -> Array:
        """(entry, ..., *grid), with length 1 along any axis that makes no difference."""
        return self._distribution(data, scalars, effects, {})

    def log_likelihood(
        self, data: TaskData, scalars: Array, effects: Sequence[Array], memo: Memo
    ) -> Array:
        """Of the responses in each cell, as (..., *grid)."""
        natural = self.family.natural_parameters(self._distribution(data, scalars, effects, memo))
        natural, statistics = align((natural, 1), (data.statistics, 1))
        if len(statistics) == 2:  # Taken apart, two options need never be stacked in memory.
            return sum(map(_product, natural, statistics))
        # Worked out inside the sum, stacked logarithms would not vectorise.
        return _product(kept(natural), statistics).sum(0)

    def values(
        self, data: TaskData, scalars: Array, effects: Sequence[Array], memo: Memo
    ) -> dict[str, Array]:
        """Of the inputs and of the family's constants, by name."""
        values = dict(data.constants)
        for (name, value), own, key in zip(self.inputs, data.inputs, self.identities, strict=True):
            if key not in memo:
                memo[key] = value(own, scalars, effects)
            values[name] = memo[key]
        return values

    def _distribution(
        self, data: TaskData, scalars: Array, effects: Sequence[Array], memo: Memo
    ) -> Array:
        values = self.values(data, scalars, effects, memo)
        prediction = self.rule(data.arrays | {name: values[name] for name in self.takes}, memo)
        return self.family.distribution(prediction, values)


def _product(natural: Array, statistic: Array) -> Array:
    """An option that nobody chose adds nothing, even if it is impossible."""
    return statistic * where(statistic != 0, natural, 0.0)


@dataclass(frozen=True, eq=False)
class LaidOut:
    program: TaskProgram
    data: TaskData
    grid: Grid


def lay_out(
    task: TaskModel,
    predictors: Mapping[str, Predictor],
    rows: pd.DataFrame,
    unknowns: Unknowns,
    *,
    histories: Histories | None = None,
    participant: str | None = None,
    by_participant: bool = False,
    pad: bool = False,
    scored: bool = False,
    others: Collection[pd.DataFrame] = (),
) -> LaidOut:
    """A task over these rows, with their responses if they have any.

    A learner's grid has the `histories` that lead to the rows. Any other is by `participant` if
    that is quicker, or if `by_participant` asks for it.
    `pad` rounds the grid's size up, and lets it share axes with the rows of `others`. If the
    task is only to be `scored`, its distribution may leave out options that nobody chose.
    """
    kind, family = task.kind, family_of(task)
    uses = [use for use in task.uses.values() if use.parameter]
    varying = [used_columns(predictors[str(use.parameter)], use, rows) for use in uses]
    columns = list(dict.fromkeys(chain(kind.columns, kind.sets, *varying)))
    # Empty cells pay only if much work is shared, and none is if an input varies with every column.
    shares_little = kind.small or any(len(used) == len(columns) for used in varying)
    slack = 0 if kind.custom else _LITTLE_SLACK if shares_little else _SLACK
    encoded: dict[str, np.ndarray] = {}
    if kind.learning and histories:
        trials, wanted = histories.leading_to(rows)
        if kind.learning.chosen is None and not by_participant:
            trials, wanted = without_repeats(trials, wanted, columns)
        grid, encoded = _in_order(task, trials, wanted, columns, pad)
    elif participant and by_participant:
        grid = _by_participant(rows, columns, participant, pad)
    elif participant not in columns:
        grid = Grid.crossed(rows, columns, slack=slack, pad=pad, others=others)
    else:
        grid = min(
            Grid.crossed(rows, columns, slack=slack, pad=pad, others=others),
            _by_participant(rows, columns, participant, pad),
            key=lambda own: sum(math.prod(own.shape_of(used)) for used in [columns, *varying]),
        )
    inputs = {name: lay_out_input(u, predictors, grid, unknowns) for name, u in task.uses.items()}
    if pad and kind.small:
        inputs = _widened(inputs)
    for column in (*kind.columns, *kind.sets):
        cells, shape = grid.over([column])
        values = encode_column(kind, column, cells)
        encoded[column] = values.reshape(*values.shape[:-1], *shape)
    cells, shape = grid.over(["scene"] if len(kind.options) > 1 else [])
    constants = {name: own.reshape(-1, *shape) for name, own in family.constants(cells).items()}
    statistics = _statistics(family, rows, grid) if RESPONSE in rows else np.zeros(0)
    variables = {}
    for name, (value, own) in inputs.items():
        trials = _shape(own)[-RANK:]
        variables[name] = Variable(trials, _bounds(task.uses[name], value))
        # Equations take log odds, so that 1 minus a probability is exact however near 1 it is.
        for_equations = not (kind.custom or name in (NOISE, *task.response.parameters))
        if for_equations and LINKS[value.link].log_odds:
            inputs[name] = replace(value, as_log_odds=True), own
            variables[name] = Variable(trials, log_odds=True)
    chosen = statistics != 0 if scored and isinstance(family, Choice) else None
    rule, arrays, options = kind.prepare(Request(encoded, variables, chosen))
    if options is not None:
        statistics = np.take_along_axis(statistics, options, 0)
    program = TaskProgram(
        rule,
        tuple(kind.parameters),
        family,
        tuple((name, program) for name, (program, _) in inputs.items()),
        tuple(range(len(inputs))),
        max(1, _VALUES_IN_A_TRIAL * grid.shape[1] // max(rule.size, math.prod(grid.shape)))
        if kind.learning
        else 1,
    )
    data = tuple(data for _, data in inputs.values())
    return LaidOut(program, TaskData(data, arrays, constants, statistics), grid)


def _in_order(
    task: TaskModel, rows: pd.DataFrame, wanted: np.ndarray, columns: list[str], pad: bool
) -> tuple[Grid, dict[str, np.ndarray]]:
    """A grid of whole histories, with the cells that are wanted and what was chosen in each."""
    grid = Grid.by_participant(rows, columns, HISTORY, pad=pad)
    is_wanted = np.zeros(grid.shape, dtype=bool)
    is_wanted.flat[grid.position[wanted]] = True
    encoded = {WANTED: is_wanted}
    if task.kind.learning and task.kind.learning.chosen is not None:
        values = encode_chosen(task, rows[GIVEN])
        chosen = np.zeros((*values.shape[:-1], is_wanted.size))
        chosen[..., grid.position] = values
        encoded[CHOSEN] = chosen.reshape(*values.shape[:-1], *grid.shape)
    return replace(grid, position=grid.position[wanted]), encoded


def encode_chosen(task: TaskModel, responses: pd.Series) -> np.ndarray:
    """1 at the option chosen, as (option, row), or else the number given, or 0 if none.

    Ratings that are words count as 1, 2 and so on.
    """
    if task.kind.learning and task.kind.learning.chosen:
        return 1.0 * (
            np.arange(len(responses.cat.categories))[:, None] == responses.cat.codes.to_numpy()
        )
    if responses.dtype != "category":
        return responses.fillna(0).to_numpy()
    labels = responses.cat.categories
    numbers = pd.to_numeric(labels, errors="coerce")
    values = np.arange(len(labels)) + 1.0 if numbers.hasnans else numbers
    return np.append(values, 0.0)[responses.cat.codes]


def _by_participant(rows: pd.DataFrame, columns: list[str], participant: str, pad: bool) -> Grid:
    """Each participant's distinct trials, sorted so that they line up with other people's."""
    first, cell = distinct(rows, [participant, *columns])
    grid = Grid.by_participant(rows.iloc[first], columns, participant, pad=pad)
    return replace(grid, position=grid.position[cell])


def _statistics(family: Family, rows: pd.DataFrame, grid: Grid) -> np.ndarray:
    which, amounts = family.statistics(rows)
    sums = np.zeros((family.size, math.prod(grid.shape)))
    np.add.at(sums, (which, grid.position), amounts * rows[COUNT].to_numpy())
    return sums.reshape(-1, *grid.shape)


def _shape(data: InputData) -> tuple[int, ...]:
    """Of an input's values."""
    parts = [data.offset, *(part for design, at in data.groups for part in (design[0], at))]
    return np.broadcast_shapes(data.design.shape[1:], *(part.shape for part in parts))


def _bounds(use: Use, program: Input) -> Bounds:
    """Of an input's values: those of its link, within the range that the priors must keep."""
    low, high = LINKS[program.link].inverse(np.array([-np.inf, np.inf]))
    return Bounds(max(low, RANGES[use.domain][0]), min(high, RANGES[use.domain][1]))


def _widened(inputs: dict[str, tuple[Input, InputData]]) -> dict[str, tuple[Input, InputData]]:
    """Spread narrow designs over the axes of the widest input.

    A gradient that is summed over an outer axis does not vectorise, whereas a product with the
    spread design does.
    """
    plain = {name: data for name, (program, data) in inputs.items() if not program.table}
    widest = max(map(_shape, plain.values()), key=math.prod, default=())
    if math.prod(widest) > MANY_CELLS:  # `arrays.spread` then does better.
        return inputs

    def widen(data: InputData) -> InputData:
        count = len(data.design)
        if count > _NARROW or np.broadcast_shapes(_shape(data), widest) != widest:
            return data
        return data._replace(design=np.broadcast_to(data.design, (count, *widest)))

    return inputs | {name: (inputs[name][0], widen(data)) for name, data in plain.items()}


def encode_column(kind: Kind, column: str, rows: pd.DataFrame) -> np.ndarray:
    """Numbers, the positions of labels, or for a set 0 or 1 as (level, row)."""
    if column in kind.sets:
        cells = rows[column].astype("category").cat
        listed = [np.isin(kind.sets[column], cell.split("|")) for cell in cells.categories]
        return np.array(listed, dtype=float).T[:, cells.codes]
    levels = kind.columns[column]
    if levels and column in kind.open_columns:
        cells = rows[column].astype("category").cat
        return np.array([*map(position_among(levels), cells.categories.astype(str))])[cells.codes]
    return rows[column].to_numpy(float) if levels is None else codes_in(rows[column], levels)
