from pathlib import Path

import numpy as np
import pytest
from helpers import BROKEN, FIXTURES, LABELS, LV, POOR, REFERENCE, load, save, score_one
from medpy.metric import binary

from acdc_score import score


def stack(*sizes):
    """Each slice has so many LV voxels, and a smaller count lies within a larger."""
    return (np.arange(100).reshape(10, 10, 1) < sizes).astype(np.uint8) * np.uint8(LV)


@pytest.mark.parametrize("step", [1, -1])
def test_position_runs_from_base_to_apex_however_it_is_stored(step):
    prediction, truth = (
        stack(5, 9, 9, 9, 9, 9, 5)[:, :, ::step],
        stack(0, 50, 60, 30, 20, 10, 0)[:, :, ::step],
    )
    slices = score_one(prediction, truth, analyze=True).tables["slices"]
    assert list(slices.slice) == list(range(7))
    assert list(slices.position)[::step] == [0, 0, 0.25, 0.5, 0.75, 1, 1]


def test_four_levels_by_hand():
    cases = {
        "a_ED": (stack(30, 0), stack(30, 10)),  # slices 1 and 0; case 60/70
        "a_ES": (stack(5, 0), stack(15, 0)),  # 10/20
        "b_ED": (stack(80, 80), stack(80, 80)),
    }
    for case, (prediction, truth) in cases.items():
        save(f"run/{case}.nii.gz", prediction)
        save(f"truth/{case}.nii.gz", truth)
    levels = (
        score("run", "truth", analyze=True).tables["levels"].query("structure == 'LV'").set_index("level")
    )
    expected = {
        "slice": 3.5 / 5,
        "case": (6 / 7 + 0.5 + 1) / 3,
        "patient": (70 / 90 + 1) / 2,
        "pooled": 390 / 410,
    }
    assert levels.dice.to_dict() == pytest.approx(expected)
    assert list(levels.n[:3]) == [5, 3, 2]


def test_slice_dice_equals_medpy():
    slices = (
        score(POOR, REFERENCE, analyze=True)
        .tables["slices"]
        .query("patient == 'patient903' and phase == 'ED'")
    )
    volumes = load(POOR / "patient903_ED.nii.gz"), load(REFERENCE / "patient903/patient903_frame01_gt.nii.gz")
    expected = {
        (structure, index): binary.dc(*masks)
        for structure, label in LABELS.items()
        for index in range(volumes[0].shape[2])
        if np.any(masks := [volume[:, :, index] == label for volume in volumes])
    }
    assert slices.set_index(["structure", "slice"]).dice.to_dict() == pytest.approx(expected)


def test_the_interior_leaves_out_the_outer_slices_and_all_beyond():
    tables = score_one(stack(9, 0, 40, 10, 0, 9), stack(0, 50, 40, 30, 20, 0), analyze=True).tables
    interior = tables["breakdown"].query("level == 'interior' and structure == 'LV' and metric == 'dice'")
    assert set(interior["mean"]) == {100 / 120}


def test_breakdown_by_group_and_metadata_counts_failures():
    results = score(BROKEN, REFERENCE, metadata=FIXTURES / "metadata.csv", by="Vendor")
    means = (
        results.tables["breakdown"]
        .query("structure == phase == 'all' and metric == 'dice'")
        .set_index("level")
    )
    assert set(means.by) == {"group", "vendor", "slices"}
    for level, numbers in {"NOR": "16", "A": "13579"}.items():
        rows = results.cases[results.cases.patient.str[-1].isin(list(numbers))]
        expected = [len(rows), (rows.status != "ok").sum(), rows.dice.mean()]
        assert list(means.loc[level, ["n", "n_failed", "mean"]]) == pytest.approx(expected)
    lost = results.tables["slices"].query("patient == 'patient901' and phase == 'ES'")
    assert set(lost.dice) == {0}


@pytest.mark.parametrize(
    ("change", "status", "named"),
    [
        (lambda lines: lines[:-1], 2, "lacks patient910"),
        (lambda lines: [*lines, lines[2]], 2, "repeats patient902"),
        (lambda lines: [*lines, "patient555,A,3"], 0, "patient555"),
    ],
)
def test_metadata_that_does_not_fit_names_the_patients(cli, change, status, named):
    Path("meta.csv").write_text("\n".join(change((FIXTURES / "metadata.csv").read_text().splitlines())))
    ended = cli(POOR, REFERENCE, "--metadata", "meta.csv", "--by", "tesla")
    assert ended.status == status
    assert named in ended.said


def test_the_console_gives_both_summaries(cli):
    said = cli(POOR, REFERENCE, "--analyze").said
    assert "Slices under Dice 0.70" in said
    assert "Patients with an anatomical fault" in said
