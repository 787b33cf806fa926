"""Parts of one study that contradict each other give no number, whatever options narrow the command."""

import numpy as np
import openpyxl
import pytest
from checks.test_study import TRUE, with_measures, write
from conformance.cohort import COHORTS, SPACING_MM
from dicom_inputs import rectangle, rtstruct, seg, series, write_all
from dicom_inputs import write as write_dicom
from helpers import LV, MYO, codes, moved, save, table
from shapes import save_series, stack, values_of

from acdc_score import UnusableReferenceError, measure, score

HEARTS = COHORTS["reference"]
OTHERS = {"patient001", "patient003"}
RADII_MM = [25, 24.5, 24, 23, 22, 21, 20, 19.5, 20, 21, 22, 22.5, 23, 23.5, 24, 24.5]


def exchanged(labels, case):
    other = {"ED": "ES", "ES": "ED"}[case[1]]
    return HEARTS[case[0], other].labels() if case[0] == "patient002" else labels


@pytest.mark.parametrize("phase", ["ED", "ES"])
def test_one_phase_is_checked_against_the_other(phase):
    write("run")
    write("truth", exchanged)
    with pytest.raises(UnusableReferenceError, match="phases-look-swapped"):
        score("run", "truth", phase=phase)
    assert with_measures(measure("truth", phase=phase), "value") == OTHERS


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"x"),
        lambda path: save(path, np.zeros((84, 60, 10), np.uint8), SPACING_MM),
    ],
)
def test_a_fault_of_the_other_phase_alone_does_not_count(damage, tmp_path):
    write("run", lambda labels, _: moved(labels))
    write("truth")
    damage(tmp_path / "truth/patient002_ES.nii.gz")
    results = score("run", "truth", phase="ED")
    assert results.findings.empty
    assert values_of(results, "reference")["lv_edv"]


@pytest.mark.parametrize(
    ("part", "spacing"), [(np.s_[2:], (1.0, 1.0, 8.0)), (np.s_[:, :, :4], SPACING_MM)], ids=["size", "slices"]
)
def test_a_wall_that_another_grid_halves(part, spacing):
    write("run")
    save(
        "run/patient002_ES.nii.gz", HEARTS["patient002", "ES"].labels()[part], spacing, np.diag([*spacing, 1])
    )
    assert with_measures(measure("run"), "value") == OTHERS


def test_a_frame_that_is_cropped_or_resampled_is_measured():
    write("run")
    finer = (0.75, 1.25, 8.0)
    labels = HEARTS["patient002", "ES"].labels().repeat(2, axis=0)[4:, :, :9]
    save("run/patient002_ES.nii.gz", labels, finer, np.diag([*finer, 1]))
    esv = measure("run").measures.set_index("patient").lv_esv
    assert esv["patient002"] == pytest.approx(TRUE["patient002", "lv_esv"])


@pytest.mark.parametrize(("pixel_mm", "is_measured"), [(0.5, False), (0.95, True)])
def test_two_views_of_one_axis(pixel_mm, is_measured):
    x, y = np.ogrid[:90, :110]
    for phase, scale in (("ED", 1.0), ("ES", 0.8)):
        lv = np.uint8((((x - 45) / 22) ** 2 + ((y - 15) / 80) ** 2 < scale**2) & (y >= 15))[..., None]
        for view, size_mm in (("4CH", 1.1), ("2CH", 1.1 * pixel_mm)):
            save(f"run/p_{view}_{phase}.nii.gz", lv, (size_mm, size_mm, 5))
    assert bool(with_measures(measure("run", labels="lv=1"), "value")) == is_measured


def test_one_binary_mask_among_hearts_is_no_rv():
    write("run", lambda labels, case: np.uint8(labels == LV) if case[0] == "patient002" else labels)
    assert with_measures(measure("run"), "value") == OTHERS


def test_an_unusual_reference_is_not_blamed_on_the_run():
    write("run", lambda labels, _: moved(labels))
    write("truth", lambda labels, case: np.uint8([0, 3, 2, 1])[labels] if case[0] == "patient002" else labels)
    assert codes(score("run", "truth")) == {"unusual-heart"}


def cine(path, damage=lambda frame, _at: frame):
    save_series(path, [damage(stack(8, mm), at) for at, mm in enumerate(RADII_MM)], 0.06, "sec")


def without_slices(frames, slices):
    def damage(frame, at):
        frame[:, :, slices] *= at not in frames
        return frame

    return damage


def test_several_broken_frames_give_no_rates():
    cine("run/anna.nii.gz", without_slices((10, 11, 12), np.s_[3:]))
    assert "lv_per" not in values_of(measure("run", measures="cine"))


def test_a_frame_that_lost_a_third_of_its_wall_is_not_es():
    cine("whole/anna.nii.gz")
    cine("run/anna.nii.gz", without_slices((6,), np.s_[6:]))
    assert values_of(measure("run"))["lv_esv"] == values_of(measure("whole"))["lv_esv"]


def test_a_baseline_fails_on_rates_that_are_lost(cli):
    for name in ("anna", "bert"):
        cine(f"truth/{name}_gt.nii.gz")
        cine(f"before/{name}.nii.gz", lambda frame, _: moved(frame))
    cine("now/anna.nii.gz", lambda frame, _: moved(frame))
    cine("now/bert.nii.gz", lambda frame, at: moved(frame) * np.uint8(at != 12))
    assert cli("before", "truth", "--measures", "cine", "-o", "saved").status == 0
    ended = cli("now", "truth", "--measures", "cine", "--baseline", "saved")
    assert ended.status == 1
    assert "The baseline has lv_per, and the run has none for bert" in ended.said


@pytest.mark.parametrize("readers", [("whole", "gap"), ("gap", "whole")])
def test_agreement_does_not_depend_on_the_order_of_readers(cli, readers):
    write("whole")
    write("gap", lambda labels, case: labels * np.uint8((np.arange(10) != 4) | (case[0] != "patient002")))
    cli("agreement", *readers)
    row = table("clinical", "acdc-agreement").set_index("measure").loc["lv_edv"]
    assert row.n == 2
    assert row.mae == 0


def test_a_numbered_piece_of_a_structure_is_not_left_out():
    labels = HEARTS["patient001", "ED"].labels()
    labels[(labels == LV) & (np.arange(10) > 4)] = 4
    names = {1: "RV", MYO: "Myocardium", LV: "LV", 4: "LV 2"}
    write_dicom(seg(labels, series(labels.shape, SPACING_MM), names=names), "run/p1_ED.dcm")
    assert "unnamed-structure" in codes(measure("run"))


@pytest.mark.parametrize("fault", ["names", "slice"])
def test_contours_that_would_falsify_the_mass(fault):
    images = series((60, 60, 6), SPACING_MM)
    inner, outer = (
        [(at, rectangle(low, low, 60 - low, 60 - low)) for at in range(6)] for low in (20.5, 14.5)
    )
    inner, outer = (outer, inner) if fault == "names" else (inner[:3] + inner[4:], outer)
    write_all(images, "run/p1/ED")
    write_dicom(rtstruct({"LV endocardium": inner, "LV epicardium": outer}, images), "run/p1/ED/lines.dcm")
    results = measure("run", phase="ED")
    assert {"crossing-contours", "undrawn-slice"} & codes(results)
    assert results.patients.value.isna().all()


def volumes(tmp_path, header, footnote=""):
    rows = [f"patient00{at},{100 + at},{50 + at}" for at in (1, 2, 3)]
    (tmp_path / "volumes.csv").write_text("\n".join([header, *rows, footnote]))
    return measure("volumes.csv")


@pytest.mark.parametrize(
    ("header", "footnote", "measured"),
    [
        ("Patient,EDV*,ESV*", "* indexed to BSA (ml/m2)", "lv_edv_bsa"),
        ("Patient,EDV,ESV", "All values are for the right ventricle", "rv_edv"),
        ("Patient,EDV,ESV", "LV: left ventricle. RV: right ventricle", "lv_edv"),
    ],
)
def test_a_footnote_hints_as_a_title_does(tmp_path, header, footnote, measured):
    values = volumes(tmp_path, header, footnote).patients.query("patient == 'patient001' and value == 101")
    assert list(values.measure) == [measured]


def test_a_footnote_that_indexes_no_column_is_refused(cli, tmp_path):
    (tmp_path / "volumes.csv").write_text("Patient,EDV,ESV\np1,70,30\nVolumes are indexed to BSA\n")
    assert "says that values are indexed" in cli("measure", "volumes.csv").said


def test_merged_cells_tell_equal_headings_apart():
    book = openpyxl.Workbook()
    for row in (["", "LV", "", "RV"], ["Patient", "EDV", "ESV", "EDV", "ESV"], ["p1", 150, 60, 160, 70]):
        book.active.append(row)
    book.save("volumes.xlsx")
    row = measure("volumes.xlsx").measures.iloc[0]
    assert [row.lv_edv, row.lv_esv, row.rv_edv, row.rv_esv] == [150, 60, 160, 70]


def test_a_bad_row_costs_only_its_patient_in_measure(tmp_path):
    results = volumes(tmp_path, "Patient,LVEDV,LVESV", "patient004,50,100")
    assert codes(results) == {"phases-look-swapped"}
    assert with_measures(results, "value") == {"patient001", "patient002", "patient003"}


def test_a_baseline_of_measure_fails_if_most_patients_lose_a_measure(cli, tmp_path):
    (tmp_path / "before.csv").write_text(
        "Patient,LVEDV\n" + "".join(f"p{at},{100 + at}\n" for at in range(6))
    )
    (tmp_path / "now.csv").write_text("Patient,LVEDV\np0,100\n" + "".join(f"p{at},\n" for at in range(1, 6)))
    cli("measure", "before.csv", "-o", "saved")
    ended = cli("measure", "now.csv", "--baseline", "saved")
    assert ended.status == 1
    assert "The baseline has lv_edv for 6 patients, and the run for 1" in ended.said
