"""L-BFGS from many starts at once, so that each call of the density serves them all.

SciPy's optimisers take one start at a time, and the calls would then cost more than the arithmetic.
"""

from collections.abc import Callable

import numpy as np

# From points (point, coordinate) to their log densities and gradients.
Differentiable = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_MEMORY = 8
_USUAL_STEPS, _MOST_STEPS = 300, 1000
_FEW = 1 / 8  # Of the starts. So many may go on past the usual steps.
_LEAST_GAIN, _FAR_DOWN = 1e-4, 10  # In nats.
_SETTLED, _NEAR = 0.05, 6  # The leader's next gain, and how far below it others may join it.
_JOIN_EVERY, _PART_WAY = 4, 0.6


@np.errstate(all="ignore")
def maximise(
    gradient: Differentiable, starts: np.ndarray, spread: np.ndarray
) -> tuple[tuple[np.ndarray, ...], float]:
    """Where starts end, the log density there, and a guess at each coordinate's SD.

    Also gives the mean number of gradients that a start took.
    A step moves a coordinate by little more than its `spread`, so a start keeps to its own basin.
    """
    points, (heights, slopes) = starts.copy(), map(np.array, gradient(starts))
    variances = np.tile(spread**2, (len(points), 1))
    moves, bends = np.zeros((2, _MEMORY, *points.shape))  # Changes in position and in gradient.
    directions, lengths = np.zeros(points.shape), np.ones(len(points))

    def aim(at: np.ndarray) -> None:
        directions[at] = _newton_step(slopes[at], moves[:, at], bends[:, at], variances[at])
        farthest = np.abs(directions[at] / (spread + np.abs(points[at]) / 2)).max(1)
        lengths[at] = np.minimum(1, 1 / farthest)

    active = np.flatnonzero(np.isfinite(slopes).all(1))
    aim(active)
    gradients, leaders = len(points), np.arange(len(points))
    given_up = np.zeros(0, int)
    for step in range(_MOST_STEPS):
        gains, leader = lengths * _dot(directions, slopes), heights.argmax()
        active = active[gains[active] > _LEAST_GAIN]
        if not step % _JOIN_EVERY and gains[leader] < _SETTLED:
            lower = active[heights[active] + gains[active] / 2 < heights[leader] + _SETTLED]
            joined = _on_slopes_of(leader, lower, points, heights, slopes, gradient)
            leaders[np.isin(leaders, joined)], active = leader, np.setdiff1d(active, joined)
        if step == _USUAL_STEPS:
            # A start that is far down says nothing of where peaks are. One that is nearly there
            # would pass for a peak of its own, unless it finishes.
            given_up = active[heights[active] < heights[leader] - _FAR_DOWN]
            active = np.setdiff1d(active, given_up)
        if not len(active) or (step == _USUAL_STEPS and len(active) > _FEW * len(points)):
            break
        move = lengths[active, None] * directions[active]
        new_heights, new_slopes = gradient(points[active] + move)
        gradients += len(active)
        rise = new_heights - heights[active]
        better = (rise > 1e-4 * gains[active]) & np.isfinite(new_slopes).all(1)
        # After a step too far, try the top of the parabola that fits what was seen.
        lengths[active] *= np.nan_to_num(0.5 / (1 - rise / gains[active])).clip(0.1, 0.5)
        at, move = active[better], move[better]
        bend = slopes[at] - new_slopes[better]
        points[at] += move
        heights[at], slopes[at] = new_heights[better], new_slopes[better]

        concave = _dot(move, bend) > 1e-6 * gains[at]
        own, move, bend = at[concave], move[concave], bend[concave]
        moves[:, own] = np.concatenate([move[None], moves[:-1, own]])
        bends[:, own] = np.concatenate([bend[None], bends[:-1, own]])
        variances[own] = _updated(variances[own], move, bend)
        # Where the density curves upwards, what was remembered only shortens the steps.
        moves[:, at[~concave]], bends[:, at[~concave]] = 0, 0
        variances[at[~concave]] *= 4
        aim(at)
    kept = leaders[~np.isin(leaders, given_up)]
    return (points[kept], heights[kept], np.sqrt(variances[kept])), gradients / len(points)


def _on_slopes_of(
    leader: np.intp,
    starts: np.ndarray,
    points: np.ndarray,
    heights: np.ndarray,
    slopes: np.ndarray,
    gradient: Differentiable,
) -> np.ndarray:
    """The starts just below the leader, with the density curving down all the way between them.

    Taking those to the very top would be half of the search's work.
    """
    gaps, ways = heights[leader] - heights[starts], points[leader] - points[starts]
    near = (starts != leader) & (gaps < _NEAR) & (_dot(slopes[starts], ways) > gaps)
    if near.any():
        between = gradient(points[starts[near]] + _PART_WAY * ways[near])[0]
        near[near] = between > heights[starts[near]] + _PART_WAY * gaps[near]
    return starts[near]


def _newton_step(
    slopes: np.ndarray, moves: np.ndarray, bends: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Nocedal's two loops, over a memory with the newest first. Rows of zeros have no effect."""
    step, curvatures, shares = slopes, _dot(moves, bends), []
    weights = np.where(curvatures > 0, 1 / curvatures, 0)
    for move, bend, weight in zip(moves, bends, weights, strict=True):
        shares.append(weight * _dot(move, step))
        step = step - shares[-1][:, None] * bend
    step = variances * step
    for move, bend, weight in zip(moves[::-1], bends[::-1], weights[::-1], strict=True):
        step = step + (shares.pop() - weight * _dot(bend, step))[:, None] * move
    return step


def _updated(variances: np.ndarray, move: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """Gilbert and Lemaréchal's (1989) scaled update of a diagonal inverse Hessian."""
    scaled = _dot(bend, variances * bend)[:, None] / variances
    along = move**2 / variances
    precisions = scaled * (1 - along / along.sum(1, keepdims=True)) + bend**2
    return _dot(move, bend)[:, None] / np.maximum(precisions, 1e-12 * scaled)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", first, second)
