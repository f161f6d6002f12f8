import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import betaln

from blicket import InputError, Model, Study, Task, load_study, power, recover
from blicket.fitting.fitting import JointFits
from blicket.planning import replicate
from blicket.planning.rates import rates


def exact_log_bf(trials):
    """For each count of successes, a uniform rate over chance."""
    right = np.arange(trials + 1)
    return betaln(right + 1, trials - right + 1) + trials * np.log(2)


def with_models(study, **models):
    return Study(tasks=study.tasks, parameters=study.parameters, models=models, plan=study.plan)


def assert_estimates(share, chance, replicates):
    assert stats.binomtest(round(share * replicates), replicates, chance).pvalue > 0.001


@pytest.mark.verify
def test_power_and_misleading_evidence_match_enumeration(coin):
    result = power(coin, [8, 3], 100, threshold=2, cores=1)
    table = result.table()
    assert table["participants"].tolist() == [3, 8]
    for row in table.itertuples():
        log_bf = exact_log_bf(4 * row.participants)
        chance = stats.binom.pmf(np.arange(len(log_bf)), len(log_bf) - 1, 0.75)
        assert_estimates(row.power, chance[log_bf > np.log(2)].sum(), 100)
        assert_estimates(row.misleading, chance[log_bf < -np.log(2)].sum(), 100)
        found = result.replicates.query(f"participants == {row.participants}")["log_bf"]
        assert np.abs(found.to_numpy()[:, None] - log_bf).min(1).max() < 1e-4
        judged = result.replicates.loc[found.index, "log_bf_adjusted"]
        assert (judged == found).mean() > 0.95
        assert row.power_se == pytest.approx(np.std(judged > np.log(2)) / 10)


def test_power_must_hold_against_every_rival(coin):
    study = with_models(coin, **coin.models, twin=Model())
    result = power(study, 40, 5, cores=1)
    assert result.by_rival().set_index("rival")["power"].to_dict() == {"chance": 1, "twin": 0}
    assert result.table()["power"].item() == 0
    assert power(study, 40, 5, models="free,chance", cores=1).table()["power"].item() == 1
    assert recover(study, 40, 2, model="free", cores=1).confusion().loc["free", "(tie)"] == 1


def test_a_rival_that_cannot_give_the_data_is_beaten(coin):
    models = {"free": Model(), "always": Model(parameters={"common_ground": 1.0})}
    result = power(with_models(coin, **models), 20, 3, cores=1)
    assert (result.replicates["log_bf"] == np.inf).all()
    assert result.table()["power"].item() == 1


@pytest.mark.verify
def test_recovery_matches_the_conjugate_posterior_and_enumeration(coin, tmp_path):
    result = recover(coin, 5, 100, prior=True, cores=1)
    right = result.estimates["mean"] * 22 - 1
    np.testing.assert_allclose(right, right.round(), atol=1e-3)
    (row,) = result.table().itertuples()
    assert row.rmse == pytest.approx(np.sqrt(1 / 6 / 22), rel=0.2)
    assert row.correlation > 0.9
    assert row.rank_p > 0.01
    assert_estimates(row.coverage, 0.95, 100)
    wins, confusion = exact_log_bf(20) > 0, result.confusion()
    assert_estimates(confusion.loc["free", "free"], wins.mean(), 100)
    assert_estimates(
        confusion.loc["chance", "free"], stats.binom.pmf(range(21), 20, 0.5) @ wins, 100
    )
    result.save(tmp_path)
    assert (tmp_path / "figures" / "ranks-free.svg").exists()


def test_calibration_catches_a_posterior_that_is_too_narrow(coin, monkeypatch):
    def overconfident(*arguments, **options):
        joint = JointFits(*arguments, **options)
        draws = joint.fits["free"].results["explanation"].draws
        draws.iloc[:, :] = draws.mean() + (draws - draws.mean()) / 3
        return joint

    monkeypatch.setattr(replicate, "JointFits", overconfident)
    assert (
        "depart from uniform" in recover(coin, 5, 50, models="free", prior=True, cores=1).verdict()
    )


def calibrate(participants, replicates, **options):
    study = load_study("information-integration")
    return recover(study, participants, replicates, models="integration", prior=True, **options)


def test_the_hierarchical_study_compiles_once(monkeypatch):
    fits = []

    def compiled_by_the_first(*arguments, **options):
        with jax.no_tracing(bool(fits)):
            fits.append(JointFits(*arguments, **options))
        return fits[-1]

    monkeypatch.setattr(replicate, "JointFits", compiled_by_the_first)
    assert calibrate(12, 3, cores=1).replicates["converged"].all()
    assert len(fits) == 3


@pytest.mark.verify
def test_the_hierarchical_study_is_calibrated_over_300_replicates():
    result = calibrate(36, 300)
    assert result.replicates["converged"].mean() >= 0.9
    table = result.table()
    assert len(table) == 32
    assert table["rank_p"].min() * len(table) > 0.01
    assert table["coverage"].mean() == pytest.approx(0.95, abs=0.04)


def test_replicates_that_do_not_converge_are_counted_and_shown(tmp_path):
    study = Study(
        tasks={"t": Task("logistic")},
        parameters={"log_odds": {"formula": "1 + item"}},
        models={"free": {}, "chance": {"parameters": {"log_odds": 0.0}}},
        plan={"tasks": {"t": {"items": 3}}, "values": {"log_odds.Intercept": 4}},
    )
    result = power(study, 60, 3, max_draws=20, cores=1)
    assert (result.replicates["log_bf"] > 10).all()
    assert result.table()[["power", "replicates", "not_converged"]].values.tolist() == [[0, 3, 3]]
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "3 of 3 replicates did not converge" in page
    assert "Too few effective draws" in page
    recovery = recover(study, 60, 2, model="free", max_draws=20, cores=1)
    assert recovery.confusion().loc["free", "(not converged)"] == 1
    assert (recovery.table()[["replicates", "not_converged"]] == 2).all(axis=None)


def test_rough_fits_agree_with_full_ones_and_give_way_near_the_threshold():
    study = Study(
        tasks={"t": Task("logistic")},
        parameters={"log_odds": {"formula": "1 + (1 | item)"}},
        models={"items": {}, "alike": {"parameters": {"log_odds": "1"}}},
        plan={"values": {"log_odds.Intercept": 0.5, "log_odds.sd(Intercept | item)": 1.5}},
    )
    rough = power(study, 40, 4, cores=1).replicates
    full = power(study, 40, 4, max_draws=15_999, cores=1).replicates
    assert (rough["log_bf"] != full["log_bf"]).all()
    errors = np.hypot(rough["log_bf_se"], full["log_bf_se"])
    assert ((rough["log_bf"] - full["log_bf"]).abs() < 3.5 * errors).all()
    near = power(study, 40, 1, threshold=np.exp(rough["log_bf_adjusted"][0] + 0.01), cores=1)
    assert near.replicates["log_bf"].item() == full["log_bf"][0]


@pytest.mark.verify
def test_a_model_with_two_modes_is_fitted_in_full():
    """The sign of `skill` is lost, so one mode alone would fall short by ln 2."""
    ease = {"formula": "1 + (1 | item)", "link": "identity", "priors": {"Intercept": 0}}
    either = {"formula": "1", "priors": "Uniform(-3, 3)"}
    study = Study(
        equations={"rate": "plogis(skill ^ 2 + ease)"},
        tasks={"t": {"equation": "rate"}},
        parameters={"skill": either, "ease": ease},
        models={"two": {}, "chance": {"equations": {"rate": 0.5}}},
        plan={"values": {"skill": 1.2, "ease.sd(Intercept | item)": 0.2}},
    )
    found, full = (power(study, 40, 1, max_draws=cap, cores=1).replicates for cap in (None, 15_999))
    assert found["log_bf"].item() == pytest.approx(full["log_bf"].item(), abs=0.2)


def test_a_fit_that_breaks_is_counted_too(coin, monkeypatch, tmp_path):
    def broken(*arguments, **options):
        raise np.linalg.LinAlgError("singular matrix")

    monkeypatch.setattr(replicate, "JointFits", broken)
    for analyse in power, recover:
        result = analyse(coin, 4, 2, model="free", cores=1)
        assert result.replicates["problems"].str.contains("singular").tolist() == [True, True]
        result.save(tmp_path / analyse.__name__)


@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_the_interval_of_a_rate_is_wilsons(events):
    (row,) = rates({"x": pd.Series(events)}, [pd.Series([0] * len(events))]).itertuples()
    expected = stats.binomtest(sum(events), len(events)).proportion_ci(method="wilson")
    assert (row.x_low, row.x_high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "free"}, "needs a rival"),
        ({"threshold": 0.1}, "threshold"),
        ({"target": 80}, "between 0 and 1"),
        ({"replicates": 0}, "replicates"),
        ({"participants": [4, 4]}, "each sample size once"),
        ({"participants": []}, "sample sizes"),
        ({"participants": [4, -1]}, "participants"),
        ({"cores": 0}, "cores"),
    ],
)
def test_an_impossible_run_is_refused_before_anything_is_saved(coin, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        power(coin, **{"participants": 4, "out": tmp_path} | options)
    assert not list(tmp_path.iterdir())
