"""Posterior predictive checks: whether a model's simulated data look like the real ones.

Each *check* is one figure of the data, such as the share of one response among the oldest
children. Its distance from the simulated figures, in their SDs, is compared with the greatest such
distance in each simulated data set. That allows for the number of checks, however they overlap
(Westfall and Young's max-T method).
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from blicket.arrays import chunks
from blicket.model.binding import BoundStudy
from blicket.model.bound_model import BoundModel
from blicket.model.families import COUNT, RESPONSE
from blicket.model.families.family import MEAN
from blicket.model.observations import Observations
from blicket.model.rows import distinct
from blicket.results.conditions import bin_columns, continuous
from blicket.results.predictions import interval, thinned, with_age_group
from blicket.results.wording import OPTION, decimals_for, number, task_labels, to_precision
from blicket.study.labels import Heading, Labels

SIGNIFICANCE = 0.025  # Of all of a model's checks together.
SHARE = "share"  # The `option` of a check on how many responses fall in a range.

_MOST_SIMULATED, _LEAST_SIMULATED = 199, 39  # Data sets. The least is enough for SIGNIFICANCE.
_VALUES_IN_ALL, _VALUES_AT_ONCE = 10_000_000, 2_000_000
_RANGES = 3  # Of a continuous column.


class _Checks(NamedTuple):
    """`lines` has `where`, `option`, `trials`, and `step`: how far one response moves a figure."""

    lines: pd.DataFrame
    figures: Callable[[pd.DataFrame], np.ndarray]  # From responses, one for each line.


def table(bound: BoundStudy, name: str, draws: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row for each check of the named model, in every task."""
    model = bound.models[name]
    sizes = {task: len(o.rows) * model.family(task).size for task, o in model.observations.items()}
    count = int(np.clip(_VALUES_IN_ALL / sum(sizes.values()), _LEAST_SIMULATED, _MOST_SIMULATED))
    few = thinned(draws, model, *sizes, most=count)
    few = few.iloc[np.arange(count) % len(few)]
    lines, columns = [], []
    for task, observed in model.observations.items():
        checks = [_means(observed, bin_columns(bound, task), task_labels(bound, task))]
        if not observed.family.predicts_proportions:
            checks.append(_shares(observed))
        data_sets = _real_and_simulated(model, task, few, seed, sizes[task])
        columns.append([np.hstack([own.figures(data) for own in checks]) for data in data_sets])
        lines += [own.lines.assign(task=task) for own in checks]
    return _judged(pd.concat(lines, ignore_index=True), np.hstack(columns))


def _real_and_simulated(
    model: BoundModel, task: str, draws: pd.DataFrame, seed: int, size: int
) -> Iterator[pd.DataFrame]:
    """The real responses, and then simulated ones for each draw."""
    yield model.observations[task].responses
    for few in chunks(len(draws), size, _VALUES_AT_ONCE):
        yield from model.respond(task, draws.iloc[few], seed + few.start)


def _judged(lines: pd.DataFrame, figures: np.ndarray) -> pd.DataFrame:
    """`figures` is (data set, check), with the real data first."""
    # Without `step`, a single rare response would lie many SDs out.
    distances = abs(figures - figures.mean(0)) / np.hypot(figures.std(0), lines["step"].to_numpy())
    greatest = np.sort(distances[1:].max(1))
    p_value = 1 - np.searchsorted(greatest, distances[0]) / len(figures)
    simulated = interval(figures[1:])
    judged = lines.assign(
        observed=figures[0],
        predicted=simulated["mean"],
        predicted_low=simulated["low"],
        predicted_high=simulated["high"],
        p_value=p_value,
        misses=p_value < SIGNIFICANCE + 1e-9,
    )
    gap = abs(judged["observed"] - judged["predicted"]) / (lines["step"] * lines["trials"])
    # Some options are never on offer, and two groups may hold the same trials.
    wanted = figures.any(0) & ~pd.Index([own.tobytes() for own in figures.T]).duplicated()
    judged = judged.assign(gap=gap)[wanted]
    worst_first = judged.sort_values(["misses", "gap"], ascending=False, kind="stable")
    return worst_first[["task", *judged.columns.drop(["task", "step", "gap"])]].reset_index(
        drop=True
    )


def _means(observed: Observations, bins: Sequence[str], labels: Labels) -> _Checks:
    """Each option's share, or the mean response, in each group of trials."""
    family, rows = observed.family, observed.rows
    names, members = _groups(observed, bins, labels)
    trials, width = members @ rows[COUNT].to_numpy(), len(family.labels)
    listed = np.array([label in family.listed(rows.iloc[:1]) for label in family.labels])

    def figures(responses: pd.DataFrame) -> np.ndarray:
        option, values = family.observed(responses)
        place = rows.index.get_indexer(responses.index) * width
        place += option.codes if family.predicts_proportions else 0
        sums = np.bincount(place, responses[COUNT].to_numpy() * values, len(rows) * width)
        return (members @ sums.reshape(-1, width)[:, listed] / trials[:, None]).ravel()

    size = 1.0 if family.predicts_proportions else family.observed(observed.responses)[1].std()
    groups = pd.DataFrame({"where": names, "trials": trials, "step": (size or 1.0) / trials})
    lines = groups.merge(pd.DataFrame({OPTION: np.array(family.labels)[listed]}), how="cross")
    return _Checks(lines[["where", OPTION, "trials", "step"]], figures)


def _groups(
    observed: Observations, bins: Sequence[str], labels: Labels
) -> tuple[list[str], sparse.csr_array]:
    """The name and the rows (group, row) of each group of trials.

    The groups are all trials, each level of each column, the bins, and thirds of a continuous
    column.
    """
    rows = with_age_group(observed.rows)
    bins = [column for column in bins if rows[column].nunique() > 1]
    names, codes = ["all trials"], [np.zeros(len(rows), dtype=int)]
    for columns in dict.fromkeys([*((column,) for column in bins), tuple(bins)] if bins else []):
        first, position = distinct(rows, columns)
        codes.append(len(names) + position)
        headings = [labels.column(column) for column in columns]
        for cell in rows[list(columns)].iloc[first].to_numpy(object):
            names.append(", ".join(map(_condition, headings, cell)))
    along = observed.histories.order if observed.histories else continuous(observed)
    if along and rows[along].nunique() > _RANGES:
        third = pd.factorize(pd.qcut(rows[along], _RANGES, duplicates="drop"), sort=True)[0]
        codes.append(len(names) + third)
        ends = rows[along].groupby(third).agg(["min", "max"]).to_numpy()
        width = np.ptp(ends)
        spans = (f"{to_precision(low, width)} to {to_precision(high, width)}" for low, high in ends)
        names += map(labels.column(along).amount, spans)
    places = np.concatenate(codes), np.tile(np.arange(len(rows)), len(codes))
    return names, sparse.csr_array((np.ones(len(places[0]), dtype=int), places))


def _condition(heading: Heading, value: object) -> str:
    """As in "age 4 years", "same speaker" or "item = duck"."""
    text = heading.case(value)
    return text if f" {heading.label} " in f" {text} " else f"{heading.label} = {text}"


def _shares(observed: Observations) -> _Checks:
    """The share of responses at each rating or in each range, ends of the scale included."""
    family, given = observed.family, observed.responses[RESPONSE]
    bars, trials = family.histogram(given, given).categories, observed.responses[COUNT].sum()

    def figures(responses: pd.DataFrame) -> np.ndarray:
        codes = family.histogram(given, responses[RESPONSE]).codes
        return np.bincount(codes, responses[COUNT], len(bars)) / trials

    names = [f"responses {name}" for name in _bar_names(bars, family.bounds)]
    lines = pd.DataFrame({"where": names, OPTION: SHARE, "trials": trials, "step": 1 / trials})
    return _Checks(lines, figures)


def _bar_names(bars: pd.Index, bounds: tuple[float, float]) -> list[str]:
    if not isinstance(bars, pd.IntervalIndex):
        return [f"of {rating}" for rating in bars]
    edges = [number(edge, decimals_for(np.ptp(bars.left[1:]))) for edge in bars.left[1:]]
    below, above = ("of", "of") if np.isfinite(bounds).all() else ("below", "above")
    inside = [f"from {low} to {high}" for low, high in pairwise(edges)]
    return [f"{below} {edges[0]}", *inside, f"{above} {edges[-1]}"]


def describe(checks: pd.DataFrame, model: str) -> str:
    """Whether the model fits, in one sentence."""
    if checks.empty:
        return ""
    if checks["misses"].any():
        return f"Posterior predictive checks show that {model} does not fit all of the data."
    return f"Posterior predictive checks find no place where {model} misses the data."


def cautions(checks: pd.DataFrame, model: str, bound: BoundStudy) -> list[str]:
    """Where the model misses most, if it misses anywhere."""
    if checks.empty or not len(misses := checks[checks["misses"]]):
        return []
    # Of the options in the worst place, the one that the model expects too seldom.
    there = misses.merge(misses[["task", "where"]].head(1))
    worst = there.loc[(there["observed"] - there["predicted"]).idxmax()]
    if worst[OPTION] == MEAN:
        gap = abs(worst.observed - worst.predicted)
        predicted = f"a mean of {to_precision(worst.predicted, gap)}"
        observed = to_precision(worst.observed, gap)
    else:
        predicted, observed = f"{worst.predicted:.0%}", f"{worst.observed:.0%}"
        if worst[OPTION] not in (SHARE, "1"):
            option = task_labels(bound, worst.task).column(OPTION).level(worst[OPTION])
            predicted += f" choosing “{option}”"
    place = f" in the task {worst.task}" if len(bound.observations) > 1 else ""
    return [
        f"The model {model} fails {len(misses):,} of {len(checks):,} posterior predictive checks. "
        f"It misses most for {worst['where']}{place}: it predicts {predicted}, where the data have "
        f"{observed}."
    ]
