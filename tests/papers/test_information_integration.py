"""Every row of information-integration.csv, from one fit with the default settings."""

import pytest

from blicket import load_study
from blicket.papers import models

NAMES = {
    "rho0": "common_ground.Intercept",
    "rho1": "common_ground.age",
    "alpha0": "informativeness.Intercept",
    "alpha1": "informativeness.age",
    "mu0": "knowledge.Intercept",
    "mu1": "knowledge.age",
    "sigma0": "knowledge.sd(Intercept | item)",
    "sigma1": "knowledge.sd(age | item)",
}
BIAS = {
    "integration": {},
    "biased": {"phi": "bias.Intercept"},
    "developmental_bias": {"phi0": "bias.Intercept", "phi1": "bias.age"},
}


def means(fit, model, analysis):
    summary = fit.summary(model, analysis)["mean"]
    values = {short: summary[name] for short, name in (NAMES | BIAS[model]).items()}
    for row in fit.effects(model, analysis).itertuples():
        values[f"theta{int(row.term == 'age')}[{row.level}]"] = row.mean
    case = analysis if analysis == "prediction" else f"{analysis}.{model}"
    return {f"mean.{case}.{name}": value for name, value in values.items()}


@pytest.mark.verify
@pytest.mark.parametrize("seed", range(3))
def test_every_row_holds(authors_data, reference, assert_holds, seed):
    study = load_study("information-integration")
    fit = study.fit(authors_data / "information-integration", seed=seed)
    assert fit.converged
    comparison = fit.compare(loo=False)
    assert comparison["log_evidence_se"].max() <= 0.1
    values = models.information_integration(fit) | means(fit, "integration", "prediction")
    values |= {f"log_evidence.{row.model}": row.log_evidence for row in comparison.itertuples()}
    for model in BIAS:
        values |= means(fit, model, "explanation")
    assert_holds(values, reference("information-integration"))
