import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from blicket.inference.quadrature import integrate


def on_grid(target):
    return integrate(target, target.log_density, 1000, np.random.default_rng(0))


@given(st.floats(-500, 500), st.floats(-4, 2), st.floats(-0.98, 0.98))
def test_any_bivariate_normal_is_found_and_integrated(toy, centre, log_sd, correlation):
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


def test_a_skewed_density_has_its_mode_and_shortest_interval(toy):
    posterior = on_grid(toy(lambda xp, x: stats.gumbel_r.logpdf(x[:, 0], 3, 2), 1))
    row, truth = posterior.summary.loc["x0"], stats.gumbel_r(3, 2)
    assert posterior.log_evidence == pytest.approx(0, abs=1e-7)
    np.testing.assert_allclose(row[["mode", "mean", "sd"]], [3, truth.mean(), truth.std()], 1e-5)
    assert truth.cdf(row.hdi_high) - truth.cdf(row.hdi_low) == pytest.approx(0.95, abs=1e-5)
    assert truth.pdf(row.hdi_high) == pytest.approx(truth.pdf(row.hdi_low), rel=5e-3)
    assert stats.kstest(posterior.draws["x0"], truth.cdf).statistic < 0.003


def test_cauchy_tails_are_reached(toy):
    posterior = on_grid(toy(lambda xp, x: stats.cauchy.logpdf(x[:, 0], 1, 2), 1))
    assert posterior.log_evidence == pytest.approx(0, abs=1e-3)


def test_a_ridge_too_thin_for_any_grid_is_left_to_the_sampler(toy):
    def ridge(xp, x):
        return -(x[:, 0] ** 2) / 2 - ((x[:, 1] - 0.7 * x[:, 0] - 0.1) / 1e-4) ** 2 / 2

    assert on_grid(toy(ridge, 2)) is None
