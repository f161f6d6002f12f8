"""How well each model predicts a trial or a participant that is left out: PSIS-LOO and WAIC."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy import special

from blicket.arrays import chunks
from blicket.errors import InputError, choices
from blicket.inference.psis import log_mean_exp, max_pareto_k, smoothed
from blicket.inference.workers import Workers
from blicket.model.bound_model import BoundModel
from blicket.model.families import COUNT
from blicket.results.comparison import share_calibration
from blicket.results.dependence import repeats_participants
from blicket.results.lookup import FitLookup
from blicket.results.predictions import thinned

LeftOut = Literal["trial", "participant"]

LEAST_PARTICIPANTS = 10
_VALUES_AT_ONCE = 256_000  # Keeps NumPy's temporary arrays in the processor's cache.
# To sum out a participant's own effects: posterior draws, and new effects for each.
_OUTER_DRAWS, _INNER_DRAWS = 200, 200
MAX_OUTCOMES_TO_SUM_OUT = 20_000


def default_left_out(models: Collection[BoundModel], tasks: Sequence[str]) -> LeftOut:
    """Participants, where enough of them gave several trials and no model learns their effects.

    A model with effects by participant predicts more trials of the same people, as in brms.
    """
    observed = [next(iter(models)).observations[task] for task in tasks]
    named = [o.trials.frame[o.trials.participant] for o in observed if o.trials.participant]
    enough = len(named) == len(tasks) and pd.concat(named).nunique() >= LEAST_PARTICIPANTS
    repeated = any(map(repeats_participants, observed))
    people = {o.trials.participant for o in observed}
    tied = any(m.rival.classes and m.rival.classes.by not in people for m in models)
    whole = enough and repeated and not tied and not any(map(_own_effects, models))
    return "participant" if whole else "trial"


def table(fit: FitLookup, left_out: LeftOut | None) -> pd.DataFrame:
    """A row of scores for each model, on the held-out tasks if the models agree on the rest."""
    tasks = fit.targets if share_calibration(fit.models) else list(fit.study.tasks)
    fitted = {name: fit.with_draws(name) for name in fit.models}
    left_out = left_out or default_left_out(fit.bound.models.values(), tasks)
    if left_out not in get_args(LeftOut):
        raise InputError(f"Cannot leave out {left_out!r}. {choices(left_out, get_args(LeftOut))}")
    terms = _trials if left_out == "trial" else _participants

    def pointwise(name: str) -> pd.DataFrame:
        parts = [
            pd.DataFrame({"units": counts[few], **scores(logs[few])})
            for counts, logs in terms(*fitted[name], tasks)
            for few in chunks(len(logs), logs.shape[1], _VALUES_AT_ONCE)
        ]
        return pd.concat(parts, ignore_index=True)

    found = dict(zip(fitted, Workers().map(pointwise, fitted), strict=True))
    return _totals(found).assign(left_out=left_out)


def _trials(
    model: BoundModel, draws: pd.DataFrame, tasks: Sequence[str]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Identical trials have identical scores, so each outcome is scored once."""
    for task in tasks:
        counts = model.observations[task].outcomes[COUNT].to_numpy()
        for few, logs in model.log_probabilities(task, thinned(draws, model, task)):
            yield counts[few], logs


def _participants(
    model: BoundModel, draws: pd.DataFrame, tasks: Sequence[str]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Whoever is left out is a stranger, so her own effects are summed out."""
    if own := _own_effects(model):
        if sum(len(model.observations[task].outcomes) for task in tasks) > MAX_OUTCOMES_TO_SUM_OUT:
            raise InputError(
                "Participants who have effects of their own can be left out of at most "
                f"{MAX_OUTCOMES_TO_SUM_OUT:,} distinct trials. Leave out trials."
            )
        draws = thinned(draws, model, *tasks, most=_OUTER_DRAWS).drop(columns=own)
        each = [model.participant_log_likelihoods(tasks, draws, n) for n in range(_INNER_DRAWS)]
        logs = log_mean_exp(np.stack(each, axis=-1))
    else:
        logs = model.participant_log_likelihoods(tasks, thinned(draws, model, *tasks)).to_numpy()
    yield np.ones(len(logs)), logs


def _own_effects(model: BoundModel) -> list[str]:
    people = {observed.trials.participant for observed in model.observations.values()}
    own = (effects for effects in model.effects if not people.isdisjoint(effects.group.factor))
    return [name for effects in own for name in effects.deviations]


def scores(logs: np.ndarray) -> dict[str, np.ndarray]:
    """From the log likelihood (unit, draw)."""
    count = logs.shape[1]
    with np.errstate(all="ignore"):
        least, within = logs.min(1), log_mean_exp(logs)
        loo, pareto_k, penalty = within, np.zeros(len(within)), np.zeros(len(within))
        if count > 1:
            penalty = logs.var(1, ddof=1)
            ratios = np.sort(np.exp(np.maximum(least[:, None] - logs, -700)))
            weights, pareto_k = smoothed(ratios)
            loo = least + np.log((weights / ratios).sum(1) / weights.sum(1))
            pareto_k[penalty < 1e-18] = 0  # What varies only by rounding has no tail.
        return {
            "elpd_loo": loo,
            "p_loo": within - loo,
            "pareto_k": pareto_k,
            "unreliable": pareto_k > max_pareto_k(count),
            "elpd_waic": within - penalty,
            "p_waic": penalty,
        }


def _totals(scores: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Totals over the units for each model, with Akaike-style weights."""

    def with_error(values: pd.Series, units: pd.Series) -> tuple[float, float]:
        count, total = units.sum(), units @ values
        return total, np.sqrt(count * (units @ (values - total / count) ** 2) / max(count - 1, 1))

    best = max(scores.values(), key=lambda s: s["units"] @ s["elpd_loo"])
    rows = []
    for name, own in scores.items():
        units, row = own["units"], dict[str, object](model=name)
        for key, values in (
            ("elpd_loo", own["elpd_loo"]),
            ("elpd_loo_diff", own["elpd_loo"] - best["elpd_loo"]),
            ("elpd_waic", own["elpd_waic"]),
        ):
            row |= zip((key, f"{key}_se"), with_error(values, units), strict=True)
        row |= {key: units @ own[key] for key in ("p_loo", "p_waic")}
        rows.append(row | {"high_pareto_k": int(units[own["unreliable"]].sum())})
    totals = pd.DataFrame(rows)
    for key in "loo", "waic":
        totals[f"{key}_weight"] = special.softmax(totals[f"elpd_{key}"])
    return totals
