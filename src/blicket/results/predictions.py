"""Predictions with intervals, for single rows and averaged over bins of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from blicket.inference.summary import LEVEL
from blicket.model.bound_model import BoundModel
from blicket.model.families import COUNT, RESPONSE
from blicket.model.rows import distinct, first_of_each
from blicket.settings import generator

_MOST_DRAWS = 2000
LEAST_DRAWS = 400  # For a learner, whose histories each draw runs, and for very many options.
_MOST_VALUES = 10_000_000
_REPLICATES = 100
_LARGE_TASK = 800  # With more distinct outcomes, half as many draws save seconds.


def thinned(
    draws: pd.DataFrame, model: BoundModel, *tasks: str, most: int = _MOST_DRAWS
) -> pd.DataFrame:
    """Enough draws for the tasks' predictions, or one if nothing in them is uncertain.

    Each comes from its own patch of the posterior, so that their mean is closer to that of all the
    draws than a random sample's would be.
    """
    bearing = set(model.observations if model.rival.classes else tasks)  # All tell of the class.
    used = [name for name in model.predictors if not bearing.isdisjoint(model.rival.users(name))]
    values = draws[[n for n in model.priors if model.coefficients[n].parameter in used]].to_numpy(
        float
    )
    values = values[:, (values != values[0]).any(0)]
    if not values.size and not any(model.predictors[name].groups for name in used):
        return draws.iloc[:1]
    count = min(most, _affordable(model, tasks))
    if len(draws) <= count:
        return draws
    from scipy.spatial import KDTree

    order = np.arange(len(draws))
    if values.size:  # A k-d tree lists its points with neighbours side by side.
        order = KDTree(np.nan_to_num(values / values.std(0)), leafsize=1).indices
    places = (np.arange(count) + generator(0, "thinning").random(count)) * len(draws) / count
    return draws.iloc[order[places.astype(int)]]


def _affordable(model: BoundModel, tasks: Sequence[str]) -> int:
    """How many draws these tasks can be run for in a few seconds."""
    if any(model.rival.tasks[task].kind.learning for task in tasks):
        return LEAST_DRAWS
    outcomes = {task: len(model.observations[task].outcomes) for task in tasks}
    usual = _MOST_DRAWS // 2 if sum(outcomes.values()) > _LARGE_TASK else _MOST_DRAWS
    return min(usual, _for_options(model, outcomes))


def _for_options(model: BoundModel, rows: Mapping[str, int]) -> int:
    """The most draws for so many distinct rows of each task, where each has several options."""
    options = {task: model.family(task).size for task in rows}
    values = sum(rows[task] * size for task, size in options.items() if size > 2)
    return max(LEAST_DRAWS, _MOST_VALUES // max(values, 1))


def interval(values: np.ndarray) -> dict[str, np.ndarray]:
    """The mean and central interval over draws, which lie along the last axis but one."""
    ordered = np.sort(np.ascontiguousarray(np.swapaxes(values, -1, -2)))
    tail = round((1 - LEVEL) / 2 * (ordered.shape[-1] - 1))
    # A view would keep every draw in memory.
    low, high = ordered.take(tail, -1), ordered.take(-1 - tail, -1)
    return {"mean": ordered.mean(-1), "low": low, "high": high}


class Lines:
    """The lines of a table of predictions: each row, once for each option that its family lists."""

    def __init__(self, model: BoundModel, task: str, rows: pd.DataFrame) -> None:
        observed = model.observations[task]
        first, position = distinct(rows, [c for c in model.rival.columns(task) if c in rows])
        options = model.family(task).listed(rows)
        self._width = options.shape[1]
        self.row, self._option = np.nonzero(pd.notna(options))
        listed = pd.Categorical(options[self.row, self._option], observed.family.labels)
        self.table = rows.iloc[self.row].assign(option=listed)
        self._model, self._task, self._cell = model, task, position[self.row]
        self.cells = observed.shifted(rows.iloc[first])

    def evaluate(
        self,
        draws: pd.DataFrame,
        seed: int,
        groups: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        *,
        each: bool = True,
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The table, with `each` line's prediction; and each group's weighted mean (draw, group).

        `groups` numbers the table's lines, with -1 for those in no group.
        """
        width = self._width
        groups = np.full(len(self.row), -1) if groups is None else groups
        inside = groups >= 0
        group = groups[inside]
        weight = np.ones(len(group)) if weights is None else weights[inside]
        places = group, (self._cell * width + self._option)[inside]
        shape = groups.max() + 1, len(self.cells) * width
        shares = sparse.csc_array((weight / np.bincount(group, weight)[group], places), shape)
        means, parts = np.zeros((shape[0], len(draws))), []
        for cells, expected in self._model.expected(self._task, self.cells, draws, seed):
            by_line = np.ascontiguousarray(expected.transpose(2, 0, 1)).reshape(-1, len(draws))
            means += shares[:, cells.start * width : cells.stop * width] @ by_line
            parts.append(interval(by_line.T) if each else {})
        at = self._cell * width + self._option
        figures = {key: np.concatenate([part[key] for part in parts])[at] for key in parts[0]}
        return self.table.assign(**figures), means.T


def predict(
    model: BoundModel, task: str, rows: pd.DataFrame, draws: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """The rows, once for each option, with its probability; or once, with the mean response."""
    lines = Lines(model, task, rows)
    most = _for_options(model, {task: len(lines.cells)})
    return lines.evaluate(thinned(draws, model, task, most=most), seed)[0]


def against_trials(
    model: BoundModel, task: str, by: Sequence[str], draws: pd.DataFrame, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Predictions beside what was observed: for the task's rows, and in bins."""
    observed = model.observations[task]
    responses, counts = observed.responses, observed.responses[COUNT]
    totals = counts.groupby(level=0).sum()
    lines = Lines(model, task, observed.trials.frame.loc[totals.index])
    table, trials = lines.table, totals.to_numpy()[lines.row]
    label, values = observed.family.observed(responses)
    powers = pd.DataFrame({"option": label, 1: counts * values, 2: counts * values**2})
    sums = powers.set_index("option", append=True).reindex(
        pd.MultiIndex.from_arrays([table.index, table["option"]]), fill_value=0
    )
    groups = numbered(with_age_group(table), [*by, "option"])
    table, means = lines.evaluate(thinned(draws, model, task), seed, groups, trials)
    table = table.assign(observed=sums[1].to_numpy() / trials, trials=trials)

    bins, predicted = binned(with_age_group(table), by), interval(means)
    squares = np.bincount(groups[groups >= 0], sums[2].to_numpy()[groups >= 0]) / bins["trials"]
    low, high = observed.family.interval(bins["observed"], squares, bins["trials"])
    bins = bins.assign(observed_low=low, observed_high=high)
    return table, bins.assign(predicted_low=predicted["low"], predicted_high=predicted["high"])


def histogram(model: BoundModel, task: str, draws: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The share of responses in each bar, observed and in data sets that the model simulates."""
    observed = model.observations[task]

    def shares(responses: pd.DataFrame) -> pd.Series:
        bars = observed.family.histogram(observed.responses[RESPONSE], responses[RESPONSE])
        return responses[COUNT].groupby(bars, observed=False).sum() / responses[COUNT].sum()

    few = thinned(draws, model, task, most=_REPLICATES)
    few = few.iloc[np.arange(_REPLICATES) % len(few)]
    simulated = interval(np.array([shares(own) for own in model.respond(task, few, seed)]))
    found = shares(observed.responses).rename("observed").rename_axis("response").reset_index()
    if isinstance(bars := found["response"].cat.categories, pd.IntervalIndex):
        found = found.drop(columns="response").assign(above=bars.left, up_to=bars.right)
        found = found[["above", "up_to", "observed"]]
    return found.assign(
        predicted=simulated["mean"],
        predicted_low=simulated["low"],
        predicted_high=simulated["high"],
    )


def binned(predictions: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Observed and predicted proportions or means in each bin."""
    keys = [*by, "option"]
    groups = numbered(predictions, keys)
    inside = np.flatnonzero(groups >= 0)
    groups, trials = groups[inside], predictions["trials"].to_numpy()[inside]
    totals = np.bincount(groups, trials).astype(trials.dtype)
    observed, predicted = (
        np.bincount(groups, trials * predictions[column].to_numpy()[inside]) / totals
        for column in ("observed", "mean")
    )
    bins = predictions[keys].iloc[inside[first_of_each(groups)]].reset_index(drop=True)
    return bins.assign(observed=observed, trials=totals, predicted=predicted)


def numbered(table: pd.DataFrame, by: list[str]) -> np.ndarray:
    """The position of each row's group among the groups in order, or -1 if a value is missing."""
    known = np.all([table[column].notna() for column in by], axis=0)
    groups = np.full(len(table), -1)
    groups[known] = pd.factorize(distinct(table, by)[1][known], sort=True)[0]
    return groups


def with_age_group(rows: pd.DataFrame) -> pd.DataFrame:
    """With age in whole years, unless the data have their own column of that name."""
    if "age" not in rows or "age_group" in rows or rows["age"].dtype == "category":
        return rows
    return rows.assign(age_group=np.floor(rows["age"] + 1e-9).astype("Int64"))


def correlation(bins: pd.DataFrame) -> float:
    """Pearson's r, or NaN where either side does not vary."""
    if len(bins) < 2 or min(np.ptp(bins["observed"]), np.ptp(bins["predicted"])) < 1e-12:
        return np.nan
    return float(bins["observed"].corr(bins["predicted"]))


def rmse(bins: pd.DataFrame) -> float:
    return float(np.sqrt(((bins["observed"] - bins["predicted"]) ** 2).mean()))
