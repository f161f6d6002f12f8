"""The few operations on arrays to which all equations reduce, in NumPy or JAX.

An array has an axis for each of its dimensions, followed by the batch axes of draws and trials.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from blicket.arrays import Array, load_jax, log, namespace, special


class Step(NamedTuple):
    """An operation. Each operand's layout says which of the result's dimensions it has."""

    operation: str
    detail: Any
    layouts: tuple[tuple[bool, ...], ...]


def _library(name: str, *operands: Array) -> Array:
    return getattr(namespace(*operands), name)(*operands)


def _without_gradient(x: Array) -> Array:
    return x if namespace(x) is np else load_jax().lax.stop_gradient(x)


def _with_gradient_of(mantissa: Array, scale: Array) -> Array:
    """The mantissa, with the gradient that mantissa × exp(scale) has, over exp(scale)."""
    xp = namespace(mantissa, scale)
    if xp is np:
        shape = np.broadcast(mantissa, scale).shape
        return mantissa if np.shape(mantissa) == shape else np.broadcast_to(mantissa, shape)
    return _jax_with_gradient_of()(*xp.broadcast_arrays(xp.asarray(mantissa), xp.asarray(scale)))


@cache
def _jax_with_gradient_of() -> Callable[[Array, Array], Array]:
    function = load_jax().custom_jvp(lambda mantissa, scale: mantissa)

    @function.defjvp
    def _(primals: Any, tangents: Any) -> tuple[Array, Array]:
        result, one = (
            function(*primals),
            function(namespace(*primals).ones_like(primals[0]), primals[1]),
        )
        return result, one * tangents[0] + result * tangents[1]

    return function


ELEMENTWISE: dict[str, Callable[..., Array]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    "and": operator.and_,
    "or": operator.or_,
    "log": log,
    "without_gradient": _without_gradient,
    "with_gradient_of": _with_gradient_of,
    **{
        name: partial(_library, name)
        for name in ("logical_not", "where", "exp", "abs", "round", "power", "maximum")
    },
    **{name: partial(special, name) for name in ("gammaln", "log_ndtr")},
}
REDUCTIONS = ("sum", "max", "min")


def perform(step: Step, operands: Sequence[Array]) -> Array:
    """Operands are plain numbers, or arrays with equally many batch axes."""
    operation, detail, layouts = step
    if operation in REDUCTIONS:
        return getattr(operands[0], operation)(detail)
    if operation == "entry":
        return operands[0][tuple(slice(None) if at is None else at for at in detail)]
    if operation == "take":
        return _take(operands[0], detail, lay(operands[1], layouts[1]), layouts[0])
    laid = list(map(lay, operands, layouts))
    if operation == "stack":
        xp = namespace(*laid)
        cell = np.broadcast_to(0, (1,) * len(layouts[0]))  # Gives plain numbers their axes.
        return xp.concatenate(xp.broadcast_arrays(cell, *laid)[1:], detail)
    if operation == "groups":
        return _along(_groups, *detail, *laid)
    if operation == "pool":
        return _along(partial(_pool, detail[0]), *detail[1:], *laid)
    return ELEMENTWISE[operation](*laid)


def lay(array: Array, layout: tuple[bool, ...]) -> Array:
    """With an axis of length 1 for each dimension that the array lacks."""
    if all(layout) or not np.ndim(array):
        return array
    return array[tuple(slice(None) if present else None for present in layout)]


def _take(table: Array, axes: tuple[int, ...], index: Array, layout: tuple[bool, ...]) -> Array:
    """`index` counts through the cells of `axes`, and `layout` is that of the other axes."""
    xp = namespace(table, index)
    table = xp.moveaxis(table, axes, range(len(axes)))
    table = lay(table.reshape(-1, *table.shape[len(axes) :]), (True, *layout))
    if xp is not np:
        return xp.take_along_axis(table, index[None], 0, mode="promise_in_bounds")[0]
    # Along the last axes the index often stays the same, and whole runs are copied at once.
    varying = max((axis + 1 for axis, size in enumerate(index.shape) if size > 1), default=0)
    others = np.indices(table.shape[1 : varying + 1], sparse=True)
    return table[index.reshape(index.shape[:varying]), *others]


def _along(
    function: Callable[..., Array], axes: tuple[int, ...], sizes: tuple[int, ...], *arrays: Array
) -> Array:
    """Apply a function of matrices, in whose rows are the cells of `axes`."""
    xp, last = namespace(*arrays), range(-len(axes), 0)
    moved = [xp.moveaxis(a, axes, last) if np.ndim(a) else a for a in arrays]
    shape = np.broadcast_shapes(sizes, *map(np.shape, moved))
    rows = [xp.broadcast_to(a, shape).reshape(-1, math.prod(sizes)) for a in moved]
    return xp.moveaxis(function(*rows).reshape(shape), last, axes)


def _groups(labels: Array) -> Array:
    """Number the distinct labels of each row from 0."""
    xp = namespace(labels)
    order = xp.argsort(labels, 1)
    ordered = xp.take_along_axis(labels, order, 1)
    numbers = xp.cumsum(xp.diff(ordered, axis=1, prepend=ordered[:, :1]) != 0, 1)
    return xp.take_along_axis(numbers, xp.argsort(order, 1), 1)


def _pool(reduction: str, values: Array, groups: Array) -> Array:
    """For each cell, the sum or the largest of the values in its row and group."""
    xp, (rows, width) = namespace(values, groups), values.shape
    index = (groups.astype(int) + width * np.arange(rows)[:, None]).ravel()
    pooled = xp.full(values.size, 0.0 if reduction == "sum" else -np.inf)
    if xp is np:
        (np.add if reduction == "sum" else np.maximum).at(pooled, index, values.ravel())
    else:
        pooled = getattr(pooled.at[index], "add" if reduction == "sum" else "max")(values.ravel())
    return pooled[index]
