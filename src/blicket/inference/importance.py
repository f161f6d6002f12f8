"""Adaptive importance sampling in NumPy: the draws and evidence of all modes, with no compiling.

The proposal is a mixture of t distributions. It follows the posterior from the prior inwards, as
the likelihood is raised to a power that grows to 1 (tempering), so that it keeps wide arms and
plateaus. It then takes a component for each peak that the search found, and more wherever weights
are large. The result comes from fresh draws of the final mixture.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from blicket.inference.effort import Effort
from blicket.inference.marginals import Tails
from blicket.inference.peaks import LogDensity, Peak, centre_and_spread, count_modes
from blicket.inference.proposal import Proposal
from blicket.inference.psis import max_pareto_k, smoothed
from blicket.inference.summary import CHAINS, summarise, unconverged
from blicket.inference.target import IMPORTANCE, DensityProgram, Posterior, Target

MAX_DIMENSION = 12

_FIRST_COMPONENTS, _ADDED_AT_ONCE = 4, 3
_MOST_TEMPERATURES = 50
_KEPT_BY_COOLING = 0.3  # The share of the effective draws that a rise in the power may leave.
_ROUNDS, _ATTEMPTS = 6, 6
_GOOD_EFFICIENCY = 0.5
_FINAL_EFFICIENCY = 0.7  # Close to what a t distribution can reach, so adapting would gain nothing.
_DEFENSIVE = 0.03  # The share of draws that come from as wide as the prior.
_LEAST_DRAWS = 125  # For each chain. Gives the ESS that is asked of Markov chains.
_MOST_PER_DRAW = 12
_SMALL_WEIGHT = 3e-3  # As a share of the total. If none is larger, their tail does not matter.


class Budget(NamedTuple):
    round_size: int  # The points in a round of adapting, for each dimension and three more.
    batch: int  # The fewest final points.
    least_effective: int
    distinct: float  # The share of the draws wanted that should not be repeats.


FULL, THRIFTY = Budget(150, 4000, 2500, 1.0), Budget(50, 700, 1000, 0.25)


class _Sample(NamedTuple):
    points: np.ndarray
    log_weights: np.ndarray

    @classmethod
    def pooled(cls, samples: list["_Sample"]) -> "_Sample":
        return cls(*map(np.concatenate, zip(*samples, strict=True)))

    @property
    def weights(self) -> np.ndarray:
        """Scaled to sum to 1."""
        weights = np.exp(self.log_weights - self.log_weights.max(initial=-np.inf))
        return np.nan_to_num(weights / weights.sum())

    @property
    def effective(self) -> float:
        weights = self.weights
        return 1 / (weights @ weights) if weights.any() else 0.0

    @property
    def efficiency(self) -> float:
        return self.effective / len(self.points)


class _Sampler:
    """Draws and weighs points, in coordinates in which the prior has light tails."""

    def __init__(
        self,
        program: DensityProgram,
        log_density: LogDensity,
        prior: np.ndarray,
        budget: Budget,
        rng: np.random.Generator,
    ) -> None:
        self.program, self.log_density, self.rng = program, log_density, rng
        self.tails = Tails.learn(prior)
        centre, spread = centre_and_spread(self.tails.whiten(prior))
        self.wide = Proposal(np.ones(1), centre[None], np.diag(spread**2)[None])
        self.budget, self.round_size = budget, budget.round_size * (3 + program.dimension)

    def draw(self, mixture: Proposal, count: int) -> tuple[_Sample, np.ndarray]:
        """Weighted points, and the log likelihood of each."""
        # Small components get more than their share, so that they can be learnt.
        shares = mixture.shares + 0.1 / len(mixture.shares)
        proposal = self.wide.joined(mixture._replace(shares=shares), 1 - _DEFENSIVE)
        points = proposal.draw(count, self.rng)
        free, log_slopes = self.tails.restore(points)
        values = self.log_density(free)
        sample = _Sample(points, values + log_slopes.sum(1) - proposal.log_density(points))
        return sample, values - self.program.scalars(free)[1]

    def first(self, peaks: list[Peak], seen: list[_Sample]) -> Proposal:
        """Tempering is not needed for one peak, under light tails, that is close to a normal."""
        at_peaks = self.at_peaks(peaks)
        if len(peaks) == 1 and not self.tails.heavy:
            mixture = _fitted(at_peaks, self.draw(at_peaks, self.round_size)[0])
            efficiency = self.draw(mixture, self.round_size)[0].efficiency
            if efficiency > _GOOD_EFFICIENCY / 2:
                return mixture if efficiency > _FINAL_EFFICIENCY else self.adapted(mixture, seen)
        return self.adapted(self.tempered().joined(at_peaks, 0.5), seen)

    def tempered(self) -> Proposal:
        """A mixture that has followed prior × likelihood^power from a power of 0 towards 1."""
        means = (self.wide.means + self.wide.draw(_FIRST_COMPONENTS, self.rng)) / 2
        covariances = np.repeat(self.wide.covariances, len(means), axis=0)
        mixture, power = Proposal(np.full(len(means), 1 / len(means)), means, covariances), 1e-12
        for _ in range(_MOST_TEMPERATURES):
            sample, log_likelihoods = self.draw(mixture, self.round_size)
            # Beyond this, rounding would swamp what is left of a weight without its likelihood.
            possible = np.isfinite(sample.log_weights) & (np.abs(log_likelihoods) < 1e12)
            if not possible.any():
                break
            sample = _Sample(*(part[possible] for part in sample))
            power, sample, before = _cooled(sample, log_likelihoods[possible], power)
            if before.efficiency < _GOOD_EFFICIENCY:  # Such as when a curved ridge grows thinner.
                mixture = _grown(mixture, sample, self.rng)
            mixture = _fitted(mixture, sample)
            if power == 1:
                break
        return mixture

    def at_peaks(self, peaks: list[Peak]) -> Proposal:
        means = self.tails.whiten(np.array([peak.point for peak in peaks]))
        slopes = np.exp(self.tails.restore(means)[1])
        covariances = [peak.covariance for peak in peaks] / (slopes[:, None] * slopes[..., None])
        return Proposal(np.ones(len(peaks)), means, covariances)

    def adapted(self, mixture: Proposal, seen: list[_Sample]) -> Proposal:
        """Refit, and add components, until the weights are even. New samples join `seen`."""
        for done in range(_ROUNDS):
            seen.append(self.draw(mixture, self.round_size)[0])
            good = seen[-1].efficiency > _GOOD_EFFICIENCY
            pooled = _thinned(seen, 3 * self.round_size, self.rng)
            if not good and len(seen) > 1:
                mixture = _grown(mixture, seen[-1], self.rng)
            mixture = _fitted(mixture, pooled)
            if good and done:
                break
        return mixture

    def final(self, mixture: Proposal, wanted: int) -> _Sample:
        """Enough points for `wanted` nearly distinct draws, unless that would take too many."""
        samples: list[_Sample] = []
        _, batch, least, distinct = self.budget
        most = _MOST_PER_DRAW * max(distinct * wanted, batch)
        while True:
            samples += [self.draw(mixture, batch)[0] for _ in range(1 + len(samples) // 4)]
            sample = _Sample.pooled(samples)
            hopeless = sample.efficiency < least / most
            enough = sample.effective >= max(distinct * wanted, least)
            if hopeless or enough or len(sample.points) >= most:
                return sample


@np.errstate(all="ignore")
def importance_sample(
    target: Target,
    log_density: LogDensity,
    prior: np.ndarray,
    peaks: list[Peak],
    effort: Effort,
    budget: Budget,
    rng: np.random.Generator,
) -> Posterior | None:
    """The posterior, or None if the weights stay too uneven. `prior` holds draws of the prior."""
    count = CHAINS * min(max(effort.draws, _LEAST_DRAWS), effort.max_draws)
    sampler = _Sampler(target.program, log_density, prior, budget, rng)
    seen: list[_Sample] = []
    mixture = sampler.first(peaks, seen)
    attempts = 1
    while not _reliable(sample := sampler.final(mixture, count), budget):
        if attempts == _ATTEMPTS:
            return None
        seen.append(sample)
        mixture, attempts = sampler.adapted(_grown(mixture, sample, rng), seen), attempts + 1
    weights = sample.weights
    chosen = resample(weights, count, rng)
    points = sampler.tails.restore(sample.points[chosen])[0]
    reported = target.report(points)
    summary = summarise(reported, independent=True)
    summary[["ess_bulk", "ess_tail"]] *= len(chosen) / (np.bincount(chosen) ** 2).sum()
    evidence = float(special.logsumexp(sample.log_weights) - np.log(len(weights)))
    # The largest weights stand for the rarer ones that were not drawn, as on a ridge's far ends.
    error = float(np.hypot(np.sqrt(len(weights)) * weights.std(), np.sort(weights)[-10:].sum()))
    modes = count_modes(log_density, points) if len(peaks) > 1 else 1
    problems = unconverged(summary)[0]
    return Posterior(IMPORTANCE, reported, summary, evidence, error, problems, modes=modes)


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Positions in random order. Each appears as often as its weight says, to within one."""
    total = weights.cumsum()
    return np.searchsorted(total, (rng.permutation(count) + rng.random()) / count * total[-1])


def _reliable(sample: _Sample, budget: Budget) -> bool:
    if not sample.effective >= budget.least_effective:
        return False
    ordered = np.sort(sample.weights)
    pareto_k = smoothed(ordered[None])[1][0]
    return ordered[-1] < _SMALL_WEIGHT or pareto_k <= max_pareto_k(len(ordered))


def _cooled(
    sample: _Sample, log_likelihoods: np.ndarray, power: float
) -> tuple[float, _Sample, _Sample]:
    """The highest power of the likelihood that leaves enough effective draws.

    Also gives the sample as weighted for that power, and for the present one.
    """

    def at(power: float) -> _Sample:
        return _Sample(sample.points, sample.log_weights - (1 - power) * log_likelihoods)

    before = at(power)
    least = max(_KEPT_BY_COOLING * before.effective, 10 * sample.points.shape[1])
    if sample.effective >= least:
        return 1.0, sample, before
    too_high = 1.0
    while too_high > 1.05 * power:
        middle = np.sqrt(power * too_high)
        power, too_high = (middle, too_high) if at(middle).effective >= least else (power, middle)
    return power, at(power), before


def _fitted(mixture: Proposal, sample: _Sample) -> Proposal:
    """Weights are capped (Ionides 2008), so that no component collapses onto one point."""
    weights = sample.weights.clip(max=len(sample.points) ** -0.5)
    matters = weights > 1e-4 / len(weights)
    for _ in range(2 if matters.any() else 0):
        mixture = mixture.refitted(sample.points[matters], weights[matters])
    return mixture


def _thinned(samples: list[_Sample], most: int, rng: np.random.Generator) -> _Sample:
    """About `most` points that stand for all. Those of a sample with even weights count more."""
    points, log_weights = _Sample.pooled(samples)
    efficiencies = [np.full(len(s.points), s.efficiency) for s in samples]
    weights = _Sample(points, log_weights + np.log(np.concatenate(efficiencies)) / 2).weights
    chances = (most * weights).clip(max=1)
    kept = rng.random(len(chances)) < chances
    return _Sample(points[kept], np.log(weights[kept] / chances[kept]))


def _grown(mixture: Proposal, sample: _Sample, rng: np.random.Generator) -> Proposal:
    """With new components where the sample has weight that the mixture serves least."""
    means = sample.points[np.unique(resample(sample.weights**2, _ADDED_AT_ONCE, rng))]
    covariances = mixture.covariances[mixture.log_parts(means).argmax(0)] / 2
    return mixture.joined(Proposal(np.ones(len(means)), means, covariances), 0.15)
