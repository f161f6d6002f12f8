"""The report of a fit: the answer first, then the evidence for it and how it was reached."""

from collections.abc import Callable, Collection, Iterator

import pandas as pd

from blicket.data.spelling import counted
from blicket.equations.notation import as_mathml
from blicket.errors import InputError
from blicket.fitting.model_fit import Analysis
from blicket.inference.target import HMC
from blicket.processes import Job
from blicket.report import (
    data_figures,
    memory_figure,
    parameter_figures,
    participant_figures,
    posterior_figures,
    summary,
)
from blicket.report.files import Files
from blicket.report.methods import methods
from blicket.report.page import (
    Code,
    Content,
    Contents,
    Math,
    Notice,
    Plot,
    Section,
    Table,
    page,
)
from blicket.results import comparison, predictive_checks, sensitivity
from blicket.results.fit import Fit
from blicket.results.stored_study import unless_missing
from blicket.results.wording import (
    OPTION,
    label_in,
    scale_of,
    sentences,
    series,
    task_labels,
    to_precision,
)

_MOST_TASKS = 8
_MOST_GROUPS = 4
_MOST_MIXTURES = 3
_MOST_MEMORIES = 3
_MOST_MISSES = 12


def fit_report(fit: Fit, formats: Collection[str] = (), task_figures: Job | None = None) -> Files:
    """report.html with its figures and tables, by file name.

    `task_figures` waits for the result of `draw_task_figures`, if that has been delegated.
    """

    def section(title: str, contents: Callable[[Fit], Contents]) -> Section:
        return Section(title, list(contents(fit))).drawn(formats)

    first, predictions = section("Comparison", _comparison), list(_predictions(fit))
    rest = [
        section("Participants", _participants),
        section("Parameters", _parameters),
        section("Prior checks", _prior_checks),
        section("Convergence", _convergence),
        section("Models and priors", _models),
        section("Data", _data),
        Section("Methods", [methods(fit)]),
    ]
    predictions += task_figures() if task_figures else draw_task_figures(fit, formats)
    sections = [first, Section("Model and data", predictions), *rest]
    title = fit.study.title or ("Model comparison" if len(fit.models) > 1 else "Model fit")
    return page(title, summary.lead(fit), sections, fit.cautions(), formats)


def evidence_table(fit: Fit, name: str = "comparison") -> Table:
    table, labels = summary.evidence(fit), fit.study.labels
    figures = table.drop(columns="model").map(lambda text: text.replace("-", "−"))
    names = pd.DataFrame({"model": table["model"].map(labels.model), "name": table["model"]})
    if names["model"].equals(names["name"]):
        names = names[["model"]]
    held_out = [f"“{labels.task(task)}”" for task in fit.study.held_out]
    what = f"the task {series(held_out)} given the other tasks" if held_out else "the data"
    caption = sentences(
        f"The log evidence is the natural logarithm of the probability of {what}.",
        "The models are ranked by that of all tasks." if "of all tasks" in table else "",
        f"ln BF is each model's log Bayes factor over “{labels.model(fit.best)}”."
        if "ln BF" in table
        else "",
        "The adjusted one, on which the verdict rests, counts each trial as one over the design "
        "effect, since a participant's trials are alike."
        if "design effect" in table
        else "",
        "Errors are the standard errors of the computation.",
    )
    return Table(pd.concat([names, figures], axis=1), caption, name=name)


def _comparison(fit: Fit) -> Contents:
    table = fit.compare()
    if len(table) > 1 and table["log_evidence"].notna().all():
        yield Plot("comparison", posterior_figures.comparison(fit))
    yield evidence_table(fit)
    unit = table["left_out"].iloc[0]
    # An SE of 0 is that of a model against itself, or of a score that is the same for every unit.
    errors = table[["elpd_loo_se", "elpd_loo_diff_se"]].where(lambda se: se > 1e-9)
    scores = {
        "model": table["model"].map(fit.study.labels.model),
        "LOO": table["elpd_loo"],
        "SE": errors["elpd_loo_se"],
    }
    if len(table) > 1:
        scores["difference from the best"] = table["elpd_loo_diff"]
        scores["SE of the difference"] = errors["elpd_loo_diff_se"]
    left_out = "each participant's trials" if unit == "participant" else "each trial"
    yield Table(
        pd.DataFrame(scores),
        f"Cross-validation, leaving out one {unit} at a time. LOO is the log probability of "
        f"{left_out} given all the others, summed. Higher is better.",
        name="cross-validation",
    )
    if len(shaky := table[table["high_pareto_k"] > 0]):
        yield Notice(
            f"LOO is unreliable, with a high Pareto k, for up to "
            f"{counted(shaky['high_pareto_k'].max(), unit)} in {counted(len(shaky), 'model')}. "
            "The log evidence does not depend on it."
        )


def _tasks(fit: Fit) -> list[str]:
    return list(dict.fromkeys([*fit.targets, *fit.study.tasks]))[:_MOST_TASKS]


def _predictions(fit: Fit) -> Contents:
    if fit.converged:
        yield from _misses(fit)
    if fit.study.held_out:
        yield (
            "Prediction uses only the tasks that are not held out, and the prior for anything "
            "that they do not inform. Explanation also uses the held-out data."
        )
    if fit.calibration == "plug-in":
        yield "Plugged-in values add no uncertainty to the model's intervals."


def draw_task_figures(fit: Fit, formats: Collection[str]) -> list[Content]:
    """The model beside each task's data: about half of the report's drawing."""
    plots: list[Plot] = []
    for task in _tasks(fit):
        if task in fit.study.held_out:
            plots += _task_figures(fit, task, "prediction", f"{task}-prediction")
            plots += _task_figures(fit, task, "explanation", f"{task}-explanation")
        else:
            plots += _task_figures(fit, task, "explanation", task)
    contents: list[Content] = [plot.drawn(formats) for plot in plots]
    if len(fit.study.tasks) > _MOST_TASKS:
        contents.append(f"Only {_MOST_TASKS} tasks are drawn. predictions.csv has them all.")
    return contents


def _misses(fit: Fit) -> Contents:
    checks, model = unless_missing(fit.predictive_checks), fit.study.labels.model(fit.leading[0])
    if checks.empty:
        yield "Posterior predictive checks need the Python function, which the saved fit lacks."
        return
    misses = checks[checks["misses"]]
    yield sentences(
        f"Data were simulated from the fitted model “{model}” and compared with the real data in "
        f"{counted(len(checks), 'posterior predictive check')}.",
        f"It fails {len(misses):,}. Either it is wrong there, or responses vary more than it "
        "allows, as when participants differ."
        if len(misses)
        else "It fails none.",
    )
    if len(worst := misses.head(_MOST_MISSES)):
        headings = {task: task_labels(fit.bound, task).column(OPTION) for task in worst["task"]}
        table = pd.DataFrame(
            {
                "task": worst["task"].map(fit.study.labels.task),
                "where": worst["where"],
                "response": [headings[row.task].level(row.option) for row in worst.itertuples()],
                "observed": worst["observed"],
                "predicted": worst["predicted"],
                "95% of simulations": list(
                    map(_span, worst["predicted_low"], worst["predicted_high"])
                ),
            }
        )
        yield Table(
            table.drop(columns="task") if len(fit.study.tasks) == 1 else table,
            f"Where the model “{model}” misses most, after allowing for the number of checks (p ≤ "
            f"{predictive_checks.SIGNIFICANCE}). predictive_checks.csv has every check.",
            name="misses",
        )


def _task_figures(fit: Fit, task: str, analysis: Analysis, name: str) -> Iterator[Plot]:
    model = fit.leading[0]
    yield Plot(f"model-and-data-{name}", data_figures.model_and_data(fit, task, model, analysis))
    if fit.bound.observations[task].histories:
        yield Plot(f"learning-{name}", data_figures.learning_curve(fit, task, model, analysis))
    if task in fit.targets and len(fit.bins(task=task, model=model)) > 2:
        yield Plot(f"correlations-{name}", data_figures.correlations(fit, task, analysis))
    if not fit.bound.observations[task].family.predicts_proportions:
        yield Plot(f"distribution-{name}", data_figures.distribution(fit, task, model, analysis))


def _participants(fit: Fit) -> Contents:
    labels = fit.study.labels
    for name in fit.mixtures[:_MOST_MIXTURES]:
        yield Plot(f"classes-{name}", participant_figures.classes(fit, name))
        chances = participant_figures.in_order(fit.classes(name), "class", "probability")
        chances = chances.round(2).rename(columns=labels.model)
        chances.insert(0, "place in the figure", chances.index + 1)
        yield Table(
            chances,
            f"Each {participant_figures.member_name(fit, name)}'s probability of each class of "
            f"“{labels.model(name)}”. classes.csv has these by id.",
            folded=True,
        )
    if fit.compares_participants and len(unless_missing(fit.participants)):
        yield Plot("weights", participant_figures.participant_weights(fit))


def _parameters(fit: Fit) -> Contents:
    favoured = fit.leading[0]
    if parameter_figures.varying(fit):
        yield Plot("trajectories", parameter_figures.trajectories(fit))
    if posterior_figures.unknowns(fit, favoured):
        yield Plot("posteriors", posterior_figures.posteriors(fit, favoured))
    if posterior_figures.rivals_own(fit):
        yield Plot("posteriors-by-model", posterior_figures.across_models(fit))
    for name in memory_figure.memories(fit, favoured)[:_MOST_MEMORIES]:
        try:
            yield Plot(f"memory-{name}", memory_figure.memory(fit, name, model=favoured))
        except InputError as error:  # Such as too many cells. The rest of the report still stands.
            yield f"The memory {name} is not drawn. {error}"
    terms = (term for own in fit.bound.models[favoured].effects for term in own.terms)
    groups = dict.fromkeys((term.parameter, term.group.name) for term in terms)
    for parameter, group in list(groups)[:_MOST_GROUPS]:
        figure = parameter_figures.group_effects(fit, parameter, group, favoured)
        yield Plot(f"effects-{parameter}-{group}", figure)
    for name in dict.fromkeys([favoured, *fit.compare(loo=False)["model"]]):
        yield from _coefficients(fit, name)


def _coefficients(fit: Fit, name: str) -> Contents:
    model, labels = fit.bound.models[name], fit.study.labels
    scalars = [key for key, own in model.coefficients.items() if own.role != "effect"]
    if not scalars:
        return
    found = fit.summary(name).loc[scalars]
    varies = found["sd"] > 1e-12 * abs(found["mean"])
    spread = found["sd"].where(varies)
    table = pd.DataFrame(
        {
            "coefficient": [label_in(labels, model, key) for key in scalars],
            "scale": [scale_of(model, key) for key in scalars],
            "mean": found["mean"].combine(spread, to_precision),
            "SD": spread.combine(spread, to_precision),
            "95% HDI": found["hdi_low"].combine(found["hdi_high"], _span).where(varies),
            "ESS": found["ess_bulk"].round().astype("Int64"),
            "R-hat": found["r_hat"],
        }
    )
    caption = sentences(
        f"The coefficients of the model “{labels.model(name)}”.",
        posterior_figures.age_origin(fit, name),
        "" if varies.all() else "A value with no SD was fixed or plugged in.",
    )
    yield Table(table, caption, folded=name != fit.leading[0], name="coefficients")


def _prior_checks(fit: Fit) -> Contents:
    checks, changes, labels = fit.prior_checks(), fit.sensitivity(), fit.study.labels
    flagged = checks[checks["presses_on_bound"] | checks["barely_moved"]]
    if len(flagged):
        pressing = flagged["bound"].map("presses on the bound at {:g}".format)
        flagged = flagged.assign(
            finding=pressing.where(flagged["presses_on_bound"], "barely moved by the data")
        )
        models = flagged.groupby(["parameter", "prior", "finding"], sort=False)["model"]
        listed = models.agg(
            lambda own: "all" if len(own) == len(fit.models) else "; ".join(map(labels.model, own))
        )
        yield Table(
            listed.rename("models").reset_index().rename(columns={"parameter": "coefficient"}),
            "Posteriors that peak at a bound of their prior, or that the data barely move.",
            name="prior-checks",
        )
    elif len(checks):
        yield "No posterior peaks at a bound that could be moved, and the data move every one."
    if len(changes):
        yield summary.prior_dependence(fit)
        method = changes["refitted"].map({True: "a new fit", False: "reweighting"})
        table = {
            "coefficient": changes["parameter"],
            "width": changes["width"].map(sensitivity.WIDTHS),
            "new prior": changes["prior"],
            "ln BF": [
                comparison.with_error(row.log_bf_adjusted, row.log_bf_se) if row.reliable else ""
                for row in changes.itertuples()
            ],
            "judged by": method.where(changes["reliable"], "not tried: " + changes["reason"]),
        }
        model, rival = map(labels.model, fit.leading)
        caption = f"The verdict's ln BF for “{model}” over “{rival}” under each change of prior."
        yield Table(pd.DataFrame(table), caption, folded=True)


def _convergence(fit: Fit) -> Contents:
    rows = []
    for name, model in fit.models.items():
        found = pd.concat(result.summary for result in model.results.values())
        figures = found["r_hat"].max(), found[["ess_bulk", "ess_tail"]].min(axis=None)
        method = ", ".join(model.methods)
        rows.append((fit.study.labels.model(name), method, *figures, not model.problems))
    columns = ["model", "method", "largest R-hat", "least ESS", "converged"]
    table = pd.DataFrame(rows, columns=columns)
    table["least ESS"] = table["least ESS"].round().astype("Int64")
    caption = "Diagnostics over all of a model's unknowns. ESS is the effective sample size."
    yield Table(table, caption, digits=3, name="convergence")
    yield from fit.notes
    shown = next((name for name, model in fit.models.items() if model.problems), fit.leading[0])
    if HMC in fit.models[shown].methods and posterior_figures.unknowns(fit, shown):
        yield Plot("traces", posterior_figures.traces(fit, shown))


def _models(fit: Fit) -> Contents:
    """The first model's equations, those that each other model changes, and then all in words."""
    rivals = {own.rival.name: own.rival for m in fit.bound.models.values() for own in m.accounts}
    shown: list[tuple[str, object]] = []
    for rival in rivals.values():
        new = [pair for pair in rival.theory.equations.items() if pair not in shown]
        if new and (system := rival.theory.system()):
            name = fit.study.labels.model(rival.name)
            yield f"“{name}” differs in:" if shown else f"The equations of “{name}”:"
            yield Math(as_mathml(system, dict(new) if shown else None))
            shown = shown or new
    yield Code(fit.bound.describe_models())


def _data(fit: Fit) -> Contents:
    yield from fit.bound.account()
    yield Code(fit.bound.describe_data())
    for task in _tasks(fit):
        if fit.bound.observations[task].trials.participant:
            yield Plot(f"participants-{task}", data_figures.participants(fit, task))


def _span(low: float, high: float) -> str:
    """With the decimals that suit the SD of a 95% interval, which is about a quarter of it."""
    return " to ".join(to_precision(end, (high - low) / 4) for end in (low, high))
