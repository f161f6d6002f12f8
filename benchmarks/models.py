"""Each kind of model at two sizes, in Python and as a command: python -m benchmarks.models [KIND].

The lines read as in `features`. The command's fit also writes the report.
"""

import os
import shutil
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import blicket
from benchmarks.harness import timed
from blicket import gallery
from blicket.report.results import write_results

STUDIES = {path.stem: path for path in sorted((Path(__file__).parent / "studies").glob("*.toml"))}
STUDIES["learner"] = Path(gallery.__file__).with_name("cross-situational.toml")
PARTICIPANTS, REPLICATES = (30, 600), 2


def measure(kind: str, participants: int) -> None:
    print(f"{kind}, {participants} participants")
    study = blicket.load_study(shutil.copy(STUDIES[kind], "study.toml"))
    size = f"study.toml --participants {participants}"
    timed("simulate", partial(blicket.simulate, study, participants), f"simulate {size} --out data")
    fit = timed("fit", partial(study.fit, "data"), "fit study.toml --data data --seed 1")
    timed("report", partial(write_results, fit, "saved"))
    command = f"power {size} --replicates {REPLICATES} --seed 1 --cores 1 --out power"
    timed("power", partial(blicket.power, study, participants, REPLICATES, cores=1), command)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BLICKET_CACHE"] = folder
        for kind in sys.argv[1:] or STUDIES:
            for participants in PARTICIPANTS:
                with chdir(tempfile.mkdtemp(dir=folder)):
                    measure(kind, participants)
