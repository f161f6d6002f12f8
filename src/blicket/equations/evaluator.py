"""The value of each equation, as a graph over the inputs and the columns of the trials."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from blicket.data.spelling import cased, key
from blicket.equations.bounds import ANY, Bounds
from blicket.equations.definitions import Cases
from blicket.equations.dimensions import Dimension
from blicket.equations.functions import FAULTS, FUNCTIONS, OPERATORS
from blicket.equations.graph import (
    ONE,
    ZERO,
    Axis,
    Node,
    apply,
    constant,
    nonzero,
    probability,
    variable,
    where,
)
from blicket.equations.indexing import Index, largest, pick, positions, stack
from blicket.equations.program import arrays_of
from blicket.equations.syntax import Call, Expression, Name, Number, Text
from blicket.equations.system import ALONG, Shape, System, arguments_of
from blicket.equations.values import Value, choose, each, number

# XLA runs one loop over a (2, 2, trials) table at half the speed of four loops over trials.
# But each cell then has code of its own, which takes time to compile.
_MOST_UNROLLED, _MOST_UNROLLED_IN_ALL = 16, 250  # Cells.
_MOST_FAULTS = 2.0**30
_NOTHING = Value(ZERO)


class Variable(NamedTuple):
    """What is known of an input before it has values."""

    trials: tuple[int, ...] = ()  # Its shape over the trials.
    bounds: Bounds = ANY
    log_odds: bool = False  # Whether it is a probability that arrives as its log odds.


class Evaluated(NamedTuple):
    """A value, and for each cell the code of the first fault that it depends on, or 0."""

    value: Value
    fault: Node = ZERO

    def at(self, indices: Mapping[Axis, Index]) -> "Evaluated":
        return Evaluated(self.value.at(indices), pick(self.fault, indices))


class Evaluator:
    """Evaluates every equation of a system. No arithmetic is done that needs an input.

    `columns` are arrays over the trials: labels as their positions among the column's labels, and
    a set as 0 or 1 for each level. `inputs` has whatever is known of the inputs.
    With `unroll`, each cell of a short dimension is computed by itself.
    """

    def __init__(
        self,
        system: System,
        columns: Mapping[str, np.ndarray],
        inputs: Mapping[str, Variable] | None = None,
        *,
        unroll: bool = False,
    ) -> None:
        self.system = system
        self.faults: dict[float, str] = {}
        self._codes: dict[str, float] = {}
        self._case_counts = {
            spelling
            for dimension in system.dimensions.values()
            if not dimension.numeric
            for spelling, count in Counter(map(key, dimension.labels)).items()
            if count > 1
        }
        self.axes = {
            name: Axis(len(own), name, unroll and len(own) <= _MOST_UNROLLED)
            for name, own in system.dimensions.items()
        }

        self.results: dict[str, Evaluated] = {}
        for name, own in system.dimensions.items():
            levels = own.levels if own.numeric else [self._code(label) for label in own.labels]
            self._define(name, constant(levels, [self.axes[name]]))
        for name, along in system.inputs.items():
            trials, bounds, log_odds = (inputs or {}).get(name, Variable())
            given = variable(name, self.axes_of(along), trials, bounds)
            self._define(name, probability(given) if log_odds else given)
        for name, dimension in system.sets.items():
            self._define(name, constant(1.0 * columns[name], [self.axes[dimension]]))
        for name, column in system.columns.items():
            codes = np.array([*map(self._code, column.labels), -1])  # -1 is any other label.
            self._define(
                name, constant(codes[columns[name]] if column.text else 1.0 * columns[name])
            )
        for name, tree in system.equations.items():
            self.results[name] = self.evaluate(tree)

    def axes_of(self, dimensions: Iterable[str]) -> list[Axis]:
        return [self.axes[name] for name in dimensions]

    def _define(self, name: str, node: Node) -> None:
        self.results[name] = Evaluated(Value(node))

    def _code(self, label: str) -> float:
        """A number that stands for a label. Case counts only where it sets two levels apart."""
        spelling = cased(label) if key(label) in self._case_counts else key(label)
        return self._codes.setdefault(spelling, float(len(self._codes)))

    def with_fault(self, result: Evaluated, faulty: Node, message: str) -> Evaluated:
        """Earlier faults have higher codes, so that the largest code is the first cause."""
        if faulty.number is False:
            return result
        self.faults[code := _MOST_FAULTS - len(self.faults)] = message
        return Evaluated(result.value, _first([result.fault, where(faulty, code, 0.0)]))

    def evaluate(self, tree: Expression) -> Evaluated:
        match tree:
            case Number(value=value):
                return Evaluated(number(value))
            case Text(value=label):
                return Evaluated(number(self._code(label)))
            case Name(name=name):
                return self.results[name]
            case Cases():
                return self._cases(tree)
            case Call(function="at"):
                return self._at(tree, self.evaluate(tree.arguments[0]))
            case Call(function=function) if function in ALONG:
                return self._along(tree)
        assert isinstance(tree, Call)
        return self._cellwise(tree)

    def complement(self, tree: Expression) -> Value:
        """1 minus a probability, which keeps its precision where the probability is nearly 1."""
        while isinstance(tree, Name) and tree.name in self.system.equations:
            tree = self.system.equations[tree.name]
        match tree:
            case Call(function="plogis" | "pnorm" as function):
                values = {name: self.evaluate(a).value for name, a in arguments_of(tree).items()}
                mirrored = {name: v if name == "sd" else -v for name, v in values.items()}
                return choose(values["q"].possible, FUNCTIONS[function](**mirrored), Value(ONE))
            case Call(function="ifelse"):
                test, yes, no = arguments_of(tree).values()
                return choose(self.evaluate(test).value.holds, *map(self.complement, (yes, no)))
            case Call(function="at", arguments=(table,)) if self._sums_to_one(table, tree.keywords):
                return self._elsewhere(tree)
        return Value(ONE) - self.evaluate(tree).value

    def _sums_to_one(self, tree: Expression, dimensions: Iterable[str]) -> bool:
        while isinstance(tree, Name) and tree.name in self.system.equations:
            tree = self.system.equations[tree.name]
        if not (isinstance(tree, Call) and tree.function in ("normalise", "softmax")):
            return False
        return set(_dimensions_named(tree)) == set(dimensions)

    def _elsewhere(self, call: Call) -> Value:
        """The mass of a distribution outside the cell that `at` takes, or 1 if it has none."""
        indices = self._indices(call)[0]
        copies = {axis: axis._replace(name=f"{axis.name}'") for axis in indices}
        table = self.evaluate(call.arguments[0]).value
        table = table.at({axis: positions(copy) for axis, copy in copies.items()})
        differs = (apply("!=", positions(copies[axis]), at) for axis, at in indices.items())
        rest = choose(reduce(Node.__or__, differs), table, _NOTHING).sum(list(copies.values()))
        return choose(self.evaluate(call).value.holds, rest, Value(ONE))

    def _cellwise(self, call: Call) -> Evaluated:
        given = {name: self.evaluate(tree) for name, tree in arguments_of(call).items()}
        values = {name: result.value for name, result in given.items()}
        faults = [result.fault for result in given.values()]
        if call.function == "ifelse":
            faults = [faults[0], where(values["test"].holds, *faults[1:])]
        function = OPERATORS.get(call.function) or FUNCTIONS[call.function]
        return self._checked(call, Evaluated(_call(function, values), _first(faults)), values)

    def _checked(self, call: Call, result: Evaluated, arguments: Mapping[str, Value]) -> Evaluated:
        if not (fault := FAULTS.get(call.function)):
            return result
        message = call.place.explain(f"{fault.problem}.")
        return self.with_fault(result, _call(fault.where, arguments), message)

    def _along(self, call: Call) -> Evaluated:
        axes = self.axes_of(_dimensions_named(call))
        given = dict(zip(ALONG[call.function], map(self.evaluate, call.arguments), strict=False))
        x, other = given["x"], list(given.values())[-1]
        fault = x.fault
        match call.function:
            case "sum":
                value = x.value.sum(axes)
            case "max":
                value = x.value.max(axes)
            case "normalise":
                value = x.value.normalise(axes)
            case "softmax":
                value = x.value.exp().normalise(axes)
            case "pool":
                value = x.value.pool(other.value.shown, axes)
            case _:
                skipped, product = ~nonzero(other.value.mantissa), x.value * other.value
                value = replace(product, possible=product.possible | skipped).sum(axes)
                fault = where(skipped, 0.0, fault)
        result = Evaluated(value, fault if other is x else _first([fault, other.fault]))
        result = self._checked(call, result, {name: own.value for name, own in given.items()})
        return Evaluated(value, largest(result.fault, axes))

    def _at(self, call: Call, table: Evaluated) -> Evaluated:
        indices, fault = self._indices(call)
        result = table.at(indices)
        return Evaluated(result.value, _first([result.fault, fault]))

    def _indices(self, call: Call) -> tuple[dict[Axis, Node], Node]:
        """The positions that `at` takes, and a fault wherever a level does not exist."""
        indices, result = {}, Evaluated(_NOTHING)
        for name, tree in call.keywords.items():
            dimension, level = self.system.dimensions[name], self.evaluate(tree)
            (wanted,) = arrays_of([shown := level.value.shown])
            found = self._locate(dimension, wanted)
            indices[self.axes[name]] = constant(found.clip(0), shown.axes)
            result = Evaluated(_NOTHING, _first([result.fault, level.fault]))
            if (found < 0).any():
                labels = dict(zip(self._codes.values(), self._codes, strict=True))
                absent = wanted[found < 0][0].item()
                problem = dimension.lacks(absent if dimension.numeric else labels.get(absent, ""))
                missing = constant(found < 0, shown.axes)
                result = self.with_fault(result, missing, tree.place.explain(problem))
        return indices, result.fault

    def _locate(self, dimension: Dimension, wanted: np.ndarray) -> np.ndarray:
        if dimension.numeric:
            return dimension.locate(wanted)
        return np.array([*map(dimension.position, self._codes), -1])[wanted.astype(int)]

    def _cases(self, cases: Cases) -> Evaluated:
        axes = self.axes_of(cases.dimensions)
        numbers = Value(constant(cases.numbers, axes))
        if not cases.expressions:
            return Evaluated(numbers)
        results = list(map(self.evaluate, cases.expressions))
        slot = Axis(len(results), "<expression>")
        stacked = Evaluated(
            each(lambda *parts: stack(parts, slot), *(result.value for result in results)),
            stack([result.fault for result in results], slot),
        )
        chosen = stacked.at({slot: constant(cases.which.clip(0), axes)})
        written = constant(cases.which >= 0, axes)
        return Evaluated(choose(written, chosen.value, numbers), where(written, chosen.fault, 0.0))


def is_small(system: System) -> bool:
    """Whether the tables that depend on an input are few and small enough to unroll."""

    def cells(shape: Shape) -> int:
        return math.prod(len(system.dimensions[name]) for name in shape.dimensions)

    trees = (shape for tree, shape in system.shapes.items() if not isinstance(tree, Name))
    sizes = [
        cells(shape) for shape in (*trees, *map(system.shape_of, system.inputs)) if shape.varies
    ]
    return max(sizes, default=0) <= _MOST_UNROLLED and sum(sizes) <= _MOST_UNROLLED_IN_ALL


def _dimensions_named(call: Call) -> list[str]:
    along = call.arguments[len(ALONG[call.function]) :]
    return [tree.name for tree in along if isinstance(tree, Name)]


def _call(function: Callable[..., Any], arguments: Mapping[str, Value]) -> Any:
    """Arguments that have no name of their own are numbered."""
    if any(name.isdigit() for name in arguments):
        return function(*arguments.values())
    return function(**arguments)


def _first(faults: Sequence[Node]) -> Node:
    return reduce(lambda a, b: apply("maximum", a, b), faults)
