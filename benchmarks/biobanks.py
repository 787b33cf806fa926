"""Many whole cines: the cost of one, a cluster on this machine, and what the client of a cluster needs."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType

from isal import isal_zlib
from zlib_ng import zlib_ng

import acdc_score

_YARDSTICK = "inflating the stack with ISA-L"
_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def _inflate(library: ModuleType, paths: list[Path]) -> None:
    """In blocks that stay in the processor's cache."""
    for path in paths:
        inflater, stored = library.decompressobj(31), path.read_bytes()
        while not inflater.eof:
            inflater.decompress(stored, 1 << 18)
            stored = inflater.unconsumed_tail


def print_cpu_per_cine(cohort: Path) -> None:
    stacks = sorted(cohort.glob("*/seg_sa.nii.gz"))
    jobs = {
        _YARDSTICK: partial(_inflate, isal_zlib, stacks),
        "inflating it with zlib-ng, as we do": partial(_inflate, zlib_ng, stacks),
    }
    for groups in ("cine", "wall,cine,atria"):
        jobs[f"--measures {groups}"] = partial(
            acdc_score.measure, cohort, dataset="ukbb", measures=groups, jobs=1
        )
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(3):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            seconds[name].append((time.process_time() - start) / len(stacks))
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"{name:38}{1000 * median:8.0f} ms{median / medians[_YARDSTICK]:8.2f} x")


@contextmanager
def two_workers(folder: Path) -> Iterator[Path]:
    """Gives the scheduler's file once both have joined."""
    from distributed import Client

    file, dask = folder / "scheduler.json", Path(sys.executable).with_name("dask")
    roles = [("scheduler", "--port", "0"), *[("worker", "--no-nanny", "--nthreads", "1")] * 2]
    with ExitStack() as processes:
        for role in roles:
            process = subprocess.Popen(
                [dask, *role, "--scheduler-file", file, *_LOOPBACK],
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # as Dask's nanny sets it
            )
            processes.callback(process.kill)
        with Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(2)
        yield file


def print_cost_of_client(cohort: Path, n_cines: int, out: Path) -> None:
    """The client tells its own peak, as `ru_maxrss` would start from the peak of this process."""
    replay = Path(__file__).with_name("replay.py")
    command = [
        sys.executable,
        replay,
        "measure",
        cohort,
        "--dataset=ukbb",
        "--measures=cine",
        "-j1",
        "-o",
        out,
    ]
    last_line = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1]
    peak_kib, cpu_s = map(float, last_line.split())
    mib, ms_per_cine = peak_kib / 1024, 1000 * cpu_s / n_cines
    print(f"{n_cines:,} replayed cines: {mib:.0f} MiB, and {ms_per_cine:.1f} ms of CPU time each")
