"""Smooth maps of single coordinates, which bring each one's distribution closer to a normal."""

from typing import NamedTuple

import numpy as np

from blicket.arrays import Array, namespace

_SKEWS = np.arange(-8, 9) / 10
_LEAST_GAIN = 3  # In nats. A skew that is only noise would bend a density that was normal.
_STRAIGHT = 1e9  # So wide that the sinh is a straight line.


class Tails(NamedTuple):
    """free = centre + width × sinh((light − centre) / width), which makes heavy tails light.

    Where the data cannot bound a coefficient, its posterior has the tails of its prior.
    """

    centre: Array
    width: Array

    @classmethod
    def none(cls, size: int) -> "Tails":
        return cls(np.zeros(size), np.full(size, _STRAIGHT))

    @classmethod
    def learn(cls, prior: np.ndarray) -> "Tails":
        """From draws of the prior. Light tails are left alone, as a sinh would bend a ridge."""
        lowest, low, centre, high, highest = np.quantile(prior, [0.005, 0.16, 0.5, 0.84, 0.995], 0)
        heavy = highest - lowest > 6 * (high - low)  # The ratio is 2.6 for a normal.
        return cls(centre, np.where(heavy, 1.5 * (high - low), _STRAIGHT))

    @property
    def heavy(self) -> bool:
        return bool((self.width < _STRAIGHT).any())

    def restore(self, light: Array) -> tuple[Array, Array]:
        """The free coordinates, and the log of the slope."""
        xp = namespace(light)
        sinh = xp.sinh(xp.clip((light - self.centre) / self.width, -100, 100))
        return self.centre + self.width * sinh, xp.log1p(sinh**2) / 2

    def whiten(self, free: np.ndarray) -> np.ndarray:
        return self.centre + self.width * np.arcsinh((free - self.centre) / self.width)


class Skew(NamedTuple):
    """skewed = centre + width × (even + skew × √(1 + even²)), with skew between −1 and 1."""

    centre: Array
    width: Array
    skew: Array

    @classmethod
    def none(cls, size: int) -> "Skew":
        return cls(np.zeros(size), np.ones(size), np.zeros(size))

    @classmethod
    def learn(cls, draws: np.ndarray) -> "Skew":
        """For each column of draws, the skew under which a normal distribution is likeliest."""
        median, width = np.median(draws, 0), draws.std(0) + 1e-12

        def with_skew(skew: np.ndarray) -> Skew:
            return cls(median - skew * width, width, skew)

        trials = with_skew(_SKEWS[:, None, None])
        even = trials.whiten(draws)
        cost = np.log(even.std(1) + 1e-12) + trials.restore(even)[1].mean(1)
        cost += _LEAST_GAIN * (_SKEWS[:, None] != 0) / len(draws)
        return with_skew(_SKEWS[cost.argmin(0)])

    def restore(self, even: Array) -> tuple[Array, Array]:
        """The skewed coordinates, and the log of the slope."""
        xp = namespace(even)
        root = xp.sqrt(1 + even**2)
        skewed = self.centre + self.width * (even + self.skew * root)
        return skewed, xp.log(self.width * (1 + self.skew * even / root))

    def whiten(self, skewed: np.ndarray) -> np.ndarray:
        scaled, rest = (skewed - self.centre) / self.width, 1 - self.skew**2
        return (scaled - self.skew * np.sqrt(scaled**2 + rest)) / rest
