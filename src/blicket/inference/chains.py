"""Chains that warm up together: they pool their draws to learn one geometry."""

import time
from statistics import NormalDist

import numpy as np
from blackjax.mcmc.hmc import HMCState

from blicket.errors import InputError
from blicket.inference.compiled import RUN, Chain, Compiled, Run
from blicket.inference.geometry import Geometry, learn
from blicket.inference.summary import CHAINS
from blicket.inference.target import Target
from blicket.inference.workers import Workers

_WINDOWS = (12, 20, 40, 80)
_PATIENCE = 40  # The first window after which a chain can count as stuck.
_EXPLORING = 0.75  # The acceptance rate that dual averaging aims at in those windows.
_DRAWS_TO_LEARN_FROM = 125  # For each chain.
_MOST_CORRECTIONS = 10
_LEAP = 0.8  # The length of a leap, as a share of the trajectories that NUTS chose.
_SECONDS_PER_CALL = 0.3
# A chain this far below the best, plus one for each dimension, is in a mode without mass.
_STUCK_NATS = 25


class Chains:
    def __init__(self, target: Target, rng: np.random.Generator, workers: Workers) -> None:
        self.program = target.program
        self.rng, self.workers = rng, workers
        self.geometry = Geometry.unit(self.program)
        self.notes: list[str] = []
        self.step_size = 0.1
        self.short_leaps = False
        self._compiled = Compiled(self.program, target.data)
        self._seeds = rng.integers(2**32, size=(CHAINS, 2), dtype=np.uint32)
        self._chains: list[Chain] = []
        self._transitions = 0
        self._leap = 0.0
        self._batch = 5

    def evaluate(self, geometry: Geometry, white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density and its gradient at whitened points."""

        def batch(start: int) -> tuple[np.ndarray, np.ndarray]:
            with self.workers.turn():
                points = white[start : start + RUN]
                return self._compiled.evaluate(geometry, points)

        values, gradients = zip(*self.workers.map(batch, range(0, len(white), RUN)), strict=True)
        return np.concatenate(values), np.concatenate(gradients)

    def learn_geometry(self, points: np.ndarray) -> Geometry:
        return learn(self.program, points, lambda *at: self.evaluate(*at)[1])

    def warm_up(self, acceptance: float) -> None:
        self._start()
        for window in _WINDOWS:
            points, run = self.advance(window, _EXPLORING)
            settled = slice(window // 3, None)
            levels = run.log_densities[:, settled].mean(1)
            gaps = levels.max() - levels
            lagging = gaps > _STUCK_NATS + self.program.dimension
            # Early on, a chain that lags may be slow, or on its way to a better mode.
            if window >= _PATIENCE:
                points[lagging] = points[gaps.argmin()]
                self.notes += [
                    f"In warm-up, chain {index + 1} stayed {gaps[index]:.0f} nats below chain "
                    f"{gaps.argmin() + 1}, so it was restarted from there."
                    for index in np.flatnonzero(lagging)
                ]
            # About what suits a standard normal.
            self.step_size = 0.7 * self.program.dimension**-0.25
            self._reshape(points[~lagging, settled], points[:, -1])
        self._tune_step(acceptance, (5, 10, 10))

    def retune(self, points: np.ndarray, acceptance: float) -> None:
        """Learn from these draws, (chain, draw, coordinate), and go on from the last of them."""
        self._reshape(points, points[:, -1])
        self._tune_step(acceptance, (15,))

    def _reshape(self, points: np.ndarray, positions: np.ndarray) -> None:
        most = max(_DRAWS_TO_LEARN_FROM, points.shape[1] // 3)
        self.geometry = self.learn_geometry(
            np.concatenate(points[:, :: -(-points.shape[1] // most)])
        )
        self._place(positions)
        self._leap = 0.0

    def _tune_step(self, acceptance: float, rounds: tuple[int, ...]) -> None:
        """Solve for the step size: under a normal density, acceptance = 2Φ(−c step²).

        Pooled over the chains, this settles in far fewer draws than dual averaging does.
        """
        quantile = NormalDist().inv_cdf
        for count in rounds:
            for _ in range(_MOST_CORRECTIONS):
                run = self.advance(count)[1]
                seen = np.clip(run.acceptance.mean(), 0.001, 0.9999)
                change = np.clip(quantile(acceptance / 2) / quantile(seen / 2), 0.1, 4) ** 0.45
                self.step_size *= float(change)
                self._chains = [
                    Chain.at(c.state, self.step_size, self._transitions) for c in self._chains
                ]
                if 0.7 < change < 1.5:
                    break
        usual = run.steps.clip(max=2 * np.median(run.steps))  # The longest missed their turn.
        self._leap = _LEAP * usual.mean() / change

    def advance(self, count: int, acceptance: float | None = None) -> tuple[np.ndarray, Run]:
        """The next draws, as (chain, draw, coordinate), and their statistics."""
        # In a quarter turn a normal forgets its distance from the centre. A half turn keeps it.
        quarter_turn = max(np.pi / 2 / self.step_size - 0.5, 1)
        leap = min(self._leap, quarter_turn) if self.short_leaps else self._leap

        def run_chain(index: int) -> Run:
            runs, left = [], count
            while left:
                with self.workers.turn():
                    size, began = min(left, self._batch), time.perf_counter()
                    self._chains[index], run = self._compiled.advance(
                        self.geometry,
                        self._chains[index],
                        self._seeds[index],
                        size,
                        acceptance,
                        leap,
                    )
                    # Compiled code cannot be interrupted, so keep each call short.
                    pace = (time.perf_counter() - began) / size
                    self._batch = int(np.clip(_SECONDS_PER_CALL / pace, 1, RUN))
                runs.append(run)
                left -= size
            return Run(*map(np.concatenate, zip(*runs, strict=True)))

        run = Run(*map(np.stack, zip(*self.workers.map(run_chain, range(CHAINS)), strict=True)))
        self._transitions += count
        points = self.geometry.restore(np.concatenate(run.positions), self.program)
        return points.reshape(run.positions.shape), run

    def _start(self) -> None:
        """Each chain starts at the best of its own random points, which keeps them apart."""
        for spread in 1.0, 0.1, 3.0:
            candidates = spread * self.rng.standard_normal((CHAINS, 60, self.program.dimension))
            values, gradients = self.evaluate(self.geometry, np.concatenate(candidates))
            values = np.where(np.isfinite(gradients).all(1), values, -np.inf).reshape(CHAINS, -1)
            if np.isfinite(values.max(1)).all():
                chosen = np.arange(CHAINS), values.argmax(1)
                steepness = np.abs(gradients.reshape(candidates.shape)[chosen]).mean(0)
                self.geometry = self.geometry._replace(scale=(1 + steepness) ** -0.5)
                return self._place(candidates[chosen])
        raise InputError(
            "The likelihood is 0, or its gradient is not finite, at every starting point tried. "
            "Check the priors' ranges and any function of your own."
        )

    def _place(self, points: np.ndarray) -> None:
        white = self.geometry.whiten(points, self.program)
        self._chains = [
            Chain.at(HMCState(*state), self.step_size, self._transitions)
            for state in zip(white, *self.evaluate(self.geometry, white), strict=True)
        ]
