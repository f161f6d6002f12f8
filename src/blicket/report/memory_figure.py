"""What a learner has kept. The figure names no history, since one may be a participant's."""

from typing import Any

import numpy as np
import pandas as pd

from blicket.equations.memory import update_of
from blicket.errors import InputError
from blicket.report import charts
from blicket.report.columns import joined
from blicket.report.style import Figure, canvas, shortened, styled
from blicket.results.fit import Fit
from blicket.results.wording import task_labels
from blicket.study.labels import Labels, capitalised

_MOST_TICKS = 24


def memories(fit: Fit, model: str) -> list[str]:
    """The names that `memory` can draw for a model."""
    rival = fit.bound.models[model].rival
    learns = not rival.classes and any(task.kind.learning for task in rival.tasks.values())
    return [
        own for own in rival.theory.memory if learns and update_of(own) in rival.theory.equations
    ]


@styled()
def memory(fit: Fit, name: str, rows: Any = None, model: str | None = None) -> Figure:
    """A heat map of a memory of `fit`. `name`, `rows` and `model` are as in `Fit.memory`.

    It shows the posterior mean: by default at the end of the first history or, if the memory has
    fewer than two dimensions, at every trial of that history.
    """
    model = fit.model_name(model)
    tasks = fit.bound.models[model].rival.tasks
    task = next((own for own in reversed(tasks) if tasks[own].kind.learning), fit.task_name(None))
    if (histories := fit.bound.observations[task].histories) is None:
        raise InputError("Only a task with a `sequence` has a memory.")
    sequence, order = histories.sequence, histories.order
    first = histories.rows[histories.rows[sequence] == histories.rows[sequence].iloc[0]]
    asked = {sequence: first[sequence].iloc[0]} if rows is None else rows
    table = fit.memory(name, asked, task=task, model=model)
    dimensions = list(table.columns.drop([sequence, order, "mean", "low", "high"]))
    when = "at the end of the first history" if rows is None else "after the chosen trials"
    if len(dimensions) < 2 and rows is None:
        table = fit.memory(name, asked | {order: first[order]}, task=task, model=model)
        when = "after each trial of the first history"
    table[sequence] = [f"history {number + 1}" for number in pd.factorize(table[sequence])[0]]
    *others, y, x = [order, *dimensions] if len(dimensions) > 1 else [*(dimensions or [""]), order]
    panel = [column for column in [sequence, *others] if table[column].nunique() > 1]
    labels = task_labels(fit.bound, task)
    label = labels.parameter(name).label
    figure = _heat_map(table.assign(**{"": ""}), x, y, panel, labels, capitalised(label))
    figure.caption = f"The posterior mean of {label} in the model “{labels.model(model)}”, {when}."
    return figure


def _heat_map(
    table: pd.DataFrame, x: str, y: str, panel: list[str], labels: Labels, title: str
) -> Figure:
    parts = dict(list(table.groupby(joined(table, panel, labels).array, observed=True)))
    levels = {column: table[column].unique() for column in (x, y)}
    names = {c: [shortened(labels.column(c).level(v), 14) for v in levels[c]] for c in levels}
    figure, panels = canvas(
        list(parts), labels.column(x).title, labels.column(y).title, row_labels=names[y], height=3
    )
    scale = {"vmin": table["mean"].min(), "vmax": table["mean"].max()}
    for axes, own in zip(panels, parts.values(), strict=False):
        cells = own.pivot(index=y, columns=x, values="mean").reindex(
            index=levels[y], columns=levels[x]
        )
        image = axes.imshow(cells.to_numpy(), cmap="Greys", aspect="auto", **scale)
        charts.name_places(axes, names[x])
        named = np.arange(0, len(names[y]), -(-len(names[y]) // _MOST_TICKS))
        axes.set_yticks(named, np.array(names[y])[named], size=7)
    figure.colorbar(image, ax=panels, label=title, fraction=0.2, pad=0.03)
    return figure
