import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from blicket.inference import peaks
from blicket.inference.target import QUADRATURE


@pytest.fixture(scope="module")
def on_grid(fit):
    def on_grid(target):
        posterior = fit(target)
        assert (posterior.method, posterior.problems) == (QUADRATURE, [])
        return posterior

    return on_grid


@given(st.floats(-500, 500), st.floats(-4, 2), st.floats(-0.98, 0.98))
def test_any_bivariate_normal_is_found_and_integrated(toy, on_grid, centre, log_sd, correlation):
    sds = np.array([10**log_sd, 1.0])
    root = np.linalg.cholesky([[1, correlation], [correlation, 1]])

    def density(xp, x):
        return -(np.linalg.solve(root, ((x - [centre, 2]) / sds).T) ** 2).sum(0) / 2

    posterior = on_grid(toy(density, 2))
    assert posterior.log_evidence == pytest.approx(
        np.log(2 * np.pi * sds[0] * root[1, 1]), abs=1e-4
    )
    row = posterior.summary.loc["x0"]
    found = (row[["mode", "mean", "hdi_low", "hdi_high"]] - centre) / sds[0]
    np.testing.assert_allclose(found, [0, 0, -1.96, 1.96], atol=5e-3)
    assert posterior.draws.corr().iloc[0, 1] == pytest.approx(correlation, abs=0.05)


def test_a_skewed_density_has_its_mode_and_shortest_interval(toy, on_grid):
    posterior = on_grid(toy(lambda xp, x: stats.gumbel_r.logpdf(x[:, 0], 3, 2), 1))
    row, truth = posterior.summary.loc["x0"], stats.gumbel_r(3, 2)
    assert posterior.log_evidence == pytest.approx(0, abs=1e-7)
    np.testing.assert_allclose(row[["mode", "mean", "sd"]], [3, truth.mean(), truth.std()], 1e-5)
    assert truth.cdf(row.hdi_high) - truth.cdf(row.hdi_low) == pytest.approx(0.95, abs=1e-5)
    assert truth.pdf(row.hdi_high) == pytest.approx(truth.pdf(row.hdi_low), rel=5e-3)
    assert stats.kstest(posterior.draws["x0"], truth.cdf).statistic < 0.003


def test_cauchy_tails_are_reached(toy, on_grid):
    posterior = on_grid(toy(lambda xp, x: stats.cauchy.logpdf(x[:, 0], 1, 2), 1))
    assert posterior.log_evidence == pytest.approx(0, abs=1e-3)


def test_a_ridge_too_thin_for_any_grid_is_left_to_sampling(toy, fit):
    def ridge(xp, x):
        return -(x[:, 0] ** 2) / 2 - ((x[:, 1] - 0.7 * x[:, 0] - 0.1) / 1e-4) ** 2 / 2

    posterior = fit(toy(ridge, 2))
    assert posterior.method != QUADRATURE
    assert posterior.log_evidence == pytest.approx(np.log(2 * np.pi * 1e-4), abs=0.02)


@given(st.floats(0.5, 3), st.floats(-3, 0), st.floats(-3, 3))
@example(0.783203125, -3, -1)
@example(0.559, -2.895, 2.213)
def test_two_modes_give_their_whole_mass_within_the_stated_error(toy, fit, gap, log_sd, log_ratio):
    def density(xp, x):
        first, second = stats.norm.logpdf(x[:, 0], 0, 0.1), stats.t.logpdf(x[:, 0], 5, gap, sd)
        return np.logaddexp(first, second + log_ratio)

    sd = 0.1 * 10**log_sd
    posterior = fit(toy(density, 1))
    assert not posterior.problems
    assert abs(posterior.log_evidence - np.logaddexp(0, log_ratio)) < 4 * posterior.log_evidence_se
    assert 0 < posterior.log_evidence_se < 0.02


def test_a_narrow_peak_gets_its_own_width_whatever_the_optimiser_guessed():
    def log_density(x):
        return stats.t.logpdf(x[:, 0], 5, 0, 1e-4)

    scale = peaks._narrowed(log_density, np.zeros(1), log_density(np.zeros((1, 1)))[0], np.ones(1))
    assert 0.3e-4 < scale[0] < 5e-4
