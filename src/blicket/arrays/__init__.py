"""Array functions that run on NumPy or on JAX, whichever they are given.

Models are written once. JAX runs them where gradients are needed; NumPy runs them for checks,
grids and predictions, which then need no compiling.

Labelled axes (utterances, states, options) come first and batch axes (draws, trials) last, so
that the long axis is innermost and vectorises.
"""

import math
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from blicket.arrays.backend import load_jax

Array = Any

_PLAIN = frozenset({np.ndarray, np.float64, float, int, bool})
MANY_CELLS = 2000  # From here, a product is worth the compiling of one more kernel.
_FEW = 64  # Logarithms, for which the C library is quick enough.
_VALUES_AT_ONCE = 100_000  # Keeps NumPy's temporary arrays in the processor's cache.


def namespace(*arrays: Array) -> ModuleType:
    """`jax.numpy` if any of the `arrays` is JAX's, otherwise `numpy`."""
    if _PLAIN.issuperset(map(type, arrays)):  # Much quicker than asking JAX.
        return np
    # Another thread may be midway through importing JAX; no array is JAX's until it is done.
    jax_array = getattr(sys.modules.get("jax"), "Array", ())
    return load_jax().numpy if any(isinstance(a, jax_array) for a in arrays) else np


def scipy_for(array: Array, module: str) -> ModuleType:
    """SciPy's `special` or `stats`, or JAX's version of it."""
    return import_module(f"{'scipy' if namespace(array) is np else 'jax.scipy'}.{module}")


def special(name: str, x: Array) -> Array:
    """One of SciPy's special functions, or JAX's version of it."""
    return getattr(scipy_for(x, "special"), name)(x)


def chunks(
    count: int, values_each: int, most: int = _VALUES_AT_ONCE, least: int = 1
) -> list[slice]:
    """Runs of `count` draws or rows, few enough at a time to need about `most` values."""
    size = max(least, most // max(1, values_each))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def where(condition: Array, chosen: Array, otherwise: Array) -> Array:
    """`chosen` where `condition` holds, and `otherwise` elsewhere."""
    return namespace(condition, chosen, otherwise).where(condition, chosen, otherwise)


def exp(x: Array) -> Array:
    """e to the power of `x`."""
    return namespace(x).exp(x)


def log(x: Array) -> Array:
    """The natural logarithm of `x`, whose numbers are finite and not negative."""
    xp = namespace(x)
    if xp is np or x.dtype != np.float64 or x.size < _FEW or load_jax().__version_info__ >= (0, 12):
        return xp.log(x)
    return import_module("blicket.arrays.logarithm").log(x)


def reciprocal(x: Array) -> Array:
    return 1 / x if namespace(x) is np else _jax_reciprocal()(x)


@cache
def _jax_reciprocal() -> Callable[[Array], Array]:
    """JAX's own derivative would divide a second time."""
    function = load_jax().custom_jvp(lambda x: 1 / x)
    function.defjvps(lambda tangent, result, _: -(tangent * result) * result)
    return function


def sigmoid(x: Array) -> Array:
    """The probability whose log odds are `x`."""
    if namespace(x) is not np:
        return load_jax().nn.sigmoid(x)
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def kept(array: Array) -> Array:
    """The array. XLA then keeps it and its gradient, and does not redo them for every use."""
    return array if namespace(array) is np else load_jax().lax.optimization_barrier(array)


def traced_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of arrays that JAX traces only once for each shape, however many rivals use it."""
    traced = cache(lambda: load_jax().jit(function, inline=True))
    return lambda *arrays: (function if namespace(*arrays) is np else traced())(*arrays)


def spread(array: Array, shape: tuple[int, ...]) -> Array:
    """Broadcast to a `shape` with as many axes, in the way whose gradient JAX sums most quickly.

    XLA vectorises a matrix product, but not a sum over an outer axis.
    """
    xp = namespace(array)
    outer = [axis for axis, size in enumerate(shape[:-1]) if size > array.shape[axis]]
    if xp is not np and array.dtype.kind == "f" and outer and math.prod(shape) > MANY_CELLS:
        sizes, inner = [shape[axis] for axis in outer], array.squeeze(tuple(outer))
        repeated = np.ones((math.prod(sizes), 1)) @ inner.reshape(1, -1)
        array = xp.moveaxis(repeated.reshape(*sizes, *inner.shape), range(len(outer)), outer)
    return xp.broadcast_to(array, shape)


def stack(*rows: Array) -> Array:
    """The `rows`, broadcast to one shape and joined along a new first axis."""
    xp = namespace(*rows)
    return xp.stack(xp.broadcast_arrays(*rows))


def align(*arrays: tuple[Array, int]) -> list[Array]:
    """Give arrays equally many batch axes. Each comes with its number of labelled axes."""
    xp = namespace(*(array for array, _ in arrays))
    given = [(xp.asarray(array), lead) for array, lead in arrays]
    batch = max((array.ndim - lead for array, lead in given), default=0)
    return [
        array.reshape(array.shape[:lead] + (1,) * (batch + lead - array.ndim) + array.shape[lead:])
        for array, lead in given
    ]
