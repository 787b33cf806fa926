"""Files that allow two readings."""

import itertools
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import (
    GOOD,
    LABELS,
    REFERENCE,
    SPACING,
    assert_as_medpy,
    codes,
    fixture_cases,
    heart,
    load,
    message,
    moved,
    same_scores,
    save,
    save_h5,
    save_segments,
    statuses,
)
from PIL import Image

from acdc_score import Scorer, UnusableReferenceError, score

SHAPE = (40, 40, 7)


def placed(origin_mm=(0, 0, 0), spacing=SPACING):
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = np.add(origin_mm, 20)
    return {"spacing": spacing, "affine": affine}


def lay_out(prediction, **header):
    save("truth/a_ED.nii.gz", heart(shape=SHAPE), **placed())
    save("run/a_ED.nii.gz", prediction, **header)


def test_a_shifted_grid_is_read_by_position(cli):
    drawn = moved(heart(shape=SHAPE))
    lay_out(np.roll(drawn, 6, axis=0), **placed((-6 * 1.5, 0, 0)))
    for options in ({}, {"resample": "world"}):
        assert_as_medpy(score("run", "truth", **options), drawn, heart(shape=SHAPE), LABELS)
    assert "by their position" in score("run", "truth").notes[0]
    assert cli("pack", "run", "truth", "-o", "packed").status == 0
    assert (load("packed/a_ED.nii.gz") == drawn).all()
    cli("index", "truth", "-o", "index.json")
    without_labels = cli("pack", "run", "index.json", "-o", "blind")
    assert without_labels.status == 1
    assert "unclear-position" in without_labels.said


def test_smaller_pixels_are_read_by_position():
    small = heart(shape=SHAPE)[:20, :20]
    lay_out(small.repeat(2, 0).repeat(2, 1), **placed((-0.375, -0.375, 0), (0.75, 0.75, 10)))
    assert list(score("run", "truth").cases.dice) == [1, 1, 1]


def test_voxels_in_place_under_a_wrong_header_are_read_by_index_unless_told_otherwise():
    drawn = moved(heart(shape=SHAPE))
    lay_out(drawn, **placed((9, 0, 0)))
    results = score("run", "truth")
    assert_as_medpy(results, drawn, heart(shape=SHAPE), LABELS)
    assert results.ok
    assert "by index" in results.notes[0]
    assert_as_medpy(
        score("run", "truth", resample="world"), np.roll(drawn, 6, axis=0), heart(shape=SHAPE), LABELS
    )


def test_two_readings_that_fit_alike_give_no_number():
    drawn = np.roll(heart(shape=SHAPE), -1, axis=1)
    lay_out(drawn, **placed((0, 3, 0)))
    results = score("run", "truth")
    assert "unclear-position" in codes(results)
    assert statuses(results) == {"invalid"}
    for options in ({"ignore": "unclear-position"}, {"resample": "center"}):
        assert_as_medpy(score("run", "truth", **options), drawn, heart(shape=SHAPE), LABELS)


@pytest.mark.parametrize("shape", [SHAPE, (24, 24, 24)])
@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_an_array_is_read_in_the_order_that_fits(shape, axes):
    truth = heart(shape=shape)
    save("truth/a_ED.nii.gz", truth, (1.5, 1.5, 4))
    Path("run").mkdir()
    np.save("run/a_ED.npy", moved(truth).transpose(axes))
    scorer = Scorer("truth")
    scorer.add(moved(truth).transpose(axes), patient="a", phase="ED")
    for results in (score("run", "truth"), scorer.results()):
        assert results.findings.empty
        assert_as_medpy(results, moved(truth), truth, LABELS, (1.5, 1.5, 4))


def test_resized_slices_whose_rows_are_x():
    Path("run").mkdir()
    for name, drawn, _, _ in fixture_cases():
        for at in range(drawn.shape[2]):
            Image.fromarray(drawn[:, :, at]).resize((256, 256), Image.NEAREST).save(
                f"run/{name}_slice_{at}.png"
            )
    results = score("run", REFERENCE, resample="extent")
    same_scores(results, score(GOOD, REFERENCE))
    assert "y, x, z" in results.notes[0]


@pytest.mark.parametrize("name", ["out/pred", "Prediction", "network_output"])
def test_the_references_own_array_is_never_the_prediction(name):
    save_h5("data/a.h5", image=heart() * 0.1, label=heart(), **{name: moved(heart())})
    assert_as_medpy(score("data", "data"), moved(heart()), heart(), LABELS, None)


def test_arrays_that_could_each_be_the_prediction_are_refused():
    save_h5("data/a.h5", label=heart(), first=moved(heart()), second=moved(heart()))
    save_h5("other/a.h5", seg=heart(), result=moved(heart()))
    for folder in ("data", "other"):
        assert statuses(score(folder, folder)) == {"invalid"}
    with h5py.File("data/a.h5", "a") as file:
        del file["first"], file["second"]
    assert "voxel for voxel" in message(score("data", "data"), "equals-reference")


SLICER = [
    ("right ventricle of heart", 3, 0),
    ("myocardium of left ventricle", 1, 0),
    ("left ventricle of heart", 2, 0),
]


@pytest.mark.parametrize("ending", [".seg.nrrd", ".nrrd"])
def test_slicers_own_names(ending):
    save("truth/a.nii.gz", heart(), affine=np.diag([-1.5, -1.5, 10, 1]))
    save_segments(f"run/a{ending}", [np.uint8([0, 3, 1, 2])[moved(heart())]], SLICER)
    assert_as_medpy(score("run", "truth"), moved(heart()), heart(), LABELS)


@pytest.mark.parametrize(("name", "status"), [("Segment_3", "invalid"), ("left atrium", "empty")])
def test_a_structure_that_an_unmatched_segment_may_be(name, status):
    save("truth/a.nii.gz", heart(), affine=np.diag([-1.5, -1.5, 10, 1]))
    save_segments("run/a.seg.nrrd", [heart()], [("RV", 1, 0), ("Myocardium", 2, 0), (name, 3, 0)])
    assert score("run", "truth").cases.status[0] == status
    assert score("run", "truth", ignore="unnamed-structure").cases.status[0] == "empty"
    if status == "invalid":
        with pytest.raises(UnusableReferenceError, match="Segment_3"):
            score("truth", "run")
