import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from blicket import Study
from blicket.inference import executable
from blicket.model.prior_density import constrain, describe, log_density, unconstrain
from blicket.study.priors import Prior

PRIORS = [
    *("Normal(3, 0.01)", "Normal(0, 2, upper=-9)", "StudentT(3, 1, 20)", "Cauchy(1, 2, lower=0)"),
    *("Uniform(-2, 5)", "HalfNormal(3)", "HalfStudentT(4, 1)", "HalfCauchy(0.1)", "Exponential(2)"),
    *("Gamma(0.7, 3)", "Gamma(40, 2, upper=21)", "LogNormal(1, 0.5)", "Beta(0.6, 3)", "LKJ(2)"),
]


@pytest.mark.parametrize("text", PRIORS)
def test_the_coordinates_have_the_priors_own_distribution(text):
    prior = Prior.parse(text)
    form, own = describe(prior)
    values = prior.quantile(np.array([0.02, 0.5, 0.9]))
    np.testing.assert_allclose(log_density(form, own, values), prior.log_density(values), atol=1e-9)
    free = unconstrain(form, own, values)
    np.testing.assert_allclose(constrain(form, own, free)[0], values, rtol=1e-7, atol=1e-9)

    def density(point):
        value, log_slope = constrain(form, own, np.array([point]))
        return np.exp(log_density(form, own, value) + log_slope).item()

    assert abs(integrate.quad(density, free[0], free[2])[0]) == pytest.approx(0.88)


def test_editing_a_prior_compiles_nothing_and_takes_effect(monkeypatch):
    trials = pd.DataFrame({"child": range(12), "correct": [2, 3, 4] * 4, "n": 6})

    def intercept(**priors):
        parameter = {"formula": "1 + (1 | child)", "priors": priors}
        tasks = {"t": {"kind": "logistic", "out_of": "n"}}
        study = Study(tasks=tasks, parameters={"log_odds": parameter})
        fit = study.fit(trials, draws=50, max_draws=50, evidence=False)
        return fit.summary().at["log_odds.Intercept", "mean"]

    assert intercept(Intercept="Cauchy(0, 1)", sd="HalfCauchy(1)") == pytest.approx(0, abs=0.2)
    monkeypatch.delattr(executable, "compile_for_cpu")
    assert intercept(Intercept="Normal(2, 0.01)", sd="HalfNormal(3)") == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(
    "text",
    [
        *("Normal(1, 2)", "Normal(0, 1, lower=9)", "Normal(0, 1, upper=-9)", "HalfNormal(3)"),
        *("StudentT(3, 1, 2)", "StudentT(0.5, 0, 1, lower=4)", "StudentT(1e9, 0, 1)"),
        *("Cauchy(0, 2)", "HalfCauchy(5)", "Cauchy(0, 1, lower=1e6)", "Uniform(-3, 0.1)"),
        *("Exponential(2)", "Exponential(1, lower=50)", "Gamma(0.1, 3)", "Gamma(40, 2, upper=9)"),
        *("LogNormal(1, 0.5)", "LogNormal(0, 2, lower=3)", "LKJ(2)", "Beta(0.5, 30)"),
        "Beta(2, 5, lower=0.9)",
    ],
)
def test_priors_are_those_of_scipy(text):
    prior, fractions = Prior.parse(text), np.array([0, 1e-6, 0.02, 0.5, 0.9, 1 - 1e-6, 1])
    own = getattr(stats, prior.scipy_name)(*prior.in_scipy)
    tail, inverse = (own.sf, own.isf) if own.cdf(prior.lower) > 0.5 else (own.cdf, own.ppf)
    low, high = tail([prior.lower, prior.upper])
    values = inverse(low + (high - low) * fractions)
    np.testing.assert_allclose(prior.quantile(fractions), values, rtol=1e-8, atol=1e-14)
    expected = own.logpdf(values[1:-1]) - np.log(abs(high - low))
    np.testing.assert_allclose(prior.log_density(values[1:-1]), expected, rtol=1e-9)
