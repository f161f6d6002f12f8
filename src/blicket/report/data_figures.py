"""A fit's data, and its predictions beside them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from blicket.errors import InputError
from blicket.fitting.model_fit import Analysis
from blicket.model.families import COUNT
from blicket.report import charts
from blicket.report.columns import joined
from blicket.report.style import (
    GREY,
    INK,
    MOST_PANELS,
    Figure,
    Look,
    canvas,
    looks,
    model_colours,
    shortened,
    styled,
    whiskers,
    whole_scale,
)
from blicket.results import conditions, predictions
from blicket.results.fit import Fit
from blicket.results.predictions import with_age_group
from blicket.results.wording import OPTION, decimals_for, number, sentences, series, task_labels
from blicket.study.labels import capitalised
from blicket.tasks.kind import BINARY

_MOST_COLOURS = 4
_MOST_OPTIONS = 7
_MOST_ROWS = 40
_MOST_OPTION_ROWS, _LEADING_OPTIONS = 12, 4  # With more options, a panel has only its leading ones.
_MOST_WHISKERS = 200
_MOST_RATINGS_NAMED = 11


def participants(fit: Fit, task: str | None = None) -> Figure:
    """Each participant's mean in each condition, against chance.

    It draws `fit`. `task` is as in `Fit`.
    """
    trials, task = with_age_group(fit.predict(task=task)), fit.task_name(task)
    observed = fit.bound.observations[task]
    if (who := observed.trials.participant) is None:
        raise InputError(f"Task {task} names no `participant` column.")
    # A participant meets an item once or twice, which makes no mean.
    by = [c for c in fit.bin_columns(task) if 1 < trials[c].nunique() <= 8 and c != who][:3]
    colour, panel, level = by[1:2], by[2:], _chance(fit, task)
    if _has_options(fit, task):
        offered = trials.groupby(level=0).size()
        level = 1 / offered.iloc[0] if offered.nunique() == 1 else None
        by, colour, panel = [OPTION], [], [column for column in by if column != "age_group"]
    figure = charts.participant_means(
        trials,
        "observed",
        who,
        by[:1],
        level,
        colour=colour,
        panel=panel,
        weight="trials",
        label=_response_title(fit, task),
        labels=task_labels(fit.bound, task),
        family=observed.family,
    )
    figure.caption = sentences(f"The responses{_in_task(fit, task)}.", figure.caption)
    return figure


def model_and_data(
    fit: Fit,
    task: str | None = None,
    model: str | None = None,
    analysis: Analysis = "explanation",
    by: Sequence[str] | None = None,
) -> Figure:
    """The model's predictions with the data, by item and condition, and over any age.

    It draws `fit`. `by` names the columns to show, in place of the usual ones. `task`, `model` and
    `analysis` are as in `Fit`.
    """
    task, model = fit.task_name(task), fit.model_name(model)
    if along := conditions.continuous(fit.bound.observations[task]):
        curves = fit.curves(by, task=task, model=model, analysis=analysis)
        figure = _curves(fit, task, model, analysis, curves, along)
    else:
        figure = _by_condition(fit, task, model, analysis, by)
    figure.caption = sentences(_subject(fit, task, model, analysis), figure.caption)
    return figure


def learning_curve(
    fit: Fit, task: str | None = None, model: str | None = None, analysis: Analysis = "explanation"
) -> Figure:
    """The model's predictions with the data, over the trials of a task with a `sequence`.

    It draws `fit`. `task`, `model` and `analysis` are as in `Fit`.
    """
    task, model = fit.task_name(task), fit.model_name(model)
    by = conditions.learning_columns(fit.bound.observations[task])
    bins = fit.bins(by, task=task, model=model, analysis=analysis)
    names = {"predicted": "mean", "predicted_low": "low", "predicted_high": "high"}
    figure = _curves(fit, task, model, analysis, bins.rename(columns=names), by[-1])
    figure.caption = sentences(_subject(fit, task, model, analysis), figure.caption)
    return figure


def _curves(
    fit: Fit, task: str, model: str, analysis: Analysis, curves: pd.DataFrame, along: str
) -> Figure:
    observed = fit.bound.observations[task]
    panel = [c for c in curves.columns[: curves.columns.get_loc(OPTION)] if c != along]
    if not _has_options(fit, task):
        colour = [column for column in panel if curves[column].nunique() <= _MOST_COLOURS][:1]
    elif curves[OPTION].nunique() <= _MOST_OPTIONS:
        colour = [OPTION]
    else:
        colour, panel = [], [*panel, OPTION]
    if observed.family.predicts_proportions:
        trials = fit.predict(task=task, model=model, analysis=analysis)
    else:  # The interval of a mean needs each single response.
        responses = observed.responses.reset_index(drop=True)
        trials = responses.assign(
            observed=observed.family.observed(responses)[1], trials=responses[COUNT]
        )
    return charts.curves(
        curves,
        along,
        "mean",
        "low",
        "high",
        colour=colour,
        panel=[column for column in panel if column not in colour],
        level=_chance(fit, task),
        trials=with_age_group(trials),
        outcome="observed",
        weight="trials",
        label=_response_title(fit, task),
        labels=task_labels(fit.bound, task),
        family=observed.family,
        plain_colour=model_colours(fit.study)[model],
    )


def _by_condition(
    fit: Fit, task: str, model: str, analysis: Analysis, by: Sequence[str] | None
) -> Figure:
    bins = fit.bins(by, task=task, model=model, analysis=analysis)
    by = _varying(bins)
    rows, panel = ([OPTION], by) if _has_options(fit, task) else (by, [])
    many_options = bool(panel) and bins[OPTION].nunique() > _MOST_OPTION_ROWS
    if many_options:
        size = bins[["observed", "predicted"]].max(axis=1).groupby([bins[c] for c in panel])
        bins = bins[size.rank(method="first", ascending=False) <= _LEADING_OPTIONS]
    if ranked := not panel and len(bins) > _MOST_ROWS:
        bins = bins.sort_values("predicted", kind="stable")
    sides = [
        bins.assign(
            **{"<side>": name, "<mean>": bins[side]},
            **{f"<{end}>": bins[f"{side}_{end}"] for end in ("low", "high")},
        )
        for name, side in (("data", "observed"), ("model", "predicted"))
    ]
    figure = charts.intervals(
        pd.concat(sides, ignore_index=True),
        rows,
        "<mean>",
        "<low>",
        "<high>",
        colour="<side>",
        panel=panel,
        level=_chance(fit, task),
        label=_response_title(fit, task),
        labels=task_labels(fit.bound, task),
        rows_label="Conditions, in order of prediction" if ranked else None,
        bounds=fit.bound.observations[task].family.bounds,
        series={
            "data": {"color": INK, "marker": "o"},
            "model": {"color": model_colours(fit.study)[model], "marker": "s"},
        },
    )
    if many_options:
        figure.caption += (
            f" Each panel has its {_LEADING_OPTIONS} likeliest or commonest responses."
        )
    return figure


@styled()
def correlations(fit: Fit, task: str | None = None, analysis: Analysis = "explanation") -> Figure:
    """Observed against predicted proportions or means, with a panel for each model.

    It draws `fit`. `task` and `analysis` are as in `Fit`.
    """
    task, ranked = fit.task_name(task), fit.compare(loo=False)["model"].tolist()
    family, labels = fit.bound.observations[task].family, task_labels(fit.bound, task)
    tables = [fit.bins(task=task, model=name, analysis=analysis) for name in ranked[:MOST_PANELS]]
    first, by, has_options = tables[0], _varying(tables[0]), _has_options(fit, task)
    marked = [c for c in by if first[c].nunique() <= min(_MOST_COLOURS, len(first) - 1)][-1:]
    if has_options and first[OPTION].nunique() <= _MOST_OPTIONS:
        marked = [OPTION]
    marks = joined(first, marked, labels).cat
    mark_looks = [look | {"linestyle": ""} for look in looks(len(marks.categories))]
    what = "proportion" if family.predicts_proportions else _mean_title(fit, task)
    figure, panels = canvas(
        [labels.model(name) for name in ranked],
        f"Predicted {what}",
        f"Observed {what}",
        legend=list(zip(marks.categories, mark_looks, strict=True)) if marked else [],
        square=True,
    )
    low, high = family.bounds
    if not np.isfinite(high - low):
        shown = np.concatenate([bins[["observed", "predicted"]] for bins in tables])
        margin = 0.1 * np.ptp(shown) or 1.0
        low, high = shown.min() - margin, shown.max() + margin
    colours = model_colours(fit.study)
    for axes, name, bins in zip(panels, ranked, tables, strict=False):
        axes.plot([low, high], [low, high], color=GREY, linewidth=0.7, linestyle=(0, (4, 3)))
        for code, look in enumerate(mark_looks):
            own = look if marked else look | {"color": colours[name]}
            _draw_bins(axes, bins[marks.codes == code], own, len(bins))
        # Over several options, r would be high for any model that knows which of them are rare.
        r = predictions.correlation(bins)
        texts = [] if has_options or np.isnan(r) else [f"r = {number(round(r, 2))}"]
        texts.append(f"RMSE = {number(predictions.rmse(bins), decimals_for(high - low))}")
        axes.text(0.98, 0.03, "\n".join(texts), ha="right", size=7.5, transform=axes.transAxes)
    for axis in "xy":
        whole_scale(panels[0], (low, high), axis)
    kinds = [labels.column(column).label for column in ([*by, OPTION] if has_options else by)]
    figure.caption = sentences(
        f"The data{_in_task(fit, task)} against each model{_given(fit, task, analysis)}.",
        f"There is a point for each {'combination of ' if len(kinds) > 1 else ''}{series(kinds)}."
        if kinds
        else "",
        "Bars are 95% intervals." if len(first) <= _MOST_WHISKERS else "",
        "RMSE is the root mean square distance between model and data.",
    )
    return figure


def _draw_bins(axes: Axes, bins: pd.DataFrame, look: Look, in_panel: int) -> None:
    x, y = bins["predicted"].to_numpy(), bins["observed"].to_numpy()
    size: Look = {"markersize": 2, "markeredgewidth": 0, "alpha": 0.5}
    if in_panel <= _MOST_WHISKERS:
        faint: Look = {"color": look["color"], "alpha": 0.25 if in_panel > 30 else 0.5}
        whiskers(axes, x, bins["observed_low"], bins["observed_high"], **faint, linewidth=0.6)
        whiskers(
            axes, y, bins["predicted_low"], bins["predicted_high"], "x", **faint, linewidth=0.6
        )
        size = {"markersize": 3.8}
    axes.plot(x, y, **look | charts.DOT | size, zorder=3)


@styled()
def distribution(
    fit: Fit, task: str | None = None, model: str | None = None, analysis: Analysis = "explanation"
) -> Figure:
    """How the responses are spread over their scale, beside the model's simulated responses.

    It draws `fit`. `task`, `model` and `analysis` are as in `Fit`.
    """
    task, model = fit.task_name(task), fit.model_name(model)
    bars = fit.distribution(task=task, model=model, analysis=analysis)
    heading, name = task_labels(fit.bound, task).column(OPTION), fit.study.labels.model(model)
    data: Look = {"color": "#c4c4c4", "linewidth": 7, "solid_capstyle": "butt"}
    simulated: Look = {"color": model_colours(fit.study)[model], "marker": "s"}
    figure, (axes,) = canvas(
        [""],
        heading.title,
        "Proportion of responses",
        legend=[("data", data), ("model", simulated)],
    )
    ends = ""
    if "response" in bars:
        at, width = np.arange(len(bars), dtype=float), 1.0
        every = -(-len(bars) // _MOST_RATINGS_NAMED)
        letters = 56 * every // len(bars)
        names = [shortened(heading.level(rating), letters, 2) for rating in bars["response"]]
        axes.set_xticks(at[::every], names[::every])
    else:
        # The first and last ranges have no end, and stand a little apart from the others.
        edges = bars["up_to"].to_numpy()[:-1]
        width = edges[1] - edges[0]
        at = np.concatenate([[edges[0] - width], edges[1:] - width / 2, [edges[-1] + width]])
        bounded = np.isfinite(fit.bound.observations[task].family.bounds).all()
        outside = "at the two ends of the scale" if bounded else "beyond the range of the data"
        ends = f"The outermost places hold the responses {outside}."
    axes.bar(at, bars["observed"], 0.85 * width, color=data["color"])
    whiskers(axes, at, bars["predicted_low"], bars["predicted_high"], **simulated)
    axes.plot(at, bars["predicted"].to_numpy(), **simulated | charts.DOT)
    figure.caption = sentences(
        f"The distribution of the responses{_in_task(fit, task)} (bars), and of those simulated "
        f"from the model “{name}”{_given(fit, task, analysis)} (dots, with the range that holds "
        "95% of simulations).",
        ends,
    )
    return figure


def _varying(bins: pd.DataFrame) -> list[str]:
    """The columns that tell a table's bins apart."""
    return [c for c in bins.columns[: bins.columns.get_loc(OPTION)] if bins[c].nunique() > 1]


def _is_binary(fit: Fit, task: str) -> bool:
    return fit.bound.observations[task].family.labels == BINARY


def _has_options(fit: Fit, task: str) -> bool:
    """Whether the task's predictions have a line for each of several options."""
    return fit.bound.observations[task].family.predicts_proportions and not _is_binary(fit, task)


def _chance(fit: Fit, task: str) -> float | None:
    """Only a built-in task is known to offer two objects. A 0 or 1 may score any number."""
    kind = fit.study.tasks[task].kind
    return 0.5 if _is_binary(fit, task) and isinstance(kind, str) and kind != "logistic" else None


def _response_title(fit: Fit, task: str) -> str:
    if _has_options(fit, task):
        return "Proportion of responses"
    if not _is_binary(fit, task):
        return capitalised(_mean_title(fit, task))
    label = task_labels(fit.bound, task).column(OPTION).label
    return "Proportion correct" if label == "correct" else f"{capitalised(label)} (proportion)"


def _mean_title(fit: Fit, task: str) -> str:
    heading = task_labels(fit.bound, task).column(OPTION)
    return f"mean {heading.label}" + (f" ({heading.unit})" if heading.unit else "")


def _subject(fit: Fit, task: str, model: str, analysis: str) -> str:
    name = fit.study.labels.model(model)
    return f"The data{_in_task(fit, task)} and the model “{name}”{_given(fit, task, analysis)}."


def _in_task(fit: Fit, task: str) -> str:
    return f" in the task “{fit.study.labels.task(task)}”" if len(fit.study.tasks) > 1 else ""


def _given(fit: Fit, task: str, analysis: str) -> str:
    """Which data a model has seen, where that is in question."""
    if task not in fit.study.held_out:
        return ""
    seen = "the other tasks alone" if analysis == "prediction" else "all tasks"
    return f", as fitted to {seen}"
