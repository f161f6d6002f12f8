"""Rivals are compiled together, which must change nothing but the wait."""

from functools import lru_cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from blicket import Study
from blicket.inference import executable
from blicket.inference.compiled import Compiled
from blicket.inference.geometry import Geometry
from blicket.inference.workers import Workers


@pytest.fixture
def groups(monkeypatch):
    """The size of each group that is compiled, starting from an empty cache."""
    sizes, compile_group = [], executable._compile
    monkeypatch.setattr(executable, "_compile", lambda m: sizes.append(len(m)) or compile_group(m))
    monkeypatch.setattr(executable, "_cached", lru_cache(lambda member: []))
    return sizes


def test_a_model_has_the_same_draws_alone_as_among_rivals(groups):
    rng = np.random.default_rng(0)
    trials = pd.DataFrame(
        {
            "child": np.arange(120) % 10,
            "x": rng.normal(size=120),
            "correct": rng.integers(0, 2, 120),
        }
    )
    formulas = {"flat": "1 + (1 | child)", "sloped": "1 + x + (1 | child)"}
    study = Study(
        tasks={"t": {"kind": "logistic"}},
        parameters={"log_odds": {"formula": "1"}},
        models={name: {"parameters": {"log_odds": {"formula": f}}} for name, f in formulas.items()},
    )
    together = study.fit(trials, draws=100, max_draws=100)
    executable._cached.cache_clear()
    alone = study.fit(trials, models="sloped", draws=100, max_draws=100)
    assert groups == [2, 1]
    pd.testing.assert_frame_equal(alone.draws("sloped"), together.draws("sloped"), check_exact=True)
    assert alone.models["sloped"].joint == together.models["sloped"].joint


def normal(xp, x, mean):
    return -((x - mean) ** 2 + np.log(2 * np.pi)).sum(-1) / 2


def test_each_member_gets_its_own_density_and_one_that_cannot_compile_spoils_no_other(
    toy, groups, monkeypatch
):
    monkeypatch.setattr(executable, "_MOST_TOGETHER", 2)
    rivals = [toy(normal, size, np.arange(size)) for size in (2, 17, 3, 16)]
    with pytest.raises(ZeroDivisionError):
        Compiled(rivals[0], Workers(1), [toy(lambda xp, x: 1 / 0, 2), *rivals])
    groups.clear()
    for target in rivals[2], rivals[0], rivals[3]:
        size = target.program.dimension
        points = np.random.default_rng(size).normal(size=(3, size))
        compiled = Compiled(target, Workers(1), rivals)
        values, gradients = compiled.evaluate(Geometry.unit(target.program), points)
        np.testing.assert_allclose(values, stats.norm.logpdf(points, np.arange(size)).sum(1))
        np.testing.assert_allclose(gradients, np.arange(size) - points)
    assert groups == [2, 1]
