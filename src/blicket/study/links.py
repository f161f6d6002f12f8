"""Links, which map a parameter's natural scale to the scale of its formula and priors."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from blicket.arrays import Array, namespace, sigmoid, special
from blicket.arrays.normal import log_cdf

Link = Literal["identity", "logit", "probit", "log"]


class LinkFunction(NamedTuple):
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    large_change: float  # On the link's scale. Default priors are sized by it.
    # If the inverse is a probability, its log odds, from which 1 minus it follows without rounding.
    log_odds: Callable[[Array], Array] | None = None


LINKS: dict[Link, LinkFunction] = {
    "identity": LinkFunction(lambda x: x, lambda x: x, 5.0),
    "logit": LinkFunction(partial(special, "logit"), sigmoid, 2.0, lambda x: x),
    "probit": LinkFunction(
        partial(special, "ndtri"), partial(special, "ndtr"), 1.0, lambda x: log_cdf(x) - log_cdf(-x)
    ),
    "log": LinkFunction(lambda x: namespace(x).log(x), lambda x: namespace(x).exp(x), 2.0),
}
