"""How a Bayes factor depends on the priors.

Replacing a prior p by q multiplies a model's evidence by the posterior mean of q / p, so the draws
at hand can judge most changes. Where they cannot, a model that is quick to fit is fitted again.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from blicket.errors import InputError
from blicket.fitting.fitting import JointFits
from blicket.fitting.model_fit import ModelFit
from blicket.inference.diagnostics import effective_size
from blicket.inference.effort import Effort
from blicket.inference.psis import max_pareto_k, smoothed
from blicket.inference.summary import CHAINS
from blicket.inference.target import HMC, IMPORTANCE
from blicket.model.bound_model import BoundModel
from blicket.results.prior_checks import natural_range, near_bounds
from blicket.results.wording import number, sentences, series
from blicket.study.priors import Prior

ALL = "all priors"
WIDTHS = {0.5: "half", 2.0: "twice"}
LEAST_EFFECTIVE = 100
# A bell-shaped posterior has this share within a quarter SD of a bound 1.75 SDs from its peak.
_MOST_AT_BOUND = 0.025
_MOST_REFITTED = 6  # Changes of prior.
_MOST_OUTCOMES = 300  # With more, importance sampling takes seconds for each refit.
_FOR_EVIDENCE = Effort(draws=250)  # Its error decides how long a refit takes, and not the draws.
_COLUMNS = [
    *("model", "rival", "parameter", "width", "prior", "log_bf", "log_bf_se", "change"),
    *("reliable", "reason", "refitted", "log_bf_adjusted"),
]


@dataclass(frozen=True)
class _Change:
    prior: Prior
    log_ratios: np.ndarray
    unseen: bool  # The new prior reaches past a bound that the posterior lies against.


class _Shift(NamedTuple):
    """The change in one model's log evidence, and any reason to doubt it."""

    value: float
    se: float
    doubt: str = ""
    refitted: bool = False
    pareto_k: float = 0.0

    @property
    def worth_refitting(self) -> bool:
        """Past a k of 0.5 the weights have no variance, so the error can be far too small."""
        return bool(self.doubt) or self.pareto_k > 0.5


def table(
    models: Mapping[str, BoundModel],
    fits: Mapping[str, ModelFit],
    pair: tuple[str, str],
    adjusted: float,
    seed: int,
) -> pd.DataFrame:
    """ln BF for the first of the `pair` over the second, under each change of prior.

    A prior that both have changes in both. `adjusted` is their ln BF as the verdict grades it.
    """
    plain = fits[pair[0]].joint - fits[pair[1]].joint
    cases = _cases(models, fits, pair) if pair[0] != pair[1] and math.isfinite(plain.value) else {}
    shifts = {case: {name: _reweigh(own[name]) for name in pair} for case, own in cases.items()}
    doubted = {case: [n for n in pair if own[n].worth_refitting] for case, own in shifts.items()}
    quick = {name for name in pair if _is_quick(models[name], fits[name])}
    wanted = [case for case, names in doubted.items() if names and quick.issuperset(names)]
    unjudged = [case for case in wanted if any(own.doubt for own in shifts[case].values())]
    # Changing all the priors tends to move the Bayes factor most.
    for case in sorted(wanted, key=lambda c: (c not in unjudged, c[0] != ALL))[:_MOST_REFITTED]:
        for name in doubted[case]:
            refitted = _refit(models[name], fits[name], cases[case][name], seed)
            shifts[case][name] = refitted or shifts[case][name]
    rows = []
    for (parameter, width), changes in cases.items():
        ours, theirs = shifts[parameter, width].values()
        priors = [str(own[parameter].prior) for own in changes.values() if parameter in own]
        change, reason = ours.value - theirs.value, ours.doubt or theirs.doubt
        figures = plain.value + change, math.hypot(plain.se, ours.se, theirs.se), change
        how = not reason, reason, ours.refitted or theirs.refitted
        what = parameter, width, " and ".join(dict.fromkeys(priors))
        rows.append((*pair, *what, *figures, *how, adjusted + change))
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"reliable": bool, "refitted": bool})


def _cases(
    models: Mapping[str, BoundModel], fits: Mapping[str, ModelFit], pair: tuple[str, str]
) -> dict[tuple[str, float], dict[str, dict[str, _Change]]]:
    """For each coefficient, or ALL, and each width: what changes in each model."""
    changes = {w: {name: _changes(models[name], fits[name], w) for name in pair} for w in WIDTHS}
    varied = {w: [*dict.fromkeys(c for name in pair for c in changes[w][name])] for w in WIDTHS}
    cases = {
        (coefficient, width): {
            name: {coefficient: own[coefficient]} if coefficient in own else {}
            for name, own in changes[width].items()
        }
        for coefficient in dict.fromkeys(c for names in varied.values() for c in names)
        for width in WIDTHS
        if coefficient in varied[width]
    }
    return cases | {(ALL, width): changes[width] for width in WIDTHS if len(varied[width]) > 1}


def describe(found: pd.DataFrame, unvaried: str = "") -> str:
    """How far the Bayes factor moves, from its own estimate, and which changes were not judged."""
    if found.empty:
        return ""
    judged, left = found[found["reliable"]], found[~found["reliable"]]
    moves = untried = ""
    if len(judged):
        estimate = judged["log_bf_adjusted"].iloc[0] - judged["change"].iloc[0]
        reached = [estimate, *judged["log_bf_adjusted"]]
        widths = [width for width in WIDTHS if width in set(judged["width"])]
        moves = (
            f"With {'some ' if left['width'].isin(widths).any() else ''}priors "
            f"{' or '.join(map(WIDTHS.__getitem__, widths))} as wide, ln BF runs from "
            f"{number(round(min(reached), 2))} to {number(round(max(reached), 2))}."
        )
    if len(left):
        changes = [_in_words(list(own["parameter"]), width) for width, own in left.groupby("width")]
        untried = f"Not tried, because each needs a new fit: {'; '.join(changes)}."
    return sentences(moves, untried, unvaried)


def _in_words(changed: list[str], width: float) -> str:
    """As in "doubling the prior of a, or all priors together"."""
    singles = [name for name in changed if name != ALL]
    what = [f"the prior{'s' if singles[1:] else ''} of {series(singles, 3)}"] if singles else []
    what += [f"{ALL} together"] if ALL in changed else []
    return f"{'doubling' if width > 1 else 'halving'} {', or '.join(what)}"


def unvaried(models: Collection[BoundModel], plug_in: bool) -> str:
    """A sentence on the priors that no change touches, if these models have any."""
    joint = [
        "cut points" if predictor.definition.ordered else "shares"
        for model in models
        for predictor in model.predictors.values()
        if predictor.joint_priors
    ]
    joint += ["correlations" for model in models for own in model.effects if own.correlations]
    kinds = list(dict.fromkeys(["plugged-in values", *joint] if plug_in else joint))
    return f"The priors of {series(kinds)} were not varied." if kinds else ""


def cautions(found: pd.DataFrame) -> list[str]:
    reversals = found[found["reliable"] & (found["log_bf_adjusted"] < 0)]
    if reversals.empty:
        return []
    worst = reversals.loc[reversals["log_bf_adjusted"].idxmin()]
    what = ALL if worst.parameter == ALL else f"the prior of {worst.parameter}"
    return [
        f"The ranking depends on the priors: with {what} {WIDTHS[worst.width]} as wide, "
        f"{worst.rival} would lead (ln BF = {number(worst.log_bf_adjusted)})."
    ]


def rescaled(prior: Prior, width: float, natural: tuple[float, float]) -> Prior:
    """The prior with `width` times the spread. A uniform one keeps an end that has to be there."""
    arguments = prior.arguments
    match prior.family:
        case "Uniform":
            anchors = [end for end in (prior.lower, prior.upper) if end in natural]
            anchor = anchors[0] if len(anchors) == 1 else (prior.lower + prior.upper) / 2
            # An end that is already outside the natural range may move freely.
            inside = natural[0] <= prior.lower and prior.upper <= natural[1]
            ends = anchor + width * (np.array([prior.lower, prior.upper]) - anchor)
            lower, upper = (ends.clip(*natural) if inside else ends).tolist()
            return Prior("Uniform", (lower, upper), lower, upper)
        case "Exponential":
            return replace(prior, arguments=(arguments[0] / width,))
        case "Gamma" | "Beta":  # The mean stays.
            return replace(prior, arguments=tuple(value / width**2 for value in arguments))
    return replace(prior, arguments=(*arguments[:-1], arguments[-1] * width))


def _changes(model: BoundModel, fit: ModelFit, width: float) -> dict[str, _Change]:
    """A joint prior has no density for one of its quantities, and is left as it is."""
    draws, changes = fit.results["explanation"].draws, {}
    tied = {name for names in model.joint_priors for name in names}
    for name, prior in model.marginal_priors.items():
        values, natural = draws[name].to_numpy(), natural_range(model, name)
        new = rescaled(prior, width, natural)
        # A plugged-in value has no draws to reweight.
        if name in tied or new == prior or not np.ptp(values):
            continue
        with np.errstate(all="ignore"):
            ratios = new.log_density(values) - prior.log_density(values)
        inside = (new.lower <= values) & (values <= new.upper) & np.isfinite(ratios)
        shares = near_bounds(values, prior, natural)
        passed = [share for end, share in shares.items() if new.lower < end < new.upper]
        unseen = any(share > _MOST_AT_BOUND for share in passed)
        changes[name] = _Change(new, np.where(inside, ratios, -np.inf), unseen)
    return changes


def _reweigh(changes: Mapping[str, _Change]) -> _Shift:
    if not changes:
        return _Shift(0.0, 0.0)
    log_ratios = np.sum([change.log_ratios for change in changes.values()], axis=0)
    if (top := log_ratios.max()) == -np.inf:
        return _Shift(math.nan, math.nan, "no draw lies within the new prior")
    weights = np.exp(log_ratios - top)
    mean, size = weights.mean(), float(len(weights))
    reason, pareto_k = "", 0.0
    if np.ptp(weights) > 1e-9:
        size = min(size, effective_size(weights.reshape(CHAINS, -1)))
        pareto_k = smoothed(np.sort(weights)[None])[1][0]
        if size * mean**2 / (weights**2).mean() < LEAST_EFFECTIVE:
            reason = "too few draws carry the weight"
        elif pareto_k > max_pareto_k(len(weights)):
            reason = "the weights have too heavy a tail"
    if any(change.unseen for change in changes.values()):
        reason = "the posterior would spread past the old bound, where there are no draws"
    error = weights.std() / mean / math.sqrt(size)
    return _Shift(top + math.log(mean), error, reason, pareto_k=pareto_k)


def _is_quick(model: BoundModel, fit: ModelFit) -> bool:
    outcomes = sum(len(observed.outcomes) for observed in model.observations.values())
    return HMC not in fit.methods and (IMPORTANCE not in fit.methods or outcomes <= _MOST_OUTCOMES)


def _refit(
    model: BoundModel, fit: ModelFit, changes: Mapping[str, _Change], seed: int
) -> _Shift | None:
    """From a fit with the new priors, unless that fails."""
    priors: dict[str, Prior | float] = {name: change.prior for name, change in changes.items()}
    before = fit.joint
    if "calibration" in fit.results:  # What was plugged in stays, so only held-out tasks change.
        draws, before = fit.results["explanation"].draws, fit.joint - fit.calibration
        priors |= {n: float(draws[n].iloc[0]) for n in model.priors if not np.ptp(draws[n])}
        held_out = {task: own for task, own in model.observations.items() if own.held_out}
        model = replace(model, observations=held_out)
    predictors = {
        name: replace(own, priors={key: priors.get(key, old) for key, old in own.priors.items()})
        for name, own in model.predictors.items()
    }
    changed = {model.rival.name: replace(model, predictors=predictors)}
    try:
        (after,) = JointFits(changed, seed, _FOR_EVIDENCE, precise=changed).fits.values()
    except InputError:  # The function is missing from a saved fit, or fails at the new values.
        return None
    shift = after.joint - before
    return None if after.problems else _Shift(shift.value, shift.se, refitted=True)
