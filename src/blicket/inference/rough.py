"""A rough posterior from short chains, for when the evidence need only clear a distant bar.

It costs about a tenth of a full one. Its hundred draws are too few to report, but the evidence
comes with its error, so whoever asked can tell when a full posterior is needed after all.
"""

import numpy as np

from blicket.inference.bridge import log_evidence
from blicket.inference.chains import Chains, first_step
from blicket.inference.compiled import Compiled
from blicket.inference.geometry import Geometry
from blicket.inference.peaks import Peak
from blicket.inference.summary import CHAINS, summarise
from blicket.inference.target import ROUGH, Posterior, Target

MAX_ERROR = 0.5  # Beyond this, the bridge's estimate of its own error cannot be relied on.

_WINDOWS = (20, 25, 60)  # Draws for each chain. Each window learns from the one before.
_SETTLING = 3  # Draws at the start of a window that are not learnt from.
_ACCEPTANCE = 0.75


def rough_posterior(
    target: Target, compiled: Compiled, guess: Geometry, peak: Peak, rng: np.random.Generator
) -> Posterior | None:
    """Of a density with one peak, found in the geometry `guess`. None if it is too hard."""
    program = target.program
    step, start = first_step(program.dimension), guess.restore(peak.point[None], program)
    chains = Chains(compiled, _around(peak, guess), step).placed(start.repeat(CHAINS, 0), rng)
    chains, trace = chains.advanced(_WINDOWS[0], tune_towards=_ACCEPTANCE)
    for window in _WINDOWS[1:]:
        chains = chains.reshaped(trace.positions[:, _SETTLING:]).placed(trace.positions[:, -1], rng)
        chains, trace = chains.advanced(window)
        evidence, error = log_evidence(
            compiled, chains.geometry, trace.positions, trace.log_densities, rng, MAX_ERROR / 1.5
        )
        if error <= MAX_ERROR and not trace.divergent.any():
            draws = target.report(np.concatenate(trace.positions))
            return Posterior(ROUGH, draws, summarise(draws, independent=True), evidence, error)
    return None


def _around(peak: Peak, guess: Geometry) -> Geometry:
    """The geometry of Laplace's approximation, or of its diagonal in many dimensions."""
    if len(guess.stretch) < len(peak.point):
        return guess._replace(mean=peak.point, scale=peak.scale)
    scale = np.sqrt(peak.covariance.diagonal())
    variances, axes = np.linalg.eigh(peak.covariance / np.outer(scale, scale))
    stretch = np.sqrt(variances.clip(1e-12))
    return guess._replace(mean=peak.point, scale=scale, axes=axes, stretch=stretch)
