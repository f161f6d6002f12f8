"""The information-integration study: its joint fit, and the whole command."""

import subprocess
import sys
import tempfile
from functools import partial

from benchmarks import samplers
from benchmarks.harness import MEMORY, WALL, Benchmark, Figures, data

STUDY = "information-integration"


def joint_blicket(small: bool, age: str = "age_month") -> Figures:
    from blicket import Study, load_study

    ages = {"column": age, "unit": "years", "offset": 2, "origin": 2}
    study = Study(**load_study(STUDY).given | {"data": {"participant": "subid", "age": ages}})
    return samplers.blicket(study.check(data(STUDY), models="integration"), small)


def joint_nutpie(small: bool, age: str = "age_month") -> Figures:
    from benchmarks import peers

    return samplers.nutpie(peers.model("integration", peers.read_cells(data(STUDY), age)), small)


def command_blicket(small: bool) -> Figures:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "blicket", "fit", STUDY, "--data", data(STUDY)]
        models = ["--models", "no_speaker_informativeness"] * small
        subprocess.run([*command, "--out", out, *models], check=True, capture_output=True)
    return {}


def command_nutpie(small: bool) -> Figures:
    """Only the fits. Blicket's side also has evidence, predictions, LOO and the report."""
    from benchmarks import peers

    cells = peers.read_cells(data(STUDY))
    for name in ("no_speaker_informativeness",) if small else peers.FITS:
        peers.sample(peers.compile_model(name, cells))
    return {}


JOINT = Benchmark(
    "The joint integration fit", {"blicket": joint_blicket, "nutpie": joint_nutpie}, target=20
)
JOINT_EXACT = Benchmark(
    "The joint integration fit, with ages to the day",
    {"blicket": partial(joint_blicket, age="age"), "nutpie": partial(joint_nutpie, age="age")},
    target=20,
)
COMMAND = Benchmark(
    f"blicket fit {STUDY}, cold, against the peer's seven fits",
    {"blicket": command_blicket, "nutpie": command_nutpie},
    by=WALL,
    target=8,
    limits={MEMORY: 2000},
)
