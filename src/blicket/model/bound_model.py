"""One model with its data. Given draws of its coefficients, it predicts any rows.

Draws are a frame with a row for each draw and a column for each coefficient, by name.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import pandas as pd

from blicket.arrays import Array, align, chunks
from blicket.errors import InputError
from blicket.formula.design import INTERCEPT
from blicket.model.coefficient import Coefficient
from blicket.model.families import COUNT, RESPONSE, Family, family_of
from blicket.model.forward import LaidOut, TaskProgram, lay_out
from blicket.model.forward_learner import run_forwards
from blicket.model.grid import Grid
from blicket.model.group_effects import GroupEffects
from blicket.model.inputs import Unknowns, group_terms, lay_out_input, used_columns
from blicket.model.observations import Observations
from blicket.model.predictor import Predictor, Usage
from blicket.model.rows import crossed
from blicket.settings import generator
from blicket.study.joint_priors import JointPrior
from blicket.study.links import LINKS
from blicket.study.priors import Prior
from blicket.study.rivals import Rival
from blicket.study.task import Use

_VALUES_IN_MEMORY = 2_000_000
_VALUES_AT_ONCE = 250_000  # With fewer, Python's overhead outweighs what the cache saves.
_MANY_OPTIONS = 50

Slices = Iterator[tuple[slice, np.ndarray]]  # Values for a manageable slice of rows at a time.


@dataclass(frozen=True, eq=False)
class BoundModel:
    rival: Rival
    observations: Mapping[str, Observations]
    predictors: dict[str, Predictor]

    @classmethod
    def of(
        cls,
        rival: Rival,
        observations: Mapping[str, Observations],
        fixed: Mapping[str, float],
        others: Collection["BoundModel"] = (),
    ) -> "BoundModel":
        """A parameter that one of the `others` defines and uses alike is not learnt again."""
        model = cls(rival, observations, {})
        for name, definition in rival.parameters.items():
            usages = model.usages(name)
            alike = (
                other.predictors[name]
                for other in others
                if other.rival.parameters.get(name) == definition and other.usages(name) == usages
            )
            try:
                predictor = next(alike, None) or Predictor.learn(name, definition, usages, fixed)
                model.predictors[name] = predictor
                # Both refuse what cannot work, and here the error can name the parameter.
                _ = predictor.joint_priors
                GroupEffects.among(term for own in model.predictors.values() for term in own.groups)
            except InputError as error:
                raise InputError(f"Model {rival.name}, parameter {name}: {error}") from None
        return model

    def usages(self, parameter: str) -> list[Usage]:
        return [
            Usage(self.observations[task], use)
            for task, model in self.rival.tasks.items()
            for use in dict.fromkeys(model.uses_of(parameter))
        ]

    @property
    def accounts(self) -> list["BoundModel"]:
        """The models whose rules are run: this one, or a mixture's classes."""
        return [self]

    def family(self, task: str) -> Family:
        return family_of(self.rival.tasks[task])

    # The unknowns and their priors

    @cached_property
    def effects(self) -> list[GroupEffects]:
        return GroupEffects.among(term for own in self.predictors.values() for term in own.groups)

    @cached_property
    def derived(self) -> dict[Coefficient, Predictor]:
        """The intercept before centring, and a constant parameter on its natural scale."""
        found = {}
        for name, predictor in self.predictors.items():
            if any(predictor.means):
                found[Coefficient("fixed", name, INTERCEPT)] = predictor
            elif predictor.is_constant and predictor.definition.link != "identity":
                found[Coefficient("natural", name)] = predictor
        return found

    @cached_property
    def coefficients(self) -> dict[str, Coefficient]:
        """Every column of the draws, in order: each parameter's scalars, then the group effects."""
        every = [*self.derived, *(c for p in self.predictors.values() for c in p.fixed_effects)]
        every += [coefficient for effects in self.effects for coefficient in effects.coefficients]
        place = {name: index for index, name in enumerate(self.predictors)}
        every.sort(key=lambda c: len(place) if c.role == "effect" else place[c.parameter])
        return {coefficient.name: coefficient for coefficient in every}

    @cached_property
    def joint_priors(self) -> dict[tuple[str, ...], JointPrior]:
        found = {n: own for p in self.predictors.values() for n, own in p.joint_priors.items()}
        return found | {
            tuple(e.correlations): e.correlation_prior for e in self.effects if e.correlations
        }

    @cached_property
    def priors(self) -> dict[str, Prior | float]:
        """An independent prior or a fixed value for each scalar. For a joint prior, its pieces."""
        priors = {name: own for p in self.predictors.values() for name, own in p.priors.items()}
        for names, joint in self.joint_priors.items():
            priors |= zip(names, joint.pieces, strict=True)
        return {name: priors[name] for name in self.coefficients if name in priors}

    @property
    def marginal_priors(self) -> dict[str, Prior]:
        """The prior of each scalar that is not fixed, taken by itself."""
        priors = {name: prior for name, prior in self.priors.items() if isinstance(prior, Prior)}
        for names, joint in self.joint_priors.items():
            priors |= zip(names, joint.marginals, strict=True)
        return priors

    @property
    def fixed(self) -> dict[str, float]:
        return {name: value for name, value in self.priors.items() if isinstance(value, float)}

    def complete(self, draws: pd.DataFrame, seed: int) -> pd.DataFrame:
        """The draws with every coefficient, in order. What they lack is drawn from its prior."""
        columns: dict[str, Array] = {}
        count = len(draws)
        for name, prior in self.priors.items():
            if name in draws:
                columns[name] = draws[name].to_numpy()
            elif isinstance(prior, float):
                columns[name] = np.full(count, prior)
            else:
                rng = generator(seed, "prior", name)
                columns[name] = prior.quantile((rng.permutation(count) + rng.random(count)) / count)
        for names, joint in self.joint_priors.items():
            if names[0] not in draws:
                pieces = np.array([columns[name] for name in names])
                columns |= zip(names, joint.assemble(pieces), strict=True)
        for derived, predictor in self.derived.items():
            values = np.array([columns[name] for name in predictor.coefficients])
            link = predictor.definition.link if derived.role == "natural" else "identity"
            columns[derived.name] = LINKS[link].inverse(values[0] - predictor.means @ values)
        scalars = pd.DataFrame(
            {n: columns[n] for n in self.coefficients if n in columns}, range(count)
        )
        rest = draws.drop(columns=scalars.columns, errors="ignore").set_axis(scalars.index)
        known, tables = pd.concat([scalars, rest], axis=1), [scalars]
        for effects in self.effects:
            values = effects.values(known, seed).reshape(-1, count).T
            tables.append(pd.DataFrame(values, columns=effects.deviations))
        return pd.concat(tables, axis=1)

    # Running the model. Ages count from the task's origin, and a level that the draws lack is a
    # new member of its group.

    def distributions(
        self, task: str, rows: pd.DataFrame, draws: pd.DataFrame, seed: int = 0
    ) -> Slices:
        """The distribution of each row's response, as (entry, draw, row)."""
        for few in self._slices(task, rows, len(draws) * self.family(task).size):
            laid, unknowns = self._lay_out(task, rows.iloc[few])
            function = partial(laid.program.distribution, laid.data)
            parts = _over_draws(function, laid.grid, unknowns, draws, seed, laid.program)
            yield few, np.concatenate([part[..., laid.grid.position] for part in parts], axis=1)

    def _slices(self, task: str, rows: pd.DataFrame, values_each: int) -> list[slice]:
        """Each slice runs a learner's histories, or a whole table of options, again."""
        costly = self.rival.tasks[task].kind.learning or self.family(task).size > _MANY_OPTIONS
        return chunks(len(rows), values_each, _VALUES_IN_MEMORY * (10 if costly else 1))

    def rows_behind(self, task: str, rows: pd.DataFrame) -> pd.DataFrame:
        """All that bear on the predictions for these rows: for a learner, their histories."""
        histories = self.observations[task].histories
        learns = histories and self.rival.tasks[task].kind.learning
        return histories.leading_to(rows)[0] if histories and learns else rows

    def _lay_out(self, task: str, rows: pd.DataFrame) -> tuple[LaidOut, Unknowns]:
        model, histories = self.rival.tasks[task], self.observations[task].histories
        rows = rows.drop(columns=RESPONSE, errors="ignore")
        unknowns = self._unknowns(model.uses.values(), self.rows_behind(task, rows))
        return lay_out(model, self.predictors, rows, unknowns, histories=histories), unknowns

    def expected(self, task: str, rows: pd.DataFrame, draws: pd.DataFrame, seed: int = 0) -> Slices:
        """The probability of each listed option, or the mean response, as (line, draw, row)."""
        for few, distribution in self.distributions(task, rows, draws, seed):
            yield few, self.family(task).expected(distribution)

    def mean_distributions(self, draws: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each task, the mean over draws of each outcome's distribution (entry, outcome)."""
        return {
            task: np.hstack([own.mean(1) for _, own in self.distributions(task, o.outcomes, draws)])
            for task, o in self.observations.items()
        }

    def mean_statistics(self, task: str, draws: pd.DataFrame) -> np.ndarray:
        """What each row of the data expects of a response's statistics, as (statistic, row)."""
        observed, family = self.observations[task], self.family(task)
        slices = self.distributions(task, observed.shifted(observed.rows), draws)
        return np.hstack([np.nan_to_num(family.mean_statistics(own)).mean(1) for _, own in slices])

    def log_probabilities(self, task: str, draws: pd.DataFrame, seed: int = 0) -> Slices:
        """Of one trial with each of the task's outcomes, as (outcome, draw)."""
        outcomes, family = self.observations[task].outcomes, self.family(task)
        for few in self._slices(task, outcomes, len(draws)):
            laid, unknowns = self._lay_out(task, outcomes.iloc[few])
            function = partial(laid.program.distribution, laid.data)
            statistics = family.statistics(outcomes.iloc[few])
            parts = _over_draws(function, laid.grid, unknowns, draws, seed, laid.program)
            yield few, np.hstack([family.scored(p, statistics, laid.grid.position) for p in parts])

    def independent_terms(
        self, tasks: Sequence[str], draws: pd.DataFrame
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The terms of the log likelihood (term, draw), each after how often it is added."""
        for task in tasks:
            counts = self.observations[task].outcomes[COUNT].to_numpy()
            for few, logs in self.log_probabilities(task, draws):
                yield counts[few], logs

    def participant_log_likelihoods(
        self, tasks: Sequence[str], draws: pd.DataFrame, seed: int = 0
    ) -> pd.DataFrame:
        """Of all of each participant's trials in these tasks, with a column for each draw."""
        tables = []
        for task in tasks:
            people, counts = self.observations[task].by_participant
            slices = self.log_probabilities(task, draws, seed)
            tables.append(pd.DataFrame(sum(counts[:, few] @ logs for few, logs in slices), people))
        return pd.concat(tables).groupby(level=0).sum(skipna=False)

    def respond(self, task: str, draws: pd.DataFrame, seed: int) -> Iterator[pd.DataFrame]:
        """For each draw, new `responses` to the task's trials."""
        observed, family = self.observations[task], self.family(task)
        rows, rng = observed.rows, generator(seed, "responses", task)
        model = self.rival.tasks[task]
        if model.kind.learning and model.kind.learning.chosen is not None:
            laid, unknowns = self._lay_out(task, observed.shifted(rows))
            yield from run_forwards(model, laid, rows, *unknowns.values(draws, 0), rng)
            return
        parts = [part for _, part in self.distributions(task, observed.shifted(rows), draws)]
        distributions = np.concatenate(parts, axis=2)
        if not (valid := family.is_valid(distributions).all(1)).all():
            draw = draws.iloc[valid.argmin()]
            at = ", ".join(f"{name} = {draw[name]:.3g}" for name in self.priors)
            raise InputError(
                f"Model {self.rival.name} gives no valid probabilities in task {task} at "
                f"{at}. Choose values inside each parameter's range, or narrow the priors."
            )
        for few in chunks(len(draws), int(rows[COUNT].sum())):
            yield from _data_sets(family, distributions[:, few], rows, rng)

    def values(
        self, parameter: str, rows: pd.DataFrame, draws: pd.DataFrame, seed: int = 0
    ) -> np.ndarray:
        """A parameter on its natural scale, as (draw, row)."""
        use = Use("real", parameter)
        columns = used_columns(self.predictors[parameter], use, rows)
        grid, unknowns = Grid.crossed(rows, columns, slack=1), self._unknowns([use], rows)
        program, data = lay_out_input(use, self.predictors, grid, unknowns)
        parts = _over_draws(lambda *v: program(data, *v)[None], grid, unknowns, draws, seed)
        return np.vstack([part[0][:, grid.position] for part in parts])

    def effects_over(self, uses: Iterable[tuple[Use, pd.DataFrame]]) -> list[GroupEffects]:
        """The group effects behind these uses of parameters, for the levels in their rows."""
        frames: dict[GroupEffects, list[pd.DataFrame]] = {effects: [] for effects in self.effects}
        for use, rows in uses:
            terms = group_terms(self.predictors[use.parameter], use, rows) if use.parameter else []
            for effects in (e for e in self.effects if any(term in terms for term in e.terms)):
                dimensions = tuple(d for d in use.dimensions if d[0] in effects.group.factor)
                frames[effects].append(crossed(rows, dimensions))
        return [effects.over(own) for effects, own in frames.items() if own]

    def _unknowns(self, uses: Collection[Use], rows: pd.DataFrame) -> Unknowns:
        used = dict.fromkeys(use.parameter for use in uses if use.parameter)
        names = [name for parameter in used for name in self.predictors[parameter].coefficients]
        return Unknowns(names, self.effects_over((use, rows) for use in uses))


def _data_sets(
    family: Family, distributions: np.ndarray, rows: pd.DataFrame, rng: np.random.Generator
) -> Iterator[pd.DataFrame]:
    """Responses for each draw of (entry, draw, row). One table for all saves pandas' overhead."""
    entries, count, _ = distributions.shape
    repeated = rows.iloc[np.tile(np.arange(len(rows)), count)].reset_index(drop=True)
    drawn = family.draw(distributions.reshape(entries, -1), repeated, rng)
    draw, row = np.divmod(drawn.index, len(rows))
    drawn = drawn.set_axis(rows.index[row])
    for start, stop in pairwise(np.searchsorted(draw, range(count + 1))):
        yield drawn.iloc[start:stop]


def _over_draws(
    function: Callable[..., Array],
    grid: Grid,
    unknowns: Unknowns,
    draws: pd.DataFrame,
    seed: int,
    program: TaskProgram | None = None,
) -> Iterator[np.ndarray]:
    """A function of scalars and effects, as (entry, draw, cell), for a few draws at a time."""
    scalars, effects = unknowns.values(draws, seed)
    size, least = (program.rule.size, program.least_draws) if program else (1, 1)
    for few in chunks(len(draws), max(math.prod(grid.shape), size), _VALUES_AT_ONCE, least):
        chunk = [values[..., few] for values in (scalars, *effects)]
        shape = (chunk[0].shape[1], *grid.shape)
        with np.errstate(all="ignore"):
            result = align((function(chunk[0], chunk[1:]), 1), (np.broadcast_to(0, shape), 0))[0]
        yield np.broadcast_to(result, (len(result), *shape)).reshape(len(result), shape[0], -1)
