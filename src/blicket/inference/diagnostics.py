"""Effective sample sizes and R-hat (Vehtari and others 2021), for many quantities at once.

Draws lie as (quantity, chain, draw). The results are ArviZ's, which takes one quantity at a time.
"""

import numpy as np
from scipy import special

_TAILS = (0.05, 0.95)


@np.errstate(all="ignore")  # A chain that never moved has no variance.
def diagnose(draws: np.ndarray) -> np.ndarray:
    """The bulk ESS, the tail ESS and R-hat, as (3, quantity)."""
    low, high = np.quantile(draws, _TAILS, axis=(1, 2), keepdims=True)
    halves = _halves(draws)
    scores = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
    tail = np.minimum(_ess(1.0 * (halves <= low)), _ess(1.0 * (halves <= high)))
    return np.array([_ess(scores), tail, np.maximum(_r_hat(scores), _r_hat(folded))])


@np.errstate(all="ignore")
def effective_size(series: np.ndarray) -> float:
    """How many independent draws the mean of this (chain, draw) series is worth."""
    return float(_ess(_halves(series[None]))[0])


def _halves(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """The normal quantile of each draw's rank. Equal draws share their mean rank."""
    flat = draws.reshape(len(draws), -1)
    order, count = flat.argsort(1), flat.shape[1]
    rises = np.diff(np.take_along_axis(flat, order, 1), prepend=-np.inf, append=np.inf) != 0
    places = np.arange(count)
    first = np.maximum.accumulate(np.where(rises[:, :-1], places, 0), 1)
    last = np.minimum.accumulate(np.where(rises[:, 1:], places, count)[:, ::-1], 1)[:, ::-1]
    ranks = 1 + np.arange(2 * count - 1) / 2
    scores = np.empty(flat.shape)
    np.put_along_axis(
        scores, order, special.ndtri((ranks - 3 / 8) / (count + 1 / 4))[first + last], 1
    )
    return scores.reshape(draws.shape)


def _r_hat(draws: np.ndarray) -> np.ndarray:
    within, between = draws.var(2, ddof=1).mean(1), draws.mean(2).var(1, ddof=1)
    return np.sqrt(between / within + 1 - 1 / draws.shape[2])


def _ess(draws: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence of the sums of pairs of autocorrelations."""
    _, chains, length = draws.shape
    means, size = draws.mean(2, keepdims=True), chains * length
    spectrum = np.fft.rfft(draws - means, 2 * length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(1)
    covariances = np.fft.irfft(power)[:, :length] / length
    total = covariances[:, :1] + means.var(1, ddof=1)
    correlations = 1 - (covariances[:, :1] * length / (length - 1) - covariances) / total
    correlations[:, 0] = 1
    pairs = correlations[:, : 2 * max(1, (length - 1) // 2)].reshape(len(draws), -1, 2)
    sums = pairs.sum(2)
    counted = np.logical_and.accumulate(sums > 0, 1)
    counted[:, -1] = False
    ends = np.arange(len(draws)), counted.sum(1)
    rest = np.where(sums[ends] >= 0, pairs[..., 0][ends], pairs[..., 0][ends].clip(0))
    time = 2 * (np.minimum.accumulate(sums, 1) * counted).sum(1) - 1 + rest
    return np.where(np.ptp(draws, (1, 2)) < 1e-15, size, size / time.clip(1 / np.log10(size)))
