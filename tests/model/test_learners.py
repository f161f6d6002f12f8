"""Learners against plain loops over their trials, and against the known answers on real data."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import blicket
from blicket import InputError, Study, gallery
from blicket.arrays import load_jax
from blicket.fitting.blocks import split
from blicket.inference.target import log_density

CROSS_SITUATIONAL = Path(__file__).parents[1] / "equations" / "cases" / "cross-situational.toml"
KNOWN = {  # The log likelihood at decay 0.97, baseline 0.2, informativeness 1.5, and the evidence.
    "counting": (-7529.6353, -6900.69),
    "literal": (-7184.3680, -6802.46),
    "aligning": (-7116.5061, -6669.61),
    "pragmatic": (-7197.7162, -6620.18),
}


def evidence(fit):
    return fit.compare(loo=False).set_index("model")["log_evidence"]


def test_the_cross_situational_likelihoods(authors_data):
    values = {"decay": 0.97, "baseline": math.log(0.2), "informativeness": 1.5}
    fixed = {f"{name}.Intercept": value for name, value in values.items()}
    fit = Study.from_toml(CROSS_SITUATIONAL).fit(authors_data / "cross-situational", fixed=fixed)
    assert evidence(fit).to_dict() == pytest.approx({n: v[0] for n, v in KNOWN.items()}, abs=1e-4)


@pytest.mark.verify
def test_the_cross_situational_evidences(authors_data):
    fit = Study.from_toml(CROSS_SITUATIONAL).fit(authors_data / "cross-situational")
    assert fit.converged
    assert evidence(fit).to_dict() == pytest.approx({n: v[1] for n, v in KNOWN.items()}, abs=0.15)
    summary = fit.summary().loc[["informativeness.Intercept", "baseline.Intercept"]]
    np.testing.assert_allclose(summary["mean"], [0.356, -3.92], rtol=0.02)
    np.testing.assert_allclose(summary["sd"], [0.037, 0.28], rtol=0.12)


SIZE = 14
# Each update in the language and in NumPy. The first three change only a block of cells.
UPDATES = {
    "rate * m + heard * shown": lambda m, other, h, s, r: r * m + h * s,
    "m + rate * heard * (shown - m)": lambda m, other, h, s, r: m + r * h * (s - m),
    "ifelse(sum(heard, word) > 1, m * rate + heard * normalise((m + 1) * shown, object), m)": (
        lambda m, other, h, s, r: (
            m * r + h * (m + 1) * s / ((m + 1) * s).sum(1, keepdims=True) if h.sum() > 1 else m
        )
    ),
    "pmax(m ^ 2 * rate / (1 + m), heard * shown)": (
        lambda m, other, h, s, r: np.maximum(m**2 * r / (1 + m), h * s)
    ),
    "other + rate * heard * shown": lambda m, other, h, s, r: other + r * h * s,
}


def lexicon_study(update, formula="1"):
    return Study(
        dimensions=dict.fromkeys(["word", "object"], range(SIZE)),
        memory={"m": {"start": "0.1 * rate", "update": update}, "other": {"update": "m"}},
        equations={"choice": "normalise(m + 0.1, object)"},
        tasks={
            "t": {
                "equation": "choice",
                "options": "object",
                "sequence": "child",
                "order": "trial",
                "sets": {"heard": "word", "shown": "object"},
            }
        },
        parameters={"rate": {"formula": formula, "link": "logit"}},
    )


def histories(seed, children=4):
    """Of unequal lengths, in no order, with responses on some trials."""
    rng = np.random.default_rng(seed)

    def some():
        return " ".join(map(str, rng.choice(SIZE, rng.integers(1, 4), replace=False)))

    rows = [
        {"child": child, "x": child / 2, "trial": 3 * trial, "heard": some(), "shown": some()}
        | ({"word": rng.integers(SIZE), "response": rng.integers(SIZE)} if trial % 3 == 1 else {})
        for child in range(children)
        for trial in range(rng.integers(2, 16))
    ]
    return pd.DataFrame(rows).sample(frac=1, random_state=rng).reset_index(drop=True)


def by_hand(trials, update, rate_at):
    """The log likelihood, and each child's last memory."""
    total, last = 0.0, {}
    for child, own in trials.sort_values("trial").groupby("child"):
        rate = rate_at(own["x"].iloc[0])
        m, other = np.full((SIZE, SIZE), 0.1 * rate), 0.0
        for row in own.itertuples():
            if not np.isnan(row.response):
                weights = m[int(row.word)] + 0.1
                total += np.log(weights[int(row.response)] / weights.sum())
            heard, shown = (
                np.isin(range(SIZE), np.int_(c.split())) for c in (row.heard, row.shown)
            )
            m, other = UPDATES[update](m, other, 1.0 * heard[:, None], 1.0 * shown, rate), m
        last[child] = m
    return total, last


@pytest.mark.parametrize("update", UPDATES)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_any_update_matches_a_loop(update, seed):
    trials = histories(seed)
    fixed = {"rate.Intercept": 0.3, "rate.x": -0.8}
    fit = lexicon_study(update, "1 + x").fit(trials, fixed=fixed, draws=20)
    total, last = by_hand(trials, update, lambda x: special.expit(0.3 - 0.8 * x))
    assert evidence(fit).item() == pytest.approx(total)
    np.testing.assert_allclose(fit.memory("m")["mean"], np.ravel(list(last.values())), atol=1e-12)


def test_children_with_the_same_history_cost_as_much_as_one():
    update, few = next(iter(UPDATES)), histories(0)
    copies = [
        few.assign(child=few["child"] + 4 * n, response=(few["response"] + n) % SIZE)
        for n in range(9)
    ]
    many = pd.concat(copies, ignore_index=True)
    blocks = [
        split(lexicon_study(update, "1 + x").check(own).models["base"], ["t"], known)[0]
        for own in (few, many)
        for known in [{"rate.Intercept": 0.3, "rate.x": -0.8}]
    ]
    assert (
        blocks[1].data.tasks[0].statistics.shape[1:] == blocks[0].data.tasks[0].statistics.shape[1:]
    )
    total, _ = by_hand(many, update, lambda x: special.expit(0.3 - 0.8 * x))
    assert blocks[1].log_density(np.zeros((1, 0))) == pytest.approx(total)


@pytest.mark.parametrize("update", [*UPDATES][2::2])
def test_jax_agrees_with_numpy_in_value_and_gradient(update):
    (model,) = lexicon_study(update, "1 + x + (1 | child)").check(histories(0)).models.values()
    (block,) = split(model, ["t"], {})
    point = np.random.default_rng(0).normal(size=block.program.dimension)
    jax = load_jax()
    traced = jax.jit(jax.value_and_grad(lambda p, data: log_density(block.program, data, p)))
    value, gradient = traced(point, block.data)
    steps = 1e-6 * np.eye(len(point))
    assert value == pytest.approx(block.log_density(point[None])[0])
    slopes = (block.log_density(point + steps) - block.log_density(point - steps)) / 2e-6
    np.testing.assert_allclose(gradient, slopes, atol=1e-6)


@pytest.fixture(scope="module")
def counter():
    update = next(iter(UPDATES))
    fixed = {"rate.Intercept": 0.3, "rate.x": -0.8}
    return lexicon_study(update, "1 + x").fit(histories(1), fixed=fixed, draws=20), update


def test_the_memory_after_any_trial(counter):
    fit, update = counter
    early = histories(1).query("child == 2 and trial <= 3")
    _, last = by_hand(early, update, lambda x: special.expit(0.3 - 0.8 * x))
    table = fit.memory("m", {"child": 2, "trial": 3})
    assert list(table) == ["child", "trial", "word", "object", "mean", "low", "high"]
    np.testing.assert_allclose(table["mean"], last[2].ravel())
    with pytest.raises(InputError, match="There is no trial '4'"):
        fit.memory("m", {"trial": 4})


def test_new_rows_are_a_history_of_their_own(counter, tmp_path):
    counter[0].save(tmp_path / "fit.nc")
    rows = {"x": 0.375, "heard": ["1", "1", ""], "shown": ["2 3", "2", ""], "word": [None, None, 1]}
    table = blicket.load(tmp_path).predict(rows)
    weights = np.full(SIZE, 0.05 / 4 + 0.1)
    weights[[2, 3]] += 1.5, 0.5
    np.testing.assert_allclose(table["mean"], weights / weights.sum())


def test_a_question_may_set_only_what_stays_the_same(counter):
    fit = counter[0]
    rows = fit.bound.observations["t"].trials.frame.assign(x=0.0).reset_index(drop=True)
    expected = fit.predict(rows.astype({"heard": str, "shown": str})).query("option == '3'")
    found = fit.contrast("x", 0, 1, option="3")["first"].item()
    assert found == pytest.approx(expected["mean"].mean())
    with pytest.raises(InputError, match="word changes within a history"):
        fit.contrast("word", 1, 2, option="3")


def sticky(**settings):
    """A learner who tends to repeat her last choice."""
    return Study(
        dimensions={"side": ["left", "right"]},
        memory={"last": {"update": "chosen"}},
        equations={"choice": "softmax(habit * last, side)"},
        tasks={"t": {"equation": "choice", "options": "side", "sequence": "child", **settings}},
        parameters={"habit": {"priors": "Normal(0, 2)"}},
        models={"habit": {}, "none": {"equations": {"choice": "normalise(1, side)"}}},
    )


def repeats(trials):
    before = trials.groupby("child")["response"].shift()
    return (before == trials["response"])[before.notna()]


@pytest.mark.parametrize("noise", [0, 0.4])
def test_simulation_runs_the_learner_forwards(noise):
    study = sticky(noise=noise)
    trials = blicket.simulate(study, 100, values={"habit": 1.5}, trials=30).data["t"]
    expected = (1 - noise) * special.expit(1.5) + noise / 2
    assert repeats(trials).mean() == pytest.approx(expected, abs=0.025)


def test_an_update_uses_the_response_that_was_given():
    trials = blicket.simulate(sticky(), 10, values={"habit": 1}, trials=12).data["t"]
    same, habit = repeats(trials), np.linspace(-8, 8, 4001)
    logs = same.sum() * habit - len(same) * np.logaddexp(0, habit) - 10 * math.log(2)
    prior = np.exp(-(habit**2) / 8) / math.sqrt(8 * math.pi)
    found = evidence(sticky().fit(trials))
    assert found["habit"] == pytest.approx(
        np.log(np.trapezoid(np.exp(logs) * prior, habit)), abs=0.003
    )
    assert found["none"] == pytest.approx(-120 * math.log(2))


def test_power_for_a_learner():
    result = blicket.power(sticky(), 10, 4, values={"habit": 2}, trials=12, cores=1)
    assert result.table()["power"].item() == 1


def test_a_mixture_of_learners_matches_a_sum_over_classes():
    study = sticky()
    models = study.models | {"some": {"mixture": {"of": ["habit", "none"], "by": "child"}}}
    study = Study(**study.given | {"models": models})
    values = {"habit": 3, "share.class[habit]": 0.5, "share.class[none]": 0.5}
    trials = blicket.simulate(study, 12, model="some", values=values, trials=9).data["t"]
    same = repeats(trials).groupby(trials["child"]).sum().to_numpy()
    learners = special.expit(3) ** same * special.expit(-3) ** (8 - same) / 2
    share = (np.arange(500)[:, None] + 0.5) / 500
    expected = np.log((share * learners + (1 - share) / 2**9).prod(1).mean())
    fit = study.fit(trials, models="some", fixed={"habit.Intercept": 3})
    assert evidence(fit).item() == pytest.approx(expected, abs=0.005)


TRIALS = pd.DataFrame(
    {
        "child": [1, 1, 1, 2],
        "trial": [1, 2, 3, 1],
        "heard": "1",
        "shown": "2",
        "word": 1,
        "response": 2,
    }
)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"trial": [1, 2, 2, 1]}, {}, "row 2: child 1 already has a row with trial 2"),
        ({"trial": [1, None, 2, 1]}, {}, "row 1: trial has no value. Every row of a history"),
        ({"child": [1, 1, None, 2]}, {}, "row 2: child has no value"),
        ({"x": [1, 1, None, 2], "response": [2, 2, None, 2]}, {}, "row 2: x has no value. Every"),
        ({"word": [1, None, 1, 1]}, {}, "row 1: word has no value. A row with a response"),
        ({"shown": ["2", "2 99", "2", "2"]}, {}, "row 1: '2 99' lists something"),
        ({"ok": [1, 0, 1, 1]}, {"where": {"ok": 1}}, "row 1: leaving this row out.* history"),
        ({}, {"sequence": None, "order": None}, "sequence: a memory needs the column"),
    ],
)
def test_what_would_change_a_history_is_refused(change, settings, message):
    study = lexicon_study(next(iter(UPDATES)), "1 + x")
    with pytest.raises(InputError, match=message):
        tasks = {"t": study.tasks["t"].given | settings}
        Study(**study.given | {"tasks": tasks}).check(
            TRIALS.assign(x=[1, 1, 1, 2]).assign(**change)
        )


def test_a_filter_may_leave_out_a_whole_history():
    study = lexicon_study(next(iter(UPDATES)))
    tasks = {"t": study.tasks["t"].given | {"where": {"child": 1}}}
    assert len(Study(**study.given | {"tasks": tasks}).check(TRIALS).observations["t"].steps) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"equations": {"choice": "normalise(chosen + last, side)"}}, "only an update may use"),
        ({"memory": {"last": {"start": "last", "update": "chosen"}}}, "`start` comes before"),
        ({"memory": {"last": {"update": "chosen +"}}}, "memory.last.update"),
        ({"memory": {"habit": {"update": 1}}}, "defined twice"),
    ],
)
def test_a_memory_that_cannot_work_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Study(**sticky().given | change)


@pytest.mark.parametrize("name", ["cross-situational", "retention", "bayesian-learner"])
def test_the_gallery_recovers_what_it_simulates(name, tmp_path):
    study = Study.from_toml(gallery.write_example(name, tmp_path)[0])
    first = next(iter(study.models))
    for data in tmp_path, blicket.simulate(study, 150, seed=2).data:
        fit = study.fit(data, draws=100)
        summary = fit.summary(first).loc[[f"{key}.Intercept" for key in study.plan.values]]
        assert fit.best == first
        assert (abs(summary["mean"] - [*study.plan.values.values()]) < 3 * summary["sd"]).all()


def test_a_fit_is_the_design_of_the_next_study(counter):
    fit = counter[0]
    (trials,) = blicket.simulate(fit.study, 8, fit=fit).data.values()
    assert len(trials) == 2 * len(histories(1))
    assert trials["response"].notna().sum() == 2 * histories(1)["response"].notna().sum()
