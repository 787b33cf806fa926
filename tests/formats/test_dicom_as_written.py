"""What writers and people really put into a SEG or an RTSTRUCT gives the right value, or none."""

from copy import deepcopy

import dicom_inputs as dicom
import nibabel as nib
import numpy as np
import pytest
from conformance.cohort import COHORTS, ORIGIN_MM, SHAPE, SPACING_MM
from conformance.forms import AFFINE
from helpers import LV, MYO, RV, codes, message
from pydicom import Dataset

from acdc_score import measure, score
from acdc_score.formats.dicom.files import refusing_bad_dicom
from acdc_score.options.parsing import parse_options
from acdc_score.pairing.reference import open_reference

HEART = COHORTS["reference"]["patient001", "ED"]
LABELS = HEART.labels()
TRUE_ML = {f"{name}_volume": volume for name, volume in HEART.volumes_ml().items()}
MASKS = {"LV": LABELS == LV, "Myocardium": LABELS == MYO, "RV": LABELS == RV}


def images(patient_id="P1", **options):
    return dicom.series(SHAPE, SPACING_MM, patient_id, **{"origin": ORIGIN_MM} | options)


def seg_of(masks, drawn_on=None, **options):
    names, layers = zip(*(masks.items() if isinstance(masks, dict) else masks), strict=True)
    return dicom.seg(np.stack(layers, -1), drawn_on or images(), names=dict(enumerate(names, 1)), **options)


def volumes_of(dataset, drawn_on=()):
    dicom.write(dataset, "run/case1/labels.dcm")
    dicom.write_all(drawn_on, "run/case1/images")
    results = measure("run")
    rows = results.patients.dropna(subset="value")
    return results, dict(zip(rows.measure, rows.value, strict=True))


def scored_against_nifti(dataset):
    nib.save(nib.Nifti1Image(LABELS, AFFINE), "patient1_ED.nii.gz")
    return score(dicom.write(dataset, "patient1_ED.dcm"), "patient1_ED.nii.gz")


@pytest.mark.parametrize("filled", ["Myocardium", "LV"])
def test_a_structure_that_holds_the_other_is_reduced_by_it(filled):
    results, volumes = volumes_of(seg_of(MASKS | {filled: np.isin(LABELS, (LV, MYO))}))
    assert volumes == pytest.approx(TRUE_ML)
    assert "so that was subtracted" in " ".join(results.notes)


@pytest.mark.parametrize(
    ("masks", "code"),
    [
        (MASKS | {"RV": np.isin(LABELS, (LV, RV))}, "overlapping-structures"),
        (MASKS | {"Myocardium": MASKS["LV"]}, "overlapping-structures"),
        ([*MASKS.items(), ("LV", COHORTS["reference"]["patient001", "ES"].labels() == LV)], "duplicate-case"),
    ],
)
def test_segments_that_contradict_each_other(masks, code):
    results, volumes = volumes_of(seg_of(masks))
    assert codes(results) == {code}
    assert not volumes


def test_names_from_radiotherapy_and_a_padding_segment():
    dataset = dicom.seg(
        LABELS, images(), "LABELMAP", {RV: "Ventricle_R", MYO: "Myocardium", LV: "Ventricle_L"}
    )
    (padding,) = (item for item in dataset.SegmentSequence if item.SegmentNumber == 0)
    padding.SegmentLabel = padding.SegmentedPropertyTypeCodeSequence[0].CodeMeaning = "Unlabeled"
    results, volumes = volumes_of(dataset)
    assert not codes(results)
    assert volumes == pytest.approx(TRUE_ML)


def test_fractions_that_are_only_0_and_1_of_255():
    dataset = seg_of(
        {name: np.float32(mask / 255) for name, mask in MASKS.items()},
        kind="FRACTIONAL",
        omit_empty_frames=False,
    )
    results = scored_against_nifti(dataset)
    assert results.flat()["dice"] == 1
    assert "dcmjs" in " ".join(results.notes)


def test_occupancy_has_no_calibration():
    scored_against_nifti(
        seg_of(
            {name: np.float32(mask * 0.9) for name, mask in MASKS.items()},
            kind="FRACTIONAL",
            fractional_type="OCCUPANCY",
        )
    )
    assert codes(score("patient1_ED.dcm", "patient1_ED.nii.gz", also="ece", ignore="equals-reference")) == {
        "no-probabilities"
    }


@pytest.mark.parametrize("is_traced", [True, False])
def test_rt_utils_on_pixels_that_are_not_square(is_traced):
    (left, top, first), (right, bottom, last) = np.argwhere(MASKS["LV"])[[0, -1]]
    corners = np.multiply(
        dicom.rectangle(left, top, right, bottom + 0.3 * (not is_traced)), (1.25 / 1.5, 1.5 / 1.25)
    )
    regions = {"LV": [(level, corners) for level in range(first, last + 1)]}
    results = scored_against_nifti(dicom.rtstruct(regions, images(), ManufacturerModelName="rt-utils"))
    assert results.flat().get("dice_lv") == (1 if is_traced else None)
    assert "rt-utils" in (" ".join(results.notes) if is_traced else message(results, "unclear-position"))


CAVITY, OUTER = (dicom.outlines(mask) for mask in (MASKS["LV"], np.isin(LABELS, (LV, MYO))))
AT_ES = [(level, (points - points.mean(axis=0)) * 0.75 + points.mean(axis=0)) for level, points in CAVITY]


@pytest.mark.parametrize(
    ("endocardium", "epicardium", "code", "given"),
    [
        (CAVITY + [(CAVITY[2][0], CAVITY[2][1][::-1])], OUTER, None, {"lv_volume", "myo_volume"}),  # noqa: RUF005
        (CAVITY, OUTER[2:], "undrawn-slice", {"lv_volume"}),
        (CAVITY[::2], OUTER[::2], "missing-slice", set()),
        (CAVITY + AT_ES, OUTER, "duplicate-case", set()),
    ],
)
def test_contours_that_are_not_one_whole_drawing(endocardium, epicardium, code, given):
    drawn_on = images()
    results, volumes = volumes_of(
        dicom.rtstruct({"LV endo": endocardium, "LV epi": epicardium}, drawn_on), drawn_on
    )
    assert codes(results) - {"empty-structure"} == {code} - {None}
    assert volumes == pytest.approx({name: TRUE_ML[name] for name in given})


def test_a_contour_that_is_open_only_in_name_and_an_optional_sequence():
    dataset = dicom.contours_of(LABELS, drawn_on := images())
    dataset.ROIContourSequence[2].ContourSequence[3].ContourGeometricType = "OPEN_PLANAR"
    del dataset.RTROIObservationsSequence
    assert volumes_of(dataset, drawn_on)[1] == pytest.approx(TRUE_ML)


@pytest.mark.parametrize(("keyword", "tag"), [("Rows", "(0028,0010)"), ("SegmentSequence", "(0062,0002)")])
def test_a_refusal_names_the_tag(keyword, tag):
    delattr(dataset := seg_of(MASKS), keyword)
    assert f"{keyword} {tag} is missing" in message(volumes_of(dataset)[0], "unreadable-file")


def test_a_bug_of_ours_is_not_blamed_on_the_file():
    with pytest.raises(KeyError), refusing_bad_dicom():
        raise KeyError


def test_paths_that_pair_other_patients():
    for folder, ids in (("truth", ("4711", "4712", "4713")), ("run", ("4712", "4711", "anon-9"))):
        for number, patient_id in enumerate(ids):
            dicom.write(seg_of(MASKS, images(patient_id)), f"{folder}/case{number}/ED.dcm")
    results = score("run", "truth", ignore="equals-reference")
    assert results.findings.set_index("patient").code.to_dict() == dict.fromkeys(
        ("case0", "case1"), "other-patient"
    )


@pytest.mark.parametrize(
    ("shift_mm", "is_same_space", "expected"),
    [(0, False, set()), (4.5, False, {"unclear-position"}), (4.5, True, set())],
)
def test_a_shifted_grid_in_another_frame_of_reference(shift_mm, is_same_space, expected):
    dicom.write(seg_of(MASKS, images(FrameOfReferenceUID="1.2.3")), "truth/case1/ED.dcm")
    shifted = images(
        origin=np.add(ORIGIN_MM, (shift_mm, 0, 0)), FrameOfReferenceUID="1.2.3" if is_same_space else "1.2.4"
    )
    dicom.write(seg_of(MASKS, shifted), "run/case1/ED.dcm")
    assert codes(score("run", "truth", ignore="equals-reference")) == expected


def test_labels_on_an_enhanced_cine_are_drawn_on_their_own_frames():
    planes = images()
    cine = deepcopy(planes[0])
    cine.NumberOfFrames, cine.PixelData, cine.PerFrameFunctionalGroupsSequence = 20, cine.PixelData * 20, []
    for plane in planes * 2:
        position, frame = Dataset(), Dataset()
        position.ImagePositionPatient, frame.PlanePositionSequence = plane.ImagePositionPatient, [position]
        cine.PerFrameFunctionalGroupsSequence.append(frame)
    dicom.write(cine, "truth/case1/cine.dcm")
    for phase, first in (("ED", 0), ("ES", 10)):
        dataset = dicom.rtstruct({"LV": CAVITY}, planes)
        for (level, _), contour in zip(CAVITY, dataset.ROIContourSequence[0].ContourSequence, strict=True):
            contour.ContourImageSequence = [named := Dataset()]
            named.ReferencedSOPInstanceUID, named.ReferencedFrameNumber = (
                cine.SOPInstanceUID,
                first + level + 1,
            )
        dicom.write(dataset, f"truth/case1/{phase}.dcm")
    (expected,) = open_reference("truth", parse_options("score")).expected
    frames = {phase: [part.slice for part in stored.parts] for phase, stored in expected.images.items()}
    assert frames == {"ED": list(range(10)), "ES": list(range(10, 20))}
