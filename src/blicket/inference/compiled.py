"""The one compiled function: a run of BlackJAX's NUTS transitions, and of leaps between them.

NUTS draws from anywhere along its trajectory, so half of its gradients buy no distance. A *leap* is
plain Hamiltonian Monte Carlo, which goes to the far end, but has to be told how far that is.

Data, geometry, step size and run length are all arguments, so one compilation serves warm-up,
sampling, the bridge, every seed and every data set of the same padded shape.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from blackjax.adaptation.step_size import DualAveragingAdaptationState, dual_averaging_adaptation
from blackjax.mcmc import integrators, metrics, nuts, trajectory
from blackjax.mcmc.hmc import HMCState
from scipy.constants import golden

from blicket.arrays import Array, load_jax
from blicket.inference.geometry import Geometry
from blicket.inference.target import Program

jax = load_jax()
jnp = jax.numpy

RUN = 250  # The most transitions, or points, in one call.

_HOLD, _PROBE = 0.0, -1.0
_UNREACHABLE = 1e300
_NUTS_EVERY = 10  # It adapts to where the chain is, and so frees one that leaps would leave stuck.
# At a few step sizes a doubling comes full circle, and NUTS misses the turn for hundreds of steps.
# So its step varies, over this range.
_JITTER = 0.25

# The chains already fill the cores, so XLA's own threads and threaded kernels only add overhead.
_COMPILER_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
# Compiling takes hundreds of megabytes. On one thread, each program reuses those of the last.
_COMPILER = ThreadPoolExecutor(1)


class Chain(NamedTuple):
    state: HMCState
    tuning: DualAveragingAdaptationState
    transitions: Array  # Numbers the random keys, so results do not depend on how runs are split.

    @classmethod
    def at(cls, state: HMCState, step: float, done: int) -> "Chain":
        """A chain whose dual averaging starts at this step size and shrinks towards it."""
        log_step = np.float64(np.log(step))
        tuning = DualAveragingAdaptationState(
            log_step, log_step, np.int64(1), np.float64(0), log_step
        )
        return cls(state, tuning, np.int64(done))


class Run(NamedTuple):
    positions: Array
    log_densities: Array
    divergent: Array
    steps: Array
    acceptance: Array


def _program(
    program: Program,
    data: Any,
    geometry: Geometry,
    chain: Chain,
    seed: Array,
    points: Array,
    count: Array,
    acceptance: Array,
    leap: Array,
) -> tuple[Chain, Run]:
    """`count` transitions, tuning the step size towards `acceptance`, or as _HOLD or _PROBE say.

    Leaps take `leap` steps on average. At 0 there are none.
    """
    density = partial(geometry.log_density, program, data)
    tune = dual_averaging_adaptation(acceptance)[1]
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    probing = acceptance == _PROBE

    def transition(index: Array, carry: tuple[Chain, Run]) -> tuple[Chain, Run]:
        chain, run = carry
        # A second compiled copy of the gradient would add half to the compiling. Instead a probe
        # claims an unreachable density, takes one step of length 0, and so diverges at once with
        # the true density and gradient at one end of its trajectory.
        probe = HMCState(points[index], _UNREACHABLE, jnp.zeros(program.dimension))
        leaping = (leap > 0) & (chain.transitions % _NUTS_EVERY > 0)
        offset = chain.transitions * golden % 1 - 0.5  # Spreads evenly, with no random numbers.
        stride = jnp.where(leaping, (1 + leap * (1 + offset)).astype(int), 1)
        step = jnp.exp(chain.tuning.log_step_size) * jnp.where(leaping, 1, 1 + _JITTER * offset)
        state, info = _move(
            jax.random.fold_in(key, chain.transitions),
            _choose(probing, probe, chain.state),
            density,
            jnp.where(probing, 0.0, step),
            stride,
            leaping,
        )
        left, right = info.trajectory_leftmost_state, info.trajectory_rightmost_state
        probed = _choose(left.logdensity == _UNREACHABLE, right, left)
        row = Run(
            jnp.where(probing, probed.logdensity_grad, state.position),
            jnp.where(probing, probed.logdensity, state.logdensity),
            info.is_divergent,
            info.num_integration_steps * stride,
            info.acceptance_rate,
        )
        tuning = _choose(acceptance > 0, tune(chain.tuning, info.acceptance_rate), chain.tuning)
        run = jax.tree.map(
            lambda rows, new: jax.lax.dynamic_update_index_in_dim(rows, new, index, 0), run, row
        )
        return Chain(state, tuning, chain.transitions + 1), run

    empty = Run(
        jnp.zeros_like(points), *(jnp.zeros(RUN, kind) for kind in (float, bool, int, float))
    )
    return jax.lax.fori_loop(0, count, transition, (chain, empty))


def _move(
    key: Array, state: HMCState, density: Any, step: Array, stride: Array, leaping: Array
) -> tuple[HMCState, nuts.NUTSInfo]:
    """NUTS in strides of several steps. A leap stops after one, so both share one gradient."""

    def integrator(*energies: Any) -> Any:
        steps = trajectory.static_integration(integrators.velocity_verlet(*energies))
        return lambda start, size: steps(start, size, stride)

    unit = metrics.default_metric(jnp.ones_like(state.position))
    metric = unit._replace(check_turning=lambda *momenta: leaping | unit.check_turning(*momenta))
    return nuts.build_kernel(integrator)(key, state, density, step, metric)


def _choose(condition: Array, chosen: Any, otherwise: Any) -> Any:
    return jax.tree.map(partial(jnp.where, condition), chosen, otherwise)


class Compiled:
    """A program with its data."""

    def __init__(self, program: Program, data: Any) -> None:
        self._data = jax.device_put(data)
        zeros = np.zeros(program.dimension)
        self._idle = Chain.at(HMCState(zeros, np.float64(0), zeros), 1.0, 0), np.zeros(2, np.uint32)
        self._blank = jax.device_put(np.zeros((RUN, program.dimension)))
        example = Geometry.unit(program), *self._idle, self._blank, *_settings(0, _HOLD, 0)
        leaves, tree = jax.tree.flatten((self._data, *example))
        shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
        self._executable = _compile(program, tree, shapes)

    def advance(
        self,
        geometry: Geometry,
        chain: Chain,
        seed: Array,
        count: int,
        acceptance: float | None,
        leap: float,
    ) -> tuple[Chain, Run]:
        settings = _settings(count, acceptance or _HOLD, leap)
        return self._call(count, geometry, chain, seed, self._blank, *settings)

    def evaluate(self, geometry: Geometry, points: Array) -> tuple[Array, Array]:
        """Log density and gradient at up to `RUN` whitened points."""
        count, padded = len(points), np.resize(points, self._blank.shape)
        run = self._call(count, geometry, *self._idle, padded, *_settings(count, _PROBE, 0))[1]
        return run.log_densities, run.positions

    def _call(self, count: int, *arguments: Any) -> tuple[Chain, Run]:
        chain, run = jax.tree.map(np.asarray, self._executable(self._data, *arguments))
        return chain, Run(*(rows[:count].copy() for rows in run))  # A view keeps every row alive.


def _settings(count: int, acceptance: float, leap: float) -> tuple[Array, Array, Array]:
    return np.int64(count), np.float64(acceptance), np.float64(leap)


@lru_cache(maxsize=64)
def _compile(program: Program, tree: Any, shapes: tuple[Any, ...]) -> Any:
    lowered = jax.jit(partial(_program, program)).lower(*jax.tree.unflatten(tree, shapes))
    return _COMPILER.submit(lowered.compile, _COMPILER_OPTIONS).result()
