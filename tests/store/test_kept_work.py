"""The same command again does only what is new, and gives the bytes of a fresh folder."""

import base64
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile
import zlib
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from conformance.cohort import COHORTS
from conformance.forms import FORMS
from helpers import GOOD, POOR, REFERENCE, contents, load, moved, rewrite, save

from acdc_score import load_results
from acdc_score.pipeline.examining import Examiner
from acdc_score.store.plain_values import NotPlainError, flattened, rebuilt
from acdc_score.summary import summary

KEPT, JOURNAL = Path("out/.acdc-work"), Path("out/.acdc-work-new")


@pytest.fixture
def again(cli, monkeypatch):
    """Runs the command into `out`, holds it equal to a fresh folder, and gives whom it examined."""
    examined, examine_run = [], Examiner.examine_run

    def spy(self, study, *others):
        examined.append(next(iter(study.patients)).subject)
        return examine_run(self, study, *others)

    monkeypatch.setattr(Examiner, "examine_run", spy)

    def call(*arguments):
        shutil.rmtree("fresh", ignore_errors=True)
        fresh = cli(*arguments, "-j1", "-o", "fresh")
        examined.clear()
        call.ended = cli(*arguments, "-j1", "-o", "out")
        assert call.ended.status == fresh.status < 2, call.ended.err
        assert call.ended.out == fresh.out
        assert contents("out") == contents("fresh")
        return list(examined)

    return call


def a_file_of(run):
    return next(Path(run).glob("patient903_ED*"))


def test_nothing_is_examined_twice(again):
    assert len(again(GOOD, REFERENCE)) == 10
    assert "used again" not in again.ended.said
    assert again(GOOD, REFERENCE) == []
    assert "10 of 10 studies was used again" in again.ended.said
    assert contents("out", with_kept_work=True) == contents("fresh", with_kept_work=True)


@pytest.mark.parametrize("options", [(), ("--analyze",)])
def test_a_new_run_costs_only_itself(again, options):
    again(GOOD, REFERENCE, *options)
    assert len(again(GOOD, POOR, REFERENCE, *options)) == 10
    assert "10 of 20 studies" in again.ended.said


@pytest.fixture
def summed_up(again, monkeypatch):
    """Like `again`, but gives the runs whose means and intervals were worked out."""
    runs, rows_of_run = [], summary._rows_of_run

    def spy(bootstrap, run):
        runs.append(run[0].name)
        return rows_of_run(bootstrap, run)

    monkeypatch.setattr(summary, "_rows_of_run", spy)

    def call(*arguments):
        runs.clear()
        again(*arguments)
        return runs[len(load_results("fresh").manifest["runs"]) :]

    return call


def test_only_a_new_or_changed_run_is_summed_up(summed_up, good):
    assert summed_up(good, POOR, REFERENCE) == [good.name, "poor"]
    assert summed_up(good, POOR, f"third={POOR}", REFERENCE) == ["third"]
    rewrite(a_file_of(good), moved)
    assert summed_up(good, POOR, REFERENCE) == [good.name]
    assert contents("out", with_kept_work=True) == contents("fresh", with_kept_work=True)


@pytest.mark.parametrize(
    "option",
    [
        "--seed=1",
        "--resamples=50",
        "--phase=ES",
        "--also=masd_mm",
        "--patients=some.txt",
        "--metadata=bodies.csv",
        r"--reference-pattern=(?P<patient>(?P<person>patient9\d)\d)_(?P<phase>frame\d+)_gt",
    ],
)
def test_an_option_that_moves_the_figures_renews_them(summed_up, option):
    Path("some.txt").write_text("patient901\npatient902\npatient903\n")
    Path("bodies.csv").write_text("id,height,weight\n" + "".join(f"{n},150,60\n" for n in range(901, 911)))
    summed_up(GOOD, POOR, REFERENCE)
    assert summed_up(GOOD, POOR, REFERENCE, option) == ["good", "poor"]


def test_another_numpy_renews_the_figures(summed_up, monkeypatch):
    summed_up(GOOD, POOR, REFERENCE)
    monkeypatch.setattr(np, "__version__", "99.0")
    assert summed_up(GOOD, POOR, REFERENCE) == ["good", "poor"]


def test_the_work_of_a_run_that_is_left_out_goes(again):
    again(GOOD, POOR, REFERENCE)
    assert again(GOOD, REFERENCE) == []
    assert contents("out", with_kept_work=True) == contents("fresh", with_kept_work=True)


def test_unchanged_work_is_not_written_again(again):
    again(GOOD, POOR, REFERENCE)
    os.utime(KEPT, (0, 0))
    again(GOOD, POOR, REFERENCE)
    assert KEPT.stat().st_mtime == 0


def test_a_file_that_changes_under_its_size_and_time(again, good):
    path = a_file_of(good).with_suffix("")
    nib.save(nib.load(a_file_of(good)), path)
    path.with_suffix(".nii.gz").unlink()
    again(good, REFERENCE)
    before = path.stat()
    rewrite(path, lambda labels: moved(labels).copy())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert again(good, REFERENCE) == ["patient903"]


def test_a_changed_reference_costs_its_patient_in_every_run(again, reference):
    again(GOOD, POOR, reference)
    rewrite(next(reference.glob("patient903/*_gt*")), moved)
    assert again(GOOD, POOR, reference) == ["patient903"] * 2


@pytest.mark.parametrize(
    ("option", "n_examined"),
    [
        ("--keep-largest=heart", 10),
        ("--nsd-tolerance=1", 10),
        ("--also=masd_mm", 10),
        ("--measures=wall", 10),
        ("--seed=3", 0),
        ("--metrics=hd95_mm", 0),
        ("--min=dice=0.5", 0),
        ("--ignore=empty-structure", 0),
    ],
)
def test_only_settings_that_affect_a_study_count(again, option, n_examined):
    again(POOR, REFERENCE)
    assert len(again(POOR, REFERENCE, option)) == n_examined


def test_another_version_starts_afresh(again, monkeypatch):
    again(GOOD, REFERENCE)
    monkeypatch.setattr("acdc_score.pipeline.reusing.this_build", lambda: "99")
    assert len(again(GOOD, REFERENCE)) == 10


def test_new_files_change_the_verdict_on_the_whole_run(again, good):
    """One swapped file gets other advice than a run that is swapped."""
    swap = np.uint8([0, 3, 2, 1]).take
    rewrite(a_file_of(good), swap)
    again(good, REFERENCE)
    assert "Other files are not affected" in again.ended.said
    for path in set(good.glob("*.nii.gz")) - {a_file_of(good)}:
        rewrite(path, swap)
    again(good, REFERENCE)
    assert "Other files are not affected" not in again.ended.said
    again(good, REFERENCE, "--repair")
    assert again(good, REFERENCE, "--repair") == []


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_used_again(again, form):
    for cohort in ("run", "reference"):
        Path(cohort).mkdir()
        FORMS[form].write(Path(cohort), {case: heart.labels() for case, heart in COHORTS[cohort].items()})
    run, reference = (Path(cohort, FORMS[form].file) for cohort in ("run", "reference"))
    for arguments in ((run, reference, "--analyze"), ("measure", run)):
        shutil.rmtree("out", ignore_errors=True)
        assert again(*arguments, "--measures=wall,cine")
        assert again(*arguments, "--measures=wall,cine") == []
        records = b"".join(
            zlib.decompress(base64.b64decode(line.split()[2])) for line in KEPT.read_bytes().splitlines()
        )
        assert not re.search(rb"patient00|\.nii|\.dcm|/tmp", records + KEPT.read_bytes())


def test_the_files_beside_a_map_count(again):
    labels = load(a_file_of(GOOD))
    save("truth/a_ED.nii.gz", labels)
    Path("run").mkdir()
    sitk.WriteImage(sitk.ReadImage("truth/a_ED.nii.gz"), "run/a_ED.mhd")
    again("run", "truth")
    Path("run/a_ED.raw").write_bytes(moved(labels).tobytes("F"))
    assert again("run", "truth") == ["a"]


def test_probabilities_that_appear_beside_a_map_count(again, good):
    again("measure", good)
    one_hot = np.arange(4)[:, None, None, None] == load(a_file_of(good)).T
    np.savez(good / "patient903_ED.npz", probabilities=np.float32(0.6 * one_hot + 0.1))
    shutil.rmtree("out")
    shutil.move("fresh", "out")
    assert again("measure", good) == ["patient903"]


def test_a_zip_is_used_again_and_its_change_is_noticed(again, good):
    for n_examined in (10, 1):
        with zipfile.ZipFile("run.zip", "w") as archive:
            for path in good.iterdir():
                archive.write(path, path.name)
        assert len(again("run.zip", REFERENCE)) == n_examined
        rewrite(a_file_of(good), moved)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: data.replace(b"A", b"B"), lambda _: b"\x80\x04 junk"],
)
def test_damaged_work_is_done_again(again, damage):
    again(GOOD, REFERENCE)
    KEPT.write_bytes(damage(KEPT.read_bytes()))
    assert len(load_results("out").cases) == 60
    assert again(GOOD, REFERENCE)
    assert again(GOOD, REFERENCE) == []


def test_what_a_kill_leaves_while_the_work_is_saved_is_tidied_up(again):
    code = (
        "import os, acdc_score.__main__ as m, acdc_score.store.kept_work as k;"
        "k.KeptWork._used_lines = lambda self: map(os._exit, [9]); m.main()"
    )
    assert subprocess.run([sys.executable, "-c", code, GOOD, REFERENCE, "-o", "out"]).returncode == 9
    again(GOOD, REFERENCE)
    assert list(Path("out").glob(".*")) == [KEPT]


def test_a_link_in_its_place_is_not_followed(again):
    again(GOOD, REFERENCE)
    Path("thesis.txt").write_text("mine")
    KEPT.unlink()
    KEPT.symlink_to(Path("thesis.txt").absolute())
    again(GOOD, REFERENCE)
    assert Path("thesis.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "form",
    [
        ["os:system", "true"],
        ["store.outputs:write_file", "x", b""],
        ["store.outputs:Path", "x"],
        ["array", b"O", b""],
        ["checks.records:Check", "name", None, None, "a code that it would add to the catalogue"],
    ],
)
def test_a_record_can_name_only_our_own_values(form):
    with pytest.raises((NotPlainError, ImportError)):
        rebuilt(form, {})


@pytest.mark.parametrize("form", [["options.steps:StatisticOptions"], ["dict", 1, 2, 3]])
def test_a_record_that_lacks_a_part_is_refused(form):
    with pytest.raises(ValueError, match="shorter"):
        rebuilt(form, {})


def test_runs_that_are_single_files_give_no_name_away(summed_up):
    arguments = a_file_of(GOOD), a_file_of(POOR), "-r", REFERENCE, "--subset", "--phase=ED"
    assert len(summed_up(*arguments)) == 2
    assert summed_up(*arguments) == []
    for line in KEPT.read_bytes().splitlines():
        assert b"patient903" not in zlib.decompress(base64.b64decode(line.split()[2]))


def test_plain_values_keep_their_types():
    value = {("a", 1): [1.0, True, None, frozenset({2}), np.float32(0.1), (b"x",)]}
    assert repr(rebuilt(flattened(value), {})) == repr(value)


SLOWLY = """
import time, acdc_score.__main__ as m, acdc_score.store.kept_work as k, acdc_score.pipeline.examining as e
k._SECONDS_WITHOUT_JOURNAL, examine = 0, e.Examiner.examine_run
e.Examiner.examine_run = lambda self, study, *others: (
    time.sleep(600 * (("patient906", "") in study.patients)), examine(self, study, *others))[1]
m.main()
"""


def test_a_killed_command_goes_on_where_it_stopped(again):
    again(GOOD, REFERENCE)
    before = contents("out", with_kept_work=True)
    with subprocess.Popen([sys.executable, "-c", SLOWLY, POOR, REFERENCE, "-j1", "-o", "out"]) as process:
        while process.poll() is None and not (JOURNAL.exists() and len(JOURNAL.read_text().split()) == 5 * 4):
            time.sleep(0.05)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert contents("out", with_kept_work=True).items() > before.items()
    assert again(POOR, REFERENCE) == [f"patient{number}" for number in range(906, 911)]
    assert not JOURNAL.exists()


def test_host_keeps_no_work(cli):
    cli("host", "folder", "--input", GOOD, "--reference", REFERENCE, "-o", "public", "--private", "private")
    assert not list(Path().rglob(".acdc-work*"))


def test_a_huge_cohort_gives_the_same_bytes(cli, monkeypatch):
    """Its results are compacted, and its tables are written without being held."""
    Path("cines").mkdir()
    FORMS["cines"].write(Path("cines"), {case: heart.labels() for case, heart in COHORTS["run"].items()})
    commands = {
        "measured": ("measure", "cines", "--measures=cine,wall"),
        "scored": (POOR, REFERENCE, "--analyze"),
    }
    for name, arguments in commands.items():
        cli(*arguments, "-o", f"small/{name}")
    for name in (
        "pipeline.workplace._LEAST_TO_COMPACT",
        "core.table._MOST_ROWS_HELD",
    ):
        monkeypatch.setattr(f"acdc_score.{name}", 1)
    for name, arguments in commands.items():
        cli(*arguments, "-o", f"huge/{name}")
    assert "measured/frames.csv" in contents("huge", with_kept_work=True)
    assert contents("huge", with_kept_work=True) == contents("small", with_kept_work=True)
