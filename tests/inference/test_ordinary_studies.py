"""Small studies with modes, ridges or huge cells, through the public interface."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from blicket import Parameter, Study, Task


def evidence(fit, model):
    assert fit.converged
    return fit.models[model].joint


def seeds(count):
    """Two in every run, and the rest in `make verify`."""
    return [0, 1, *(pytest.param(seed, marks=pytest.mark.verify) for seed in range(2, count))]


@pytest.mark.parametrize("seed", seeds(10))
def test_guessing_has_its_main_mode_far_from_zero(seed):
    study = Study(
        tasks={"t": Task("logistic", out_of="n", noise=True)},
        parameters={
            "log_odds": Parameter("1 + x", priors="Normal(0, 5)"),
            "noise": Parameter("1 + x", priors="Normal(0, 2)"),
        },
    )
    correct = [135, 90, 105, 210, 270, 240]
    trials = pd.DataFrame({"x": [0, 0.5, 1, 1.5, 2, 2.5], "correct": correct, "n": 300})
    found = evidence(study.fit(trials, seed=seed), "base")
    assert found.value == pytest.approx(-1044.84, abs=0.01 + 3 * found.se)


def squared(a, b, x):
    return 1 / (1 + np.e ** (1 - a * a - b * x))


def test_a_sign_that_the_data_cannot_tell_stays_free():
    study = Study(
        tasks={"t": Task(squared, out_of="n")},
        parameters={name: Parameter(priors="Normal(0, 2)") for name in "ab"},
    )
    fit = study.fit(pd.DataFrame({"x": [0, 1], "correct": [8000, 6000], "n": 10_000}))
    a, b = np.ix_(np.arange(1.4, 1.7, 0.001), np.arange(-1.3, -0.7, 0.001))
    logs = -(a**2 + b**2) / 8 - np.log(8 * np.pi)
    for x, correct in (0, 8000), (1, 6000):
        chance = squared(a, b, x)
        logs = logs + correct * np.log(chance) + (10_000 - correct) * np.log1p(-chance)
    truth = special.logsumexp(logs) + np.log(2 * 0.001**2)
    assert evidence(fit, "base").value == pytest.approx(truth, abs=0.02)
    np.testing.assert_allclose(fit.summary()[["mean", "sd"]].iloc[0], [0, 1.54], atol=0.03)


def two_classes(w, p, q):
    k = np.arange(9.0)
    return special.comb(8, k) * (
        w * p**k * (1 - p) ** (8 - k) + (1 - w) * q**k * (1 - q) ** (8 - k)
    )


def test_both_labellings_of_a_mixture_count():
    study = Study(
        tasks={"t": Task(two_classes, options=list("012345678"), counts="n")},
        parameters={name: Parameter(priors="Uniform(0, 1)") for name in "wpq"},
    )
    trials = pd.DataFrame({"response": range(9), "n": [0, 3, 8, 12, 13, 10, 11, 26, 37]})
    assert evidence(study.fit(trials, seed=7), "base").value == pytest.approx(-231.39, abs=0.02)


@pytest.mark.parametrize("seed", seeds(8))
def test_the_error_covers_a_ridge_with_heavy_tails(seed):
    study = Study(
        tasks={"t": Task("mutual_exclusivity", out_of="n")},
        parameters={
            "informativeness": Parameter(priors="Cauchy(0, 1)"),
            "knowledge": Parameter(priors="Uniform(0, 1)"),
        },
    )
    fit = study.fit(pd.DataFrame({"correct": [931], "n": 1000}), seed=seed)
    found = evidence(fit, "base")
    assert found.value == pytest.approx(-256.139, abs=0.001 + 3 * found.se)
    assert fit.summary()["mean"].iloc[1] == pytest.approx(0.649, abs=0.01)


@pytest.mark.parametrize("seed", [0, 4])
def test_many_items_with_huge_cells_converge(seed):
    study = Study(
        tasks={"t": Task("mutual_exclusivity", out_of="n")},
        parameters={
            "knowledge": Parameter("0 + item", priors="Normal(0, 2)"),
            "informativeness": Parameter(priors="Normal(2, 2)"),
        },
    )
    correct = np.linspace(55_000, 95_000, 24).astype(int)
    trials = pd.DataFrame({"item": [f"i{i}" for i in range(24)], "correct": correct, "n": 100_000})
    found = evidence(study.fit(trials, seed=seed), "base")
    # Given informativeness, the items are independent, so each is one more integral.
    # Its posterior rises steeply at 4.15, so steps of 0.1 would make the sum 0.07 too high.
    alpha, logit = np.arange(4, 6.5, 0.02)[:, None], np.linspace(-5, 9, 7001)
    knowledge = special.expit(logit)
    familiar, unfamiliar = (1 / (1 + (1 + sign * knowledge) ** alpha) for sign in (1, -1))
    log_odds = np.log(unfamiliar / familiar)
    log_right, log_wrong = special.log_expit(log_odds), special.log_expit(-log_odds)
    prior = stats.norm.logpdf(logit, 0, 2) + np.log(0.002)
    items = sum(
        special.logsumexp(prior + k * log_right + (100_000 - k) * log_wrong, axis=1)
        for k in correct
    )
    truth = special.logsumexp(items + stats.norm.logpdf(alpha[:, 0], 2, 2)) + np.log(0.02)
    assert found.value == pytest.approx(truth, abs=0.01 + 3 * found.se)
