"""The one compiled function: it advances a chain, or evaluates the density at given points.

Data, priors, geometry, step size and counts are arguments, so one compilation serves the search,
warm-up, sampling, the bridge, every seed and every data set of the same padded shape.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from blicket.arrays import Array, load_jax
from blicket.arrays.backend import compile_for_cpu, on_cpu
from blicket.inference.geometry import Geometry, Learnt, learn
from blicket.inference.kernel import Chain, Move, Outcome, acceptance, transition
from blicket.inference.marginals import Tails
from blicket.inference.retry import retried
from blicket.inference.target import DensityProgram, GradientError
from blicket.inference.workers import Workers

jax = load_jax()
jnp = jax.numpy

_ROWS = 250  # The most transitions, or points, in one call.
_SECONDS_PER_CALL = 0.3  # Compiled code cannot be interrupted.
_DIVERGENT = 1000  # A rise in energy.
_NO_MOVES = np.tile(Move(0.0, 0, np.inf, 1, 0, 0, 0), (_ROWS, 1))


class Trace(NamedTuple):
    """What each transition did."""

    positions: Array
    log_densities: Array
    divergent: Array
    steps: Array
    acceptance: Array  # Of its first attempt.


class _Progress(NamedTuple):
    done: Array
    failed: Array
    chain: Chain
    results: Array
    outcomes: Array


def _run(
    program: DensityProgram,
    data: Any,
    geometry: Geometry,
    chain: Chain,
    vectors: Array,
    moves: Array,
    count: Array,
) -> _Progress:
    """For each move, its vector is the momentum, and the result is the position.

    It stops after a trajectory that fails.
    If a move has no duration, its vector is a point, and the gradient takes the position's place.
    A loop of its own for such points would compile the density twice, in twice the time.
    """
    numbers, data = data
    density = jax.value_and_grad(partial(geometry.log_density, program.with_numbers(numbers), data))

    def row(progress: _Progress) -> _Progress:
        index, _, chain, results, outcomes = progress
        vector, move = vectors[index], Move(*moves[index])
        placing = partial(jnp.where, move.duration == 0)
        chain = chain._replace(
            position=placing(vector, chain.position), gradient=placing(0.0, chain.gradient)
        )
        chain, outcome = transition(density, chain, vector, move)
        update = partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
        results = update(results, placing(chain.gradient, chain.position))
        failed = abs(outcome.fall) > move.tolerance
        return _Progress(index + 1, failed, chain, results, update(outcomes, jnp.array(outcome)))

    blank = jnp.zeros_like(vectors), jnp.zeros((_ROWS, len(Outcome._fields)))
    start = _Progress(0, False, chain, *blank)
    return jax.lax.while_loop(lambda now: (now.done < count) & ~now.failed, row, start)


class Compiled:
    """A program with its data. Each call waits for a free core."""

    def __init__(self, program: DensityProgram, data: Any, workers: Workers) -> None:
        self.program, self.workers = program, workers
        zeros, rows = np.zeros(program.dimension), np.zeros((_ROWS, program.dimension))
        no_chain = Chain(zeros, np.float64(0), zeros, np.float64(0), zeros)
        self._data, self._no_chain = on_cpu(((program.numbers, data), no_chain))
        example = self._data, Geometry.unit(program), no_chain, rows, _NO_MOVES, np.int64(0)
        leaves, tree = jax.tree.flatten(example)
        shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
        self._executable = _compile(program, tree, shapes)
        self._transitions_per_call = 5
        self._last_geometry: tuple[Geometry | None, Any] = None, None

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
                self._transitions_per_call = int(np.clip(_SECONDS_PER_CALL / pace, 1, _ROWS))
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
            points = white[start : start + _ROWS]
            with self.workers.turn():
                _, gradients, outcome = self._call(geometry, self._no_chain, points, _NO_MOVES)
            return outcome.log_density, gradients

        values, gradients = zip(*self.workers.map(some, range(0, len(white), _ROWS)), strict=True)
        return np.concatenate(values), np.concatenate(gradients)

    def _call(
        self, geometry: Geometry, chain: Chain, vectors: np.ndarray, moves: Array
    ) -> tuple[Chain, np.ndarray, Outcome]:
        count, (last, placed) = np.int64(len(vectors)), self._last_geometry
        if geometry is not last:  # Handing its many arrays over takes longer than a short call.
            self._last_geometry = geometry, (placed := on_cpu(geometry))
        end = self._executable(self._data, placed, chain, _filled(vectors), _filled(moves), count)
        results, outcomes = (np.asarray(own)[: int(end.done)].copy() for own in end[-2:])
        return end.chain, results, Outcome(*outcomes.T)

    def learn_geometry(self, tails: Tails, points: np.ndarray) -> Learnt:
        return learn(self.program, tails, points, lambda *at: self.evaluate(*at)[1])

    @contextmanager
    def errors_from(self, geometry: Geometry) -> Iterator[None]:
        """Turn the point of a `GradientError` from the geometry's coordinates to the program's."""
        try:
            yield
        except GradientError as error:
            raise GradientError(geometry.restore(error.point[None], self.program)[0]) from None


def _filled(rows: np.ndarray) -> np.ndarray:
    table = np.zeros((_ROWS, rows.shape[1]))
    table[: len(rows)] = rows
    return table


@lru_cache(maxsize=64)
def _compile(program: DensityProgram, tree: Any, shapes: tuple[Any, ...]) -> Any:
    return compile_for_cpu(partial(_run, program), *jax.tree.unflatten(tree, shapes))
