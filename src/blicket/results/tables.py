"""A fit's results as the tables that are written to files."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from blicket.inference.summary import CHAINS
from blicket.model.bound_model import BoundModel
from blicket.model.coefficient import Coefficient
from blicket.results import predictions

NAMES = (
    "comparison",
    "parameters",
    "predictions",
    "correlations",
    "effects",
    "prior_checks",
    "prior_sensitivity",
    "predictive_checks",
    "classes",
    "participants",
)


def tidy(draws: pd.DataFrame) -> pd.DataFrame:
    chain, draw = np.divmod(np.arange(draws.size) % len(draws), len(draws) // CHAINS)
    parameter = pd.Categorical.from_codes(np.arange(draws.size) // len(draws), draws.columns)
    values = draws.to_numpy(float).T.ravel()
    return pd.DataFrame({"chain": chain, "draw": draw, "parameter": parameter, "value": values})


def effects(model: BoundModel, draws: pd.DataFrame) -> pd.DataFrame:
    tables = []
    for own in model.effects:
        for names in np.reshape(own.deviations, (len(own.sds), -1)):
            first, deviations = model.coefficients[names[0]], draws[names].to_numpy()
            fixed = Coefficient("fixed", first.parameter, first.term).name
            population = np.reshape(draws.get(fixed, 0.0), (-1, 1))
            labels = {"parameter": first.parameter, "group": first.group, "term": first.term}
            figures = predictions.interval(deviations + population)
            figures["deviation"] = deviations.mean(0)
            tables.append(pd.DataFrame({**labels, "level": own.levels, **figures}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def correlations(
    binned: Mapping[tuple[str, str, str], tuple[pd.DataFrame, Sequence[str]]],
) -> pd.DataFrame:
    """From the bins of each model, analysis and task, with the columns that make them."""
    rows = []
    for case, (bins, by) in binned.items():
        within = bins.groupby(by[0], observed=True) if len(by) > 1 else ()
        for group, own in [("all", bins), *((f"{by[0]} = {v}", own) for v, own in within)]:
            r = predictions.correlation(own)
            rows.append((*case, group, len(own), r, r**2, predictions.rmse(own)))
    columns = ["model", "analysis", "task", "within", "bins", "r", "r2", "rmse"]
    return pd.DataFrame(rows, columns=columns)


def labelled(table: pd.DataFrame, **labels: str) -> pd.DataFrame:
    """With labels and the index as first columns. A user's column of the same name yields."""
    clashes = {name: f"{name} (data)" for name in (*labels, table.index.name)}
    table = table.rename(columns=clashes).reset_index()
    return pd.concat([pd.DataFrame(labels, table.index), table], axis=1)
