from pathlib import Path

import numpy as np
import pytest
from helpers import GOOD, LV, POOR, REFERENCE, ROOT, SPACING, heart, load, save, score_one, table
from medpy.metric import binary
from scipy import ndimage

from acdc_score import score

VOXEL_ML = 0.0225


def largest(mask):
    pieces = ndimage.label(mask, np.ones((3, 3, 3)))[0]
    return mask & (pieces == 1 + np.bincount(pieces.ravel(), minlength=2)[1:].argmax())


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("what", ["heart", "structure"])
def test_the_largest_piece_is_scipys(cli, seed, what):
    random = np.random.default_rng(seed)
    labels = (random.integers(1, 4, (13, 11, 6)) * (random.random((13, 11, 6)) < 0.02 + seed / 50)).astype(
        np.uint8
    )
    save("run/patient001_ED.nii.gz", labels)
    save("truth/patient001_ED.nii.gz", labels)
    assert cli("pack", "run", "truth", "--keep-largest", what, "-o", "packed").status == 0
    kept = (
        largest(labels > 0)
        if what == "heart"
        else np.any([largest(labels == value) for value in (1, 2, 3)], axis=0)
    )
    assert (load("packed/patient001_ED.nii.gz") == labels * kept).all()


def test_causes_worked_out_by_hand():
    """The LV lies in slices 1 to 7 and narrows, so 1 and 2 are the base and 6 and 7 the apex."""
    truth = np.zeros((40, 20, 10), np.uint8)
    for at in range(1, 8):
        truth[2 : 14 - at, 2:12, at] = LV
    prediction = truth.copy()
    prediction[:, :, 1] = 0  # 110 voxels
    prediction[2:4, 2:12, 3] = 0  # 20, at exactly one third
    prediction[2:4, 2:5, 8] = LV  # 6, beyond the apex
    cleaned = prediction == LV
    prediction[37:39, 17, 5] = LV  # 2 strays, at exactly two thirds
    results = score_one(prediction, truth, analyze=True)
    row = results.tables["causes"].iloc[0]
    assert list(row["stray_ml":]) == pytest.approx(
        [2 * VOXEL_ML, binary.hd(cleaned, truth, SPACING), 110 * VOXEL_ML, 18 * VOXEL_ML, -6 * VOXEL_ML, 1, 1]
    )
    slices = results.tables["slices"].set_index("slice")
    assert list(slices.loc[3, "volume_ml":]) == pytest.approx([70 * VOXEL_ML, 90 * VOXEL_ML])


def test_errors_add_up_and_survive_compare(cli):
    shown = cli(POOR, ROOT / "fixtures/broken", REFERENCE, "--analyze", "-o", "first")
    cases, causes = table("cases", "first"), table("causes", "first")
    assert list(causes.filter(like="error_").sum(axis=1)) == pytest.approx(
        list(cases.reference_volume_ml - cases.volume_ml)
    )
    assert list(causes.hd_without_strays_mm[cases.status == "missing"]) == list(
        cases.hd_mm[cases.status == "missing"]
    )
    assert "the file is missing" in shown.said
    cleaned = score(POOR, REFERENCE, keep_largest="heart").cases
    assert list(causes.query("run == 'poor'").hd_without_strays_mm) == pytest.approx(list(cleaned.hd_mm))
    assert cli("compare", "first", "--analyze").out == shown.out


def test_results_of_the_first_release_compare_without_causes(cli):
    cli("compare", ROOT / "tests/saved/format-1")
    assert table("slices").volume_ml.isna().all()
    assert not Path("acdc-results/causes.csv").exists()


def hints(cli, *arguments):
    ended = cli(*arguments, "--strict")
    assert ended.status == 0
    return ended.out.rpartition("prediction.\n")[2].strip().splitlines()


def test_a_plain_run_names_what_costs_it_most(cli):
    assert hints(cli, GOOD, REFERENCE) == []
    for number in range(8):
        prediction = heart(shape=(90, 26, 7))
        prediction[2, :, :], prediction[88, 0, 0] = 0, LV
        if number == 5:
            prediction[:, :, 4] = prediction[3] = 0
        save(f"run/p{number}_ED.nii.gz", prediction)
        save(f"truth/p{number}_ED.nii.gz", heart(shape=(90, 26, 7)))
    strays, volume, worst = lines = hints(cli, "run", "truth")
    assert max(map(len, lines)) <= 80
    assert "8 cases: stray voxels" in strays
    assert "RV is 19% too small" in volume
    assert worst.startswith("Worst Dice: p5 ")


def test_every_caption_says_that_a_piece_was_kept(cli):
    shown = cli(
        f"kept={POOR}", REFERENCE, "--keep-largest", "heart", "--format", "markdown", "-o", "kept"
    ).out
    assert shown.count("### ") == shown.count("largest piece of the heart kept") == 4
    cli(POOR, REFERENCE, "-o", "plain")
    assert "kept in kept)" in cli("compare", "kept", "plain").said


def test_the_real_network_without_its_strays(cli, data):
    assert (
        cli(
            "pack", data / "runs/unet-final", data / "acdc/testing", "--keep-largest", "heart", "-o", "out"
        ).status
        == 0
    )
    for path in (data / "runs/unet-final-cleaned").iterdir():
        assert (load(path) == load(Path("out", path.name))).all()
    assert "".join(cli(data / "runs/unet-final", data / "acdc/testing")[1:]).count("\n") <= 45
