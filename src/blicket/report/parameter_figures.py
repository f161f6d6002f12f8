"""How a fit's parameters vary over age and between items. No figure names a participant."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from blicket.errors import InputError
from blicket.fitting.model_fit import Analysis
from blicket.formula.curves import curve_rows, observed_points
from blicket.model.families import COUNT
from blicket.model.observations import Observations
from blicket.report import charts
from blicket.report.columns import joined
from blicket.report.style import (
    DASHES,
    GREY,
    MOST_PANELS,
    Figure,
    Look,
    as_proportion,
    canvas,
    looks,
    model_colours,
    styled,
)
from blicket.results import conditions
from blicket.results.fit import Fit
from blicket.results.predictions import interval, thinned
from blicket.results.wording import sentences, task_labels, term_label
from blicket.study.labels import capitalised

_MOST_LINES = 60
_MOST_CONDITIONS = 6


def varying(fit: Fit, model: str | None = None) -> dict[str, tuple[str, str]]:
    """Each parameter that changes along a continuous column: in which model, and that column.

    Without `model`, a parameter comes from the best model in which it changes.
    """
    found: dict[str, tuple[str, str]] = {}
    ranked = [fit.leading[0], *fit.compare(loo=False)["model"]]
    for name in [fit.model_name(model)] if model else ranked:
        bound = fit.bound.models[name]
        for parameter, predictor in bound.predictors.items():
            observed = _observed(fit, name, parameter)
            columns = predictor.definition.formula.without_groups().columns
            is_table = not set(columns) <= set(observed.columns)
            if not is_table and (along := conditions.continuous(observed, columns)):
                found.setdefault(parameter, (name, along))
    return found


@styled()
def trajectories(fit: Fit, model: str | None = None, analysis: Analysis = "explanation") -> Figure:
    """Each parameter over age with its 95% interval, and a thin line for each item.

    It draws `fit`. `model` and `analysis` are as in `Fit`.
    """
    if not (parameters := varying(fit, model)):
        raise InputError("No parameter changes with age or another continuous column.")
    labels, owners = fit.study.labels, {owner for owner, _ in parameters.values()}
    found = [
        _trajectory(fit, owner, analysis, name, along)
        for name, (owner, along) in list(parameters.items())[:MOST_PANELS]
    ]
    named = dict.fromkeys(name for table, _ in found for name in table["<name>"] if name)
    lines: dict[str, Look] = {
        name: {"color": look["color"], "linestyle": dashes}
        for name, look, dashes in zip(named, looks(len(named)), cycle(DASHES), strict=False)
    }
    figure, panels = canvas(
        [
            f"In “{labels.model(owner)}”" if len(owners) > 1 else ""
            for owner, _ in parameters.values()
        ],
        [
            task_labels(fit.bound, _observed(fit, owner, name).name).column(along).title
            for name, (owner, along) in parameters.items()
        ],
        [labels.parameter(name).title for name in parameters],
        legend=list(lines.items()),
        share="",
        columns=2 if len(parameters) == 4 else 3,
        height=1.7,
    )
    colours = model_colours(fit.study)
    for axes, (table, items), (name, (owner, x)) in zip(
        panels, found, parameters.items(), strict=False
    ):
        if items is not None:
            axes.plot(table[x], items, color=GREY, linewidth=0.5, alpha=0.7, zorder=0)
        for condition, own in table.groupby("<name>", sort=False):
            line = lines.get(condition, {"color": colours[owner], "linestyle": "-"})
            band = own["low"], own["high"]
            charts.draw_curve(axes, own[x], own["mean"], band, line["color"], line["linestyle"])
        if fit.bound.models[owner].predictors[name].definition.domain == "probability":
            as_proportion(axes)
    where = "" if len(owners) > 1 else f" in the model “{labels.model(*owners)}”"
    figure.caption = sentences(
        f"Posterior means with 95% intervals{where}, on the natural scale.",
        "They come from the tasks that are not held out." if analysis == "prediction" else "",
        "Grey lines are single items." if any(items is not None for _, items in found) else "",
    )
    return figure


def _trajectory(
    fit: Fit, model: str, analysis: str, name: str, along: str
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The typical curve in the commonest conditions, and each item's mean curve (point, item)."""
    bound, observed = fit.bound.models[model], _observed(fit, model, name)
    predictor, frame = bound.predictors[name], observed.trials.frame
    draws = fit.result(model, _with_uncertainty(fit, model, name, analysis)).draws
    draws = thinned(draws, bound, observed.name)
    formula = predictor.definition.formula
    others = [column for column in formula.without_groups().columns if column != along]
    discrete = conditions.discrete(observed)
    labels = [c for c in others if c in discrete or frame[c].dtype == "category"]
    cells = conditions.tally(observed.responses, labels).nlargest(_MOST_CONDITIONS, COUNT)
    held = {column: frame[column].median() for column in others if column not in labels}
    rows = curve_rows(cells.sort_index(), observed_points(frame[along]), held)
    table = rows.assign(**interval(bound.values(name, observed.shifted(rows), draws, fit.seed)))
    table["<name>"] = joined(rows, labels, fit.study.labels).astype(str)
    for effects in predictor.groups if len(cells) == 1 else ():
        item, *nested = effects.group.factor
        drawable = not nested and len(effects.levels) <= _MOST_LINES
        if drawable and set(formula.predictors) <= set(rows) and item not in {*rows, *_people(fit)}:
            each = rows.merge(pd.DataFrame({item: effects.levels}), how="cross")
            values = bound.values(name, observed.shifted(each), draws, fit.seed)
            return table, values.mean(0).reshape(len(rows), -1)
    return table, None


def group_effects(fit: Fit, parameter: str, group: str, model: str | None = None) -> Figure:
    """Each item's or participant's own coefficients, with prediction beside explanation.

    It draws `fit`. The coefficients are those of `parameter` for each level of `group`, such as
    "item". `model` is as in `Fit`.
    """
    model = fit.model_name(model)
    bound = fit.bound.models[model]
    sds = [c for c in bound.coefficients.values() if c.role == "sd" and c.group == group]
    if not (terms := {own.term: own.parts for own in sds if own.parameter == parameter}):
        raise InputError(f"{parameter} has no effects by {group}. `fit.effects()` lists them.")
    factors = next(own.group.factor for own in bound.effects if own.group.name == group)
    labels, named = fit.study.labels, _people(fit).isdisjoint(factors)
    analyses: list[Any] = [_with_uncertainty(fit, model, parameter, "explanation")]
    if named and fit.study.held_out and fit.calibration != "plug-in":
        analyses.append("prediction")
    table = pd.concat([fit.effects(model, a).assign(analysis=a) for a in analyses])
    table = table[(table["parameter"] == parameter) & (table["group"] == group)]
    titles = {term: capitalised(term_label(labels, parts)) for term, parts in terms.items()}
    table["term"] = pd.Categorical(table["term"], list(titles)).rename_categories(titles)
    table["level"] = table["level"].map(labels.column(group).level)
    name, link = labels.parameter(parameter).label, bound.predictors[parameter].definition.link
    filled: Look = {"color": model_colours(fit.study)[model], "marker": "o"}
    hollow = filled | {"markerfacecolor": "white", "markeredgecolor": filled["color"]}
    compared, member = len(analyses) > 1, labels.column(group).label if named else "participant"
    figure = charts.intervals(
        table.sort_values(["term", "analysis", "mean"], ascending=[True, True, False]),
        "level",
        colour=["analysis"] if compared else [],
        panel="term",
        label=f"{capitalised(name)} ({'natural' if link == 'identity' else link} scale)",
        series={"explanation": filled, "prediction": hollow} if compared else {"": filled},
        rows_label=f"Each {member}, in order",
        named=named,
    )
    figure.caption = (
        f"The coefficients of {name} for each {member} "
        f"in the model “{labels.model(model)}”: posterior means with 95% intervals."
    )
    return figure


def _with_uncertainty(fit: Fit, model: str, parameter: str, analysis: str) -> str:
    """A plugged-in value hides the uncertainty that calibration found."""
    calibrated = set(fit.bound.models[model].rival.users(parameter)) - set(fit.study.held_out)
    return "calibration" if fit.calibration == "plug-in" and calibrated else analysis


def _observed(fit: Fit, model: str, parameter: str) -> Observations:
    return fit.bound.observations[fit.bound.models[model].rival.users(parameter)[-1]]


def _people(fit: Fit) -> set[str | None]:
    return {observed.trials.participant for observed in fit.bound.observations.values()}
