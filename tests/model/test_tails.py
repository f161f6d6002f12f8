"""The logarithms of families and links, far into the tails, in NumPy and in JAX."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from blicket import Study
from blicket.arrays.backend import load_jax
from blicket.fitting.blocks import split
from blicket.model.families.categorical import Ordinal
from blicket.model.families.continuous import Slider

MEANS = np.concatenate([np.linspace(-40, 40, 161), [34.999, 35.001, -900, 900]])


def at_low_end(mean):
    return Slider(0, 1).natural_parameters([mean, 1.0 + 0 * mean])[3]


def lowest_rating(mean):
    return Ordinal(("a", "b"), (1, 2)).distribution(mean[None], {"cuts": np.zeros(1)})[0]


@pytest.mark.parametrize(
    ("ours", "distribution"), [(at_low_end, stats.norm), (lowest_rating, stats.logistic)]
)
def test_values_and_gradients_are_scipys(ours, distribution):
    jax = load_jax()
    expected = distribution.logcdf(-MEANS)
    assert ours(MEANS) == pytest.approx(expected, rel=1e-12, abs=1e-14)
    values, slopes = jax.jit(lambda x: jax.jvp(ours, (x,), (np.ones(len(x)),)))(MEANS)
    assert np.asarray(values) == pytest.approx(expected, rel=1e-12, abs=1e-14)
    assert np.asarray(slopes) == pytest.approx(-np.exp(distribution.logpdf(MEANS) - expected))


@pytest.mark.parametrize("log_odds", [-250, -40, -1, 0, 20, 37, 250])
@pytest.mark.parametrize("alignment", ["congruent", "incongruent"])
def test_a_logit_link_is_exact_near_both_ends(log_odds, alignment):
    study = Study(
        tasks={"t": {"kind": "common_ground_only"}},
        parameters={"common_ground": {"link": "logit", "priors": "Normal(0, 100)"}},
    )
    trials = pd.DataFrame({"alignment": alignment, "correct": [0, 1]})
    (block,) = split(study.check(trials).models["base"], ["t"], {})

    def log_likelihood(scalars):
        return block.program.log_likelihood(scalars, [], block.data)

    point = np.array([1.0 * log_odds])
    expected = stats.logistic.logpdf(log_odds)  # One choice each way has p (1 − p).
    value, slope = load_jax().value_and_grad(log_likelihood)(point)
    assert [log_likelihood(point), float(value)] == pytest.approx([expected] * 2, rel=1e-12)
    assert float(slope[0]) == pytest.approx(-np.tanh(log_odds / 2), abs=1e-12)


@pytest.mark.parametrize("score", [-20.0, -9.0, 0.3, 9.0, 20.0])
def test_a_probit_link_is_exact_near_both_ends(score):
    study = Study(
        tasks={"t": {"kind": "common_ground"}},
        parameters={"common_ground": {"link": "probit", "priors": "Normal(0, 100)"}},
    )
    (block,) = split(study.check(pd.DataFrame({"correct": [0, 1]})).models["base"], ["t"], {})

    def log_likelihood(scalars):
        return block.program.log_likelihood(scalars, [], block.data)

    normal, point = stats.norm, np.array([score])
    expected = normal.logcdf(score) + normal.logsf(score)
    value, slope = load_jax().value_and_grad(log_likelihood)(point)
    assert [log_likelihood(point), float(value)] == pytest.approx([expected] * 2, rel=1e-9)
    expected_slope = normal.pdf(score) * (1 / normal.cdf(score) - 1 / normal.sf(score))
    assert float(slope[0]) == pytest.approx(expected_slope, rel=1e-9)
