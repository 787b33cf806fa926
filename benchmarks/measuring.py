"""Wall time and memory of whole processes."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil


class Job(NamedTuple):
    command: Sequence[object]
    repeats: int = 5
    weighs: bool = True
    prepare: Callable[[], object] = lambda: None  # before each turn, untimed


class Cost(NamedTuple):
    seconds: float
    mib: float | None


def side_by_side(jobs: Mapping[str, Job]) -> dict[str, Cost]:
    """The jobs take turns, so that a busy spell of the machine slows all alike. Times are medians."""
    # Sampling memory would slow a timed run, so it has a run of its own, which also warms the file cache.
    memory = {name: _peak_mib(job) if job.weighs else None for name, job in jobs.items()}
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for turn in range(max(job.repeats for job in jobs.values())):
        for name, job in jobs.items():
            if turn < job.repeats:
                job.prepare()
                start = time.perf_counter()
                _finish(_start(job.command))
                times[name].append(time.perf_counter() - start)
    return {name: Cost(statistics.median(times[name]), memory[name]) for name in jobs}


def _start(command: Sequence[object]) -> psutil.Popen:
    return psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def _finish(process: psutil.Popen) -> None:
    _, errors = process.communicate()
    if process.returncode:
        raise SystemExit(f"{' '.join(process.args)} failed:\n{errors.decode()}")


def _peak_mib(job: Job) -> float:
    """The highest sum of the resident memory of the process and all that it started."""
    job.prepare()
    process, peak_bytes = _start(job.command), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in family))
        time.sleep(0.005)
    _finish(process)
    return peak_bytes / 2**20
