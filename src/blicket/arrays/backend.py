"""JAX, loaded on first use and set up as Blicket needs it."""

import os
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from blicket.cache import cache_folder

# The chains already fill the cores, so XLA's own threads and threaded kernels only add overhead.
_COMPILER_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_cpu_prefer_vector_width": 512,
    # The last two passes split work into more kernels, each of which takes as long to compile.
    "xla_disable_hlo_passes": (
        "cpu-parallel-task-assigner,tree_reduction_rewriter,while-loop-invariant-code-motion"
    ),
}
# Compiling takes hundreds of megabytes. On one thread, each program reuses those of the last.
_COMPILER = ThreadPoolExecutor(1)
_ERRANDS: list[Callable[[], object]] = []
_NAME = "blicket"  # JAX names the files in its cache after the function.


@cache
def load_jax() -> ModuleType:
    """JAX in double precision, keeping compiled code on disk unless the user chose a place."""
    in_use = "jax" in sys.modules
    import jax

    jax.config.update("jax_enable_x64", True)
    if platforms := jax.config.values["jax_platforms"]:
        if "cpu" not in platforms.split(","):
            jax.config.update("jax_platforms", f"{platforms},cpu")
    elif not in_use:  # Or each process would claim most of a GPU's memory, and never use it.
        jax.config.update("jax_platforms", "cpu")
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = cache_folder() / "compiled"
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.3)
            warnings.filterwarnings("ignore", r"Error \w+ persistent compilation cache entry")
    return jax


def on_cpu(arrays: Any) -> Any:
    jax = load_jax()
    return jax.device_put(arrays, jax.devices("cpu")[0])


def compile_for_cpu(function: Callable[..., Any], *shapes: Any) -> Any:
    """A chain is a long run of tiny steps, which a GPU would only slow down."""
    jax = load_jax()

    def named(*arguments: Any) -> Any:
        return function(*arguments)

    named.__name__ = _NAME
    with jax.default_device(jax.devices("cpu")[0]):
        lowered = jax.jit(named, in_shardings=on_cpu(0.0).sharding).lower(*shapes)
    compiled = _COMPILER.submit(_compile, lowered)
    while _ERRANDS and not compiled.done():
        _ERRANDS.pop()()
    return compiled.result()


def while_compiling(errand: Callable[[], object]) -> None:
    """Do this if there is time when XLA next compiles, which at first leaves a core idle."""
    _ERRANDS.append(errand)


def _compile(lowered: Any) -> Any:
    """JAX never replaces a damaged file in its cache, nor says which it is. So all of ours go."""
    jax, strict = load_jax(), "jax_raise_persistent_cache_errors"
    options = _known(tuple(_COMPILER_OPTIONS.items()))
    before = jax.config.values[strict]
    jax.config.update(strict, True)
    try:
        return lowered.compile(options)
    except Exception:  # If the cache was not the cause, the second attempt raises it again.
        if folder := jax.config.values["jax_compilation_cache_dir"]:
            for path in Path(folder).glob(f"jit_{_NAME}-*"):
                with suppress(OSError):
                    path.unlink()
    finally:
        jax.config.update(strict, before)
    return lowered.compile(options)


@cache
def _known(options: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    """XLA drops options from one release to the next. Ours only affect speed."""
    jax = load_jax()
    try:
        jax.jit(lambda x: x).lower(on_cpu(0.0)).compile(dict(options))
    except jax.errors.JaxRuntimeError:
        each = [_known((option,)) for option in options] if len(options) > 1 else []
        return {name: value for known in each for name, value in known.items()}
    return dict(options)
