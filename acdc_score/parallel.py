"""Runs tasks on several cores, with no second import of the caller's script.

This process works too, and starts at once. A helper process takes tasks only when it has loaded, so a short
job never waits for one. Helpers end when their pipe closes, however this process ends. The command forks
them, which costs next to nothing. The library starts new processes, since its caller may have threads.
"""

import gc
import importlib
import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import IO, Any, Generic, NamedTuple, TypeAlias, TypeVar

from acdc_score.errors import AcdcScoreError

Task = TypeVar("Task")
Answer = TypeVar("Answer")
Progress: TypeAlias = Callable[[int, int], None]  # tasks done, and all tasks

# Starting a helper costs about as much as scoring this many plain cases.
_CASES_PER_NEW_PROCESS, _CASES_PER_FORK = 100, 40
_LARGE_BLOCK_BYTES = 1 << 23
# A helper works in batches, as each of its messages holds up the main process. But it holds no answer back
# for long, since a killed command would lose it.
_MOST_TASKS_PER_BATCH, _LONG_S = 5, 0.1
_LEAST_BATCHES_LEFT = 3  # for each process, so that all end together
# Modules that are needed after the next tasks. Loading them while the helpers work halves what they cost.
needed_afterwards: list[str] = []
# The command notes each Ctrl-C, as a compiled library may swallow it or turn it into another error.
ctrl_c_presses: list[int] = []
_ONE_AT_A_TIME = threading.Lock()
_DIED = "A worker process died, perhaps for lack of memory. No results were saved. Try again with -j 1."


class _Helper(NamedTuple):
    questions: IO[bytes]
    answers: IO[bytes]
    end: Callable[[], object]
    is_fork: bool  # a fork already has the function and the tasks, and is sent only their numbers


def _may_fork() -> bool:
    return is_kept_to_one and sys.platform == "linux"


def process_count(jobs: int | None, cost_in_cases: int) -> int:
    """How many processes are worth starting for that much work: at most `jobs`, or else one per core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cases_per_helper = _CASES_PER_FORK if _may_fork() else _CASES_PER_NEW_PROCESS
    return min(jobs or cores, 1 + max(cost_in_cases - 1, 0) // cases_per_helper)


def run_tasks(
    work: Callable[[Task], Answer],
    tasks: Sequence[Task],
    processes: int,
    progress: Progress | None = None,
    receive: Callable[[int, Answer], None] | None = None,
) -> list[Answer]:
    """The answers in the order of the tasks. If tasks raise, the first one's exception is raised.

    `receive` takes each answer instead, as it arrives and in any thread, with the number of its task.
    """
    _keep_freed_memory()
    board, helpers = _Board[Answer](len(tasks), processes, receive), list[_Helper]()
    try:
        for _ in range(min(processes, len(tasks)) - 1):
            with suppress(OSError):  # the work is then done without
                helpers.append(_forked(work, tasks) if _may_fork() else _started())
        for helper in helpers:
            threading.Thread(target=_feed, args=(helper, work, tasks, board), daemon=True).start()
        while helpers and needed_afterwards:
            importlib.import_module(needed_afterwards.pop())
        while batch := board.take():
            if ctrl_c_presses:
                raise KeyboardInterrupt
            board.give(batch[0], *_attempt(work, tasks[batch[0]]))
            if progress:
                progress(board.n_given, len(tasks))
        return board.collect()
    finally:
        for helper in helpers:
            helper.end()


def run_apart(work: Callable[[Task], Answer], task: Task) -> Answer:
    """Runs one task in a new process, or here under a lock if none can be started.

    It is for work that changes a library's global settings, which the caller's threads must not see.
    """
    board = _Board[Answer](1, 1)
    with suppress(OSError):
        helper = _started()
        try:
            _feed(helper, work, [task], board)
        finally:
            helper.end()
    if not board.take():
        return board.collect()[0]
    with _ONE_AT_A_TIME:
        return work(task)


class _Board(Generic[Answer]):
    """Hands out tasks in order and gathers their answers, across threads."""

    def __init__(
        self, n_tasks: int, processes: int, receive: Callable[[int, Answer], None] | None = None
    ) -> None:
        self._answers: dict[int, Answer] = {}
        self._receive, self.n_given = receive or self._answers.__setitem__, 0
        self._errors: dict[int, Exception] = {}
        self._n_tasks, self._n_taken, self._processes = n_tasks, 0, processes
        self._changed = threading.Condition()

    def take(self, most: int = 1, n_held: int = 0) -> range:
        """The numbers of the next tasks. Batches get smaller towards the end.

        There are none after an error, or for a process that already holds its share of what is left.
        """
        with self._changed:
            first, n_left = self._n_taken, self._n_tasks - self._n_taken
            if not self._errors and n_left > n_held * self._processes:
                self._n_taken += min(most, n_left // (_LEAST_BATCHES_LEFT * self._processes) or 1)
            return range(first, self._n_taken)

    def give(self, at: int, answer: Answer, error: Exception | None) -> None:
        with self._changed:
            if error is None:
                self._receive(at, answer)
            else:
                self._errors[at] = error
            self.n_given += 1
            self._changed.notify()

    def collect(self) -> list[Answer]:
        with self._changed:
            # The timeout lets Ctrl-C through on Windows.
            while self.n_given < self._n_taken:
                self._changed.wait(0.5)
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._answers[at] for at in sorted(self._answers)]


def _attempt(work: Callable[[Task], Answer], task: Task) -> tuple[Any, Exception | None]:
    try:
        return work(task), None
    except Exception as error:
        return None, error


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed a large block it keeps smaller ones for reuse, which spares page faults."""
    bytes(_LARGE_BLOCK_BYTES)


def _forked(work: Callable[[Task], Answer], tasks: Sequence[Task]) -> _Helper:
    (from_main, to_helper), (from_helper, to_main) = os.pipe(), os.pipe()
    gc.freeze()  # or a collection would go over all that is loaded, and make the fork copy it
    if pid := os.fork():
        os.close(from_main)
        os.close(to_main)
        return _Helper(os.fdopen(to_helper, "wb"), os.fdopen(from_helper, "rb"), partial(_end, pid), True)
    try:
        os.setsid()  # Ctrl-C reaches the main process alone, which then ends the helpers
        os.close(to_helper)
        os.close(from_helper)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        _answer(lambda at: work(tasks[at]), os.fdopen(from_main, "rb"), os.fdopen(to_main, "wb"))
    finally:
        os._exit(0)


def _end(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    # Freeing its memory takes a while, which the command need not wait for.
    threading.Thread(target=os.waitpid, args=(pid, 0), daemon=True).start()


def _started() -> _Helper:
    import subprocess

    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}
    # Python puts the current folder first, where a user's file could stand in for a module.
    start = f"import sys; sys.path[:] = filter(None, sys.path); from {__name__} import serve; serve()"
    command, pipe = [sys.executable, "-c", start], subprocess.PIPE
    process = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment, start_new_session=True
    )
    assert process.stdin
    assert process.stdout

    def end() -> None:
        process.kill()
        process.wait()

    return _Helper(process.stdin, process.stdout, end, False)


def _feed(helper: _Helper, work: Callable[[Task], Answer], tasks: Sequence[Task], board: _Board[Any]) -> None:
    """Sends tasks to one helper and gathers its answers, until none are left.

    A fork is kept one batch ahead, as this thread may wait long for its turn beside the main one.
    """

    def ask(question: object) -> None:
        pickle.dump(question, helper.questions)
        helper.questions.flush()

    asked, n_ahead = deque[int](), _MOST_TASKS_PER_BATCH if helper.is_fork else 0
    with suppress(OSError), helper.questions, helper.answers:
        try:
            if not helper.is_fork:
                ask(work)
            pickle.load(helper.answers)
            while True:
                while len(asked) <= n_ahead and (batch := board.take(_MOST_TASKS_PER_BATCH, len(asked))):
                    asked.extend(batch)
                    ask([at if helper.is_fork else tasks[at] for at in batch])
                if not asked:
                    return
                for attempt in pickle.load(helper.answers):
                    board.give(asked[0], *attempt)
                    asked.popleft()
        except Exception:
            for at in asked:
                board.give(at, None, AcdcScoreError(_DIED))


def serve() -> None:
    """The main function of a new helper process. It is sent the function first, and then the tasks."""
    keep_to_one_thread()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    _keep_freed_memory()
    _answer(pickle.load(sys.stdin.buffer), sys.stdin.buffer, answers)


def _answer(work: Callable[[Any], Any], questions: IO[bytes], answers: IO[bytes]) -> None:
    """A helper's life: it says that it is ready, then answers batch after batch."""
    batch, attempts = deque[Any](), list[object]()
    while True:
        pickle.dump(attempts, answers)
        answers.flush()
        batch, attempts, started_s = batch or deque(pickle.load(questions)), [], time.monotonic()
        while batch and not (attempts and time.monotonic() - started_s > _LONG_S):
            attempts.append(_attempt(work, batch.popleft()))


is_kept_to_one = False


def keep_to_one_thread() -> None:
    """Keeps the numerical libraries from starting threads. It must be called before NumPy is loaded."""
    global is_kept_to_one
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    is_kept_to_one = True
