import pickle
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import matplotlib
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import (
    BROKEN,
    GOOD,
    POOR,
    REFERENCE,
    box,
    contents,
    in_process_of_its_own,
    load,
    score_one,
    stray,
)

import acdc_score

FRAME = REFERENCE / "patient901/patient901_frame01.nii.gz"


def test_save_writes_the_bytes_of_the_command(cli, capfd):
    results = acdc_score.score(
        [str(GOOD), BROKEN], REFERENCE, also=["masd_mm"], min={"dice": 0.9}, report=True
    )
    results.save("library")
    printed = capfd.readouterr()
    assert printed.out == ""
    assert printed.err == ""
    cli(GOOD, BROKEN, REFERENCE, "--also=masd_mm", "--min=dice=0.9", "--report", "-o", "command")
    assert contents("library") == contents("command") != {}
    loaded = acdc_score.load_results("command")
    for name in ("cases", "patients", "geometric", "clinical", "leaderboard", "findings"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(results, name), check_exact=True)
    assert not loaded.ok
    assert loaded.manifest == results.manifest


def test_a_script_needs_no_main_guard():
    runs = {f"run{number}": str(POOR) for number in range(40)}
    Path("script.py").write_text(
        f"import acdc_score\nprint(len(acdc_score.score({runs}, {str(REFERENCE)!r}, jobs=2).leaderboard))"
    )
    ended = in_process_of_its_own("script.py", command=[sys.executable])
    assert ended.status == 0
    assert ended.err == ""
    assert ended.out == "40\n"


def test_failures_are_named_exceptions():
    with pytest.raises(acdc_score.UsageError):
        acdc_score.score("nowhere", REFERENCE)
    with pytest.raises(acdc_score.UsageError):
        acdc_score.score(GOOD, REFERENCE, ranking="mode")
    with pytest.raises(acdc_score.UnusableReferenceError):
        acdc_score.score(GOOD, ".")
    with pytest.raises(acdc_score.ResultsError):
        acdc_score.load_results(".")


def test_saved_labels_pass_a_strict_check(cli):
    for patient in REFERENCE.iterdir():
        for phase, frame in zip(("ED", "ES"), sorted(patient.glob("*frame??.nii.gz")), strict=True):
            name = f"{patient.name}_{phase}.nii.gz"
            acdc_score.save_labels(load(GOOD / name).astype(np.float32), f"run/{name}", like=frame)
    assert cli("check", "run", REFERENCE, "--strict").status == 0
    saved = nib.load("run/patient901_ED.nii.gz")
    assert saved.get_data_dtype() == np.uint8
    assert saved.header.get_zooms() == nib.load(FRAME).header.get_zooms()
    assert (saved.get_fdata() == load(GOOD / "patient901_ED.nii.gz")).all()


@pytest.mark.parametrize(
    "spoil", [np.transpose, lambda labels: labels / 2, lambda labels: labels.astype(int) - 1]
)
def test_what_is_no_label_map_is_not_saved(spoil):
    with pytest.raises(acdc_score.UsageError):
        acdc_score.save_labels(spoil(load(GOOD / "patient901_ED.nii.gz")), "out.nii.gz", like=FRAME)
    assert not Path("out.nii.gz").exists()


def test_reports_in_threads_leave_matplotlib_alone():
    score_one(stray(), box())
    with matplotlib.rc_context({"font.size": 31}), ThreadPoolExecutor(2) as pool:
        before, seen = dict(matplotlib.rcParams.copy()), set()
        jobs = [pool.submit(acdc_score.score, "run", "truth", report=True) for _ in range(2)]
        while wait(jobs, 0.01).not_done:
            seen.add(matplotlib.rcParams["font.size"])
        assert seen == {31}
        assert dict(matplotlib.rcParams.copy()) == before
    for at, job in enumerate(jobs):
        job.result().save(str(at))
    assert contents("0") == contents("1") != {}


def test_runs_can_be_summed_up_in_other_processes(monkeypatch):
    def by_pickle(work, tasks, _processes):
        return [
            pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(task)))
            for task in pickle.loads(pickle.dumps(tasks))
        ]

    here = acdc_score.score([GOOD, POOR], REFERENCE, measures="wall", seed=5)
    monkeypatch.setattr("acdc_score.summary.summary.run_tasks", by_pickle)
    there = acdc_score.score([GOOD, POOR], REFERENCE, measures="wall", seed=5)
    assert there.geometric.equals(here.geometric)
    assert there.clinical.equals(here.clinical)
