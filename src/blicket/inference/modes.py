"""Hamiltonian Monte Carlo over all modes: each has its own chains, and its evidence is its weight.

Peaks are not modes: chains pass freely between many. So once a mode has chains, a *scout* chain
starts from each other peak. If it soon arrives among their draws, they will visit its peak as often
as its mass deserves, because the moves are reversible. Only the other peaks get their own chains.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from blicket.inference.bridge import log_evidence
from blicket.inference.chains import Chains, first_step
from blicket.inference.compiled import Compiled
from blicket.inference.diagnostics import effective_size
from blicket.inference.effort import Effort
from blicket.inference.geometry import Geometry
from blicket.inference.importance import resample
from blicket.inference.peaks import (
    Peak,
    find_peaks,
    leading,
    prior_draws,
    search_problems,
    too_many_modes,
)
from blicket.inference.rough import rough_posterior
from blicket.inference.sampling import Pilot, sample
from blicket.inference.summary import CHAINS, summarise
from blicket.inference.target import HMC, Posterior, Target

_MOST_PILOTS = 12
_SCOUT_DRAWS = 45
_NEGLIGIBLE = 0.005  # A mode with a smaller share of the mass only adds to the error.
_COUNTED = 0.01


def sample_modes(
    target: Target,
    compiled: Compiled,
    cost: int,
    prior: np.ndarray,
    effort: Effort,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> Posterior:
    """`prior` holds draws of the prior."""
    guess = Geometry.guess(target.program, prior)
    gradient = partial(compiled.evaluate, guess)
    with compiled.errors_from(guess):
        peaks = find_peaks(
            lambda white: gradient(white)[0],
            gradient,
            guess.whiten(prior, target.program),
            lambda count: guess.whiten(prior_draws(target.program, rng, count), target.program),
            1000 + 2 * cost + 20 * target.program.dimension,
            rng,
        )
    progress(0.1)
    may_be_rough = effort.rough and len(peaks) == 1
    if may_be_rough and (rough := rough_posterior(target, compiled, guess, peaks[0], rng)):
        return rough
    pilots, unvisited = _pilots(compiled, guess, peaks, effort, rng)
    pilots, neglected = _with_mass(pilots, rng)
    if len(pilots) > 1:
        effort = effort.model_copy(update={"evidence": True})

    def finish(index: int) -> tuple[Posterior, np.ndarray]:
        def report(share: float) -> None:
            progress(0.2 + 0.8 * (index + share) / len(pilots))

        return sample(target, pilots[index], effort, rng, report)

    found = [finish(index) for index in range(len(pilots))]
    whole = found[0][0] if len(found) == 1 else _combined(pilots, found, rng)
    missed = [too_many_modes(whole.modes)] if unvisited else search_problems(peaks, whole.modes)
    error = whole.log_evidence_se + neglected
    return replace(whole, log_evidence_se=error, problems=whole.problems + missed)


def _pilots(
    compiled: Compiled, guess: Geometry, peaks: list[Peak], effort: Effort, rng: np.random.Generator
) -> tuple[list[Pilot], bool]:
    """A pilot for each separate mode, and whether a leading peak had to be left unvisited."""
    program, pilots = compiled.program, list[Pilot]()
    points = guess.restore(np.array([peak.point for peak in peaks]), program)
    left = np.arange(len(peaks))
    for _ in range(_MOST_PILOTS):
        first, left = left[0], left[1:]
        geometry = guess._replace(scale=peaks[first].scale)
        chains = Chains(compiled, geometry, first_step(program.dimension))
        pilot = Pilot.of(chains.placed(points[[first] * CHAINS], rng), effort, rng)
        arrived = np.zeros(CHAINS, bool)
        for earlier in pilots:
            arrived |= _arrived(pilot.trace.positions, earlier)
        if not arrived.all():
            if arrived.any():  # Start again from the chains that stayed, to learn their mode alone.
                stayed = pilot.trace.positions[~arrived]
                chains = pilot.chains.retuned(stayed[np.arange(CHAINS) % len(stayed)], 0.9, rng)
                pilot = Pilot(*chains.advanced(stayed.shape[1]), pilot.notes)
            pilots.append(pilot)
            if len(left):
                scouts = pilot.chains.placed(points[left], rng).advanced(_SCOUT_DRAWS)[1]
                left = left[~_arrived(scouts.positions, pilot)]
        if not len(left):
            return pilots, False
    return pilots, left[0] < len(leading(peaks))


@np.errstate(all="ignore")
def _arrived(draws: np.ndarray, pilot: Pilot) -> np.ndarray:
    """For each chain of draws, whether any in its last third could pass for one of the pilot's.

    It must be no higher and no farther out than theirs, nor stand out in the direction in which
    the chain lay just before.
    """
    compiled, geometry = pilot.chains.compiled, pilot.chains.geometry
    own = geometry.whiten(np.concatenate(pilot.trace.positions), compiled.program)
    arrived = []
    for chain in draws:
        _, before, last = np.array_split(geometry.whiten(chain, compiled.program), 3)
        direction = before.mean(0)
        typical = compiled.evaluate(geometry, last)[0] <= pilot.trace.log_densities.max()
        typical &= (last**2).sum(1) <= np.quantile((own**2).sum(1), 0.99)
        arrived.append((typical & (last @ direction <= np.quantile(own @ direction, 0.8))).any())
    return np.array(arrived)


def _with_mass(pilots: list[Pilot], rng: np.random.Generator) -> tuple[list[Pilot], float]:
    """The pilots whose modes may matter, and the share of the mass that the others have."""
    if len(pilots) == 1:
        return pilots, 0.0
    evidences, errors = np.transpose(
        [
            log_evidence(own.compiled, own.geometry, trace.positions, trace.log_densities, rng)
            for own, trace, _ in pilots
        ]
    )
    small = evidences + 3 * errors < (evidences - 3 * errors).max() + np.log(_NEGLIGIBLE)
    kept = [pilots[index] for index in np.flatnonzero(~small)]
    return kept, float(special.softmax(evidences)[small].sum())


def _combined(
    pilots: list[Pilot], found: list[tuple[Posterior, np.ndarray]], rng: np.random.Generator
) -> Posterior:
    """Each mode's draws in proportion to its evidence, with the worst of their diagnostics.

    Should two sets of chains cover the same ground, it must not count twice. So a draw counts only
    as far as its own mode's normal approximation, and no other's, accounts for it.
    """
    posteriors, points = zip(*found, strict=True)
    program = pilots[0].chains.compiled.program
    evidences = np.array([posterior.log_evidence for posterior in posteriors])
    weights, overlaps, variance = [], [], 0.0
    for index, own in enumerate(points):
        with np.errstate(all="ignore"):
            logs = [p.chains.geometry.log_normal(np.concatenate(own), program) for p in pilots]
        owners = special.softmax(np.nan_to_num(logs, nan=-np.inf) + evidences[:, None], axis=0)
        share = special.softmax(evidences)[index]
        weights.append(share * owners[index].reshape(CHAINS, -1) / owners.shape[1])
        overlaps.append(owners.mean(1))
        if (spread := owners[index].std()) > 1e-9:  # How far the draws count is an estimate too.
            variance += (share * spread) ** 2 / effective_size(owners[index].reshape(CHAINS, -1))
    masses = np.array([own.sum() for own in weights])
    shares = masses / masses.sum()

    rows = [np.arange(own.size).reshape(own.shape) for own in weights]
    starts = np.cumsum([0, *(own.size for own in weights)])
    rows_by_chain = np.hstack([start + own for start, own in zip(starts, rows, strict=False)])
    length = points[shares.argmax()].shape[1]
    by_chain = zip(rows_by_chain, np.hstack(weights), strict=True)
    chosen = np.concatenate([own[resample(weight, length, rng)] for own, weight in by_chain])
    draws = pd.concat([p.draws for p in posteriors]).iloc[chosen].reset_index(drop=True)

    summary = summarise(draws, independent=True)
    each = pd.concat([posterior.summary for posterior in posteriors]).groupby(level=0)
    summary[["ess_bulk", "ess_tail"]] = each[["ess_bulk", "ess_tail"]].min()
    summary["r_hat"] = each["r_hat"].max()
    errors = np.array([posterior.log_evidence_se for posterior in posteriors])
    separate = np.tril(overlaps, -1).sum(1) < 0.05  # From every earlier mode.
    return Posterior(
        HMC,
        draws,
        summary,
        float(special.logsumexp(evidences) + np.log(masses.sum())),
        float(np.sqrt(((shares * errors) ** 2).sum() + variance / masses.sum() ** 2)),
        list(dict.fromkeys(text for posterior in posteriors for text in posterior.problems)),
        list(dict.fromkeys(text for posterior in posteriors for text in posterior.notes)),
        max(1, int((separate & (shares >= _COUNTED)).sum())),
    )
