from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from blicket.inference import compiled, peaks
from blicket.inference.bridge import bridge, log_evidence
from blicket.inference.chains import Chains
from blicket.inference.compiled import Compiled
from blicket.inference.effort import Effort
from blicket.inference.geometry import Geometry
from blicket.inference.methods import needs_sampler
from blicket.inference.target import GradientError
from blicket.inference.workers import Workers


@pytest.fixture(scope="module")
def hmc(fit):
    return partial(fit, costly=True)


def chains_at(target, points, step, duration=np.pi / 2):
    program = Compiled(target, Workers(1))
    chains = Chains(program, Geometry.unit(target.program), step, duration)
    return chains.placed(np.array(points, float), np.random.default_rng(0))


def mixture(xp, x, means, precision, log_weights):
    """Two normal components. Every test here shares its compiled code."""
    gaps = x[..., None, :] - means
    logs = log_weights - ((gaps @ precision) * gaps).sum(-1) / 2
    return xp.logaddexp(logs[..., 0], logs[..., 1])


def funnel(xp, x):
    return -(x[..., 0] ** 2) / 18 - (x[..., 1:] ** 2).sum(-1) * xp.exp(-x[..., 0]) / 2 - x[..., 0]


MEAN = np.array([3.0, -200.0, 0.01])
SDS = np.array([0.1, 30.0, 0.001])
COVARIANCE = SDS * np.array([[1, 0.99, 0], [0.99, 1, 0.1], [0, 0.1, 1]]) * SDS[:, None]
LOG_EVIDENCE = np.log(2) + np.linalg.slogdet(2 * np.pi * COVARIANCE)[1] / 2


@pytest.fixture(scope="module")
def ill_scaled(toy):
    return toy(mixture, 3, [MEAN, MEAN], np.linalg.inv(COVARIANCE), [0.0, 0.0])


def test_an_ill_scaled_normal_gives_its_moments_and_its_constant(ill_scaled, hmc):
    posterior = hmc(ill_scaled)
    assert not posterior.problems
    assert (np.abs(posterior.summary["mean"] - MEAN) < 0.1 * SDS).all()
    np.testing.assert_allclose(posterior.summary["sd"], SDS, rtol=0.06)
    assert posterior.log_evidence == pytest.approx(LOG_EVIDENCE, abs=0.02)
    assert posterior.log_evidence_se < 0.01


@pytest.mark.parametrize("seed", range(5))
def test_warm_up_reaches_the_mass_from_far_along_a_thin_ridge(ill_scaled, seed):
    start = MEAN + 30 * COVARIANCE[0] / SDS[0]
    cold = chains_at(ill_scaled, [start] * 4, 1e-4)
    draws = cold.warmed_up(0.9, np.random.default_rng(seed))[0].advanced(100)[1].positions
    assert (np.abs(draws.mean((0, 1)) - MEAN) < 0.3 * SDS).all()


def test_compiled_code_gives_the_density_and_its_gradient(ill_scaled):
    points = MEAN + SDS * np.random.default_rng(0).standard_normal((300, 3))
    program = Compiled(ill_scaled, Workers(1))
    values, gradients = program.evaluate(Geometry.unit(ill_scaled.program), points)
    np.testing.assert_allclose(values, ill_scaled.log_density(points))
    np.testing.assert_allclose(gradients, (MEAN - points) @ np.linalg.inv(COVARIANCE), rtol=1e-7)


def gumbels(xp, x):
    return -(x + xp.exp(-x)).sum(-1)


@pytest.mark.parametrize(
    "duration", [1.5, *(pytest.param(n, marks=pytest.mark.verify) for n in (4, 10))]
)
def test_moves_keep_a_skewed_density_even_with_a_coarse_step(toy, duration):
    trace = chains_at(toy(gumbels, 3), np.zeros((1, 3)), 1.0, duration).advanced(50_000)[1]
    assert trace.acceptance.mean() < 0.9  # So a missing correction would show.
    assert stats.kstest(trace.positions.ravel(), stats.gumbel_r.cdf).statistic < 0.01


@pytest.mark.verify
def test_retries_carry_a_coarse_step_into_the_neck_of_a_funnel(toy):
    chains = chains_at(toy(funnel, 3), np.zeros((4, 3)), 0.5, 4)

    def share_in_neck(retry):
        return (chains.advanced(8000, retry=retry)[1].positions[..., 0] < -4).mean()

    assert share_in_neck(True) == pytest.approx(stats.norm.cdf(-4 / 3), abs=0.025)
    assert share_in_neck(False) < 0.02


def test_advancing_leaves_the_earlier_state_as_it_was(toy):
    before = chains_at(toy(gumbels, 3), np.zeros((2, 3)), 0.5)
    after, first = before.advanced(10)
    both = np.hstack([first.positions, after.advanced(10)[1].positions])
    np.testing.assert_array_equal(before.advanced(20)[1].positions, both)


def standard_normal(xp, x):
    return -(x**2).sum(-1) / 2


def test_a_standard_normal_takes_one_step_for_a_new_draw_in_any_dimension(toy):
    trace = chains_at(toy(standard_normal, 300), np.zeros((1, 300)), 10.0).advanced(2000)[1]
    assert (trace.steps == 1).all()
    np.testing.assert_allclose(trace.acceptance, 1)
    for power in 1, 2:
        values = trace.positions[0] ** power
        assert abs(np.corrcoef(values[1:].ravel(), values[:-1].ravel())[0, 1]) < 0.15


def test_the_seed_alone_decides_the_draws(ill_scaled, hmc, monkeypatch):
    first = hmc(ill_scaled, seed=1)
    monkeypatch.setattr(compiled, "_SECONDS_PER_CALL", 0.002)
    again = hmc(ill_scaled, seed=1, cores=1)
    pd.testing.assert_frame_equal(first.draws, again.draws, check_exact=True)
    assert first.log_evidence == again.log_evidence
    assert not first.draws.equals(hmc(ill_scaled, seed=2).draws)


def test_sampling_goes_on_until_the_thresholds_are_met(ill_scaled, hmc):
    posterior = hmc(ill_scaled, draws=20)
    assert len(posterior.draws) > 400
    assert posterior.summary[["ess_bulk", "ess_tail"]].min(axis=None) >= 400
    assert posterior.summary["r_hat"].max() <= 1.01


def banana(xp, x):
    return -(x[..., 0] ** 2 + 25 * (x[..., 1] - x[..., 0] ** 2) ** 2) / 2


def backwards_banana(xp, x):
    return banana(xp, x[..., ::-1])


def test_trajectories_are_longer_where_the_geometry_leaves_a_bend(toy):
    def duration(target):
        cold = chains_at(target, np.zeros((4, target.program.dimension)), 0.1)
        return cold.warmed_up(0.9, np.random.default_rng(0))[0].duration

    assert duration(toy(standard_normal, 300)) < 2 < 3 < duration(toy(backwards_banana, 2))


def test_the_cap_is_kept_and_named(ill_scaled, hmc):
    posterior = hmc(ill_scaled, max_draws=30)
    assert len(posterior.draws) == 4 * 30
    assert any("Too few effective draws" in problem for problem in posterior.problems)


def test_modes_of_equal_mass_share_the_draws(toy, hmc):
    target = toy(mixture, 3, [[-1.0, 0, 0], [1.0, 0, 0]], 1e4 * np.eye(3), [0.0, 0.0])
    posterior = hmc(target, evidence=False)
    assert (posterior.modes, posterior.problems) == (2, [])
    assert posterior.summary.at["x0", "mean"] == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("distance", [1, 3, 4, 5, 6])
def test_modes_that_chains_pass_between_count_once(toy, hmc, distance):
    target = toy(mixture, 3, [[0, 0, 0], [0.2 * distance, 0, 0]], 25 * np.eye(3), [0.0, -1.0])
    posterior = hmc(target, seed=distance)
    truth = np.logaddexp(0, -1) + 1.5 * np.log(2 * np.pi / 25)
    assert not posterior.problems
    assert posterior.log_evidence == pytest.approx(truth, abs=0.05)


def test_three_lagging_chains_are_restarted_and_reported(toy):
    means = np.outer([-1, 1], np.ones(20))
    target = toy(mixture, 20, means, 1e2 * np.eye(20), [-100.0, 0.0])
    cold = chains_at(target, means[[0, 0, 0, 1]], 0.01)
    chains, notes = cold.warmed_up(0.9, np.random.default_rng(0))
    assert ["restarted" in note for note in notes] == [True] * 3
    assert chains.advanced(100)[1].positions.mean() == pytest.approx(1, abs=0.01)


def root_where_positive(xp, x, shift):
    return standard_normal(xp, x) + xp.where(x[..., 0] > shift, 0 * xp.sqrt(x[..., 0] - shift), 0)


@pytest.mark.parametrize("shift", [100, 0.5, -1])
def test_a_gradient_that_is_nan_where_there_is_mass_is_refused_with_its_point(toy, hmc, shift):
    with pytest.raises(GradientError) as caught:
        hmc(toy(root_where_positive, 3, shift), max_draws=200)
    assert -5 < caught.value.point[0] < shift


def test_a_funnel_is_sampled_down_to_its_neck(toy, hmc):
    posterior = hmc(toy(funnel, 3))
    assert not posterior.problems
    assert posterior.summary.loc["x0", ["mean", "sd"]].tolist() == pytest.approx([0, 3], abs=0.3)
    assert posterior.log_evidence == pytest.approx(np.log(3 * (2 * np.pi) ** 1.5), abs=0.1)


def cliff(xp, x):
    return standard_normal(xp, x) - 1e9 * xp.maximum(x[..., 0] - 1, 0)


def test_divergences_lead_to_retuning(toy, hmc):
    posterior = hmc(toy(cliff, 3), max_draws=1000, evidence=False)
    assert any("retuned" in note for note in posterior.notes)


def test_a_large_error_of_the_evidence_is_met_with_more_proposals(toy):
    rng = np.random.default_rng(0)
    chains, _ = chains_at(toy(gumbels, 3), np.zeros((4, 3)), 0.5).warmed_up(0.9, rng)
    trace = chains.advanced(300)[1]
    found = chains.compiled, chains.geometry, trace.positions, trace.log_densities, rng
    (_, first_error), (estimate, error) = log_evidence(*found), log_evidence(*found, wanted_error=0)
    assert error < 0.9 * first_error
    assert estimate == pytest.approx(0, abs=3 * error)


def test_the_chains_own_log_densities_give_the_bridge_what_it_would_work_out(toy):
    rng = np.random.default_rng(0)
    chains, _ = chains_at(toy(gumbels, 3), np.zeros((4, 3)), 0.5).warmed_up(0.9, rng)
    trace = chains.advanced(700)[1]
    fewer = np.where(np.arange(700) < 50, trace.log_densities, np.nan)
    reused, afresh = (
        log_evidence(chains.compiled, chains.geometry, trace.positions, own, deepcopy(rng))
        for own in (trace.log_densities, fewer)
    )
    assert reused == pytest.approx(afresh, abs=1e-8)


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


def test_in_many_dimensions_a_guess_at_a_width_does_not_rank_the_peaks():
    centres = np.outer([-1, 1], np.ones(300))

    def gradient(x):
        gaps = x[:, None] - centres
        logs = np.array([0, -10]) - (gaps**2).sum(-1) / 2
        return np.logaddexp(*logs.T), -gaps[range(len(x)), logs.argmax(1)]

    guesses = np.outer([0.3, 2], np.ones(300))
    ends = centres, gradient(centres)[0], guesses
    found = peaks._distinct(lambda x: gradient(x)[0], gradient, *ends, np.ones(300))
    assert [peak.point[0] for peak in found] == [-1, 1]
    assert found[0].log_mass - found[1].log_mass == pytest.approx(10)


@pytest.mark.parametrize(
    ("size", "cost", "compiles"),
    [(4, 50_000, False), (4, 49_999, True), (5, 50_000, True), (12, 100, False), (13, 100, True)],
)
def test_few_coefficients_need_no_compiler_if_they_are_cheap_or_very_costly(
    toy, size, cost, compiles
):
    assert needs_sampler(toy(gumbels, size).program, cost, Effort()) is compiles
