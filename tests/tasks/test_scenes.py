"""Users' scenes: the classic cases as study files, and any scenes against the engine."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from blicket import RSA, InputError, Study, Task
from blicket.arrays import load_jax
from blicket.tasks.kind import Request

FACES = """
[tasks.faces]
kind = "listener"
informativeness = 1
scene.states = ["bare", "glasses", "both"]
scene.meanings = { hat = [0, 0, 1], glasses = [false, true, true] }
"""
MODIFIERS = """
[tasks.production]
kind = "speaker"
informativeness = 1
rsa.graded = "exp"

[tasks.production.scene]
max_words = 2
reliability = { size = 0.8, colour = 0.99 }
objects = [
    { size = "big", colour = "blue" },
    { size = "big", colour = "red" },
    { size = "small", colour = "blue" },
]
"""
PRICES = [50, 51, 500, 501, 1000, 1001, 5000, 5001, 10000, 10001]
# Each price's prior, P(upset), and the expected L₁("10000") when calm and when upset.
HYPERBOLE = np.array(
    [
        [0.4205, 0.3173, 0.0209445586, 0.1896299430],
        [0.3865, 0.3173, 0.0192510628, 0.1742972008],
        [0.0533, 0.7920, 0.0008088460, 0.0599961294],
        [0.0538, 0.7920, 0.0008164337, 0.0605589448],
        [0.0223, 0.8933, 0.0001735979, 0.0283121623],
        [0.0211, 0.8933, 0.0001642564, 0.0267886379],
        [0.0112, 0.9524, 0.0000388956, 0.0151603159],
        [0.0111, 0.9524, 0.0000385483, 0.0150249560],
        [0.0083, 0.9864, 0.0030440475, 0.2318216130],
        [0.0120, 0.9864, 0.0018655171, 0.1512643329],
    ]
)


def test_hat_and_glasses(study_file, predict):
    study = study_file(
        FACES
        + """
        [models]
        deeper.tasks.faces.rsa.depth = 2
        keener.tasks.faces.informativeness = 2
        literal.tasks.faces.rsa.depth = 0
        """
    )
    expected = {"base": 3 / 4, "deeper": 5 / 6, "keener": 5 / 6, "literal": 1 / 2}
    for model, glasses in expected.items():
        found = predict(study, {"utterance": ["hat", "glasses"]}, "both", model)
        assert_allclose(found, [[0, 0, 1], [0, glasses, 1 - glasses]])


def test_features_that_an_object_has_or_lacks(predict):
    objects = {
        "bare": {"hat": False},
        "glasses": {"hat": False, "glasses": True},
        "both": {"hat": True, "glasses": True},
    }
    task = {"kind": "listener", "informativeness": 1, "scene": {"objects": objects}}
    assert_allclose(predict(task, {"utterance": ["glasses"]}, "both"), [[0, 3 / 4, 1 / 4]])


def test_scalar_implicature(study_file, predict):
    study = study_file("""
        [tasks.apples]
        kind = "listener"
        informativeness = 1
        scene.states = [0, 1, 2, 3, 4]
        scene.meanings = { none = [1, 0, 0, 0, 0], some = [0, 1, 1, 1, 1], all = [0, 0, 0, 0, 1] }
    """)
    assert_allclose(predict(study, {"utterance": ["some"]})[0], np.array([0, 5, 5, 5, 1]) / 16)


def test_hyperbole_on_the_engine_and_as_a_scene(study_file, predict):
    states = [(price, mood) for price in PRICES for mood in ("calm", "upset")]
    prior = [
        weight * share for weight, upset, *_ in HYPERBOLE.tolist() for share in (1 - upset, upset)
    ]
    goals = {
        "price": [price for price, _ in states],
        "affect": [mood for _, mood in states],
        "both": [f"{price} {mood}" for price, mood in states],
        "rounded": [round(price, -1) for price, _ in states],
        "rounded_and_affect": [f"{round(price, -1)} {mood}" for price, mood in states],
    }
    meaning, expected = np.repeat(np.eye(10), 2, axis=1), HYPERBOLE[:, 2:].ravel()
    belief = RSA().listener(
        meaning[:, :, None],
        prior=prior,
        cost=[price % 10 for price in PRICES],
        goal=np.transpose([np.unique(g, return_inverse=True)[1] for g in goals.values()]),
        latent_prior=np.ones(5),
    )
    assert_allclose(belief[8], expected, atol=1e-9)

    lines = ["[tasks.kettle]", "kind = 'listener'", "informativeness = 1", "[tasks.kettle.scene]"]
    lines += [f"states = {goals['both']}", f"prior = {prior}"]
    lines += [f"meanings.{u} = {row}" for u, row in zip(PRICES, meaning.tolist(), strict=True)]
    lines += [f"costs.{price} = 1" for price in PRICES[1::2]]
    lines += [f"goals.{name} = {labels}" for name, labels in goals.items()]
    found = predict(study_file("\n".join(lines)), {"utterance": [10000]}, "50 calm")
    assert_allclose(found[0], expected, atol=1e-9)


def test_a_vague_adjective(study_file, predict):
    prices = list(range(2, 31, 4))
    lexicons = [f"lexicons.{t}.expensive = {[int(p >= t) for p in prices]}" for t in prices]
    study = study_file(
        f"""
        [tasks.price]
        kind = "listener"
        informativeness = 2
        [tasks.price.scene]
        states = {prices}
        prior = [1, 2, 3, 4, 4, 3, 2, 1]
        meanings.silence = {[1] * 8}
        costs.expensive = 1
        """
        + "\n".join(lexicons)
    )
    expected = [0.0056, 0.0235, 0.0575, 0.1175, 0.1836, 0.2225, 0.2291, 0.1608]
    assert_allclose(predict(study, {"utterance": ["expensive"]}, 30)[0], expected, atol=5e-5)


def test_redundant_modifiers(study_file):
    study = study_file(MODIFIERS + "[models.keen]\ntasks.production.informativeness = 30")
    fit = study.fit(pd.DataFrame({"target": [3], "response": ["small blue"]}))
    mild, keen = (fit.predict(model=m).set_index("option")["mean"] for m in ("base", "keen"))
    words = ["big", "small", "blue", "red", "big blue", "big red", "small blue"]
    assert sorted(mild.index) == sorted(words)
    assert_allclose(mild[words], [0.09, 0.20, 0.18, 0.09, 0.12, 0.10, 0.21], atol=0.005)
    assert_allclose(keen[["small", "small blue"]], [0.21, 0.79], atol=0.005)


def random_scene(rng, name):
    """Settings for a task, and the engine's arguments for the same scene with `x` at 0.3."""
    utterances, states = rng.integers(2, 6, 2)
    lexicons, goals = rng.integers(1, 3), rng.integers(0, 3)
    values = {0: 0, 1: 1, "x": 0.3, "1 - x": 0.7}
    written = rng.choice(np.array(list(values), object), (lexicons, utterances, states))
    written[:, 0], written[:, :, 0] = 1, "x"  # Something can always be said and meant.
    words = [f"{name}{u}" for u in range(utterances)]
    labels = rng.integers(0, 2, (goals, states)) if goals else np.arange(states)[None]
    weights = [rng.uniform(0.2, 1, size) for size in (states, utterances, lexicons, len(labels))]
    settings = {
        "states": [f"s{s}" for s in range(states)],
        "lexicons": {n: dict(zip(words, t.tolist(), strict=True)) for n, t in enumerate(written)},
        "prior": weights[0].tolist(),
        "costs": {word: f"x * {cost}" for word, cost in zip(words, weights[1], strict=True)},
        "lexicon_prior": dict(enumerate(weights[2])),
        "goals": dict(enumerate(labels[:goals].tolist())),
        "goal_prior": dict(enumerate(weights[3][:goals])),
    }
    meaning = np.vectorize(values.get, otypes=[float])(written)
    return settings, {
        "meaning": np.moveaxis(np.repeat(meaning, len(labels), 0), 0, -1),
        "prior": weights[0],
        "cost": 0.3 * weights[1],
        "goal": np.tile(labels, (lexicons, 1)).T,
        "latent_prior": np.outer(*weights[2:]).ravel(),
    }


@given(
    st.sampled_from(["listener", "speaker"]),
    st.builds(
        RSA,
        depth=st.integers(1, 2),
        prior_at=st.sampled_from(["every", "top"]),
        graded=st.sampled_from(["weight", "exp"]),
        latent=st.sampled_from(["known", "averaged"]),
    ),
    st.sampled_from([0, 0.2]),
    st.booleans(),
    st.integers(0, 999),
)
def test_scenes_that_differ_by_trial_match_the_engine(predict, kind, rsa, noise, one_cue, seed):
    rng = np.random.default_rng(seed)
    scenes = {name: random_scene(rng, name) for name in "abc"}
    rows, expected = [], []
    for name, (settings, scene) in scenes.items():
        if kind == "listener":
            table, cues = rsa.listener(alpha=1.7, **scene), list(settings["costs"])
        else:
            table, cues = rsa.speaker(alpha=1.7, **scene).T, settings["states"]
        for cue in [len(cues) - 1] if one_cue else range(len(cues)):
            rows.append({"scene": name, "utterance": cues[cue], "target": cues[cue]})
            expected.append((1 - noise) * table[cue] + noise / len(table[cue]))
    task = {"kind": kind, "rsa": rsa, "informativeness": 1.7, "x": 0.3, "noise": noise}
    task["scenes"] = {name: settings for name, (settings, _) in scenes.items()}
    found = predict(task, rows, "s0" if kind == "listener" else "a0")
    assert_allclose(np.concatenate(found), np.concatenate(expected), rtol=1e-9)


@pytest.mark.parametrize("kind", ["listener", "speaker"])
def test_padded_scenes_have_the_right_gradient(kind):
    jax, rng = load_jax(), np.random.default_rng(3)
    scenes = {name: random_scene(rng, name)[0] for name in "abc"}
    task = Task(kind, scenes=scenes, rsa={"graded": "exp"}, informativeness=1, x=0.3)
    game = Study(tasks={"task": task}).rivals["base"].tasks["task"].kind
    cue = np.arange(2)[:, None]
    rule, tables, _ = game.prepare(
        Request({"scene": np.arange(3)[None], "utterance": cue, "target": cue})
    )

    def first_option(x):
        return rule({"informativeness": 1.7, "x": x, **tables})[0].clip(-50).sum()

    slope = (first_option(0.3 + 1e-6) - first_option(0.3 - 1e-6)) / 2e-6
    assert jax.jit(jax.grad(first_option))(0.3) == pytest.approx(slope, rel=1e-5)


def test_a_scene_keeps_the_shared_costs_and_word_order():
    study = Study(
        tasks={
            "say": Task(
                "speaker",
                informativeness=1,
                scene={"max_words": 2, "costs": {"size": 1, "colour": 2}},
                scenes={
                    "one": {"objects": [{"size": "big", "colour": "red"}]},
                    "two": {"objects": [{"colour": "red", "size": "big"}], "costs": {"red": 3}},
                },
            )
        }
    )
    table = study.fit(pd.DataFrame({"scene": ["one", "two"], "target": 1, "response": "big red"}))
    found = table.predict().pivot(index="scene", columns="option", values="mean")
    weights = np.exp(-np.array([[1, 3, 2], [1, 4, 3]]))
    assert_allclose(found[["big", "big red", "red"]], weights / weights.sum(1, keepdims=True))


@pytest.mark.parametrize(
    ("setting", "link"),
    [
        ({"prior": ["x", 1]}, "log"),
        ({"prior": ["x + 1", 1]}, "log"),
        ({"prior": ["x", "1 − x"]}, "logit"),
        ({"prior": ["(1 + x) / 2", "(1 - x) / 2"]}, "logit"),
        ({"prior": ["exp(x) / (1 + exp(x))", 1]}, "identity"),
        ({"costs": {"a": "x"}}, "identity"),
        ({"costs": {"a": "-log(x)"}}, "log"),
    ],
)
def test_a_parameter_takes_the_range_that_keeps_the_scene_valid(setting, link):
    scene = {"states": [1, 2], "meanings": {"a": [1, 1], "b": [0, 1]}, **setting}
    task = Task("listener", scene=scene, informativeness=1)
    study = Study(tasks={"task": task}, parameters={"x": "1"})
    assert study.rivals["base"].parameters["x"].link == link


@pytest.mark.parametrize("weight", ["x - 0.5", "1 - x - y", "100 - x", "log(x)", "x - y"])
def test_a_weight_that_can_turn_negative_is_refused(weight):
    scene = {"states": [1, 2], "meanings": {"a": [1, 1]}, "prior": [weight, 1]}
    names = {name: {"link": "log", "priors": "Normal(0, 2)"} for name in "xy" if name in weight}
    names |= {name: "1" for name in names if weight in ("1 - x - y", "x - y")}
    study = Study(
        tasks={"task": Task("listener", scene=scene, informativeness=1)}, parameters=names
    )
    with pytest.raises(InputError, match=r"(?s)row \d.* a weight is negative.*That is at x\."):
        study.check(pd.DataFrame({"utterance": ["a"], "response": [1]}))


@pytest.mark.parametrize(
    ("prior", "priors", "first"),
    [
        (["p * q", "1 - p * q"], "Beta(2, 2)", 1 / 4),
        (["p * q / 2", "1 - p * q / 2"], "Beta(2, 2)", 1 / 8),
        (["p + q", "1 - p - q"], "Uniform(0, 0.3)", 0.3),
    ],
)
def test_weights_that_the_priors_keep_valid_are_fitted(prior, priors, first):
    scene = {"states": [1, 2], "meanings": {"a": [1, 1]}, "prior": prior}
    study = Study(
        tasks={"task": Task("listener", scene=scene, informativeness=1)},
        parameters={name: {"priors": priors} for name in "pq"},
    )
    fit = study.fit(pd.DataFrame({"utterance": ["a"], "response": [1]}))
    assert fit.models["base"].joint.value == pytest.approx(np.log(first), abs=2e-3)


def test_a_speaker_at_depth_two_addresses_a_listener_with_the_prior(predict):
    scene = {"states": [1, 2], "meanings": {"a": [1, 1], "b": [0, 1]}, "prior": [1, 9]}
    task = {"kind": "speaker", "informativeness": 1, "scene": scene}
    # S₁(a | 1) = 1 and S₁(a | 2) = 1/3, so L₁(2 | a) = 3/4, beside L₁(2 | b) = 1.
    found = predict(task | {"rsa": {"depth": 2, "prior_at": "top"}}, {"target": [2]}, "a")
    assert_allclose(found, [[3 / 7, 4 / 7]])


def test_a_parameter_may_have_any_name_that_the_equations_use(predict):
    names = ["cost", "prior", "state", "meaning", "L0", "utterance", "log", "cost_"]
    product = " * ".join(names)
    scene = {"states": [1, 2], "meanings": {"a": [1, 1], "b": [0, 1]}, "costs": {"b": product}}
    task = {"kind": "speaker", "informativeness": 1, "scene": scene, **dict.fromkeys(names, 1.1)}
    odds = 2 * np.exp(-(1.1 ** len(names)))
    assert_allclose(predict(task, {"target": [2]}, "a"), [[1 / (1 + odds), odds / (1 + odds)]])


def test_a_table_may_hold_any_number_of_expressions(predict):
    scene = {"states": list(range(400)), "meanings": {"a": [f"x + {n}" for n in range(400)]}}
    task = {"kind": "listener", "rsa": {"depth": 0}, "scene": scene, "x": 1}
    assert_allclose(predict(task, {"utterance": ["a"]})[0], np.arange(1, 401) / (200 * 401))


def test_a_probability_too_small_for_a_float_keeps_its_logarithm():
    scene = {"states": ["a", "b"], "meanings": {"short": [1, 1], "long": [0, 1]}}
    task = Task("speaker", scene=scene | {"costs": {"long": 10}}, informativeness=100, counts="n")
    trials = pd.DataFrame({"target": "b", "response": ["short", "long"], "n": [39, 1]})
    fit = Study(tasks={"task": task}).fit(trials)
    assert fit.models["base"].joint.value == pytest.approx(100 * (np.log(2) - 10))


def large_task(size):
    meaning = np.tri(size) * np.random.default_rng(0).integers(1, 3, (size, size))
    scene = {"states": list(range(size)), "meanings": dict(enumerate(meaning.tolist()))}
    return meaning, Task("listener", scene=scene, informativeness=1.5)


def test_a_thousand_utterances_by_a_thousand_states():
    meaning, task = large_task(1000)
    heard = np.arange(1000)
    fit = Study(tasks={"large": task}).fit(pd.DataFrame({"utterance": heard, "response": heard}))
    expected = np.log(RSA().listener(meaning, alpha=1.5).diagonal()).sum()
    assert fit.models["base"].joint.value == pytest.approx(expected)


def test_compiled_code_does_not_grow_with_the_scene():
    def operations(size):
        study = Study(tasks={"large": large_task(size)[1]})
        kind = study.rivals["base"].tasks["large"].kind
        return len(kind.prepare(Request({"utterance": np.arange(size)})).rule.program.steps)

    assert operations(10) == operations(200)
