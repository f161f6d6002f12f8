"""A run of many replicates, each saved as it finishes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from rich import console, progress

from blicket.errors import InputError
from blicket.inference.effort import MAX_DRAWS, Effort
from blicket.planning.assumptions import Assumptions
from blicket.planning.executors import Runner, running
from blicket.planning.journal import Journal, open_journal
from blicket.planning.layout import Participants
from blicket.planning.planned_study import PlannedStudy
from blicket.planning.replicate import Record, Scenario
from blicket.progress import shows_progress
from blicket.settings import check_seed, user_path

MAX_REPLICATES = 1_000_000
MAX_SIZES = 50
# Sampling goes on from here until it meets the thresholds that `fit` does.
LEAST_DRAWS = 500


@dataclass(frozen=True)
class Run:
    """How replicates are run. `power` describes each field."""

    replicates: int
    seed: int = 0
    max_draws: int | None = None
    out: str | Path | None = None
    cores: int | None = None
    client: Any = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        check_seed(self.seed)
        if not 1 <= self.replicates <= MAX_REPLICATES:
            raise InputError(
                f"Give from 1 to {MAX_REPLICATES:,} replicates, not {self.replicates}."
            )
        if self.cores is not None and self.cores < 1:
            raise InputError(f"Give 1 or more cores, not {self.cores}.")

    def scenarios(
        self,
        assumed: Assumptions,
        studies: Mapping[int, PlannedStudy],
        models: Sequence[str],
        true_models: Sequence[str],
        threshold: float | None = None,
    ) -> list[Scenario]:
        """One for each size and true model. Every fault that can be foreseen is refused here."""
        cap = MAX_DRAWS if self.max_draws is None else self.max_draws
        effort = Effort.of(LEAST_DRAWS, cap, evidence=len(models) > 1)
        scenarios = []
        for size, planned in studies.items():
            probes = {name: planned.probe(name) for name in models}
            for truth in assumed.truths(planned, true_models).values():
                planned.respond(truth.model, truth.draw(self.seed), self.seed)
                scenarios.append(Scenario(size, planned, truth, probes, effort, threshold))
        return scenarios

    @contextmanager
    def opened(self, name: str, settings: Mapping[str, Any]) -> Iterator["Replicates"]:
        """Begin the journal `name`, or resume one that has the same settings."""
        with ExitStack() as stack:
            folder = user_path(self.out or stack.enter_context(TemporaryDirectory()))
            path = folder / f"{name}_replicates.jsonl"
            journal = stack.enter_context(open_journal(path, {"seed": self.seed, **settings}))
            yield Replicates(self, journal, stack)


def by_size(assumed: Assumptions, sizes: Sequence[Participants]) -> dict[int, PlannedStudy]:
    """The study at each size, from the smallest up, by the number that names it."""
    if not 1 <= len(sizes) <= MAX_SIZES:
        raise InputError(f"Give from 1 to {MAX_SIZES} sample sizes.")
    studies = [assumed.planned(size) for size in sizes]
    counts = pd.DataFrame([planned.participants for planned in studies])
    # Where some tasks keep their size, the others name it.
    varying = counts.loc[:, (counts.nunique() > 1) | (len(counts) == 1)]
    if varying.empty or varying.max(axis=1).duplicated().any():
        raise InputError("Give each sample size once, and let it apply to at least one task.")
    return {int(size): studies[place] for place, size in varying.max(axis=1).sort_values().items()}


class Replicates:
    """A run's replicates: read from its journal where it has them, and otherwise computed.

    Workers start only when there is work, and keep their compiled code until `stack` closes.
    """

    def __init__(self, run: Run, journal: Journal, stack: ExitStack) -> None:
        self._run, self._journal, self._stack = run, journal, stack
        self._done = {_identity(record) for record in journal.records()}
        self._resumed = len(self._done)
        self._lines: dict[str, progress.TaskID] = {}
        if (begun := max((number for *_, number in self._done), default=0)) > run.replicates:
            raise InputError(
                f"{journal.path} holds replicates from a longer run: replicates was at least "
                f"{begun} and is now {run.replicates}. It can be raised, but not lowered."
            )

    def first(
        self, count: int, scenarios: Sequence[Scenario], label: str = "Replicates"
    ) -> Iterator[Record]:
        """Replicates 1 to `count` of each scenario, in any order. `label` names their bar."""
        keys, total = {scenario.key for scenario in scenarios}, count * len(scenarios)

        def wanted(size: int, model: str, number: int) -> bool:
            return (size, model) in keys and number <= count

        if (saved := sum(wanted(*identity) for identity in self._done)) < total:
            jobs = (
                (scenario, self._run.seed, number)
                for number in range(1, count + 1)
                for scenario in scenarios
                if (*scenario.key, number) not in self._done
            )
            if label not in self._lines:
                self._lines[label] = self._bars.add_task(label)
            self._bars.update(self._lines[label], total=total, completed=saved)
            for record in self._runner(jobs):
                self._journal.add(record)
                self._done.add(_identity(record))
                self._bars.advance(self._lines[label])
        return (record for record in self._journal.records() if wanted(*_identity(record)))

    @cached_property
    def _runner(self) -> Runner:
        return self._stack.enter_context(running(self._run.cores, self._run.client))

    @cached_property
    def _bars(self) -> progress.Progress:
        shown = shows_progress(self._run.progress)
        columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
        errors = console.Console(stderr=True, quiet=not shown)
        if self._resumed:
            errors.print(f"Resuming, with {self._resumed:,} replicates saved.")
        bars = progress.Progress(*columns, console=errors, disable=not shown)
        return self._stack.enter_context(bars)


def _identity(record: Record) -> tuple[int, str, int]:
    return record["participants"], record["true_model"], record["replicate"]
