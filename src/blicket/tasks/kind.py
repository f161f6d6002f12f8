"""What a study needs to know about a kind of task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from blicket.arrays import Array
from blicket.equations.evaluator import Variable
from blicket.equations.program import Memo

Domain = Literal["real", "positive", "probability"]
# Each dimension of a table, in order, with its levels: all numbers or all labels.
Dimensions = tuple[tuple[str, tuple[float | str, ...]], ...]
BINARY = ("0", "1")


class Rule(Protocol):
    """From parameters and prepared arrays, by name, to log probabilities (option, ...).

    A kind with no options returns a number (1, ...) for its family in their place. A rule holds no
    data and compares by value, so equal rules share compiled code.
    """

    @property
    def size(self) -> int:
        """The cells of its largest array at one draw, if it knows of any beyond its result."""

    def __call__(self, inputs: Mapping[str, Array], memo: Memo | None = None) -> Array: ...


class Request(NamedTuple):
    """The trials that a rule is wanted for. Arrays broadcast over one grid of trials."""

    # Numbers, or the positions of labels. A set is 0 or 1 for each level, as (level, *grid).
    columns: Mapping[str, np.ndarray]
    # Each parameter's shape over the grid, and its bounds and whether it comes as log odds.
    parameters: Mapping[str, Variable] = {}
    # Whether each option was ever chosen, as (option, *grid), if no other option is needed.
    chosen: np.ndarray | None = None
    # For checking: the rule then looks for trouble, and raises an error in place of a NaN.
    strict: bool = False


class Prepared(NamedTuple):
    rule: Rule
    arrays: dict[str, np.ndarray]  # All that needs no parameter, done once and not per gradient.
    # If the rule returns only some options: which they are, as (entry, *grid).
    options: np.ndarray | None = None


class Written(NamedTuple):
    """A task as the settings of a study file that writes its equations out."""

    dimensions: Mapping[str, Any]
    equations: Mapping[str, Any]
    equation: str
    options: str | None = None
    sets: Mapping[str, str] = {}
    levels: Mapping[str, tuple[str, ...]] = {}
    rename: Mapping[str, str] = {}
    memory: tuple[str, ...] = ()  # The names that a learner supplies: memories, and `chosen`.


class Learning(NamedTuple):
    """What a task with a memory needs on every trial, even one with no response."""

    needs: frozenset[str]  # Parameters and columns.
    chosen: Sequence[str] | None  # The dimensions of the response, if an update uses it.


@dataclass(frozen=True)
class Kind:
    """A task's inputs and responses, and the way to get its rule for some trials."""

    prepare: Callable[[Request], Prepared]
    parameters: Mapping[str, Domain]
    # A label column has its levels, and reaches the rule as their positions. A number has None.
    columns: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    # One tuple of response options, or one for each level of the column `scene`. () for a number.
    options: tuple[tuple[str, ...], ...] = (BINARY,)
    # Parameters that are tables. Each reaches the rule whole, as (*dimensions, ...).
    tables: Mapping[str, Dimensions] = field(default_factory=dict)
    # Columns whose cells list levels.
    sets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Label columns that may hold other labels than their levels. Those have the position -1.
    open_columns: frozenset[str] = frozenset()
    # For a column, what to tell a user whose data lack it.
    advice: Mapping[str, str] = field(default_factory=dict)
    # The position of the first row that the task cannot describe, and why.
    find_fault: Callable[[Mapping[str, Array]], tuple[int, str] | None] = lambda columns: None
    # Its equations. A user's own function has none.
    written: Callable[[], Written] | None = None
    # A user's own code sees one input at a time, and a saved file cannot hold it.
    custom: bool = False
    # Whether it does little work for each trial, so that repeating some of it costs little.
    small: bool = True
    # Whether it gives probabilities for all parameters in their domains, and so needs no trying.
    sound: bool = False
    learning: Learning | None = None

    @property
    def binary(self) -> bool:
        return self.options == (BINARY,)
