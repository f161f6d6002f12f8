"""Priors, read from text such as "Normal(0, 2)" or "Cauchy(1, 2, lower=0)". No code is run."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from blicket.arrays import Array
from blicket.errors import InputError, choices

if TYPE_CHECKING:
    from blicket.study.distributions import Standard


class _Distribution(NamedTuple):
    arguments: str  # A plus marks those that must be positive.
    scipy_name: str
    in_scipy: Callable[..., tuple[float, ...]] = lambda *arguments: arguments
    support: tuple[float, float] = (-math.inf, math.inf)


_POSITIVE = (0.0, math.inf)
_DISTRIBUTIONS = {
    "Normal": _Distribution("mean sd+", "norm"),
    "StudentT": _Distribution("df+ location scale+", "t"),
    "Cauchy": _Distribution("location scale+", "cauchy"),
    "Uniform": _Distribution("lower upper", "uniform", lambda lower, upper: (lower, upper - lower)),
    "HalfNormal": _Distribution("sd+", "norm", lambda sd: (0, sd), _POSITIVE),
    "HalfStudentT": _Distribution("df+ scale+", "t", lambda df, scale: (df, 0, scale), _POSITIVE),
    "HalfCauchy": _Distribution("scale+", "cauchy", lambda scale: (0, scale), _POSITIVE),
    "Exponential": _Distribution("rate+", "expon", lambda rate: (0, 1 / rate), _POSITIVE),
    "Gamma": _Distribution(
        "shape+ rate+", "gamma", lambda shape, rate: (shape, 0, 1 / rate), _POSITIVE
    ),
    "LogNormal": _Distribution(
        "meanlog sdlog+", "lognorm", lambda m, s: (s, 0, math.exp(m)), _POSITIVE
    ),
    "Beta": _Distribution("a+ b+", "beta", lambda a, b: (a, b, 0, 1), (0.0, 1.0)),
    # As the prior of one partial correlation. Together these make up the LKJ distribution.
    "LKJ": _Distribution("eta+", "beta", lambda eta: (eta, eta, -1, 2), (-1.0, 1.0)),
    # One weight for all shares, or one for each. `joint_priors.Shares` makes Beta priors of it.
    "Dirichlet": _Distribution("weight+", "dirichlet", support=(0.0, 1.0)),
}
_MOST_LOG = 200
_SPELLINGS = {name.lower(): name for name in _DISTRIBUTIONS}


@dataclass(frozen=True)
class Prior:
    family: str
    arguments: tuple[float, ...]
    lower: float
    upper: float

    @classmethod
    def parse(cls, text: str) -> "Prior":
        call = re.fullmatch(r"\s*([A-Za-z_-]+)\s*\(([^()]*)\)\s*", text.replace("−", "-"))
        if not call:
            raise InputError(f'cannot read the prior {text!r}. Write it like "Normal(0, 2)".')
        name = _SPELLINGS.get(re.sub("[_-]", "", call[1].lower()))
        if name is None:
            raise InputError(f"unknown prior {call[1]!r}. {choices(call[1], _DISTRIBUTIONS)}")
        arguments, bounds = _read_arguments(name, call[2], text)
        lower, upper = arguments if name == "Uniform" else _DISTRIBUTIONS[name].support
        lower, upper = (
            max(lower, bounds.get("lower", lower)),
            min(upper, bounds.get("upper", upper)),
        )
        if not lower < upper:
            raise InputError(f"in {text!r}, the lower bound must be below the upper one.")
        return cls(name, arguments, lower, upper)

    def __str__(self) -> str:
        natural = (
            self.arguments if self.family == "Uniform" else _DISTRIBUTIONS[self.family].support
        )
        bounds = zip(("lower", "upper"), (self.lower, self.upper), natural, strict=True)
        parts = [f"{value:g}" for value in self.arguments]
        parts += [f"{name}={value:g}" for name, value, own in bounds if value != own]
        return f"{self.family}({', '.join(parts)})"

    def positive(self) -> "Prior":
        """Cut off at 0, as brms does with the prior of an SD."""
        if self.upper <= 0:
            raise InputError(
                f"{self} allows no positive value, so it cannot be the prior of an SD."
            )
        return replace(self, lower=max(self.lower, 0.0))

    @property
    def scipy_name(self) -> str:
        return _DISTRIBUTIONS[self.family].scipy_name

    @property
    def in_scipy(self) -> tuple[float, ...]:
        """Shape parameters, then location and scale."""
        return _DISTRIBUTIONS[self.family].in_scipy(*self.arguments)

    def inside(self, fraction: float) -> float:
        """An unremarkable value, which rises with `fraction` from 0 to 1."""
        *_, location, scale = self.in_scipy
        width = min(scale, 1.0)
        centre = min(max(location, self.lower), self.upper)
        low, high = max(self.lower, centre - width), min(self.upper, centre + width)
        return low + fraction * (high - low)

    @np.errstate(all="ignore")
    def quantile(self, fractions: Array) -> Array:
        *_, location, scale = self.in_scipy
        inverse, (low, high) = self._truncation()
        return location + scale * inverse(low + (high - low) * np.asarray(fractions))

    @np.errstate(all="ignore")
    def log_density(self, values: Array) -> Array:
        """Of values inside the bounds."""
        *_, location, scale = self.in_scipy
        standard = self._standard.log_density((np.asarray(values) - location) / scale)
        return standard - np.log(scale) - np.log(np.ptp(self._truncation()[1]))

    @property
    def _standard(self) -> "Standard":
        from blicket.study.distributions import STANDARD  # Reading a study needs no SciPy.

        return STANDARD[self.scipy_name](*self.in_scipy[:-2])

    def _truncation(self) -> tuple[Callable[[Array], Array], Array]:
        """The tail probabilities of the bounds and their inverse, from whichever side is exact."""
        *_, location, scale = self.in_scipy
        own, bounds = self._standard, (np.array([self.lower, self.upper]) - location) / scale
        if own.below(bounds[0]) > 0.5:
            return own.from_above, own.above(bounds)
        return own.from_below, own.below(bounds)


def _read_arguments(
    name: str, inside: str, text: str
) -> tuple[tuple[float, ...], dict[str, float]]:
    marked = _DISTRIBUTIONS[name].arguments.split()
    if name == "Dirichlet" and "," in inside:
        marked = [f"weight{number + 1}+" for number in range(inside.count(",") + 1)]
    names = [argument.rstrip("+") for argument in marked]
    usage = InputError(f"cannot read {text!r}. Write {name}({', '.join(names)}) with numbers.")
    given: dict[str, float] = {}
    for position, part in enumerate(inside.split(",")):
        key, _, number = part.rpartition("=")
        key = key.strip() or (names[position] if position < len(names) else "")
        try:
            value = float(number)
        except ValueError:
            raise usage from None
        if key in given or key not in (*names, "lower", "upper") or math.isnan(value):
            raise usage
        if key in names and abs(value) > (_MOST_LOG if name == "LogNormal" else 1e100):
            raise InputError(f"in {text!r}, {key} is too large.")
        given[key] = value
    if not given.keys() >= set(names):
        raise usage
    for argument, mark in zip(names, marked, strict=True):
        if mark.endswith("+") and given[argument] <= 0:
            raise InputError(f"in {text!r}, {argument} must be above 0.")
    return tuple(given.pop(argument) for argument in names), given
