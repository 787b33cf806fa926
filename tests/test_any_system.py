"""What differs between Linux, macOS and Windows: helpers, locks, paths and encodings."""

import io
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from filelock import FileLock, Timeout
from helpers import COMMAND, GOOD, POOR, REFERENCE, contents, in_process_of_its_own, table

from acdc_score import load_results, parallel, score
from acdc_score.errors import AcdcScoreError
from acdc_score.store import replacing

on_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows does this")
BEYOND_ASCII = "模型-é"
# The first task waits for the second, which only another process can then take.
TASKS = """
import os, pathlib, time
def meet(task):
    if os.getpid() != task["main"]:
        pathlib.Path("met").touch()
        if task["dies"]:
            os._exit(1)
    while not pathlib.Path("met").exists() and time.time() < task["deadline"]:
        time.sleep(0.01)
    return os.getpid(), task["payload"]
"""


@pytest.fixture
def run_with_a_helper(tmp_path, monkeypatch):
    Path("meeting.py").write_text(TASKS)
    monkeypatch.syspath_prepend(tmp_path)
    from meeting import meet

    task = {"main": os.getpid(), "deadline": time.time() + 120, "payload": bytes(range(256)) * 1000}
    yield lambda dies: parallel.run_tasks(meet, [task | {"dies": dies}] * 2, 2)
    del sys.modules["meeting"]


def test_a_helper_answers_with_every_byte_unchanged(run_with_a_helper):
    processes, payloads = zip(*run_with_a_helper(dies=False), strict=True)
    assert set(processes) - {os.getpid()}
    assert set(payloads) == {bytes(range(256)) * 1000}


def test_a_helper_that_dies_is_an_error(run_with_a_helper):
    with pytest.raises(AcdcScoreError, match="A worker process died"):
        run_with_a_helper(dies=True)


# The main process holds on to its first task until the helper has reached the one that is `awaited`.
NUMBERED_TASKS = """
import os, pathlib, time
def work(task):
    if os.getpid() == task["main"]:
        while not pathlib.Path("met").exists() and time.time() < task["deadline"]:
            time.sleep(0.01)
    elif task["at"] >= task["awaited"]:
        pathlib.Path("met").touch()
        if task["fault"] == "dies":
            os._exit(1)
        if task["fault"]:
            raise ValueError(task["at"])
    return task["at"]
"""


@pytest.fixture
def run_numbered(tmp_path, monkeypatch):
    """Gives the answers to 100 tasks, and the sizes of the batches that were taken."""
    Path("numbered.py").write_text(NUMBERED_TASKS)
    monkeypatch.syspath_prepend(tmp_path)
    from numbered import work

    sizes, take = [], parallel._Board.take

    def noting_take(*arguments, **keywords):
        batch = take(*arguments, **keywords)
        sizes.append(len(batch))
        return batch

    def run(awaited, fault=""):
        task = {"main": os.getpid(), "deadline": time.time() + 120, "awaited": awaited}
        tasks = [task | {"at": at, "fault": fault} for at in range(100)]
        return parallel.run_tasks(work, tasks, 2), sizes

    monkeypatch.setattr(parallel._Board, "take", noting_take)
    yield run
    del sys.modules["numbered"]


def test_quick_tasks_go_in_batches_but_the_last_go_singly(run_numbered):
    answers, sizes = run_numbered(awaited=99)
    assert answers == list(range(100))
    assert max(sizes) == 5
    assert [size for size in sizes if size][-10:] == [1] * 10


def test_a_helper_sends_the_answer_to_a_slow_task_before_it_starts_another():
    answers = io.BytesIO()
    with pytest.raises(EOFError):
        parallel._answer(time.sleep, io.BytesIO(pickle.dumps([0.15, 0.15, 0.15])), answers)
    answers.seek(0)
    assert [len(pickle.load(answers)) for _ in range(4)] == [0, 1, 1, 1]


@pytest.mark.parametrize("jobs", [None, 1, 4])
def test_work_that_costs_next_to_nothing_still_has_a_process(jobs):
    assert parallel.run_tasks(abs, [-1], parallel.process_count(jobs, 0)) == [1]


def test_of_the_errors_in_a_batch_the_first_is_raised(run_numbered):
    with pytest.raises(ValueError, match=r"^14$"):
        run_numbered(awaited=14, fault="raises")


def test_a_helper_that_dies_within_a_batch_is_an_error(run_numbered):
    with pytest.raises(AcdcScoreError, match="A worker process died"):
        run_numbered(awaited=14, fault="dies")


def test_helpers_change_no_result():
    runs = [f"run{number}={POOR}" for number in range(30)]
    for jobs in (1, 2):
        ended = in_process_of_its_own(*runs, REFERENCE, "--resamples=10", "-j", jobs, "-o", jobs)
        assert ended.status == 0, ended.said
    assert contents("1") == contents("2")


def test_a_writer_keeps_others_out():
    other = FileLock(replacing._LOCK, timeout=0)
    with replacing.locked(Path()), pytest.raises(Timeout):
        other.acquire()
    with other:
        assert other.is_locked


def test_several_commands_take_turns_at_one_folder():
    choices = [GOOD, POOR], [POOR]
    for at, runs in enumerate(choices):
        score(runs, REFERENCE).save(str(at))
    commands = [[*COMMAND, *runs, REFERENCE, "-o", "out"] for runs in choices * 2]
    writers = [subprocess.Popen(each, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) for each in commands]
    said = [writer.communicate()[1] for writer in writers]
    assert [writer.returncode for writer in writers] == [0] * 4, said
    assert contents("out") in (contents("0"), contents("1"))


def test_results_are_replaced_whole_and_other_files_stay(cli):
    assert cli(GOOD, POOR, REFERENCE, "--analyze", "-o", "out").status == 0
    Path("out/notes.txt").write_bytes(b"mine")
    assert cli(POOR, REFERENCE, "-o", "out").status == 0
    assert cli(POOR, REFERENCE, "-o", "fresh").status == 0
    assert contents("out") == contents("fresh") | {"notes.txt": b"mine"}


@on_windows
@pytest.mark.parametrize("name", ["manifest.json", "cases.csv", "leaderboard.csv"])
def test_a_result_that_another_program_holds_open_keeps_the_old_results(cli, name):
    cli(GOOD, REFERENCE, "-o", "out")
    old = contents("out")
    with Path("out", name).open():
        ended = cli(POOR, REFERENCE, "-o", "out")
    assert ended.status == 2
    assert "cannot be written" in ended.said
    assert contents("out") == old


def test_patterns_that_no_shell_expanded_and_the_systems_own_separator():
    for name, run in (("a", GOOD), ("b", POOR)):
        shutil.copytree(run, f"runs/{name}")
    ended = in_process_of_its_own(Path("runs/*"), "-r", f"{REFERENCE}{os.sep}", "-o", Path("out/both"))
    assert ended.status == 0, ended.said
    assert list(table("leaderboard", "out/both").run) == ["a", "b"]
    assert in_process_of_its_own("compare", Path("out/both/b"), "-o", "one").status == 0
    assert list(table("leaderboard", "one").run) == ["b"]


def test_a_methods_pattern_reaches_the_command_whole():
    for seed in (1, 2):
        shutil.copytree(GOOD, f"runs/seed{seed}")
    ended = in_process_of_its_own(f"ours={Path('runs/seed*')}", f"other={POOR}", "-r", REFERENCE)
    assert ended.status == 0, ended.said
    assert set(table("methods").method) == {"ours", "other"}


def test_a_name_pattern_and_an_exclusion_see_folders(cli):
    for path in GOOD.iterdir():
        for folder in ("run", "run/old/copy"):
            target = Path(folder, path.name[:10], f"{path.name[11:13]}.nii.gz")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path if folder == "run" else POOR / path.name, target)
    pattern = r"(?P<patient>patient\d+)/(?P<phase>E[DS])"
    ended = cli("run", REFERENCE, "--name-pattern", pattern, "--exclude", Path("old/copy"), "--strict")
    assert ended.status == 0, ended.said
    assert list(table("cases").dice) == list(score(GOOD, REFERENCE).cases.dice)


@pytest.fixture
def user_beyond_ascii(tmp_path, monkeypatch):
    """On Windows the temporary folder lies under the user's name."""
    (folder := tmp_path / f"{BEYOND_ASCII}-temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))


@pytest.mark.parametrize("ending", [".nii.gz", ".mha", ".nrrd"])
def test_paths_beyond_ascii(cli, user_beyond_ascii, ending):
    import SimpleITK

    Path(BEYOND_ASCII).mkdir()
    for path in GOOD.iterdir():
        SimpleITK.WriteImage(SimpleITK.ReadImage(path), f"plain{ending}")
        Path(f"plain{ending}").rename(Path(BEYOND_ASCII, path.name.replace(".nii.gz", ending)))
    ended = cli(BEYOND_ASCII, REFERENCE, "-o", f"{BEYOND_ASCII}-out")
    assert ended.status == 0, ended.said
    cases = load_results(f"{BEYOND_ASCII}-out").cases
    assert set(cases.run) == {BEYOND_ASCII}
    assert list(cases.dice) == list(score(GOOD, REFERENCE).cases.dice)


def test_check_and_pack_in_a_folder_beyond_ascii(cli, user_beyond_ascii):
    shutil.copytree(GOOD, BEYOND_ASCII)
    assert cli("check", BEYOND_ASCII, REFERENCE, "--strict").status == 0
    assert cli("pack", BEYOND_ASCII, REFERENCE, "-o", f"{BEYOND_ASCII}.zip").status == 0
    assert cli("check", f"{BEYOND_ASCII}.zip", REFERENCE, "--strict").status == 0


@pytest.mark.parametrize("output_format", ["table", "markdown", "latex"])
def test_what_is_redirected_is_utf_8(cli, output_format):
    arguments = [f"{BEYOND_ASCII}={GOOD}", POOR, REFERENCE, "--format", output_format, "-o", BEYOND_ASCII]
    # On any system, this makes Python choose as it does on a Western Windows.
    done = subprocess.run(
        [*COMMAND, *arguments], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert done.stdout.decode("utf-8").splitlines() == cli(*arguments).out.splitlines()
    assert not done.stdout.isascii()
    assert BEYOND_ASCII in done.stderr.decode("utf-8")
