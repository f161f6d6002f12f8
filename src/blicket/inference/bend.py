"""Each scalar's centre and width as functions of the scalars before it.

That straightens a curved ridge and evens out a funnel, which no affine map can do.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from blicket.arrays import Array, namespace

MOST_SCALARS = 16  # Any further ones are left alone, as their many slopes would be mostly noise.
_LEAST_DRAWS = 200
# Penalties, as numbers of draws that show no effect. A wild extrapolation would trap a chain.
_CURVE_RIDGE, _WIDENING_RIDGE = 20, 40
_ROUNDS, _OUTLYING = 3, 9  # The second is a squared residual, in variances.


def bounded(x: Array) -> Array:
    """Much the same near 0, but never beyond ±2."""
    return x / namespace(x).sqrt(1 + x**2 / 4)


class Bend(NamedTuple):
    """bent = centre + exp(log width) × straight, where both are linear in `_features`."""

    slopes: Array  # (feature, centre or log width, scalar)

    @classmethod
    def none(cls, scalars: int) -> "Bend":
        size = min(scalars, MOST_SCALARS)
        return cls(np.zeros((1 + 3 * size, 2, size)))

    @property
    def size(self) -> int:
        return self.slopes.shape[-1]

    def padded(self) -> "Bend":
        """The same map, with as many slopes as any has."""
        padded = Bend.none(MOST_SCALARS)
        padded.slopes[_used(MOST_SCALARS, self.size), :, : self.size] = self.slopes
        return padded

    @classmethod
    def learn(cls, bent: np.ndarray) -> "Bend":
        """From draws (draw, scalar), by a regression of each scalar on those before it."""
        bend = cls.none(bent.shape[1])
        straight = bent[:, : bend.size].copy()
        for at in range(bend.size if len(bent) >= _LEAST_DRAWS else 0):
            slopes = _regress(bent[:, at], _features(straight[:, :at]))
            bend.slopes[_used(bend.size, at), :, at] = slopes
            bend._straighten(straight, at)
        return bend

    def restore(self, straight: Array) -> tuple[Array, Array]:
        """The bent coordinates, and the log Jacobian. Any after the first `size` stay the same."""
        xp, own = namespace(straight), straight[..., : self.size]
        both = _features(own) @ self.slopes.reshape(len(self.slopes), -1)
        centre, log_width = both[..., : self.size], both[..., self.size :]
        bent = centre + xp.exp(log_width) * own
        return xp.concatenate([bent, straight[..., self.size :]], -1), log_width.sum(-1)

    def whiten(self, bent: np.ndarray) -> np.ndarray:
        straight = bent.copy()
        for at in range(self.size):
            self._straighten(straight, at)
        return straight

    def _straighten(self, points: np.ndarray, at: int) -> None:
        """One column, in place. Those before it must be straight already."""
        centre, log_width = (_features(points[:, :at]) @ self.slopes[_used(self.size, at), :, at]).T
        points[:, at] = (points[:, at] - centre) * np.exp(-log_width)


@cache
def _used(size: int, first: int) -> np.ndarray:
    """Among the features of so many scalars, the constant and those of the first few."""
    return np.r_[True, np.tile(np.arange(size) < first, 3)]


def _features(straight: Array) -> Array:
    xp, near = namespace(straight), bounded(straight)
    return xp.concatenate([xp.ones((*straight.shape[:-1], 1)), straight, near, near**2], -1)


def _regress(response: np.ndarray, features: np.ndarray) -> np.ndarray:
    """A normal's slopes, as (feature, centre or log width). The width has only bounded features."""
    count = features.shape[1] // 3
    ridge = np.diag(np.repeat([1e-9, _CURVE_RIDGE], [1 + count, 2 * count]))
    near = features[:, 1 + count : 1 + 2 * count]
    gram = near.T @ near + _WIDENING_RIDGE * np.eye(count)
    widening = np.zeros(count)
    for _ in range(_ROUNDS):
        weights = np.exp(-2 * near @ widening)
        weighted = features.T * weights
        centre = np.linalg.solve(weighted @ features + ridge, weighted @ response)
        squares = (response - features @ centre) ** 2 + 1e-24
        relative = (squares * weights / (squares * weights).mean()).clip(max=_OUTLYING)
        widening += np.linalg.solve(gram, near.T @ (relative - 1) / 2 - _WIDENING_RIDGE * widening)
    log_width = np.log((squares * np.exp(-2 * near @ widening)).mean()) / 2
    return np.c_[centre, np.r_[log_width, np.zeros(count), widening, np.zeros(count)]]
