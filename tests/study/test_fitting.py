import sys

import pandas as pd
import pytest

from blicket import InputError, Study, simulate
from blicket.fitting.fitting import JointFits
from blicket.inference.effort import Effort
from blicket.progress import shows_progress

STUDY = Study(tasks={"novelty": {"kind": "common_ground"}}, parameters={"common_ground": "1"})
TRIALS = pd.DataFrame({"correct": [1, 1, 0, 1]})


def test_a_joint_fit_is_that_of_the_whole_study():
    (whole,) = STUDY.fit(TRIALS).models.values()
    (joint,) = JointFits(STUDY.check(TRIALS).models, 0, Effort.of(None, None), ()).fits.values()
    assert vars(joint) | {"results": None} == vars(whole) | {"results": None}
    pd.testing.assert_frame_equal(*(fit.results["explanation"].draws for fit in (joint, whole)))


def test_a_negative_seed_is_refused():
    with pytest.raises(InputError, match="0 or more"):
        STUDY.fit(TRIALS, seed=-1)
    with pytest.raises(InputError, match="0 or more"):
        simulate(STUDY, 5, seed=-1)


@pytest.mark.parametrize("terminal", [False, True])
@pytest.mark.parametrize("notebook", [False, True])
def test_progress_shows_in_a_terminal_or_notebook_unless_told(terminal, notebook, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    if not notebook:
        monkeypatch.delitem(sys.modules, "ipykernel")
    assert shows_progress(None) == (terminal or notebook)
    assert shows_progress(True)
    assert not shows_progress(False)
