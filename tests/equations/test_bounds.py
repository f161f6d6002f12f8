"""A guard is left out on the strength of bounds, so no result may ever lie outside them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blicket.equations.bounds import Bounds, of_result
from blicket.equations.primitives import ELEMENTWISE

ORDERED = st.lists(st.floats(allow_nan=False), min_size=3, max_size=3).map(sorted)


@pytest.mark.parametrize("operation", ["+", "-", "*", "/", "maximum", "exp", "abs"])
@settings(max_examples=200)
@given(ORDERED, ORDERED, st.booleans())
def test_a_result_is_within_its_bounds(operation, first, second, sizes):
    operands = [first] if operation in ("exp", "abs") else [first, second]
    if sizes:
        operands = [sorted(map(abs, own)) for own in operands]
    low, high = of_result(operation, [Bounds(own[0], own[2]) for own in operands])
    with np.errstate(all="ignore"):
        results = ELEMENTWISE[operation](*np.meshgrid(*operands))
    assert not ((results < low) | (results > high)).any()
    assert low <= high
