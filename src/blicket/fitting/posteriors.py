"""Fitting blocks: each only once, and not again after an interruption."""

import io
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from blicket import __version__
from blicket.cache import cache_folder
from blicket.errors import InputError, listing
from blicket.fitting.blocks import Block
from blicket.inference.effort import Effort
from blicket.inference.methods import infer, needs_sampler
from blicket.inference.target import HMC, IMPORTANCE, GradientError, Posterior
from blicket.inference.workers import Workers
from blicket.output import replace_file
from blicket.progress import Progress
from blicket.settings import generator


class Posteriors:
    """With `resume`, a sampled block stays on disk until `forget`, to outlive an interruption."""

    def __init__(
        self, effort: Effort, seed: int, workers: Workers, progress: Progress, *, resume: bool
    ) -> None:
        self.effort, self.seed, self.workers, self.progress = effort, seed, workers, progress
        self.resume = resume
        self._done: dict[str, Posterior] = {}

    def __getitem__(self, block: Block) -> Posterior:
        return self._done[block.digest]

    def fit(self, blocks: Iterable[Block]) -> None:
        new = {block.digest: block for block in blocks if block.digest not in self._done}
        for digest in new:
            self.progress(digest, 0.0)
        sampled = [b for b in new.values() if needs_sampler(b.program, b.cost, self.effort)]
        found = self.workers.map(partial(self._fit, sampled), new.values())
        self._done |= zip(new, found, strict=True)

    def forget(self) -> None:
        for digest in self._done if self.resume else ():
            with suppress(OSError):
                self._path(digest).unlink()

    def _fit(self, sampled: list[Block], block: Block) -> Posterior:
        path = self._path(block.digest) if self.resume and not block.custom else None
        posterior = _read(path) if path else None
        if posterior is None:
            posterior = self._infer(sampled, block)
            if path and posterior.method in (IMPORTANCE, HMC):
                with suppress(OSError):  # A full or read-only cache must not cost the fit itself.
                    _write(path, posterior)
        self.progress(block.digest, 1.0)
        return posterior

    def _infer(self, sampled: list[Block], block: Block) -> Posterior:
        rng, progress = generator(self.seed, block.identity), partial(self.progress, block.digest)
        try:
            return infer(block, block.cost, self.effort, rng, self.workers, progress, sampled)
        except GradientError:
            raise InputError(
                f"Task {listing(block.tasks)}: the gradient is NaN or infinite where the "
                "likelihood is finite. In a function of your own, guard the argument as well as "
                "the result, as in jnp.log(jnp.where(x > 0, x, 1))."
            ) from None

    def _path(self, digest: str) -> Path:
        settings = "-".join(map(str, [__version__, self.seed, *self.effort.model_dump().values()]))
        return cache_folder() / "unfinished" / f"{digest}-{settings}.npz"


def _write(path: Path, posterior: Posterior) -> None:
    rest = {
        name: value for name, value in vars(posterior).items() if name not in ("draws", "summary")
    }
    labels = [list(posterior.draws), list(posterior.summary), rest]
    content = io.BytesIO()
    np.savez(content, json.dumps(labels), posterior.draws.to_numpy(), posterior.summary.to_numpy())
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    replace_file(path, content.getvalue())


def _read(path: Path) -> Posterior | None:
    """None if the file is missing or damaged, which the checksums of a zip file show."""
    try:
        with np.load(path) as stored:
            labels, draws, summary = stored.values()
        names, columns, rest = json.loads(str(labels))
        return Posterior(
            draws=pd.DataFrame(draws, columns=names),
            summary=pd.DataFrame(summary, names, columns),
            **rest,
        )
    except Exception:  # Damage can surface as almost any error, and the remedy is the same.
        return None
