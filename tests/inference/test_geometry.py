"""Whatever is learnt, a geometry must be a bijection with the Jacobian that it claims."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from blicket import Parameter, Study, Task
from blicket.arrays import load_jax, log
from blicket.fitting.blocks import split
from blicket.inference.bend import Bend
from blicket.inference.compiled import Compiled
from blicket.inference.geometry import Geometry, learn
from blicket.inference.marginals import Skew, Tails
from blicket.inference.target import log_density
from blicket.inference.workers import Workers


@pytest.fixture(scope="module")
def block():
    rng = np.random.default_rng(0)
    trials = pd.DataFrame(
        {
            "x": rng.normal(size=60),
            "y": rng.integers(0, 2, 60),
            "id": rng.choice(list("abc"), 60),
            "item": rng.choice(list("pq"), 60),
            "correct": rng.integers(0, 2, 60),
        }
    )
    study = Study(
        tasks={"choice": Task("logistic")},
        parameters={"log_odds": Parameter("1 + x + (1 + x + y | id) + (1 + x || item)")},
    )
    (block,) = split(study.check(trials).models["base"], ["choice"], {})
    return block


def random_geometry(program, rng):
    unit = Geometry.unit(program)
    geometry = jax.tree.map(lambda leaf: leaf + rng.uniform(-0.3, 0.3, leaf.shape), unit)
    conditionals = tuple(
        own._replace(curvature=30 * np.einsum("ikl,jkl->ijl", own.curvature, own.curvature))
        for own in geometry.conditionals
    )
    tails, axes = (
        geometry.tails._replace(width=np.ones(program.free)),
        np.linalg.qr(geometry.axes).Q,
    )
    earlier = np.triu(np.ones((program.free, program.free)), 1)
    used = np.vstack([np.ones(program.free), earlier, earlier, earlier])
    bend = Bend(geometry.bend.slopes * used[:, None] * [[1], [0.3]])
    return geometry._replace(tails=tails, bend=bend, conditionals=conditionals, axes=axes)


@given(st.integers(0, 1000))
def test_a_geometry_inverts_and_keeps_the_density(block, seed):
    rng, program = np.random.default_rng(seed), block.program
    geometry, white = random_geometry(program, rng), rng.normal(0, 0.5, (1, program.dimension))
    point = geometry.restore(white, program)
    np.testing.assert_allclose(geometry.whiten(point, program), white, atol=1e-8)

    steps = 1e-6 * np.eye(program.dimension)
    jacobian = geometry.restore(white + steps, program) - geometry.restore(white - steps, program)
    log_jacobian = np.linalg.slogdet(jacobian / 2e-6)[1]
    expected = log_density(program, block.data, point) + log_jacobian
    found = Compiled(block, Workers(1)).evaluate(geometry, white)[0] + geometry.log_volume
    assert found == pytest.approx(expected, abs=1e-5)
    normal = stats.norm.logpdf(white).sum() - log_jacobian
    assert geometry.log_normal(point, program) == pytest.approx(normal, abs=1e-5)


def test_jax_and_numpy_give_one_density(block):
    point = np.random.default_rng(1).normal(size=block.program.dimension)
    compiled = load_jax().jit(log_density, static_argnums=0)
    expected = block.log_density(point[None])[0]
    assert float(compiled(block.program, block.data, point)) == pytest.approx(expected, rel=1e-12)


def test_the_vectorised_logarithm_is_exact_to_rounding():
    rng = np.random.default_rng(0)
    x = np.r_[np.exp(rng.uniform(-700, 700, 5000)), rng.uniform(0.5, 2, 5000), 1, 1 - 1e-16, 0]
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(load_jax().jit(log)(x), np.log(x), rtol=1e-15)
    assert jax.grad(log)(0.25) == 4


@given(st.integers(2, 40) | st.just(250), st.integers(1, 100))
def test_any_number_of_draws_gives_a_geometry_of_the_compiled_shape(toy, draws, dimension):
    program = toy(None, dimension).program
    points = np.random.default_rng(0).normal(size=(draws, dimension))
    geometry = learn(
        program, Tails.none(dimension), points, lambda geometry, white: -white
    ).geometry
    assert jax.tree.map(np.shape, geometry) == jax.tree.map(np.shape, Geometry.unit(program))
    np.testing.assert_allclose(
        geometry.restore(geometry.whiten(points, program), program), points, atol=1e-6
    )


def test_a_bend_straightens_a_curved_funnel():
    normal = np.random.default_rng(0).standard_normal((4000, 2))
    first, second = normal.T
    bent = np.c_[first, 3 * np.tanh(first) + np.exp(np.tanh(first)) * second]
    straight = Bend.learn(bent).whiten(bent)
    assert np.corrcoef(straight[:, 1], second)[0, 1] > 0.97 > np.corrcoef(bent[:, 1], second)[0, 1]
    np.testing.assert_allclose(straight.std(0), 1, atol=0.01)


@pytest.mark.parametrize("skew", [-0.6, 0, 0.3])
def test_a_skew_is_recovered(skew):
    even = np.random.default_rng(0).standard_normal((20_000, 1))
    found = Skew.learn(Skew(5.0, 0.01, skew).restore(even)[0])
    assert found.skew == pytest.approx(skew, abs=0.04)
    assert found.width == pytest.approx(0.01, rel=0.03)


def test_only_heavy_tails_are_drawn_in():
    rng = np.random.default_rng(0)
    draws = np.c_[rng.standard_normal(2000), rng.standard_t(4, 2000), rng.uniform(size=2000)]
    light = Tails.none(3).refined(draws).whiten(draws)
    np.testing.assert_allclose(light[:, [0, 2]], draws[:, [0, 2]])
    assert stats.kurtosis(light[:, 1]) < 1 < 3 < stats.kurtosis(draws[:, 1])


@pytest.mark.parametrize("size", [3, 30])
def test_a_thin_straight_ridge_is_left_straight(toy, size):
    precision = np.eye(size) + 1e6
    normal = stats.multivariate_normal(cov=np.linalg.inv(precision), seed=0)
    ridge = toy(lambda xp, x: -((x @ precision) * x).sum(-1) / 2, size)
    program, compiled = ridge.program, Compiled(ridge, Workers(1))
    geometry = compiled.learn_geometry(Tails.none(size), normal.rvs(500)).geometry
    white = geometry.whiten(normal.rvs(500), program)
    assert np.mean((white + compiled.evaluate(geometry, white)[1]) ** 2) < 0.1
