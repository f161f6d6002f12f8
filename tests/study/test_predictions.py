"""Predictions from some of the draws or trials, against those from all of them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from blicket import Study
from blicket.fitting.model_fit import Evidence, ModelFit, Result
from blicket.inference.effort import Effort
from blicket.results.fit import Fit


def with_draws(study, trials, draws):
    model = ModelFit(
        {"explanation": Result(draws, pd.DataFrame())}, Evidence({}), Evidence({}), [], [], []
    )
    return Fit(study.check(trials), {"base": model}, 0, "integrate", Effort())


def logistic(formula):
    return Study(tasks={"t": {"kind": "logistic"}}, parameters={"log_odds": formula})


@pytest.mark.parametrize("seed", range(3))
def test_thinning_keeps_the_mean_over_all_draws(seed):
    """A random 2,000 of these draws would be out by 0.007 on average."""
    values = np.random.default_rng(seed).normal(0, 3, (16_000, 2))
    draws = pd.DataFrame(values, columns=["log_odds.Intercept", "log_odds.x"])
    trials = pd.DataFrame({"x": [-1.0, 0.0, 1.0], "correct": [0, 1, 1]})
    exact = expit(values[:, :1] + values[:, 1:] * trials["x"].to_numpy()).mean(0)
    found = with_draws(logistic("x"), trials, draws).predict()["mean"]
    np.testing.assert_allclose(found, exact, atol=0.0015)


@pytest.fixture(scope="module")
def crowd():
    """A thousand children, with effects that are known. Only the intercept is uncertain."""
    rng = np.random.default_rng(0)
    own, intercepts = rng.normal(0, 2, 1000), np.linspace(-3.2, -2.8, 21)
    ids = [f"c{i}" for i in range(1000)]
    trials = pd.DataFrame({"child": ids, "age": np.linspace(2, 5, 1000), "correct": [0, 1] * 500})
    known = {f"log_odds.(Intercept | child)[{i}]": x for i, x in zip(ids, own, strict=True)}
    known |= {"log_odds.age": 1.0, "log_odds.sd(Intercept | child)": 2.0}
    draws = pd.DataFrame({"log_odds.Intercept": intercepts, **known})
    fit = with_draws(logistic("age + (1 | child)"), trials, draws)
    return fit, lambda age: expit(intercepts[:, None] + age + own).mean(1)


def test_a_curve_over_many_children_is_the_mean_of_them_all(crowd):
    fit, exact = crowd
    curve = fit.curves()
    assert curve["age"].iloc[[0, -1]].tolist() == [2, 5]
    np.testing.assert_allclose(curve["mean"], [exact(a).mean() for a in curve["age"]], atol=0.001)


def test_an_age_interpolated_over_many_children_gives_the_level(crowd):
    fit, exact = crowd
    assert np.median(exact(fit.age_at(0.6)["age"].item())) == pytest.approx(0.6, abs=1e-4)


def test_a_new_member_varies_though_every_coefficient_is_known():
    trials = pd.DataFrame({"item": ["a", "b"], "correct": [0, 1]})
    names = ["Intercept", "sd(Intercept | item)", "(Intercept | item)[a]", "(Intercept | item)[b]"]
    draws = pd.DataFrame([[0.0, 1.0, 0.0, 0.0]] * 4000, columns=[f"log_odds.{n}" for n in names])
    new = with_draws(logistic("(1 | item)"), trials, draws).predict({"item": "c"})
    np.testing.assert_allclose(new[["low", "high"]].iloc[0], expit([-1.96, 1.96]), atol=0.02)


def test_options_keep_the_order_of_the_scene():
    scene = {"states": ["none", "some", "all"], "meanings": {"some": [1, 1, 1]}}
    study = Study(tasks={"t": {"kind": "listener", "scene": scene, "informativeness": 1}})
    fit = study.fit(pd.DataFrame({"utterance": "some", "response": ["all", "some"]}))
    assert fit.bins()["option"].tolist() == scene["states"]


def test_a_prior_names_its_column_with_or_without_backticks():
    trials = pd.DataFrame({"Age group": ["4", "six"], "correct": [0, 1]})
    study = logistic({"formula": "`Age group`", "priors": {"Age group": "Normal(0, 7)"}})
    assert "[six] ~ Normal(0, 7)" in repr(study.check(trials))


def test_many_new_rows_with_many_options_take_fewer_draws_and_keep_none(monkeypatch):
    """The 20 rows have 4 million probabilities at the fewest draws, and 20 million at the usual."""
    monkeypatch.setattr("blicket.results.predictions._MOST_VALUES", 2_000_000)
    monkeypatch.setattr("blicket.model.bound_model._VALUES_IN_MEMORY", 20_000)
    study = Study(
        dimensions={"word": {"from": 1, "to": 500, "count": 500}},
        equations={"S1": "softmax(-precision * abs(word - meant), word)"},
        tasks={"t": {"equation": "S1", "options": "word"}},
        parameters={"precision": {"link": "log"}},
    )
    draws = pd.DataFrame({"precision.Intercept": np.linspace(-1, 0, 4000)})
    fit = with_draws(study, pd.DataFrame({"meant": [3], "response": [4]}), draws)
    fit.predict()
    tracemalloc.start()
    try:
        found = fit.predict({"meant": np.arange(20.0, 40.0)})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6
    exact = np.tanh(np.exp(draws["precision.Intercept"]) / 2).mean()
    np.testing.assert_allclose(found.groupby("meant")["mean"].max(), exact, atol=1e-4)
