"""The search for modes: many draws from the prior, each optimised to the peak above it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from blicket.errors import InputError
from blicket.inference.optimiser import Differentiable, maximise
from blicket.inference.target import DensityProgram, GradientError

LogDensity = Callable[[np.ndarray], np.ndarray]

FIRST_STARTS, _MOST_STARTS = 64, 16_384
_MICROSECONDS = 1.5e6  # For the search of a density with several peaks, within those limits.
_USUAL_GRADIENTS = 40  # For each start.
_OFTEN = 8
_LEAST_HITS_PER_MODE = 3
_MOST_PEAKS = 64
_MOST_FOR_HESSIAN = 200
_ALONG = (0.6, 0.2, 0.8, 0.4, 0.95, 0.05)  # Where to look for a valley between two peaks.
_VALLEY_NATS = 0.5
_MOST_NARROWINGS, _STEEP = 8, 4  # The second is a fall in nats, over one supposed SD.
_WIDEST = 2.0  # A peak is taken to be at most this many times as wide as the prior.


class Peak(NamedTuple):
    point: np.ndarray
    scale: np.ndarray  # Roughly each coordinate's SD, with the others held fixed.
    covariance: np.ndarray  # Of Laplace's approximation. Only its diagonal, in many dimensions.
    log_mass: float  # By the same approximation.
    hits: int  # How many starts ended here.


def prior_draws(program: DensityProgram, rng: np.random.Generator, count: int = 256) -> np.ndarray:
    """A Latin hypercube, which covers each coordinate's prior evenly."""
    strata = np.tile(np.arange(count)[:, None], program.dimension)
    fractions = (rng.permuted(strata, axis=0) + rng.uniform(0.01, 0.99, strata.shape)) / count
    return program.prior_points(fractions)


def centre_and_spread(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like each column's mean and SD, but finite under heavy tails."""
    low, centre, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
    return centre, (high - low) / 2 + 1e-12


def find_peaks(
    log_density: LogDensity,
    gradient: Differentiable,
    prior: np.ndarray,
    more_prior: Callable[[int], np.ndarray],
    microseconds: float,
    rng: np.random.Generator,
    first_starts: int = FIRST_STARTS,
) -> list[Peak]:
    """The peaks that may hold mass, the largest first.

    `prior` has draws (draw, coordinate) and `more_prior` makes others. `microseconds` is a guess at
    what a usual start costs. No clock is read, so that a seed always gives the same result.
    """
    spread, affordable = centre_and_spread(prior)[1], _MICROSECONDS / microseconds
    ends, peaks = list[tuple[np.ndarray, ...]](), list[Peak]()
    count = int(np.clip(affordable / 32, first_starts, 16 * first_starts))
    for attempt in range(3):
        draws = more_prior(2 * count) if attempt or 2 * count > len(prior) else prior[: 2 * count]
        gradients: float = _USUAL_GRADIENTS
        if len(starts := _starts(log_density, draws, count, rng)):
            found, gradients = maximise(gradient, starts, spread)
            ends.append(found)
        wanted = affordable * _USUAL_GRADIENTS / gradients
        count = int(np.clip(wanted, 4 * first_starts, _MOST_STARTS))
        if not ends:
            continue
        points, heights, scales = map(np.concatenate, zip(*ends, strict=True))
        highest = points[[heights.argmax()]]
        check_gradients(highest, *gradient(highest), -np.inf)
        peaks = _distinct(log_density, gradient, points, heights, scales, spread)
        thorough = peaks[0].hits == len(points) or len(ends) > 1
        if thorough and all(peak.hits >= _OFTEN for peak in leading(peaks)):
            break
    if not peaks:
        raise InputError(
            "The likelihood is 0 at every starting point tried. "
            "Check the priors' ranges and any function of your own."
        )
    return peaks


def leading(peaks: list[Peak]) -> list[Peak]:
    """The peaks that are likely to hold mass."""
    return [p for p in peaks if p.log_mass > peaks[0].log_mass - _doubt(len(p.point)) / 2]


def search_problems(peaks: list[Peak], modes: int) -> list[str]:
    """If the modes that were found were seldom reached, others were probably never reached."""
    seldom = sum(peak.hits for peak in leading(peaks)) < _LEAST_HITS_PER_MODE * modes
    crowded = modes > 1 and len(peaks) == _MOST_PEAKS  # One thin ridge has as many peaks.
    return [too_many_modes(modes)] if seldom or crowded else []


def too_many_modes(found: int) -> str:
    return (
        f"The posterior may have more modes than the {found} that could be found and weighed. "
        "Priors that exclude some would help, such as a bound that fixes a sign or an order."
    )


def check_gradients(
    points: np.ndarray, values: np.ndarray, gradients: np.ndarray, least: float
) -> None:
    """Refuse a gradient that is not finite where the log density is at least `least`."""
    broken = np.isfinite(values) & (values >= least) & ~np.isfinite(gradients).all(1)
    if broken.any():
        raise GradientError(points[broken][values[broken].argmax()])


def with_differences(log_density: LogDensity) -> Differentiable:
    """Gradients by forward differences, for a few dimensions in NumPy."""

    def gradient(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, dimension = points.shape
        steps = 1e-6 * (0.1 + np.abs(points))
        moved = points[:, None] + steps[:, None] * np.eye(dimension + 1, dimension, -1)
        values = log_density(moved.reshape(-1, dimension)).reshape(count, -1)
        with np.errstate(all="ignore"):
            slopes = (values[:, 1:] - values[:, :1]) / steps
        return values[:, 0], np.where(np.isfinite(slopes), slopes, 0.0)

    return gradient


def _doubt(dimension: int) -> float:
    """How far below the largest, in nats, Laplace's approximation could put a mode that matters."""
    return 12 + dimension / 2


def _starts(
    log_density: LogDensity, prior: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A quarter are the highest candidates. The rest are any others, which keeps them varied."""
    # Under a vague prior, every draw may lie where the likelihood has rounded to 0.
    sizes = rng.choice([0.1, 1.0], (count // 4, 1))
    candidates = np.vstack([prior, sizes * rng.standard_normal((len(sizes), prior.shape[1]))])
    values = log_density(candidates)
    possible = np.flatnonzero(np.isfinite(values))
    highest = possible[np.argsort(-values[possible])[: count // 4]]
    return candidates[np.append(highest, np.setdiff1d(possible, highest))[:count]]


def _distinct(
    log_density: LogDensity,
    gradient: Differentiable,
    points: np.ndarray,
    heights: np.ndarray,
    scales: np.ndarray,
    spread: np.ndarray,
) -> list[Peak]:
    """Merge the optimiser's end points unless a valley lies between them."""
    left, peaks, least = np.argsort(-heights), list[Peak](), -np.inf
    largest_volume = _largest_log_volume(spread)
    while len(left) and len(peaks) < _MOST_PEAKS and heights[left[0]] + largest_volume > least:
        top, left = left[0], left[1:]
        gaps = points[left] - points[top]
        joined = np.abs(gaps / scales[top]).max(1) < 0.1
        no_valley = np.flatnonzero(~joined)
        for share in _ALONG:
            if len(no_valley):
                between = log_density(points[top] + share * gaps[no_valley])
                no_valley = no_valley[between > heights[left[no_valley]] - _VALLEY_NATS]
        joined[no_valley] = True
        scale = _narrowed(log_density, points[top], heights[top], scales[top])
        covariance, log_volume = _laplace(gradient, points[top], scale, spread)
        log_mass = heights[top] + log_volume
        peaks.append(Peak(points[top], scale, covariance, log_mass, 1 + int(joined.sum())))
        left, least = left[~joined], max(least, log_mass - _doubt(len(spread)))
    return sorted((p for p in peaks if p.log_mass > least), key=lambda peak: -peak.log_mass)


def _largest_log_volume(spread: np.ndarray) -> float:
    return np.log(np.sqrt(2 * np.pi) * _WIDEST * spread).sum()


def _narrowed(
    log_density: LogDensity, point: np.ndarray, height: float, scale: np.ndarray
) -> np.ndarray:
    """A start that steps right onto a narrow peak has learnt nothing of its width."""
    for _ in range(_MOST_NARROWINGS if len(point) <= _MOST_FOR_HESSIAN else 0):
        sides = log_density(np.vstack([point - np.diag(scale), point + np.diag(scale)]))
        falls = np.nan_to_num(height - sides.reshape(2, -1).max(0), posinf=0)
        if not (steep := falls > _STEEP).any():
            break
        scale = scale / np.sqrt(np.where(steep, 2 * falls, 1))  # A normal falls by a half.
    return scale


def _laplace(
    gradient: Differentiable, point: np.ndarray, scale: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, float]:
    """The covariance of the normal that fits a peak, and the log of its mass over its height."""
    scale = np.minimum(scale, _WIDEST * spread)
    if len(point) > _MOST_FOR_HESSIAN:
        # The optimiser's scales would make the volume wrong by a hundred nats, so all get the same.
        return scale**2, _largest_log_volume(spread)
    steps = np.diag(0.3 * scale)
    values, slopes = gradient(np.vstack([point - steps, point + steps]))
    hessian = np.diag(scale**-2)
    if np.isfinite(values).all() and np.isfinite(slopes).all():
        hessian = np.subtract(*np.split(slopes, 2)) / (2 * steps.sum(0))[:, None]
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2 * np.outer(spread, spread))
    variances, axes = 1 / np.abs(curvatures).clip(_WIDEST**-2), spread[:, None] * axes
    log_volume = np.log(spread * np.sqrt(2 * np.pi * variances)).sum()
    return (axes * variances) @ axes.T, log_volume


def count_modes(log_density: LogDensity, draws: np.ndarray) -> int:
    """How many groups with deep valleys between them it takes to hold 99% of independent draws."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    draws = np.unique(draws[:1000], axis=0)
    scaled, heights = draws / centre_and_spread(draws)[1], log_density(draws)
    ranks = [rank for rank in (2, 3, 5, 9, 17, 33) if rank <= len(draws)]  # The first is itself.
    near = KDTree(scaled).query(scaled, ranks)[1]
    ends = np.array([np.repeat(range(len(draws)), near.shape[1]), near.ravel()])
    floor = np.minimum(heights[ends].min(0), np.quantile(heights, 0.05)) - 2
    ends = ends[:, log_density(draws[ends].mean(0)) > floor]
    links = coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(draws), len(draws)))
    sizes = np.bincount(csgraph.connected_components(links, directed=False)[1])
    return int((np.sort(sizes).cumsum() > len(draws) / 100).sum())
