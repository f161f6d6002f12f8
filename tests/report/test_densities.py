import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from blicket.report.posterior_figures import _blurred


@given(st.integers(0, 1000), st.floats(0.5, 60))
def test_a_histogram_is_smoothed_as_scipy_would(seed, sd):
    counts = np.random.default_rng(seed).random(160)
    expected = ndimage.gaussian_filter1d(counts, sd, mode="reflect", radius=round(4 * sd))
    np.testing.assert_allclose(_blurred(counts, sd), expected, rtol=1e-12)
