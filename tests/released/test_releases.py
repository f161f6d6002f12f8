"""Each folder holds what that release wrote, from simulated data. Never write it again."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import blicket
from blicket import InputError, Study
from blicket.model import predictor

FOLDER = Path(__file__).with_name("0.1.0")
ROWS = {
    "exclusion": {"age": [2.5, 4, 4], "item": ["item01", "item02", "new"]},
    "faces": {"age": [3, 4], "utterance": ["glasses", "hat"]},
}


def assert_predicts_as_it_did(fit):
    then = pd.read_csv(FOLDER / "predictions.csv")
    for (task, model), expected in then.groupby(["task", "model"]):
        found = fit.predict(ROWS[task], task=task, model=model)
        columns = ["mean", "low", "high"]
        np.testing.assert_allclose(found[columns], expected[columns], atol=1e-10)


@pytest.fixture
def saved_again(tmp_path):
    blicket.load(FOLDER).save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_fit_opens_whole(release):
    """The later release saved the same fit again."""
    fit = blicket.load(FOLDER.with_name(release))
    assert_predicts_as_it_did(fit)
    table = fit.compare(leave_out="trial")
    np.testing.assert_allclose(table["log_evidence"], [-27.518225, -33.249365], atol=1e-6)
    np.testing.assert_allclose(table["elpd_loo"], [-28.256491, -30.961131], atol=1e-6)


def test_the_study_file_means_what_it_did():
    fit, study = blicket.load(FOLDER), Study.from_toml(FOLDER / "study.toml")
    assert study.check(FOLDER).describe_models() == fit.bound.describe_models()
    assert isinstance(fit.study, Study)


def test_a_fit_keeps_its_codings_and_learns_nothing_on_loading(saved_again, monkeypatch):
    monkeypatch.delattr(predictor, "_learn")
    assert_predicts_as_it_did(blicket.load(saved_again))


def test_damage_anywhere_is_refused_or_harmless(saved_again):
    """Zeros can fall on padding. Wherever they change a value, the file must not open."""
    content, refused = saved_again.read_bytes(), 0
    with h5py.File(saved_again) as file:
        in_draws = file["models/literal/explanation/draws"].id.get_offset() + 512
    whole = blicket.load(saved_again)
    for start in [in_draws, *range(0, len(content) - 4096, len(content) // 8)]:
        saved_again.write_bytes(content[:start] + bytes(4096) + content[start + 4096 :])
        try:
            fit = blicket.load(saved_again)
        except InputError as error:
            assert "is damaged" in str(error)
            refused += 1
        else:
            assert start != in_draws
            for name in whole.models:
                pd.testing.assert_frame_equal(fit.draws(name), whole.draws(name))
    assert refused
