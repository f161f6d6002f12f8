"""The distributions of priors, at location 0 and scale 1, under their names in `scipy.stats`.

That module takes longer to import than a small study takes to fit, so these use `scipy.special`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

Function = Callable[[np.ndarray], np.ndarray]


class Standard(NamedTuple):
    """Each function takes values inside the support, or probabilities."""

    log_density: Function
    below: Function  # The probability of a lower value.
    above: Function
    from_below: Function  # The inverse of `below`.
    from_above: Function


def _symmetric(log_density: Function, below: Function, inverse: Function) -> Standard:
    return Standard(log_density, below, lambda z: below(-z), inverse, lambda p: -inverse(p))


def _normal() -> Standard:
    return _symmetric(lambda z: -(z**2 + np.log(2 * np.pi)) / 2, special.ndtr, special.ndtri)


def _student(df: float) -> Standard:
    constant = -special.betaln(df / 2, 0.5) - np.log(df) / 2
    return _symmetric(
        lambda z: constant - (df + 1) / 2 * np.log1p(z**2 / df),
        partial(special.stdtr, df),
        lambda p: np.where(p > 0, special.stdtrit(df, p), -np.inf),
    )


def _lognormal(sd: float) -> Standard:
    log_density, below, above, from_below, from_above = _normal()
    return Standard(
        lambda z: np.where(z > 0, log_density(np.log(z) / sd) - np.log(z * sd), -np.inf),
        lambda z: below(np.log(z) / sd),
        lambda z: above(np.log(z) / sd),
        lambda p: np.exp(sd * from_below(p)),
        lambda p: np.exp(sd * from_above(p)),
    )


def _gamma(shape: float) -> Standard:
    tails = special.gammainc, special.gammaincc, special.gammaincinv, special.gammainccinv
    return Standard(
        lambda z: special.xlogy(shape - 1, z) - z - special.gammaln(shape),
        *(partial(function, shape) for function in tails),
    )


def _beta(a: float, b: float) -> Standard:
    tails = special.betainc, special.betaincc, special.betaincinv, special.betainccinv
    return Standard(
        lambda z: special.xlogy(a - 1, z) + special.xlog1py(b - 1, -z) - special.betaln(a, b),
        *(partial(function, a, b) for function in tails),
    )


# From its shape parameters to each distribution.
STANDARD: dict[str, Callable[..., Standard]] = {
    "norm": _normal,
    "t": _student,
    "cauchy": partial(_student, 1),
    "lognorm": _lognormal,
    "gamma": _gamma,
    "expon": partial(_gamma, 1),
    "beta": _beta,
    "uniform": partial(_beta, 1, 1),
}
