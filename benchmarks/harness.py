"""What the benchmarks share: a new process with empty caches for each side, and the ratios."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import psutil

Figures = dict[str, float]
OURS, RATE, WALL, MEMORY = "blicket", "ESS per CPU s", "process wall s", "peak MB"


@dataclass(frozen=True)
class Benchmark:
    """Each side is given `small` and returns its figures. The best peer on `by` counts."""

    title: str
    sides: dict[str, Callable[[bool], Figures]]
    by: str = RATE
    target: float = 1.0
    limits: dict[str, float] = field(default_factory=dict)  # On Blicket's other figures.

    def run(self, sides: Iterable[str], small: bool) -> bool:
        """Print the figures, and say whether every target was met."""
        print(f"\n{self.title}{' (reduced size)' * small}", flush=True)
        found = {}
        for side in sides:
            found[side] = figures = cold(self.sides[side], small)
            print(f"  {side}:", ", ".join(f"{k} {v:.4g}" for k, v in figures.items()), flush=True)
        ours = found.pop(OURS, None)
        if not ours:
            return True
        checks, power = {}, 1 if self.by == RATE else -1
        if found:
            ratio, peer = min(((ours[self.by] / f[self.by]) ** power, n) for n, f in found.items())
            checks[f"{ratio:.2f}x as fast as {peer}, target {self.target:g}x"] = (
                ratio >= self.target
            )
        checks |= {f"{k} {ours[k]:.4g}, limit {v:g}": ours[k] <= v for k, v in self.limits.items()}
        for text, met in checks.items():
            print(f"  {'not judged' if small else 'met' if met else 'MISSED'}: {text}")
        return small or all(checks.values())


def with_baseline(side: Callable[[bool], Figures]) -> dict[str, Callable[[bool], Figures]]:
    """A side, and the same one run by any Blicket whose `src` folder is in BLICKET_BASELINE."""
    baseline = {"baseline": partial(_as_baseline, side)} if "BLICKET_BASELINE" in os.environ else {}
    return {OURS: side} | baseline


def _as_baseline(side: Callable[[bool], Figures], small: bool) -> Figures:
    source = os.environ["PYTHONPATH"] = str(Path(os.environ["BLICKET_BASELINE"]).resolve())
    sys.path.insert(0, source)
    return side(small)


def data(folder: str) -> Path:
    if "BLICKET_DATA" not in os.environ:
        raise SystemExit("Set BLICKET_DATA to the folder with the authors' data.")
    return Path(os.environ["BLICKET_DATA"]) / folder


def cold(side: Callable[[bool], Figures], small: bool) -> Figures:
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(
            BLICKET_CACHE=cache, NUMBA_CACHE_DIR=cache, PYTENSOR_FLAGS=f"base_compiledir={cache}"
        )
        start = time.perf_counter()
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peak = peak_megabytes(future := pool.submit(side, small))
        return future.result() | {WALL: time.perf_counter() - start, MEMORY: peak}


def peak_megabytes(until: Future) -> float:
    """The most memory that this process's descendants hold at once."""
    peak = 0
    while wait([until], 0.25).not_done:
        with suppress(psutil.Error):  # A process may end while it is being read.
            family = psutil.Process().children(recursive=True)
            peak = max(peak, sum(process.memory_info().rss for process in family))
    return peak / 1e6


def cpu_seconds(work: Callable[[], object]) -> tuple[object, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def timed(name: str, call, command: str | None = None):
    """Print the CPU seconds of a call, and of the same job as a command."""
    result, inside = cpu_seconds(call)
    line = f"  {name:9} Python {inside:7.2f}"
    if command:
        before = sum(os.times()[2:4])
        arguments = [sys.executable, "-m", "blicket", *command.split()]
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(subprocess.run, arguments, check=True, capture_output=True)
            peak = peak_megabytes(future)
        future.result()
        line += f"   command {sum(os.times()[2:4]) - before:7.2f}, {peak:5.0f} MB"
    print(line, flush=True)
    return result


def efficiency(
    sample: Callable, diagnose: Callable, small: bool, first: int | None = 20
) -> Figures:
    """The smallest bulk ESS per CPU-second of warm-up and four chains.

    `sample(seed, draws)` is timed on new seeds until it has had a CPU-minute, or BLICKET_SECONDS,
    after an untimed call with `first` draws (or all of them) that compiles it. `diagnose` turns its
    result into the smallest bulk ESS and the largest R-hat.
    """
    draws, budget = (100, 1e-9) if small else (1000, float(os.environ.get("BLICKET_SECONDS", 60)))
    sample(0, first or draws)
    found, seconds = [], 0.0
    while seconds < budget and len(found) < 20:
        result, spent = cpu_seconds(partial(sample, len(found) + 1, draws))
        found.append(diagnose(result))
        seconds += spent
    ess, r_hat = zip(*found, strict=True)
    means = {"ESS": sum(ess) / len(found), "CPU s": seconds / len(found), "seeds": len(found)}
    return {RATE: sum(ess) / seconds, **means, "R-hat": max(r_hat)}
