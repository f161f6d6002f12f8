"""Which account fits each participant."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from blicket.inference.psis import log_mean_exp
from blicket.model.bound_model import BoundModel
from blicket.model.mixture import BoundMixture
from blicket.results.cross_validation import scores
from blicket.results.lookup import FitLookup
from blicket.results.predictions import thinned


def classes(model: BoundMixture, tasks: Sequence[str], draws: pd.DataFrame) -> pd.DataFrame:
    """Each participant's probability of each class, given her trials in these tasks."""
    chances = model.class_probabilities(tasks, thinned(draws, model, *model.observations))
    table = pd.DataFrame(chances.T, model.members.index, list(model.mixed.rivals))
    return table.stack().rename_axis(["participant", "class"]).reset_index(name="probability")


def are_told_apart(fit: FitLookup) -> bool:
    """Whether there are rivals, and some model lets the named participants differ."""
    observed = [fit.bound.observations[task] for task in fit.targets]
    people = {own.trials.participant for own in observed}
    rivals = [model.rival for model in fit.bound.models.values()]
    divided = {rival.classes.by for rival in rivals if rival.classes}
    factors = {f for r in rivals for own in r.parameters.values() for f in own.formula.factors}
    differ = divided or (fit.study.held_out and people <= factors)
    named = all(
        o.trials.participant and not o.responses[o.trials.participant].hasnans for o in observed
    )
    return bool(len(rivals) > 1 and differ and named and divided <= people)


def table(fit: FitLookup) -> pd.DataFrame:
    """Each model's score and weight for each participant."""
    score, analysis = left_out_scores, "explanation"
    if fit.study.held_out:
        score, analysis = held_out_scores, "prediction"
    fitted = {name: fit.with_draws(name, analysis) for name in fit.models}
    return compared({name: score(own, fit.targets, draws) for name, (own, draws) in fitted.items()})


def held_out_scores(model: BoundModel, tasks: Sequence[str], draws: pd.DataFrame) -> pd.Series:
    """ln p(her trials in these tasks), from draws that have not seen those tasks."""
    logs = model.participant_log_likelihoods(tasks, thinned(draws, model, *tasks))
    return pd.Series(log_mean_exp(logs.to_numpy()), logs.index)


def left_out_scores(model: BoundModel, tasks: Sequence[str], draws: pd.DataFrame) -> pd.Series:
    """The log probability of each of her trials given all the others, summed."""
    sums = []
    for task in tasks:
        people, counts = model.observations[task].by_participant
        slices = model.log_probabilities(task, thinned(draws, model, task))
        own = np.concatenate([scores(logs)["elpd_loo"] for _, logs in slices])
        sums.append(pd.Series(counts @ own, people))
    return pd.concat(sums).groupby(level=0).sum()


def compared(scores: Mapping[str, pd.Series]) -> pd.DataFrame:
    """From each model's scores. `weight` is its share of a participant's summed probabilities."""
    wide = pd.DataFrame(scores)
    table = wide.stack().rename_axis(["participant", "model"]).reset_index(name="log_probability")
    return table.assign(weight=special.softmax(wide.to_numpy(), axis=1).ravel())
