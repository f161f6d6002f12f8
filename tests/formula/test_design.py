import dataclasses
import json

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blicket.errors import InputError
from blicket.formula.design import Coding, group_labels
from blicket.formula.parse import parse

rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "a": rng.choice(["p", "q", "r"], 120),
        "b": rng.choice(["s", "t"], 120),
        "c": rng.choice(["u", "v"], 120),
        "x": rng.uniform(1, 5, 120),
        "z": rng.normal(size=120),
    }
)


def learn(text, frame=ROWS):
    return Coding.learn(parse(text).terms, frame)


@pytest.mark.parametrize(
    "text",
    [
        "1",
        "a*b*x",
        "0 + a",
        "0 + a + b",
        "0 + x + a*b",
        "0 + a:b",
        "0 + a + a:x",
        "a/b",
        "a:x",
        "x + x:a",
        "(a + b + c)^2",
        "log(x)*b + scale(z) + exp(z) + log10(x)",
    ],
)
def test_the_matrix_is_formulaics(text):
    expected = formulaic.model_matrix(text, ROWS)
    coding = learn(text)
    assert list(coding.names) == [name.replace("[T.", "[") for name in expected.columns]
    np.testing.assert_allclose(coding.matrix(ROWS), expected)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("b:c", "Intercept b[s]:c[u] b[t]:c[u] b[s]:c[v] b[t]:c[v]"),
        ("0 + x + x:b", "x x:b[s] x:b[t]"),
        ("0 + b:x + c:x", "b[s]:x b[t]:x c[v]:x"),
        ("x:b + x:c", "Intercept x:b[s] x:b[t] x:c[v]"),
    ],
)
def test_rs_rule_holds_where_formulaic_has_its_own(text, names):
    assert learn(text).names == tuple(names.split())


def test_arithmetic_has_rs_precedence():
    matrix = learn("0 + I(-x^2) + I(x - z - 1) + I(x/2*z) + I(2^-x) + I(x^2^0.5)").matrix(ROWS)
    x, z = ROWS.x, ROWS.z
    np.testing.assert_allclose(matrix.T, [-(x**2), x - z - 1, x / 2 * z, 2**-x, x ** (2**0.5)])


@pytest.mark.parametrize(
    ("text", "values", "levels"),
    [
        ("v", ["b", "B", "a", "Z", "é"], ("a", "b", "B", "é", "Z")),
        ("v", ["a1", "aa", "a_b", "a b", "a-b"], ("a b", "a_b", "a-b", "a1", "aa")),
        ("v", [True, False], ("FALSE", "TRUE")),
        ("v", pd.Categorical(["a", "z"], categories=["unused", "z", "a"]), ("z", "a")),
        ("factor(v)", [10.0, 2.0, 2.5], ("2", "2.5", "10")),
        ("relevel(v, ref = 'c')", ["a", "b", "c"], ("c", "a", "b")),
    ],
)
def test_levels_come_in_rs_order(text, values, levels):
    assert learn(text, pd.DataFrame({"v": values})).levels[0][1] == levels


@given(st.lists(st.integers(0, 119), max_size=5))
def test_a_stored_coding_codes_any_rows_as_it_did_the_first(positions):
    coding = learn("a * scale(x) + I(scale(z, scale = FALSE)^2) + factor(b)")
    stored = Coding.from_dict(json.loads(json.dumps(dataclasses.asdict(coding))))
    assert stored == coding
    assert hash(stored) == hash(coding)
    np.testing.assert_array_equal(
        stored.matrix(ROWS.iloc[positions]), coding.matrix(ROWS)[positions]
    )


def test_centring_alone_keeps_the_unit():
    centred = learn("0 + scale(x, scale = FALSE)").matrix(ROWS)[:, 0]
    np.testing.assert_allclose(centred, ROWS.x - ROWS.x.mean())


def test_a_level_is_the_same_as_an_integer_a_float_or_text():
    coding = learn("factor(v)", pd.DataFrame({"v": [2, 3]}))
    for value in (3, 3.0, "3"):
        assert coding.matrix(pd.DataFrame({"v": [value]})).tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        ("vv", [1, 2], "no column 'vv'. Did you mean 'v'"),
        ("v", [1, None], "no value in row 1"),
        ("v", ["a", "a"], "is 'a' in every row"),
        ("scale(v)", ["a", "b"], "must hold numbers"),
        ("scale(v)", [2, 2], "values that vary"),
        ("log(v)", [1, 0], "not a finite number in row 1"),
        ("relevel(v, 'c')", ["a", "b"], "no level 'c'"),
        ("factor(v)", range(3000), "limit of 2,000"),
        ("v", [], "no rows"),
    ],
)
def test_unusable_values_are_explained(text, values, message):
    with pytest.raises(InputError, match=message):
        learn(text, pd.DataFrame({"v": values}))


def test_an_unseen_level_is_refused():
    with pytest.raises(InputError, match=r"a is 'new' in row 1.*p, q, r"):
        learn("a").matrix(pd.DataFrame({"a": ["p", "new"]}))


def test_nested_groups_keep_their_levels_apart():
    frame = pd.DataFrame({"school": ["a:b", "a", "a"], "class": ["c", "b:c", 1.0]})
    outer, inner = parse("(1 | school/class)").groups
    assert list(group_labels(outer, frame)) == ["a:b", "a", "a"]
    assert list(group_labels(inner, frame)) == ["'a:b':c", "a:'b:c'", "a:1"]
