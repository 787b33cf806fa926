"""However a command ends, a folder holds the old results or the new ones, whole."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import COMMAND, GOOD, POOR, REFERENCE, contents, in_process_of_its_own

from acdc_score import ResultsError, load_results, score
from acdc_score.store.replacing import write_durably
from acdc_score.store.results import require_writable

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")

# Saves `new` over copies of `out`. In `killed/N` a fork dies without cleaning up at step N of the writing.
KILLED_WRITERS = """
import itertools, os, shutil, sys, acdc_score, filelock
results = acdc_score.load_results("new")
def die_in_time(event, arguments):
    global steps_left
    steps_left -= event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir")
    if steps_left < 0:
        os._exit(9)
for steps_left in itertools.count():
    folder = shutil.copytree("out", f"killed/{steps_left}")
    if not os.fork():
        sys.addaudithook(die_in_time)
        results.save(folder)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != 9:
        sys.exit(status)
"""

DISGUISED_CTRL_C = """
import signal, acdc_score.__main__, acdc_score.cli.main
def run(arguments):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        raise RuntimeError("std::bad_cast") from None
acdc_score.cli.main.run = run
acdc_score.__main__.main()
"""

SWALLOWED_CTRL_C = """
import contextlib, signal, acdc_score.__main__, acdc_score.pipeline as pipeline
from concurrent.futures import ThreadPoolExecutor
def examine(plan, examiner, workplace, examine=pipeline.examine):
    with contextlib.suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    return examine(plan, examiner, workplace._replace(executor=%s))
pipeline.examine = examine
acdc_score.__main__.main()
"""


@pytest.fixture
def old_and_new():
    score([GOOD, POOR], REFERENCE, resamples=10).save("out")
    score(POOR, REFERENCE, resamples=10).save("new")
    return contents("out"), contents("new")


def test_every_new_file_is_whole_on_the_disk_before_an_old_one_moves(old_and_new, monkeypatch):
    old, new = old_and_new
    synced_bytes = []

    def note(descriptor):
        assert Path("out/manifest.json").read_bytes() == old["manifest.json"]
        synced_bytes.append(os.fstat(descriptor).st_size)

    results = load_results("new")
    monkeypatch.setattr(os, "fsync", note)
    results.save("out")
    assert sorted(synced_bytes) == sorted(map(len, new.values()))


def what_a_reader_gets():
    load_results("out").save("read")
    return contents("read")


def test_a_kill_at_any_step_of_writing(old_and_new):
    assert in_process_of_its_own("-c", KILLED_WRITERS, command=[sys.executable]).status == 0
    new, folders = load_results("new"), list(Path("killed").iterdir())
    assert len(folders) > 16
    for folder in folders:
        shutil.rmtree("out")
        folder.rename("out")
        assert what_a_reader_gets() in old_and_new
        if Path("out/manifest.json").exists():
            assert {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")} in old_and_new
        new.save("out")
        assert contents("out") == old_and_new[1]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), PermissionError(errno.EACCES, "The file is in use")])
def test_ctrl_c_or_a_locked_file_at_any_step_of_writing(old_and_new, monkeypatch, error):
    new, replace = load_results("new"), Path.replace
    for failing_step in range(16):
        steps = itertools.count()

        def replace_or_fail(path, target, steps=steps, failing_step=failing_step):
            if next(steps) == failing_step:
                raise error
            return replace(path, target)

        monkeypatch.setattr(Path, "replace", replace_or_fail)
        with pytest.raises((KeyboardInterrupt, ResultsError)):
            new.save("out")
        assert contents("out") == old_and_new[0]


def test_a_full_disk(old_and_new):
    import resource

    def cap_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000))

    ended = in_process_of_its_own(POOR, REFERENCE, "-o", "out", preexec_fn=cap_file_size)
    assert ended.status == 2
    assert "cannot be written" in ended.said
    assert "Traceback" not in ended.err
    assert contents("out") == old_and_new[0]


@pytest.fixture
def as_anyone():
    """The command, bound by the modes of files even where root runs it."""
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    if prefix and not (shutil.which("setpriv") and subprocess.run([*prefix, "true"]).returncode == 0):
        pytest.skip("root may write anywhere")
    return [*prefix, *COMMAND]


def test_a_file_that_is_read_only_from_the_start(as_anyone):
    ended = in_process_of_its_own("index", REFERENCE, "-o", "index.json", command=as_anyone, umask=0o222)
    assert ended.status == 0
    assert Path("index.json").stat().st_mode & 0o777 == 0o444


@pytest.mark.parametrize("flags", [[], ["--format=table"]])
def test_a_folder_that_may_be_written_but_not_listed(as_anyone, flags):
    Path("out").mkdir(0o300)
    assert in_process_of_its_own(GOOD, REFERENCE, *flags, "-o", "out", command=as_anyone).status == 0
    Path("out").chmod(0o700)
    assert load_results("out").ok


def test_many_files_are_not_all_open_at_once(monkeypatch):
    n_open = []
    monkeypatch.setattr(os, "fsync", lambda _: n_open.append(psutil.Process().num_fds()))
    write_durably({Path(f"{number}.svg"): b"figure" for number in range(300)})
    assert len(n_open) == 300
    assert max(n_open) - min(n_open) < 64  # macOS allows 256


def test_a_read_only_folder(old_and_new, as_anyone):
    Path("out").chmod(0o555)
    ended = in_process_of_its_own(POOR, REFERENCE, "-o", "out", command=as_anyone)
    assert ended.status == 2
    assert "cannot be written" in ended.said
    assert contents("out") == old_and_new[0]


def start(*arguments):
    command = [*COMMAND, *map(str, arguments), "-o", "out"]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_closed_pipe():
    process = start(GOOD, REFERENCE, "--format", "json")
    process.stdout.close()
    assert process.stderr.read() == "Done, with no findings. Results are in out\n"
    assert process.wait() == 0
    assert load_results("out").ok


@pytest.mark.parametrize("descriptor", [1, 2])
def test_a_stream_that_was_closed_from_the_start(descriptor):
    ended = in_process_of_its_own(GOOD, REFERENCE, "-o", "out", preexec_fn=lambda: os.close(descriptor))
    assert ended.status == 0
    assert "Traceback" not in ended.err
    assert load_results("out").ok


def test_several_commands_writing_one_folder(old_and_new):
    writers = [start(*runs, REFERENCE, "--resamples=10") for runs in ([GOOD, POOR], [POOR]) * 2]
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0] * 4
    assert contents("out") in old_and_new


@pytest.fixture
def long_job():
    """The command, and its helper once that is at work."""
    process = start(*(f"run{number}={POOR}" for number in range(60)), REFERENCE, "--also=hd_mesh_mm", "-j2")
    while not (helpers := [each for each in process.children() if "igl" in str(each.memory_maps())]):
        assert process.poll() is None
        time.sleep(0.02)
    yield process, helpers[0]
    if process.poll() is None:
        process.kill()


def test_ctrl_c_while_scoring(old_and_new, long_job):
    process, helper = long_job
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == "Interrupted. Nothing was left half written.\n"
    assert process.returncode == 130
    assert not helper.is_running()
    assert contents("out") == old_and_new[0]


def test_ctrl_c_that_a_library_turns_into_another_error():
    ended = in_process_of_its_own("-c", DISGUISED_CTRL_C, command=[sys.executable])
    assert ended.status == 130
    assert ended.err == "Interrupted. Nothing was left half written.\n"


@pytest.mark.parametrize("executor", ["None", "ThreadPoolExecutor(1)"])
def test_ctrl_c_that_a_library_swallows(old_and_new, executor):
    command = [sys.executable, "-c", SWALLOWED_CTRL_C % executor]
    ended = in_process_of_its_own(POOR, REFERENCE, "-o", "out", command=command)
    assert ended.status == 130
    assert ended.err == "Interrupted. Nothing was left half written.\n"
    assert contents("out") == old_and_new[0]


def test_a_worker_that_dies(old_and_new, long_job):
    process, helper = long_job
    helper.kill()
    assert "A worker process died" in process.communicate()[1]
    assert process.returncode == 2
    assert contents("out") == old_and_new[0]


REWRITER = """
import acdc_score, itertools
for results in itertools.cycle([acdc_score.load_results(folder) for folder in ("new", "old")]):
    results.save("out")
"""


def test_results_open_whole_while_another_command_rewrites_them(old_and_new):
    shutil.copytree("out", "old")
    writer, n_changes, last = subprocess.Popen([sys.executable, "-c", REWRITER]), 0, None
    try:
        while n_changes < 30:
            require_writable(Path("out"), "score")
            read = what_a_reader_gets()
            assert read in old_and_new
            assert writer.poll() is None
            n_changes, last = n_changes + (read != last), read
    finally:
        writer.kill()
        writer.wait()
