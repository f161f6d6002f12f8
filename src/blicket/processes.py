"""Other processes, for work that holds the interpreter's lock and so gains little from threads."""

import gc
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Job = Callable[[], Any]
# Hands a job over, and gives a function that waits for its result.
Delegate = Callable[[Job], Job]


def tune_process() -> None:
    """Settings for a process that is Blicket's own. They must precede NumPy's import."""
    # The matrices here are small, and BLAS's threads would spin from the moment that it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Having freed a block this large, glibc keeps memory for NumPy's next temporary array, rather
    # than give it back and fetch it again page by page (see M_MMAP_THRESHOLD in `man mallopt`).
    bytes(30_000_000)
    gc.set_threshold(100_000)  # Importing and tracing make many objects, and little garbage.


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    """Loky's processes need no guard in a script."""
    from multiprocessing import Pipe

    import loky

    lifeline, held = Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(count, initializer=_serve, initargs=(lifeline,))
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)
        held.close()


def _serve(lifeline: "Connection") -> None:
    """Leave Ctrl-C to the parent, and end with it: however it dies, its end of the pipe closes."""

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    tune_process()


def unassisted(job: Job) -> Job:
    """The `Delegate` of a process that works alone: it does the job when the result is wanted."""
    return job


@contextmanager
def assistant(prepare: Job) -> Iterator[Delegate]:
    """A second process, which runs `prepare` at once so as to be ready for its jobs.

    It only saves time. Whatever it cannot do, this process does, and reports any error as usual.
    """
    import cloudpickle

    def delegate(job: Job) -> Job:
        try:  # Packed now, since this process may go on to change what the job refers to.
            future = pool.submit(_perform, cloudpickle.dumps(job))
        except Exception:
            return job
        return lambda: job() if future.exception() else future.result()

    with ExitStack() as stack:
        try:
            pool = stack.enter_context(process_pool(1))
            pool.submit(_prepare, prepare)
        except (OSError, NotImplementedError):  # Some sandboxes have no semaphores.
            yield unassisted
        else:
            yield delegate


def _prepare(prepare: Job) -> None:
    prepare()
    gc.freeze()  # What it has made will stay, so the garbage collector need not look at it.


def _perform(packed: bytes) -> Any:
    return pickle.loads(packed)()
