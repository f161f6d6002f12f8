"""The front door: a `Study` that checks and fits itself, and `load` for a saved fit.

Reading a study file needs none of the heavy libraries, so each step imports its own.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blicket.progress import progress_bar
from blicket.study.declaration import Declaration

if TYPE_CHECKING:
    import pandas as pd

    from blicket.fitting.model_fit import Calibration
    from blicket.model.binding import BoundStudy
    from blicket.results.fit import Fit


class Study(Declaration):
    """Tasks, the `parameters` that they share, and rival `models` of them.

    Write one in Python, or read one with `Study.from_toml`, in the same words.

    Args:
        format: The version of the study file's format.
        title: The heading of the report.
        data: Data settings for every task, as `Task` describes them.
        dimensions: The levels of each dimension of the equations, or the file that lists them.
        equations: The text of each equation, by name.
        tables: Tables of numbers that are read from files.
        memory: What a learner carries from one trial to the next.
        tasks: Each `Task`, by name.
        parameters: Each `Parameter`, by name.
        models: Each rival `Model`, by name.
        variants: Edits, written as models, that are crossed with every model.
        plan: The `Plan` that simulation assumes. Fitting does not use it.
        report: Labels and units for tables and figures.
    """

    def evaluate(
        self,
        name: str,
        values: Mapping[str, Any] | None = None,
        *,
        data: Any = None,
        model: str | None = None,
    ) -> "pd.DataFrame":
        """An equation's values, with a column for each of its dimensions and `value`.

        Args:
            name: The equation.
            values: Each parameter that it needs, on its natural scale, and each column.
            data: Where the files of dimensions and tables are, if the study has any.
            model: The rival whose equations to use, by default the first.
        """
        import pandas as pd

        return pd.DataFrame(self.resolved(data).rival(model).theory.evaluate(name, values or {}))

    def check(
        self,
        data: Any,
        *,
        models: str | Iterable[str] | None = None,
        fixed: Mapping[str, float] | None = None,
    ) -> "BoundStudy":
        """Read the data and check the models against them. Printing the result describes both.

        Args:
            data: A folder, one file or frame for all tasks, or a mapping from tasks to either.
            models: Only these models. A model's name alone means all its variants.
            fixed: Values at which to fix coefficients, by name and on their link's scale.
        """
        from blicket.model.binding import bind

        return bind(self, data, models, fixed or {})

    def fit(
        self,
        data: Any,
        *,
        models: str | Iterable[str] | None = None,
        fixed: Mapping[str, float] | None = None,
        seed: int = 0,
        calibration: "Calibration" = "integrate",
        draws: int | None = None,
        max_draws: int | None = None,
        evidence: bool = True,
        cores: int | None = None,
        progress: bool | None = None,
    ) -> "Fit":
        """Fit the models and find their evidence.

        Args:
            data, models, fixed: As in `check`.
            seed: The same seed gives the same numbers.
            calibration: With "plug-in", held-out tasks see the other tasks' marginal posterior
                modes in place of their whole posterior.
            draws: The least draws for each of four chains, by default 1,000.
            max_draws: The most, by default 16,000.
            evidence: Whether to estimate the evidence of sampled models.
            cores: How many to use, by default all.
            progress: Whether to show a bar, which by default shows in a terminal or notebook.
        """
        from blicket.fitting.fitting import fitting
        from blicket.inference.effort import Effort
        from blicket.results.fit import Fit

        bound = self.check(data, models=models, fixed=fixed)
        effort = Effort.of(draws, max_draws, evidence=evidence)
        with (
            progress_bar("Fitting", progress) as bar,
            fitting(bound, effort, seed, calibration, cores=cores, progress=bar) as fitted,
        ):
            return Fit.of(fitted)


def load(path: str | Path, study: Study | None = None) -> "Fit":
    """Open a saved fit.

    Args:
        path: Its file, or the folder of results.
        study: If a task is a Python function, predicting anything new needs the study that has it.
    """
    from blicket.results import probes, storage
    from blicket.results.fit import Fit

    fit = Fit.of(*storage.read(path, Study, study))
    if study is not None:
        probes.check(fit)
    return fit
