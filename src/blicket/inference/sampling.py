"""Sampling of one mode that goes on until its result can be trusted, or says why it cannot."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from blicket.inference.bridge import MAX_ERROR, log_evidence
from blicket.inference.chains import Chains
from blicket.inference.compiled import Compiled, Trace
from blicket.inference.effort import Effort
from blicket.inference.geometry import Geometry
from blicket.inference.summary import CHAINS, summarise, unconverged
from blicket.inference.target import HMC, Posterior, Target

# Each time divergences appear, the sampler starts again at the next of these acceptance rates.
# Its steps shrink in any case, since the rate says little about a narrow tail.
_ACCEPTANCES = (0.9, 0.96, 0.99, 0.995)
_BATCH = 250
# More draws give a better geometry, and those made so far stay valid.
_RELEARN_AFTER = (1, 5, 17)
# One in a thousand is left when nothing more can be tuned; any more and the fit fails.
_TOLERATED_DIVERGENCES = 0.001


class Pilot(NamedTuple):
    """Chains after their warm-up and their first batch of draws."""

    chains: Chains
    trace: Trace
    notes: list[str]

    @classmethod
    def of(cls, chains: Chains, effort: Effort, rng: np.random.Generator) -> "Pilot":
        chains, notes = chains.warmed_up(_ACCEPTANCES[0], rng)
        return cls(*chains.advanced(min(_BATCH, effort.draws)), notes)


def sample(
    target: Target,
    pilot: Pilot,
    effort: Effort,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> tuple[Posterior, np.ndarray]:
    """The posterior of the pilot's mode, and its draws as (chain, draw, coordinate)."""
    chains, batches, notes = pilot.chains, [pilot.trace], list(pilot.notes)
    acceptance, *stricter = _ACCEPTANCES
    wanted = effort.draws
    geometries = {0: chains.geometry}  # By the number of draws made before each was learnt.
    while True:
        points = np.concatenate([batch.positions for batch in batches], axis=1)
        divergences, have = sum(int(batch.divergent.sum()) for batch in batches), points.shape[1]
        progress(0.9 * have / wanted)
        if stricter and divergences > _TOLERATED_DIVERGENCES * CHAINS * wanted:
            acceptance = stricter.pop(0)
            notes.append(
                f"After {divergences} divergent transitions, the sampler was retuned for an "
                f"acceptance rate of {acceptance} and began again."
            )
            chains, batches, have = chains.slowed().retuned(points, acceptance, rng), [], 0
            geometries = {0: chains.geometry}
        elif have < wanted and len(batches) in _RELEARN_AFTER:
            chains = chains.retuned(points, acceptance, rng)
            geometries[have] = chains.geometry
        elif have >= wanted:
            draws = target.report(np.concatenate(points))
            summary = summarise(draws)
            problems, shortfall = unconverged(summary)
            capped = wanted >= effort.max_draws
            evidence, error = np.nan, np.nan
            if effort.evidence and (capped or not problems):
                evidence, error = _evidence(chains.compiled, geometries, points, batches, rng)
                shortfall = (error / MAX_ERROR) ** 2
            if capped or (not problems and shortfall <= 1):
                break
            wanted = min(effort.max_draws, int(wanted * np.clip(1.1 * shortfall, 1.25, 2)))
        chains, trace = chains.advanced(min(_BATCH, wanted - have))
        batches.append(trace)

    if divergences:
        text = f"{divergences} of {len(draws)} transitions diverged at acceptance {acceptance}."
        if divergences > _TOLERATED_DIVERGENCES * len(draws):
            problems.append(f"{text} Try tighter priors or fewer group effects.")
        else:
            notes.append(text)
    if error > MAX_ERROR:
        notes.append(f"At the cap on draws, the log evidence has an error of {error:.2f}.")
    return Posterior(HMC, draws, summary, evidence, error, problems, notes), points


def _evidence(
    compiled: Compiled,
    geometries: dict[int, Geometry],
    points: np.ndarray,
    batches: list[Trace],
    rng: np.random.Generator,
) -> tuple[float, float]:
    """In the last geometry that was learnt from at most half of the draws, from the later ones."""
    logs = np.concatenate([batch.log_densities for batch in batches], axis=1)
    used = max(start for start in geometries if start <= points.shape[1] / 2)
    if later := [start for start in geometries if start > used]:
        logs[:, min(later) :] = np.nan
    return log_evidence(compiled, geometries[used], points[:, used:], logs[:, used:], rng)
