"""Fit, compare, plan and run Rational Speech Act studies of word learning.

Importing Blicket does nothing: each name below loads its module when first used.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.4"

_HOMES = {
    "Study": "api",
    "Task": "study.task",
    "Parameter": "study.parameter",
    "Model": "study.rivals",
    "Fit": "results.fit",
    "load": "api",
    "RSA": "rsa",
    "load_study": "papers.bundled",
    "Plan": "study.plan",
    "Sample": "study.plan",
    "simulate": "planning.simulation",
    "recover": "planning.recovery",
    "power": "planning.power",
    "chance": "stats",
    "glmm": "stats",
    "reproduce": "papers.reproduction",
    "InputError": "errors",
}
_MODULES = ["arrays", "designs", "plots", "rsa", "stats"]
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"blicket.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'blicket' has no attribute {name!r}")
    return getattr(import_module(f"blicket.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__ + _MODULES
