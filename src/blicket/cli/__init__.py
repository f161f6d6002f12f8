"""The `blicket` command. Commands import what they need when they run, so `--help` is quick."""

import _thread
import atexit
import gc
import os
import sys
import threading

import typer

from blicket.cli import evaluate, experiment, fit, new, papers, planning, stats
from blicket.cli.console import BAD_INPUT, INTERRUPTED, Commands, warn
from blicket.errors import InputError
from blicket.processes import tune_process

app = typer.Typer(
    help="Fit, compare, plan and run Rational Speech Act studies of word learning.",
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help shows a flag as if it took a value.
)
app.add_typer(new.app)
app.add_typer(fit.app)
app.add_typer(evaluate.app)
app.add_typer(planning.app)
app.add_typer(stats.app)
app.add_typer(papers.app)
app.add_typer(experiment.app, name="experiment")


def _keep_interrupts(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that arrives in JAX's hook on the garbage collector, so repeat it."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    sys.unraisablehook = _keep_interrupts
    tune_process()
    # Skips the slow last garbage collection, so no file may rely on that to be closed.
    atexit.register(gc.freeze)
    try:
        app()
    except (InputError, OSError) as error:
        warn(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            warn("Interrupted. Earlier results are unchanged.")
            # A normal exit would wait for the compiler's threads, which cannot be interrupted.
            os._exit(INTERRUPTED)
        raise
