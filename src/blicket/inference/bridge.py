"""The evidence, by bridge sampling (Meng and Wong 1996) with a standard normal proposal.

The posterior is whitened and then made symmetric (Warp-III), which leaves its integral unchanged.
The error is Frühwirth-Schnatter's (2004), allowing for the chains' autocorrelation.
"""

import numpy as np

from blicket.arrays import sigmoid
from blicket.inference.compiled import Compiled
from blicket.inference.diagnostics import effective_size
from blicket.inference.geometry import Geometry, log_standard_normal
from blicket.inference.peaks import check_gradients

# Two independent blocks with this error differ with an error of 0.1.
MAX_ERROR = 0.07
_SMALL_ERROR = 0.045  # If some of the draws give this, the rest are not evaluated.
_LEAST_DRAWS_PER_CHAIN, _MOST_DRAWS_PER_CHAIN = 300, 4000
_MOST_PROPOSALS_PER_DRAW = 8
_NO_OVERLAP = 1e-100


def log_evidence(
    compiled: Compiled,
    geometry: Geometry,
    draws: np.ndarray,
    log_densities: np.ndarray,
    rng: np.random.Generator,
    wanted_error: float = MAX_ERROR,
) -> tuple[float, float]:
    """The estimate and its standard error, from posterior draws (chain, draw, coordinate).

    The geometry must not have been learnt from these draws, which would bias the estimate.
    `log_densities` are the draws' in this geometry, or NaN for any that were made in another.
    """
    thinning = slice(None, None, -(-draws.shape[1] // _MOST_DRAWS_PER_CHAIN))
    held_back, known = draws[:, thinning], log_densities[:, thinning]
    lowest = np.nanmin(known)

    def log_ratio(white: np.ndarray, known: np.ndarray) -> np.ndarray:
        both, values = np.vstack([white, -white]), np.append(known, known * np.nan)
        new = np.isnan(values)
        values[new], gradients = compiled.evaluate(geometry, both[new])
        # The chains cannot enter where there is no gradient, so only the bridge can notice it.
        with compiled.errors_from(geometry):
            check_gradients(both[new], values[new], gradients, lowest)
        mirrored = np.logaddexp(*np.split(values, 2)) - np.log(2)
        return mirrored + geometry.log_volume - log_standard_normal(white)

    white = geometry.whiten(np.concatenate(held_back), compiled.program).reshape(held_back.shape)
    chains, length, dimension = held_back.shape
    at_draws, at_proposals = np.full((chains, length), np.nan), np.zeros(0)
    # First come ever more of the draws, each with a proposal, and then proposals alone: one costs a
    # tenth of a new draw.
    strides = [own for own in (8, 4, 2) if length >= own * _LEAST_DRAWS_PER_CHAIN]
    for stride in strides + [1] * _MOST_PROPOSALS_PER_DRAW:
        used = at_draws[:, ::stride]
        if (new := np.isnan(used)).any():
            used[new] = log_ratio(white[:, ::stride][new], known[:, ::stride][new])
        proposals = rng.standard_normal((new.sum() or used.size, dimension))
        at_proposals = np.r_[at_proposals, log_ratio(proposals, np.full(len(proposals), np.nan))]
        estimate, error = bridge(used, at_proposals)
        if error <= (wanted_error if stride == 1 else _SMALL_ERROR):
            break
    return estimate, error


def bridge(at_draws: np.ndarray, at_proposals: np.ndarray) -> tuple[float, float]:
    """From ln(posterior / proposal) at posterior draws (chain, draw) and at proposal draws."""
    odds = np.log(min(effective_size(at_draws), at_draws.size) / at_proposals.size)
    estimate = float(np.median(at_draws))
    for _ in range(1000):
        from_proposals = sigmoid(at_proposals - estimate + odds)
        from_draws = sigmoid(estimate - at_draws - odds)
        if not min(from_proposals.mean(), from_draws.mean()) > _NO_OVERLAP:
            return estimate, np.inf
        change = np.log(from_proposals.mean() / from_draws.mean()) - odds
        estimate += change
        if abs(change) < 1e-9:
            break
    variance = from_proposals.var() / from_proposals.mean() ** 2 / from_proposals.size
    variance += from_draws.var() / from_draws.mean() ** 2 / effective_size(from_draws)
    return float(estimate), float(np.sqrt(variance))
