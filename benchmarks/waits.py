"""Waits that are not sampling at the papers' size: first fits, large samples and many options.

The peer is another Blicket, such as an earlier release, whose `src` folder is in BLICKET_BASELINE.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import features
from benchmarks.harness import Benchmark, Figures, cpu_seconds, with_baseline

CPU, GROWTH = "CPU s", "times the cost"


def first_fit(coefficients: int, small: bool) -> Figures:
    """A logistic regression of 600 trials, from importing Blicket to the report."""
    rng, names = np.random.default_rng(0), [f"x{n}" for n in range(1, coefficients)]
    trials = pd.DataFrame(rng.normal(size=(600, len(names))).round(2), columns=names)
    trials["correct"] = 1 * (rng.logistic(size=len(trials)) < 0.5 + 0.4 * trials.sum(axis=1))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        trials.to_csv("choice.csv", index=False)
        Path("study.toml").write_text(
            '[tasks.choice]\nkind = "common_ground"\n[parameters.common_ground]\n'
            f'formula = "{" + ".join(names)}"\nlink = "logit"\n'
        )
        return command("fit study.toml --out results")


def command(line: str) -> Figures:
    import resource

    arguments = [sys.executable, "-m", "blicket", *line.split()]
    subprocess.run(arguments, check=True, capture_output=True)
    return {CPU: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])}


@contextmanager
def large_study(share: float) -> Iterator:
    """The largest study of `features`, with this share of its children, in the folder `exact`."""
    import blicket

    children, *design = features.SIZES["large"]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        features.write_study(*design)
        study = blicket.load_study("study.toml")
        features.write_exact_ages(blicket.simulate(study, int(share * children)).data)
        yield study


def step_cost(small: bool) -> Figures:
    """One step of the sampler, with a tenth of the children and with all."""
    from blicket.fitting.blocks import split
    from blicket.inference.chains import Chains
    from blicket.inference.compiled import Compiled
    from blicket.inference.geometry import Geometry
    from blicket.inference.workers import Workers

    samplers, rng = [], np.random.default_rng(0)
    for share in (0.02, 0.04) if small else (0.1, 1):
        with large_study(share) as study:
            model = study.check("exact", models="integration").models["integration"]
        (block,) = split(model, model.observations, {})
        program = block.program
        chains = Chains(Compiled(block, Workers(1)), Geometry.unit(program), 0.01)
        samplers.append(chains.placed(0.1 * rng.standard_normal((1, program.dimension)), rng))

    def microseconds(chains: Chains) -> float:
        (_, trace), seconds = cpu_seconds(partial(chains.advanced, 3))
        return 1e6 * seconds / trace.steps.sum()

    # The sizes take turns, so that a busy moment on the machine slows both.
    found = np.median([list(map(microseconds, samplers)) for _ in range(9)], axis=0)
    return {"µs with a tenth": found[0], "µs with all": found[1], GROWTH: found[1] / found[0]}


def large_sample(small: bool) -> Figures:
    """37,500 trials, with an effect for each child."""
    with large_study(0.02 if small else 1) as study:
        fit, seconds = cpu_seconds(partial(study.fit, "exact", models="integration"))
    return {
        CPU: seconds,
        "converged": fit.converged,
        "ln evidence": fit.compare()["log_evidence"][0],
    }


def many_options(small: bool) -> Figures:
    """A speaker who chooses among 1,250 words on 200 trials: the fit, and cross-validation."""
    from blicket import Study, Task

    rng, words = np.random.default_rng(0), 50 if small else 1250
    meant = rng.integers(1, words + 1, 200)
    said = (meant + rng.laplace(0, 8, 200)).round().clip(1, words)
    levels = {"from": 1, "to": words, "count": words}
    study = Study(
        dimensions={"word": levels},
        equations={"S1": "softmax(-precision * abs(word - meant), word)"},
        tasks={"naming": Task(equation="S1", options="word")},
        parameters={"precision": {"link": "log"}},
    )
    start = time.process_time()
    study.fit(pd.DataFrame({"meant": meant, "response": said})).compare()
    return {CPU: time.process_time() - start}


BENCHMARKS = {
    f"first-fit-{size}": Benchmark(
        f"A first fit of {size} coefficients, with its report",
        with_baseline(partial(first_fit, size)),
        by=CPU,
        target=3,
    )
    for size in (3, 6, 10)
} | {
    "large": Benchmark("A fit of 37,500 trials", with_baseline(large_sample), by=CPU, target=4),
    "step": Benchmark("Ten times the trials", {"blicket": step_cost}, limits={GROWTH: 10}),
    "options": Benchmark("Many response options", {"blicket": many_options}, limits={CPU: 10}),
}
