"""The way in: each posterior goes to the cheapest method that passes its own checks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from blicket.arrays import chunks
from blicket.inference import importance, quadrature
from blicket.inference.effort import Effort
from blicket.inference.peaks import (
    FIRST_STARTS,
    find_peaks,
    prior_draws,
    search_problems,
    with_differences,
)
from blicket.inference.target import EXACT, DensityProgram, Posterior, Target
from blicket.inference.workers import Workers

# A gradient by differences costs a point for each dimension and one more. Beyond this, compiling is
# quicker than searching and sampling in NumPy. Replicates share their compiling, so it pays sooner.
_MOST_GRADIENT_COST, _MOST_IN_REPLICATES = 15_000, 5000
_OVERHEAD = 20  # The cost of the prior and of the optimiser, for each point.
# At milliseconds a point, a grid or chains would take minutes, and compiling does not help.
_THRIFTY_COST, _MOST_THRIFTY_DIMENSIONS, _THRIFTY_STARTS = 50_000, 4, 12


def infer(
    target: Target,
    cost: int,
    effort: Effort,
    rng: np.random.Generator,
    workers: Workers,
    progress: Callable[[float], None] = lambda share: None,
    rivals: Sequence[Target] = (),
) -> Posterior:
    """`cost` is about how many probabilities NumPy works out for the density at one point.

    `rivals` are all the targets that will need the sampler, which compile more quickly together.
    """
    program = target.program

    def log_density(points: np.ndarray) -> np.ndarray:
        values = np.empty(len(points))
        for few in chunks(len(points), cost, most=5_000_000, least=256):
            with workers.turn():
                values[few] = target.log_density(points[few])
        # Rounding onto a bound can make a prior's density infinite. NaN fails this test too.
        return np.where(values < np.inf, values, -np.inf)

    if not program.dimension:
        evidence = float(target.log_density(np.zeros((1, 0)))[0])
        return Posterior(EXACT, pd.DataFrame(), pd.DataFrame(), evidence, 0.0)
    prior = prior_draws(program, rng)
    on_grid, cheap, thrifty = _in_numpy(program, cost, effort)
    if on_grid or cheap or thrifty:
        search = with_differences(log_density), prior, partial(prior_draws, program, rng)
        starts = _THRIFTY_STARTS if thrifty else FIRST_STARTS
        # A start takes some 40 gradients, and a unit of cost about 25 nanoseconds.
        peaks = find_peaks(log_density, *search, _gradient_cost(program, cost), rng, starts)
        weighted = partial(importance.importance_sample, target, log_density, prior, peaks, effort)
        found = weighted(importance.THRIFTY, rng) if thrifty else None
        if on_grid and not found:
            found = quadrature.integrate(target, log_density, peaks, effort.draws, rng)
        if cheap and not found:
            found = weighted(importance.FULL, rng)
        if found:
            return replace(found, problems=found.problems + search_problems(peaks, found.modes))
    # Only these need JAX, which is slow to load.
    from blicket.inference.compiled import Compiled
    from blicket.inference.modes import sample_modes

    compiled = Compiled(target, workers, rivals)
    return sample_modes(target, compiled, cost, prior, effort, rng, progress)


def needs_sampler(program: DensityProgram, cost: int, effort: Effort) -> bool:
    """Whether `infer` will go straight to compiled code."""
    return not any(_in_numpy(program, cost, effort))


def _in_numpy(program: DensityProgram, cost: int, effort: Effort) -> tuple[bool, bool, bool]:
    """Whether to try a grid, importance sampling in full, and the thrifty kind."""
    if program.shapes:
        return False, False, False
    most = _MOST_IN_REPLICATES if effort.rough else _MOST_GRADIENT_COST
    return (
        program.dimension <= quadrature.MAX_DIMENSION,
        program.dimension <= importance.MAX_DIMENSION and _gradient_cost(program, cost) <= most,
        cost >= _THRIFTY_COST and 1 < program.dimension <= _MOST_THRIFTY_DIMENSIONS,
    )


def _gradient_cost(program: DensityProgram, cost: int) -> int:
    return (program.dimension + 1) * (cost + _OVERHEAD)
