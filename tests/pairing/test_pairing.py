"""Which file is which case."""

import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import (
    GOOD,
    POOR,
    REFERENCE,
    box,
    codes,
    heart,
    load,
    message,
    moved,
    same_scores,
    save,
    stray,
    table,
)

import acdc_score
from acdc_score import UnusableReferenceError, UsageError, score


@pytest.fixture(scope="module")
def clean():
    return score(GOOD, REFERENCE)


def rename(folder, name_of):
    for path in sorted(folder.glob("*.nii.gz")):
        target = folder / name_of(path.name[7:10], path.name[11:13])
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)


def frame_of(number, phase):
    truths = sorted(REFERENCE.glob(f"patient{number}/*_gt.nii.gz"))
    return truths[phase == "ES"].name.split("_")[1]


@pytest.mark.parametrize(
    "name_of",
    [
        lambda number, phase: f"Patient-{number} {phase.lower()}.NII.GZ",
        lambda number, phase: f"patient0{number}-{phase}_Pred.nii.gz",
        lambda number, phase: f"deep/{phase}/patient_{number}_{phase}_seg.nii.gz",
        lambda number, phase: f"patient{number}_{frame_of(number, phase)}.nii.gz",
        lambda number, phase: f"patient{number}_{frame_of(number, phase)}_gt.nii.gz",
    ],
)
def test_spellings_of_a_name(good, clean, name_of):
    rename(good, name_of)
    results = score(good, REFERENCE)
    same_scores(results, clean)
    assert not codes(results)


def test_frames_renumbered(good, clean):
    rename(good, lambda number, phase: f"patient{number}_frame0{1 + (phase == 'ES')}.nii.gz")
    results = score(good, REFERENCE)
    same_scores(results, clean)
    assert codes(results) == {"frames-renumbered"}


def test_name_pattern(good, clean):
    rename(good, lambda number, phase: f"{phase}-case{number}.nii.gz")
    assert "ED-case901.nii.gz" in message(score(good, REFERENCE), "no-cases")
    same_scores(score(good, REFERENCE, name_pattern=r"(?P<phase>E.)-case(?P<patient>\d+)"), clean)


def test_info_says_which_frame_is_ed():
    save("truth/p/p_frame04_gt.nii.gz", stray())
    save("truth/p/p_frame02_gt.nii.gz", box())
    Path("truth/p/Info.cfg").write_bytes(b"\xef\xbb\xbf\r\ned: 4\r\n\r\nEs : 2\r\nGROUP: dcm\r\n")
    save("run/p_ED.nii.gz", stray())
    save("run/p_ES.nii.gz", box())
    results = score("run", "truth")
    assert set(results.cases.dice.dropna()) == {1}
    assert set(results.patients.group) == {"DCM"}


@pytest.mark.parametrize(
    "text", ["ED: 1\nES: x", "ED: 1\nES: 1", "ED: 1\nED: 2\nES: 9", "Height: 1.8", "ED: 1\nES: 99"]
)
def test_a_doubtful_info_is_refused(reference, text):
    (reference / "patient901/Info.cfg").write_text(text)
    with pytest.raises(UnusableReferenceError, match=r"Info\.cfg"):
        score(GOOD, reference)


def test_without_info_the_labels_say_which_frame_is_ed(reference, clean):
    for path in [*reference.glob("*/Info.cfg"), *reference.glob("*/*frame??.nii.gz")]:
        path.unlink()
    same_scores(score(GOOD, reference), clean)


def test_a_missing_patient_is_not_paired_by_position(cli):
    for patient in "abc":
        save(f"truth/{patient}_ED.nii.gz", box())
    for patient in "ac":
        save(f"run/{patient}_ED.nii.gz", stray())
    ended = cli("run", "truth")
    assert ended.status == 1
    assert "--subset" in ended.err
    assert list(table("cases").query("structure == 'LV'").status) == ["ok", "missing", "ok"]
    assert cli("run", "truth", "--subset").status == 0
    assert set(table("cases").patient) == {"a", "c"}


def test_a_lost_pred_is_never_replaced_by_its_gt():
    for name in ("a_ED_gt", "a_ED_pred", "a_ED_img", "b_ED_gt", "b_ED_img"):
        save(f"both/{name}.nii.gz", stray() if "pred" in name else box())
    results = score("both", "both")
    assert list(results.cases.query("structure == 'LV'").dice) == [600 / 616, 0]
    assert codes(results) == {"missing-case"}


def test_two_files_for_one_case(good):
    save(good / "patient901_ED.nii", box())
    results = score(good, REFERENCE)
    assert "patient901_ED.nii, patient901_ED.nii.gz" in message(results, "duplicate-case")
    assert list(results.cases.status).count("invalid") == 3


@pytest.mark.parametrize(("suffix", "code"), [("", "duplicate-case"), ("_pred", "subfolder-skipped")])
def test_a_folder_of_runs_given_as_one_run(cli, suffix, code):
    for path in ("reference/a_ED_gt", f"runs/first/a_ED{suffix}", "runs/second/a_ED"):
        save(f"{path}.nii.gz", box())
    said = cli("runs", "reference").said
    assert code in said
    assert "second/a_ED.nii.gz" in said
    assert "runs/*" in said


def test_clutter(good, clean):
    shutil.copytree(POOR, good / "postprocessed")
    for name in (
        "._patient901_ED",
        "__MACOSX/patient901_ED",
        ".cache/patient901_ED",
        "patient999_ED",
        "mean",
    ):
        save(good / f"{name}.nii.gz", box())
    (good / "loop").symlink_to(good.resolve())
    results = score(good, REFERENCE)
    same_scores(results, clean)
    assert codes(results) == {"subfolder-skipped", "unexpected-case", "unrecognised-file"}
    assert not codes(score(good, REFERENCE, exclude=["postprocessed", "*999*", "mean.nii.gz"]))


def test_an_nnunet_experiment_is_one_run(good, clean):
    rename(good, lambda number, phase: f"fold_{int(number) % 2}/validation/patient{number}_{phase}.nii.gz")
    shutil.copytree(POOR, good / "crossval_results_folds_0_1")
    shutil.copytree(POOR, good / "crossval_results_folds_0_1/postprocessed")
    results = score(good, REFERENCE, by="fold")
    same_scores(results, clean)
    assert not codes(results)
    folds = results.tables["breakdown"].query(
        "by == 'fold' and structure == phase == 'all' and metric == 'dice'"
    )
    assert folds[["level", "n"]].to_numpy().tolist() == [["0", 30], ["1", 30]]


def test_zips_are_folders(clean):
    with zipfile.ZipFile("run.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in GOOD.iterdir():
            archive.writestr(f"top\\{path.name}", path.read_bytes())
            archive.writestr(f"__MACOSX/top/._{path.name}", b"fork")
    results = score("run.ZIP", shutil.make_archive("truth", "zip", REFERENCE))
    same_scores(results, clean)
    assert set(results.cases.run) == {"run"}
    assert codes(results) == set()


def test_names_of_runs():
    for folder in ("a/validation", "b/validation", "lr=3"):
        shutil.copytree(GOOD, folder)
    results = score(["a/validation", "b/validation", "lr=3", f"best={GOOD}"], REFERENCE)
    assert set(results.leaderboard.run) == {"a/validation", "b/validation", "lr=3", "best"}
    with pytest.raises(UsageError, match="Two runs"):
        score([GOOD, GOOD], REFERENCE)


def test_cohorts_keep_fewer_patients_from_winning(good):
    for path in good.glob("patient90[12]*"):
        path.unlink()
    apart = score([good, POOR], REFERENCE, subset=True)
    assert apart.leaderboard[["run", "cohort", "rank", "n_cases"]].to_numpy().tolist() == [
        ["poor", 1, 1, 20],
        ["good", 2, 1, 16],
    ]
    assert apart.leaderboard.signature.nunique() == 2
    assert "pairs" not in apart.tables
    together = score([good, POOR], REFERENCE, common=True).leaderboard
    assert together[["run", "rank", "n_cases"]].to_numpy().tolist() == [["good", 1, 16], ["poor", 2, 16]]


def test_a_bad_run_does_not_stop_the_batch():
    Path("nothing").mkdir()
    Path("torn.zip").write_bytes(b"PK\x03\x04")
    results = score(["nothing", "torn.zip", GOOD], REFERENCE)
    assert list(results.leaderboard.run) == ["good"]
    assert codes(results) == {"no-cases", "unreadable-file"}


def test_the_last_of_several_runs_is_not_taken_for_the_truth(cli, good):
    ended = cli(f"a={GOOD}", POOR, good)
    assert ended.status == 2
    assert "-r REFERENCE" in ended.said
    assert cli("-r", good, f"a={GOOD}", POOR).status == 0


@pytest.mark.parametrize("names", [("ED", "ES"), ("frame24", "frame08")])
def test_without_info_ed_is_the_frame_with_the_larger_lv(cli, names):
    for frame, name, labels in zip(("frame24", "frame08"), names, (stray(), box()), strict=True):
        save(f"truth/p_{frame}_gt.nii.gz", labels)
        save(f"run/p_{name}.nii.gz", labels)
    results = score("run", "truth")
    assert set(results.cases.dice.dropna()) == {1}
    assert codes(results) == {"equals-reference"}
    assert results.patients.set_index("measure").reference["lv_ef"] == pytest.approx(100 * 16 / 316)
    cli("index", "truth", "-o", "index.json")
    assert cli("pack", "run", "index.json", "-o", "packed").status == 0
    assert (load("packed/p_ED.nii.gz") == stray()).all()


def test_a_pattern_that_no_shell_expanded(cli):
    for name in ("runs/a", "runs/b", "lr[3]"):
        shutil.copytree(GOOD, name)
    assert cli("runs/*", "lr[3]", REFERENCE).status == 0
    assert list(table("leaderboard").run) == ["a", "b", "lr[3]"]
    assert list(score("runs/*", REFERENCE).leaderboard.run) == ["a", "b"]
    assert cli("lr[3]", "runs/*").status == 2
    assert cli("x/*", REFERENCE).status == 2
    assert cli("check", "runs/*").status == 2


def test_composed_and_decomposed_accents_are_one_patient():
    save("truth/Andr\u00e9_ED.nii.gz", box())
    save("run/andre\u0301_ED.nii.gz", stray())
    assert not codes(score("run", "truth"))


@pytest.mark.parametrize(("frame", "name"), [(1, "frame1"), (12, "frame12"), (12, "ES")])
def test_a_lone_frame_has_no_phase(frame, name):
    save(f"truth/p_frame{frame}_gt.nii.gz", box())
    save(f"run/p_{name}.nii.gz", stray())
    results = score("run", "truth")
    assert set(results.cases.phase) == {"single"}
    assert results.patients.set_index("measure").reference["lv_volume"] == pytest.approx(300 * 0.0225)
    assert not codes(results)
    assert set(acdc_score.measure("truth").patients.measure) == {"lv_volume"}
    assert set(score("run", "truth", phase="ES").patients.measure) == {"lv_esv"}


def test_a_lone_frame_among_pairs_gets_no_clinical_measure():
    for name, labels in (("a_frame1", heart(4)), ("a_frame9", heart()), ("b_frame1", heart())):
        save(f"truth/{name}_gt.nii.gz", labels)
        save(f"run/{name}.nii.gz", moved(labels))
    results = score("run", "truth")
    assert set(results.cases.patient) == {"a", "b"}
    assert set(results.patients.patient) == {"a"}
    assert set(acdc_score.measure("run").patients.dropna(subset="value").patient) == {"a"}
