"""A normal approximation to each level's group effects, given the scalars.

A level's effects are u = A z, with z standard normal and A the Cholesky factor of their
covariance. Suppose the log likelihood is quadratic in u, with gradient r − H u, where r depends on
the scalars. Then z has precision P = I + AᵀHA and mean P⁻¹Aᵀr. Sampling z standardised by these
removes both funnels: it is the non-centred form where the data say little (H = 0), the centred
form where they say much, and whatever lies between, level by level and draw by draw.

r is the likelihood's score at u = 0, and H its curvature. Effects are (..., term, level).
"""

from typing import NamedTuple

import numpy as np

from blicket.arrays import Array, namespace, traced_once
from blicket.inference.target import times

# Penalties for each draw. Warm-up has few draws, and a wild extrapolation would trap a chain.
_SCORE_RIDGE, _WIDENING_RIDGE = 0.01, 0.1


class Given(NamedTuple):
    """What a bracket's approximation depends on."""

    factor: Array  # A: (..., term, term)
    features: Array  # Functions of the scalars, in which r is linear.
    bounded: Array  # Bounded ones, in which the log of any further widening is linear.


class Conditional(NamedTuple):
    curvature: Array  # H: (term, term, level)
    score: Array  # r where every feature is 0: (term, level)
    slopes: Array  # (feature, term × level)
    widening: Array  # (bounded feature, term × level): allows for H changing with the scalars.

    @classmethod
    def flat(cls, given: Given, shape: tuple[int, int]) -> "Conditional":
        terms, levels = shape
        by_feature = [(x.shape[-1], terms * levels) for x in (given.features, given.bounded)]
        return cls(*map(np.zeros, [(terms, terms, levels), (terms, levels), *by_feature]))

    def with_unit_curvature(self) -> "Conditional":
        """A guess before there are any draws: about what four binary trials say of a log odds."""
        return self._replace(curvature=self.curvature + np.eye(len(self.score))[..., None])

    def learnt(self, given: Given, standard: Array, gradient: Array) -> tuple["Conditional", Array]:
        """From draws of z and the gradients in it. Also gives those draws, standardised."""
        quadratic = self._with_quadratic(given, standard, gradient)
        root, shift, inverse, _ = _eliminate(*quadratic._quadratic(given))
        white = (root * standard[..., None, :, :]).sum(-2) - shift
        slopes = (inverse * gradient[..., None, :, :]).sum(-2)
        widened = quadratic._with_widening(given, white, slopes)
        return widened, white * np.exp(-self._per_effect(given.bounded @ widened.widening))

    def _with_quadratic(self, given: Given, standard: Array, gradient: Array) -> "Conditional":
        """Regress the likelihood's gradient in u on the features and on the level's own u."""
        # In z, the prior's gradient is −z. The rest is Aᵀ times the likelihood's in u.
        u, gradient = (
            given.factor @ standard,
            np.linalg.inv(given.factor).mT @ (gradient + standard),
        )
        centred = given.features - given.features.mean(0)

        def unexplained(values: np.ndarray, regress: np.ndarray) -> np.ndarray:
            flat = (values - values.mean(0)).reshape(len(values), -1)
            return (flat - centred @ (regress @ flat)).reshape(values.shape).T

        # Where the data tie the effects to the scalars, even slight shrinkage would outweigh noise.
        left = unexplained(u, _ridge(given.features, _SCORE_RIDGE)).var(-1) / (u.T.var(-1) + 1e-300)
        regress = _ridge(given.features, _SCORE_RIDGE * np.clip(20 * np.median(left), 1e-3, 1) ** 2)
        own, rest = unexplained(u, regress), unexplained(gradient, regress)
        gram = own @ own.mT
        gram += (1e-6 * gram + 1e-300) * np.eye(len(self.score))
        curvature = -np.linalg.solve(gram, own @ rest.mT)
        values, vectors = np.linalg.eigh((curvature + curvature.mT) / 2)
        curvature = (vectors * values.clip(0)[:, None]) @ vectors.mT
        scores = (gradient + np.einsum("lij,djl->dil", curvature, u)).reshape(len(u), -1)
        slopes = regress @ scores
        score = (scores.mean(0) - given.features.mean(0) @ slopes).reshape(self.score.shape)
        return self._replace(curvature=curvature.transpose(1, 2, 0), score=score, slopes=slopes)

    def _with_widening(self, given: Given, white: Array, gradient: Array) -> "Conditional":
        """One Newton step on the Fisher divergence: widen where draws outgrow their gradients."""
        spread, steepness = (
            ((x - x.mean(0)) ** 2 / (x.var(0) + 1e-300)).reshape(len(x), -1)
            for x in (white, gradient)
        )
        regress = _ridge(given.bounded, _WIDENING_RIDGE)
        # The step is shrunk for a feature that hardly varied, and so may yet move a long way.
        damping = given.bounded.std(0)[:, None].clip(max=1)
        return self._replace(widening=damping * (regress @ (spread - steepness)) / 4)

    def restore(self, white: Array, given: Given) -> tuple[Array, Array]:
        """z from its standardised form, and the log Jacobian."""
        log_width = self._per_effect(given.bounded @ self.widening)
        return _restore(white, log_width, *self._quadratic(given))

    def whiten(self, standard: Array, given: Given) -> Array:
        root, shift, _, _ = _eliminate(*self._quadratic(given))
        shifted = (root * standard[..., None, :, :]).sum(-2)
        return (shifted - shift) * np.exp(-self._per_effect(given.bounded @ self.widening))

    def _quadratic(self, given: Given) -> tuple[Array, Array, Array]:
        """A, H and r."""
        score = self.score + self._per_effect(given.features @ self.slopes)
        return given.factor, self.curvature, score

    def _per_effect(self, flat: Array) -> Array:
        return flat.reshape(*flat.shape[:-1], *self.score.shape)


@traced_once
def _restore(
    white: Array, log_width: Array, factor: Array, curvature: Array, score: Array
) -> tuple[Array, Array]:
    _, shift, inverse, log_pivots = _eliminate(factor, curvature, score)
    shifted = white * namespace(log_width).exp(log_width) + shift
    standard = (inverse * shifted[..., None, :]).sum(-3)
    return standard, log_width.sum((-2, -1)) - log_pivots.sum(-1) / 2


def _eliminate(factor: Array, curvature: Array, score: Array) -> tuple[Array, Array, Array, Array]:
    """With P = RRᵀ, Gaussian elimination turns [P | Aᵀr | I] into [Rᵀ | R⁻¹Aᵀr | R⁻¹].

    Also gives ln det P. All levels go at once, which LAPACK would take one by one.
    """
    xp, size = namespace(factor, score), len(curvature)
    half = times(factor.mT[..., None, :, :], curvature)
    inner = times(factor.mT[..., None, :, :], half.swapaxes(-3, -2))
    unit = xp.broadcast_to(np.eye(size)[..., None], inner.shape)
    rest = xp.concatenate([unit + inner, times(factor.mT, score)[..., None, :], unit], -2)
    rows, determinant = [], 1.0
    for j in range(size):
        pivot = xp.maximum(rest[..., :1, j : j + 1, :], 0.5)  # At least 1 but for rounding.
        rows.append(rest[..., :1, :, :] / xp.sqrt(pivot))
        rest = rest[..., 1:, :, :] - rows[-1][..., j + 1 : size, :].swapaxes(-3, -2) * rows[-1]
        determinant = determinant * pivot[..., 0, 0, :]
    table = xp.concatenate(rows, -3)
    root, shift, inverse = table[..., :size, :], table[..., size, :], table[..., size + 1 :, :]
    return root, shift, inverse, xp.log(determinant)


def _ridge(features: np.ndarray, penalty: float) -> np.ndarray:
    """The matrix that takes responses (draw, ...) to their slopes on features (draw, feature)."""
    spread = features.std(0) + 1e-12
    standard = (features - features.mean(0)) / spread
    gram = standard.T @ standard + penalty * len(features) * np.eye(len(spread))
    return np.linalg.solve(gram, standard.T) / spread[:, None]
