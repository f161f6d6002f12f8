"""The density of independent priors, over coordinates that are free of bounds.

Compiled code depends only on each prior's *form*. Its arguments are data, so a prior can be edited
without compiling again.
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from blicket.arrays import Array, namespace, scipy_for, sigmoid
from blicket.study.priors import Prior

Kernel = Literal["student", "gamma", "beta", "lognormal"]

_FARTHEST = 250.0  # Its sinh is beyond any argument of a prior.
_NORMAL_DF = 1e100  # Student's t is then the normal to the last digit.


class Form(NamedTuple):
    """Priors of one form are computed together."""

    kernel: Kernel
    has_lower: bool
    has_upper: bool


class Arguments(NamedTuple):
    """With z = (x − location) / scale, the log density is `constant` plus a kernel of a, b, z."""

    lower: Array
    upper: Array
    location: Array
    scale: Array
    a: Array
    b: Array
    constant: Array


@lru_cache(maxsize=4096)
def describe(prior: Prior) -> tuple[Form, Arguments]:
    *shapes, location, scale = prior.in_scipy
    kernel: Kernel
    match prior.scipy_name:
        case "uniform":
            kernel, a, b = "student", 0.0, 0.0
        case "norm" | "cauchy" | "t" as name:
            df = shapes[0] if shapes else {"norm": _NORMAL_DF, "cauchy": 1.0}[name]
            kernel, a, b = "student", (df + 1) / 2, 1 / df
        case "expon" | "gamma":
            kernel, a, b = "gamma", shapes[0] - 1 if shapes else 0.0, 0.0
        case "beta":
            kernel, a, b = "beta", shapes[0] - 1, shapes[1] - 1
        case _:
            kernel, a, b = "lognormal", 0.5 / shapes[0] ** 2, 0.0
    form = Form(kernel, prior.lower > -math.inf, prior.upper < math.inf)
    bare = Arguments(prior.lower, prior.upper, location, scale, a, b, 0.0)
    inside = np.array([prior.inside(0.5)])
    constant = prior.log_density(inside) - log_density(form, bare, inside)
    return form, bare._replace(constant=float(constant[0]))


def log_density(form: Form, own: Arguments, values: Array) -> Array:
    """Of values inside the bounds."""
    xp, z = namespace(values), (values - own.location) / own.scale

    def log_power(base: Array, exponent: Array) -> Array:
        """A value that has been rounded onto a bound has no density, unless the density is flat."""
        logs = exponent * xp.log(xp.where(base > 0, base, 1.0))
        return xp.where((base > 0) | (exponent == 0), logs, -np.inf)

    match form.kernel:
        case "student":
            kernel = -own.a * xp.log1p(own.b * z**2)
        case "gamma":
            kernel = log_power(z, own.a) - z
        case "beta":
            kernel = log_power(z, own.a) + log_power(1 - z, own.b)
        case "lognormal":
            kernel = -xp.log(z) * (1 + own.a * xp.log(z))
    return own.constant + kernel


def constrain(form: Form, own: Arguments, free: Array) -> tuple[Array, Array]:
    """Map real numbers inside the bounds, with the logarithm of the map's slope.

    A posterior that presses on a bound gets a Gaussian tail under these maps. The usual logit and
    logarithm would give it an exponential one, which slows the sampler and the bridge.
    """
    xp = namespace(free)
    if form.has_lower and form.has_upper:
        share = scipy_for(free, "special").erfc(-free / math.sqrt(2)) / 2
        log_slope = xp.log(own.upper - own.lower) - (free**2 + math.log(2 * math.pi)) / 2
        return own.lower + (own.upper - own.lower) * share, log_slope
    unit = xp.minimum(own.scale, 1.0)
    if not (form.has_lower or form.has_upper):
        return own.location + unit * free, xp.log(unit)
    bend = xp.logaddexp(0.0, -free)
    log_distance = xp.log(unit) + free - bend**2 / 2
    distance, log_slope = xp.exp(log_distance), log_distance + xp.log1p(bend * sigmoid(-free))
    return own.lower + distance if form.has_lower else own.upper - distance, log_slope


def unconstrain(form: Form, own: Arguments, values: np.ndarray) -> np.ndarray:
    """The inverse of `constrain`, which is monotone, by bisection on a compressed scale."""
    low, high = np.full(values.shape, -_FARTHEST), np.full(values.shape, _FARTHEST)
    falls = form.has_upper and not form.has_lower
    for _ in range(45):
        middle = (low + high) / 2
        with np.errstate(all="ignore"):
            beyond = (constrain(form, own, np.sinh(middle))[0] > values) != falls
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    return np.sinh(low)
