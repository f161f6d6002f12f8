"""A leading `~` is the home folder in every path, also where no shell has expanded it."""

from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import blicket
from blicket import InputError
from blicket.cli import app
from blicket.designs import load_design
from blicket.experiment.store import Store
from blicket.output import check_writable, write_files

STUDY = """
[tasks.novelty]
kind = "common_ground"
data = "{data}"

[parameters]
common_ground = "1"
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.chdir(tmp_path)
    yield home
    assert not list(tmp_path.rglob("~"))


def study(home, data="novelty.csv"):
    (home / "study.toml").write_text(STUDY.format(data=data), encoding="utf-8")
    return blicket.load_study("~/study.toml")


def test_output_folders(home):
    write_files("~/out", {"a.txt": "a"})
    (home / "out" / "a.txt").write_text("edited")
    with pytest.raises(InputError, match="already has"):
        check_writable("~/out", ["a.txt"])


def test_saved_fits(home):
    fit = blicket.load(Path(__file__).parent / "study" / "fit-format-1.nc")
    fit.save("~/pilot/fit.nc")
    pd.testing.assert_frame_equal(blicket.load("~/pilot").summary(), fit.summary())
    CliRunner().invoke(app, ["report", "~/pilot"], catch_exceptions=False)
    assert (home / "pilot" / "report.html").is_file()


def test_study_files_and_the_data_that_they_name(home):
    CliRunner().invoke(app, ["new", "~/new.toml"], catch_exceptions=False)
    assert blicket.Study.from_toml("~/new.toml").tasks
    blicket.simulate(study(home), 5).save("~/simulated")
    assert "novelty.csv" in repr(study(home, "~/simulated/novelty.csv").check("."))


def test_simulated_data_cannot_stand_in_for_a_file_in_the_home_folder(home):
    with pytest.raises(InputError, match="inside the output folder"):
        blicket.simulate(study(home, "~/novelty.csv"), 5).save("simulated")


def test_saved_replicates(home):
    blicket.recover(study(home), 5, replicates=1, cores=1, out="~/runs")
    assert list((home / "runs").glob("*.jsonl"))


def test_experiments(home):
    assert Store("~/trials.sqlite", create=True).path == home / "trials.sqlite"
    variant = 'name = "mine"\nextends = "mutual-exclusivity"\npictures = "~/pictures"\n'
    (home / "mine.toml").write_text(variant, encoding="utf-8")
    assert load_design("~/mine.toml").materials.pictures == home / "pictures"


def test_a_papers_data(home):
    with pytest.raises(InputError) as refusal:
        blicket.reproduce("cue-integration", "~/data")
    assert str(home / "data") in str(refusal.value)
