"""The report adapts to any study. Large ones stand on prior draws, which need no sampler."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from blicket import InputError, Study
from blicket.fitting.model_fit import Evidence, ModelFit, Result
from blicket.inference.effort import Effort
from blicket.inference.summary import summarise
from blicket.processes import assistant
from blicket.report.files import FILE_NAMES
from blicket.report.results import check_folder, ready_to_write, write_results
from blicket.report.sections import fit_report
from blicket.results.fit import Fit


def drawn(fit):
    """The text of each figure, by name, and the page."""
    files = fit_report(fit)
    html = files.pop("report.html")
    assert all(Path(name).name.startswith((*FILE_NAMES, "for-word")) for name in files)
    drawings = {Path(name).stem: own for name, own in files.items() if name.endswith(".svg")}
    figures = {name: [*ElementTree.fromstring(svg).itertext()] for name, svg in drawings.items()}
    return figures, html


def from_the_prior(bound):
    draws = bound.models["base"].complete(pd.DataFrame(index=range(80)), 0)
    results = {"explanation": Result(draws, summarise(draws, independent=True))}
    model = ModelFit(results, Evidence({"all": (-1, 0)}), Evidence({}), ["HMC"], [], [])
    return Fit(bound, {"base": model}, 0, "integrate", Effort())


def crowd():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(2000), 3)
    trials = pd.DataFrame(
        {
            "id": [f"child-{i}" for i in person],
            "age": rng.uniform(2, 6, 2000)[person],
            "item": [f"item {i}" for i in rng.integers(0, 100, 6000)],
            "correct": rng.integers(0, 2, 6000),
        }
    )
    study = Study(
        data={"participant": "id", "age": {"column": "age", "unit": "years", "origin": 4}},
        tasks={"t": {"kind": "logistic"}},
        parameters={"log_odds": {"formula": "age + (1 + age | item) + (1 | id)"}},
    )
    return from_the_prior(study.check(trials))


def many_options(with_age):
    rng, states = np.random.default_rng(0), [f"object {i}" for i in range(10)]
    meanings = {"low": [1] * 4 + [0.1] * 6, "high": [0.1] * 4 + [1] * 6}
    trials = pd.DataFrame(
        {
            "id": np.arange(120) // 6,
            "age": 2 + np.arange(120) // 6 / 5,
            "utterance": ["low", "high"] * 60,
            "response": rng.choice(states, 120),
        }
    )
    study = Study(
        data={"participant": "id"},
        tasks={"t": {"kind": "listener", "scene": {"states": states, "meanings": meanings}}},
        parameters={"informativeness": {"formula": "age" if with_age else "1"}},
    )
    return from_the_prior(study.check(trials))


def test_a_hundred_items_and_two_thousand_unnamed_participants():
    figures, html = drawn(crowd())
    assert {"effects-log-odds-item", "effects-log-odds-id", "trajectories"} <= figures.keys()
    assert "child-" not in html + str(figures)
    assert "There is no rival" in html


@pytest.mark.parametrize("with_age", [False, True])
def test_many_options(with_age):
    figures, _ = drawn(many_options(with_age))
    assert "object 9" in " ".join(figures["model-and-data-t"])
    assert ("trajectories" in figures) == with_age


def test_a_model_with_nothing_to_estimate():
    study = Study(tasks={"t": {"kind": "common_ground", "common_ground": 0.5, "bins": ["item"]}})
    trials = pd.DataFrame({"item": list("abcabc"), "correct": [0, 1, 1, 0, 0, 1]})
    figures, html = drawn(study.fit(trials))
    assert list(figures) == ["model-and-data-t", "correlations-t"]
    assert "RMSE = 0.41" in figures["correlations-t"]  # The items' proportions are 0, 0.5 and 1.
    assert f"−{-6 * np.log(0.5):.2f}" in html


def test_an_unconverged_fit_says_so_first_and_exits_with_3(run, tmp_path):
    saved = Path(__file__).parents[1] / "study" / "fit-format-1.nc"
    result = run("report", saved, "--out", tmp_path)
    assert result.returncode == 3, result.stderr
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert '<p class="lead">No verdict' in html
    assert "The chains disagree" in html.partition("</header>")[0]
    assert (tmp_path / "figures" / "traces.svg").exists()


STUDY = """
title = "Simulated dogs"
[tasks.choice]
kind = "common_ground"
data = "trials.csv"
[parameters.common_ground]
formula = "0 + group"
[models.rates]
[models.chance]
parameters.common_ground = 0.5
"""


def test_fit_writes_what_report_writes_again(run, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "trials.csv").write_text("group,correct\n" + "=1+1,1\nb,0\n" * 20)
    first = run("fit", "study.toml", "--seed", 7, "--figures", "pdf", cwd=tmp_path)
    assert first.returncode == 0, first.stderr
    assert "Simulated dogs" in first.stdout
    out = tmp_path / "results"
    html = (out / "report.html").read_text(encoding="utf-8")
    assert "<h1>Simulated dogs</h1>" in html
    assert "random seed 7" in html
    assert ",'=1+1," in (out / "predictions.csv").read_text()

    assert (out / "figures" / "comparison.pdf").exists()

    (tmp_path / "trials.csv").unlink()
    second = run("report", "results", "--out", "again", "--figures", "pdf", cwd=tmp_path)
    assert second.returncode == 0, second.stderr
    assert all("Analysed correct in trials.csv" in own.stderr for own in (first, second))
    for path in (*out.glob("*.csv"), *out.glob("[ft]*/*"), out / "report.html"):
        assert (tmp_path / "again" / path.relative_to(out)).read_bytes() == path.read_bytes()

    (out / "figures" / "comparison.svg").write_text("edited for the paper")
    with pytest.raises(InputError, match=r"figures/comparison\.svg"):
        check_folder(out)


def test_the_terminal_gets_at_most_25_lines_however_large_the_study(run, tmp_path):
    tasks = "".join(f'[tasks.t{n}]\nkind = "common_ground"\ndata = "t{n}.csv"\n' for n in range(5))
    models = "".join(f"[models.m{n}]\nparameters.common_ground = 0.{n + 10}\n" for n in range(9))
    (tmp_path / "study.toml").write_text(f'title = "Large"\n{tasks}{models}')
    for n in range(5):
        (tmp_path / f"t{n}.csv").write_text("Pilot\ntrial,correct\n1,1\n2,NA\n3,0\n")
    result = run("fit", "study.toml", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert len((result.stdout + result.stderr).splitlines()) <= 25
    assert "Analysed correct in t0.csv" in result.stderr
    assert "Left out 1 row" in result.stderr
    html = (tmp_path / "results" / "report.html").read_text(encoding="utf-8")
    assert all(f"Task t{n}: Left out 1 row" in html for n in range(5))


def test_an_assistant_writes_the_same_files(mixed, tmp_path, monkeypatch):
    def written(name, **options):
        write_results(replace(mixed, kept={}), tmp_path / name, formats=["pdf"], **options)
        files = (path for path in (tmp_path / name).rglob("*") if path.is_file())
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in files}

    alone = written("alone")
    # This process would fail if the assistant's share came back to it.
    for own in "predictions.against_trials", "storage.as_netcdf":
        monkeypatch.delattr(f"blicket.results.{own}")
    monkeypatch.delattr("blicket.report.data_figures.model_and_data")
    with assistant(int) as delegate:
        assert written("assisted", delegate=delegate) == alone


@pytest.mark.parametrize(
    ("cores", "trials", "formula", "assisted"),
    [
        (2, 6000, "x", True),
        (1, 6000, "x", False),
        (2, 600, "x", False),
        (2, 6000, "x + (1 | id)", False),
    ],
)
def test_only_a_long_report_of_few_coefficients_gets_an_assistant(
    monkeypatch, cores, trials, formula, assisted
):
    monkeypatch.setattr("blicket.report.results.cores", lambda: cores)
    monkeypatch.setattr("blicket.report.results.assistant", lambda load: nullcontext("assistant"))
    rows = np.arange(trials)
    frame = pd.DataFrame({"x": rows / trials, "id": rows // 2, "correct": rows % 2})
    study = Study(tasks={"t": {"kind": "logistic"}}, parameters={"log_odds": {"formula": formula}})
    with ready_to_write(study.check(frame)) as delegate:
        assert (delegate == "assistant") == assisted
