"""The pragmatic listener for every utterance of a large scene, and the time to compile it."""

import runpy
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.harness import Benchmark, Figures, cpu_seconds

ALPHA = 2.0
MEMO_MODEL = Path(__file__).with_name("listener.memo")
PASS, GROWTH = "ms a pass", "compile time, largest scene over smallest"


def measure(listener_for: Callable[[int], Callable], small: bool) -> Figures:
    import jax

    jax.config.update("jax_enable_x64", True)
    figures, sizes = {}, (20, 100) if small else (20, 100, 1000)
    for size in (19, *sizes):  # The first compilation also starts the compiler.
        meaning = np.random.default_rng(0).random((size, size))
        arguments = jax.device_put((meaning, ALPHA))
        listener = jax.jit(listener_for(size))
        compiled, seconds = cpu_seconds(lambda f=listener, a=arguments: f.lower(*a).compile())
        if size in sizes:
            figures[f"compile CPU s at {size}"] = seconds
    speaker = (meaning / meaning.sum(1, keepdims=True)) ** ALPHA
    speaker /= speaker.sum(0)
    np.testing.assert_allclose(compiled(*arguments), speaker / speaker.sum(1, keepdims=True), 1e-6)
    times = []
    for _ in range(30):
        start = time.perf_counter()
        compiled(*arguments).block_until_ready()
        times.append(time.perf_counter() - start)
    smallest, *_, largest = figures.values()
    return {PASS: 1000 * np.median(times), **figures, GROWTH: largest / smallest}


def blicket(small: bool) -> Figures:
    from blicket import RSA

    return measure(lambda size: lambda meaning, alpha: RSA().listener(meaning, alpha=alpha), small)


def memo(small: bool) -> Figures:
    def listener_for(size: int) -> Callable:
        return runpy.run_path(str(MEMO_MODEL), {"Items": np.arange(size)})["pragmatic"]

    return measure(listener_for, small)


PEERS = {"memo": memo} if find_spec("memo") else {}
BENCHMARK = Benchmark(
    "A forward pass over 1,000 utterances and 1,000 states"
    + ("" if PEERS else " (no ratio: its peer, memo, needs Python 3.12)"),
    {"blicket": blicket, **PEERS},
    by=PASS,
    limits={GROWTH: 1.5},
)
