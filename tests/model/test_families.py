"""Each family against SciPy's densities, and its evidence against sums over a grid."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import blicket
from blicket import InputError, Study

SCALES = {"slider": [-50, 50], "ordinal": [1, 2, 4, 5]}
CUTS = {"cut[1|2]": -1.0, "cut[2|4]": 0.2, "cut[4|5]": 1.5}
RESPONSES = {
    "gaussian": [-3.0, 0.0, 0.4, 0.4, 7.0],
    "lognormal": [0.01, 0.4, 0.4, 1.0, 70.0],
    "slider": [-50.0, -50.0, -49.9, 0.0, 12.0, 50.0],
    "ordinal": [1, 1, 2, 4, 5, 5, 5],
}


def task(family, **settings):
    scale = {"scale": SCALES[family]} if family in SCALES else {}
    return {"kind": "linear", "family": family, **scale, **settings}


def log_density(family, y, mean, sigma):
    if family == "gaussian":
        return stats.norm.logpdf(y, mean, sigma)
    if family == "lognormal":
        return stats.lognorm.logpdf(y, sigma, scale=np.exp(mean))
    if family == "slider":
        normal, at = stats.norm(mean, sigma), (y + 50) / 100
        return normal.logcdf(0) if at == 0 else normal.logsf(1) if at == 1 else normal.logpdf(at)
    cuts, place = [-np.inf, *CUTS.values(), np.inf], SCALES[family].index(y)
    lower, upper = cuts[place] - mean, cuts[place + 1] - mean
    by_tail = stats.logistic.sf(lower) - stats.logistic.sf(upper)
    return np.log(
        np.where(lower > 0, by_tail, stats.logistic.cdf(upper) - stats.logistic.cdf(lower))
    )


def at_values(family, mean, sigma, **settings):
    own = {} if family == "ordinal" else {"sigma": sigma}
    return Study(
        tasks={"t": task(family, mean=mean, **own, **settings)},
        parameters={"cuts": {"priors": CUTS}} if family == "ordinal" else {},
    ).fit(pd.DataFrame({"response": RESPONSES[family]}), draws=20)


def evidence(fit):
    return fit.compare(loo=False).set_index("model")["log_evidence"]


@pytest.mark.parametrize("family", RESPONSES)
@given(mean=st.floats(-40, 40), sigma=st.floats(0.01, 30))
def test_the_density_is_scipys(family, mean, sigma):
    expected = sum(log_density(family, y, mean, sigma) for y in RESPONSES[family])
    assert evidence(at_values(family, mean, sigma)).item() == pytest.approx(expected, rel=1e-9)


def test_guessing_among_ratings():
    chances = np.exp([log_density("ordinal", y, 0.7, None) for y in RESPONSES["ordinal"]])
    found = evidence(at_values("ordinal", 0.7, None, noise=0.2)).item()
    assert found == pytest.approx(np.log(0.8 * chances + 0.05).sum())


@pytest.mark.parametrize("family", RESPONSES)
def test_the_prediction_is_the_mean_response(family):
    mean, sigma = 0.8, 0.5
    if family == "ordinal":
        expected = sum(y * np.exp(log_density(family, y, mean, sigma)) for y in SCALES[family])
    else:
        seen = {
            "gaussian": float,
            "lognormal": np.exp,
            "slider": lambda x: 100 * np.clip(x, 0, 1) - 50,
        }
        density = stats.norm(mean, sigma).pdf
        expected = integrate.quad(lambda x: seen[family](x) * density(x), -6, 8, points=[0, 1])[0]
    fit = at_values(family, mean, sigma)
    assert fit.predict()["mean"].to_numpy() == pytest.approx(expected)
    (bin_,) = fit.bins().itertuples()
    assert bin_.observed == pytest.approx(np.mean(RESPONSES[family]))
    interval = stats.ttest_1samp(RESPONSES[family], 0).confidence_interval()
    assert bin_.observed_high == pytest.approx(min(interval.high, SCALES.get(family, [99])[-1]))


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "slider"])
def test_evidence_matches_a_grid(family):
    priors = {"mean": {"priors": "Uniform(-2, 3)"}, "sigma": {"priors": "Uniform(0, 4)"}}
    fit = Study(tasks={"t": task(family)}, parameters=priors).fit(
        pd.DataFrame({"response": RESPONSES[family]})
    )
    steps = (np.arange(500) + 0.5) / 500
    logs = sum(log_density(family, y, 5 * steps[:, None] - 2, 4 * steps) for y in RESPONSES[family])
    assert evidence(fit).item() == pytest.approx(np.log(np.exp(logs).mean()), abs=0.003)


def test_cut_points_are_sorted_normal_draws():
    """Three ratings and a free mean, with the default prior of the cut points."""
    counts = np.array([9, 4, 12])
    trials = pd.DataFrame({"response": ["no", "maybe", "yes"], "n": counts})
    rated = task("ordinal", scale=["no", "maybe", "yes"], counts="n")
    fit = Study(tasks={"t": rated}, parameters={"mean": {"priors": "Normal(0, 1)"}}).fit(trials)
    nodes = np.linspace(-7, 7, 201)
    lower, upper, mean = np.meshgrid(nodes, nodes, nodes[::4], indexing="ij", sparse=True)
    first, second = special.expit(lower - mean), special.expit(upper - mean)
    density = first**9 * np.maximum(second - first, 0) ** 4 * (1 - second) ** 12
    density *= 2 * stats.norm.pdf(lower, 0, 5) * stats.norm.pdf(upper, 0, 5) * stats.norm.pdf(mean)
    assert evidence(fit).item() == pytest.approx(np.log(density.sum() * 4 * 0.07**3), abs=0.05)
    found = fit.summary().at["cuts.cut[maybe|yes]", "mean"]
    assert found == pytest.approx((density * upper).sum() / density.sum(), abs=0.08)


def test_gaussian_and_lognormal_are_compared_as_densities_of_the_same_times():
    times = np.random.default_rng(0).lognormal(0.3, 0.6, 40)
    study = Study(
        tasks={"t": task("lognormal", mean=0.3, sigma=0.6)},
        models={"skewed": {}, "even": {"tasks": {"t": {"family": "gaussian", "mean": 1.6}}}},
    )
    expected = stats.lognorm.logpdf(times, 0.6, scale=np.exp(0.3)) - stats.norm.logpdf(
        times, 1.6, 0.6
    )
    fit = study.fit(pd.DataFrame({"response": times, "child": np.arange(40) // 2}))
    assert fit.log_bayes_factor("skewed", "even")[0] == pytest.approx(expected.sum())


@pytest.mark.parametrize(
    ("kind", "settings", "prediction"),
    [
        ("logistic", {"log_odds": 1.0}, special.expit(1)),
        ("common_ground", {"common_ground": 0.3}, 0.3),
        (lambda x: 3 * x - 4, {"x": 0.5}, -2.5),
    ],
)
def test_any_task_takes_a_family(kind, settings, prediction):
    study = Study(tasks={"t": {"kind": kind, "family": "gaussian", "sigma": 2, **settings}})
    fit = study.fit(pd.DataFrame({"response": [0.1, 0.9]}))
    assert evidence(fit).item() == pytest.approx(stats.norm.logpdf([0.1, 0.9], prediction, 2).sum())


@pytest.fixture(scope="module")
def sliders():
    """Ratings that rise with age, and that scatter less."""
    rng = np.random.default_rng(0)
    age = rng.uniform(2, 6, 1500)
    position = rng.normal(0.1 + 0.2 * (age - 2), np.exp(-1 - 0.3 * (age - 2)))
    study = Study(
        data={"age": {"column": "age", "unit": "years", "origin": 2}},
        tasks={"t": task("slider")},
        parameters={"mean": "1 + age", "sigma": "1 + age"},
    )
    return study.fit(
        pd.DataFrame({"age": age.round(1), "response": 100 * position.clip(0, 1) - 50})
    )


def test_sigma_takes_a_formula(sliders):
    summary = sliders.summary().loc[["mean.Intercept", "mean.age", "sigma.Intercept", "sigma.age"]]
    assert (abs(summary["mean"] - [0.1, 0.2, -1, -0.3]) < 3 * summary["sd"]).all()


def test_questions_are_in_the_responses_own_units(sliders):
    assert sliders.age_at(0)["age"].item() == pytest.approx(4, abs=0.08)
    first, second = sliders.predict({"age": [5, 3]})["mean"]
    assert sliders.contrast("age", 5, 3)["mean"].item() == pytest.approx(first - second)
    with pytest.raises(InputError, match="between -50 and 50"):
        sliders.age_at(75)


def test_the_distribution_of_responses_has_the_ends_of_the_scale(sliders):
    bars, given_ = sliders.distribution(), sliders.bound.observations["t"].trials.frame["response"]
    assert bars["observed"].iloc[[0, -1]].tolist() == [(given_ == end).mean() for end in (-50, 50)]
    assert bars[["observed", "predicted"]].sum().tolist() == pytest.approx([1, 1])
    assert bars["observed"].between(bars["predicted_low"], bars["predicted_high"]).mean() > 0.8


def test_a_saved_fit_of_ratings_gives_the_same_tables(sliders, tmp_path):
    sliders.save(tmp_path / "fit.nc")
    loaded = blicket.load(tmp_path).tables()
    for name, table in sliders.tables().items():
        pd.testing.assert_frame_equal(loaded[name], table)


@pytest.mark.parametrize(
    ("settings", "responses", "message"),
    [
        (task("slider"), [0, 51], r"row 1: the response 51 is outside the `scale`, -50 to 50"),
        (task("lognormal"), [1, 2, 0], r"row 2: the response 0 is not above 0"),
        (task("ordinal"), [1, 3], r"row 1: '?3'? is not a known label"),
        (task("gaussian"), [700, 900], "default prior of mean.Intercept is for numbers near 5"),
        (task("gaussian", noise=0.1), [1], "guessing is among options or ratings"),
        (task("gaussian", out_of="n"), [1], "numbers go in one `response` column"),
        (task("slider", scale=[1, 0]), [1], "give the slider's ends"),
        (task("ordinal", scale=[1, 1]), [1], "different ratings in order"),
        (task("gaussian", scale=[0, 1]), [1], "`scale` goes with"),
        ({"kind": "linear"}, [1], "family: this kind needs one"),
        ({"kind": "logistic", "log_odds": "mean", "response": "response"}, [0.4, 7], "`?family`?"),
    ],
)
def test_a_response_that_cannot_be_is_refused(settings, responses, message):
    with pytest.raises(InputError, match=message):
        study = Study(tasks={"t": settings}, parameters={"mean": "1"})
        study.check(pd.DataFrame({"response": responses}))


@pytest.mark.parametrize(
    "rival", [task("ordinal"), task("slider", scale=[0, 100]), task("gaussian", scale=[])]
)
def test_rivals_on_different_scales_are_refused(rival):
    models = {"other": {"tasks": {"t": rival}}}
    with pytest.raises(InputError, match="not on one scale"):
        study = Study(tasks={"t": task("slider")}, parameters={"mean": "1"}, models=models)
        study.check(pd.DataFrame({"response": [1, 2]}))


HYPERBOLE = Path(__file__).parents[1] / "equations" / "cases" / "hyperbole.toml"


def test_the_hyperbole_likelihood(authors_data):
    fixed = {"cost.Intercept": 0.5, "power.Intercept": 0.35, "sigma.Intercept": 0.15}
    fit = Study.from_toml(HYPERBOLE).fit(authors_data / "hyperbole", models="full", fixed=fixed)
    assert evidence(fit).item() == pytest.approx(3881.9308, abs=1e-4)


@pytest.mark.verify
def test_the_hyperbole_evidences(authors_data):
    fit = Study.from_toml(HYPERBOLE).fit(authors_data / "hyperbole")
    expected = {"full": 4378.76, "no_affect": -1612.54, "no_rounding": 3436.81}
    assert fit.converged
    assert evidence(fit).to_dict() == pytest.approx(expected, abs=0.15)
    summary = fit.summary().loc[["cost.Intercept", "power.Intercept", "sigma.Intercept"]]
    np.testing.assert_allclose(summary["mean"], [0.188, 0.470, 0.1298], rtol=0.03)
    np.testing.assert_allclose(summary["sd"], [0.066, 0.005, 0.0008], rtol=0.12)
