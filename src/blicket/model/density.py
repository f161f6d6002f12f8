"""The prior and likelihood of a block of coefficients, as inference takes them."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import special

from blicket.arrays import Array, kept, namespace
from blicket.equations.program import Memo
from blicket.model import prior_density
from blicket.model.forward import TaskData, TaskProgram
from blicket.model.grid import RANK
from blicket.model.mixture_density import Mixing, MixingData
from blicket.model.prior_density import Arguments, Form
from blicket.study.joint_priors import JointPrior, cholesky
from blicket.study.priors import Prior

Placed = tuple[tuple[int, ...], JointPrior]  # A joint prior, after its places among the scalars.


@dataclass(frozen=True)
class Covariance:
    """Of group effects: where their SDs and partial correlations are among the scalars."""

    sds: tuple[int, ...]
    correlations: tuple[int, ...]
    levels: int


class DensityData(NamedTuple):
    tasks: tuple[TaskData, ...]
    mixing: MixingData | None = None


def assembled(scalars: Array, joints: Iterable[Placed]) -> Array:
    """The scalars (scalar, ...), with the quantities of each joint prior in place of its pieces."""
    parts, order = [scalars], np.arange(len(scalars))
    for places, joint in joints:
        order[list(places)] = sum(map(len, parts)) + np.arange(len(places))
        parts.append(joint.assemble(scalars[np.array(places)]))
    return namespace(scalars).concatenate(parts)[order] if len(parts) > 1 else scalars


@dataclass(frozen=True)
class Density:
    """A `DensityProgram`. Its scalars are one for each prior, then any SDs that are fixed.

    Densities that differ only in their `numbers` are equal, and share compiled code.
    """

    priors: tuple[Prior, ...] = field(compare=False)  # Sorted by form.
    fixed_sds: tuple[float, ...] = field(compare=False)
    joints: tuple[Placed, ...]  # Those of fixed effects.
    covariances: tuple[Covariance, ...]
    tasks: tuple[TaskProgram, ...]  # In a mixture, each class's in turn.
    mixing: Mixing | None = None
    forms: tuple[Form, ...] = field(init=False, repr=False)
    # The priors' `Arguments` as (argument, prior), and the fixed SDs.
    numbers: tuple[Array, Array] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        described = [prior_density.describe(prior) for prior in self.priors]
        arguments = np.array([own for _, own in described], dtype=float).T
        object.__setattr__(self, "forms", tuple(form for form, _ in described))
        object.__setattr__(self, "numbers", (arguments, np.array(self.fixed_sds, dtype=float)))

    def with_numbers(self, numbers: tuple[Array, Array]) -> "Density":
        other = copy(self)
        object.__setattr__(other, "numbers", numbers)
        return other

    @property
    def free(self) -> int:
        return len(self.priors)

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(len(own.sds), own.levels) for own in self.covariances]

    @property
    def dimension(self) -> int:
        return self.free + sum(terms * levels for terms, levels in self.shapes)

    def _by_form(self) -> Iterator[tuple[Form, Arguments, slice]]:
        """The priors that are computed together, and their places."""
        start = 0
        for form, members in groupby(self.forms):
            places = slice(start, start := start + len(list(members)))
            yield form, Arguments(*self.numbers[0][:, places]), places

    def scalars(self, free: Array) -> tuple[Array, Array]:
        xp, fixed_sds = namespace(free), self.numbers[1]
        values, log_prior = [], 0.0
        for form, own, places in self._by_form():
            value, log_slope = prior_density.constrain(form, own, free[..., places])
            log_prior += (log_slope + prior_density.log_density(form, own, value)).sum(-1)
            values.append(value)
        if len(fixed_sds):
            values.append(xp.broadcast_to(fixed_sds, (*free.shape[:-1], len(fixed_sds))))
        return kept(xp.concatenate(values, axis=-1)) if values else free, log_prior

    def prior_points(self, fractions: np.ndarray) -> np.ndarray:
        points = special.ndtri(fractions)
        for column, prior in enumerate(self.priors):
            points[:, column] = prior.quantile(fractions[:, column])
        for form, own, places in self._by_form():
            points[:, places] = prior_density.unconstrain(form, own, points[:, places])
        return points

    def factors(self, scalars: Array) -> list[Array]:
        def at(positions: tuple[int, ...]) -> Array:
            if positions == tuple(range(positions[0], positions[-1] + 1)):
                return scalars[..., positions[0] : positions[-1] + 1]  # Compiles to less.
            return scalars[..., np.array(positions)]

        return [
            at(c.sds)[..., None]
            * (cholesky(at(c.correlations), len(c.sds)) if c.correlations else np.eye(len(c.sds)))
            for c in self.covariances
        ]

    def log_likelihood(self, scalars: Array, effects: list[Array], data: DensityData) -> Array:
        coefficients = assembled(scalars.T, self.joints)
        by_level = [namespace(own).moveaxis(own, (-2, -1), (0, 1)) for own in effects]
        memo: Memo = {}
        cells = [
            task.log_likelihood(own, coefficients, by_level, memo)
            for task, own in zip(self.tasks, data.tasks, strict=True)
        ]
        if self.mixing and data.mixing:
            cells = [self.mixing.log_likelihood(data.mixing, cells, coefficients, by_level)]
        return sum(own.sum(tuple(range(-RANK, 0))) for own in cells)
