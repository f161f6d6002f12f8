"""Responses that are numbers: normal about the prediction, on some scale.

The distribution is the normal's mean and SD.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from blicket.arrays import Array, namespace, stack
from blicket.arrays.normal import LOG_ROOT_2PI, log_cdf
from blicket.data.needs import Need
from blicket.errors import InputError
from blicket.model.families.family import (
    COUNT,
    MEAN,
    RESPONSE,
    Family,
    Statistics,
    first_fault,
)
from blicket.study.response import SIGMA
from blicket.study.task import Task

_BARS = 20
_ROUNDING = 1e-9  # An answer this near an end of a slider, as a share of its length, is at it.


@dataclass(frozen=True)
class Gaussian(Family):
    """The statistics of a response y are 1, y and y²."""

    def needs(self, task: Task) -> dict[str, Need]:
        if task.out_of or isinstance(task.counts, dict):
            raise InputError("numbers go in one `response` column, with at most one of `counts`.")
        counts = {task.counts: Need("count")} if task.counts else {}
        return {task.response or "response": Need("number", response=True)} | counts

    def read(self, task: Task, trials: pd.DataFrame) -> pd.DataFrame:
        column, *counts = self.needs(task)
        return trials.assign(
            **{RESPONSE: trials[column], COUNT: trials[counts[0]] if counts else 1}
        )

    def write(self, task: Task, responses: pd.DataFrame) -> dict[str, Any]:
        column, *counts = self.needs(task)
        return {column: responses[RESPONSE].to_numpy(), **dict.fromkeys(counts, 1)}

    def example(self, task: Task) -> pd.DataFrame:
        return pd.DataFrame({RESPONSE: self._from_normal(np.zeros(1)), COUNT: 1})

    def find_fault(self, responses: pd.DataFrame) -> tuple[int, str] | None:
        values = responses[RESPONSE].to_numpy()
        faulty, problem = self._impossible(values)
        fault = first_fault(responses, faulty)
        return fault and (fault[1], f"the response {values[fault[0]]:g} {problem}")

    def _impossible(self, values: np.ndarray) -> tuple[np.ndarray, str]:
        return np.abs(values) > 1e100, "is too large."

    def _to_normal(self, values: np.ndarray) -> np.ndarray:
        return values

    def _from_normal(self, values: np.ndarray) -> np.ndarray:
        return values

    @property
    def size(self) -> int:
        return 3

    def statistics(self, responses: pd.DataFrame) -> Statistics:
        amounts = self._statistics(self._to_normal(responses[RESPONSE].to_numpy()))
        return Statistics(np.indices(amounts.shape)[0], amounts)

    def _statistics(self, values: np.ndarray) -> np.ndarray:
        return np.array([np.ones_like(values), values, values**2])

    def distribution(self, prediction: Array, inputs: Mapping[str, Array]) -> Array:
        return stack(prediction[0], inputs[SIGMA])

    def natural_parameters(self, distribution: Array) -> Array:
        return stack(*_normal_terms(*distribution))

    def mean_statistics(self, distribution: np.ndarray) -> np.ndarray:
        mean, sd = distribution
        return stack(1.0, mean, mean**2 + sd**2)

    def is_valid(self, distribution: np.ndarray) -> np.ndarray:
        return np.isfinite(distribution[0]) & (distribution[1] > 0)

    def draw(
        self, distribution: np.ndarray, responses: pd.DataFrame, rng: np.random.Generator
    ) -> pd.DataFrame:
        line = np.repeat(np.arange(len(responses)), responses[COUNT].to_numpy(int))
        values = self._from_normal(rng.normal(*distribution[:, line]))
        return responses.iloc[line].assign(**{RESPONSE: values, COUNT: 1})

    def expected(self, distribution: np.ndarray) -> np.ndarray:
        return distribution[:1]

    def observed(self, responses: pd.DataFrame) -> tuple[Any, np.ndarray]:
        return MEAN, responses[RESPONSE].to_numpy()

    def histogram(self, observed: pd.Series, values: pd.Series) -> pd.Categorical:
        edges = np.histogram_bin_edges(observed, _BARS)
        edges[0] = np.nextafter(edges[0], -np.inf)
        return pd.Categorical(
            pd.cut(values, pd.IntervalIndex.from_breaks([-np.inf, *edges, np.inf]))
        )


def _normal_terms(mean: Array, sd: Array) -> list[Array]:
    """The normal log density's coefficients of 1, y and y²."""
    precision = 1 / sd**2
    constant = -namespace(sd).log(sd) - LOG_ROOT_2PI - precision * mean**2 / 2
    return [constant, precision * mean, -precision / 2]


@dataclass(frozen=True)
class Lognormal(Gaussian):
    """The prediction is the mean of ln y. The density is of y itself, as a Gaussian's is."""

    def _impossible(self, values: np.ndarray) -> tuple[np.ndarray, str]:
        advice = "Correct it, leave it out with `where`, or use the family gaussian."
        return values <= 0, f"is not above 0, as a lognormal one must be. {advice}"

    def _to_normal(self, values: np.ndarray) -> np.ndarray:
        return np.log(values)

    def _from_normal(self, values: np.ndarray) -> np.ndarray:
        return np.exp(values)

    def natural_parameters(self, distribution: Array) -> Array:
        constant, linear, square = _normal_terms(*distribution)
        return stack(constant, linear - 1, square)  # The Jacobian is 1 / y.

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, np.inf

    def expected(self, distribution: np.ndarray) -> np.ndarray:
        return np.exp(distribution[:1] + distribution[1:] ** 2 / 2)


@dataclass(frozen=True)
class Slider(Gaussian):
    """A position from 0 to 1, censored at both ends.

    The statistics are the Gaussian's for an answer inside the scale, then one for each end.
    """

    low: float
    high: float

    def _impossible(self, values: np.ndarray) -> tuple[np.ndarray, str]:
        outside = np.abs(self._to_normal(values) - 0.5) > 0.5 + _ROUNDING
        return outside, f"is outside the `scale`, {self.low:g} to {self.high:g}."

    def _to_normal(self, values: np.ndarray) -> np.ndarray:
        return (values - self.low) / (self.high - self.low)

    def _from_normal(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, [0, 1], self.bounds)

    @property
    def size(self) -> int:
        return 5

    def _statistics(self, values: np.ndarray) -> np.ndarray:
        at_low, at_high = values < _ROUNDING, values > 1 - _ROUNDING
        inside = np.where(at_low | at_high, 0, super()._statistics(values))
        return np.array([*inside, at_low, at_high])

    def natural_parameters(self, distribution: Array) -> Array:
        mean, sd = distribution
        return stack(*_normal_terms(mean, sd), *log_cdf(stack(-mean, mean - 1) / sd))

    def mean_statistics(self, distribution: np.ndarray) -> np.ndarray:
        """From the moments of a truncated normal."""
        mean, sd = distribution
        ends = stack(-mean, mean - 1) / sd
        at_low, at_high = special.ndtr(ends)
        near_low, near_high = sd * np.exp(-(ends**2) / 2 - LOG_ROOT_2PI)
        inside = 1 - at_low - at_high
        first = mean * inside + near_low - near_high
        second = (mean**2 + sd**2) * inside + mean * near_low - (mean + 1) * near_high
        return stack(inside, first, second, at_low, at_high)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def expected(self, distribution: np.ndarray) -> np.ndarray:
        _, inside, _, _, at_high = self.mean_statistics(distribution)
        return self._from_normal(inside + at_high)[None]

    def histogram(self, observed: pd.Series, values: pd.Series) -> pd.Categorical:
        """Each end has a bar of its own, which takes in all that lies beyond."""
        edges = np.linspace(self.low, self.high, _BARS + 1)
        _, _, _, at_low, at_high = self._statistics(self._to_normal(values.to_numpy())) > 0
        codes = np.select([at_low, at_high], [0, _BARS + 1], np.searchsorted(edges, values))
        bars = pd.IntervalIndex.from_breaks([-np.inf, *edges, np.inf])
        return pd.Categorical.from_codes(codes, bars)
