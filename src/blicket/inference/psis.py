"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry 2024).

ArviZ gives the same numbers, but loops over the rows in Python, which takes seconds for a study.
"""

import numpy as np
from scipy import special


@np.errstate(all="ignore")
def log_mean_exp(logs: np.ndarray) -> np.ndarray:
    """Along the last axis. SciPy's `logsumexp` takes several times as long."""
    top = np.nan_to_num(logs.max(-1), posinf=0, neginf=0)
    return top + np.log(np.exp(logs - top[..., None]).mean(-1))


def max_pareto_k(draws: int) -> float:
    """The largest Pareto k at which this many draws give a reliable estimate."""
    return min(1 - 1 / np.log10(draws), 0.7) if draws > 1 else 0.7


def tail_length(draws: int) -> int:
    return int(min(draws / 5, 3 * draws**0.5))


def smoothed(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From weights (row, draw) in rising order: the smoothed weights, and each row's Pareto k."""
    size = tail_length(ordered.shape[1])
    cutoff = ordered[:, -size - 1, None]
    with np.errstate(all="ignore"):
        k, scale = _fit_pareto(ordered[:, -size:] - cutoff)
        beyond = np.log1p(-(np.arange(size) + 0.5) / size)
        tail = cutoff + scale[:, None] * np.expm1(-k[:, None] * beyond) / k[:, None]
    # A tail of mostly equal weights has no fit, and needs none.
    fitted, weights = np.isfinite(tail).all(1), ordered.copy()
    weights[fitted, -size:] = np.minimum(tail, ordered[:, -1:])[fitted]
    return weights, np.where(fitted, k, 0.0)


def _fit_pareto(tail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zhang and Stephens' (2009) estimate, with k drawn towards 0.5 as if by ten more draws."""
    size = tail.shape[1]
    nodes = 30 + int(size**0.5)
    steps = 1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))
    rates = 1 / tail[:, -1] + steps[:, None] / (3 * tail[:, int(size / 4 + 0.5) - 1])
    shapes = np.array([np.log(1 - rate[:, None] * tail).mean(1) for rate in rates])
    support = special.softmax(size * (np.log(-rates / shapes) - shapes - 1), axis=0)
    rate = (support * rates).sum(0)
    k = np.log1p(-rate[:, None] * tail).mean(1)
    return (size * k + 5) / (size + 10), -k / rate
