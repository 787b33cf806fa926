"""SEG and RTSTRUCT, on either side."""

import shutil
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from dicom_inputs import (
    BORN,
    NAMES,
    contours_of,
    outlines,
    rectangle,
    rtstruct,
    seg,
    series,
    write,
    write_all,
)
from helpers import (
    GOOD,
    REFERENCE,
    SPACING,
    codes,
    contents,
    fixture_cases,
    heart,
    in_process_of_its_own,
    message,
    moved,
    same_scores,
    save,
)
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGLosslessSV1, RLELossless
from scipy.spatial.transform import Rotation

import acdc_score

TRUTH, DRAWN = heart(), moved(heart())
OBLIQUE = Rotation.from_euler("xyz", (30, -50, 20), degrees=True).as_matrix()
ORIGIN = np.array([-31.3, 12.7, 88.1])
VOXEL_ML = 1.5 * 1.5 * 10 / 1000


def images(shape=TRUTH.shape, **options):
    return series(shape, SPACING, **{"axes": OBLIQUE, "origin": ORIGIN} | options)


def nifti(path, labels):
    affine = np.eye(4)
    affine[:3] = np.diag([-1, -1, 1]) @ np.c_[OBLIQUE * SPACING, ORIGIN]
    return save(path, labels, affine=affine)


@pytest.fixture
def expected():
    return acdc_score.score(nifti("plain/p1_ED.nii.gz", DRAWN), nifti("truth/p1_ED.nii.gz", TRUTH))


def scored(dataset, **options):
    write(dataset, "run/p1_ED.dcm")
    return acdc_score.score("run", "truth", **options)


WRITERS = {
    "binary": lambda labels, stack: seg(labels, stack),
    "with blank frames": lambda labels, stack: seg(labels, stack, omit_empty_frames=False),
    "label map": lambda labels, stack: seg(labels, stack, "LABELMAP"),
    "compressed": lambda labels, stack: seg(labels, stack, "LABELMAP", transfer_syntax_uid=RLELossless),
    "fractional": lambda labels, stack: seg(
        np.where(labels[..., None] == [1, 2, 3], 0.51, 0.49), stack, "FRACTIONAL"
    ),
    "by code": lambda labels, stack: seg(
        labels, stack, names=dict.fromkeys(NAMES, "Segment"), meanings=NAMES
    ),
    "contours": contours_of,
}


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
def test_either_side_scores_as_nifti_does(expected, writer):
    stack = images()
    results = scored(writer(DRAWN, stack))
    same_scores(results, expected)
    assert codes(results) == set()
    write(writer(TRUTH, stack), "dicom/p1_ED")
    write_all(stack, "dicom/images")
    for run in ("plain", "run"):
        same_scores(acdc_score.score(run, "dicom"), expected)


def test_a_fractional_seg_has_a_calibration():
    shares = np.where(DRAWN[..., None] == [1, 2, 3], 204 / 255, 0)
    write(seg(shares, images(), "FRACTIONAL"), "run/p1_ED.dcm")
    write(seg(TRUTH, images()), "dicom/p1_ED")
    write_all(images(), "dicom/images")
    brier = acdc_score.score("run", "dicom", also="brier").cases.brier[0]
    assert brier == pytest.approx(((shares[..., 2] - (TRUTH == 3)) ** 2).mean())


def test_a_cropped_flipped_and_descending_grid_is_placed_by_position(expected):
    part = DRAWN[3:25, 2:20, 1:6][::-1, :, ::-1]
    corner = ORIGIN + OBLIQUE @ (np.array([24, 2, 5]) * SPACING)
    same_scores(scored(seg(part, images(part.shape, axes=OBLIQUE * [-1, 1, -1], origin=corner))), expected)


def test_omitted_slices_in_the_middle_stay_blank(expected):
    sparse = TRUTH * np.isin(range(7), (1, 3))
    results = scored(seg(sparse.astype(np.uint8), images()))
    assert results.cases.volume_ml[0] == pytest.approx(5 * 6 * 2 * VOXEL_ML)


@pytest.mark.parametrize("run", ["nifti", "seg", "contours"])
def test_a_slice_that_the_reference_omits_counts_against_the_run(run):
    longer = TRUTH.copy()
    longer[11:16, 6:12, 5] = 3
    write(seg(TRUTH, images()), "truth/p1_ED.dcm")
    if run == "nifti":
        nifti("run/p1_ED.nii.gz", longer)
    else:
        write({"seg": seg, "contours": contours_of}[run](longer, images()), "run/p1_ED.dcm")
    lv = acdc_score.score("run", "truth").cases.iloc[0]
    assert lv.dice == pytest.approx(2 * 4 / 9)
    assert lv.hd_mm == 10


def test_a_seg_off_the_grid_is_an_error_until_it_is_resampled(expected):
    fine = DRAWN.repeat(2, 0).repeat(2, 1)
    stack = series(fine.shape, (0.75, 0.75, 10), axes=OBLIQUE, origin=ORIGIN - OBLIQUE @ [0.375, 0.375, 0])
    results = scored(seg(fine, stack))
    assert set(results.cases.status) == {"invalid"}
    assert "--resample world" in message(results, "shape-mismatch")
    same_scores(acdc_score.score("run", "truth", resample="world"), expected)


def test_half_a_slice_is_off_the_grid_though_the_shape_is_the_same(expected):
    shifted = images(origin=ORIGIN + OBLIQUE[:, 2] * 5)
    assert codes(scored(seg(DRAWN, shifted, omit_empty_frames=False))) == {"shape-mismatch"}


def test_a_voxel_is_inside_if_its_centre_is_and_nested_contours_make_holes():
    nifti("truth/p1_ED.nii.gz", TRUTH)
    ring = [(2, rectangle(7.6, 2.2, 19.4, 14.9)), (2, rectangle(10.9, 5.1, 15.5, 11.3))]
    results = scored(rtstruct({"LV myocardium": ring}, images()))
    assert results.cases.volume_ml[2] == pytest.approx((12 * 12 - 5 * 6) * VOXEL_ML)


def test_contours_through_the_boundary_pixels_give_their_mask_back(expected):
    """As OpenCV traces them for rt-utils: round a hole too, they run through the mask's own pixels."""
    hole = [(10, 6), (11, 5), (15, 5), (16, 6), (16, 11), (15, 12), (11, 12), (10, 11)]
    regions = {
        "RV": [(level, rectangle(2, 3, 7, 12)) for level in (1, 2)],
        "Myo": [(level, points) for level in range(1, 5) for points in (rectangle(8, 3, 19, 14), hole)],
        "LV": [(level, rectangle(11, 6, 15, 11)) for level in range(1, 5)],
    }
    assert list(scored(rtstruct(regions, images())).cases.dice) == [1, 1, 1]


def test_endocardium_and_epicardium_give_the_lv_and_the_wall_between(expected):
    walls = {"LV endocardium": DRAWN == 3, "Epicardium": DRAWN >= 2, "RV Endo": DRAWN == 1}
    same_scores(scored(rtstruct({name: outlines(mask) for name, mask in walls.items()}, images())), expected)


def test_the_wall_is_not_judged_where_the_reference_has_no_epicardium(expected):
    outer = (TRUTH >= 2) & (np.arange(7) != 4)
    write(
        rtstruct({"endo": outlines(TRUTH == 3), "epi": outlines(outer)}, stack := images()), "dicom/p1_ED.dcm"
    )
    write_all(stack, "dicom")
    myocardium = acdc_score.score("truth", "dicom").cases.iloc[2]
    assert myocardium.dice == 1
    assert myocardium.volume_ml == pytest.approx(3 * 114 * VOXEL_ML)


@pytest.mark.parametrize(("level", "said"), [(2.4, "4 mm off"), (8, "beyond")])
def test_a_contour_off_every_plane_is_named(expected, level, said):
    results = scored(
        rtstruct({"LV": [*outlines(DRAWN == 3), (level, rectangle(9.5, 5.5, 12.5, 8.5))]}, images())
    )
    assert said in message(results, "contour-off-plane")
    assert set(results.cases.status) == {"invalid"}


def test_uneven_slices_are_named(expected):
    stack = images(levels=[0, 1, 2, 3.4, 4.4, 5.4, 6.4])
    assert "gaps of 10, 14 mm" in message(scored(seg(DRAWN, stack)), "uneven-slices")
    write(contours_of(TRUTH, stack), "dicom/p1_ED.dcm")
    write_all(stack, "dicom")
    with pytest.raises(acdc_score.UnusableReferenceError, match="unevenly spaced"):
        acdc_score.score("plain", "dicom")


def test_contours_as_a_reference_need_their_images(expected):
    write(contours_of(TRUTH, images()), "dicom/p1_ED.dcm")
    with pytest.raises(acdc_score.UnusableReferenceError, match="no image series"):
        acdc_score.score("plain", "dicom")


def test_what_cannot_be_decoded_names_its_compression(expected):
    dataset = seg(DRAWN, images(), "LABELMAP")
    dataset.file_meta.TransferSyntaxUID = JPEGLosslessSV1
    dataset.PixelData = encapsulate([b"\xff\xd8 no picture \xff\xd9"] * dataset.NumberOfFrames)
    assert "compressed as JPEG Lossless" in message(scored(dataset), "unreadable-file")


def contours_of_undefined_length(*arguments):
    dataset = contours_of(*arguments)
    for element in (element for element in dataset.iterall() if element.VR == "SQ"):
        element.is_undefined_length = True
    return dataset


@pytest.mark.parametrize("writer", [seg, contours_of, contours_of_undefined_length])
def test_a_file_that_is_cut_short_gives_no_number(expected, writer):
    data = (path := write(writer(DRAWN, images()), "run/p1_ED.dcm")).read_bytes()
    for size in range(0, len(data) - 40, len(data) // 25):
        path.write_bytes(data[:size])
        assert codes(acdc_score.score("run", "truth")) == {"unreadable-file"}, size


def test_a_header_past_the_limit_is_refused(expected):
    dataset = seg(DRAWN, images())
    dataset.Rows = dataset.Columns = 60_000
    assert codes(scored(dataset)) == {"too-large"}


def export(folder, phases, name=lambda at: f"SE{at}/IM1", patient_id="A17", **fields):
    for at, labels in enumerate(phases):
        dataset = seg(labels, images(patient_id=patient_id))
        dataset.update({key: values[at] for key, values in fields.items()})
        write(dataset, f"{folder}/{name(at)}")


def test_cases_are_paired_by_id_and_the_larger_lv_is_ed():
    export("truth/PA1", [heart(), heart(2)])
    export("run/export", [heart(2), heart(1)])
    results = acdc_score.score("run", "truth")
    volumes = results.patients.set_index("measure")
    assert set(results.patients.patient) == {"A17"}
    assert codes(results) - {"equals-reference"} == set()
    assert list(volumes.loc["lv_esv", ["value", "reference"]]) == pytest.approx(
        np.array([144, 120]) * VOXEL_ML
    )


def test_the_description_names_the_phase():
    export("truth", [heart(2), heart()])
    export("run", [heart(2), heart()], SeriesDescription=["LV end-systole", "LV end-diastole"])
    assert "phases-look-swapped" in codes(acdc_score.score("run", "truth"))


@pytest.mark.parametrize(("folder", "patient_id"), [("patient7", "X9"), ("export", "patient7")])
def test_dicom_meets_nifti_by_its_folder_or_its_id(folder, patient_id):
    export(f"dicom/{folder}", [heart(2), heart()], patient_id=patient_id)
    nifti("plain/patient007_ED.nii.gz", moved(heart(2))), nifti("plain/patient007_ES.nii.gz", DRAWN)
    for sides in (("dicom", "plain"), ("plain", "dicom")):
        results = acdc_score.score(*sides)
        assert codes(results) == set()
        assert len(results.cases) == 6


@pytest.mark.parametrize("phases", [[heart(2), heart(2), heart()], [heart(2), heart(2)]])
def test_two_segmentations_of_one_case_are_an_error(phases):
    export("truth", [heart(2), heart()])
    export("run", phases)
    assert "duplicate-case" in codes(acdc_score.score("run", "truth"))


def test_nothing_tells_who_the_person_is(cli):
    export("truth/Lovelace_Augusta", [heart(2), heart()], name=lambda at: f"{at}_{BORN}.dcm")
    export("run/LOVELACE^AUGUSTA", [heart(2) * (heart(2) != 1), heart()])
    ended = cli("run", "truth", "--report")
    everything = (ended.said + "".join(map(str, contents("acdc-results").values()))).lower()
    assert "empty-structure" in everything
    assert "a17" in everything
    assert not [word for word in ("lovelace", "augusta", BORN) if word in everything]


def test_the_report_draws_over_the_images_and_scoring_decodes_none(expected):
    stack = images(pixels=np.indices(TRUTH.shape)[0] * 30)
    write(seg(TRUTH, stack), "dicom/p1_ED.dcm")
    write_all(stack, "dicom/images")
    acdc_score.score("plain", "dicom", report=True).save("out")
    assert Path("out/report.html").read_text().count("data:image/jpeg") >= 7
    for path in Path("dicom/images").iterdir():
        path.write_bytes(path.read_bytes()[:-100])
    same_scores(acdc_score.score("plain", "dicom"), expected)


def test_a_whole_run_as_seg_gives_the_same_files_and_works_in_every_command(cli):
    for name, drawn, _, spacing in fixture_cases():
        affine = nib.load(GOOD / f"{name}.nii.gz").affine
        axes = np.diag([-1, -1, 1]) @ affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
        stack = series(drawn.shape, spacing, name[:10], axes, affine[:3, 3] * [-1, -1, 1])
        write(seg(drawn, stack), f"good/{name}.dcm")
    assert cli("good", REFERENCE, "-o", "dicom").status == cli(GOOD, REFERENCE, "-o", "nifti").status == 0
    assert contents("dicom")["cases.csv"] == contents("nifti")["cases.csv"]
    shutil.make_archive("sent", "zip", "good")
    for arguments in (
        ("pack", "sent.zip", REFERENCE, "-o", "packed"),
        ("check", "good", "--ignore", "unofficial-name"),
        ("show", "good", REFERENCE, "--case", "901_ED", "-o", "case.png"),
        ("agreement", REFERENCE, "good"),
        ("host", "folder", "--input", "sent.zip", "--reference", REFERENCE, "-o", "public"),
    ):
        assert cli(*arguments).status == 0, arguments


def test_a_run_on_nifti_imports_none_of_it(expected):
    write_all(images(), "truth/images")
    ended = in_process_of_its_own(
        "plain", "truth", command=[sys.executable, "-X", "importtime", "-m", "acdc_score"]
    )
    assert ended.status == 0
    assert [name for name in ("pydicom", "openpyxl", "bs4") if name in ended.err] == []


def sunnybrook():
    """Four frames of three slices. ED is the last, ES the second, and slice 0 has no epicardium."""
    for frame in range(4):
        for level, image in enumerate(images((30, 26, 3), patient_id="SCD0000901")):
            image.update(
                {
                    "InstanceNumber": 4 * level + frame + 1,
                    "TriggerTime": 200 * frame + 7 * level,
                    "SeriesInstanceUID": "1.2",
                }
            )
            write(image, f"sunny/dicoms/SCD0000901/{image.InstanceNumber}.dcm")
    Path("sunny/link.csv").write_text("patient_id,original_id\nSCD0000901,SC-N-3\n")
    for level in range(3):
        contour("sunny/SC-N-03", 4 * level + 4, "i", rectangle(10, 8, 18, 14.5))
        contour("sunny/SC-N-03", 4 * level + 2, "i", rectangle(12, 9, 16, 13))
    for level in (1, 2):
        contour("sunny/SC-N-03", 4 * level + 4, "o", rectangle(8, 6, 20, 17))


def contour(folder, number, wall, points):
    Path(folder).mkdir(parents=True, exist_ok=True)
    np.savetxt(f"{folder}/IM-0001-{number:04d}-{wall}contour-manual.txt", points, "%.2f")


def test_sunnybrook_judges_the_wall_only_where_it_was_drawn():
    sunnybrook()
    shutil.copytree("sunny/SC-N-03", "contours/SC-N-3")
    contour("contours/SC-N-3", 4, "o", rectangle(8, 6, 20, 17))
    contour("contours/SC-N-3", 6, "o", rectangle(8, 6, 20, 17))
    for phase, (x, y) in {"ED": np.s_[10:18, 8:15], "ES": np.s_[12:16, 9:13]}.items():
        labels = np.zeros((30, 26, 3), np.uint8)
        labels[8:20, 6:17], labels[x, y] = 2, 1
        nifti(f"maps/SCD0000901_{phase}.nii.gz", labels)
    results = acdc_score.score(["contours", "maps"], "sunny", dataset="sunnybrook")
    assert list(results.cases.status) == ["ok", "ok", "ok", "absent"] * 2
    assert set(results.cases.dice.dropna()) == {1}
    true = results.patients.groupby("measure").reference.first()
    assert list(true[["lv_edv", "lv_esv", "myo_mass"]] / VOXEL_ML) == pytest.approx(
        [3 * 56, 3 * 16, 2 * (132 - 56) * 1.05]
    )


@pytest.mark.parametrize(
    ("file", "mask", "labels", "n_voxels"),
    [
        ("dcmqi/liver.dcm", "dcmqi/liver_seg.nrrd", "liver=1", [107_098]),
        ("dcmqi/23x38x3/seg/label.seg", "dcmqi/23x38x3/nrrd/label.nrrd", "liver=1", [322]),
        ("dcmqi/24x38x3/seg/label.seg", "dcmqi/24x38x3/nrrd/label.nrrd", "liver=1", [315]),
        ("dcmqi/sparse-labelmap-noppv.dcm", "dcmqi/sparse_labelmap_noppv_seg.nrrd", "liver=1", [630]),
        (
            "dcmqi/partial_overlaps.dcm",
            "dcmqi/partial_overlaps-1.nrrd",
            "green=1,light_blue=4,dark_blue=5",
            [9602, 6693, 4713],
        ),
        ("dcmqi/partial_overlaps.dcm", "dcmqi/partial_overlaps-2.nrrd", "orange=2", [11_888]),
        ("dcmqi/partial_overlaps.dcm", "dcmqi/partial_overlaps-3.nrrd", "purple=3", [10_743]),
        ("rtstruct/STS_002/RS.dcm", "rtstruct/STS_002/mask.nii.gz", "GTV_Mass_MR_T1=1", [17_090]),
    ],
)
def test_real_files_equal_their_masks(data, file, mask, labels, n_voxels):
    for sides in ((file, mask), (mask, file)):
        results = acdc_score.score(*(data / "dicom" / side for side in sides), labels=labels)
        assert set(results.cases.dice) == {1}
        (patient,) = results.manifest["reference"].values()
        assert patient["cases"]["single"]["structure_voxels"] == n_voxels


def test_real_segs_without_a_mask(data):
    folder, labels = data / "dicom/highdicom", "first segment=1"
    for kind in ("binary_fractional", "true_fractional"):
        results = acdc_score.score(
            folder / f"seg_image_ct_{kind}.dcm", folder / "seg_image_ct_binary.dcm", labels=labels
        )
        assert results.cases.dice[0] == 1
        assert results.cases.volume_ml[0] == pytest.approx(638 * 0.488281**2 * 1.25 / 1000)
    with pytest.raises(acdc_score.UnusableReferenceError, match="unevenly spaced"):
        acdc_score.score(*[folder / "seg_image_ct_binary_overlap.dcm"] * 2, labels=labels)


def test_real_sunnybrook_gives_the_polygons_sums(data):
    folder = data / "dicom/sunnybrook"
    results = acdc_score.score(folder / "contourfiles", folder, dataset="sunnybrook")
    found = results.patients.pivot_table("reference", "patient", "measure")[["lv_edv", "lv_esv", "myo_mass"]]
    np.testing.assert_allclose(found, [[191.32, 141.27, 116.75], [216.37, 160.59, 78.03]], rtol=0.01)
    # The second patient's epicardium is a copy of the first's.
    assert set(results.findings.query("code == 'crossing-contours'").patient) == {"SCD0000501"}
    pd.testing.assert_series_equal(results.patients.value, results.patients.reference, check_names=False)


def test_segments_that_overlap_a_little_keep_their_voxels():
    nifti("truth/p1_ED.nii.gz", TRUTH)
    layers = np.stack([TRUTH == 1, TRUTH == 2, TRUTH == 3], -1)
    layers[11, 6:12, 1:5, 1] = True  # a fifth of the LV
    assert list(scored(seg(layers, images())).cases.volume_ml) == pytest.approx(
        np.array([120, 120, 456 + 24]) * VOXEL_ML
    )
