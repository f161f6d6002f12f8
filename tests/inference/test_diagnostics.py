import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal

from blicket.inference.diagnostics import effective_size
from blicket.inference.summary import summarise


@given(st.integers(20, 700), st.floats(-0.95, 0.999), st.integers(0, 3), st.integers(0, 99))
def test_diagnostics_are_those_of_arviz(length, memory, digits, seed):
    rng = np.random.default_rng(seed)
    draws = signal.lfilter([1], [1, -memory], rng.standard_t(3, (5, 4, length)))
    draws[0] = draws[0].round(digits)  # Rejected moves repeat a draw.
    draws[1, 0] += 1
    draws[2, 0] *= 3
    found = summarise(pd.DataFrame(draws.reshape(5, -1).T))
    assert_allclose(found["ess_bulk"], array_stats.ess(draws, method="bulk"))
    assert_allclose(found["ess_tail"], array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))
    assert_allclose(found["r_hat"], array_stats.rhat(draws))
    assert_allclose(found[["hdi_low", "hdi_high"]], array_stats.hdi(draws.reshape(5, -1), 0.95))
    assert effective_size(draws[3]) == pytest.approx(array_stats.ess(draws[3], method="mean"))


def test_the_effective_size_of_an_autoregression_is_its_closed_form():
    series = signal.lfilter([1], [1, -0.6], np.random.default_rng(0).standard_normal((4, 50_000)))
    assert effective_size(series) == pytest.approx(series.size * 0.4 / 1.6, rel=0.05)


def test_chains_that_never_moved_fail_the_diagnostics():
    found = summarise(pd.DataFrame({"stuck": np.repeat([0.0, 1, 2, 3], 100)}))
    assert not found.at["stuck", "r_hat"] < 1.01
