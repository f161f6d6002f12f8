"""The `chance` and `glmm` commands."""

import re
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import typer

from blicket.cli.console import NOT_CONVERGED, Out, Seed, say, show, warn
from blicket.cli.fit import Draws, MaxDraws
from blicket.errors import InputError

app = typer.Typer()

File = Annotated[Path, typer.Argument(help="A table with one trial in each row.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COL=VALUE", help='Use only these rows; also "age>=3" or !=. Repeatable.'),
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]


def _proportion(text: str) -> float:
    try:
        return float(Fraction(text)) if "/" in text else float(text)
    except (ValueError, ArithmeticError):
        raise typer.BadParameter(f"write a number such as 0.5 or 1/3, not {text!r}.") from None


def _conditions(where: list[str] | None) -> dict[str, dict[str, Any]]:
    conditions: dict[str, dict[str, Any]] = {}
    for condition in where or []:
        parts = re.fullmatch(r"\s*(.+?)\s*([=!<>]?=|[<>])\s*(.*?)\s*", condition)
        if not parts:
            raise InputError(f"write --where COL=VALUE, as in condition=test, not {condition!r}.")
        column, sign, value = parts.groups()
        rule = conditions.setdefault(column, {})
        if sign[0] in "<>":
            try:
                rule[sign] = float(value)
            except ValueError:
                raise InputError(f"--where {condition}: {sign} needs a number.") from None
        else:
            rule.setdefault("!=" if sign == "!=" else "==", []).append(value)
    return conditions


def _priors(settings: list[str] | None) -> dict[str, str]:
    priors = {}
    for setting in settings or []:
        # Both a term, relevel(a, ref = "b"), and a prior, Normal(0, sd=1), can hold an = sign.
        parts = re.fullmatch(r"(.+?)\s*=\s*([\w-]+\s*\([^()]*\))\s*", setting)
        if not parts:
            raise InputError(f'write --prior "age=Normal(0, 1)", not {setting!r}.')
        priors[parts[1]] = parts[2]
    return priors


@contextmanager
def _interruptible() -> Iterator[None]:
    """Python cannot act on Ctrl-C inside the compiled fit, so the system ends the process."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


@app.command()
def chance(
    file: File,
    outcome: Annotated[
        str, typer.Option(metavar="COL", help="The column with 0, 1 or a proportion.")
    ],
    participant: Annotated[str, typer.Option(metavar="COL", help="The column that says who.")],
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Test each value apart. Repeatable."),
    ] = None,
    level: Annotated[
        float, typer.Option(parser=_proportion, metavar="P", help="Chance, such as 0.25 or 1/3.")
    ] = "0.5",  # type: ignore[assignment]  # Typer parses the default too
    rscale: Annotated[
        float, typer.Option(show_default="0.707", help="The scale of the Bayes factor's prior.")
    ] = 2**0.5 / 2,
    where: Where = None,
    sheet: Sheet = None,
    out: Out = Path("results"),
) -> None:
    """Test participants' means against chance: t and Bayes factor."""
    from blicket import stats
    from blicket.output import write_files

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notices:
        table = stats.chance(
            file,
            outcome,
            participant,
            by or (),
            level,
            where=_conditions(where),
            sheet=sheet,
            rscale=rscale,
        )
    write_files(out, {"chance.csv": table})
    show(table.drop(columns=["log_bf10", "sd", "note"]))
    for notice in notices:
        warn(str(notice.message))
    warn(f"Wrote {out / 'chance.csv'}.")


@app.command()
def glmm(
    file: File,
    formula: Annotated[str, typer.Argument(help='In quotes: "correct ~ age + (1 | id)".')],
    reduce: Annotated[
        bool,
        typer.Option("--reduce", help="Remove group effects until converged and not singular."),
    ] = False,
    bayes: Annotated[
        bool, typer.Option("--bayes", help="Sample the posterior, as brms does.")
    ] = False,
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PRIOR", help='With --bayes: "age=Normal(0, 1)". Repeatable.'),
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(metavar="FORMULA", help="With --bayes: a rival for WAIC and LOO. Repeatable."),
    ] = None,
    curves_by: Annotated[
        list[str] | None,
        typer.Option(metavar="GROUP", help="Predict a curve for each level, such as each item."),
    ] = None,
    where: Where = None,
    sheet: Sheet = None,
    out: Out = Path("results"),
    seed: Seed = 0,
    draws: Draws = None,
    max_draws: MaxDraws = None,
) -> None:
    """Fit a logistic mixed model from an lme4 formula."""
    from blicket.formula.parse import parse

    parsed = parse(formula)  # before the slow imports

    from blicket import stats
    from blicket.output import check_writable, write_files

    check_writable(out, ["coefficients.csv", "variances.csv"])  # before a long fit
    with nullcontext() if bayes else _interruptible():
        fit = stats.glmm(
            file,
            parsed,
            where=_conditions(where),
            sheet=sheet,
            reduce=reduce,
            bayes=bayes,
            priors=_priors(prior),
            compare=compare or (),
            seed=seed,
            draws=draws,
            max_draws=max_draws,
        )
    files = {
        "coefficients.csv": fit.coefficients,
        "variances.csv": fit.variances,
        "group_effects.csv": fit.group_effects,
        "curves.csv": fit.predict(by=curves_by or ()),
        "summary.txt": f"{fit}\n",
    }
    if isinstance(fit, stats.MixedFit):
        files["steps.csv"] = fit.steps
    else:
        files["criteria.csv"] = fit.criteria
    write_files(out, files, remove=["steps.csv", "criteria.csv"])
    say(fit.summary())
    for notice in fit.notices:
        warn(f"\n{notice}")
    warn(f"\nWrote {', '.join(files)} to {out}.")
    if not fit.converged:
        raise typer.Exit(NOT_CONVERGED)
