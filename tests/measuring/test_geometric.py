import math

import numpy as np
import pytest
from helpers import LABELS, LV, box, codes, lopsided, lv_of, save, score_one, stray, table
from hypothesis import given, settings
from hypothesis import strategies as st
from medpy.metric import binary
from scipy import ndimage

DISTANCES = ["hd_mm", "hd95_mm", "assd_mm", "hd95_max_mm", "masd_mm"]
SHARES = ["dice", "jaccard", "sensitivity", "precision", "nsd"]
FURTHER = "hd95_max_mm,masd_mm,hd95_voxels,asd_voxels"
BLANK = np.zeros_like(box())


def test_stray_patch_by_hand():
    # The box has 236 surface voxels. The patch adds 16, each three slices away.
    row = lv_of(score_one(stray(), box(), also=FURTHER))
    expected = {
        "dice": 600 / 616,
        "jaccard": 300 / 316,
        "sensitivity": 1,
        "precision": 300 / 316,
        "specificity": (7892 - 16) / 7892,
        "hd_mm": 30,
        "hd95_mm": 0,
        "hd95_max_mm": 30,
        "assd_mm": 480 / 488,
        "masd_mm": 240 / 252,
        "nsd": 472 / 488,
        "hd95_voxels": 0,
        "asd_voxels": 48 / 252,
        "volume_ml": 316 * 0.0225,
        "reference_volume_ml": 300 * 0.0225,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("axis", "distance_mm"), [(0, 1.25), (1, 2), (2, 7)])
def test_each_axis_has_its_own_spacing(axis, distance_mm):
    assert lv_of(score_one(np.roll(box(), 1, axis), box(), (1.25, 2, 7))).hd_mm == distance_mm


def test_a_distance_at_the_tolerance_is_within_it():
    assert lv_of(score_one(stray(), box(), nsd_tolerance=30)).nsd == 1
    assert lv_of(score_one(stray(), box(), nsd_tolerance=29.9)).nsd == 472 / 488


@pytest.mark.parametrize(
    ("prediction", "truth", "status"), [(BLANK, box(), "empty"), (box(), BLANK, "spurious")]
)
def test_one_empty_mask_scores_the_worst(prediction, truth, status):
    results = score_one(prediction, truth, also=FURTHER + ",hd_mesh_mm", ignore="blank-reference")
    row = lv_of(results)
    assert row.status == status
    assert list(row[SHARES]) == [0] * 5
    assert list(row[[*DISTANCES, "hd_mesh_mm"]]) == pytest.approx([math.hypot(48, 48, 80)] * 6)
    assert row.hd95_voxels == pytest.approx(math.hypot(32, 32, 8))
    assert results.leaderboard.n_failed[0] == (status == "empty")  # a reference that has no LV labels none
    assert ("empty-structure" in codes(results)) == (status == "empty")


def test_two_empty_masks_have_no_values():
    results = score_one(BLANK, BLANK, also=FURTHER, ignore="blank-reference")
    row = lv_of(results)
    assert row.status == "absent"
    assert row[[*SHARES, *DISTANCES]].isna().all()
    assert row.volume_ml == 0
    assert results.leaderboard.n_failed[0] == 0


def test_a_cavity_has_a_surface():
    solid = np.zeros((15, 15, 15), np.uint8)
    solid[2:13, 2:13, 2:13] = LV
    hollow = solid.copy()
    hollow[7, 7, 7] = 0
    # The cavity's upper neighbour is 5 pixels from the nearest side, and 4 slices from the top.
    assert lv_of(score_one(hollow, solid)).hd_mm == 7.5


def blobs(random, shape):
    fields = ndimage.gaussian_filter(random.normal(size=(4, *shape)), (0, 2, 2, 1))
    return fields.argmax(axis=0).astype(np.uint8)


def assert_equals_medpy(prediction, truth, spacing):
    rows = score_one(prediction, truth, spacing, also=FURTHER).cases.query("status == 'ok'")
    assert len(rows) == len((set(prediction.flat) & set(truth.flat)) - {0})
    for row in rows.itertuples():
        masks = prediction == LABELS[row.structure], truth == LABELS[row.structure]
        expected = {
            "dice": binary.dc(*masks),
            "specificity": binary.specificity(*masks),
            "hd_mm": binary.hd(*masks, spacing),
            "hd95_mm": binary.hd95(*masks, spacing),
            "assd_mm": binary.assd(*masks, spacing),
            "masd_mm": (binary.asd(*masks, spacing) + binary.asd(*masks[::-1], spacing)) / 2,
            "hd95_voxels": binary.hd95(*masks),
            "asd_voxels": binary.asd(*masks),
        }
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected, abs=1e-9)


SPACINGS = [(1.25, 1.75, 10.0), (1.5, 1.5, 5.0), (3.0, 0.5, 1.0), (1.0, 1.0, 1.0)]


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from(SPACINGS), st.sampled_from(["edge", "strays", "shifted"]))
def test_random_masks_equal_medpy(seed, spacing, kind):
    random = np.random.default_rng(seed)
    shape = random.integers((6, 6, 2), (24, 24, 7))
    prediction, truth = blobs(random, shape), blobs(random, shape)
    if kind != "edge":
        prediction, truth = (np.pad(each, ((0, 60), (45, 0), (2, 2))) for each in (prediction, truth))
    if kind == "strays":
        prediction.flat[random.integers(0, prediction.size, 12)] = random.integers(1, 4, 12)
    if kind == "shifted":
        prediction = np.roll(truth, random.integers(-20, 20, 3), (0, 1, 2))
    assert_equals_medpy(prediction, truth, spacing)


@pytest.mark.parametrize("spacing", SPACINGS)
def test_noise_over_the_whole_grid_equals_medpy(spacing):
    random = np.random.default_rng(0)
    truth = np.pad(blobs(random, (20, 20, 4)), ((30, 40), (50, 10), (3, 1)))
    assert_equals_medpy(random.integers(0, 4, truth.shape, np.uint8), truth, spacing)


@pytest.mark.parametrize("axis", [None, 0, 1, 2])
def test_one_slice_has_contours_and_no_volume(cli, axis):
    random = np.random.default_rng(3)
    images = [blobs(random, (40, 30, 1))[:, :, 0] for _ in range(2)]
    spacing = (1.25, 1.75, 0) if axis is None else tuple(np.insert([1.25, 1.75], axis, 8))
    for phase in ("ED", "ES"):
        for folder, image in zip(("run", "truth"), images, strict=True):
            save(
                f"{folder}/p_{phase}.nii.gz", image if axis is None else np.expand_dims(image, axis), spacing
            )
    ended = cli("run", "truth", "--also", FURTHER, "--report")
    assert ended.status == 0
    assert "one slice" in ended.said
    assert "EF" not in ended.out
    cases = table("cases")
    assert not cases.empty
    for row in cases.itertuples():
        masks = [image == LABELS[row.structure] for image in images]
        assert row.hd_mm == pytest.approx(binary.hd(*masks, (1.25, 1.75)))
        assert row.hd95_mm == pytest.approx(binary.hd95(*masks, (1.25, 1.75)))
        assert row.assd_mm == pytest.approx(binary.assd(*masks, (1.25, 1.75)))
        assert row.asd_voxels == pytest.approx(binary.asd(*masks))
        assert np.isnan([row.volume_ml, row.reference_volume_ml]).all()
    assert table("patients").empty
    assert table("clinical").empty
    pooled = table("levels").query("structure == 'LV' and level == 'pooled'").dice
    assert list(pooled) == pytest.approx([binary.dc(*(image == LV for image in images))])
    assert cli("compare", "acdc-results", "-o", "again").status == 0
    assert table("levels", "again").equals(table("levels"))


def test_a_lost_slice_scores_its_own_diagonal_and_the_thickness_is_not_in_the_digest():
    flat = lopsided()[:, :, 1]
    results = score_one(flat * 0, flat[:, :, None], (2, 3, 500))
    assert lv_of(results).hd_mm == math.hypot(60, 78)
    assert results.leaderboard.signature[0] == score_one(flat, flat, (2, 3, 1)).leaderboard.signature[0]


def test_the_transform_for_much_noise_equals_medpy(monkeypatch):
    monkeypatch.setattr("acdc_score.geometry.distances._LOOKUPS_PER_VOXEL", -1)
    random = np.random.default_rng(0)
    truth = np.pad(blobs(random, (20, 20, 4)), ((10, 20), (30, 10), (3, 1)))
    assert_equals_medpy(random.integers(0, 4, truth.shape, np.uint8), truth, (1.25, 1.75, 3.0))
