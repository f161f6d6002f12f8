"""The arithmetic of equations, in which zeros are exact and tiny numbers do not underflow.

A value is mantissa × exp(scale). Only exponentials and powers give it a scale, which then stays in
logarithms through products and sums. The logarithm of 0 is *impossible*, which is kept as a truth
value beside a harmless number. So no array holds an infinity, and no gradient is NaN.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from blicket.equations import indexing
from blicket.equations.graph import (
    ONE,
    TRUE,
    ZERO,
    Axis,
    Node,
    apply,
    axes_of,
    cells,
    constant,
    is_indicator,
    nonzero,
    trials_of,
    where,
    within,
)
from blicket.equations.indexing import Index, anywhere, narrowed, over, pick, pooled, positions

_MODERATE = 30.0  # The exponential of a number within ± this is far from overflow and underflow.
_MULTIPLIED_OUT = (1, 2, 3, 4)  # Exponents.


@dataclass(frozen=True)
class Value:
    mantissa: Node
    scale: Node = ZERO
    possible: Node = TRUE
    # The plain number, where it is cheap and cannot overflow: a probability, or arithmetic on one.
    at_hand: Node | None = None

    @classmethod
    def truth(cls, condition: Node) -> "Value":
        return cls(where(condition, 1.0, 0.0))

    @classmethod
    def exponential(cls, exponent: Node, present: Node = TRUE) -> "Value":
        """exp(exponent) where `present`, and otherwise 0."""
        value = cls(where(present, 1.0, 0.0), exponent)
        return cls(value.plain) if _is_within(exponent, _MODERATE) else value

    @property
    def scaled(self) -> bool:
        return self.scale.number != 0

    @property
    def plain(self) -> Node:
        """As an ordinary number, which means nothing where the value is impossible."""
        return self.at_hand or _times_exp(self.mantissa, self.scale)

    @property
    def shown(self) -> Node:
        """As an ordinary number, with minus infinity for impossible."""
        return where(self.possible, self.plain, -np.inf)

    @property
    def holds(self) -> Node:
        """As a condition: anything but 0 is true."""
        return nonzero(self.mantissa) | ~self.possible

    @property
    def negative(self) -> Node:
        return (self.mantissa < 0.0) | ~self.possible

    @property
    def size(self) -> int:
        parts = self.mantissa, self.scale
        return cells(axes_of(parts), trials_of(parts))

    def at(self, indices: Mapping[Axis, Index]) -> "Value":
        return each(lambda part: pick(part, indices), self)

    def only_if(self, possible: Node) -> "Value":
        return replace(self, possible=self.possible & possible)

    def __neg__(self) -> "Value":
        return Value(ZERO) - self

    def __add__(self, other: "Value") -> "Value":
        first, second, scale = _on_one_scale(self, other)
        total, least = first + second, min(self.mantissa.bounds.low, other.mantissa.bounds.low)
        if least > 0:  # One of the two mantissas is still what it was.
            total = within(total, low=least)
        return self._with(other, "+", total, scale)

    def __sub__(self, other: "Value") -> "Value":
        first, second, scale = _on_one_scale(self, other)
        return self._with(other, "-", first - second, scale)

    def __mul__(self, other: "Value") -> "Value":
        return self._with(other, "*", self.mantissa * other.mantissa, self.scale + other.scale)

    def __truediv__(self, other: "Value") -> "Value":
        """Division by 0 leaves the dividend as it is, so 0 / 0 is 0."""
        divisor = Value(_unless_zero(other.mantissa), other.scale, other.possible)
        return self._with(divisor, "/", self.mantissa / divisor.mantissa, self.scale - other.scale)

    def _with(self, other: "Value", operation: str, mantissa: Node, scale: Node) -> "Value":
        """The result of an operation on this value and another."""
        a, b = (value.at_hand if value.scaled else value.mantissa for value in (self, other))
        at_hand = apply(operation, a, b) if a and b and scale.number != 0 else None
        return Value(mantissa, scale, self.possible & other.possible, at_hand)

    def __pow__(self, exponent: "Value") -> "Value":
        power, size = exponent.plain, apply("abs", self.mantissa)
        if power.number in _MULTIPLIED_OUT:
            return reduce(Value.__mul__, [self] * int(power.number)).only_if(exponent.possible)
        odd = (self.mantissa < 0.0) & ~is_whole(power / 2.0)
        sign = Value(where(odd, -1.0, 1.0), ZERO, self.possible & exponent.possible)
        logarithm, present = power * (_log(size) + self.scale), nonzero(size)
        if not self.scaled and _is_within(logarithm, 2 * _MODERATE):  # So that 2^10 is exact.
            return sign * Value(where(present, apply("power", _unless_zero(size), power), 0.0))
        return sign * Value.exponential(logarithm, present)

    def exp(self) -> "Value":
        return Value.exponential(self.plain, self.possible)

    def log(self) -> "Value":
        return Value(_log(self.mantissa) + self.scale, ZERO, self.possible & (self.mantissa > 0.0))

    def compare(self, sign: str, other: "Value") -> Node:
        """What is impossible is less than any number."""
        first, second, _ = _on_one_scale(self, other)
        first, second = where(self.possible, first, -np.inf), where(other.possible, second, -np.inf)
        if sign in (">", ">="):
            return apply(sign.replace(">", "<"), second, first)
        return apply(sign, first, second)

    def sum(self, axes: Sequence[Axis]) -> "Value":
        total = Value(self.mantissa, self.scale)._reduced("sum", Value.__add__, axes)
        at_hand = self.at_hand and Value(self.at_hand).sum(axes).mantissa
        return Value(total.mantissa, total.scale, ~anywhere(~self.possible, axes), at_hand)

    def max(self, axes: Sequence[Axis]) -> "Value":
        if self.possible.number and self.mantissa.bounds.not_negative:
            return self._reduced("max", larger, axes)
        # Negative and impossible cells rule out the short cuts that rely on zeros.
        possible = anywhere(self.possible, axes)
        return Value(where(possible, indexing.largest(self.shown, axes), 0.0), ZERO, possible)

    def _reduced(
        self, reduction: str, combine: Callable[["Value", "Value"], "Value"], axes: Sequence[Axis]
    ) -> "Value":
        value, left = self, []
        for axis in axes:
            if axis.unrolled:
                value = reduce(combine, (value.at({axis: level}) for level in range(axis.size)))
            elif shorter := narrowed(value.mantissa.zeros, axis, value.size):
                value = value.at({axis: shorter[1]})
                left.append(shorter[0])
            else:
                left.append(axis)
        # One axis at a time, so that a sum over more of them can start from a sum over fewer.
        for axis in sorted(left, reverse=True):
            value = value._gathered(partial(over, axes=[axis]), reduction, [axis])
        return value

    def _gathered(
        self, gather: Callable[[str, Node], Node], reduction: str, axes: Sequence[Axis]
    ) -> "Value":
        """Reduce the cells that `gather` brings together, on the scale of the largest."""
        if set(self.scale.axes).isdisjoint(axes):
            return Value(gather(reduction, self.mantissa), self.scale)
        present = nonzero(self.mantissa)
        # The peak cancels from the result, so it needs no gradient.
        peak = gather("max", where(present, apply("without_gradient", self.scale), -np.inf))
        peak = where(peak > -np.inf, peak, 0.0)
        return Value(gather(reduction, _times_exp(self.mantissa, self.scale - peak)), peak)

    def normalise(self, axes: Sequence[Axis]) -> "Value":
        """A negative weight is a fault that is reported elsewhere. Here it counts by its size."""
        sizes = Value(apply("abs", self.mantissa), self.scale)
        if not self.scaled:
            return sizes / sizes.sum(axes)
        if all(axis.unrolled for axis in axes):
            # With all of the gradient in the mantissa, comparing scales needs none.
            sizes = Value(
                apply("with_gradient_of", sizes.mantissa, self.scale),
                apply("without_gradient", self.scale),
            )
            return sizes / sizes.sum(axes)
        logarithm = sizes.log()
        weights = Value.truth(logarithm.possible).mantissa
        total = Value(weights, logarithm.mantissa).sum(axes)
        # In this order a weight that dwarfs the rest gets exactly 1, however large it is.
        below_peak = logarithm.mantissa - total.scale
        plain = _times_exp(weights, below_peak) / _unless_zero(total.mantissa)
        return Value(weights, below_peak - _log(total.mantissa), TRUE, plain)

    def pool(self, label: Node, axes: Sequence[Axis]) -> "Value":
        if all(axis.unrolled for axis in axes):
            others = {axis: axis._replace(name=f"{axis.name}'") for axis in axes}
            elsewhere = {axis: positions(other) for axis, other in others.items()}
            alike = apply("==", label, pick(label, elsewhere))
            return choose(alike, self.at(elsewhere), Value(ZERO)).sum(list(others.values()))
        total = self._gathered(lambda how, node: pooled(how, node, label, axes), "sum", axes)
        spoilt = pooled("max", where(self.possible, 0.0, 1.0), label, axes)
        return total if self.possible.number else total.only_if(~nonzero(spoilt))


def each(function: Callable[..., Node], *values: Value) -> Value:
    """Apply a function that only moves cells about to each part of some values."""
    parts = [(value.mantissa, value.scale, value.possible) for value in values]
    return Value(*(function(*same) for same in zip(*parts, strict=True)))


def choose(condition: Node, chosen: Value, otherwise: Value) -> Value:
    return each(lambda a, b: where(condition, a, b), chosen, otherwise)


def larger(first: Value, second: Value) -> Value:
    return choose(first.compare(">=", second), first, second)


def smaller(first: Value, second: Value) -> Value:
    return choose(first.compare("<=", second), first, second)


def number(value: float) -> Value:
    return Value(constant(float(value)))


def is_whole(node: Node) -> Node:
    return apply("==", node, apply("round", node))


def _on_one_scale(first: Value, second: Value) -> tuple[Node, Node, Node]:
    """Two mantissas on the scale of the larger value, and that scale. It takes one exponential."""
    a, b = first.mantissa, second.mantissa
    if first.scale is second.scale or not (first.scaled or second.scaled) or b.number == 0:
        return a, b, first.scale
    if a.number == 0:
        return a, b, second.scale
    gap = first.scale - second.scale
    ahead = gap >= 0.0
    leads = _surely_zero(b) | (nonzero(a) & (ahead | ~nonzero(b)))
    scale = where(leads, first.scale, second.scale)
    ratio = within(apply("exp", where(ahead, -gap, gap)), high=1.0)
    # A mantissa of 0 stays 0 whatever it is multiplied by. But if it can pass through 0, its
    # gradient there needs the right factor.
    inverse = ONE / apply("maximum", ratio, math.exp(-_MODERATE))

    def rescaled(own: Node, other: Node, behind: Node) -> Node:
        otherwise = (
            ONE if own.bounds.not_negative else where(nonzero(other) & ~nonzero(own), inverse, ONE)
        )
        return own * where(nonzero(other) & behind, ratio, otherwise)

    return rescaled(a, b, ~ahead), rescaled(b, a, ahead), scale


def _surely_zero(node: Node) -> Node:
    return ~reduce(Node.__and__, map(nonzero, node.zeros), TRUE)


def _times_exp(mantissa: Node, scale: Node) -> Node:
    if scale.number == 0:
        return mantissa
    # Beside a mantissa of 0 the scale can be anything, and 0 × ∞ would be NaN. If that mantissa
    # has a gradient, the exponential is kept where it is moderate.
    if is_indicator(mantissa):
        result = apply("exp", where(nonzero(mantissa), scale, -np.inf))
        return mantissa * result if mantissa.zeros else result  # A product keeps the known zeros.
    needed = nonzero(mantissa) if mantissa.known else nonzero(mantissa) | (scale < _MODERATE)
    return mantissa * apply("exp", where(needed, scale, _MODERATE))


def _unless_zero(node: Node) -> Node:
    return where(nonzero(node), node, ONE)


def _log(node: Node) -> Node:
    """The logarithm of what is positive, and otherwise 0."""
    return apply("log", where(node > 0.0, node, ONE))


def _is_within(node: Node, bound: float) -> bool:
    return node.operation == "constant" and bool((np.abs(node.detail) < bound).all())
