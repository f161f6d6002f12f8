"""What inference is given, and what it returns."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from blicket.arrays import Array, namespace
from blicket.errors import InputError

# The methods, as results name them.
EXACT, QUADRATURE, IMPORTANCE, HMC = "exact", "quadrature", "importance sampling", "HMC"
ROUGH = "short chains"  # Only planning asks for these.


class GradientError(InputError):
    """The log density is finite at `point`, in the program's coordinates, but not its gradient."""

    def __init__(self, point: np.ndarray) -> None:
        super().__init__(point)
        self.point = point

    def __str__(self) -> str:
        return "The likelihood has no finite gradient. Check any function of your own."


class DensityProgram(Protocol):
    """The structure of a hierarchical model. Equal programs share compiled code.

    A point (..., coordinate), in NumPy or JAX, is unconstrained. It has a coordinate for each free
    scalar, then for each bracket of group effects a standard normal one for each (term, level).
    """

    @property
    def free(self) -> int:
        """The number of free scalars."""

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Each bracket's terms and levels."""

    @property
    def dimension(self) -> int: ...

    @property
    def numbers(self) -> Any:
        """Arrays that equal programs may differ in, such as the arguments of their priors."""

    def with_numbers(self, numbers: Any) -> "DensityProgram": ...

    def __hash__(self) -> int: ...

    def scalars(self, free: Array) -> tuple[Array, Array]:
        """The scalars (..., scalar) on their own scale, and the log prior of their coordinates."""

    def prior_points(self, fractions: np.ndarray) -> np.ndarray:
        """Points (point, coordinate) at these quantiles of the prior. Uniform ones give draws."""

    def factors(self, scalars: Array) -> list[Array]:
        """The Cholesky factor of each bracket's covariance, as (..., term, term)."""

    def log_likelihood(self, scalars: Array, effects: list[Array], data: Any) -> Array: ...


def brackets_of(program: DensityProgram, point: Array) -> list[Array]:
    """Each bracket's coordinates, as (..., term, level)."""
    start, batch = program.free, point.shape[:-1]
    return [
        point[..., start : (start := start + q * n)].reshape(*batch, q, n)
        for q, n in program.shapes
    ]


def times(factor: Array, effects: Array) -> Array:
    """factor @ effects, written out for JAX because XLA's matrix product is slow at this size."""
    if namespace(factor, effects) is np:
        return factor @ effects
    return (factor[..., None] * effects[..., None, :, :]).sum(-2)


def log_density(program: DensityProgram, data: Any, point: Array) -> Array:
    """Normalised over the prior, so that it integrates to the evidence."""
    scalars, log_prior = program.scalars(point[..., : program.free])
    return log_prior + log_joint(program, data, scalars, brackets_of(program, point))


def log_joint(program: DensityProgram, data: Any, scalars: Array, standard: list[Array]) -> Array:
    """The log density of the group effects and the data, given the scalars."""
    effects = list(map(times, program.factors(scalars), standard))
    squares = sum((z**2 + np.log(2 * np.pi)).sum((-2, -1)) for z in standard)
    return program.log_likelihood(scalars, effects, data) - squares / 2


class Target(Protocol):
    @property
    def program(self) -> DensityProgram: ...

    @property
    def data(self) -> Any: ...

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """At many points (point, coordinate), in NumPy."""

    def report(self, points: np.ndarray) -> pd.DataFrame:
        """The quantities that users see, one row for each point."""


@dataclass(frozen=True)
class Posterior:
    """The result of every method. `draws` has `CHAINS` equal runs of rows, one after another."""

    method: str
    draws: pd.DataFrame
    summary: pd.DataFrame
    log_evidence: float
    log_evidence_se: float
    problems: list[str] = field(default_factory=list)  # Why the result cannot be trusted.
    notes: list[str] = field(default_factory=list)
    modes: int = 1  # How many separate modes hold mass.

    @property
    def independent(self) -> bool:
        """Whether the draws are independent, and so need no diagnostics of Markov chains."""
        return self.method != HMC
