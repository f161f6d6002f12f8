"""Every feature at three sizes, in Python and as a command: python -m benchmarks.features [SIZE].

Each line is CPU seconds. A command runs in a new process after the call, so it pays for its imports
but finds the compiled code, as a user's second run does.
"""

import os
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from benchmarks.harness import timed

STUDY = """
[data]
participant = "child"
age = {{ column = "age", origin = 2 }}
[tasks]
exclusivity = {{ kind = "mutual_exclusivity" }}
novelty = {{ kind = "common_ground" }}
combination = {{ kind = "cue_combination", held_out = true }}
[parameters]
informativeness = {{ formula = "1 + age", priors = {{ default = "Normal(1.5, 0.5)" }} }}
common_ground = {{ formula = "1 + age{children}" }}
knowledge = {{ formula = "1 + age + (1 | item)" }}
[models]
integration = {{}}
no_speaker = {{ tasks.combination.kind = "common_ground_only" }}
[plan]
trials = 10
tasks = {{ exclusivity.items = {items}, combination.items = {items} }}
[plan.values]
"informativeness.Intercept" = 1.5
"informativeness.age" = 1.5
"common_ground.Intercept" = 0.4
"common_ground.age" = 0.3
"knowledge.Intercept" = -1
"knowledge.age" = 0.6
"knowledge.sd(Intercept | item)" = 1
{child_sd}
"""
# Children, items, and whether each child has an effect of her own.
SIZES = {"pilot": (20, 12, False), "paper": (125, 12, False), "large": (1250, 100, True)}


def write_study(items: int, own: bool) -> None:
    child_sd = '"common_ground.sd(Intercept | child)" = 0.7' * own
    text = STUDY.format(children=" + (1 | child)" * own, items=items, child_sd=child_sd)
    Path("study.toml").write_text(text)


def write_exact_ages(data: dict) -> None:
    import numpy as np

    Path("exact").mkdir()
    for task, trials in data.items():
        child = trials["child"].factorize(sort=True)[0]
        days = np.random.default_rng(0).uniform(0, 1 / 12, len(trials))[child]
        trials.assign(age=trials["age"] + days).to_csv(f"exact/{task}.csv", index=False)


def collect(children: int) -> None:
    from blicket.designs import load_design
    from blicket.experiment.media import Media
    from blicket.experiment.sessions import Answer, Enrolment, Sessions
    from blicket.experiment.store import Store

    design, store = load_design("cue-combination"), Store("trials.sqlite", create=True)
    sessions = Sessions(design, Media(design), store)
    for number in range(children):
        with store.transaction() as runs:  # Keeps the limit on enrolments per minute out of it.
            runs.rows("UPDATE runs SET started_at = '2000-01-01 00:00:00'")
        run = sessions.start(token := f"{number:048}", Enrolment(id=f"c{number}", age_months=40))
        steps = [s for part in run["script"]["parts"] for s in part["steps"] if s["do"] == "choose"]
        for position, step in enumerate(steps):
            pick = next(iter(step["options"].values()))
            sessions.answer(token, position, Answer(pick=pick, response_ms=900, speech_end_ms=9000))


def measure(size: str) -> None:
    import blicket
    from blicket.experiment.export import export
    from blicket.report.results import write_results

    print(size)
    children, *design = SIZES[size]
    write_study(*design)
    study, table = blicket.load_study("study.toml"), "exact/combination.csv"
    command = f"simulate study.toml --participants {children} --out data"
    write_exact_ages(timed("simulate", partial(blicket.simulate, study, children), command).data)
    timed("check", partial(study.check, "exact"), "check study.toml --data exact")
    command = f"chance {table} --outcome correct --participant child --by alignment --out chance"
    timed("chance", partial(blicket.chance, table, "correct", "child", by=["alignment"]), command)
    formula = "correct~age*alignment+(1|child)+(1|item)"
    timed("glmm", partial(blicket.glmm, table, formula), f"glmm {table} {formula} --out glmm")
    collect(children)
    command = "experiment data --store trials.sqlite --out exported"
    timed("export", partial(export, "trials.sqlite", "exported"), command)
    command = "fit study.toml --data exact --models integration --seed 1 --out results"
    fit = timed("fit", partial(study.fit, "exact", models="integration"), command)
    timed("predict", fit.predict)
    timed("report", partial(write_results, fit, "saved"), "report saved")
    command = f"power study.toml --participants {children} --replicates 1 --cores 1 --out power"
    timed("power", partial(blicket.power, study, children, 1, cores=1), command)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BLICKET_CACHE"] = folder
        for size in sys.argv[1:] or SIZES:
            with chdir(tempfile.mkdtemp(dir=folder)):
                measure(size)
