"""A fitted study, and the questions that it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from blicket.equations.memory import update_of
from blicket.errors import InputError, choices
from blicket.fitting.model_fit import Analysis, StudyFit, attributed
from blicket.inference.workers import Workers
from blicket.model.mixture import BoundMixture
from blicket.model.new_rows import read_history, read_rows
from blicket.results import (
    comparison,
    conditions,
    cross_validation,
    dependence,
    participants,
    predictions,
    predictive_checks,
    prior_checks,
    probes,
    questions,
    sensitivity,
    tables,
)
from blicket.results.cross_validation import LeftOut
from blicket.results.equations import equation_table
from blicket.results.lookup import Case, FitLookup, chosen
from blicket.results.stored_study import unless_missing

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Fit(FitLookup):
    """A fitted study. Its methods share these arguments.

    Args:
        model: By default the one with the highest evidence.
        task: By default the last that the models compete on.
        analysis: "explanation" uses all the data, and "prediction" only tasks not held out.
    """

    @classmethod
    def of(cls, fitted: StudyFit, kept: Mapping[tuple[str, ...], pd.DataFrame] = {}) -> "Fit":
        return cls(**vars(fitted), kept=dict(kept))

    @property
    def leading(self) -> list[str]:
        """The model that the verdict favours, then its closest rival if it has one."""
        return list(self._leading)

    def __repr__(self) -> str:
        table = self.compare(loo=False).iloc[:, :4].to_string(index=False, float_format="%.2f")
        return "\n\n".join(
            filter(None, [self.study.title, self.verdict(), table, *self.cautions()])
        )

    def _repr_html_(self) -> str:
        shown = ["model", "log_evidence", "log_evidence_se", "log_bf_to_best", "converged"]
        table = self.compare(loo=False)[shown].to_html(index=False, float_format="%.2f", border=0)
        cautions = "".join(f"<li>{escape(text)}</li>" for text in self.cautions())
        heading = f"<p><b>{escape(self.study.title)}</b></p><p>{escape(self.verdict())}</p>"
        # The class keeps Jupyter from reading a label with dollar signs as an equation.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{heading}{table}<ul>{cautions}</ul></div>'
        )

    def verdict(self) -> str:
        """The comparison in plain words."""
        return comparison.verdict(self.models, self.compare(loo=False))

    @property
    def notes(self) -> list[str]:
        """What the sampler met and dealt with."""
        return attributed({name: model.notes for name, model in self.models.items()})

    def cautions(self) -> list[str]:
        """What to know before trusting the verdict: failed diagnostics, misfit and priors."""
        if problems := attributed({name: model.problems for name, model in self.models.items()}):
            return problems
        checks = unless_missing(self.predictive_checks)
        return [
            *predictive_checks.cautions(checks, self.leading[0], self.bound),
            *prior_checks.cautions(self.prior_checks(), self.leading),
            *sensitivity.cautions(self.sensitivity()),
        ]

    def compare(self, *, loo: bool = True, leave_out: LeftOut | None = None) -> pd.DataFrame:
        """Each model's evidence, best first, beside its PSIS-LOO and WAIC scores.

        Args:
            loo: Whether to cross-validate.
            leave_out: "trial" or "participant". By default participants, where they gave several
                trials and no model has their effects. The column `left_out` says which.
        """
        table = self._ranking.copy(deep=False)
        if not loo:
            return table
        key = ["loo", leave_out] if leave_out else ["loo"]
        scores = self.keep(partial(cross_validation.table, self, leave_out), *key)
        # Scores that a fit of format 1 kept are all of trials.
        return table.merge(scores.assign(left_out=scores.get("left_out", "trial")), on="model")

    def log_bayes_factor(self, model: str, rival: str) -> tuple[float, float]:
        """ln BF for `model` over `rival`, and its standard error."""
        first, second = (self.models[self.model_name(name)] for name in (model, rival))
        difference = first.joint - second.joint
        return difference.value, difference.se

    def summary(self, model: str | None = None, analysis: Analysis = "explanation") -> pd.DataFrame:
        """A row for each coefficient, SD, correlation and group effect.

        `model` and `analysis` are as in `Fit`.
        """
        return self.result(model, analysis).summary.rename_axis("parameter")

    def draws(self, model: str | None = None, analysis: Analysis = "explanation") -> pd.DataFrame:
        """The draws of a `model` in an `analysis`, as a table: chain, draw, parameter, value."""
        return tables.tidy(self.result(model, analysis).draws)

    def effects(self, model: str | None = None, analysis: Analysis = "explanation") -> pd.DataFrame:
        """Each participant's or item's own coefficients: the population's plus its deviation.

        `model` and `analysis` are as in `Fit`.
        """
        return tables.effects(*self.with_draws(model, analysis))

    def classes(self, model: str | None = None, analysis: Analysis = "explanation") -> pd.DataFrame:
        """Each participant's probability of each class of a mixture.

        `model` is by default the best mixture. `analysis` is as in `Fit`.
        """
        name = model or next(iter(self.mixtures), "")
        if not isinstance(mixture := self.bound.models.get(name), BoundMixture):
            raise InputError(f"Only a mixture has classes. {choices(name, self.mixtures)}")
        seen = [
            t for t in self.study.tasks if analysis == "explanation" or t not in self.study.held_out
        ]
        compute = partial(participants.classes, mixture, seen, self.result(name, analysis).draws)
        return self.keep(compute, f"classes of {name} in {analysis}")

    @property
    def compares_participants(self) -> bool:
        """Whether a model tells participants apart, so that `tables` has `participants`."""
        return participants.are_told_apart(self)

    def participants(self) -> pd.DataFrame:
        """How well each model predicts each participant's trials, and how that compares.

        Her held-out tasks are predicted from the other tasks. With none held out, each of her
        trials is predicted from all the others.
        """
        return self.keep(partial(participants.table, self), "participants")

    def predict(
        self,
        rows: Any = None,
        *,
        task: str | None = None,
        model: str | None = None,
        analysis: Analysis = "explanation",
    ) -> pd.DataFrame:
        """Probabilities or mean responses with 95% intervals, for the trials or for new `rows`.

        An unseen participant or item is a new member of its group. Leaving out its column gives the
        typical member. `task`, `model` and `analysis` are as in `Fit`.
        """
        name, task = self.model_name(model), self.task_name(task)
        bound, draws = self.with_draws(name, analysis)
        if rows is not None and bound.rival.tasks[task].kind.learning:
            bound, frame = read_history(self.bound, rows, task, name)
            return predictions.predict(bound, task, frame, draws, self.seed)
        if rows is not None:
            frame = read_rows(self.bound, rows, task, name)
            return predictions.predict(bound, task, frame, draws, self.seed)
        return self._against_trials("trials", name, analysis, task, self.bin_columns(task))

    def estimate(
        self,
        parameter: str,
        rows: Any,
        *,
        model: str | None = None,
        analysis: Analysis = "explanation",
    ) -> pd.DataFrame:
        """A `parameter` on its natural scale, with 95% intervals, at the ages or items in `rows`.

        `model` and `analysis` are as in `Fit`.
        """
        frame, values = self.parameter_draws(parameter, rows, model, analysis)
        return frame.assign(**predictions.interval(values))

    def equation(
        self,
        name: str,
        rows: Any = None,
        *,
        task: str | None = None,
        model: str | None = None,
        analysis: Analysis = "explanation",
    ) -> pd.DataFrame:
        """Every cell of the equation `name`, with 95% intervals, for `rows` or the data's own.

        `task` says whose settings and origin of age apply, by default the last that could. `model`
        and `analysis` are as in `Fit`.
        """
        draws, task = self.result(model, analysis).draws, task and self.task_name(task)
        return equation_table(
            self.bound, self.model_name(model), name, rows, task, draws, self.seed
        )

    def memory(
        self,
        name: str,
        rows: Any = None,
        *,
        task: str | None = None,
        model: str | None = None,
        analysis: Analysis = "explanation",
    ) -> pd.DataFrame:
        """Every cell of a learner's memory after a trial, with 95% intervals.

        Args:
            name: The memory.
            rows: The values of the task's `sequence` and `order` to ask about, as a dict, or else
                a new history. By default, the end of each history.
            task, model, analysis: As in `equation`.
        """
        theory = self.bound.models[self.model_name(model)].rival.theory
        chosen("memory", name, [own for own in theory.memory if update_of(own) in theory.equations])
        return self.equation(update_of(name), rows, task=task, model=model, analysis=analysis)

    def parameter_draws(
        self, parameter: str, rows: Any, model: str | None = None, analysis: str = "explanation"
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows as read, and the parameter's values (draw, row).

        Ages count from the origin of the last task that uses the parameter.
        """
        bound = self.bound.models[name := self.model_name(model)]
        predictor = bound.predictors[chosen("parameter", parameter, bound.predictors)]
        task = bound.rival.users(parameter)[-1]
        frame = read_rows(self.bound, rows, task, name, predictor.definition.formula.columns)
        shifted, draws = bound.observations[task].shifted(frame), self.result(model, analysis).draws
        return frame, bound.values(parameter, shifted, draws, self.seed)

    def bins(
        self,
        by: Sequence[str] | None = None,
        *,
        task: str | None = None,
        model: str | None = None,
        analysis: Analysis = "explanation",
    ) -> pd.DataFrame:
        """Observed against predicted proportions or means, in bins of the trials.

        `by` names the columns that make the bins. `task`, `model` and `analysis` are as in `Fit`.
        """
        task = self.task_name(task)
        by = self.bin_columns(task) if by is None else self._columns(task, by)
        return self._against_trials("bins", self.model_name(model), analysis, task, by)

    def bin_columns(self, task: str) -> list[str]:
        """The task's `bins` if the data have them, or else year of age and its conditions."""
        return conditions.bin_columns(self.bound, task)

    def curves(
        self,
        by: Sequence[str] | None = None,
        *,
        task: str | None = None,
        model: str | None = None,
        analysis: Analysis = "explanation",
    ) -> pd.DataFrame:
        """Predictions along age, or another continuous column, for each condition or item.

        `by` names the columns that make the curves. `task`, `model` and `analysis` are as in `Fit`.
        """
        name, task = self.model_name(model), self.task_name(task)
        observed = self.bound.observations[task]
        by = conditions.curve_columns(observed) if by is None else self._columns(task, by)
        bound, draws = self.with_draws(name, analysis)
        case = "curves", name, analysis, task, *by
        return self.keep(lambda: conditions.curves(bound, task, by, draws, self.seed), *case)

    def correlations(self) -> pd.DataFrame:
        """Pearson's r of model and data over each target's bins, and within its first column."""
        return tables.correlations(
            {
                (name, analysis, task): (
                    self.bins(task=task, model=name, analysis=analysis),
                    self.bin_columns(task),
                )
                for name, analysis, task in self.cases(self.targets)
            }
        )

    def distribution(
        self,
        *,
        task: str | None = None,
        model: str | None = None,
        analysis: Analysis = "explanation",
    ) -> pd.DataFrame:
        """The share of responses at each rating or in each range, observed and predicted.

        `task`, `model` and `analysis` are as in `Fit`.
        """
        name, task = self.model_name(model), self.task_name(task)
        bound, draws = self.with_draws(name, analysis)
        case = "distribution", name, analysis, task
        return self.keep(lambda: predictions.histogram(bound, task, draws, self.seed), *case)

    def contrast(
        self,
        column: str,
        first: Any,
        second: Any,
        *,
        at: Mapping[str, Any] | None = None,
        parameter: str | None = None,
        option: str | None = None,
        task: str | None = None,
        model: str | None = None,
        analysis: Analysis = "explanation",
    ) -> pd.DataFrame:
        """The prediction where `column` is `first`, minus that where it is `second`.

        There is a row for each combination of the values in `at`. Other columns are averaged over
        the task's trials, and ages are in years. With `parameter`, its value is compared instead.
        `option` names the response, in a task that has several. `task`, `model` and `analysis` are
        as in `Fit`.
        """
        quantity = questions.Quantity.of(self, parameter, option, task, model, analysis)
        return questions.contrast(quantity, column, first, second, at or {})

    def age_at(
        self,
        level: float,
        *,
        at: Mapping[str, Any] | None = None,
        ages: tuple[float, float] | None = None,
        parameter: str | None = None,
        option: str | None = None,
        task: str | None = None,
        model: str | None = None,
        analysis: Analysis = "explanation",
    ) -> pd.DataFrame:
        """The age in years at which the prediction passes `level`, with its 95% interval.

        -inf and inf stand for before and after `ages`, which are by default those tested.
        `at`, `parameter`, `option`, `task`, `model` and `analysis` are as in `contrast`.
        """
        quantity = questions.Quantity.of(self, parameter, option, task, model, analysis)
        return questions.age_at(quantity, level, at or {}, ages)

    def prior_checks(self) -> pd.DataFrame:
        """For each coefficient: whether it presses on a bound, and how far the data moved it."""
        return self._prior_checks.copy(deep=False)

    def predictive_checks(self, model: str | None = None) -> pd.DataFrame:
        """Figures of the data beside those of data that `model` simulates, worst miss first."""
        name = self.model_name(model or self.leading[0])
        compute = partial(
            predictive_checks.table, self.bound, name, self.result(name).draws, self.seed
        )
        return self.keep(compute, f"predictive checks of {name}")

    def sensitivity(self, model: str | None = None, rival: str | None = None) -> pd.DataFrame:
        """ln BF for `model` over `rival`, with each prior half and twice as wide.

        By default they are the model that the verdict favours and its closest rival.
        """
        favoured, closest = self.leading[0], self.leading[-1]
        name = self.model_name(model or favoured)
        rival = self.model_name(rival or (closest if name == favoured else favoured))
        graded = comparison.graded(self.compare(loo=False))
        case = self.bound.models, self.models, (name, rival), graded[name] - graded[rival]
        key = f"sensitivity of {name} over {rival}"
        return self.keep(lambda: sensitivity.table(*case, self.seed), key)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of results, by name."""

        def predicted(case: Case) -> pd.DataFrame:
            name, analysis, task = case
            table = self.predict(task=task, model=name, analysis=analysis).rename_axis("row")
            return tables.labelled(table, model=name, analysis=analysis, task=task)

        summaries = [
            tables.labelled(own.summary.rename_axis("parameter"), model=name).assign(analysis=key)
            for name, model in self.models.items()
            for key, own in model.results.items()
        ]
        by_level = [tables.labelled(self.effects(name), model=name) for name in self.models]
        by_class = [tables.labelled(self.classes(name), model=name) for name in self.mixtures]
        found = (
            self.compare(),
            pd.concat(summaries, ignore_index=True),
            pd.concat(Workers().map(predicted, self.cases(self.study.tasks))),
            self.correlations(),
            pd.concat(by_level).drop(columns="index"),
            self.prior_checks(),
            self.sensitivity(),
            unless_missing(self.predictive_checks),
            pd.concat(by_class).drop(columns="index") if by_class else pd.DataFrame(),
            unless_missing(self.participants) if self.compares_participants else pd.DataFrame(),
        )
        return {name: table for name, table in zip(tables.NAMES, found, strict=True) if len(table)}

    def to_arviz(
        self, model: str | None = None, analysis: Analysis = "explanation"
    ) -> "xr.DataTree":
        """The draws of a `model` in an `analysis`, as ArviZ's functions take them."""
        from blicket.results.storage import inference_data

        return inference_data(*self.with_draws(model, analysis))

    def save(self, path: str | Path) -> None:
        """Write the fit, its study and its trials to `path` as netCDF. `blicket.load` reads it."""
        from blicket.output import write_files

        write_files(Path(path).parent, {Path(path).name: self.as_netcdf()})

    def as_netcdf(self) -> bytes:
        """What `save` writes."""
        from blicket.results import storage

        return storage.as_netcdf(self, self._from_functions())

    # The report asks for these dozens of times.

    @cached_property
    def _ranking(self) -> pd.DataFrame:
        adjusted = self.keep(partial(dependence.table, self), "adjusted")
        return comparison.ranking(self.models, adjusted)

    @cached_property
    def _leading(self) -> list[str]:
        return comparison.leading(self._ranking)

    @cached_property
    def _prior_checks(self) -> pd.DataFrame:
        return prior_checks.table(self.bound.models, self.models)

    def _against_trials(
        self, wanted: str, model: str, analysis: str, task: str, by: Sequence[str]
    ) -> pd.DataFrame:
        case = model, analysis, task
        keys = {"trials": ("trials", *case), "bins": ("bins", *case, *by)}
        if keys[wanted] not in self.kept:
            bound, draws = self.with_draws(model, analysis)
            found = predictions.against_trials(bound, task, by, draws, self.seed)
            self.kept.update(zip(keys.values(), found, strict=True))
        return self.kept[keys[wanted]].copy(deep=False)

    def _from_functions(self) -> dict[tuple[str, ...], pd.DataFrame]:
        """All that the tables and figures take from a user's functions."""
        if not (cases := probes.function_cases(self)):
            return {}
        for name, analysis, task in cases:
            self.bins(task=task, model=name, analysis=analysis)
            if conditions.continuous(self.bound.observations[task]):
                self.curves(task=task, model=name, analysis=analysis)
            if self.bound.observations[task].histories:
                by = conditions.learning_columns(self.bound.observations[task])
                self.bins(by, task=task, model=name, analysis=analysis)
            if not self.bound.observations[task].family.predicts_proportions:
                self.distribution(task=task, model=name, analysis=analysis)
            probes.keep(self, (name, analysis, task))
        self.tables()
        return {key: table for key, table in self.kept.items() if key[1:4] in [*cases, ()]}

    def _columns(self, task: str, names: Sequence[str]) -> list[str]:
        known = predictions.with_age_group(self.bound.observations[task].trials.frame).columns
        return [chosen("column", n, known) for n in ([names] if isinstance(names, str) else names)]
