import numpy as np
import pandas as pd
import pytest
from blackjax.mcmc.hmc import HMCState
from scipy import stats

from blicket.inference import chains, sampling
from blicket.inference.bridge import bridge
from blicket.inference.compiled import RUN, Chain, Compiled, Run
from blicket.inference.geometry import Geometry
from blicket.inference.workers import Workers


def mixture(xp, x, means, precision, log_weights):
    """Two normal components. Every test here shares its compiled code."""
    gaps = x[..., None, :] - means
    logs = log_weights - ((gaps @ precision) * gaps).sum(-1) / 2
    return xp.logaddexp(logs[..., 0], logs[..., 1])


def funnel(xp, x):
    return -(x[..., 0] ** 2) / 18 - x[..., 1] ** 2 * xp.exp(-x[..., 0]) / 2 - x[..., 0] / 2


MEAN = np.array([3.0, -200.0, 0.01])
SDS = np.array([0.1, 30.0, 0.001])
COVARIANCE = SDS * np.array([[1, 0.99, 0], [0.99, 1, 0.1], [0, 0.1, 1]]) * SDS[:, None]
LOG_EVIDENCE = np.log(2) + np.linalg.slogdet(2 * np.pi * COVARIANCE)[1] / 2


@pytest.fixture(scope="module")
def ill_scaled(toy):
    return toy(mixture, 3, [MEAN, MEAN], np.linalg.inv(COVARIANCE), [0.0, 0.0])


def test_an_ill_scaled_normal_gives_its_moments_and_its_constant(ill_scaled, nuts):
    posterior = nuts(ill_scaled)
    assert not posterior.problems
    assert (np.abs(posterior.summary["mean"] - MEAN) < 0.1 * SDS).all()
    np.testing.assert_allclose(posterior.summary["sd"], SDS, rtol=0.06)
    assert posterior.log_evidence == pytest.approx(LOG_EVIDENCE, abs=0.02)
    assert posterior.log_evidence_se < 0.01


def test_a_probe_gives_the_density_and_its_gradient(ill_scaled):
    points = MEAN + SDS * np.random.default_rng(0).standard_normal((40, 3))
    compiled = Compiled(ill_scaled.program, ill_scaled.data)
    values, gradients = compiled.evaluate(Geometry.unit(ill_scaled.program), points)
    np.testing.assert_allclose(values, ill_scaled.log_density(points))
    np.testing.assert_allclose(gradients, (MEAN - points) @ np.linalg.inv(COVARIANCE), rtol=1e-7)


def gumbels(xp, x):
    return -(x + xp.exp(-x)).sum(-1)


@pytest.mark.parametrize("leap", [0, 3, 12])
def test_leaps_keep_a_skewed_density_even_with_a_coarse_step(toy, leap):
    target, seed = toy(gumbels, 2), np.array([0, 1], np.uint32)
    compiled, unit = Compiled(target.program, target.data), Geometry.unit(target.program)
    (value,), (gradient,) = compiled.evaluate(unit, np.zeros((1, 2)))
    chain, runs = Chain.at(HMCState(np.zeros(2), value, gradient), 0.8, 0), []
    for _ in range(200):
        chain, run = compiled.advance(unit, chain, seed, RUN, None, leap)
        runs.append(run)
    run = Run(*map(np.concatenate, zip(*runs, strict=True)))
    assert run.acceptance.mean() < 0.9  # So a missing correction would show.
    assert stats.kstest(run.positions.ravel(), stats.gumbel_r.cdf).statistic < 0.01
    if leap:
        leaps = run.steps.reshape(-1, 10)[:, 1:]
        assert leaps.mean() == pytest.approx(leap + 0.5, rel=0.02)


def standard_normal(xp, x):
    return -(x**2).sum(-1) / 2


def test_no_step_size_sends_most_trajectories_round_in_circles(toy):
    target = toy(standard_normal, 300)
    compiled, unit = Compiled(target.program, ()), Geometry.unit(target.program)
    x = np.random.default_rng(0).standard_normal(300)
    for step in 0.205, 0.43:  # 31 and 15 steps come to just over 2π.
        chain = Chain.at(HMCState(x, -(x @ x) / 2, -x), step, 0)
        run = compiled.advance(unit, chain, np.zeros(2, np.uint32), 100, None, 0)[1]
        assert np.median(run.steps) * step < 7


def test_the_seed_alone_decides_the_draws(ill_scaled, nuts, monkeypatch):
    first = nuts(ill_scaled, seed=1)
    monkeypatch.setattr(chains, "_SECONDS_PER_CALL", 0.002)
    again = nuts(ill_scaled, seed=1, cores=1)
    pd.testing.assert_frame_equal(first.draws, again.draws, check_exact=True)
    assert first.log_evidence == again.log_evidence
    assert not first.draws.equals(nuts(ill_scaled, seed=2).draws)


def test_sampling_goes_on_until_the_thresholds_are_met(ill_scaled, nuts):
    posterior = nuts(ill_scaled, draws=20)
    assert len(posterior.draws) > 400
    assert posterior.summary[["ess_bulk", "ess_tail"]].min(axis=None) >= 400
    assert posterior.summary["r_hat"].max() <= 1.01


def test_short_leaps_forget_the_spread_sooner_and_cost_less(toy):
    sampler = chains.Chains(toy(standard_normal, 300), np.random.default_rng(0), Workers(1))
    sampler.warm_up(0.9)

    def memory_and_cost(short):
        sampler.short_leaps = short
        points, run = sampler.advance(200)
        assert points.var() == pytest.approx(1, abs=0.02)
        squares = points**2
        return np.corrcoef(squares[:, 1:].ravel(), squares[:, :-1].ravel())[0, 1], run.steps.mean()

    assert (np.divide(memory_and_cost(True), memory_and_cost(False)) < 0.8).all()


@pytest.mark.parametrize(
    ("r_hats", "short"),
    [([1.02, 1.0], True), ([1.0, 1.02], False), ([1.02, 1.02], False), ([1.0, 1.0], False)],
)
def test_leaps_shorten_only_if_every_miss_is_in_a_tail(r_hats, short):
    summary = pd.DataFrame({"ess_bulk": [2000, 500], "ess_tail": [900, 900], "r_hat": r_hats})
    assert sampling._only_spreads_disagree(summary) is short


def test_the_cap_is_kept_and_named(ill_scaled, nuts):
    posterior = nuts(ill_scaled, max_draws=30)
    assert len(posterior.draws) == 4 * 30
    assert any("Too few effective draws" in problem for problem in posterior.problems)


def test_chains_in_two_modes_of_equal_mass_fail(toy, nuts):
    target = toy(mixture, 3, [[-1.0, 0, 0], [1.0, 0, 0]], 1e4 * np.eye(3), [0.0, 0.0])
    posterior = nuts(target, seed=1, max_draws=300)
    assert any("disagree" in problem and "x0" in problem for problem in posterior.problems)


def test_a_chain_in_a_mode_without_mass_is_restarted_and_reported(toy, nuts):
    target = toy(mixture, 3, [[-1.0, 0, 0], [1.0, 0, 0]], 1e4 * np.eye(3), [-100.0, 0.0])
    posterior = nuts(target, seed=1)
    assert any("restarted" in note for note in posterior.notes)
    assert not posterior.problems
    assert posterior.summary.at["x0", "mean"] == pytest.approx(1, abs=0.002)


def test_divergences_lead_to_retuning(toy, nuts):
    posterior = nuts(toy(funnel, 2), max_draws=1000, evidence=False)
    assert any("retuned" in note for note in posterior.notes)


def test_a_large_error_of_the_evidence_is_met_with_more_proposals(toy, nuts, monkeypatch):
    target = toy(gumbels, 2)
    few = nuts(target, max_draws=300)
    monkeypatch.setattr("blicket.inference.bridge.MAX_ERROR", 0)
    many = nuts(target, max_draws=300)
    assert many.log_evidence_se < 0.9 * few.log_evidence_se
    assert many.log_evidence == pytest.approx(0, abs=3 * many.log_evidence_se)


@pytest.mark.parametrize("count", [800, 6400])
def test_the_bridge_error_matches_its_spread(count):
    rng = np.random.default_rng(0)

    def estimate():
        draws, proposals = 1.3 * rng.standard_normal((4, 200, 8)), rng.standard_normal((count, 8))
        ratios = (stats.norm.logpdf(x, 0, 1.3) - stats.norm.logpdf(x) for x in (draws, proposals))
        return bridge(*(7 + ratio.sum(-1) for ratio in ratios))

    values, errors = np.transpose([estimate() for _ in range(200)])
    assert values.mean() == pytest.approx(7, abs=3 * errors.mean() / np.sqrt(200))
    assert values.std() == pytest.approx(errors.mean(), rel=0.15)
