"""Fit every model of a study: calibrate, predict what is held out, then explain everything."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import get_args

import numpy as np
import pandas as pd

from blicket.errors import InputError, choices
from blicket.fitting.blocks import Block, split
from blicket.fitting.model_fit import Calibration, Evidence, ModelFit, Result, StudyFit
from blicket.fitting.posteriors import Posteriors
from blicket.inference.effort import MAX_DRAWS, Effort
from blicket.inference.summary import CHAINS, mode, summarise
from blicket.inference.target import ROUGH, Posterior
from blicket.inference.workers import Workers
from blicket.model.binding import BoundStudy
from blicket.model.bound_model import BoundModel
from blicket.progress import Progress, unwatched
from blicket.settings import check_seed


@contextmanager
def fitting(
    bound: BoundStudy,
    effort: Effort,
    seed: int = 0,
    calibration: Calibration = "integrate",
    *,
    cores: int | None = None,
    progress: Progress = unwatched,
) -> Iterator[StudyFit]:
    """Fit every model. `Study.fit` describes the arguments.

    Sampled blocks are kept on disk, for a rerun to take up, until the `with` block has ended
    without an error.
    """
    if not bound.study.tasks:
        raise InputError(
            "The study has no task, so there is nothing to fit. Add one, as in [tasks.NAME] with "
            'equation = "L1", or get values with `blicket evaluate`.'
        )
    held_out = bound.study.held_out
    if calibration not in get_args(Calibration):
        raise InputError(f"Unknown calibration. {choices(calibration, get_args(Calibration))}")
    if calibration == "plug-in" and not held_out:
        raise InputError("Plugging in needs a task with held_out = true to plug the values into.")
    if calibration == "plug-in" and any(model.rival.classes for model in bound.models.values()):
        raise InputError("A mixture carries each participant's class over, so it cannot plug in.")
    check_seed(seed)
    others = [task for task in bound.study.tasks if task not in held_out]
    with Workers(cores).running() as workers:
        posteriors = Posteriors(effort, seed, workers, progress, resume=True)
        first = {name: split(model, others, {}) for name, model in bound.models.items()}
        plugged: dict[str, dict[str, float]] = {name: {} for name in bound.models}
        if calibration == "plug-in":
            posteriors.fit(block for blocks in first.values() for block in blocks)
            plugged = {
                name: _modes(model, [posteriors[block] for block in first[name]])
                for name, model in bound.models.items()
            }
        rest = held_out if calibration == "plug-in" else list(bound.study.tasks)
        second = first
        if held_out:
            second = {name: split(m, rest, plugged[name]) for name, m in bound.models.items()}
        posteriors.fit(b for stage in (second, first) for blocks in stage.values() for b in blocks)

    def result(model: BoundModel, blocks: list[Block], known: dict[str, float]) -> Result:
        return _combine(model, [posteriors[block] for block in blocks], known, effort.draws, seed)

    def found(blocks: list[Block]) -> dict[str, Posterior]:
        return {block.digest: posteriors[block] for block in blocks}

    models = {}
    for name, model in bound.models.items():
        results = {"explanation": result(model, second[name], plugged[name])}
        if held_out:
            results["prediction"] = result(model, first[name], plugged[name])
        if calibration == "plug-in":
            results["calibration"] = result(model, first[name], {})
        joint = first[name] + second[name] if calibration == "plug-in" else second[name]
        models[name] = _model_fit(results, found(joint), found(first[name] if held_out else []))
    yield StudyFit(bound, models, seed, calibration, effort)
    posteriors.forget()


class JointFits:
    """Each model's fit to all tasks at once, on one core: all that a Bayes factor needs.

    Blocks that need a sampler are fitted roughly, except those of the `precise` models and of any
    that are given to `refine` later.
    """

    def __init__(
        self, models: Mapping[str, BoundModel], seed: int, effort: Effort, precise: Iterable[str]
    ) -> None:
        self._models, self._seed, self._effort = models, seed, effort
        self._blocks = {name: split(m, m.observations, {}) for name, m in models.items()}
        self._found: dict[str, Posterior] = {}
        self._fit([block for name in precise for block in self._blocks[name]], effort)
        rest = [b for own in self._blocks.values() for b in own if b.digest not in self._found]
        # Under a lowered cap on draws, only a full fit can tell whether it would converge.
        self._fit(rest, effort.model_copy(update={"rough": effort.max_draws >= MAX_DRAWS}))
        self.fits = {name: self._gather(name) for name in models}

    def refine(self, names: Iterable[str]) -> bool:
        """Fit in full whatever is rough in these models, and say whether anything was."""
        blocks = [block for name in names for block in self._blocks[name]]
        rough = {b.digest: b for b in blocks if self._found[b.digest].method == ROUGH}
        self._fit(list(rough.values()), self._effort)
        for name, own in self._blocks.items():
            if any(block.digest in rough for block in own):
                self.fits[name] = self._gather(name)
        return bool(rough)

    def _fit(self, blocks: list[Block], effort: Effort) -> None:
        if blocks:
            with Workers(1).running() as workers:
                posteriors = Posteriors(effort, self._seed, workers, unwatched, resume=False)
                posteriors.fit(blocks)
            self._found |= {block.digest: posteriors[block] for block in blocks}

    def _gather(self, name: str) -> ModelFit:
        found = {block.digest: self._found[block.digest] for block in self._blocks[name]}
        rough = any(posterior.method == ROUGH for posterior in found.values())
        least = 0 if rough else self._effort.draws
        result = _combine(self._models[name], list(found.values()), {}, least, self._seed)
        return _model_fit({"explanation": result}, found, {})


def _model_fit(
    results: dict[str, Result], joint: dict[str, Posterior], calibration: dict[str, Posterior]
) -> ModelFit:
    """`joint` and `calibration` hold the posteriors that make up each evidence, by digest."""

    def evidence(posteriors: dict[str, Posterior]) -> Evidence:
        return Evidence({key: (p.log_evidence, p.log_evidence_se) for key, p in posteriors.items()})

    found = (calibration | joint).values()
    return ModelFit(
        results,
        joint=evidence(joint),
        calibration=evidence(calibration),
        methods=sorted({p.method for p in found}),
        problems=[text for p in found for text in p.problems],
        notes=[text for p in found for text in p.notes],
        modes=math.prod(p.modes for p in joint.values()),
    )


def _modes(model: BoundModel, posteriors: list[Posterior]) -> dict[str, float]:
    """Shares and cut points take their means, since their modes need not sum to 1 or rise."""
    tied = {name for p in model.predictors.values() for names in p.joint_priors for name in names}

    def point(posterior: Posterior, name: str) -> float:
        figure = "mean" if name in tied else "mode"
        if figure in posterior.summary:
            return posterior.summary.at[name, figure]
        return mode(posterior.draws[name].to_numpy())

    return {name: point(posterior, name) for posterior in posteriors for name in posterior.draws}


def _combine(
    model: BoundModel, posteriors: list[Posterior], known: dict[str, float], least: int, seed: int
) -> Result:
    """Independent blocks side by side. Shorter chains repeat draws to match the longest."""
    posteriors = [p for p in posteriors if len(p.draws) and known.keys().isdisjoint(p.draws)]
    count = max([CHAINS * least, *(len(p.draws) for p in posteriors)])
    if known:
        plugged = [e.deviations for e in model.effects if not known.keys().isdisjoint(e.deviations)]
        known = {name: 0.0 for names in plugged for name in names} | known
    tables = [p.draws.iloc[np.arange(count) * len(p.draws) // count] for p in posteriors]
    tables.append(pd.DataFrame(known, index=range(count)))
    draws = model.complete(pd.concat([t.reset_index(drop=True) for t in tables], axis=1), seed)
    fitted = [name for p in posteriors for name in p.draws]
    rest = draws.drop(columns=fitted)
    # What is derived from a chain needs diagnostics; what is drawn afresh from a prior does not.
    chained = not all(p.independent for p in posteriors)
    derived = [own.name for own in model.derived if chained]
    summaries = [p.summary for p in posteriors]
    summaries += [summarise(rest[derived]), summarise(rest.drop(columns=derived), independent=True)]
    return Result(draws, pd.concat(summaries[::-1]).loc[draws.columns])
