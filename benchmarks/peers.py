"""The information-integration models in PyMC with nutpie, as a practised user would write them.

Trials are pooled into binomial cells, the listener is in closed form, and item effects are
non-centred. Data are shared variables, so a compiled model takes new data without recompiling:

    compiled = compile_model("integration", read_cells(folder))
    trace = sample(compiled.with_data(**cells(me, novelty, combination)), seed=1)
"""

from pathlib import Path

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

RIVALS = (
    "integration",
    "no_word_knowledge",
    "no_common_ground",
    "no_speaker_informativeness",
    "biased",
    "developmental_bias",
)
FITS = ("calibration", *RIVALS)
TASKS = ("me", "novelty", "combination")


def cells(me: pd.DataFrame, novelty: pd.DataFrame, combination: pd.DataFrame) -> dict:
    """Each task's distinct trials with their counts, named as the models' shared variables."""
    items = pd.Index(sorted({*me["item"], *combination["item"]}))
    tasks = {
        "me": (me, ["age_month", "item"]),
        "novelty": (novelty, ["age_month"]),
        "combination": (combination, ["age_month", "item", "alignment"]),
    }
    data = {}
    for task, (trials, by) in tasks.items():
        pooled = trials.groupby(by, observed=True)["correct"].agg(["sum", "size"]).reset_index()
        data[f"{task}_age"] = pooled["age_month"].to_numpy(float)
        data[f"{task}_right"] = pooled["sum"].to_numpy(float)
        data[f"{task}_wrong"] = (pooled["size"] - pooled["sum"]).to_numpy(float)
        if "item" in by:
            data[f"{task}_item"] = items.get_indexer(pooled["item"]).astype("int32")
        if "alignment" in by:
            data[f"{task}_side"] = np.where(pooled["alignment"] == "congruent", 1.0, -1.0)
    return data


def read_cells(folder: Path, age: str = "age_month") -> dict:
    tables = (pd.read_csv(folder / f"{task}.csv") for task in TASKS)
    return cells(*(table.assign(age_month=table[age]) for table in tables))


def exclusivity_odds(knowledge, alpha, xp=pt):
    """The odds of the unfamiliar object under a flat prior. `knowledge` is in log odds."""
    theta = xp.sigmoid(knowledge)
    return (1 + xp.exp(alpha * xp.log1p(theta))) / (1 + xp.exp(-alpha * xp.softplus(knowledge)))


def observe(name: str, probability, right, wrong) -> None:
    """The binomial likelihood without its coefficients, which shared data would recompute."""
    pm.Potential(name, pt.sum(right * pt.log(probability) + wrong * pt.log1p(-probability)))


def model(name: str, data: dict) -> pm.Model:
    """One of `FITS`. New data may have any cells, but must have the same number of items."""
    items = int(max(data["me_item"].max(), data["combination_item"].max())) + 1
    with pm.Model() as built:
        d = {key: pm.Data(key, values) for key, values in data.items()}
        rho0, rho1 = pm.Uniform("rho0", -2, 2), pm.Uniform("rho1", -2, 2)
        alpha0, alpha1 = pm.Uniform("alpha0", -3, 3), pm.Uniform("alpha1", 0, 4)
        mu0, mu1 = pm.Uniform("mu0", -3, 3), pm.Uniform("mu1", 0, 2)
        sigma0, sigma1 = pm.Uniform("sigma0", 0, 2), pm.Uniform("sigma1", 0, 1)
        theta0 = pm.Deterministic("theta0", mu0 + sigma0 * pm.Normal("z0", shape=items))
        theta1 = pm.Deterministic("theta1", mu1 + sigma1 * pm.Normal("z1", shape=items))

        def odds(task: str, by_item: bool = True):
            age, item = d[f"{task}_age"], d[f"{task}_item"]
            knowledge = theta0[item] + theta1[item] * age if by_item else mu0 + mu1 * age
            return exclusivity_odds(knowledge, alpha0 + alpha1 * age)

        def combination():
            age = d["combination_age"]
            prior_odds = pt.exp(d["combination_side"] * (rho0 + rho1 * age))
            if name == "no_speaker_informativeness":
                return _chance(prior_odds)
            word_odds = odds("combination", by_item=name != "no_word_knowledge")
            if name == "no_common_ground":
                return _chance(word_odds)
            if name == "biased":
                phi = pm.Uniform("phi", 0, 1)
            elif name == "developmental_bias":
                phi = pt.sigmoid(pm.Uniform("phi0", -2, 2) + pm.Uniform("phi1", -2, 2) * age)
            else:
                return _chance(prior_odds * word_odds)
            return phi * _chance(word_odds) + (1 - phi) * _chance(prior_odds)

        chances = {"me": _chance(odds("me")), "novelty": pt.sigmoid(rho0 + rho1 * d["novelty_age"])}
        if name != "calibration":
            chances["combination"] = combination()
        for task, chance in chances.items():
            observe(task, chance, d[f"{task}_right"], d[f"{task}_wrong"])
    return built


def _chance(odds):
    return odds / (1 + odds)


def compile_model(name: str, data: dict):
    return nutpie.compile_pymc_model(model(name, data))


def sample(compiled, seed: int = 0, draws: int = 1000, **options):
    """Four chains with nutpie's default tuning."""
    return nutpie.sample(compiled, draws=draws, chains=4, seed=seed, progress_bar=False, **options)
