"""The least and the most that a table can hold, which show where a guard is needless."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

# Compiled code may round a result differently, and takes tiny numbers as 0.
_ROUNDING, _TINY = 1e-14, 1e-300


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def around(cls, parts: Iterable["Bounds"]) -> "Bounds":
        lows, highs = zip(*parts, strict=True)
        return cls(min(lows), max(highs))

    @property
    def positive(self) -> bool:
        return self.low > _TINY

    @property
    def not_negative(self) -> bool:
        return self.low >= 0

    def summed(self) -> "Bounds":
        """Of a sum of one or more such numbers."""
        return Bounds(self.low) if self.not_negative else ANY


ANY = Bounds()


def of_result(operation: str, operands: Sequence[Bounds]) -> Bounds:
    """Of an elementwise operation."""
    first, last = operands[0], operands[-1]
    match operation:
        case "+":
            return _unless_undefined(first.low + last.low, first.high + last.high)
        case "-":
            return _unless_undefined(first.low - last.high, first.high - last.low)
        case "*" if first.not_negative and last.not_negative:
            return _rounded(operator.mul, first, last)
        case "/" if first.not_negative and last.not_negative:
            return _rounded(operator.truediv, first, last[::-1])
        case "exp":
            return _rounded(np.exp, first)
        case "abs":
            return Bounds(0.0)
        case "maximum":
            return Bounds(max(first.low, last.low), max(first.high, last.high))
        case "where":
            return Bounds.around(operands[1:])
        case "with_gradient_of" | "without_gradient":
            return first
    return ANY


def _unless_undefined(low: float, high: float) -> Bounds:
    return Bounds(low, high) if low <= high else ANY


@np.errstate(all="ignore")
def _rounded(function: Callable[..., Any], *ends: Sequence[float]) -> Bounds:
    """Of a function that is never negative, from the arguments that give its least and most."""
    low, high = function(*np.array(ends)).tolist()
    return Bounds(
        low * (1 - _ROUNDING) if _TINY < low < math.inf else 0.0,
        high * (1 + _ROUNDING) + _TINY if high < math.inf else math.inf,
    )
