"""The published reference games, fitted to their authors' data."""

import json

import pytest


@pytest.fixture
def reference_games(authors_data, study_file):
    folder = authors_data / "reference-games"
    lines = [
        """
        [tasks.production]
        kind = "speaker"
        data = "bda_data.csv"
        rename = { scene = "condition" }
        constants = { target = 1 }
        labels.response.size_color = "size color"
        rsa = { graded = "exp", cost_scaling = "none" }
        scene.max_words = 2
        scene.reliability = { size = "x_size", color = "x_color" }
        scene.costs = { size = "size_cost", color = "color_cost" }
        [parameters]
        x_size.priors = "Uniform(0, 1)"
        x_color.priors = "Uniform(0, 1)"
        informativeness.priors = "Uniform(0, 40)"
        size_cost.priors = "Uniform(0, 40)"
        color_cost.priors = "Uniform(0, 40)"
        [tasks.production.scenes]
        """
    ]
    for scene in json.loads((folder / "unique_conditions.json").read_text(encoding="utf-8")):
        objects = (f"{{ size = '{o['size']}', color = '{o['color']}' }}" for o in scene["context"])
        lines.append(f"{scene['condition']}.objects = [{', '.join(objects)}]")
    return study_file("\n".join(lines)), folder


def test_reference_games_likelihood_at_the_published_values(reference_games):
    study, folder = reference_games
    published = [0.79, 0.88, 31.4, 0.02, 0.03]
    fixed = {f"{name}.Intercept": x for name, x in zip(study.parameters, published, strict=True)}
    assert study.fit(folder, fixed=fixed).models["base"].joint.value == pytest.approx(
        -869.14, abs=0.005
    )


def test_reference_games_fit_from_default_starting_points(reference_games):
    study, folder = reference_games
    fit = study.fit(folder)
    found = fit.summary().loc[[f"{name}.Intercept" for name in study.parameters]]
    assert fit.converged
    # The expected values are rounded, and have Monte Carlo error of their own.
    assert (
        abs(found["mean"] - [0.78, 0.88, 33.2, 0.09, 0.10]) < [0.01, 0.01, 0.3, 0.02, 0.02]
    ).all()
    assert (
        abs(found["sd"] - [0.01, 0.01, 1.6, 0.08, 0.10]) < [0.005, 0.005, 0.2, 0.02, 0.02]
    ).all()
