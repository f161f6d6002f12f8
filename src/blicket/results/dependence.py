"""Bayes factors that allow for dependence among one participant's trials.

A model with no participant effects multiplies over trials as if each came from a new person. If
people differ, that counts the same information several times. The *design effect* (Kish 1965)
says how many: the variance of the log likelihood ratio when a participant's trials are summed,
over its variance were they independent. Both likelihoods are then raised to the power of one over
that, which is the magnitude adjustment of a composite likelihood (Pauli, Racugno and Ventura 2011;
Ribatet, Cooley and Davison 2012). Laplace's approximation gives its effect on each evidence, as in
the design-based BIC of Lumley and Scott (2015), so nothing is fitted again.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from blicket.fitting.model_fit import ModelFit
from blicket.inference.psis import log_mean_exp
from blicket.inference.workers import Workers
from blicket.model.bound_model import BoundModel
from blicket.model.families import COUNT
from blicket.model.observations import Observations
from blicket.model.rows import distinct
from blicket.results.conditions import discrete
from blicket.results.lookup import FitLookup
from blicket.results.predictions import thinned
from blicket.results.stored_study import MissingFunction
from blicket.settings import generator

# Dependence is allowed for when independent trials would show as much less often than this.
SIGNIFICANCE = 0.01
_DRAWS_FOR_MEANS = 200
_SIMULATED_TRIALS, _LEAST_SIMULATED = 200_000, 30  # In all, and for each outcome.
_LEAST_IN_CONDITION = 8  # Participants.


class Adjusted(NamedTuple):
    log_bf: float
    design_effect: float


def table(fit: FitLookup) -> pd.DataFrame:
    """Each model's adjusted ln BF over the one with the highest evidence."""
    try:
        found = adjusted_log_bfs(fit.bound.models, fit.models, fit.best, cores=None)
    except MissingFunction:  # A fit of format 1 did not keep the table.
        found = dict.fromkeys(fit.models, Adjusted(np.nan, np.nan))
    rows = [(name, *own) for name, own in found.items()]
    return pd.DataFrame(rows, columns=["model", "log_bf_adjusted", "design_effect"])


def adjusted_log_bfs(
    models: Mapping[str, BoundModel],
    fits: Mapping[str, ModelFit],
    reference: str,
    cores: int | None = 1,
) -> dict[str, Adjusted]:
    """For each model, the adjusted ln BF for it over the `reference`."""
    fitted = {name: _Fitted(models[name], fit) for name, fit in fits.items()}
    base = fitted[reference]
    repeated = any(map(repeats_participants, base.model.observations.values()))
    plain = {name: float((fit.joint - base.fit.joint).value) for name, fit in fits.items()}

    def for_each(names: list[str], compute: Callable[[_Fitted], Any]) -> dict[str, Any]:
        found = Workers(cores).map(compute, [fitted[name] for name in names])
        return dict(zip(names, found, strict=True))

    def design_effect(own: _Fitted) -> float:
        # What either model explains, such as a group difference, is no sign of dependence.
        effect = _design_effect(base, own)
        return min(effect, _design_effect(own, base)) if effect > 1 else effect

    differing = [n for n in fits if math.isfinite(plain[n]) and fits[n].joint != base.fit.joint]
    effects = {}
    if repeated and differing:
        _ = base.distributions  # Or else each thread would work them out.
        effects = for_each(differing, design_effect)
    dependent = [name for name, effect in effects.items() if effect > 1]
    peaks = for_each([reference, *dependent] if dependent else [], _Fitted.peak)
    found = {name: Adjusted(plain[name], 1.0) for name in fits}
    for name in dependent:
        change = peaks[name].change(effects[name]) - peaks[reference].change(effects[name])
        found[name] = Adjusted(plain[name] + change, effects[name])
    return found


def repeats_participants(observed: Observations) -> bool:
    who, responses = observed.trials.participant, observed.responses
    return who is not None and responses[who].nunique() < responses[COUNT].sum()


class _Peak(NamedTuple):
    log_likelihood: float
    size: float  # The effective number of parameters, as in WAIC.

    def change(self, design_effect: float) -> float:
        """In the log evidence: less of the fit counts, and the posterior is wider."""
        lost = (1 / design_effect - 1) * self.log_likelihood
        return float(lost + self.size / 2 * math.log(design_effect))


@dataclass(frozen=True, eq=False)
class _Fitted:
    model: BoundModel
    fit: ModelFit

    @property
    def _draws(self) -> pd.DataFrame:
        return self.fit.results["explanation"].draws

    @cached_property
    def distributions(self) -> dict[str, np.ndarray]:
        """For each task, the posterior mean of each outcome's distribution (entry, outcome)."""
        draws = thinned(self._draws, self.model, *self.model.observations, most=_DRAWS_FOR_MEANS)
        return self.model.mean_distributions(draws)

    def log_probability(
        self, task: str, responses: pd.DataFrame, outcome: np.ndarray
    ) -> np.ndarray:
        distribution = self.distributions[task][:, None, outcome]
        return self.model.family(task).log_probability(distribution, responses)[:, 0]

    def peak(self) -> _Peak:
        peak = mean = 0.0
        draws = thinned(self._draws, self.model, *self.model.observations)
        for counts, logs in self.model.independent_terms(list(self.model.observations), draws):
            peak += counts @ log_mean_exp(logs)
            mean += counts @ logs.mean(1)
        return _Peak(peak, 2 * (peak - mean))


def _design_effect(assumed: _Fitted, other: _Fitted) -> float:
    """Of the log likelihood ratio, if one model is right about the means. 1 unless it is clear."""
    tables = [_residuals(task, assumed, other) for task in assumed.model.observations]
    trials = pd.concat(tables, ignore_index=True)
    sums = trials.groupby("participant").sum()
    # Trials with no participant are not among the sums, and add nothing to the excess.
    excess = (sums["sum"] ** 2 - sums["square"]).sum()
    # The model's variance, unless the data's is larger: at ceiling the data's own is near 0.
    own = "variance" if trials["variance"].sum() > trials["square"].sum() else "square"
    independent = trials[own].sum()
    variance = 2 * (sums[own] ** 2 - sums[f"{own} squared"]).sum()
    if excess <= 0 or variance <= 0 or independent < 1e-12:
        return 1.0
    effect, shape = 1 + excess / independent, independent**2 / variance
    # With independent trials, the estimate is close to a gamma variable with mean 1.
    return float(effect) if special.gammaincc(shape, shape * effect) < SIGNIFICANCE else 1.0


def _residuals(task: str, assumed: _Fitted, other: _Fitted) -> pd.DataFrame:
    """Powers of each trial's log likelihood ratio less its expectation, summed over its line."""
    observed, family = assumed.model.observations[task], assumed.model.family(task)

    def ratio(responses: pd.DataFrame, outcome: np.ndarray) -> np.ndarray:
        ours, theirs = (own.log_probability(task, responses, outcome) for own in (assumed, other))
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(ours - theirs, posinf=0, neginf=0)

    outcomes = observed.outcomes.reset_index(drop=True)
    each = max(_LEAST_SIMULATED, _SIMULATED_TRIALS // len(outcomes))
    many, rng = outcomes.assign(**{COUNT: each}), generator(0, "dependence", task)
    simulated = family.draw(assumed.distributions[task], many, rng)
    source = simulated.index.to_numpy()
    ratios, shares = ratio(simulated, source), simulated[COUNT].to_numpy() / each
    expected = np.bincount(source, shares * ratios)
    variances = np.bincount(source, shares * (ratios - expected[source]) ** 2)
    residuals = ratio(outcomes, outcomes.index.to_numpy()) - expected

    lines, who, outcome = (
        observed.responses,
        observed.trials.participant,
        observed.outcome_of_response,
    )
    residuals, variances, counts = residuals[outcome], variances[outcome], lines[COUNT].to_numpy()
    people = lines[who].astype(object).to_numpy() if who else np.full(len(lines), None)
    # What everyone in a condition shares is the model's misfit, and no difference between people.
    condition = distinct(lines, discrete(observed))[1]
    size = pd.Series(people).groupby(condition).nunique().to_numpy()[condition]
    shared = (np.bincount(condition, counts * residuals) / np.bincount(condition, counts))[
        condition
    ]
    enough = size >= _LEAST_IN_CONDITION
    residuals = np.where(enough, residuals - shared, residuals)
    restored = np.sqrt(np.where(enough, size / np.maximum(size - 1, 1), 1))
    powers = {"sum": restored * residuals, "square": residuals**2, "square squared": residuals**4}
    powers |= {"variance": variances, "variance squared": variances**2}
    return pd.DataFrame({"participant": people} | {k: counts * v for k, v in powers.items()})
