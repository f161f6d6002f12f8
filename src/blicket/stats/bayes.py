"""Bayesian mixed models: a study whose one task is the identity, read out as brms would."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from blicket.data.trials import Trials
from blicket.errors import InputError, listing
from blicket.fitting.fitting import fitting
from blicket.formula.design import INTERCEPT
from blicket.formula.parse import Formula
from blicket.inference.effort import Effort
from blicket.inference.summary import summarise
from blicket.inference.target import HMC
from blicket.model.binding import BoundStudy
from blicket.model.bound_model import BoundModel
from blicket.model.checks import check_model
from blicket.model.description import stated_priors
from blicket.model.predictor import CENTRED, Predictor
from blicket.progress import progress_bar
from blicket.results import predictions
from blicket.results.fit import Fit
from blicket.stats.design import MixedModel
from blicket.stats.prediction import beside, rows_to_predict
from blicket.stats.priors import default_priors, default_sigma
from blicket.stats.result import RESIDUAL, MixedResult
from blicket.stats.rows import as_names
from blicket.study.declaration import Declaration
from blicket.study.parameter import Parameter
from blicket.study.priors import Prior
from blicket.study.response import CUTS, SIGMA, Response
from blicket.study.rivals import Model
from blicket.study.task import Task

_TASK, _PARAMETER, _FIRST = "trials", "mean", "formula 1"
_DIAGNOSTICS = ["ess_bulk", "ess_tail", "r_hat"]


def sample(
    formulas: Sequence[Formula],
    response: Response,
    trials: Trials,
    priors: Mapping[str, str],
    *,
    seed: int = 0,
    draws: int | None = None,
    max_draws: int | None = None,
    cores: int | None = None,
    progress: bool | None = None,
) -> "BayesianFit":
    """Fit each formula to the same trials, and return the fit of the first."""
    left = formulas[0]
    formulas = [replace(f, response=left.response, calculation=left.calculation) for f in formulas]
    designs = {
        f"formula {number}": MixedModel.of(formula, response, trials.frame)
        for number, formula in enumerate(dict.fromkeys(formulas), 1)
    }
    # Only binding tells which coefficients the user's priors cover.
    stated = _bind(designs, trials, priors, {name: {} for name in designs})
    defaults = {name: _defaults(designs[name], model) for name, model in stated.models.items()}
    bound = _bind(designs, trials, priors, defaults)
    for model in bound.models.values():
        check_model(model)
    effort = Effort.of(draws, max_draws, evidence=False)
    with (
        progress_bar("Fitting", progress) as bar,
        fitting(bound, effort, seed, cores=cores, progress=bar) as fitted,
    ):
        return BayesianFit(designs[_FIRST], trials, Fit.of(fitted), _FIRST, designs, defaults)


def _defaults(design: MixedModel, model: BoundModel) -> dict[str, str]:
    """The default priors of the coefficients that have no other."""
    unstated = {
        model.coefficients[name].label.replace(CENTRED, INTERCEPT)
        for name in model.predictors[_PARAMETER].defaults
    }
    return {label: prior for label, prior in default_priors(design).items() if label in unstated}


def _bind(
    designs: Mapping[str, MixedModel],
    trials: Trials,
    priors: Mapping[str, str],
    defaults: Mapping[str, Mapping[str, str]],
) -> BoundStudy:
    """A study with a model for each formula."""
    first = designs[_FIRST]
    response, formula = first.response, first.formula
    for name in response.parameters:
        if any(name in design.coding.names for design in designs.values()):
            raise InputError(f"rename the column {name!r}: a {response.family} model has its own.")
    parameters = {name: _of_family(name, priors.get(name), first) for name in response.parameters}
    stated: dict[str, float | str] = {k: v for k, v in priors.items() if k not in parameters}
    if response.family == "ordinal":
        _check_no_intercept(designs.values(), priors)
        stated[INTERCEPT] = 0.0
    # An edit inherits priors, and may leave them unused. So the user's must name something in the
    # first formula, and need not in the others.
    parameters[_PARAMETER] = Parameter(link="identity", centre=True)
    models = {}
    for name, design in designs.items():
        right = str(replace(design.formula, response=None))
        edit = Parameter(right, priors={**defaults[name], **(stated if name == _FIRST else {})})
        extends = [] if name == _FIRST else [_FIRST]
        models[name] = Model(extends=extends, parameters={_PARAMETER: edit})
    if response.is_choice:
        task = Task(
            "logistic", log_odds=_PARAMETER, response=formula.response, out_of=formula.out_of
        )
    else:
        task = Task(
            "linear", response=formula.response, family=response.family, scale=response.scale
        )
    study = Declaration(tasks={_TASK: task}, parameters=parameters, models=models)
    return BoundStudy.of(study, {_TASK: trials}, study.select(designs), {})


def _of_family(name: str, stated: str | None, design: MixedModel) -> Parameter:
    """The cut points or the residual SD."""
    if name == CUTS:
        return Parameter(priors=stated) if stated else Parameter()
    prior = Prior.parse(stated or default_sigma(design)).positive()
    return Parameter(link="identity", priors=str(prior))


def _check_no_intercept(designs: Iterable[MixedModel], priors: Iterable[str]) -> None:
    reason = "in an ordinal model the cut points take the place of the intercept"
    if any(INTERCEPT not in design.coding.names for design in designs):
        raise InputError(f"{reason}. Leave 0 + and - 1 out of the formula.")
    if any(name.strip("() ").title() in (INTERCEPT, "1") for name in priors):
        raise InputError(f'{reason}. Give them the prior, as in "{CUTS}=Normal(0, 3)".')


@dataclass(frozen=True, eq=False, repr=False)
class BayesianFit(MixedResult):
    """Estimates are posterior means, and intervals run from the 2.5% to the 97.5% point."""

    _fit: Fit
    _model: str
    _designs: dict[str, MixedModel]
    _defaults: Mapping[str, Mapping[str, str]]  # The default priors in use, by model and label.

    @property
    def converged(self) -> bool:
        """Whether this fit and those that it is compared with can be trusted."""
        return self._fit.converged

    @property
    def rivals(self) -> list[Self]:
        """The fits of the other formulas."""
        others = {name: design for name, design in self._designs.items() if name != self._model}
        return [replace(self, _design=design, _model=name) for name, design in others.items()]

    @property
    def draws(self) -> pd.DataFrame:
        """A column for each quantity. The four chains follow one another."""
        return self._draws.copy()

    @property
    def priors(self) -> pd.DataFrame:
        """The priors in use, whether stated or default."""
        rows = [
            (label, str(prior))
            for label, prior, _ in stated_priors(self._bound, _PARAMETER)
            if isinstance(prior, Prior)
        ]
        for name in self._design.response.parameters:
            rows.append((name, str(stated_priors(self._bound, name)[0][1])))
        return pd.DataFrame(rows, columns=["term", "prior"])

    @property
    def coefficients(self) -> pd.DataFrame:
        """The fixed effects. `se` is the posterior SD. Intercept and cut points are uncentred."""
        return pd.DataFrame({"term": self._terms}).join(self._figures(self._terms))

    @property
    def covariance(self) -> pd.DataFrame:
        """The posterior covariance of the fixed effects."""
        return self._draws[self._terms].cov()

    @property
    def variances(self) -> pd.DataFrame:
        """A row for each SD, each correlation and any residual SD. Intervals are of those."""
        rows = {
            c.label: (c.group, c.term, c.partner.term if c.partner else "")
            for c in self._bound.coefficients.values()
            if c.role in ("sd", "correlation")
        }
        if SIGMA in self._bound.predictors:
            rows[SIGMA] = RESIDUAL, "", ""
        table = pd.DataFrame(list(rows.values()), columns=["group", "term", "with"])
        figures = self._figures(list(rows))
        mean, is_sd = figures.pop("estimate"), table["with"] == ""
        return table.assign(
            variance=(mean**2 + figures["se"] ** 2).where(is_sd),
            sd=mean.where(is_sd),
            correlation=mean.mask(is_sd),
        ).join(figures)

    @property
    def group_effects(self) -> pd.DataFrame:
        """Each level's departure from the fixed effects."""
        own = [c for c in self._bound.coefficients.values() if c.role == "effect"]
        labels = [(c.group, c.level, c.term) for c in own]
        figures = self._figures([c.label for c in own])
        return pd.DataFrame(labels, columns=["group", "level", "term"]).join(figures)

    @property
    def criteria(self) -> pd.DataFrame:
        """WAIC and LOO of each formula, in the order given, as deviances: lower is better."""
        scores = self._fit.compare(leave_out="trial").set_index("model").loc[list(self._designs)]
        table = {"formula": [str(design.formula) for design in self._designs.values()]}
        for name, key in ("waic", "waic"), ("looic", "loo"):
            table[name] = -2 * scores[f"elpd_{key}"]
            table[f"{name}_se"] = 2 * scores[f"elpd_{key}_se"]
            table[f"{key}_weight"] = scores[f"{key}_weight"]
        rest = ["elpd_loo_diff", "elpd_loo_diff_se", "p_waic", "p_loo", "high_pareto_k"]
        return pd.DataFrame(table).join(scores[rest]).reset_index(drop=True)

    def predict(self, rows: Any = None, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """Posterior means with credible intervals. `rows` and `by` are as in `MixedFit.predict`."""
        rows = rows_to_predict(self._design, rows, as_names(by))
        draws = self._fit.result(self._model).draws
        found = predictions.predict(self._bound, _TASK, rows, draws, self._fit.seed)
        return beside(self._design, rows, *found[["mean", "low", "high"]].to_numpy().T)

    @property
    def _bound(self) -> BoundModel:
        return self._fit.bound.models[self._model]

    @property
    def _predictor(self) -> Predictor:
        return self._bound.predictors[_PARAMETER]

    @property
    def _cuts(self) -> list[str]:
        cuts = self._bound.predictors.get(CUTS)
        return list(cuts.coding.names) if cuts else []

    @property
    def _terms(self) -> list[str]:
        """Cut points, where there are any, stand in place of the intercept."""
        names = self._predictor.coding.names
        return [*self._cuts, *names[1:]] if self._cuts else list(names)

    @cached_property
    def _labels(self) -> dict[str, str]:
        """Each quantity's name here, by its name in the study."""
        coefficients = self._bound.coefficients.items()
        return {name: SIGMA if c.parameter == SIGMA else c.label for name, c in coefficients}

    @cached_property
    def _draws(self) -> pd.DataFrame:
        draws = self._fit.result(self._model).draws.rename(columns=self._labels)
        if self._cuts:  # The intercept is 0 where the columns are at their means, not at 0.
            draws[self._cuts] = draws[self._cuts].sub(draws[INTERCEPT], axis=0)
            draws = draws.drop(columns=[INTERCEPT, CENTRED], errors="ignore")
        return draws

    @cached_property
    def _summary(self) -> pd.DataFrame:
        summary = self._fit.result(self._model).summary.rename(index=self._labels)
        if self._cuts:
            independent = HMC not in self._fit.models[self._model].methods
            summary.update(summarise(self._draws[self._cuts], independent=independent))
        return summary

    def _figures(self, labels: list[str]) -> pd.DataFrame:
        summary = self._summary.loc[labels].reset_index(drop=True)
        low, high = np.quantile(self._draws[labels], [0.025, 0.975], axis=0)
        figures = {"estimate": summary["mean"], "se": summary["sd"], "ci_low": low, "ci_high": high}
        return pd.DataFrame(figures).join(summary[_DIAGNOSTICS])

    def _quality(self) -> str:
        draws = len(self._fit.result(self._model).draws)
        return f"{draws:,} draws by {listing(self._fit.models[self._model].methods)}"

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        def whole(table: pd.DataFrame) -> pd.DataFrame:
            return (
                table.round({"ess_bulk": 0}).astype({"ess_bulk": "Int64"}).drop(columns="ess_tail")
            )

        yield "Priors", self.priors
        yield f"Fixed effects ({self._units})", whole(self.coefficients)
        if len(variances := self.variances):
            yield self._variances_title, whole(variances.drop(columns="variance"))
        yield "WAIC and LOO (lower is better)", self.criteria.loc[:, :"loo_weight"]

    def _own_notices(self) -> Iterator[str]:
        for name, model in self._fit.models.items():
            label = f"{self._designs[name].formula}: " if len(self._designs) > 1 else ""
            yield from (label + text for text in model.notes + model.problems)
        if not self.converged:
            yield "The fit did not converge. Do not report its estimates."
            return
        if swayed := self._swayed():
            yield (
                f"The default prior shapes the estimate of {listing(swayed)}. "
                "Look for an empty cell, one in which every answer is the same, or a predictor "
                "with a tiny range. Rescale the predictor, or state a prior of your own."
            )
        if unreliable := self.criteria["high_pareto_k"].max():
            yield f"LOO and WAIC are unsure of {unreliable:,} of the trials (Pareto k > 0.7)."

    def _swayed(self) -> list[str]:
        """Coefficients that the data leave over half as wide as their prior, or in its tail."""
        swayed = []
        for coefficient, term in zip(
            self._predictor.fixed_effects, self._predictor.coding.names, strict=True
        ):
            if default := self._defaults[self._model].get(term):
                *_, centre, width = Prior.parse(default).arguments
                mean, sd = self._summary.loc[coefficient.label, ["mean", "sd"]]
                if sd > width / 2 or abs(mean - centre) > 2 * width:
                    swayed.append(coefficient.label)
        return swayed
