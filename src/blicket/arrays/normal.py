"""The standard normal distribution, far into its tails, in NumPy or JAX."""

import math

from blicket.arrays import Array, log, scipy_for, where

LOG_ROOT_2PI = math.log(2 * math.pi) / 2
_FAR_TAIL = -35.0


def log_cdf(z: Array) -> Array:
    """ln Φ(z), with one logarithm where JAX's `log_ndtr` takes three."""
    is_far = z < _FAR_TAIL
    near, far = where(is_far, 0.0, z), where(is_far, z, _FAR_TAIL)
    share = scipy_for(z, "special").erfc(-near / math.sqrt(2)) / 2
    # Where Φ underflows, its ratio to the density has an asymptotic series.
    r = 1 / far**2
    ratio = (1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r)))) / -far
    return log(where(is_far, ratio, share)) - where(is_far, far**2 / 2 + LOG_ROOT_2PI, 0.0)
