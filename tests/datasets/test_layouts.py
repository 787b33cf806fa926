"""Each data set and framework as it lies, on synthetic files, against MedPy."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from helpers import (
    GOOD,
    LABELS,
    REFERENCE,
    SPACING,
    assert_as_medpy,
    codes,
    heart,
    load,
    message,
    moved,
    save,
    save_h5,
    save_segments,
    table,
)
from PIL import Image

from acdc_score import UnusableReferenceError, UsageError, score

LV_FIRST = {"LV": 1, "RV": 3, "MYO": 2}
CAMUS = {"LV": 1, "MYO": 2, "EPI": [1, 2], "LA": 3}
EMIDEC = {"LV": 1, "MYO": [2, 3, 4], "INFARCT": [3, 4], "NOREFLOW": 4}


def lv_first(size=0):
    return heart(size, lv=1, myo=2, rv=3)


def series(frames, length=12):
    labels = np.zeros((*heart().shape, length), np.float32)
    for at, frame in frames.items():
        labels[..., at] = frame
    return labels


@pytest.fixture
def mnms():
    """ED is the later frame of the second patient."""
    for code, (ed, es) in {"A1K2P5": (0, 5), "B9G4U2": (11, 4)}.items():
        labels = series({ed: lv_first(4), es: lv_first()})
        save(f"truth/{code}/{code}_sa_gt.nii.gz", labels)
        save(f"truth/{code}/{code}_sa.nii.gz", labels * 0 + 77)
        save(f"cine/{code}_sa.nii.gz", moved(labels))
        for phase, size in (("ED", 4), ("ES", 0)):
            save(f"run/{code}_sa_{phase}.nii.gz", moved(lv_first(size)))
            save(f"flat/{phase}_{code}_sa_gt.nii.gz", lv_first(size))


@pytest.mark.parametrize(("run", "truth"), [("run", "truth"), ("cine", "truth"), ("run", "flat")])
def test_mnms(mnms, run, truth):
    results = score(run, truth, dataset="mnms", strict=True)
    assert results.ok
    assert_as_medpy(results, moved(lv_first(4)), lv_first(4), LV_FIRST, patient="B9G4U2_sa", phase="ED")
    assert results.patients.query("measure == 'lv_ef'").reference.tolist() == pytest.approx([100 * 4 / 9] * 2)
    assert results.leaderboard.signature[0] == score("run", "flat", dataset="mnms").leaderboard.signature[0]


def test_named_files_beat_a_series_and_a_lost_one_never_falls_back_on_the_truth(mnms):
    save("run/A1K2P5_sa.nii.gz", series({}))
    assert score("run", "truth", dataset="mnms", strict=True).ok
    Path("run/B9G4U2_sa_ES.nii.gz").unlink()
    shutil.copy("truth/B9G4U2/B9G4U2_sa_gt.nii.gz", "run")
    Path("run/A1K2P5_sa.nii.gz").unlink()
    assert codes(score("run", "truth", dataset="mnms")) == {"missing-case"}


def test_mnms_through_index_check_and_pack(cli, mnms):
    assert cli("index", "truth", "--dataset", "mnms", "-o", "index.json").status == 0
    assert cli("pack", "cine", "index.json", "--dataset", "mnms", "-o", "packed").status == 0
    assert (load("packed/B9G4U2_sa_ED.nii.gz") == moved(lv_first(4))).all()
    assert cli("check", "packed", "index.json", "--dataset", "mnms", "--strict").status == 0
    assert "A1K2P5_sa_ED.nii.gz" in cli("check", "cine", "index.json", "--dataset", "mnms").said
    assert "no submission form" in cli("pack", "run", "truth", "--dataset", "camus", "-o", "no").said


@pytest.mark.parametrize("title", ["", "M&Ms, open data\n\n"])
def test_the_table_of_mnms_as_distributed(mnms, title):
    rows = "0,Z9Z9Z9,C,3,0,9\n1,A1K2P5,A,1,0,5\n2,B9G4U2,B,2,11,4\n"
    Path("table.csv").write_text(f"{title},External code,Vendor,Centre,ED,ES\n{rows}")
    results = score("run", "truth", dataset="mnms", metadata="table.csv", by="vendor", strict=True)
    assert results.ok
    assert results.manifest["runs"]["run"]["groupings"] == {"vendor": {"a1k2p5_sa": "A", "b9g4u2_sa": "B"}}


def test_a_series_of_another_length_is_refused_and_one_hot_is_no_series(mnms):
    save("cine/A1K2P5_sa.nii.gz", series({0: lv_first(), 5: lv_first()}, 11))
    save("cine/B9G4U2_sa.nii.gz", np.eye(4, dtype=np.uint8)[lv_first()])
    results = score("cine", "truth", dataset="mnms")
    assert "11 frames, but the reference's has 12" in " ".join(results.findings.message)
    assert set(results.cases.query("patient == 'B9G4U2_sa'").status) == {"missing"}
    for one_hot in (
        np.eye(4, dtype=np.uint8)[lv_first()],
        np.moveaxis(np.eye(4, dtype=np.uint8)[lv_first()], -1, 0),
    ):
        save("truth/B9G4U2/B9G4U2_sa_gt.nii.gz", one_hot)
        with pytest.raises(UnusableReferenceError, match="one-hot"):
            score("run", "truth", dataset="mnms")


def test_info_cfg_names_the_frames_from_one():
    labels = series({at: heart(at % 5) for at in range(12)})
    save("truth/patient001/patient001_4d_gt.nii.gz", labels)
    save("run/patient001_4d.nii.gz", moved(labels))
    Path("truth/patient001/Info.cfg").write_text("ED: 4\nES: 2\n")
    assert_as_medpy(score("run", "truth"), moved(heart(3)), heart(3), LABELS, phase="ED")
    save("truth/patient001/patient001_4d_gt.nii.gz", series({4: heart(3), 2: heart()}))
    with pytest.raises(UnusableReferenceError, match="has no labels"):
        score("run", "truth")


def test_a_series_needs_the_references_frames():
    for phase in ("ED", "ES"):
        save(f"truth/p_{phase}.nii.gz", heart())
    save("run/p.nii.gz", series({0: heart()}))
    assert "nothing says which frame" in message(score("run", "truth"), "shape-mismatch")


@pytest.fixture
def mnms2():
    for number in ("001", "002"):
        for phase, size in (("ED", 4), ("ES", 0)):
            for view, labels in (("SA", lv_first(size)), ("LA", lv_first(size)[:, :, 1:2])):
                save(f"truth/{number}/{number}_{view}_{phase}_gt.nii.gz", labels)
                save(f"truth/{number}/{number}_{view}_{phase}.nii.gz", labels * 0 + 77)
                save(f"truth/{number}/{number}_{view}_CINE.nii.gz", series({}))
                save(f"run/{number}_{view}_{phase}_pred.nii.gz", moved(labels))


def test_views_are_not_patients(cli, mnms2):
    ended = cli("run", "truth", "--dataset", "mnms2")
    assert ended.status == 0
    assert set(table("cases")["view"]) == {"LA", "SA"}
    assert list(table("leaderboard").n_cases) == [4, 4]
    assert cli("agreement", "truth", "run", "--dataset", "mnms2", "-o", "readers").status == 0
    assert set(table("agreement", "readers")["view"]) == {"LA", "SA"}
    assert "--dataset mnms2" in cli("run", "truth").said
    results = score("run", "truth", dataset="mnms2", view="la", strict=True)
    assert results.ok
    assert set(results.cases.patient) == {"001_LA", "002_LA"}
    plane = lv_first()[:, :, 1]
    assert_as_medpy(results, moved(plane), plane, LV_FIRST, SPACING[:2], patient="002_LA", phase="ES")
    with pytest.raises(UsageError, match="views are: LA, SA"):
        score("run", "truth", view="4CH")


def test_chosen_patients_of_one_view_need_no_option(mnms2):
    Path("list.txt").write_text("001_SA\n")
    assert score("run", "truth", dataset="mnms2", patients="list.txt", strict=True).ok
    assert len(score("run", "truth", dataset="mnms2", subset=True, exclude="*_LA_*").cases) == 12
    Path("list.txt").write_text("002\n")
    assert set(score("run", "truth", dataset="mnms2", patients="list.txt", view="SA").cases.patient) == {
        "002_SA"
    }


@pytest.mark.parametrize("ending", [".nii.gz", ".mhd", ".png"])
def test_camus(ending):
    plane = lv_first()[:, :, 1]
    for view in ("2CH", "4CH"):
        for name, labels in (
            *((f"truth/patient0001/patient0001_{view}_{phase}_gt", plane) for phase in ("ED", "ES")),
            *((f"truth/patient0001/patient0001_{view}_{phase}", plane * 0 + 77) for phase in ("ED", "ES")),
            *((f"run/patient0001_{view}_{phase}", moved(plane)) for phase in ("ED", "ES")),
            (f"truth/patient0001/patient0001_{view}_half_sequence_gt", plane),
        ):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            image = sitk.GetImageFromArray(labels.T)
            image.SetSpacing((0.3, 0.15))
            sitk.WriteImage(image, name + ending, useCompression=view == "2CH")
    for view in ("2CH", "4CH"):
        results = score("run", "truth", dataset="camus", view=view, strict=True, analyze=True)
        assert results.ok
        assert ("lv_edv" in set(results.patients.measure)) == (ending != ".png")
        assert_as_medpy(
            results, moved(plane), plane, CAMUS, None if ending == ".png" else (0.3, 0.15), phase="ED"
        )
    results = score("run", "truth", dataset="camus", view="2CH", spacing="0.5,0.25", strict=True)
    assert results.ok
    assert_as_medpy(results, moved(plane), plane, CAMUS, (0.5, 0.25), phase="ES")


def test_emidec(cli):
    healthy = heart(shape=(50, 26, 7), lv=1, myo=2, rv=0)
    ill = healthy.copy()
    ill[8:11, 4:12, 2:4], ill[9:10, 6:9, 2:3] = 3, 4
    for name, labels in (("Case_N006", healthy), ("Case_P001", ill)):
        save(f"truth/{name}/Contours/{name}.nii.gz", labels.astype(np.float64))
        save(f"truth/{name}/Images/{name}.nii.gz", labels + 50)
        save(f"run/{name}.nii.gz", moved(labels))
    assert "--dataset emidec" in cli("run", "truth").said
    results = score("run", "truth", dataset="emidec", strict=True, analyze=True)
    assert codes(results) == set()
    assert set(results.cases.phase) == {"single"}
    assert "lv_ef" not in set(results.clinical.measure)
    assert_as_medpy(results, moved(ill), ill, EMIDEC, patient="Case_P001")
    assert_as_medpy(results, moved(healthy), healthy, EMIDEC, patient="Case_N006")
    assert results.tables["anatomy"].empty
    shown = cli("run", "truth", "--dataset", "emidec", "--min", "dice.infarct=0.2")
    assert shown.status == 0
    assert "single" not in shown.out
    assert " ED" not in shown.out
    assert cli("compare", "acdc-results", "-o", "again", "--min", "dice.infarct=0.2").out == shown.out
    assert cli("index", "truth", "--dataset", "emidec", "-o", "index.json").status == 0
    assert cli("check", "run", "index.json", "--dataset", "emidec", "--strict").status == 0

    save("run/Case_N006.nii.gz", ill)
    alarm = score("run", "truth", dataset="emidec", exclude="*P001*", subset=True).cases
    assert alarm.query("structure == 'INFARCT'")[["status", "dice"]].values.tolist() == [["spurious", 0]]


def test_mscmrseg(cli):
    labels = heart(lv=500, myo=200, rv=600)
    for sequence in ("LGE", "C0"):
        save(f"truth/patient1_{sequence}_manual.nii.gz", labels)
        save(f"truth/patient1_{sequence}.nii.gz", labels + 7)
    save("run/patient1_LGE.nii.gz", moved(labels))
    assert "--dataset mscmrseg" in cli("run", "truth").said
    assert "patient1_C0" in cli("run", "truth", "--dataset", "mscmrseg").said
    results = score("run", "truth", dataset="mscmrseg", view="LGE")
    assert_as_medpy(results, moved(labels), labels, {"LV": 500, "RV": 600, "MYO": 200})


def test_uk_biobank():
    """Frame 1 has a larger LV than frame 0, which is ED all the same."""
    labels = series({at: lv_first(size) for at, size in enumerate([3, 4, 2, 0, 1, 2])}, 6)
    for subject in ("1001", "1002"):
        for folder, change in (("truth", np.copy), ("run", moved)):
            save(f"{folder}/{subject}/seg_sa.nii.gz", change(labels))
            save(f"{folder}/{subject}/seg_la_4ch_ED.nii.gz", lv_first()[:, :, 1:2])
            save(f"{folder}/{subject}/sa.nii.gz", labels + 50)
    results = score("run", "truth", dataset="ukbb", strict=True)
    assert results.ok
    for phase, size in (("ED", 3), ("ES", 0)):
        assert_as_medpy(results, moved(lv_first(size)), lv_first(size), LV_FIRST, patient="1002", phase=phase)
    save("truth/1001/seg_sa_ED.nii.gz", lv_first(3))
    save("truth/1001/seg_sa_ES.nii.gz", lv_first())
    assert score("run", "truth", dataset="ukbb").cases.equals(results.cases)


@pytest.mark.parametrize(
    "labels",
    [
        {"background": 0, "RV": 1, "MLV": 2, "LVC": 3},
        {"0": "background", "1": "right ventricle", "2": "Myocardium", "3": "LV"},
    ],
)
def test_nnunet(cli, labels):
    for case in ("00101", "case_0000", "case_0001"):
        save(f"raw/labelsTr/{case}.nii.gz", heart())
        save(f"raw/imagesTr/{case}_0000.nii.gz", heart() + 50)
        save(f"run/{case}.nii.gz", moved(heart()))
        np.savez(f"run/{case}.npz", probabilities=np.zeros((4, 7, 26, 30)))
    Path("raw/dataset.json").write_text(json.dumps({"labels": labels}))
    ended = cli("run", "raw", "--dataset", "raw/dataset.json", "--strict")
    assert ended.status == 0
    assert "(2) is MYO" in ended.said
    results = score("run", "raw", dataset="raw/dataset.json")
    assert set(results.cases.patient) == {"00101", "case_0000", "case_0001"}
    assert_as_medpy(results, moved(heart()), heart(), LABELS, patient="case_0000")


def test_nnunets_regions_and_ignored_voxels():
    truth = heart()
    truth[:, :, 4] = 4
    save("truth/a.nii.gz", truth)
    save("run/a.nii.gz", moved(heart()))
    Path("dataset.json").write_text(
        json.dumps({"labels": {"background": 0, "whole": [1, 2, 3], "LVC": 3, "ignore": 4}})
    )
    results = score("run", "truth", dataset="dataset.json")
    assert_as_medpy(results, moved(heart()) * (truth != 4), truth, {"LV": 3, "WHOLE": [1, 2, 3]})
    other = score("run", "truth", labels="whole=1+2+3,lv=3,background=4")
    assert other.leaderboard.signature[0] != results.leaderboard.signature[0]
    with pytest.raises(UnusableReferenceError, match=r"background=N.*ignore=N"):
        score("run", "truth")


def test_a_dataset_json_may_write_whole_numbers_as_floats():
    save("truth/a.nii.gz", heart())
    save("run/a.nii.gz", moved(heart()))
    Path("dataset.json").write_text('{"labels": {"background": 0.0, "whole": [1.0, 2.0, 3.0], "LV": 3.0}}')
    results = score("run", "truth", dataset="dataset.json")
    assert_as_medpy(results, moved(heart()), heart(), {"LV": 3, "WHOLE": [1, 2, 3]})
    Path("dataset.json").write_text('{"labels": {"LV": 1.5}}')
    with pytest.raises(UsageError, match=r"whole numbers.*it has 1\.5"):
        score("run", "truth", dataset="dataset.json")


@pytest.mark.parametrize("first_slice", [0, 1])
def test_ssl4mis_and_wsl4mis(cli, first_slice):
    for frame, size in (("01", 4), ("02", 0)):
        labels = heart(size).T
        save_h5(
            f"data/patient001_frame{frame}.h5", image=labels * 0.1, label=labels, pred=moved(heart(size)).T
        )
        save(f"nifti/patient001_frame{frame}_gt.nii.gz", heart(size))
        for at, plane in enumerate(labels, first_slice):
            save_h5(
                f"data/slices/patient001_frame{frame}_slice_{at}.h5",
                image=plane * 0.1,
                label=plane,
                scribble=plane,
            )
    for truth in ("data", "data/slices"):
        results = score("data", truth, strict=True)
        assert results.ok
        assert list(results.patients.measure) == ["lv_ef", "rv_ef"]
        assert results.patients.reference[0] == pytest.approx(100 * 4 / 9)
        assert_as_medpy(results, moved(heart(4)), heart(4), LABELS, None, phase="ED")
    shown = cli("data", "data")
    assert "HD95 (voxels)" in shown.out
    assert "--spacing" in shown.said
    assert "(mm)" not in shown.out
    on_nifti, with_spacing = score("data", "nifti", strict=True), score("data", "data", spacing=SPACING)
    assert on_nifti.ok
    assert_as_medpy(on_nifti, moved(heart()), heart(), LABELS, phase="ES")
    assert with_spacing.leaderboard.equals(on_nifti.leaderboard)

    Path(f"data/slices/patient001_frame01_slice_{first_slice + 3}.h5").unlink()
    assert f"lack {first_slice + 3}" in message(score("data/slices", "nifti"), "missing-slice")
    save_h5("data/patient001_frame02.h5", label=heart().T)
    assert "but not pred" in message(score("data", "nifti"), "unreadable-file")


def test_runs_without_a_voxel_size_are_ranked_compared_and_gated(cli):
    for number in range(3):
        for folder, labels in (("truth", heart()), ("near", moved(heart())), ("far", moved(moved(heart())))):
            Path(folder).mkdir(exist_ok=True)
            np.savez_compressed(
                f"{folder}/case{number}.npz", img=labels.T * 0.1, label=labels.T, spacing=[1, 1, 1]
            )
    assert cli("far", "near", "-r", "truth").status == 0
    assert list(table("leaderboard").run) == ["near", "far"]
    assert set(table("pairs").metric) == {"dice", "hd95_voxels"}
    assert cli("near", "truth", "-o", "base").status == 0
    assert [cli(run, "truth", "--baseline", "base").status for run in ("near", "far")] == [0, 1]
    assert cli("near", "truth", "--max", "hd_mm=1000").status == 1
    assert "HD95 (voxels)" in cli("compare", "base", "-o", "again").out
    shown = cli("near", "far", "-r", "truth", "--report")
    page = re.sub(
        r"(?s)<(script|style).*?</\1>|data:[^\"]*", "", Path("acdc-results/report.html").read_text()
    )
    assert not re.search(r"\(m[ml]\)|[0-9] m[ml]\b|\bnan\b", shown.out + page)
    assert cli("show", "near", "truth", "--case", "case1", "-o", "case.png").status == 0


def test_totalsegmentator():
    names = {"heart_ventricle_left": 3, "heart_ventricle_right": 1, "heart_myocardium": 2, "aorta": 9}
    for name, value in names.items():
        save(f"run/s01/{name}.nii.gz", (moved(heart()) == value).astype(np.uint8))
        save(f"parts/s01/{name}.nii.gz", (heart() == value).astype(np.uint8))
    save("truth/s01.nii.gz", heart())
    pattern = r"(?P<patient>s\d+)/(?P<structure>\w+)"
    results = score("run", "truth", name_pattern=pattern, strict=True)
    assert results.ok
    assert "aorta" in results.notes[0]
    assert_as_medpy(results, moved(heart()), heart(), LABELS)
    both = score("run", "parts", name_pattern=pattern, reference_pattern=pattern)
    assert_as_medpy(both, moved(heart()), heart(), LABELS | {"AORTA": 9})
    three = score("run", "parts", name_pattern=pattern, reference_pattern=pattern, labels="lv=1,rv=2,myo=3")
    assert three.leaderboard.equals(results.leaderboard)


def test_slicer():
    affine, crop = np.diag([-1.5, -1.5, 10, 1]), np.s_[1:25, 2:20, 1:6]
    segments = [("Left ventricle", 1, 0), ("rv", 2, 0), ("Myocardium", 1, 1), ("ribs", 2, 1)]

    def layers(labels):
        return [((labels == 3) + 2 * (labels == 1))[crop], (labels == 2)[crop]]

    save_segments("run/a.seg.nrrd", layers(moved(heart())), segments, (1, 2, 1))
    save("truth/a.nii.gz", heart(), affine=affine)
    results = score("run", "truth")
    assert_as_medpy(results, moved(heart()), heart(), LABELS)
    assert codes(results) == {"unmatched-segment"}
    assert "ribs" in message(results, "unmatched-segment")

    prediction = moved(heart())
    prediction[28, 24, 0] = 3  # beyond the reference's crop
    save("whole/a.nii.gz", prediction, affine=affine)
    save_segments("drawn/a.seg.nrrd", layers(heart()), segments[:3], (1, 2, 1))
    save("drawn/a.nii.gz", heart() + 50, affine=affine)
    results = score("whole", "drawn", strict=True)
    assert results.ok
    assert_as_medpy(results, prediction, heart(), LABELS)

    overlapping = [(heart() == 3)[crop], (heart() > 1)[crop]]
    save_segments("drawn/a.seg.nrrd", overlapping, [("LV", 1, 0), ("epi cardium", 1, 1)], (1, 2, 1))
    results = score("whole", "drawn", labels="lv=3,epi cardium=2+3,background=1")
    assert_as_medpy(results, prediction, heart(), {"LV": 3, "EPI CARDIUM": [2, 3]})
    with pytest.raises(UnusableReferenceError, match="segments are LV, epi cardium"):
        score("whole", "drawn", labels="scar=1")


def test_a_slicer_file_may_list_its_only_layer():
    save_segments("run/a.seg.nrrd", [moved(heart())], [(name, value, 0) for name, value in LABELS.items()])
    save("truth/a.nii.gz", heart(), affine=np.diag([-1.5, -1.5, 10, 1]))
    assert_as_medpy(score("run", "truth"), moved(heart()), heart(), LABELS)


def test_two_files_are_one_case_whatever_they_are_called(cli):
    for prediction, truth in (
        ("prediction.nii.gz", "truth.nii.gz"),
        ("b_img.nii.gz", "a_ES_pred.nii"),
        ("x_ED.nii", "y_0000.nii"),
    ):
        assert_as_medpy(
            score(save(prediction, moved(heart())), save(truth, heart())), moved(heart()), heart(), LABELS
        )
    assert cli("prediction.nii.gz", "truth.nii.gz", "--strict").status == 0


def test_a_binary_reference_is_never_called_rv():
    plane = (heart()[:, :, 1] == 3).astype(np.uint8)
    for folder, labels in (("truth", plane), ("run", moved(plane))):
        Path(folder).mkdir()
        Image.fromarray(labels.T * 255).save(f"{folder}/a.png")
    with pytest.raises(UnusableReferenceError, match=r"binary.*--labels lv=1"):
        score("run", "truth")
    for labels in ("lv=1", "lv=255", "lv=3"):
        assert_as_medpy(score("run", "truth", labels=labels), moved(plane), plane, {"LV": 1}, None)
    assert "binary" in score("run", "truth", dataset="camus").notes[0]


def test_one_phase(cli, good):
    for path in good.glob("*_ES*"):
        path.unlink()
    assert "--phase ED" in cli(good, REFERENCE).said
    assert cli(good, REFERENCE, "--phase", "ed", "--strict", "-o", "one").status == 0
    both = score(GOOD, REFERENCE)
    both.save("both")
    assert cli("compare", "both", "--phase", "ED").status == 0
    expected = both.cases.query("phase == 'ED'").dice.tolist()
    assert table("cases", "one").dice.tolist() == table("cases").dice.tolist() == pytest.approx(expected)
    assert set(table("clinical", "one").measure) == {
        "lv_edv",
        "rv_edv",
        "myo_mass",
        "lv_edv_bsa",
        "rv_edv_bsa",
        "myo_mass_bsa",
    }


def test_patterns_with_the_patient_in_a_folder_and_a_view():
    for subject in ("anna", "bert"):
        for view in ("short", "long"):
            save(f"truth/{subject}/{view}/labels-ED.nii.gz", heart())
            save(f"run/{view}-{subject}-ED.nii.gz", moved(heart()))
    patterns = {
        "reference_pattern": r"(?P<patient>\w+)/(?P<view>\w+)/labels-(?P<phase>ED)",
        "name_pattern": r"(?P<view>\w+)-(?P<patient>\w+)-(?P<phase>ED)",
    }
    assert set(score("run", "truth", **patterns).cases["view"]) == {"LONG", "SHORT"}
    results = score("run", "truth", view="short", strict=True, **patterns)
    assert results.ok
    assert set(results.cases.patient) == {"anna_short", "bert_short"}


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("lv=1,lv=2", "twice"),
        ("lv=1,myo=1", "same values"),
        ("lv=1,background=1", "two meanings"),
        ("all=1", "tables use that word"),
        ("lv=0", "from 1"),
        ("background=4", "at least one"),
        ("lv=1,myo", "NAME=VALUE"),
        ("lv=1.5", "NAME=VALUE"),
    ],
)
def test_labels_that_cannot_be_meant(labels, cause):
    with pytest.raises(UsageError, match=cause):
        score(GOOD, REFERENCE, labels=labels)


def test_other_structures_keep_the_hearts_measures_and_their_order_does_not_count(cli):
    usual, more = score(GOOD, REFERENCE), score(GOOD, REFERENCE, labels={"epi": [2, 3], "lv": 3, "right": 1})
    assert more.clinical.equals(
        usual.clinical[usual.clinical.measure.str.startswith("lv")].reset_index(drop=True)
    )
    more.save("a")
    cli(f"other={GOOD}", REFERENCE, "--labels", "right=1,lv=3,epi=3+2", "-o", "b")
    assert cli("compare", "a", "b").status == 0
    assert table("leaderboard").dice_epi_ed.nunique() == 1
    usual.save("c")
    assert "one has the structures" in cli("compare", "a", "c").said
