"""A change of coordinates that makes a posterior look like a standard normal.

Three steps are learnt from draws and their gradients. Each scalar loses any heavy tails and its
skew, and is straightened given the scalars before it. Group effects are standardised given all the
scalars, and lose their skew. An affine map then whitens the result, by minimising its Fisher
divergence from a standard normal. The new coordinates are called *white*.

Chains run in the new coordinates with a unit metric, and bridge sampling takes the standard normal
as its proposal. How well the map fits affects speed only: the density is exact in any geometry.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from blicket.arrays import Array, chunks, kept, namespace
from blicket.inference.bend import MOST_SCALARS, Bend, bounded
from blicket.inference.conditional import Conditional, Given
from blicket.inference.marginals import Skew, Tails, followed_by
from blicket.inference.target import DensityProgram, brackets_of, log_joint

_FULL_RANK, _LOW_RANK = 64, 32
_MOST_DRAWS_FOR_AXES = 500


class Unwhitened(NamedTuple):
    """A point on its way back from white coordinates."""

    straight: Array  # After the affine step.
    restored: Array  # After all but the step that makes group effects depend on the scalars.


class Geometry(NamedTuple):
    """The affine step is mean + scale × (I + axes diag(stretch − 1) axesᵀ) white."""

    tails: Tails
    skew: Skew  # Of every coordinate.
    bend: Bend
    conditionals: tuple[Conditional, ...]
    mean: Array
    scale: Array
    axes: Array
    stretch: Array

    @classmethod
    def unit(cls, program: DensityProgram) -> "Geometry":
        """The geometry that changes nothing."""
        size, free = program.dimension, program.free
        rank = size if size <= _FULL_RANK else _LOW_RANK
        given = _given(program, program.scalars(np.zeros(free))[0], np.zeros(free))
        flat = tuple(map(Conditional.flat, given, program.shapes))
        affine = np.zeros(size), np.ones(size), np.zeros((size, rank)), np.ones(rank)
        return cls(Tails.none(free), Skew.none(size), Bend.none(free), flat, *affine)

    @classmethod
    def guess(cls, program: DensityProgram, prior: np.ndarray) -> "Geometry":
        """From draws of the prior alone. Its peaks lie near the posterior's mass.

        Without it, the density peaks at a huge SD with standardised effects near 0.
        """
        unit = cls.unit(program)
        conditionals = tuple(own.with_unit_curvature() for own in unit.conditionals)
        return unit._replace(tails=Tails.learn(prior[:, : program.free]), conditionals=conditionals)

    @property
    def log_volume(self) -> float:
        """The constant that the log Jacobians here leave out."""
        return float(np.log(self.scale).sum() + np.log(self.stretch).sum())

    def common(self) -> "Geometry":
        """The steps of `unwhitened`, in a shape that rivals with a few more scalars have too.

        The coordinates that this adds come last, and are left alone.
        """
        extra = -self.tails.size % MOST_SCALARS if self.tails.size else MOST_SCALARS
        more_axes = extra if len(self.stretch) == len(self.mean) else 0
        return Geometry(
            followed_by(self.tails, Tails.none(extra)),
            followed_by(self.skew, Skew.none(extra)),
            self.bend.padded(),
            (),
            np.append(self.mean, np.zeros(extra)),
            np.append(self.scale, np.ones(extra)),
            np.pad(self.axes, [(0, extra), (0, more_axes)]),
            np.append(self.stretch, np.ones(more_axes)),
        )

    def unwhitened(self, white: Array) -> tuple[Unwhitened, Array]:
        """After the steps that need no program, with their log Jacobian."""
        straight = self.mean + self.scale * self.stretched(white, 1)
        even, log_bend = self.bend.restore(straight)
        skewed, log_skews = self.skew.restore(even)
        free, log_tails = self.tails.restore(skewed[..., : self.tails.size])
        restored = namespace(white).concatenate([free, skewed[..., self.tails.size :]], -1)
        return Unwhitened(straight, restored), log_bend + log_skews.sum(-1) + log_tails.sum(-1)

    def log_normal(self, points: np.ndarray, program: DensityProgram) -> np.ndarray:
        """The log density, at the program's points, of a standard normal in white coordinates."""
        white = self.whiten(points, program)
        log_jacobians = [self._restore(white[few], program)[1] for few in chunks(*white.shape)]
        return log_standard_normal(white) - np.concatenate(log_jacobians) - self.log_volume

    def restore(self, white: np.ndarray, program: DensityProgram) -> np.ndarray:
        """The program's points (draw, coordinate) from whitened ones."""
        return np.vstack([self._restore(white[few], program)[0] for few in chunks(*white.shape)])

    def _restore(self, white: np.ndarray, program: DensityProgram) -> tuple[np.ndarray, np.ndarray]:
        """Also gives the log Jacobian."""
        point, log_jacobian = self.unwhitened(white)
        free = point.restored[:, : program.free]
        standard, rest = _effects(program, self.conditionals, program.scalars(free)[0], point)
        return _joined(free, standard), log_jacobian + rest

    def whiten(self, points: np.ndarray, program: DensityProgram) -> np.ndarray:
        def shape(few: np.ndarray) -> np.ndarray:
            straight, given = self._straightened(few, program)
            effects = map(Conditional.whiten, self.conditionals, brackets_of(program, few), given)
            skewed = _joined(few[:, :0], effects)
            return np.hstack([straight, self.skew.of(slice(program.free, None)).whiten(skewed)])

        shaped = np.vstack([shape(points[few]) for few in chunks(*points.shape)])
        return self.stretched((shaped - self.mean) / self.scale, -1)

    def _straightened(
        self, points: np.ndarray, program: DensityProgram
    ) -> tuple[np.ndarray, list[Given]]:
        """The points' scalars after their own three steps, and what each bracket is then given."""
        free = points[:, : program.free]
        even = self.skew.of(slice(program.free)).whiten(self.tails.whiten(free))
        straight = self.bend.whiten(even)
        return straight, _given(program, program.scalars(free)[0], straight)

    def stretched(self, points: Array, power: int) -> Array:
        """Along the axes. A power of −1 undoes a power of 1."""
        return points + (self.axes @ ((points @ self.axes) * (self.stretch**power - 1)).T).T


def log_unwhitened_density(
    program: DensityProgram, data: Any, conditionals: Sequence[Conditional], point: Unwhitened
) -> Array:
    """The posterior's, as a density over the point's `restored` coordinates."""
    scalars, log_prior = program.scalars(point.restored[..., : program.free])
    standard, log_jacobian = _effects(program, conditionals, scalars, point)
    return log_prior + log_jacobian + log_joint(program, data, scalars, standard)


def _effects(
    program: DensityProgram, conditionals: Sequence[Conditional], scalars: Array, point: Unwhitened
) -> tuple[list[Array], Array]:
    """Each bracket's standard normal effects, and the log Jacobian of the step to them."""
    given = _given(program, scalars, point.straight[..., : program.free])
    own = brackets_of(program, point.restored)
    restored = list(map(Conditional.restore, conditionals, own, given))
    return [effects for effects, _ in restored], sum(log for _, log in restored)


def _given(program: DensityProgram, scalars: Array, straight: Array) -> list[Given]:
    """For each bracket."""
    near = bounded(straight)
    features = namespace(straight).concatenate([scalars, straight, near**2], -1)
    return [Given(kept(factor), features, near) for factor in program.factors(scalars)]


def log_standard_normal(white: np.ndarray) -> np.ndarray:
    return -(white**2 + np.log(2 * np.pi)).sum(-1) / 2


def _joined(scalars: np.ndarray, effects: Iterable[np.ndarray]) -> np.ndarray:
    return np.hstack([scalars, *(own.reshape(len(own), -1) for own in effects)])


Gradient = Callable[[Geometry, np.ndarray], np.ndarray]


class Learnt(NamedTuple):
    geometry: Geometry
    variance: float  # The most that any coordinate varies, as a multiple of what a normal's would.


def learn(program: DensityProgram, tails: Tails, points: np.ndarray, gradient: Gradient) -> Learnt:
    """From draws (draw, coordinate), and a function that gives gradients in any geometry."""
    unit = Geometry.unit(program)
    scores = brackets_of(program, gradient(unit, points)) if program.shapes else []
    after = partial(_learn, program, points, scores, gradient)
    plain, divergence = after(unit._replace(tails=tails), curved=False)
    # Any curve in the map would also bend a thin, straight ridge, so it must prove itself.
    own = tails.refined(points[:, : program.free])
    curved, other = after(unit._replace(tails=own), curved=True)
    return curved if other < divergence else plain


def _learn(
    program: DensityProgram,
    points: np.ndarray,
    scores: list[np.ndarray],
    gradient: Gradient,
    geometry: Geometry,
    *,
    curved: bool,
) -> tuple[Learnt, float]:
    """All that follows the scalars' tails, and the Fisher divergence that is left.

    `scores` are the gradients in each bracket's own coordinates. Only a `curved` geometry has a
    skew and a bend.
    """
    light = geometry.tails.whiten(points[:, : program.free])
    skew = Skew.learn(light, straight=not curved)
    bend = Bend.learn(skew.whiten(light)) if curved else geometry.bend
    straight, given = geometry._replace(skew=skew, bend=bend)._straightened(points, program)
    own = brackets_of(program, points)
    learnt = list(map(Conditional.learnt, geometry.conditionals, given, own, scores))
    skewed = _joined(points[:, :0], (white for _, white in learnt))
    rest = Skew.learn(skewed, straight=not curved)
    conditionals = tuple(conditional for conditional, _ in learnt)
    geometry = geometry._replace(skew=followed_by(skew, rest), bend=bend, conditionals=conditionals)
    shaped = np.hstack([straight, rest.whiten(skewed)])
    gradients = gradient(geometry, shaped)
    geometry = _whitening(geometry, shaped, gradients, program.free)
    white = geometry.stretched((shaped - geometry.mean) / geometry.scale, -1)
    misfit = white + geometry.stretched(gradients * geometry.scale, 1)
    # A coordinate times its gradient averages −1 (Stein's identity). Using that removes most noise.
    excess = (geometry.stretched(white, 1) * geometry.stretched(misfit, 1)).mean(0)
    variances = 1 + excess / (1 + geometry.axes**2 @ (geometry.stretch**2 - 1))
    return Learnt(geometry, max(1.0, variances.max())), float((misfit**2).sum(1).mean())


def _whitening(unit: Geometry, shaped: np.ndarray, gradients: np.ndarray, free: int) -> Geometry:
    """The affine map with least Fisher divergence, from draws and gradients (draw, coordinate)."""
    dimension, rank = unit.axes.shape
    scale = np.sqrt((shaped.std(0) + 1e-12) / (gradients.std(0) + 1e-12))
    draws, scores = (shaped - shaped.mean(0)) / scale, (gradients - gradients.mean(0)) * scale
    # Among many effects, the scalars' own correlations would be lost in the noise.
    parts = (
        [slice(free), slice(free, None)]
        if rank < dimension and 0 < free < dimension
        else [slice(None)]
    )
    found = [_axes(draws[:, part], scores[:, part], rank) for part in parts]
    # A few draws span fewer axes than the compiled code expects. The rest stretch nothing.
    stretch = np.concatenate([*(own for own, _ in found), np.ones(rank)])
    axes = np.pad(linalg.block_diag(*(own for _, own in found)), [(0, 0), (0, rank)])
    strongest = _strongest(stretch, rank)
    mean = shaped.mean(0)
    return unit._replace(
        mean=mean, scale=scale, axes=axes[:, strongest], stretch=stretch[strongest]
    )


def _axes(draws: np.ndarray, scores: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The strongest stretches, and their axes as (coordinate, axis)."""
    count, dimension = draws.shape
    keep = slice(None, None, -(-count // _MOST_DRAWS_FOR_AXES) if dimension > 500 else 1)
    draws, scores = draws[keep], scores[keep]
    basis = np.eye(dimension)
    if dimension > 2 * len(draws):
        basis = np.linalg.qr(np.vstack([draws, scores]).T).Q
    # With few draws for the dimension, most apparent correlations are noise.
    ridge = (1e-5 + 0.1 * (dimension / len(draws)) ** 2) * np.eye(basis.shape[1])
    spread, curvature = (
        (projected := x @ basis).T @ projected / len(draws) + ridge for x in (draws, scores)
    )
    root, inverse_root = _roots(curvature)
    variances, axes = np.linalg.eigh(inverse_root @ _roots(root @ spread @ root)[0] @ inverse_root)
    stretch = np.sqrt(variances.clip(1e-12))
    strongest = _strongest(stretch, most)
    return stretch[strongest], basis @ axes[:, strongest]


def _strongest(stretch: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-np.abs(np.log(stretch)), kind="stable")[:count]


def _roots(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The square root of a symmetric matrix, and its inverse."""
    values, vectors = np.linalg.eigh(matrix)
    roots = np.sqrt(values.clip(1e-20))
    return (vectors * roots) @ vectors.T, (vectors / roots) @ vectors.T
