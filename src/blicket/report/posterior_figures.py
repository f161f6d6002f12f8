"""A fit's evidence, and the posteriors and chains of its coefficients."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from blicket.errors import InputError
from blicket.inference.summary import CHAINS
from blicket.report.columns import require
from blicket.report.style import (
    COLOURS,
    DASHES,
    GREY,
    INK,
    Figure,
    Look,
    canvas,
    model_colours,
    shade,
    shortened,
    styled,
)
from blicket.results.comparison import graded, with_error
from blicket.results.fit import Fit
from blicket.results.wording import label_in, scale_of, sentences
from blicket.study.priors import Prior

_MOST_MODELS = 40
_MOST_TRACES = 12
_TRACE_POINTS = 250
_PRIOR: Look = {"color": GREY, "linestyle": ":"}


@styled()
def comparison(fit: Fit) -> Figure:
    """The ln BF of each model of `fit` over the one with most evidence, as the verdict takes it."""
    table, labels = fit.compare(loo=False).head(_MOST_MODELS), fit.study.labels
    names, values = [shortened(labels.model(name), 56) for name in table["model"]], graded(table)
    figure, (axes,) = canvas(
        [""], "ln Bayes factor", height=0.22 * len(table) + 0.1, row_labels=names
    )
    colours, lengths = model_colours(fit.study), values.where(np.isfinite(values), 0)
    axes.barh(range(len(table)), lengths, 0.62, color=[colours[name] for name in table["model"]])
    axes.axvline(0, color=INK, linewidth=0.6)
    for row, (length, value, se) in enumerate(
        zip(lengths, values, table["log_bf_se"], strict=True)
    ):
        text = with_error(value, se).replace("-", "−") if row else "reference"
        place: Look = {"textcoords": "offset points", "ha": "right", "va": "center"}
        axes.annotate(text, (min(length, 0), row), (-4, 0), **place)
    axes.set_yticks(range(len(table)), names)
    span = max(np.ptp(lengths), 1)
    axes.set_xlim(lengths.max() - 1.45 * span, lengths.max() + 0.03 * span)
    axes.set_ylim(len(table) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    figure.caption = sentences(
        f"The natural logarithm of each model's Bayes factor over “{labels.model(fit.best)}”, with "
        "the standard error of its computation.",
        "The values are adjusted for dependence among each participant's trials."
        if (table["design_effect"] > 1).any()
        else "",
        "At −2.3, the data are 10 times less probable under that model.",
        f"These are the best {len(table)} models." if len(table) < len(fit.models) else "",
    )
    return figure


def unknowns(fit: Fit, model: str | None = None) -> list[str]:
    """A model's coefficients, SDs and correlations that are not fixed."""
    return list(fit.bound.models[fit.model_name(model)].marginal_priors)


@styled()
def posteriors(fit: Fit, model: str | None = None, names: Sequence[str] | None = None) -> Figure:
    """Each coefficient's posterior and prior, with prediction drawn over explanation.

    It draws `fit`. `names` chooses the coefficients. `model` is as in `Fit`.
    """
    names, model = _chosen(fit, model, names), model or fit.best
    results, bound = fit.models[model].results, fit.bound.models[model]
    priors, plugged = bound.marginal_priors, "calibration" in results
    calibrated = [name for name in names if _is_calibrated(fit, model, name)]
    predicts = "prediction" in results and not plugged and bool(calibrated)
    solid: Look = {"color": model_colours(fit.study)[model]}
    dashed: Look = {"color": INK, "linestyle": "--"}
    legend = [("explanation" if predicts else "posterior", solid), ("prior", _PRIOR)]
    if predicts or plugged:
        legend.insert(1, ("prediction" if predicts else "plugged in", dashed))
    figure, panels = _density_canvas(fit, [(model, name) for name in names], legend)
    for axes, name in zip(panels, names, strict=False):
        samples = [fit.models[model].estimated(name)]
        final = results["explanation"].draws[name].to_numpy()
        if not np.ptp(final):
            axes.axvline(final[0], **dashed, linewidth=1)
        if predicts and name in calibrated:
            samples.append(results["prediction"].draws[name].to_numpy())
        _draw_densities(axes, samples, [solid, dashed], priors.get(name))
    figure.caption = sentences(
        f"The posterior and prior of each coefficient of “{fit.study.labels.model(model)}”.",
        "Explanation uses all tasks, and prediction only those not held out." if predicts else "",
        age_origin(fit, model),
    )
    return figure


def age_origin(fit: Fit, model: str) -> str:
    """A sentence on the age that a model's intercepts describe, if age is in its formulas."""
    bound = fit.bound.models[model]
    origins = {
        bound.observations[task].trials.age_origin
        for name, predictor in bound.predictors.items()
        if any(("age", None) in own.parts for own in predictor.fixed_effects)
        for task in bound.rival.users(name)
    }
    if not (ages := sorted({f"{age:.3g}" for age in origins if age is not None})):
        return ""
    by_task = ", depending on the task" if len(ages) > 1 else ""
    return f"Age slopes are per year, and other terms are at age {' or '.join(ages)}{by_task}."


def rivals_own(fit: Fit) -> dict[str, list[str]]:
    """The coefficients that only held-out tasks or only some models have, with those models."""
    owners: dict[str, list[str]] = {}
    for model in fit.compare(loo=False)["model"]:
        for name in unknowns(fit, model):
            owners.setdefault(name, []).append(model)
    return {
        name: models
        for name, models in owners.items()
        if len(fit.models) > 1
        and (len(models) < len(fit.models) or not _is_calibrated(fit, models[0], name))
    }


@styled()
def across_models(fit: Fit, names: Sequence[str] | None = None) -> Figure:
    """Posteriors under each model that has them: by default of additions such as noise or bias.

    It draws `fit`. `names` chooses the coefficients.
    """
    names = list(rivals_own(fit)) if names is None else names
    # One name can stand for a rate in one model and for its log odds in another.
    owners: dict[tuple[str, str], list[str]] = {}
    for model in fit.compare(loo=False)["model"]:
        for name in (name for name in unknowns(fit, model) if name in names):
            owners.setdefault((name, scale_of(fit.bound.models[model], name)), []).append(model)
    if not owners:
        raise InputError("No model has such coefficients. `fit.summary()` lists the names.")
    colours, lines = model_colours(fit.study), dict[str, Look]()
    shown = [model for model in fit.models if any(model in own for own in owners.values())]
    for model, dashes in zip(shown, cycle(DASHES), strict=False):
        lines[model] = {"color": colours[model], "linestyle": dashes}
    legend = [(fit.study.labels.model(model), line) for model, line in lines.items()]
    figure, panels = _density_canvas(
        fit, [(own[0], name) for (name, _), own in owners.items()], legend
    )
    for axes, ((name, _), models) in zip(panels, owners.items(), strict=False):
        priors = [fit.bound.models[model].marginal_priors[name] for model in models]
        limits = min(prior.lower for prior in priors), max(prior.upper for prior in priors)
        samples = [fit.models[model].estimated(name) for model in models]
        _draw_densities(axes, samples, [lines[model] for model in models], None, limits)
    figure.caption = "The posterior of each of these coefficients, in every model that has it."
    return figure


@styled()
def traces(fit: Fit, model: str | None = None, names: Sequence[str] | None = None) -> Figure:
    """The four chains of each coefficient, or of those with the fewest effective draws.

    It draws `fit`. `names` chooses the coefficients. `model` is as in `Fit`.
    """
    chosen, model = _chosen(fit, model, names), model or fit.best
    if names is None and len(chosen) > _MOST_TRACES:
        chosen = list(fit.summary(model).loc[chosen, "ess_bulk"].sort_values().index[:_MOST_TRACES])
    legend = [(f"chain {i + 1}", {"color": colour}) for i, colour in enumerate(COLOURS[:CHAINS])]
    bound = fit.bound.models[model]
    figure, panels = canvas(
        [label_in(fit.study.labels, bound, name) for name in chosen],
        "Draw",
        [_scale_title(fit, model, name) for name in chosen],
        legend=legend,
        share="",
        columns=3,
        height=0.9,
    )
    for axes, name in zip(panels, chosen, strict=False):
        chains = fit.models[model].estimated(name).reshape(CHAINS, -1).T
        shown = np.arange(0, len(chains), max(1, len(chains) // _TRACE_POINTS))
        axes.plot(shown, chains[shown], linewidth=0.4, alpha=0.75)
        axes.margins(x=0)
    figure.caption = (
        f"The chains of the model “{fit.study.labels.model(model)}”, thinned. Chains that have "
        "converged overlap and do not drift."
    )
    return figure


def _chosen(fit: Fit, model: str | None, names: Sequence[str] | None) -> list[str]:
    names = unknowns(fit, model) if names is None else list(names)
    require(fit.result(model).draws, names)
    if not names:
        raise InputError("Every value of this model is fixed, so there is no posterior to draw.")
    return names


def _is_calibrated(fit: Fit, model: str, coefficient: str) -> bool:
    bound = fit.bound.models[model]
    users = bound.rival.users(bound.coefficients[coefficient].parameter)
    return not set(users) <= set(fit.study.held_out)


def _scale_title(fit: Fit, model: str, name: str) -> str:
    """As in "Logit scale". A coefficient in its parameter's own unit names that."""
    bound = fit.bound.models[model]
    coefficient, scale = bound.coefficients[name], scale_of(bound, name)
    unit = fit.study.labels.parameter(coefficient.parameter).unit
    is_slope = any(level is None for _, level in coefficient.parts)
    in_unit = unit and scale == "natural" and not is_slope and coefficient.role != "correlation"
    return f"{scale.capitalize()} scale" + (f" ({unit})" if in_unit else "")


def _density_canvas(
    fit: Fit, cases: list[tuple[str, str]], legend: list[tuple[str, Look]]
) -> tuple[Figure, list[Axes]]:
    """A panel for each pair of a model and one of its coefficients."""
    titles = [label_in(fit.study.labels, fit.bound.models[model], name) for model, name in cases]
    columns = 3 if max(map(len, titles)) > 36 else None
    figure, panels = canvas(
        titles,
        [_scale_title(fit, *case) for case in cases],
        "Density",
        legend=legend,
        share="",
        columns=columns,
        height=1.05,
        row_labels=[""],
    )
    for axes in panels:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    return figure, panels


def _draw_densities(
    axes: Axes,
    samples: list[np.ndarray],
    series: list[Look],
    prior: Prior | None,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> None:
    low, high = np.quantile(samples[0], [0.002, 0.998])
    for sample in samples[1:]:
        ends = np.quantile(sample, [0.002, 0.998])
        low, high = min(low, ends[0]), max(high, ends[1])
    margin = 0.2 * (high - low) or 1.0
    lower, upper = (prior.lower, prior.upper) if prior else limits
    edges = np.linspace(max(lower, low - margin), min(upper, high + margin), 161)
    step, top = edges[1] - edges[0], 0.0
    for index, (sample, look) in enumerate(zip(samples, series, strict=False)):
        counts = np.histogram(sample, edges)[0] / len(sample) / step
        spread = np.subtract(*np.quantile(sample, [0.84, 0.16])) / 2
        density = _blurred(counts, max(spread * len(sample) ** -0.18 / step, 0.5))
        axes.plot(edges[1:] - step / 2, density, **look, linewidth=1.2)
        if not index and (prior or len(samples) == 1):
            shade(axes, edges[1:] - step / 2, 0, density, look["color"], 0.18)
        top = max(top, density.max())
    if prior:
        inside = np.exp(prior.log_density(edges[1:] - step / 2))
        first, last = inside[0] if edges[0] > lower else 0, inside[-1] if edges[-1] < upper else 0
        x = [edges[0], *(edges[1:] - step / 2), edges[-1]]
        axes.plot(x, [first, *inside, last], **_PRIOR, linewidth=1.1)
        top = np.clip(inside.max(), top, 2 * top)
    axes.set_ylim(0, 1.08 * top)


def _blurred(counts: np.ndarray, sd: float) -> np.ndarray:
    """Reflecting at the ends keeps the density up where a bound cuts it off.

    `scipy.ndimage` does the same, but takes as long to import as the figure to draw.
    """
    reach = round(4 * sd)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sd) ** 2)
    return np.convolve(np.pad(counts, reach, "symmetric"), kernel / kernel.sum(), "valid")
