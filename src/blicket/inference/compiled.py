"""A density in compiled code, as the search, the chains and the bridge use it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from blicket.arrays import Array
from blicket.arrays.backend import on_cpu
from blicket.inference.executable import ROWS, executable_for
from blicket.inference.geometry import Geometry, Learnt, learn
from blicket.inference.kernel import Chain, Move, Outcome, acceptance
from blicket.inference.marginals import Tails
from blicket.inference.retry import retried
from blicket.inference.target import GradientError, Target
from blicket.inference.workers import Workers

_SECONDS_PER_CALL = 0.3  # Compiled code cannot be interrupted.
_DIVERGENT = 1000  # A rise in energy.
_NO_MOVES = np.tile(Move(0.0, 0, np.inf, 1, 0, 0, 0), (ROWS, 1))


class Trace(NamedTuple):
    """What each transition did."""

    positions: Array
    log_densities: Array
    divergent: Array
    steps: Array
    acceptance: Array  # Of its first attempt.


class Compiled:
    """Each call waits for a free core. `rivals` will be wanted too, and compile with the target."""

    def __init__(self, target: Target, workers: Workers, rivals: Sequence[Target] = ()) -> None:
        self.program, self.workers = target.program, workers
        self._executable = executable_for(target, rivals)
        self._data = on_cpu((target.program.numbers, target.data))
        self._transitions_per_call = 5
        unit, zeros = Geometry.unit(self.program), np.zeros(self.program.dimension)
        self._no_chain = Chain(zeros, np.float64(0), zeros, np.float64(0), zeros)
        self._padded_dimension = len(unit.common().mean)
        self._bound: tuple[Geometry | None, Any] = None, None

    def advance(
        self, geometry: Geometry, chain: Chain, momenta: np.ndarray, moves: np.ndarray
    ) -> tuple[Chain, Trace]:
        """A transition for each row of `momenta` and of `moves`, which has the fields of `Move`."""
        traces, done = [], 0
        while done < len(moves):
            with self.workers.turn():
                few, began = slice(done, done + self._transitions_per_call), time.perf_counter()
                chain, positions, outcome = self._call(geometry, chain, momenta[few], moves[few])
                pace = (time.perf_counter() - began) / len(positions)
                self._transitions_per_call = int(np.clip(_SECONDS_PER_CALL / pace, 1, ROWS))
                done += len(positions)
                fall, last = outcome.fall.copy(), Move(*moves[done - 1])
                if abs(fall[-1]) > last.tolerance:
                    follow = partial(self._follow, geometry)
                    chain, fall[-1], steps = retried(follow, chain, momenta[done - 1], last)
                    positions[-1], outcome.log_density[-1] = chain.position, chain.log_density
                    outcome.steps[-1] += steps
            found = outcome.log_density, fall < -_DIVERGENT, outcome.steps, acceptance(outcome.fall)
            traces.append(Trace(positions, *found))
        return chain, Trace(*map(np.concatenate, zip(*traces, strict=True)))

    def _follow(
        self, geometry: Geometry, chain: Chain, momentum: np.ndarray, move: Move
    ) -> tuple[Chain, Outcome]:
        chain, _, outcome = self._call(geometry, chain, momentum[None], np.array([move]))
        return chain, Outcome(*(own[0] for own in outcome))

    def evaluate(self, geometry: Geometry, white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density and its gradient at points in the geometry's coordinates."""

        def some(start: int) -> tuple[np.ndarray, np.ndarray]:
            points = white[start : start + ROWS]
            with self.workers.turn():
                _, gradients, outcome = self._call(geometry, self._no_chain, points, _NO_MOVES)
            return outcome.log_density, gradients

        values, gradients = zip(*self.workers.map(some, range(0, len(white), ROWS)), strict=True)
        return np.concatenate(values), np.concatenate(gradients)

    def _call(
        self, geometry: Geometry, chain: Chain, vectors: np.ndarray, moves: Array
    ) -> tuple[Chain, np.ndarray, Outcome]:
        last, function = self._bound
        if geometry is not last:  # Padding its many arrays would slow a short call.
            self._bound = geometry, (function := self._executable.bound(self._data, geometry))
        size, padded = self.program.dimension, self._padded_dimension
        end = function(
            Chain(*(_filled(own, padded) if np.ndim(own) else own for own in chain)),
            _filled(vectors, ROWS, padded),
            _filled(moves, ROWS, len(Move._fields)),
            np.int64(len(vectors)),
        )
        done = int(end.done)
        chain = Chain(*(own[:size] if own.ndim else own for own in map(np.asarray, end.chain)))
        results, outcomes = np.asarray(end.results)[:done, :size], np.asarray(end.outcomes)[:done]
        return chain, results.copy(), Outcome(*outcomes.copy().T)

    def learn_geometry(self, tails: Tails, points: np.ndarray) -> Learnt:
        return learn(self.program, tails, points, lambda *at: self.evaluate(*at)[1])

    @contextmanager
    def errors_from(self, geometry: Geometry) -> Iterator[None]:
        """Turn the point of a `GradientError` from the geometry's coordinates to the program's."""
        try:
            yield
        except GradientError as error:
            raise GradientError(geometry.restore(error.point[None], self.program)[0]) from None


def _filled(array: np.ndarray, *shape: int) -> np.ndarray:
    """The array in the corner of one of zeros."""
    filled = np.zeros(shape)
    filled[tuple(map(slice, array.shape))] = array
    return filled
