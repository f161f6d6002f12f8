"""Where replicates run: in this process, in a process for each core, or on a Dask cluster."""

import pickle
import platform
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from importlib.metadata import version
from itertools import islice
from typing import Any

from blicket.errors import InputError
from blicket.inference import workers
from blicket.planning.replicate import Record, Scenario
from blicket.processes import process_pool

Job = tuple[Scenario, int, int]  # With the run's seed and the replicate's number.
Runner = Callable[[Iterable[Job]], Iterator[Record]]  # Gives the records as they finish.

_CONNECT_SECONDS = 5
# A cluster that grows with its queue needs to see one.
_LEAST_QUEUED = 32
_RESUME = "Run the same again to go on from the replicates that were saved."


@contextmanager
def running(cores: int | None, client: Any) -> Iterator[Runner]:
    """A way to run jobs, as often as needed. `client` is a Dask client, its address or None."""
    if client is None and cores == 1:
        yield lambda jobs: (scenario.run(*rest) for scenario, *rest in jobs)
        return
    import cloudpickle

    # A scenario is packed once, and a worker unpacks it once, which keeps its compiled code.
    packed = lru_cache(maxsize=None)(cloudpickle.dumps)
    run, queued = _run if client is None else _checking_version(_run), set[Future]()

    def run_jobs(jobs: Iterable[Job]) -> Iterator[Record]:
        jobs = iter(jobs)
        while True:
            for scenario, *rest in islice(jobs, max(0, capacity() - len(queued))):
                queued.add(executor.submit(run, packed(scenario), *rest))
            if not queued:
                return
            # Waiting in slices lets Ctrl-C through on Windows too.
            for future in wait(queued, 0.5, "FIRST_COMPLETED").done:
                queued.remove(future)
                if isinstance(record := future.result(), str):
                    raise InputError(f"{record} {_RESUME}")
                yield record

    with _processes(cores) if client is None else _cluster(client) as (executor, capacity):
        try:
            yield run_jobs
        finally:
            if client is not None:
                for future in queued:
                    future.cancel()


def _run(packed: bytes, seed: int, number: int) -> Record:
    return _unpack(packed).run(seed, number)


_unpack = lru_cache(maxsize=64)(pickle.loads)


@contextmanager
def _processes(cores: int | None) -> Iterator[tuple[Executor, Callable[[], int]]]:
    count = cores or workers.cores()
    try:
        with process_pool(count) as executor:
            yield executor, lambda: 2 * count
    except BrokenExecutor:
        raise InputError(
            f"A worker process was killed, perhaps for lack of memory. Try fewer cores. {_RESUME}"
        ) from None


@contextmanager
def _cluster(client: Any) -> Iterator[tuple[Executor, Callable[[], int]]]:
    try:
        import distributed
    except ImportError:
        raise InputError(
            'A scheduler needs Dask. In your clone of Blicket, run: pip install ".[cluster]"'
        ) from None
    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(_connect(distributed.Client, client))
        try:
            yield client.get_executor(pure=False), _queue_length(client)
        except distributed.KilledWorker:
            problem = "One replicate killed several workers, perhaps for lack of memory."
            raise InputError(f"{problem} Give each more. {_RESUME}") from None
        except (CancelledError, distributed.core.CommClosedError, ConnectionError):
            raise InputError(f"The connection to the scheduler was lost. {_RESUME}") from None


def _connect(connect: Callable[..., Any], address: str) -> Any:
    try:
        return connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check that `dask scheduler` is "
            "running, and give the address that it printed, such as tcp://127.0.0.1:8786."
        ) from None


def _queue_length(client: Any) -> Callable[[], int]:
    """How many jobs to keep queued. An empty cluster may yet get workers, so it only warns."""
    had_workers = True

    def length() -> int:
        nonlocal had_workers
        threads = sum(client.nthreads().values())
        if had_workers and not threads:
            address = client.scheduler.address
            waiting = f"The scheduler has no workers. Waiting for one: run `dask worker {address}`."
            print(waiting, file=sys.stderr)
        had_workers = threads > 0
        return max(_LEAST_QUEUED, 2 * threads)

    return length


def _checking_version(run: Callable[..., Record]) -> Callable[..., Record | str]:
    """Workers can join at any time, so each job checks its own, and returns any complaint.

    An inner function is sent whole, and so runs even where Blicket is missing.
    """
    wanted, pickled = version("blicket"), pickle.dumps(run)

    def checked(*arguments: Any) -> Any:
        with suppress(ImportError):
            if version("blicket") == wanted:
                return pickle.loads(pickled)(*arguments)
        return f"A worker on {platform.node()} needs Blicket {wanted}, as installed here."

    return checked
