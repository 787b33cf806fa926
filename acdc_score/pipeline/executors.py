"""Runs tasks on a caller's `Executor` or on a Dask cluster. Workers are sent paths, and read the files."""

import ctypes
import io
import itertools
import os
import pickle
import re
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from acdc_score.errors import AcdcScoreError, UsageError
from acdc_score.formats.json_files import read_json
from acdc_score.formats.sources import Entry
from acdc_score.parallel import Answer, Progress, Task, ctrl_c_presses
from acdc_score.store.fingerprints import this_build
from acdc_score.structs import astuple, replace

_CONNECT_S = 5
_ADDRESS = re.compile(r"\w+://.+|[^/\\]+:[0-9]+")
# Tasks go in batches, as each batch costs the scheduler and the client some milliseconds.
_LEAST_BATCHES, _MOST_TASKS_PER_BATCH = 100, 8
_GLIBC_THRESHOLDS = {-1: 1 << 26, -3: 1 << 25}  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, at glibc's own limits
_MOST_BATCHES_AHEAD = 1000  # which bounds the client's memory


class _Call:
    """Unpickling it calls a function. So a worker is given just `pickle.loads` and bytes.

    A scheduler then needs no acdc-score, and a worker that lacks it fails in a way that can be explained.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self._call


class _BatchPickler(pickle.Pickler):
    """Makes each path absolute, as a worker has another working folder, and notes each file's size."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.sizes: dict[str, int] = {}

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not Entry:
            return NotImplemented
        path = Path(value.on_disk).absolute()
        with suppress(OSError):  # such a file gets its finding from the worker
            self.sizes[str(path)] = path.stat().st_size
        return Entry, astuple(replace(value, on_disk=str(path)))


def _packed(work: Callable[[Task], Answer], batch: Sequence[Task]) -> bytes:
    pickler = _BatchPickler(stream := io.BytesIO())
    pickler.dump((work, batch))
    return pickle.dumps(_Call(do_batch, this_build(), pickler.sizes, stream.getvalue()))


def do_batch(build: str, sizes: Mapping[str, int], batch: bytes) -> bytes:
    """A worker's part: the pickled answers, or the first error. Every version must keep this signature."""
    try:
        if build != this_build():
            raise AcdcScoreError(
                f"The worker on {socket.gethostname()} has acdc-score version {this_build()}, and this is "
                f"{build}. Install the same on all workers, and start them again."
            )
        for path, size in sizes.items():
            if not (os.path.exists(path) and os.path.getsize(path) == size):  # noqa: PTH110, PTH202
                raise AcdcScoreError(
                    f"The worker on {socket.gethostname()} cannot see {path}, or sees another file there. "
                    "Workers need the files on shared storage, under the same paths. Unpack a tar first."
                )
        work, tasks = pickle.loads(batch)
        _keep_freed_memory()
        return pickle.dumps(list(map(work, tasks)))
    except AcdcScoreError as error:
        return pickle.dumps(error)  # raised, it would fill the worker's log with a traceback


def _keep_freed_memory() -> None:
    """Dask has glibc hand each freed frame back to the system, and taking it again triples a cine's time."""
    with suppress(AttributeError, OSError, TypeError):  # any other C library
        for setting, n_bytes in _GLIBC_THRESHOLDS.items():
            ctypes.CDLL(None).mallopt(setting, n_bytes)


def _answers_in(result: Callable[[], bytes]) -> list[Any]:
    try:
        answers: list[Any] | AcdcScoreError = pickle.loads(result())
    except CancelledError:
        raise AcdcScoreError(
            "The scheduler was lost, or its tasks were cancelled. Run the command again."
        ) from None
    except Exception as error:
        if isinstance(error, ImportError | AttributeError) and "acdc_score" in str(error):
            advice = f"It needs acdc-score version {this_build()}, and has another or none"
        else:
            advice = "See the workers' logs"
        cause = str(error).partition("\n")[0].rstrip(".")
        raise AcdcScoreError(f"A worker failed ({type(error).__name__}: {cause}). {advice}.") from error
    if isinstance(answers, AcdcScoreError):
        raise answers
    return answers


def run_on(
    executor: Executor,
    work: Callable[[Task], Answer],
    tasks: Sequence[Task],
    progress: Progress | None,
    receive: Callable[[int, Answer], None],
) -> None:
    """Hands each answer to `receive` as it arrives, with its task's number. Raises `AcdcScoreError`."""
    size = max(1, min(len(tasks) // _LEAST_BATCHES, _MOST_TASKS_PER_BATCH))
    starts, pending, n_done = iter(range(0, len(tasks), size)), dict[Future[bytes], int](), 0
    try:
        while n_done < len(tasks):
            if ctrl_c_presses:
                raise KeyboardInterrupt
            for start in itertools.islice(starts, _MOST_BATCHES_AHEAD - len(pending)):
                pending[executor.submit(pickle.loads, _packed(work, tasks[start : start + size]))] = start
            # The timeout lets Ctrl-C through on Windows.
            for future in sorted(wait(pending, 0.5, FIRST_COMPLETED).done, key=pending.__getitem__):
                for at, answer in enumerate(_answers_in(future.result), pending.pop(future)):
                    receive(at, answer)
                    n_done += 1
            if progress:
                progress(n_done, len(tasks))
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def dask_executor(scheduler: str, tell: Callable[[str], object]) -> Iterator[Executor]:
    """Connects to a scheduler's address, or to that in its file. Raises `AcdcScoreError`."""
    import logging

    from distributed import Client

    address, log = _address_of(scheduler), logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)  # its tracebacks would bury the cause that is told here
    try:
        try:
            client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise UsageError(
                f"No Dask scheduler answers at {address}: {str(error).rstrip('.')}. "
                "Start one, or check --scheduler."
            ) from None
        with client:
            # A worker that is given no task would never show that it has another version.
            answers = client.run(pickle.loads, _packed(str, []), on_error="return")
            for answer in answers.values():
                _answers_in(partial(_raised_or_given, answer))
            if not answers:
                tell(f"Waiting for the scheduler at {address} to get a worker. Ctrl-C stops that.")
            yield client.get_executor(pure=False)
    finally:
        log.setLevel(level)


def _raised_or_given(answer: bytes | Exception) -> bytes:
    if isinstance(answer, Exception):
        raise answer
    return answer


def _address_of(scheduler: str) -> str:
    if _ADDRESS.fullmatch(scheduler) and not Path(scheduler).is_file():
        return scheduler
    try:
        return str(read_json(Path(scheduler))["address"])
    except (ValueError, LookupError, TypeError) as error:
        cause = error if isinstance(error, ValueError) else "it holds no address"
        raise UsageError(
            f"--scheduler takes an address such as tcp://HOST:8786, or a Dask scheduler file. "
            f"{scheduler} is neither: {cause}."
        ) from None
