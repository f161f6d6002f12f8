"""The one compiled function: it advances a chain, or evaluates the density at given points.

Data, priors, geometry, step size and counts are arguments, so one compilation serves the search,
warm-up, sampling, the bridge, every seed and every data set of the same padded shape.

Rivals are compiled together. They then share the sampler's code, and XLA compiles only once any
other kernel that they have in common. A program's results do not depend on its company.
"""

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from blicket.arrays import Array, load_jax
from blicket.arrays.backend import compile_for_cpu, on_cpu
from blicket.inference.geometry import Geometry, Unwhitened, log_unwhitened_density
from blicket.inference.kernel import Chain, Move, Outcome, transition
from blicket.inference.target import DensityProgram, Target

jax = load_jax()
jnp = jax.numpy

ROWS = 250  # The most transitions, or points, in one call.
_MOST_TOGETHER = 8  # Each adds to the memory that compiling takes, and to the cost of a call.
_COMPILING = threading.Lock()


class _Progress(NamedTuple):
    done: Array
    failed: Array
    chain: Chain
    results: Array
    outcomes: Array


def _run(
    members: Sequence["_Member"],
    chosen: Array,
    slots: dict[str, Array],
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

    def density(white: Array) -> tuple[Array, Array]:
        (point, log_jacobian), backwards = jax.vjp(geometry.unwhitened, white)
        found = 0.0, point
        for index, member in enumerate(members):
            found = _evaluated_if(chosen == index, member.program, member.own.among(slots), found)
        total, (gradient,) = found[0] + log_jacobian, backwards((found[1], 1.0))
        # Rounding onto a bound can make a prior's density infinite. NaN fails this test too.
        return jnp.where(total < np.inf, total, -np.inf), gradient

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

    blank = jnp.zeros_like(vectors), jnp.zeros((ROWS, len(Outcome._fields)))
    start = _Progress(0, False, chain, *blank)
    return jax.lax.while_loop(lambda now: (now.done < count) & ~now.failed, row, start)


def _evaluated_if(
    wanted: Array, program: DensityProgram, arguments: Any, found: tuple[Array, Unwhitened]
) -> tuple[Array, Unwhitened]:
    """If `wanted`, the density and its gradient take the place of a number and a point.

    It is a loop of at most one round, since XLA runs a conditional's kernels more slowly.
    """
    (numbers, data), conditionals = arguments
    own = program.with_numbers(numbers), data, conditionals
    evaluate = jax.value_and_grad(partial(log_unwhitened_density, *own))
    start = wanted, *found
    return jax.lax.while_loop(lambda now: now[0], lambda now: (False, *evaluate(now[2])), start)[1:]


class _Signature(NamedTuple):
    """The shapes of nested arrays, each with the name of its *slot* among the arguments.

    Every argument adds to the cost of a call, so arrays of one shape in different programs share.
    """

    tree: Any
    leaves: tuple[tuple[tuple[int, ...], np.dtype], ...]
    slots: tuple[str, ...]

    @classmethod
    def of(cls, arrays: Any) -> "_Signature":
        found, tree = jax.tree.flatten(arrays)
        leaves = tuple((np.shape(array), np.result_type(array)) for array in found)
        seen = defaultdict[object, Iterator[int]](itertools.count)
        return cls(tree, leaves, tuple(f"{leaf} {next(seen[leaf])}" for leaf in leaves))

    def zeros(self) -> dict[str, np.ndarray]:
        return {slot: np.zeros(*leaf) for slot, leaf in zip(self.slots, self.leaves, strict=True)}

    def among(self, slots: dict[str, Array]) -> Any:
        return jax.tree.unflatten(self.tree, [slots[name] for name in self.slots])


class _Member(NamedTuple):
    """All that a target's compiled code depends on."""

    program: DensityProgram
    own: _Signature
    common: _Signature  # Of its geometry. Only members that agree in this are compiled together.

    @classmethod
    def of(cls, target: Target) -> "_Member":
        program, unit = target.program, Geometry.unit(target.program)
        own = (program.numbers, target.data), unit.conditionals
        return cls(program, _Signature.of(own), _Signature.of(unit.common()))


class Executable(NamedTuple):
    """One member's part in a compiled function."""

    function: Any
    chosen: Array
    slots: tuple[str, ...]
    blanks: dict[str, Array]  # For the slots of every member.

    def bound(self, data: Any, geometry: Geometry) -> Callable[..., _Progress]:
        """A function of `_run`'s arguments from `chain` on, in padded coordinates."""
        own = dict(zip(self.slots, jax.tree.leaves((data, geometry.conditionals)), strict=True))
        return partial(self.function, self.chosen, self.blanks | own, geometry.common())


def executable_for(target: Target, rivals: Sequence[Target]) -> Executable:
    """If the target has yet to be compiled, so are those of the `rivals` that can join it."""
    own = _Member.of(target)
    if found := _cached(own):
        return found[0]
    with _COMPILING:
        if not (found := _cached(own)):
            alike = [
                m for m in dict.fromkeys([*map(_Member.of, rivals), own]) if m.common == own.common
            ]
            # A group must not depend on which thread comes first, or a rerun would compile anew.
            first = alike.index(own) // _MOST_TOGETHER * _MOST_TOGETHER
            members = [member for member in alike[first:][:_MOST_TOGETHER] if not _cached(member)]
            for member, executable in zip(members, _compile(members), strict=True):
                _cached(member).append(executable)
    return found[0]


@lru_cache(maxsize=64)
def _cached(member: _Member) -> list[Executable]:
    """Empty until the member has been compiled."""
    return []


def _compile(members: list[_Member]) -> list[Executable]:
    blanks = on_cpu({slot: zeros for m in members for slot, zeros in m.own.zeros().items()})
    geometry = members[0].common.among(members[0].common.zeros())
    whole, number, vector = np.int64(0), np.float64(0), geometry.mean
    chain = Chain(vector, number, vector, number, vector)
    tables = np.zeros((ROWS, len(vector))), np.zeros((ROWS, len(Move._fields)))
    function = compile_for_cpu(
        partial(_run, members), whole, blanks, geometry, chain, *tables, whole
    )
    return [
        Executable(function, on_cpu(np.int64(index)), member.own.slots, blanks)
        for index, member in enumerate(members)
    ]
