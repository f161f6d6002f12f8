"""Summaries and convergence diagnostics of draws."""

import numpy as np
import pandas as pd

from blicket.arrays import chunks
from blicket.errors import listing
from blicket.inference.diagnostics import diagnose
from blicket.inference.effort import MAX_R_HAT, MIN_ESS

CHAINS = 4
LEVEL = 0.95


def hdi(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shortest interval with `LEVEL` of the draws, which lie along the last axis."""
    ordered, span = np.sort(draws), int(LEVEL * draws.shape[-1])
    lows, highs = ordered[..., : draws.shape[-1] - span], ordered[..., span:]
    shortest = (highs - lows).argmin(-1, keepdims=True)
    low, high = (np.take_along_axis(ends, shortest, -1)[..., 0] for ends in (lows, highs))
    return low, high


def summarise(draws: pd.DataFrame, *, independent: bool = False) -> pd.DataFrame:
    """A row for each quantity. Independent draws need no diagnostics, and constants have none."""
    flat = np.ascontiguousarray(draws.to_numpy(float).T)
    varies = np.ptp(flat, axis=1) > 0
    low, high = hdi(flat)
    diagnostics = np.where(varies, np.array([[len(draws)], [len(draws)], [1.0]]), np.nan)
    chained = np.flatnonzero(varies & (not independent))
    for few in chunks(len(chained), len(draws)):
        rows = chained[few]
        diagnostics[:, rows] = diagnose(flat[rows].reshape(len(rows), CHAINS, -1))
    columns = {"mean": np.where(varies, flat.mean(1), low), "sd": flat.std(1, ddof=1) * varies}
    columns |= {"hdi_low": low, "hdi_high": high}
    columns |= zip(("ess_bulk", "ess_tail", "r_hat"), diagnostics, strict=True)
    return pd.DataFrame(columns, index=draws.columns)


def unconverged(summary: pd.DataFrame) -> tuple[list[str], float]:
    """What misses the thresholds, and by what factor the chains seem too short."""
    problems = []
    ess = summary[["ess_bulk", "ess_tail"]].min(axis=1, skipna=False).fillna(1.0)
    r_hat = summary["r_hat"].fillna(np.inf)
    if (r_hat > MAX_R_HAT).any():
        problems.append(
            f"The chains disagree (R-hat up to {r_hat.max():.3f}, over {MAX_R_HAT}) on "
            f"{listing(r_hat[r_hat > MAX_R_HAT].sort_values(ascending=False).index)}. "
            "The posterior may have modes or ridges that tighter priors would exclude."
        )
    if (ess < MIN_ESS).any():
        problems.append(
            f"Too few effective draws (down to {ess.min():.0f}, under {MIN_ESS}) for "
            f"{listing(ess[ess < MIN_ESS].sort_values().index)}. Raise the cap on draws."
        )
    return problems, MIN_ESS / ess.min()


def mode(draws: np.ndarray) -> float:
    """The peak of a kernel density estimate."""
    from arviz_stats.base import array_stats

    grid, density, _ = array_stats.kde(draws, bw="scott")
    return float(grid[density.argmax()])
