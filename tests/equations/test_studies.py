"""Studies written as equations: their known answers, and all that other tasks can do."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import blicket
from blicket import InputError, Study, Task, gallery, load_study
from blicket.study.rewriting import kind_as_equations, task_as_equations
from blicket.study.task import KINDS
from blicket.tasks.kind import Request

CASES, GALLERY = Path(__file__).with_name("cases"), Path(gallery.__file__).parent
APPLES = {
    "dimensions": {"state": [0, 1, 2, 3], "utterance": ["none", "some", "all"]},
    "equations": {
        "meaning": {"utterance": {"none": "state == 0", "some": "state > 0", "all": "state == 3"}},
        "L0": "normalise(meaning, state)",
        "S1": "softmax(alpha * log(L0), utterance)",
        "L1": "normalise(S1, state)",
    },
    "tasks": {"apples": {"equation": "L1", "options": "state", "counts": "n"}},
    "parameters": {"alpha": {"priors": "Normal(1, 2)"}},
}
TRIALS = pd.DataFrame({"utterance": "some", "response": [1, 2, 3], "n": [21, 25, 4]})


def apples(**edits):
    merged = {name: APPLES.get(name, {}) | own for name, own in edits.items() if name != "task"}
    task = APPLES["tasks"]["apples"] | edits.get("task", {})
    task = {name: value for name, value in task.items() if value is not None}
    return Study(**APPLES | merged | {"tasks": {"apples": task}})


def all_of_them(alpha):
    """L₁(3 | "some")."""
    return 1 / (3 + 2 * 3.0**alpha)


def evidence(fit, model="base"):
    return fit.models[model].joint.value


@pytest.mark.parametrize("name", ["knowledge", "irony", "scope", "white-lies"])
def test_the_command_gives_the_known_answers(name, run, tmp_path):
    assert not run("evaluate", GALLERY / f"{name}.toml", "answer", "--out", tmp_path).returncode
    expected, found = pd.read_csv(CASES / f"{name}.csv"), pd.read_csv(tmp_path / "answer.csv")
    both = expected.merge(found, on=list(expected.columns[:-1]))
    assert len(both) == len(expected) == len(found) and set(found) == set(expected)
    assert_allclose(both["value_x"], both["value_y"], atol=1e-9, rtol=0)


def test_a_study_with_no_task_shows_its_equations_but_is_not_fitted():
    study = Study.from_toml(GALLERY / "scope.toml")
    assert "L1[red, utterance] = normalise(sum(S1" in repr(study.check(GALLERY))
    with pytest.raises(InputError, match="no task"):
        study.fit(GALLERY)


def test_the_rest_of_the_gallery(tmp_path):
    def answer(name, equation="answer"):
        return Study.from_toml(gallery.write_example(name, tmp_path / equation / name)[0]).evaluate(
            equation
        )

    by_threshold = [0.1122, 0.1166, 0.1262, 0.1426, 0.1653, 0.1696, 0.1211, 0.0462]
    assert_allclose(answer("vague-adjective", "standard")["value"][:8], by_threshold, atol=5e-5)
    rare = answer("lexical-uncertainty").query("event == 'rare'")["value"].tolist()
    assert rare[0] < 1 / 3 and rare[1] > 1 / 2
    kettle = answer("hyperbole").query("utterance == 10000")
    assert (
        kettle.query("upset == 1")["value"].sum()
        > 0.9
        > 0.3
        < kettle.query("price < 1000")["value"].sum()
    )
    with pytest.raises(InputError, match="already exists"):
        answer("hyperbole")
    path, _ = gallery.write_example("modifiers", tmp_path)
    found = Study.from_toml(path).fit(tmp_path).summary("noisy_sizes")
    found = found.loc[[f"{name}.Intercept" for name in ("x_size", "x_colour", "informativeness")]]
    assert (abs(found["mean"] - [0.8, 0.95, 20]) < 3 * found["sd"]).all()


@pytest.mark.verify
def test_politeness(authors_data):
    study = Study.from_toml(CASES / "politeness.toml")
    fit = study.fit(authors_data / "politeness", models="full,no_presenting")
    assert fit.converged
    assert evidence(fit, "full") == pytest.approx(-3291.39, abs=0.3)
    assert evidence(fit, "no_presenting") == pytest.approx(-3426.33, abs=0.3)
    found = fit.summary("full").loc[["alpha.Intercept", "negation_cost.Intercept"]]
    assert_allclose(found[["mean", "sd"]], [[5.52, 0.28], [1.98, 0.23]], atol=0.04)
    assert_allclose(fit.equation("image", model="full")["mean"], [0.39, 0.5, 0.39], atol=0.02)


@pytest.mark.verify
def test_typicality(authors_data):
    study, folder = Study.from_toml(CASES / "typicality.toml"), authors_data / "typicality"
    values = zip(study.parameters, [15, 1.1, 0.7, 0.87, 0.98], strict=True)
    fixed = study.fit(folder, fixed={f"{name}.Intercept": value for name, value in values})
    assert evidence(fixed) == pytest.approx(-1167.3205, abs=1e-4)
    fit = study.fit(folder)
    assert fit.converged and evidence(fit) == pytest.approx(-1177.24, abs=0.15)
    found = fit.summary().loc[[f"{name}.Intercept" for name in list(study.parameters)[:3]]]
    assert (abs(found["mean"] - [15.9, 1.14, 0.72]) < [0.25, 0.03, 0.01]).all()


def test_rivals_guessing_and_any_equation_from_a_fit():
    study = apples(task={"noise": 0.1}, models={"literal": {"equations": {"L1": "L0"}}})
    assert list(study.rivals["literal"].parameters) == []

    def likelihood(last):
        return (0.9 * (1 - last) / 2 + 0.025) ** 46 * (0.9 * last + 0.025) ** 4

    def integral(function):
        def weighed(a):
            return function(a) * likelihood(all_of_them(a)) * stats.norm.pdf(a, 1, 2) * 1e20

        return integrate.quad(weighed, -15, 17)[0] / 1e20

    fit, total = study.fit(TRIALS), integral(lambda a: 1)
    assert evidence(fit) == pytest.approx(np.log(total), abs=1e-3)
    assert evidence(fit, "literal") == pytest.approx(np.log(likelihood(1 / 3)))
    said = fit.equation("S1", model="base").set_index(["state", "utterance"]).loc[3, "all"]
    assert said["mean"] == pytest.approx(integral(lambda a: 1 / (1 + 3.0**-a)) / total, abs=0.005)
    assert said.iloc[1] < said["mean"] < said.iloc[2]


def test_a_saved_fit_predicts_without_the_files_of_its_tables(tmp_path):
    norms = pd.DataFrame({"item": ["b", "a", "a"], "ease": [2.0, -2, 0]})
    norms.to_csv(tmp_path / "norms.csv", index=False)
    trials = pd.DataFrame({"item": ["a", "b"], "phase": ["Test", "warm-up"], "correct": [0, 1]})
    trials.to_csv(tmp_path / "recall.csv", index=False)
    study = Study(
        dimensions={"item": {"data": "norms.csv"}},
        tables={"ease": {"data": "norms.csv", "value": "ease", "repeated": "mean"}},
        equations={"right": "plogis(ease + gain * (phase == 'test'))"},
        tasks={"recall": Task(equation="right")},
        parameters={"gain": {"priors": 0.5}},
    )
    study.fit(tmp_path).save(tmp_path / "out")
    (tmp_path / "norms.csv").unlink()
    fit, rows = (
        blicket.load(tmp_path / "out"),
        {"item": ["a", "a", "b"], "phase": ["test", "x", "x"]},
    )
    assert_allclose(fit.predict(rows)["mean"], special.expit([-0.5, -1, 2]))
    assert_allclose(fit.equation("right", {"phase": "test"})["mean"], special.expit([2.5, -0.5]))


@pytest.mark.parametrize("as_function", [False, True])
def test_a_table_that_sums_to_one_has_the_evidence_of_the_dirichlet(as_function):
    task = Task(equation="share", options="face", counts="n")
    if as_function:
        task = Task(lambda share: share, options=list("abc"), counts="n")
    study = Study(
        dimensions={"face": list("abc")},
        tasks={"guess": task},
        parameters={"share": {"formula": "0 + face", "priors": "Dirichlet(1)"}},
    )
    counts = np.array([12, 3, 7])
    fit = study.fit(pd.DataFrame({"response": list("abc"), "n": counts}))
    exact = special.gammaln(counts + 1).sum() - special.gammaln(25) + np.log(2)
    assert evidence(fit) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(
    "right", ["plogis(x)", "at(softmax(x * k, k), k = 1)", "ifelse(x > 0, plogis(x), 0.5)"]
)
def test_a_failure_keeps_its_logarithm_where_success_is_all_but_sure(right):
    study = Study(dimensions={"k": [0, 1]}, equations={"p": right}, tasks={"t": {"equation": "p"}})
    fit = study.fit(pd.DataFrame({"x": [900, 2], "correct": [0, 1]}))
    assert evidence(fit) == pytest.approx(-900 + np.log(special.expit(2)))


def test_a_display_costs_its_own_objects_and_not_all():
    def largest(objects):
        study = Study(
            dimensions={"object": list(range(objects)), "word": list(range(20))},
            equations={
                "L0": "softmax(alpha * abs(object - word) + log(shown), object)",
                "S1": "softmax(log(L0), word)",
            },
            tasks={"t": Task(equation="S1", options="word", sets={"shown": "object"})},
            parameters={"alpha": "1"},
        )
        first = np.arange(1000) % (objects - 2)
        shown = np.isin(np.arange(objects)[:, None] - first, [0, 1, 2])
        kind = study.rivals["base"].tasks["t"].kind
        return kind.prepare(Request({"shown": shown, "object": first})).rule.size

    assert largest(22) == largest(200) == 3 * 20 * 1000


def predictions(study, rows, model=None):
    return study.fit(rows, models=model, draws=20).predict(rows)["mean"]


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"listener", "speaker", "linear"}))
def test_a_printed_kind_is_a_study_that_gives_the_same_numbers(kind):
    printed = tomllib.loads(kind_as_equations(kind))
    values = dict(zip(printed.pop("parameters"), [0.3, 0.8, 0.6, 0.45], strict=False))
    printed["tasks"][kind] |= values
    rows = pd.DataFrame({"alignment": ["congruent", "incongruent"], "correct": [1, 0]})
    built_in = Study(tasks={kind: Task(kind, **values)})
    assert_allclose(predictions(Study(**printed), rows), predictions(built_in, rows))


def test_only_a_built_in_task_is_printed():
    with pytest.raises(InputError, match="written as equations already"):
        task_as_equations(apples(), None, None)
    with pytest.raises(InputError, match="depend on its scene"):
        kind_as_equations("listener")


def test_printed_scenes_give_the_same_evidence():
    small, big = {"size": "small", "colour": "blue"}, {"size": "big", "colour": "blue"}
    task = Task(
        "speaker",
        rsa={"graded": "exp", "depth": 2},
        scene={"max_words": 2, "reliability": {"size": "cost"}, "costs": {"colour": 0.2}},
        scenes={
            "two": {"objects": [small, big]},
            "three": {"objects": [big, big, {"size": "tiny"}]},
        },
        rename={"target": "meant"},
        informativeness=2,
    )
    study = Study(tasks={"say": task}, parameters={"cost": "1"})
    rows = pd.DataFrame({"scene": ["two", "three"], "meant": [1, 3], "response": ["blue", "tiny"]})
    printed = Study(**tomllib.loads(task_as_equations(study, None, None)))
    fit = study.fit(rows)
    assert evidence(printed.fit(rows)) == pytest.approx(evidence(fit), abs=1e-6)
    assert fit.equation("L1").query("scene == 'two'")["mean"].sum() == pytest.approx(5)


def test_information_integration_as_equations_has_the_same_likelihood(authors_data):
    bundled, folder = (
        load_study("information-integration"),
        authors_data / "information-integration",
    )
    fixed = bundled.plan.values
    rewritten = Study.from_toml(CASES / "information-integration.toml")
    found = []
    for study, model in (bundled, "integration"), (rewritten, "base"):
        bound = study.check(folder, models=model).models[model]
        draws = bound.complete(pd.DataFrame([fixed]), 0)
        found.append([logs for _, logs in bound.independent_terms(list(bound.observations), draws)])
    assert_allclose(np.concatenate(found[0]), np.concatenate(found[1]))


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"equations": {"L1": "normalise(S2, state)"}, "task": {"alpha": None}}, "no model uses"),
        (
            {"equations": {"L0": "normalise(meanng, state) * meaning"}},
            r"(?s)Did you mean 'meaning'.*\^{6}",
        ),
        ({"equations": {"S1": "normalise(L0 ^ alpah, utterance)"}}, r"(?s)'alpah' is not.*\^{5}"),
        ({"equations": {"alpha": 1}}, "'alpha' is defined twice"),
        ({"equations": {"L0": "L1"}}, "circle: .*L1 needs S1"),
        ({"equations": {"L1": "S1"}}, r"(?s)row 0.*not sum to 1 over.*normalise\(\.\.\., state\)"),
        ({"equations": {"L1": "normalise(S1 - 0.1, state)"}}, r"(?s)weight is negative.*S1 - 0\.1"),
        ({"equations": {"L1": "normalise(S1 + alpha, state)"}}, "That is at alpha.Intercept = -"),
        ({"equations": {"L1": "normalise(S1 / state, state)", "meaning": 1}}, "divides by 0"),
        ({"equations": {"L1": "at(normalise(S1, state), utterance = 'most')"}}, "no level 'most'"),
        (
            {"dimensions": {"mood": [1, 2]}, "equations": {"L1": "normalise(S1 ^ mood, state)"}},
            "no column 'mood'.*leaves the dimension mood",
        ),
        ({"task": {"options": "states"}}, "L1 has no dimension 'states'. Did you mean 'state'"),
        ({"task": {"equation": "L2"}}, "tasks.apples.equation: there is no equation"),
        ({"task": {"sets": {"shown": "stat"}}}, "sets.shown: 'stat' is not a dimension"),
        ({"task": {"kind": "listener"}}, "`kind` or `equation`, not both"),
        ({"models": {"m": {"equations": {"l1": "L0"}}}}, "equations.l1: no task uses this"),
        ({"dimensions": {"state": [0, 1, 1.0]}}, "the level '1' is given twice"),
        ({"dimensions": {"state": {"from": 0, "to": 1, "count": 10**9}}}, "from 2 to 100,000"),
        ({"dimensions": {"my state": [1]}}, "only letters, digits and _"),
    ],
)
def test_a_fault_is_explained(edits, message):
    with pytest.raises(InputError, match=message):
        apples(**edits).check(TRIALS)


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ([0, 1, 3], "no weight for state = 2, one of 1 missing cells.*missing = NUMBER"),
        ([0, 1, 2, 3, 1], "state = 1 more than once, in rows 1, 4.*repeated"),
        ([0, 1, 2, 3, 7], "row 4: state has no level 7"),
    ],
)
def test_a_table_needs_each_cell_once(states, message):
    study = apples(
        tables={"prior": {"data": "norms.csv", "value": "weight"}},
        equations={"L1": "normalise(S1 * prior, state)"},
    )
    norms = pd.DataFrame({"state": states, "weight": np.arange(len(states)) + 1})
    with pytest.raises(InputError, match=f"tables.prior: .*{message}"):
        study.check({"apples": TRIALS, "norms.csv": norms})


def test_a_label_that_no_trial_has_is_taken_for_a_slip():
    study = apples(equations={"L1": "ifelse(speaker == 'expret', normalise(S1, state), L0)"})
    with pytest.raises(InputError, match=r"'expret', which no trial has\. Did you mean 'expert'"):
        study.check(TRIALS.assign(speaker=["expert", "child", "child"]))


def test_a_rare_cell_that_is_almost_a_label_is_taken_for_a_slip():
    equations = {"L1": "ifelse(speaker == 'same', normalise(S1, state), L0)"}
    speakers = ["same"] * 12 + ["new", "smae"]
    trials = pd.DataFrame({"utterance": "some", "response": 1, "n": 1, "speaker": speakers})
    with pytest.raises(InputError, match="'smae', which looks like a slip for 'same'"):
        apples(equations=equations).check(trials)
    apples(equations=equations, task={"levels": {"speaker": ["same", "new", "smae"]}}).check(trials)


@pytest.mark.parametrize(
    ("equation", "formula", "fixed", "expected"),
    [
        ("plogis(a * (age >= 4))", "1", "a.Intercept", special.expit([0, 1])),
        ("plogis(a)", "0 + log(age)", "a.log(age)", [3.5 / 4.5, 5 / 6]),
    ],
)
def test_age_never_counts_from_the_youngest_where_that_changes_the_model(
    equation, formula, fixed, expected
):
    def study(**origin):
        return Study(
            data={"age": {"column": "age", **origin}},
            equations={"p": equation},
            tasks={"t": Task(equation="p")},
            parameters={"a": formula},
            plan={"ages": [3, 5]},
        )

    trials = pd.DataFrame({"age": [3.5, 5], "correct": [0, 1]})
    for use in lambda: study().check(trials), lambda: blicket.simulate(study(), 4, prior=True):
        with pytest.raises(InputError, match="add origin = 0"):
            use()
    assert_allclose(study(origin=0).fit(trials, fixed={fixed: 1}).predict()["mean"], expected)


def test_evaluating_says_what_it_needs():
    study = apples()
    assert study.evaluate("L1", {"alpha": "2"})["value"][10] == pytest.approx(all_of_them(2))
    keen = apples(models={"keen": {"parameters": {"alpha": 5}}}).evaluate("L1", model="keen")
    assert keen["value"][10] == pytest.approx(all_of_them(5))
    for values, message in [
        ({}, "needs a value for alpha"),
        ({"alpha": "two"}, "alpha needs a finite number"),
        ({"alpha": 1, "alhpa": 1}, "Did you mean 'alpha'"),
    ]:
        with pytest.raises(InputError, match=message):
            study.evaluate("L1", values)
