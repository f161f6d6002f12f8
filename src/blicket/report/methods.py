"""A methods paragraph that holds what a reader needs to repeat a fit."""

from collections.abc import Iterator

from blicket.data.spelling import counted
from blicket.inference.effort import MAX_R_HAT, MIN_ESS
from blicket.inference.summary import CHAINS
from blicket.inference.target import EXACT, HMC, IMPORTANCE, QUADRATURE
from blicket.results import dependence
from blicket.results.fit import Fit
from blicket.results.stored_study import unless_missing
from blicket.results.wording import sentences, series


def methods(fit: Fit) -> str:
    others = [f"{name} {version}" for name, version in fit.versions.items() if name != "Blicket"]
    sources = {(o.trials.source, o.trials.checksum): None for o in fit.bound.observations.values()}
    files = "; ".join(f"{source}, {checksum}" for source, checksum in sources)
    return sentences(
        f"We fitted {counted(len(fit.models), 'model')} with Blicket {fit.versions['Blicket']} "
        f"({', '.join(others)}), using the random seed {fit.seed}.",
        *_inference(fit),
        *_comparison(fit),
        "Coefficients are reported as posterior means with 95% highest-density intervals, and "
        "predictions with central 95% intervals.",
        f"The data and their SHA-256 checksums were: {files}.",
    )


def _inference(fit: Fit) -> Iterator[str]:
    used = {method for model in fit.models.values() for method in model.methods}
    if held_out := [fit.study.labels.task(task) for task in fit.study.held_out]:
        carried = "marginal posterior modes" if fit.calibration == "plug-in" else "whole posterior"
        yield (
            f"The data of {series(held_out, len(held_out))} were held out, and predicted from the "
            f"{carried} given the other tasks."
        )
    if used - {EXACT}:
        yield "Each posterior was searched for modes by optimisation from draws of its prior."
    if HMC in used:
        lengths = [len(r.draws) // CHAINS for m in fit.models.values() for r in m.results.values()]
        reached = "until" if fit.converged else "without always reaching the criterion that"
        yield (
            f"Posteriors were sampled by Hamiltonian Monte Carlo, in {CHAINS} chains of up to "
            f"{max(lengths):,} draws after warm-up, {reached} R-hat was at most {MAX_R_HAT} and "
            f"bulk and tail effective sample sizes were at least {MIN_ESS}."
        )
        if fit.effort.evidence:
            yield "Their marginal likelihoods were estimated by bridge sampling."
        if any(model.modes > 1 and HMC in model.methods for model in fit.models.values()):
            yield "Each mode was sampled separately and weighted by its marginal likelihood."
    if IMPORTANCE in used:
        yield (
            "Small independent sets of coefficients were drawn, and their marginal likelihoods "
            "estimated, by adaptive importance sampling from a mixture of t distributions."
        )
    if QUADRATURE in used:
        yield "Independent sets of one or two coefficients were integrated numerically on a grid."


def _comparison(fit: Fit) -> Iterator[str]:
    table = fit.compare()
    repeated = any(map(dependence.repeats_participants, fit.bound.observations.values()))
    if (table["design_effect"] > 1).any():
        yield (
            "Each participant's trials were more alike than the models assume, so Bayes factors "
            "were adjusted by raising both likelihoods to the power of one over the design effect "
            "of their log ratio (the magnitude adjustment of Pauli, Racugno and Ventura, 2011), "
            "with the Laplace approximation of Lumley and Scott (2015)."
        )
    elif repeated and len(table) > 1 and table["design_effect"].notna().all():
        yield (
            "We tested for dependence among each participant's trials that the models leave out, "
            f"and found none at p < {dependence.SIGNIFICANCE}, so Bayes factors were not adjusted."
        )
    yield (
        f"Cross-validation left out one {table['left_out'].iloc[0]} at a time, by Pareto-smoothed "
        "importance sampling."
    )
    if fit.converged and len(unless_missing(fit.predictive_checks)):
        yield (
            "Posterior predictive checks compared the data with simulated data in each condition, "
            "and allowed for their number by the max-T method."
        )
