"""Comparisons with chance: a t-test and a Bayes factor on the participants' means."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from blicket.data.spelling import spell
from blicket.data.trials import Need, Trials, Where, load_table
from blicket.errors import InputError, listing
from blicket.stats.bayes_factor import RSCALE, log_bayes_factor
from blicket.stats.rows import as_names, notices

COLUMNS = ["n", "mean", "ci_low", "ci_high", "d", "t", "df", "p", "bf10", "log_bf10", "sd", "note"]

_LARGEST = 1e300
_ROUNDING = 1e-14


class DataWarning(UserWarning):
    """Rows were left out, or a cell could not be tested."""


def chance(
    data: Any,
    outcome: str,
    participant: str,
    by: str | Sequence[str] = (),
    level: float = 0.5,
    *,
    where: Where = None,
    sheet: str | None = None,
    rscale: float = RSCALE,
) -> pd.DataFrame:
    """Test the participants' mean `outcome` against `level`, in each cell of the columns `by`.

    `data` is a file or a pandas or Polars frame, and `where` keeps only the rows with the given
    values. The result has a row for each cell: the participants `n`, their `mean` with its 95%
    interval, Cohen's `d`, the two-sided t-test, and the Bayes factor `bf10` for a Cauchy prior of
    scale `rscale`. Dropped rows and cells that cannot be tested are told in a `DataWarning`.
    """
    by = as_names(by)
    _check(outcome, participant, by, level, rscale)
    trials = _load(data, outcome, [*by, participant], where, sheet)
    means = trials.frame.groupby([*by, participant], observed=True)[outcome].mean()
    cells = means.groupby(level=by, observed=True) if by else [((), means)]
    records = [
        dict(zip(by, key, strict=True)) | _test(cell.to_numpy(dtype=float), level, rscale)
        for key, cell in cells
    ]
    notes = [_placed(record, by) for record in records if record["note"]]
    if not any("t" in record for record in records):
        raise InputError(f"nothing can be tested. {' '.join(notes[:3])}")
    for notice in (*notices(trials), *notes):
        warnings.warn(notice, DataWarning, stacklevel=2)
    table = pd.DataFrame(records, columns=[*by, *COLUMNS])
    for name in by:
        # Age groups go back to being numbers; labels such as 007 do not.
        numbers = pd.to_numeric(table[name], errors="coerce")
        if list(map(spell, numbers.tolist())) == table[name].tolist():
            table[name] = numbers
    return table


def _load(data: Any, outcome: str, labels: list[str], where: Where, sheet: str | None) -> Trials:
    needs = dict.fromkeys(labels, Need("label"))
    trials = load_table(data, {outcome: Need("any"), **needs}, where, sheet)
    values = trials.frame[outcome]
    if isinstance(values.dtype, pd.CategoricalDtype):  # TRUE and FALSE
        return load_table(data, {outcome: Need("binary"), **needs}, where, sheet)
    if len(outside := values[~values.between(0, 1)]):
        raise InputError(
            f"{trials.source}, column {outcome!r}, row {outside.index[0]}: {outside.iloc[0]:g} is "
            "not 0, 1 or a proportion. Correct it, or leave it empty or NA if it is missing."
        )
    return trials


def _check(outcome: str, participant: str, by: list[str], level: float, rscale: float) -> None:
    if not 0 <= level <= 1:
        raise InputError(f"the chance level must be a proportion such as 0.5, not {level}.")
    if not 0 < rscale < math.inf:
        raise InputError(f"rscale must be a positive number such as 0.707, not {rscale}.")
    if outcome == participant or {outcome, participant} & set(by):
        raise InputError("the outcome, the participant and the `by` columns must all differ.")
    if taken := [name for name in by if name in COLUMNS]:
        raise InputError(f"rename the column {listing(taken)}: the results use that name.")


def _test(means: np.ndarray, level: float, rscale: float) -> dict[str, Any]:
    n, mean = len(means), means.mean()
    known = {"n": n, "mean": mean, "df": n - 1}
    if n == 1:
        return known | {"note": "There is one participant, and a t-test needs at least two."}
    if np.ptp(means) < _ROUNDING:
        note = f"All {n} participants have a mean of {mean:.3g}: no variance, so no t-test."
        return known | {"sd": 0.0, "note": note}
    sd = means.std(ddof=1)
    d = (mean - level) / sd
    t = d * math.sqrt(n)
    margin = special.stdtrit(n - 1, 0.975) * sd / math.sqrt(n)
    log_bf = log_bayes_factor(t, n, rscale)
    capped = log_bf > math.log(_LARGEST)
    return known | {
        "ci_low": mean - margin,
        "ci_high": mean + margin,
        "d": d,
        "t": t,
        "p": 2 * special.stdtr(n - 1, -abs(t)),
        "bf10": _LARGEST if capped else math.exp(log_bf),
        "log_bf10": log_bf,
        "sd": sd,
        "note": f"bf10 is over {_LARGEST:g}; log_bf10 holds its value." if capped else "",
    }


def _placed(record: Mapping[str, Any], by: list[str]) -> str:
    cell = ", ".join(f"{name} = {record[name]}" for name in by)
    return f"{cell}: {record['note']}" if by else record["note"]
