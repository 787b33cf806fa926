"""Studies on an executor, and on a real Dask scheduler with two workers on the loopback address."""

import json
import pickle
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path

import pytest
from helpers import GOOD, POOR, REFERENCE, contents, in_process_of_its_own

import acdc_score
from acdc_score import UsageError

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
WORKER = "from distributed.cli.dask_worker import main; main()"


@contextmanager
def running(code, *arguments, folder):
    with subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], cwd=folder, **QUIET) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_workers(file, count):
    from distributed import Client

    with Client(scheduler_file=str(file), set_as_default=False) as client:
        while len(client.nthreads()) != count:
            time.sleep(0.05)


@contextmanager
def worker(file, before=""):
    """`before` is code that it runs first. Its working folder is not the client's."""
    options = "--scheduler-file", file, "--no-nanny", "--nthreads", 1, *LOOPBACK
    with running(f"{before}\n{WORKER}", *options, folder=file.parent) as process:
        yield process


@pytest.fixture(scope="module")
def scheduler_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("cluster") / "scheduler.json"
    code = "from distributed.cli.dask_scheduler import main; main()"
    with ExitStack() as processes:
        processes.enter_context(
            running(code, "--port", 0, "--scheduler-file", file, *LOOPBACK, folder=file.parent)
        )
        for _ in range(2):
            processes.enter_context(worker(file))
        wait_for_workers(file, 2)
        yield file


@contextmanager
def third_worker(file, before):
    with worker(file, before) as process:
        wait_for_workers(file, 3)
        yield process
    wait_for_workers(file, 2)


@pytest.mark.parametrize("arguments", [("good", POOR, REFERENCE, "--analyze"), ("measure", "good")])
def test_a_cluster_gives_the_bytes_of_one_machine(cli, good, scheduler_file, arguments):
    alone = cli(*arguments, "-o", "alone")
    assert cli(*arguments, "--scheduler", scheduler_file, "-o", "cluster").out == alone.out
    assert contents("cluster") == contents("alone")
    address = json.loads(scheduler_file.read_text())["address"]
    assert "used again" in cli(*arguments, "--scheduler", address, "-o", "cluster").said


def test_a_worker_that_dies_costs_only_its_tasks(cli, scheduler_file):
    dies = "import os, acdc_score.pipeline.examining as e; e.Examiner.__call__ = lambda *_, **__: os._exit(9)"
    cli(GOOD, REFERENCE, "-o", "alone")
    with third_worker(scheduler_file, dies) as process:
        assert cli(GOOD, REFERENCE, "--scheduler", scheduler_file, "-o", "cluster").status == 0
        assert process.wait(30) == 9
    assert contents("cluster") == contents("alone")


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("import acdc_score.version as v; v.VERSION = '2.9'", "has acdc-score version 2.9"),
        ("import sys; sys.modules['acdc_score'] = None", "has another or none"),
        (
            "import os.path as p; p.exists = lambda path, was=p.exists: 'nii' not in str(path) and was(path)",
            "cannot see",
        ),
    ],
    ids=["version", "no-package", "no-files"],
)
def test_an_unfit_worker_is_named(cli, scheduler_file, before, cause):
    with third_worker(scheduler_file, before):
        ended = cli(GOOD, REFERENCE, "--scheduler", scheduler_file)
    assert ended.status == 2
    assert cause in ended.said
    assert not Path("acdc-results").exists()


def test_no_scheduler(cli, monkeypatch):
    monkeypatch.setattr("acdc_score.pipeline.executors._CONNECT_S", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        ended = cli(GOOD, REFERENCE, "--scheduler", "127.0.0.1:{1}".format(*unanswered.getsockname()))
    assert ended.status == 2
    assert "No Dask scheduler answers at 127.0.0.1" in ended.said
    assert "absent.json is neither" in cli(GOOD, REFERENCE, "--scheduler", "absent.json").said


def test_without_the_option_dask_is_not_loaded_and_no_port_is_opened():
    code = """
import atexit, sys
import acdc_score.__main__ as command
sys.addaudithook(lambda event, _: event in ("socket.bind", "socket.connect") and print(event, flush=True))
atexit.register(lambda: print(*sys.modules))
command.main()
"""
    words = in_process_of_its_own("-c", code, GOOD, REFERENCE, command=[sys.executable]).out.split()
    assert "acdc_score.pipeline.workplace" in words
    assert not {"dask", "distributed", "socket.bind", "socket.connect"} & set(words)


@pytest.mark.parametrize(
    "make", [lambda: ThreadPoolExecutor(3), lambda: ProcessPoolExecutor(1, get_context("spawn"))]
)
def test_any_executor(make):
    acdc_score.score(POOR, REFERENCE, analyze=True).save("alone")
    with make() as executor:
        acdc_score.score(POOR, REFERENCE, analyze=True, executor=executor).save("shared")
        assert len(acdc_score.measure(POOR, executor=executor).measures) == 10
    assert contents("shared") == contents("alone")


def test_no_voxel_passes_through_the_client():
    class Weighing(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            future = super().submit(function, *arguments)
            sizes.append(len(pickle.dumps((arguments, future.result()))))
            return future

    sizes = []
    with Weighing(1) as executor:
        acdc_score.score(GOOD, REFERENCE, executor=executor)
    assert len(sizes) == 10
    assert max(sizes) < 40_000  # one map has 79,000 voxels


def test_errors_come_back_from_an_executor(reference):
    next(reference.glob("*/*_gt*")).write_bytes(b"junk")
    with (
        ThreadPoolExecutor(1) as executor,
        pytest.raises(acdc_score.UnusableReferenceError, match="not gzip"),
    ):
        acdc_score.score(GOOD, reference, executor=executor)
    with pytest.raises(UsageError, match=r"takes a concurrent\.futures\.Executor"):
        acdc_score.score(GOOD, REFERENCE, executor=4)
