"""Figures of plain frames, whichever analysis they come from."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy
from scipy import special

from blicket.data.spelling import key, spell
from blicket.errors import InputError, listing
from blicket.model.families import Family
from blicket.model.families.categorical import Choice
from blicket.report.columns import (
    UNLABELLED,
    Columns,
    axis_name,
    group_means,
    joined,
    panels_across,
    ranges_of,
    require,
    trial_counts,
)
from blicket.report.style import (
    COLOURS,
    DASHES,
    INK,
    Figure,
    Look,
    canvas,
    looks,
    reference,
    shade,
    shortened,
    styled,
    whiskers,
    whole_scale,
)
from blicket.results.wording import number, sentences
from blicket.study.labels import Labels
from blicket.tasks.kind import BINARY

_MOST_BANDS = 4
_MOST_LABELLED = 60
_SHORT_NAME = 16  # Letters. Three panels with such names fit side by side.
_YES_OR_NO = Choice((BINARY,))
DOT: Look = {"linestyle": "", "markeredgecolor": "white", "markeredgewidth": 0.4, "markersize": 4.6}


@styled()
def participant_means(
    trials: pd.DataFrame,
    outcome: str,
    participant: str,
    by: Columns = (),
    level: float | None = 0.5,
    *,
    colour: Columns = (),
    panel: Columns = (),
    weight: str | None = None,
    label: str = "Proportion correct",
    labels: Labels = UNLABELLED,
    family: Family = _YES_OR_NO,
) -> Figure:
    """A dot for each participant's mean, and their mean with its 95% t interval, against chance.

    Args:
        trials: A table with a row for each trial.
        outcome, participant: Its columns of responses and of ids.
        by, colour, panel: The columns that run along the x axis, set the colour and make the
            panels.
        level: Where to draw the line of chance, if anywhere.
        weight: A column with the number of trials in each row.
        label: The title of the y axis.
        labels: A study's labels for columns and their levels.
        family: A task's family, if the responses are not 0 and 1.
    """
    require(trials, outcome, participant, by, colour, panel)
    counts = trial_counts(trials, outcome, weight)
    cells = pd.DataFrame({"sum": trials[outcome] * counts, "count": counts})
    cells = cells.assign(panel=joined(trials, panel, labels), colour=joined(trials, colour, labels))
    cells = cells.assign(x=joined(trials, by, labels, bare=True), who=trials[participant])
    sums = cells.groupby(["panel", "colour", "x", "who"], observed=True).sum()
    means = (sums["sum"] / sums["count"]).dropna().rename("mean").reset_index()
    series = _series(means["colour"])
    titles = means["panel"].cat.categories
    places = max(own.nunique() for _, own in means.groupby("panel", observed=True)["x"])
    figure, panels = canvas(
        titles,
        axis_name(by, labels),
        label,
        legend=_legend(series, linestyle=""),
        share="y",
        columns=min(panels_across(trials, panel) or 4, max(1, 14 // places)),
        wide=places > 5,
    )
    rng, step = np.random.default_rng(0), 0.8 / len(series)
    for title, axes in zip(titles, panels, strict=False):
        own = means[means["panel"] == title]
        names = own["x"].cat.remove_unused_categories()
        for name, rows in own.assign(x=names.cat.codes).groupby("colour", observed=True):
            look = series[name]
            x = rows["x"] + step * _place(name, series)
            spread = 0.015 if family.predicts_proportions else 0
            jitter = rng.uniform(-1, 1, (2, len(x))) * [[0.3 * step], [spread]]
            faint: Look = {
                "alpha": np.clip(2.2 / np.sqrt(len(x) / x.nunique()), 0.05, 0.4),
                "mew": 0,
            }
            axes.plot(x + jitter[0], rows["mean"] + jitter[1], "o", c=look["color"], ms=3, **faint)
            cell = rows["mean"].groupby(x).agg(["mean", "sem", "count"])
            margin = special.stdtrit(cell["count"] - 1, 0.975) * cell["sem"]
            whiskers(axes, cell.index, cell["mean"] - margin, cell["mean"] + margin, color=INK)
            bold: Look = {"markeredgecolor": INK, "markersize": 5.5}
            axes.plot(cell["mean"], **look | DOT | bold)
        name_places(axes, names.cat.categories)
        reference(axes, level)
        whole_scale(axes, family.bounds)
    figure.caption = sentences(
        "Small dots are participants' means, jittered, and large ones the mean of those with its "
        "95% confidence interval.",
        _chance(level),
    )
    return figure


@styled()
def curves(
    table: pd.DataFrame,
    x: str,
    y: str = "probability",
    low: str = "ci_low",
    high: str = "ci_high",
    *,
    colour: Columns = (),
    panel: Columns = (),
    level: float | None = 0.5,
    trials: pd.DataFrame | None = None,
    outcome: str = "correct",
    weight: str | None = None,
    label: str = "Probability",
    x_label: str | None = None,
    labels: Labels = UNLABELLED,
    family: Family = _YES_OR_NO,
    plain_colour: Any = COLOURS[0],
) -> Figure:
    """Probabilities with their intervals, such as a mixed model's curve for each item.

    Args:
        table: A table with a row for each point of each curve.
        x, y, low, high: Its columns for the two axes and for the ends of the interval.
        trials: Trials with the same columns. Dots then show the observed proportions in a few bins
            of `x`, with 95% intervals. Another `family` makes those means.
        outcome: Their column of responses.
        x_label: The title of the x axis.
        plain_colour: The colour of the curves when no column sets it.
        colour, panel, level, weight, label, labels, family: As in `participant_means`.
    """
    require(table, x, y, low, high, colour, panel)
    colours, places = joined(table, colour, labels), joined(table, panel, labels)
    series = _series(colours, plain_colour)
    dashes = dict(zip(series, cycle(DASHES), strict=False))
    with_intervals = len(series) <= _MOST_BANDS
    dots: Look = {"marker": ""} if trials is None else {}
    figure, panels = canvas(
        places.cat.categories,
        x_label or labels.column(x).title,
        label,
        legend=[(n, own | {"linestyle": dashes[n]}) for n, own in _legend(series, **dots)],
        columns=panels_across(table, panel),
    )
    shown = dict(zip(places.cat.categories, panels, strict=False))
    drawn: dict[str, list[np.ndarray]] = {title: [] for title in shown}
    hidden = 0
    for (title, name), own in table.groupby([places.array, colours.array], observed=True):
        if title in shown:
            own = own.sort_values(x)
            band = (own[low], own[high]) if with_intervals else None
            line = draw_curve(
                shown[title], own[x], own[y], band, series[name]["color"], dashes[name]
            )
            hidden += _move_clear(line, drawn[title], np.ptp(table[y]))
    marks = "Lines are the model's predictions"
    if trials is not None:
        require(trials, x, outcome, colour, panel)
        ranges = ranges_of(trials[x], len(panels))
        keys = joined(trials, panel, labels), joined(trials, colour, labels), ranges
        means = group_means(trials[x], trials[outcome], trial_counts(trials, outcome, weight), keys)
        step = 0.025 * np.ptp(table[x]) if with_intervals else 0
        for (title, name), own in means.groupby(level=[0, 1]):
            if title in shown and name in series:
                at, look = own["x"].to_numpy() + step * _place(name, series), series[name]
                if with_intervals:
                    ends = family.interval(own["y"], own["y²"], own["count"])
                    whiskers(shown[title], at, *ends, **look, alpha=0.6, linewidth=0.7)
                shown[title].plot(at, own["y"].to_numpy(), **look | DOT)
        marks += (
            f" and dots the observed {'proportions' if family.predicts_proportions else 'means'}"
        )
        if len(np.unique(ranges)) < trials[x].nunique():
            marks += f" in {len(np.unique(ranges))} ranges of {labels.column(x).label}"
    for axes in panels:
        reference(axes, level)
    whole_scale(panels[0], family.bounds)
    marks += ", with 95% intervals." if with_intervals else "."
    aside = "Lines that coincide are drawn side by side." if hidden else ""
    figure.caption = sentences(marks, aside, _chance(level))
    return figure


def _move_clear(line: Line2D, earlier: list[np.ndarray], spread: float) -> int:
    """Lift a line by its own width for each of the `earlier` that it would hide. Say how many."""
    y = np.asarray(line.get_ydata())
    below = sum(len(own) == len(y) and abs(own - y).max() <= 0.01 * spread for own in earlier)
    earlier.append(y)
    if below:
        lift = below * line.get_linewidth() / 72
        line.set_transform(offset_copy(line.get_transform(), line.get_figure(root=True), y=lift))
    return int(below)


def draw_curve(
    axes: Axes, x: Any, y: Any, band: tuple[Any, Any] | None, colour: Any, dashes: Any = "-"
) -> Line2D:
    if band is not None:
        shade(axes, x, *band, colour)
    width = 1.4 if band else 1.1
    return axes.plot(np.asarray(x), np.asarray(y), color=colour, linestyle=dashes, lw=width)[0]


@styled()
def intervals(
    table: pd.DataFrame,
    rows: Columns,
    estimate: str = "mean",
    low: str = "low",
    high: str = "high",
    *,
    colour: Columns = (),
    panel: Columns = (),
    level: float | None = None,
    label: str = "Estimate",
    labels: Labels = UNLABELLED,
    bounds: tuple[float, float] | None = None,
    series: Mapping[str, Look] | None = None,
    rows_label: str | None = None,
    named: bool = True,
) -> Figure:
    """A dot and an interval for each row, in the table's order. Many rows go without names.

    `series` has a look for each value of `colour`. With `bounds`, all panels have one x axis.
    """
    require(table, rows, estimate, low, high, colour, panel)
    row = joined(table, rows, labels, bare=isinstance(rows, str)).astype(str)
    table = table.assign(**{"<row>": row, "<colour>": joined(table, colour, labels)})
    places, series = joined(table, panel, labels), series or _series(table["<colour>"])
    parts = dict(list(table.groupby(places.array, observed=True)))
    orders = [pd.Index(own["<row>"].unique()) for own in parts.values()]
    alike = all(set(order) == set(orders[0]) for order in orders)
    longest = max(map(len, orders))
    named = named and longest <= _MOST_LABELLED
    width = 60 if len(parts) == 1 else 24
    names = [shortened(name, width) for name in table["<row>"].unique()] if named else [""]
    unaligned_columns = 3 if max(map(len, names)) <= _SHORT_NAME else 2
    figure, panels = canvas(
        list(parts),
        label,
        "" if named else rows_label or axis_name(rows, labels),
        legend=_legend(series),
        share=("y" if alike else "") + ("x" if bounds else ""),
        columns=(panels_across(table, panel) or 3) if alike else unaligned_columns,
        height=0.15 + longest * (0.1 + 0.045 * len(series)) if named else 2.6,
        row_labels=names,
    )
    for axes, own, order in zip(panels, parts.values(), orders, strict=False):
        order = orders[0] if alike else order
        for name, part in own.groupby("<colour>", observed=True):
            at = order.get_indexer(part["<row>"]) + 0.7 / len(series) * _place(name, series)
            thin: Look = {} if named else {"linewidth": 0.4, "color": "#c4c4c4", "zorder": 1}
            whiskers(axes, at, part[low], part[high], "x", **series[name] | thin)
            small: Look = {} if named else {"markersize": 2, "markeredgewidth": 0}
            axes.plot(part[estimate].to_numpy(), at, **DOT | series[name] | small)
        names = [shortened(name, width) for name in order] if named else []
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(order) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        reference(axes, level, "x")
        if bounds:
            whole_scale(axes, bounds, "x")
    figure.caption = sentences("Bars are 95% intervals.", _chance(level))
    return figure


@styled()
def item_effects(
    effects: pd.DataFrame,
    rating: str | Mapping[Any, float] | pd.Series,
    estimate: str = "mean",
    low: str | None = "low",
    high: str | None = "high",
    *,
    item: str = "level",
    panel: Columns = (),
    rating_label: str | None = None,
    label: str = "Item effect",
) -> Figure:
    """Each item's effect against a rating, with the least-squares line and Pearson's r.

    Args:
        effects: A table with a row for each item, such as rows of `fit.effects()`.
        rating: One of its columns, or a mapping from items to numbers.
        estimate, low, high: Its columns for the effect and its interval. With `low=None`, no
            intervals.
        item, panel: The columns that name the items and make the panels.
        rating_label, label: The titles of the x and y axes.
    """
    ends = [low, high] if low and high else []
    require(effects, item, estimate, ends, panel, [rating] if isinstance(rating, str) else [])
    if isinstance(rating, str):
        ratings, rating_label = effects[rating], rating_label or rating
    else:
        known = {key(spell(name)): value for name, value in rating.items()}
        ratings = effects[item].astype(object).map(lambda name: known.get(key(spell(name))))
    if ratings.isna().any():
        raise InputError(
            f"There is no rating for {listing(effects[item][ratings.isna()].unique())}."
        )
    places = joined(effects, panel)
    if effects.groupby([places.array, effects[item].array], observed=True).size().max() > 1:
        raise InputError("An item has several rows. Keep one term, or give panel='term'.")
    parts = dict(list(effects.assign(**{"<x>": ratings}).groupby(places.array, observed=True)))
    figure, panels = canvas(list(parts), rating_label or "Rating", label, share="x", columns=2)
    for axes, own in zip(panels, parts.values(), strict=False):
        x, y = own["<x>"].to_numpy(float), own[estimate].to_numpy(float)
        if ends:
            whiskers(axes, x, own[low], own[high], color=COLOURS[0], alpha=0.35)
        axes.plot(x, y, color=COLOURS[0], marker="o", **DOT)
        axes.margins(0.12)
        if len(x) > 2 and np.ptp(x) and np.ptp(y):
            span, r = np.array([x.min(), x.max()]), np.corrcoef(x, y)[0, 1]
            axes.plot(span, np.polyval(np.polyfit(x, y, 1), span), color=INK, lw=0.9, zorder=1)
            corner = (0.98, "right") if r < 0 else (0.03, "left")
            text = f"r = {number(round(r, 2))}"
            axes.text(corner[0], 0.95, text, ha=corner[1], transform=axes.transAxes)
        _name_points(axes, x, y, own[item])
    return figure


def _name_points(axes: Axes, x: np.ndarray, y: np.ndarray, names: pd.Series) -> None:
    """Name each point on a side where there is room, if there is one."""
    axes.autoscale_view()
    points = axes.transData.transform(np.column_stack([x, y])) * 72 / axes.figure.dpi
    taken = [(px - 2, py, px + 2) for px, py in points]
    for at, (px, py), name in zip(zip(x, y, strict=True), points, names, strict=True):
        text = shortened(name, 16)
        size = 3.8 * len(text)
        for dx, dy in ((4, 0), (-4 - size, 0), (3, 7), (3, -7), (-3 - size, 7), (-3 - size, -7)):
            left, middle = px + dx, py + dy
            if all(left > b or left + size < a or abs(middle - m) > 6.5 for a, m, b in taken):
                taken.append((left, middle, left + size))
                anchor, align = (dx + size, "right") if dx < 0 else (dx, "left")
                side: Look = {"xytext": (anchor, dy), "ha": align}
                axes.annotate(text, at, textcoords="offset points", va="center", size=7, **side)
                break


def name_places(axes: Axes, names: Sequence[str]) -> None:
    """Categories along x. Where they cannot all be read, only every few are named."""
    letters = int(axes.bbox.width / axes.figure.dpi * 15)
    every = -(-len(names) * min(7, 1 + max(map(len, names))) // letters)
    width = max(6, letters * every // len(names))
    axes.set_xticks(
        range(0, len(names), every), [shortened(name, width) for name in names[::every]]
    )
    axes.set_xlim(-0.6, len(names) - 0.4)


def _series(names: pd.Series, plain_colour: Any = COLOURS[0]) -> dict[str, Look]:
    """A look for each name. One series alone takes the plain colour."""
    series = dict(zip(names.cat.categories, looks(len(names.cat.categories)), strict=True))
    return (
        {n: own | {"color": plain_colour} for n, own in series.items()}
        if len(series) == 1
        else series
    )


def _place(name: str, series: Mapping[str, Look]) -> float:
    """How many steps a series is moved aside, so that none hides another."""
    return list(series).index(name) - (len(series) - 1) / 2


def _legend(series: Mapping[str, Look], **look: Any) -> list[tuple[str, Look]]:
    return [(name, own | look) for name, own in series.items() if name]


def _chance(level: float | None) -> str:
    return "" if level is None else f"The grey dashed line is chance ({level:.2g})."
