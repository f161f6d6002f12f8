"""Smooth maps of single coordinates, which bring each one's distribution closer to a normal."""

from typing import NamedTuple, TypeVar

import numpy as np
from scipy import special

from blicket.arrays import Array, namespace

_MOST_SKEW, _FAR = 0.7, 2.0  # The second is the range from which a skew is learnt, in SDs each way.
# A skew that is only noise would bend a density that was normal. Its square is about 4 / draws.
_NOISE = 30
_WIDTHS = (1.5, 1.0, 0.7)  # Of tails, in units of the middle two thirds of the draws.
_LEAST_GAIN = 4  # In nats.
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

    def refined(self, draws: np.ndarray) -> "Tails":
        """With tails of the posterior's own, for any column of draws that clearly needs them."""
        low, median, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
        middle = np.maximum(high - low, draws.std(0) / 10) + 1e-12  # Chains may have stood still.
        trials = [self, *(Tails(median, times * middle) for times in _WIDTHS)]
        costs = np.array([own._misfit(draws) for own in trials])
        costs[0] -= _LEAST_GAIN / len(draws)
        return Tails(*np.array(trials)[costs.argmin(0), :, range(len(median))].T)

    def _misfit(self, draws: np.ndarray) -> np.ndarray:
        """Each column's mean negative log density under a skewed normal with these tails."""
        light = self.whiten(draws)
        skew = Skew.learn(light)
        even = skew.whiten(light)
        log_slopes = skew.restore(even)[1] + self.restore(light)[1]
        return np.log(even.std(0) + 1e-12) + log_slopes.mean(0)

    @property
    def size(self) -> int:
        return len(self.centre)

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
    def learn(cls, draws: np.ndarray, *, straight: bool = False) -> "Skew":
        """For each column of draws, from how far its median is from the middle of its range."""
        low, median, high = np.quantile(draws, special.ndtr([-_FAR, 0, _FAR]), axis=0)
        width = (high - low) / (2 * _FAR) + 1e-12
        skew = (low + high - 2 * median) / (2 * width * (np.sqrt(1 + _FAR**2) - 1))
        clear = (skew**2 * len(draws) > _NOISE) & (not straight)
        skew = np.where(clear, skew.clip(-_MOST_SKEW, _MOST_SKEW), 0)
        return cls(median - skew * width, width, skew)

    def of(self, coordinates: slice) -> "Skew":
        return Skew(*(own[coordinates] for own in self))

    def restore(self, even: Array) -> tuple[Array, Array]:
        """The skewed coordinates, and the log of the slope."""
        xp = namespace(even)
        root = xp.sqrt(1 + even**2)
        skewed = self.centre + self.width * (even + self.skew * root)
        return skewed, xp.log(self.width * (1 + self.skew * even / root))

    def whiten(self, skewed: np.ndarray) -> np.ndarray:
        scaled, rest = (skewed - self.centre) / self.width, 1 - self.skew**2
        return (scaled - self.skew * np.sqrt(scaled**2 + rest)) / rest


Map = TypeVar("Map", Tails, Skew)


def followed_by(first: Map, rest: Map) -> Map:
    """One map for the coordinates of both."""
    return type(first)(*map(np.concatenate, zip(first, rest, strict=True)))
