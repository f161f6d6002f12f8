"""One transition of Hamiltonian Monte Carlo (HMC), for a density that is nearly a standard normal.

A standard normal's own motion is a rotation of position and momentum, which needs no approximating.
So only the density's departure from it limits the step size. This is split HMC (Shahbaba and others
2014), and BlackJAX runs its trajectories.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from blackjax.mcmc.hmc import hmc_proposal
from blackjax.mcmc.integrators import IntegratorState

from blicket.arrays import Array, load_jax, namespace

jax = load_jax()
jnp = jax.numpy

ValueAndGradient = Callable[[Array], tuple[Array, Array]]


class Chain(NamedTuple):
    position: Array
    log_density: Array
    gradient: Array
    log_step_size: Array
    momentum: Array  # Reversed from the end of the last trajectory, so that it would lead back.


class Move(NamedTuple):
    """The settings of one transition, with its random numbers.

    NumPy draws those, since JAX's generator is slow to compile.
    """

    duration: Array  # Of the trajectory. A standard normal takes 2π to come full circle.
    log_care: Array  # By how much its steps are smaller than the chain's.
    tolerance: Array  # A trajectory *fails* if the energy changes by more than this, either way.
    most_steps: Array
    threshold: Array  # The log of a uniform number, which the fall in energy must exceed.
    # Afterwards, the log step size changes by gain × (acceptance − aim).
    gain: Array
    aim: Array


class Outcome(NamedTuple):
    log_density: Array
    fall: Array  # In energy, over the trajectory.
    steps: Array


def transition(
    density: ValueAndGradient, chain: Chain, momentum: Array, move: Move
) -> tuple[Chain, Outcome]:
    """A move with no duration only works out the density and its gradient where the chain is."""
    largest = jnp.exp(chain.log_step_size - move.log_care)
    steps = jnp.clip(jnp.ceil(move.duration / largest), 1, move.most_steps)
    size = jnp.minimum(largest, move.duration / steps)
    cosine, sine = jnp.cos(size), jnp.sin(size)

    def step(state: IntegratorState, size: Array) -> IntegratorState:
        position, momentum, _, gradient = state
        pushed = momentum + size / 2 * (gradient + position)
        position, momentum = cosine * position + sine * pushed, cosine * pushed - sine * position
        value, gradient = density(position)
        pushed = momentum + size / 2 * (gradient + position)
        return IntegratorState(position, pushed, value, gradient)

    def metropolis(_: None, fall: Array, start: Any, end: Any) -> Any:
        accepted = ((fall > move.threshold) & (abs(fall) <= move.tolerance)) | (move.duration == 0)
        chosen = jax.tree.map(partial(jnp.where, accepted), end, start)
        return chosen, (accepted, None, fall)

    propose = hmc_proposal(step, _kinetic, size, steps.astype(int), sample_proposal=metropolis)
    start = IntegratorState(chain.position, momentum, chain.log_density, chain.gradient)
    (position, _, value, gradient), info, fall = propose(None, start)
    log_step_size = chain.log_step_size + move.gain * (acceptance(fall) - move.aim)
    chain = Chain(position, value, gradient, log_step_size, info.proposal.momentum)
    return chain, Outcome(value, fall, steps)


def acceptance(fall: Array) -> Array:
    xp = namespace(fall)
    return xp.exp(xp.minimum(fall, 0))


def _kinetic(momentum: Array, position: Array = None) -> Array:
    return momentum @ momentum / 2
