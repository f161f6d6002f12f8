"""A computation on tables, recorded as a graph and simplified as it is built.

Whatever needs no parameter is *known*, and is worked out once. Each node also keeps what is sure
about its bounds and its zeros, so that needless guards and cells can be left out.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from blicket.arrays import align
from blicket.equations.bounds import ANY, Bounds, of_result
from blicket.equations.primitives import ELEMENTWISE, Step, perform

# A larger known table waits until it is clear which of its cells are needed.
_WORKED_OUT_AT_ONCE = 100_000
_KEPT = 1_000  # Larger known tables are not kept for reuse, or they would fill the memory.
_MOST_LOG_ODDS = 300.0  # A product of two such probabilities is still above 0.


class Axis(NamedTuple):
    """A dimension. Axes are kept sorted, so that the longest is innermost and vectorises."""

    size: int
    name: str
    unrolled: bool = False  # Each level is then computed apart from the others.


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """A table of numbers or truth values, of shape (*axes, *trials)."""

    operation: str
    operands: tuple["Node", ...] = ()
    axes: tuple[Axis, ...] = ()
    trials: tuple[int, ...] = ()
    detail: Any = None  # A constant's array, an input's name, or the axes that are worked on.
    known: bool = False
    bounds: Bounds = ANY
    # Known tables such that this one is 0 wherever any of them is.
    masks: tuple["Node", ...] = ()
    complement: "Node | None" = None  # 1 minus this, in a form that keeps its precision.
    derived: dict[Any, "Node"] = field(default_factory=dict)  # So that none is made twice.

    @property
    def size(self) -> int:
        return cells(self.axes, self.trials)

    @property
    def number(self) -> Any:
        """The value, if this is one constant number, and otherwise None."""
        plain = self.operation == "constant" and not self.detail.ndim
        return self.detail.item() if plain else None

    @property
    def zeros(self) -> tuple["Node", ...]:
        """Known tables whose zeros are zeros of this one."""
        telling = self.operation == "constant" and self.axes and not self.bounds.positive
        return (self,) if telling else self.masks

    def __add__(self, other: "Operand") -> "Node":
        return apply("+", self, other)

    def __sub__(self, other: "Operand") -> "Node":
        return apply("-", self, other)

    def __rsub__(self, other: "Operand") -> "Node":
        return apply("-", other, self)

    def __mul__(self, other: "Operand") -> "Node":
        return apply("*", self, other)

    def __truediv__(self, other: "Operand") -> "Node":
        return apply("/", self, other)

    def __neg__(self) -> "Node":
        return apply("-", 0.0, self)

    def __lt__(self, other: "Operand") -> "Node":
        return apply("<", self, other)

    def __le__(self, other: "Operand") -> "Node":
        return apply("<=", self, other)

    def __gt__(self, other: "Operand") -> "Node":
        return apply("<", other, self)

    def __ge__(self, other: "Operand") -> "Node":
        return apply("<=", other, self)

    def __and__(self, other: "Node") -> "Node":
        return apply("and", self, other)

    def __or__(self, other: "Node") -> "Node":
        return apply("or", self, other)

    def __invert__(self) -> "Node":
        return apply("logical_not", self)

    __radd__, __rmul__ = __add__, __mul__


Operand = Node | float


def cells(axes: Iterable[Axis], trials: Iterable[int] = ()) -> int:
    return math.prod(axis.size for axis in axes) * math.prod(trials)


def axes_of(nodes: Iterable[Node], *more: Axis) -> tuple[Axis, ...]:
    return tuple(sorted({axis for node in nodes for axis in node.axes}.union(more)))


def trials_of(nodes: Iterable[Node]) -> tuple[int, ...]:
    shapes = {node.trials for node in nodes} - {()}
    return np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())


def constant(values: Any, axes: Sequence[Axis] = ()) -> Node:
    """A known table, from an array of shape (*axes, *trials)."""
    array = np.asarray(values)
    least, most = (array.min(), array.max()) if array.ndim else (array.item(),) * 2
    # Other values in the trials stay data, so that new data can reuse the compiled code.
    if least == most and (array.ndim == len(axes) or least in (0, 1)):
        array, axes = np.asarray(least), ()
    elif len(axes) > 1:
        array = np.moveaxis(array, _order(axes), range(len(axes)))
    trials = array.shape[len(axes) :]
    return Node(
        "constant", (), tuple(sorted(axes)), trials, array, True, Bounds(float(least), float(most))
    )


def variable(name: str, axes: Sequence[Axis], trials: tuple[int, ...], bounds: Bounds) -> Node:
    """An input of the program, which arrives with shape (*axes, ..., *trials)."""
    return Node("input", (), tuple(sorted(axes)), trials, (name, _order(axes)), False, bounds)


def probability(log_odds: Node) -> Node:
    """The inverse logit. Neither it nor its complement is ever rounded to 0."""
    above = where(log_odds < -_MOST_LOG_ODDS, -_MOST_LOG_ODDS, log_odds)
    inside = where(above > _MOST_LOG_ODDS, _MOST_LOG_ODDS, above)
    against = apply("exp", -within(inside, -_MOST_LOG_ODDS, _MOST_LOG_ODDS))
    result = within(ONE / (1.0 + against), high=1.0)
    result.complement = within(against * result, result.bounds.low, 1.0)
    result.complement.complement = result
    return result


def _order(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(map(list(axes).index, sorted(axes)))


ZERO, ONE, TRUE, FALSE = map(constant, (0.0, 1.0, True, False))


def apply(operation: str, *given: Operand) -> Node:
    """An elementwise operation, which lines its operands up by their axes."""
    operands = tuple(each if isinstance(each, Node) else constant(each) for each in given)
    if simpler := _simplified(operation, operands):
        return simpler
    made = next((operand.derived for operand in operands if operand.number is None), {})
    key = (operation, *(each if each.number is None else repr(each.number) for each in operands))
    if node := made.get(key):
        return node
    square = operation == "*" and operands[0] is operands[1]
    bounds = Bounds(0.0) if square else of_result(operation, [each.bounds for each in operands])
    node = make(operation, operands, axes_of(operands), None, bounds, _masks(operation, operands))
    if node.operation != "constant" or node.size <= _KEPT:
        made[key] = node
    return node


def where(condition: Node, chosen: Operand, otherwise: Operand) -> Node:
    return apply("where", condition, chosen, otherwise)


def nonzero(node: Node) -> Node:
    return apply("!=", node, 0.0)


def within(node: Node, low: float = -math.inf, high: float = math.inf) -> Node:
    """The node, with bounds that hold for a reason which its operands' own do not show."""
    node.bounds = Bounds(max(low, node.bounds.low), min(high, node.bounds.high))
    return node


def make(
    operation: str,
    operands: tuple[Node, ...],
    axes: tuple[Axis, ...],
    detail: Any = None,
    bounds: Bounds = ANY,
    masks: tuple[Node, ...] = (),
) -> Node:
    """A new node, or its value if that is known and small."""
    known = all(operand.known for operand in operands)
    node = Node(operation, operands, axes, trials_of(operands), detail, known, bounds, masks)
    ready = known and all(operand.operation == "constant" for operand in operands)
    if not ready or node.size > _WORKED_OUT_AT_ONCE:
        return node
    arrays = [operand.detail for operand in operands]
    if node.trials:
        laid = align(*((operand.detail, len(operand.axes)) for operand in operands))
        arrays = [new if old.ndim else old for old, new in zip(arrays, laid, strict=True)]
    with np.errstate(all="ignore"):
        return constant(perform(step_of(node), arrays), axes)


def step_of(node: Node) -> Step:
    """A node's operation, with positions in place of axes."""
    operation, detail = node.operation, node.detail
    owned = [operand.axes for operand in node.operands]
    if operation == "entry":
        detail = tuple(map(dict(detail).get, owned[0]))
    elif operation == "take":
        taken = [axis for axis, _ in detail]
        detail = tuple(map(owned[0].index, taken))
        owned[0] = tuple(axis for axis in owned[0] if axis not in taken)
    elif operation == "stack":
        detail = node.axes.index(detail)
    elif operation in ("groups", "pool"):
        *reduction, over = detail
        detail = (*reduction, tuple(map(node.axes.index, over)), tuple(a.size for a in over))
    elif operation not in ELEMENTWISE:
        detail = tuple(map(owned[0].index, detail))
    layouts = tuple(tuple(axis in own for axis in node.axes) for own in owned)
    return Step(operation, detail, layouts)


def _simplified(operation: str, operands: tuple[Node, ...]) -> Node | None:
    """The result, if it needs no arithmetic."""
    first, last = operands[0], operands[-1]
    match (operation, *(operand.number for operand in operands)):
        case ("+", 0, _) | ("*" | "and", 1, _) | ("or", 0, _) | ("where", 0, _, _):
            return last
        case ("+" | "-" | "or", _, 0) | ("*" | "/" | "and", _, 1):
            return first
        case ("*" | "/" | "and", 0, _) | ("or", 1, _):
            return first
        case ("*" | "and", _, 0) | ("or", _, 1):
            return last
        case ("where", 1, _, _):
            return operands[1]
        case ("where", _, a, b) if operands[1] is last or (a is not None and a == b):
            return last
        case ("where", _, _, _) if _chooses_by(operands[1], first):
            return where(first, operands[1].operands[1], last)
        case ("/", _, _) if _chooses_by(last, nonzero(first)) and last.operands[1] is first:
            return where(nonzero(first), 1.0, 0.0)
        case ("*", _, _) if is_indicator(first) and is_indicator(last):
            return where(first.operands[0] & last.operands[0], 1.0, 0.0)
        case ("where", _, True, False):
            return first
        case ("maximum", 0, _) if last.bounds.not_negative:
            return last
        case ("maximum", _, 0) | ("abs", _) if first.bounds.not_negative:
            return first
        case ("and" | "or" | "maximum", _, _) if first is last:
            return first
        case ("with_gradient_of", _, _) if first.number == 0 or last.known:
            return first
        case ("!=", _, 0) if first.operation == "with_gradient_of":
            return nonzero(first.operands[0])
        case ("-", 1, _) if last.complement:
            return last.complement
        case ("-", 1, _) if last.operation == "where" and all(
            o.complement for o in last.operands[1:]
        ):
            return where(last.operands[0], 1 - last.operands[1], 1 - last.operands[2])
        case ("-", _, _) if first is last:
            return ZERO
        case ("<", _, 0) if first.bounds.not_negative:
            return FALSE
        case ("!=", _, 0) if first.bounds.positive:
            return TRUE
        case ("!=", _, 0) if is_indicator(first):
            return first.operands[0]
        case ("<", 0, _) if last.bounds.not_negative:
            return nonzero(last)
    return None


def _chooses_by(node: Node, condition: Node) -> bool:
    return node.operation == "where" and node.operands[0] is condition


def is_indicator(node: Node) -> bool:
    """Whether a node is a truth value written as 1 or 0."""
    return node.operation == "where" and [o.number for o in node.operands[1:]] == [1, 0]


def _masks(operation: str, operands: tuple[Node, ...]) -> tuple[Node, ...]:
    first, last = operands[0], operands[-1]
    match operation:
        case "*" | "and":
            return tuple(dict.fromkeys(first.zeros + last.zeros))
        case "where" if last.number == 0:
            return tuple(dict.fromkeys(first.zeros + operands[1].zeros))
        case "+" | "-" | "or" | "where":
            return tuple(mask for mask in operands[-2].zeros if mask in last.zeros)
        case "/" | "abs" | "with_gradient_of":
            return first.zeros
        case "!=" if last.number == 0:
            return first.zeros
    return ()
