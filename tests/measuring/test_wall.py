import numpy as np
import pytest
from helpers import GOOD, LV, MYO, REFERENCE, codes, save, table
from shapes import PIXEL_MM, polar, ring, stack, values_of

import acdc_score
from acdc_score import Scorer, UsageError


def measured(ed, es=None, name="patient001", spacing=(PIXEL_MM, PIXEL_MM, 10), affine=None, **options):
    where = {} if affine is None else {"affine": affine}
    for phase, labels in (("ED", ed), ("ES", es)):
        for folder in ("run", "truth") if labels is not None else ():
            save(f"{folder}/{name}_{phase}.nii.gz", labels, spacing, **where)
    return acdc_score.score("run", "truth", measures="wall", **options)


@pytest.mark.parametrize("thickness_mm", [3, 4.4, 7, 10, 15.2, 20])
@pytest.mark.parametrize("radius_mm", [15, 28])
def test_rings_have_their_thickness(thickness_mm, radius_mm):
    values = values_of(measured(stack(thickness_mm, radius_mm)))
    assert values["wall_mean"] == pytest.approx(thickness_mm, abs=0.15)
    assert values["wall_max"] == pytest.approx(thickness_mm, abs=1)


def test_oblong_pixels_and_slices_along_the_first_axis():
    labels = stack(9, pixel_mm=(1.2, 1.8))
    turned = measured(labels.transpose(2, 0, 1).copy(), spacing=(10, 1.2, 1.8))
    assert values_of(turned)["wall_mean"] == pytest.approx(9, abs=0.15)


def test_thickening():
    assert values_of(measured(stack(8, 25), stack(12, 16)))["wall_thickening"] == pytest.approx(50, abs=2)


def test_an_open_ring_holes_and_strays_change_nothing():
    labels, (_, angle) = stack(8), polar()
    labels[((angle < 70)[..., None]) & (labels == MYO)] = 0
    labels[46:50, 46:50] = MYO  # a papillary muscle
    labels[2:8, 2:8, 1], labels[2:8, 80:88, 2] = MYO, LV
    values = values_of(measured(labels))
    assert values["wall_mean"] == pytest.approx(8, abs=0.15)
    assert values["wall_max"] == pytest.approx(8, abs=1)


def thick_at(middle):
    return lambda turn: 7 + 6 * (np.abs((turn - middle + 180) % 360 - 180) < 28)


def thickest_segments(results):
    rows = results.tables["segments"]
    assert list(rows.segment) == list(range(1, 17))
    return [int(rows.segment[rows.value[part].idxmax()]) for part in (np.s_[:6], np.s_[6:12], np.s_[12:])]


@pytest.mark.parametrize(
    ("turn", "segments"),
    [(30, [2, 8, 14]), (90, [1, 7, 13]), (150, [6, 12, 16]), (270, [4, 10, 15]), (330, [3, 9, 14])],
)
@pytest.mark.parametrize("septum", [180, 65])
def test_acdc_s_anterior_wall_is_the_septum_turned_towards_the_second_axis(turn, segments, septum):
    assert thickest_segments(measured(stack(thick_at(turn), septum=septum))) == segments


@pytest.mark.parametrize(("upwards", "segments"), [(1, [4, 10, 15]), (-1, [1, 7, 13])])
def test_a_true_header_tells_which_wall_is_anterior(upwards, segments):
    """The thick wall lies towards the start of the second axis, and the anterior wall is the upper one."""
    affine = np.array([[1.5, 0, 0, 9], [0, 0.9, -8 * upwards, 4], [0, 1.2 * upwards, 6, 7], [0, 0, 0, 1]])
    assert thickest_segments(measured(stack(thick_at(90)), name="case1", affine=affine)) == segments


@pytest.mark.parametrize("order", [1, -1])
def test_the_base_is_the_wider_end(order):
    labels = np.stack([ring(10 - 2 * (at // 2), 26 - 2 * at) for at in range(6)][::order], -1)
    rows = measured(labels).tables["segments"]
    np.testing.assert_allclose(rows.value, [10] * 6 + [8] * 6 + [6] * 4, atol=0.35)


@pytest.mark.parametrize(("name", "septum"), [("case1", 180), ("patient001", None)])
def test_no_segments_where_nothing_tells_their_places(name, septum):
    results = measured(stack(8, septum=septum), name=name)
    assert "segments" not in results.tables
    assert "wall_mean" in values_of(results)
    assert any("no AHA segments" in note for note in results.notes)


def test_a_prediction_without_a_wall_gets_no_thickness_and_fails_the_gate():
    for number in (1, 2):
        save(f"truth/patient00{number}_ED.nii.gz", stack(8))
        save(f"run/patient00{number}_ED.nii.gz", stack(9 if number == 1 else 0))
    results = acdc_score.score("run", "truth", measures="wall", max="wall_mean.mae=5")
    rows = results.patients.query("measure == 'wall_mean'")
    assert list(rows.status) == ["ok", "failed"]
    assert list(rows.value.isna()) == [False, True]
    assert "requirement-failed" in codes(results)


def test_a_gate_names_the_group_that_it_needs(cli):
    assert "--measures wall" in cli(GOOD, REFERENCE, "--accept", "wall_max.bias=1").said
    cli(GOOD, REFERENCE)
    assert not table("patients").measure.str.startswith("wall").any()


def test_compare_keeps_the_measures_and_the_segments(cli):
    cli(GOOD, REFERENCE, "--measures", "wall", "-o", "first")
    assert "Thickest wall" in cli("compare", "first").out
    for name in ("patients", "segments", "clinical"):
        assert table(name).equals(table(name, "first"))


def test_in_the_training_loop():
    scorer = Scorer(measures="wall", spacing=(PIXEL_MM, PIXEL_MM, 10))
    scorer.add(stack(10), stack(8), patient=1, phase="ED")
    assert scorer.results().flat()["wall_mean_bias"] == pytest.approx(-2, abs=0.15)
    with pytest.raises(UsageError, match="whole series"):
        Scorer(measures="cine")


def test_acdc_s_thick_walls_are_those_with_hcm(data):
    rows = [
        acdc_score.score(data / "acdc" / part, data / "acdc" / part, measures="wall").patients
        for part in ("training", "testing")
    ]
    thickest = {
        group: np.concatenate(
            [own.reference[(own.measure == "wall_max") & (own.group == group)] for own in rows]
        )
        for group in ("HCM", "NOR")
    }
    assert len(thickest["HCM"]) == 30
    assert thickest["HCM"].min() >= 15
    assert thickest["NOR"].max() < 15
