"""A study is checked as a whole, and a doubt has the scope of its cause."""

import math

import nibabel as nib
import numpy as np
import pytest
from conformance.cohort import COHORTS, SPACING_MM, SUBJECTS, measures_of
from conformance.forms import AFFINE
from helpers import LV, MYO, RV, assert_as_medpy, codes, message, moved, save, table

from acdc_score import Scorer, UnusableReferenceError, measure, score

TRUE = measures_of(COHORTS["reference"])
CT_MM = (1.6, 1.6, 2.0)


def write(folder, change=lambda labels, _case: labels, spacing=lambda _case: SPACING_MM):
    for case, heart in COHORTS["reference"].items():
        affine = AFFINE @ np.diag([*np.divide(spacing(case), SPACING_MM), 1])
        save(f"{folder}/{'_'.join(case)}.nii.gz", change(heart.labels(), case), spacing(case), affine)


def with_measures(results, column="reference"):
    return set(results.patients.dropna(subset=column).patient)


@pytest.mark.parametrize("at_es", [(1, 1, 1), (1.5, 1.25, 4)])
def test_phases_with_different_voxel_sizes(at_es):
    write("cohort")
    save(
        "cohort/patient002_ES.nii.gz",
        COHORTS["reference"]["patient002", "ES"].labels(),
        at_es,
        np.diag([*at_es, 1]),
    )
    results = measure("cohort")
    assert codes(results) == {"suspect-spacing"}
    assert with_measures(results, "value") == {"patient001", "patient003"}
    with pytest.raises(
        UnusableReferenceError, match="patient002: ED and ES have one shape, but different voxel"
    ):
        score("cohort", "cohort")


def test_binary_masks_are_no_right_ventricles():
    write("run", lambda labels, _: (labels == LV).astype(np.uint8))
    results = measure("run")
    assert codes(results) == {"binary-reference"}
    assert results.patients.empty
    assert measure("run", labels="lv=1").flat()["lv_edv_mean"] == pytest.approx(TRUE["patient002", "lv_edv"])


def test_maps_enlarged_under_their_old_header():
    write("run", lambda labels, _: labels.repeat(3, axis=0).repeat(3, axis=1))
    results = measure("run")
    assert "with an LV of 1,089 ml" in message(results, "suspect-spacing")
    assert results.patients.empty


def test_a_mouse_is_measured_with_a_note():
    write("run", spacing=lambda _: np.divide(SPACING_MM, 10))
    results = measure("run")
    assert results.ok
    assert "a mouse's" in " ".join(results.notes)
    assert results.flat()["lv_edv_mean"] == pytest.approx(TRUE["patient002", "lv_edv"] / 1000)


def test_an_lv_that_grows_is_a_doubt_alone_and_an_error_of_the_model_beside_a_reference():
    grown = COHORTS["reference"]["patient002", "ED"]._replace(lv_width=36).labels()
    write("truth")
    write("run", lambda labels, case: grown if case == ("patient002", "ES") else moved(labels))
    alone = measure("run")
    assert codes(alone) == {"phases-look-swapped"}
    assert with_measures(alone, "value") == {"patient001", "patient003"}
    measure("truth").tables["measures"].drop(columns=["run", "group"]).to_csv("truth.csv", index=False)
    for reference in ("truth", "truth.csv"):
        rows = score("run", reference).patients.set_index(["patient", "measure"])
        assert rows.value["patient002", "lv_ef"] == pytest.approx(100 * (1 - 36 / 34))


def single_ventricle(labels):
    changed = np.uint8([0, 0, MYO, RV])[labels]
    changed[2:8, 20:26, 2:5] = LV
    return changed


@pytest.mark.parametrize("unusual", [SUBJECTS[0], SUBJECTS[2]])
def test_a_single_ventricle_stops_no_cohort(unusual):
    def drawn(labels, case):
        return single_ventricle(labels) if case[0] == unusual else labels

    write("truth", drawn)
    write("run", lambda labels, case: moved(drawn(labels, case)))
    scorer = Scorer(spacing=SPACING_MM)
    for case, heart in COHORTS["reference"].items():
        scorer.add(
            moved(drawn(heart.labels(), case)), drawn(heart.labels(), case), patient=case[0], phase=case[1]
        )
    true = drawn(COHORTS["reference"][unusual, "ED"].labels(), (unusual, "ED"))
    for results in (score("run", "truth"), scorer.results()):
        assert codes(results) == {"unusual-heart"}
        assert with_measures(results) == set(SUBJECTS) - {unusual}
        assert_as_medpy(
            results,
            moved(true),
            true,
            {"LV": LV, "RV": RV, "MYO": MYO},
            SPACING_MM,
            patient=unusual,
            phase="ED",
        )
    assert with_measures(score("run", "truth", ignore="unusual-heart")) == set(SUBJECTS)


def ct_heart(n_slices=50):
    x, y, z = np.meshgrid(
        *(np.arange(n) * mm for n, mm in zip((100, 70, n_slices), CT_MM, strict=True)), indexing="ij"
    )

    def ball(centre, *radii):
        return ((x - centre) / radii[0]) ** 2 + ((y - 56) / radii[1]) ** 2 + ((z - 50) / radii[1]) ** 2 < 1

    return np.select([ball(95, 38, 25), ball(95, 48, 35), ball(50, 36, 33)], [LV, MYO, RV]).astype(np.uint8)


@pytest.mark.parametrize("n_slices", [19, 30])
def test_a_ct_that_ends_inside_the_heart(cli, n_slices):
    for name, labels in (("a", ct_heart()), ("b", ct_heart()), ("c", ct_heart(n_slices))):
        save(f"truth/{name}.nii.gz", labels, CT_MM)
        save(f"run/{name}.nii.gz", moved(labels), CT_MM)
    results = score("run", "truth")
    assert codes(results) == {"partial-heart"}
    assert with_measures(results) == with_measures(measure("run"), "value") == {"a", "b"}
    assert results.patients.query("measure == 'lv_volume'").reference.tolist() == pytest.approx(
        [4 / 3 * math.pi * 38 * 25**2 / 1000] * 2, rel=0.02
    )
    assert_as_medpy(
        results,
        moved(ct_heart(n_slices)),
        ct_heart(n_slices),
        {"LV": LV, "RV": RV, "MYO": MYO},
        CT_MM,
        patient="c",
    )
    cli("agreement", "truth", "run", "-o", "agreed")
    assert set(table("patients", "agreed").patient) == {"a", "b"}


def test_a_short_axis_stack_may_end_in_the_heart():
    write("run", lambda labels, _: labels[:, :, 1:8])
    results = measure("run")
    assert not codes(results)
    assert results.flat()["lv_edv_mean"] == pytest.approx(TRUE["patient002", "lv_edv"])


def test_a_crop_through_the_rv_costs_only_its_measures():
    write("run", lambda labels, _: labels[22:])
    results = measure("run")
    assert codes(results) == {"partial-heart"}
    assert {name.partition("_")[0] for name in results.patients.measure} == {"lv", "myo"}


def test_scribbles_give_overlaps_and_no_volume(cli):
    def scribbled(labels, _):
        labels[:, 1::2] = 4
        return labels

    write("truth", scribbled)
    write("run", lambda labels, _: moved(labels))
    assert cli("run", "truth", "--labels", "rv=1,myo=2,lv=3,ignore=4", "-o", "saved").status == 0
    assert table("cases", "saved").dice.between(0.4, 0.99).all()
    cli("compare", "saved", "-o", "compared")
    assert table("patients", "saved").empty
    assert table("patients", "compared").empty


def test_unknown_voxels_away_from_the_heart_cost_nothing():
    def with_a_blot(labels, _):
        labels[80:, 55:] = 4
        return labels

    write("truth", with_a_blot)
    write("run", lambda labels, _: moved(labels))
    results = score("run", "truth", labels="rv=1,myo=2,lv=3,ignore=4")
    assert not codes(results)
    assert len(results.patients) == len(TRUE)


def slice_with_a_bulge(side):
    x, y = np.mgrid[:48, :48] - 23.5
    return ((np.hypot(x, y) < 7) | (np.hypot(x - side * 9, y) < 7)).astype(np.uint8)[..., None]


def test_one_slice_that_fits_somewhat_better_flipped_is_scored_as_it_is():
    """Flipped, the poor slice would score 0.8. The truly flipped one would be nearly perfect."""
    true = slice_with_a_bulge(1)
    drawn = {
        "good": np.roll(true, 1, 1),
        "fine": np.roll(true, -1, 1),
        "poor": true[::-1] * (np.arange(48) > 20)[:, None],
    }
    for name, labels in (drawn | {"flipped": true[::-1]}).items():
        save(f"truth/{name}.nii.gz", true)
        save(f"run/{name}.nii.gz", labels.astype(np.uint8))
    results = score("run", "truth", labels="lv=1")
    assert results.findings.set_index("patient").code.to_dict() == {"flipped": "looks-flipped"}


def thick_walled(spacing_mm):
    x, y, z = np.meshgrid(
        *(np.arange(0, size, mm) for size, mm in zip((130, 100, 100), spacing_mm, strict=True)), indexing="ij"
    )
    distance, is_inside = np.hypot(x - 80, y - 50), (z > 5) & (z < 90)
    wall_mm = np.where((y > 50) & (abs(x - 80) < 14), 14, 8)
    masks = [distance < 22, distance < 22 + wall_mm, np.hypot(x - 40, y - 50) < 24]
    return (np.select(masks, [LV, MYO, RV]) * is_inside).astype(np.uint8)


@pytest.mark.parametrize(
    ("spacing", "orientation"),
    [
        ((1.5, 1.5, 2), [[1, 1], [2, 1], [0, 1]]),
        ((1.5, 1.5, 1.5), [[2, 1], [0, 1], [1, 1]]),
        ((1.5, 1.5, 10), [[0, -1], [1, 1], [2, 1]]),
        ((1.5, 1.5, 10), [[1, 1], [0, 1], [2, -1]]),
    ],
)
def test_walls_and_segments_do_not_depend_on_how_the_axes_are_stored(spacing, orientation):
    image = nib.Nifti1Image(thick_walled(spacing), np.diag([-spacing[0], -spacing[1], spacing[2], 1]))
    nib.save(image, save("as-is/patient001_ED.nii.gz", thick_walled(spacing)))
    nib.save(
        image.as_reoriented(np.array(orientation)), save("turned/patient001_ED.nii.gz", thick_walled(spacing))
    )
    as_is, turned = (measure(folder, measures="wall", phase="ED") for folder in ("as-is", "turned"))
    assert turned.flat()["wall_max_mean"] == pytest.approx(14, abs=1.2)
    middle = [
        each.tables["segments"].query("6 < segment < 13").iloc[:, 4].to_numpy() for each in (as_is, turned)
    ]
    assert np.ptp(middle[0]) > 2
    assert middle[1] == pytest.approx(middle[0], abs=0.3)


def test_a_heart_that_lies_askew_has_no_wall_thickness():
    save("run/a_ED.nii.gz", ct_heart(), (1.6, 1.6, 3))
    results = measure("run", measures="wall", phase="ED")
    assert "wall_mean" not in set(results.patients.measure)
    assert "--measures wall gives no measure" in " ".join(results.notes)
