"""Chains that warm up together: they pool their draws to learn one geometry."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np
from scipy import special

from blicket.inference.compiled import Compiled, Trace
from blicket.inference.geometry import Geometry
from blicket.inference.kernel import Chain, Move
from blicket.inference.marginals import Tails

_WINDOWS = (12, 20, 40, 80)
_WHILE_CLIMBING = (80,) * 6  # Further windows, for chains that have not yet reached the mass.
_PATIENCE = 40  # The first window after which a chain can count as stuck.
_EXPLORING = 0.75  # The acceptance rate that step sizes are steered to in those windows.
_DRAWS_TO_LEARN_FROM = 250  # For each chain.
_MOST_CORRECTIONS, _MANY_DIVERGENT = 10, 0.3
# A chain this far below the best, plus one for each dimension, is in a mode without mass.
_STUCK_NATS = 25

_QUARTER_TURN = np.pi / 2  # In this time, a standard normal forgets where it was.
_LEAST_TURNS = 1.25  # Going a little further makes each draw offset the last.
_JITTER = 0.4  # Durations vary by this share either way, so that none keeps coming full circle.
_TOLERANCE = 3.0  # A trajectory whose energy changes by more is tried again with smaller steps.
_LARGEST_STEP = 1.0  # Larger ones can suit the bulk of a density, but stick in its tails.
_SLOWING = 0.6
_MOST_STEPS, _MOST_STEPS_EXPLORING = 500, 50


@dataclass(frozen=True)
class Chains:
    """The sampler's whole state. Each method returns the next state and leaves this one alone.

    Points are in the program's coordinates, and draws lie as (chain, draw, coordinate).
    """

    compiled: Compiled
    geometry: Geometry
    step_size: float
    duration: float = _QUARTER_TURN  # Of a trajectory, on average.
    largest_step: float = _LARGEST_STEP
    prior_tails: Tails | None = None  # If `geometry` has since learnt others.
    members: tuple[Chain, ...] = ()
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def placed(self, points: np.ndarray, rng: np.random.Generator) -> "Chains":
        """With a new chain at each of these points, in place of the present ones."""
        white = self.geometry.whiten(points, self.compiled.program)
        starts = zip(white, *self.compiled.evaluate(self.geometry, white), strict=True)
        members = (
            Chain(*start, np.log(self.step_size), np.zeros(white.shape[1])) for start in starts
        )
        return replace(self, members=tuple(members), rng=np.random.default_rng(rng.integers(2**63)))

    def advanced(
        self, count: int, *, tune_towards: float = 0, retry: bool = True
    ) -> tuple["Chains", Trace]:
        """Also gives the next draws. Each chain can steer its step size to an acceptance rate.

        Unless it does, or `retry` is off, a trajectory that fails is tried with smaller steps.
        """
        rng, dimension = deepcopy(self.rng), self.compiled.program.dimension
        normal = rng.standard_normal((count, len(self.members), 2 + dimension)).swapaxes(0, 1)
        moves = self._moves(special.ndtr(normal[..., :2]), tune_towards, retry)
        found = self.compiled.workers.map(
            lambda own: self.compiled.advance(self.geometry, *own),
            zip(self.members, normal[..., 2:], moves, strict=True),
        )
        members, traces = zip(*found, strict=True)
        trace = Trace(*map(np.stack, zip(*traces, strict=True)))
        points = self.geometry.restore(np.concatenate(trace.positions), self.compiled.program)
        trace = trace._replace(positions=points.reshape(trace.positions.shape))
        return replace(self, members=members, rng=rng), trace

    def _moves(self, uniform: np.ndarray, tune_towards: float, retry: bool) -> np.ndarray:
        """From two uniform numbers for each (chain, draw) to the fields of its `Move`."""
        length, threshold = np.moveaxis(uniform, -1, 0)
        duration = self.duration * (1 + _JITTER * (2 * length - 1))
        move = Move(
            duration, 0, _TOLERANCE if retry else np.inf, _MOST_STEPS, np.log(threshold), 0, 0
        )
        if tune_towards:
            gain = 3 * np.arange(1, length.shape[1] + 1) ** -0.6
            move = Move(
                duration, 0, np.inf, _MOST_STEPS_EXPLORING, move.threshold, gain, tune_towards
            )
        return np.stack(np.broadcast_arrays(*move), -1)

    def warmed_up(self, acceptance: float, rng: np.random.Generator) -> tuple["Chains", list[str]]:
        """Also gives a note for each chain that had to be restarted."""
        chains, dimension, notes = self, self.compiled.program.dimension, []
        for count, window in enumerate(_WINDOWS + _WHILE_CLIMBING, 1):
            chains, trace = chains.advanced(window, tune_towards=_EXPLORING)
            points, settled = trace.positions, slice(window // 3, None)
            levels = trace.log_densities[:, settled].mean(1)
            gaps = levels.max() - levels
            lagging = gaps > _STUCK_NATS + dimension
            # Early on, a chain that lags may be slow, or on its way to a better mode.
            if window >= _PATIENCE:
                points[lagging] = points[gaps.argmin()]
                notes += [
                    f"In warm-up, chain {index + 1} stayed {gaps[index]:.0f} nats below chain "
                    f"{gaps.argmin() + 1}, so it was restarted from there."
                    for index in np.flatnonzero(lagging)
                ]
            # The next geometry is better, so its steps can be at least as large.
            steered = np.exp(np.mean([chain.log_step_size for chain in chains.members]))
            step = np.clip(steered, first_step(dimension), _LARGEST_STEP)
            chains = replace(chains, step_size=step).reshaped(points[~lagging, settled])
            chains = chains.placed(points[:, -1], rng)
            early, _, late = map(np.mean, np.array_split(trace.log_densities, 3, axis=1))
            # The log density of a normal has an SD of √(dimension / 2).
            if count >= len(_WINDOWS) and not late - early > 1 + np.sqrt(dimension / 2):
                break
        return chains._tuned(acceptance, (5, 10, 10)), notes

    def retuned(self, draws: np.ndarray, acceptance: float, rng: np.random.Generator) -> "Chains":
        """Learn from these draws, and go on from the last of them."""
        return self.reshaped(draws).placed(draws[:, -1], rng)._tuned(acceptance, (40,))

    def slowed(self) -> "Chains":
        """With steps that stay well below their present size, whatever tuning suggests."""
        step = _SLOWING * self.step_size
        return replace(self, step_size=step, largest_step=step)

    def reshaped(self, draws: np.ndarray) -> "Chains":
        """With a geometry and a duration learnt from these draws, and as yet no chains."""
        most = max(_DRAWS_TO_LEARN_FROM, draws.shape[1] // 3)
        points = np.concatenate(draws[:, :: -(-draws.shape[1] // most)])
        tails = self.prior_tails or self.geometry.tails
        geometry, variance = self.compiled.learn_geometry(tails, points)
        # A wider normal would need √variance quarter turns. What bends or narrows needs more.
        duration = _QUARTER_TURN * max(_LEAST_TURNS, min(variance, 2 * np.sqrt(variance)))
        return replace(self, geometry=geometry, prior_tails=tails, duration=duration, members=())

    def _tuned(self, acceptance: float, rounds: tuple[int, ...]) -> "Chains":
        """Solve for the step size: under a normal density, acceptance = 2Φ(−c step²).

        Pooled over the chains, this settles in far fewer draws than each chain's steering does.
        """
        chains, quantile = self, NormalDist().inv_cdf
        for count in rounds:
            for _ in range(_MOST_CORRECTIONS):
                chains, trace = chains.advanced(count, retry=False)
                # No step is small enough to keep a few from ending where the density is 0.
                telling = ~trace.divergent | (trace.divergent.mean() > _MANY_DIVERGENT)
                seen = np.clip(trace.acceptance[telling].mean(), 0.001, 0.9999)
                change = np.clip(quantile(acceptance / 2) / quantile(seen / 2), 0.1, 4) ** 0.45
                step = min(chains.step_size * float(change), self.largest_step)
                members = (chain._replace(log_step_size=np.log(step)) for chain in chains.members)
                chains = replace(chains, step_size=step, members=tuple(members))
                if 0.7 < change < 1.5 or step == self.largest_step:
                    break
        return chains


def first_step(dimension: int) -> float:
    """A step size that suits a density which is only roughly a standard normal."""
    return 0.7 * dimension**-0.25
