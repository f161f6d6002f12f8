import pandas as pd
import pytest


def test_simulate_fit_and_plan_from_the_fit(coin_file, tmp_path, run):
    data, fitted, planned = (tmp_path / name for name in ("data", "fit", "plan"))
    value = "common_ground.Intercept=0.2"
    assert (
        run("simulate", coin_file, "--participants", 300, "--set", value, "--out", data).returncode
        == 0
    )
    assert run("fit", coin_file, "--data", data, "--out", fitted).returncode == 0
    options = "--participants", 50, "--replicates", 4, "--cores", 1, "--out", planned
    result = run("recover", coin_file, "--from", fitted, *options)
    assert "from the fit's posterior under free" in result.stdout
    true = pd.read_csv(planned / "estimates.csv")["true"]
    assert true.nunique() == 4
    assert true.tolist() == pytest.approx([0.2] * 4, abs=0.06)
    assert pd.read_csv(planned / "confusion.csv").set_index("true model").loc["free", "free"] == 1


def test_one_task_can_keep_its_size(tmp_path, run):
    options = "--participants", 5, "--sample", "novelty=7", "--ages", "3,4", "--trials", 6
    assert run("simulate", "information-integration", *options, "--out", tmp_path).returncode == 0
    for name, count in ("me", 5), ("novelty", 7), ("combination", 5):
        trials = pd.read_csv(tmp_path / f"{name}.csv")
        assert trials.groupby("subid").size().tolist() == [6] * count
        assert set(trials["subage"]) == {3}


@pytest.mark.parametrize(
    ("option", "value"), [("--participants", "4;8"), ("--ages", "3"), ("--set", "bias")]
)
def test_a_mistyped_option_is_named(coin_file, tmp_path, run, option, value):
    result = run("power", coin_file, option, value, "--out", tmp_path)
    assert result.returncode == 2
    assert f"Write {option}" in result.stderr


@pytest.mark.verify
def test_the_demo_finds_the_model_that_it_simulated(tmp_path, run):
    result = run("demo", "--out", tmp_path)
    assert result.returncode == 0
    assert "simulated" in result.stdout
    assert len((result.stdout + result.stderr).splitlines()) <= 25
    assert "prior" not in result.stdout + result.stderr
    assert "Simulated data" in (tmp_path / "report.html").read_text(encoding="utf-8")
    comparison = pd.read_csv(tmp_path / "comparison.csv")
    assert len(comparison) == 6
    assert comparison["model"].iloc[0] == "integration"
