"""A reference that would give wrong numbers gives none."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    GOOD,
    LABELS,
    REFERENCE,
    SPACING,
    assert_as_medpy,
    fixture_cases,
    heart,
    load,
    moved,
    rewrite,
    rewrite_all,
    same_scores,
    save,
    score_one,
    table,
)

from acdc_score import Scorer, UnusableReferenceError, UsageError, score

_, DRAWN, TRUE, MM = next(fixture_cases())


def set_spacing(folder, spacing, pattern="*/*_gt.nii.gz"):
    for path in folder.glob(pattern):
        save(path, load(path), spacing)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 10)])
def test_a_lost_header_gives_overlaps_and_ef_alone(reference, spacing):
    set_spacing(reference, spacing)
    lost, whole = score(GOOD, reference), score(GOOD, REFERENCE, also="hd95_voxels")
    assert lost.ok
    assert lost.cases[["dice", "hd95_voxels"]].equals(whole.cases[["dice", "hd95_voxels"]])
    assert lost.cases.filter(regex="_mm|_ml|nsd").isna().all(axis=None)
    expected = whole.patients[whole.patients.unit == "%"]
    np.testing.assert_allclose(lost.patients[["value", "reference"]], expected[["value", "reference"]])
    stated = score(GOOD, reference, spacing=spacing)
    assert stated.cases.reference_volume_ml[0] == pytest.approx((TRUE == 3).sum() * spacing[2] / 1000)


def test_a_header_that_only_some_have_lost_names_them(cli, reference):
    set_spacing(reference, (1, 1, 10), "*90[24]/*_gt.nii.gz")
    for command in ([GOOD, reference], ["check", GOOD, reference], ["index", reference, "-o", "index.json"]):
        ended = cli(*command)
        assert ended.status == 2
        assert "for patient902, patient904, whose" in ended.said


def test_a_real_scan_of_one_mm_is_trusted():
    affine, truth = np.eye(4), heart().repeat(5, axis=2)
    affine[:3, 3] = -90, 12, 40
    save("truth/a.nii.gz", truth, (1, 1, 1), affine)
    save("run/a.nii.gz", moved(truth), (1, 1, 1), affine)
    assert_as_medpy(score("run", "truth"), moved(truth), truth, LABELS, (1, 1, 1))


def test_the_sform_gives_the_size_where_pixdim_is_one_and_may_not_contradict_it():
    save("truth/patient001_ED.nii.gz", heart(), (1, 1, 1), np.diag([*SPACING, 1]))
    assert_as_medpy(score_one(moved(heart()), None), moved(heart()), heart(), LABELS)
    save("truth/patient001_ED.nii.gz", heart(), (1.25, 1.25, 10), np.diag([*SPACING, 1]))
    with pytest.raises(UnusableReferenceError, match="two voxel sizes"):
        score_one(None, None)


MHA = "ObjectType = Image\nNDims = 3\nDimSize = 30 26 7\nElementType = MET_UCHAR\n{}ElementDataFile = LOCAL\n"
NRRD = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 30 26 7\nencoding: raw\n{}\n"


@pytest.mark.parametrize(
    ("ending", "lines", "spacing"),
    [
        ("mha", "", None),
        ("mha", "ElementSpacing = nan nan nan\n", None),
        ("mha", "ElementSpacing = 0.15 0.15 1\nDistanceUnits = cm\n", SPACING),
        ("nrrd", "", None),
        ("nrrd", "spacings: 1.5 1.5 nan\n", None),
        ("nrrd", "space dimension: 3\nspace directions: (nan,nan,nan) (nan,nan,nan) (nan,nan,nan)\n", None),
        ("nrrd", "spacings: 1.5 1.5 10\n", SPACING),
    ],
)
def test_no_voxel_size_is_made_up(ending, lines, spacing):
    Path(f"a.{ending}").write_bytes(
        (MHA if ending == "mha" else NRRD).format(lines).encode() + heart().tobytes("F")
    )
    np.save("a.npy", moved(heart()))
    assert_as_medpy(score("a.npy", f"a.{ending}"), moved(heart()), heart(), LABELS, spacing)


@pytest.mark.parametrize(
    ("spacing", "fix"),
    [
        ((1.5, 1.5, 1), "between the slices"),
        ((10, 1.5, 1.5), "the spacing is 1.5,1.5,10"),
        ((0.0015, 0.0015, 0.01), "in metres"),
        ((1500, 1500, 10000), "in micrometres"),
        ((1.5, 1.4, 1.6), "between the slices"),
        ((10, 8, 10), "probably"),
    ],
)
def test_a_size_that_no_heart_fits(cli, reference, spacing, fix):
    ended = cli(GOOD, reference, "--spacing", ",".join(map(str, spacing)))
    assert ended.status == 2
    assert "suspect-reference-spacing" in ended.said
    assert fix in ended.said
    with pytest.raises(UsageError, match=f"suspect-reference-spacing.*{fix}.*collate"):
        Scorer().add(DRAWN, TRUE, patient="a", spacing=spacing)
    set_spacing(reference, spacing, "*903/*_gt.nii.gz")
    with pytest.raises(UnusableReferenceError, match="for patient903:"):
        score(GOOD, reference)
    taken = score(GOOD, reference, ignore=["suspect-reference-spacing", "unclear-position"])
    assert "suspect-reference-spacing" in taken.manifest["runs"]["good"]["ignored"]


def test_sizes_in_x_y_z_order_for_arrays_in_z_y_x():
    with pytest.raises(UsageError, match="reverse order"):
        Scorer().add(DRAWN.T, TRUE.T, patient="a", spacing=MM)


@pytest.mark.parametrize(
    ("part", "spacing"),
    [
        (np.s_[:], (0.1, 0.1, 1)),
        (np.s_[:], (0.9, 0.9, 5)),
        (np.s_[:, :, 3:6], (1.8, 1.8, 5)),
        (np.s_[:, :, 3:7], MM),
    ],
    ids=["mouse", "child", "three slices", "four slices"],
)
def test_hearts_of_other_sizes_are_fine(part, spacing):
    assert_as_medpy(score_one(DRAWN[part], TRUE[part], spacing), DRAWN[part], TRUE[part], LABELS, spacing)


@pytest.mark.parametrize(
    ("values", "option"), [((0, 3, 2, 1), "lv=1,myo=2,rv=3"), ((0, 3, 1, 2), "myo=1,lv=2,rv=3")]
)
def test_other_label_values_on_both_sides(cli, good, reference, values, option):
    for folder in (good, reference):
        rewrite_all(folder, np.uint8(values).take)
    ended = cli(good, reference)
    assert ended.status == 2
    assert f"pass --labels {option}." in ended.said
    same_scores(score(good, reference, labels=option), score(GOOD, REFERENCE))
    with pytest.raises(UsageError, match=f'labels="{option}"'):
        Scorer().add(np.uint8(values)[DRAWN], np.uint8(values)[TRUE], patient="a")


def test_a_binary_reference_needs_labels(cli, good, reference):
    for folder in (good, reference):
        rewrite_all(folder, lambda labels: np.uint8(labels == 3))
    ended = cli(good, reference)
    assert ended.status == 2
    assert "--labels lv=1" in ended.said
    expected = list(score(GOOD, REFERENCE).cases.query("structure == 'LV'").dice)
    for options in ({"labels": "lv=1"}, {"dataset": "camus"}):
        assert list(score(good, reference, **options).cases.dice) == expected
    scorer = Scorer()
    scorer.add(np.uint8(DRAWN == 3), np.uint8(TRUE == 3), patient="a")
    with pytest.raises(UsageError, match='labels="lv=1"'):
        scorer.results()


def test_an_lv_that_is_larger_at_es(cli, reference):
    first, second = sorted(reference.glob("*904/*_gt.nii.gz"))
    data = first.read_bytes()
    shutil.copy(second, first)
    second.write_bytes(data)
    ended = cli(GOOD, reference)
    assert ended.status == 2
    assert "in patient904." in ended.said
    assert "--patients" in ended.said
    Path("others.txt").write_text("901\n902\n")
    assert cli(GOOD, reference, "--patients", "others.txt").status == 0


def test_a_blank_volume_where_a_heart_is_expected(cli, reference):
    rewrite(sorted(reference.glob("*905/*_gt.nii.gz"))[1], np.zeros_like)
    ended = cli(GOOD, reference)
    assert ended.status == 2
    assert "patient905:" in ended.said
    assert "--patients" in ended.said
    assert cli(GOOD, reference, "--ignore", "blank-reference").status == 0
    assert set(table("clinical").query("measure == 'lv_ef'").n) == {9}


@pytest.mark.parametrize("has_manual_labels", [True, False])
def test_uk_biobanks_manual_labels_are_the_reference(has_manual_labels):
    frames = np.stack([heart(3, lv=1, rv=3), heart(lv=1, rv=3)], axis=-1)
    save("ukbb/1001/seg_sa.nii.gz", moved(frames))
    if has_manual_labels:
        save("ukbb/1001/label_sa.nii.gz", frames)
    results = score("ukbb", "ukbb", dataset="ukbb")
    truth = frames if has_manual_labels else moved(frames)
    assert_as_medpy(results, moved(frames)[..., 0], truth[..., 0], {"LV": 1, "RV": 3, "MYO": 2}, phase="ED")
    assert any("seg_sa serves" in note for note in results.notes) != has_manual_labels


@pytest.mark.parametrize(
    ("channels", "fix"),
    [
        (np.moveaxis(np.eye(4)[DRAWN], -1, 0)[1:] * 0.9, "background need 4"),
        (np.stack([DRAWN] * 4), "batch"),
        (np.stack([DRAWN] * 2), "need 4"),
    ],
)
def test_channels_that_are_not_one_per_class(channels, fix):
    with pytest.raises(UsageError, match=fix):
        Scorer().add(channels, TRUE, patient="a", channel_axis=0)
