import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import codes, heart, load, moved, save, table
from shapes import half_ellipse, save_series, values_of

import acdc_score
from acdc_score import Scorer, UsageError

SIZES_MM = {"ED": (26, 22, 88), "ES": (17, 14, 71)}  # the two radii, and the length


def volume_ml(first, second, length):
    return 2 / 3 * math.pi * first * second * length / 1000


def lay_out(degrees=0, pixel_mm=(0.5, 0.5), views=("2CH", "4CH"), sizes_mm=SIZES_MM, patient="patient0001"):
    for phase, (*radii, length) in sizes_mm.items():
        for view, radius, turn in zip(views, radii, (degrees, -degrees), strict=False):
            for folder in ("run", "truth"):
                name = "_".join(filter(None, (patient, view, phase)))
                save(f"{folder}/{name}.nii.gz", half_ellipse(radius, length, turn, pixel_mm), (*pixel_mm, 1))


def score(**options):
    return acdc_score.score("run", "truth", labels="lv=1", **options)


@pytest.mark.parametrize("degrees", [0, 13, 45, 90, 200])
@pytest.mark.parametrize("pixel_mm", [(0.3, 0.15), (1.1, 1.1)])
@pytest.mark.parametrize("sizes_mm", [SIZES_MM, {"ED": (35, 32, 55), "ES": (12, 14, 50)}])
def test_half_ellipsoids_by_the_biplane_rule(degrees, pixel_mm, sizes_mm):
    lay_out(degrees, pixel_mm, sizes_mm=sizes_mm)
    edv, esv = (volume_ml(*sizes) for sizes in sizes_mm.values())
    values = values_of(score())
    assert values["lv_edv"] == pytest.approx(edv, rel=0.025)
    assert values["lv_esv"] == pytest.approx(esv, rel=0.025)
    assert values["lv_ef"] == pytest.approx(100 * (1 - esv / edv), abs=1)


@pytest.mark.parametrize(("views", "options"), [(("4CH",), []), (("",), ["--view", "4CH"])])
def test_one_view_is_called_single_plane(cli, views, options):
    lay_out(20, views=views)
    assert "single-plane" in cli("run", "truth", "--labels", "lv=1", *options).said
    assert table("patients").value[0] == pytest.approx(volume_ml(26, 26, 88), rel=0.025)


def test_a_slice_of_unknown_view_has_no_volume_and_a_stack_is_no_long_axis():
    lay_out(views=("",))
    assert score().patients.empty
    save("stack/patient001_ED.nii.gz", heart())
    with pytest.raises(UsageError, match="stack"):
        acdc_score.score("stack", "stack", view="4CH")


def test_a_lost_view_gives_no_volume_rather_than_that_of_one_plane():
    lay_out()
    lay_out(patient="patient0002")
    Path("run/patient0002_2CH_ES.nii.gz").unlink()
    rows = score().patients.query("patient == 'patient0002'").set_index("measure")
    assert rows.status["lv_edv"] == "ok"
    assert rows.status["lv_ef"] == "failed"
    assert np.isnan(rows.value["lv_ef"])


def test_a_stack_goes_before_the_planes():
    lay_out()
    for folder in ("run", "truth"):
        for phase, size in (("ED", 3), ("ES", 0)):
            save(f"{folder}/patient0001_SA_{phase}.nii.gz", heart(size, lv=1, myo=0, rv=0))
    rows = score().patients.query("measure == 'lv_edv'")
    assert list(rows["view"]) == ["SA"]
    assert list(rows.value) == [pytest.approx(8 * 6 * 4 * 0.0225)]


@pytest.fixture
def two_views():
    for number in range(1, 8):
        sizes_mm = {
            phase: (first + number, second, length) for phase, (first, second, length) in SIZES_MM.items()
        }
        lay_out(5 * number, (1.5, 1.5), sizes_mm=sizes_mm, patient=f"patient000{number}")
    for path in sorted(Path("run").iterdir())[::3]:
        save(path, load(path) & moved(load(path)), (1.5, 1.5, 1))


def test_each_view_has_the_figures_that_it_has_alone(two_views):
    both = score()
    for view in ("2CH", "4CH"):
        alone = score(view=view)
        part = both.geometric[both.geometric["view"] == view].drop(columns="view").reset_index(drop=True)
        pd.testing.assert_frame_equal(part, alone.geometric)
        assert both.flat()[f"{view.lower()}_dice"] == alone.flat()["dice"]
    assert set(both.cases.run) == {"run"}
    assert both.cases.patient.nunique() == 7
    assert set(both.patients["view"]) == set(both.clinical["view"]) == {"2CH+4CH"}


def test_views_are_compared_gated_and_reported(cli, two_views):
    common = "--labels", "lv=1", "--ignore", "equals-reference"
    ended = cli("run", "truth", *common, "-o", "first", "--max", "lv_ef.mae=50", "--report")
    assert ended.status == 0
    assert "view 2CH" in ended.out
    assert "biplane" in ended.said
    assert "biplane" in cli("compare", "first", "--view", "4CH").said
    cli("compare", "first")
    for name in ("cases", "patients", "clinical", "slices"):
        assert table(name).equals(table(name, "first"))
    assert cli("run", "truth", *common, "--baseline", "first", "--margin", "lv_ef.mae=1").status == 0
    assert (
        cli("a=run", "b=truth", "-r", "truth", *common, "--against", "b", "--min", "dice=0.9999").status == 1
    )
    assert set(table("pairs").query("metric == 'dice'")["view"]) == {"2CH", "4CH"}
    assert set(table("findings").query("severity == 'error'").run) == {"a"}


def test_views_in_the_training_loop():
    scorer = Scorer(labels="lv=1", spacing=(0.5, 0.5))
    for phase, (*radii, length) in SIZES_MM.items():
        for view, radius in zip(("2CH", "4CH"), radii, strict=True):
            labels = half_ellipse(radius, length)[..., 0]
            scorer.add(labels, labels, patient=f"anna_{view}", phase=phase)
    assert values_of(scorer.results())["lv_edv"] == pytest.approx(volume_ml(*SIZES_MM["ED"]), rel=0.025)


def chambers(width_mm, length_mm):
    """An LV, and under its base two elliptic atria. The RA is half as wide."""
    labels = half_ellipse(22, 60, pixel_mm=(0.6, 0.6), side_mm=220)
    x, y = np.meshgrid(*[np.arange(-110, 110, 0.6)] * 2, indexing="ij")
    for value, centre, radius in ((2, 0, width_mm / 2), (3, 60, width_mm / 4)):
        labels[((x + 32 + length_mm / 2) / (length_mm / 2)) ** 2 + ((y - centre) / radius) ** 2 <= 1] = value
    return labels


def test_atria_are_largest_and_smallest_over_the_cycle():
    """The first is wider than it is long, so its length is not its greatest extent."""
    sizes_mm = [(40, 44), (56, 50), (44, 46), (30, 36), (36, 40)]
    for view, scale in (("2CH", 0.8), ("4CH", 1)):
        frames = [chambers(scale * width, length) for width, length in sizes_mm]
        for folder in ("run", "truth"):
            save_series(f"{folder}/anna_{view}.nii.gz", frames, spacing=(0.6, 0.6, 8))
    results = acdc_score.score("run", "truth", labels="lv=1,la=2,ra=3", measures="atria")
    values, ellipsoid_ml = values_of(results), math.pi / 6000
    expected = {
        "la_max": ellipsoid_ml * 56 * 0.8 * 56 * 50,
        "la_min": ellipsoid_ml * 30 * 0.8 * 30 * 36,
        "ra_max": ellipsoid_ml * 28 * 28 * 50,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=0.025)
    assert values["la_ef"] == pytest.approx(100 * (1 - expected["la_min"] / expected["la_max"]), abs=1)
    frames[2][frames[2] == 2] = 0
    save_series("run/anna_4CH.nii.gz", frames, spacing=(0.6, 0.6, 8))
    lacking = acdc_score.score("run", "truth", labels="lv=1,la=2,ra=3", measures="atria")
    assert math.isnan(values_of(lacking)["la_min"])
    assert lacking.clinical.set_index("measure").n_failed["la_min"] == 1
    assert "missing-value" in codes(lacking)


def test_uk_biobank_s_published_figures(data):
    folder = data / "layouts/ukbb"
    values = values_of(acdc_score.score(folder, folder, dataset="ukbb", measures="cine,atria"))
    atria, ventricles = (
        pd.read_csv(data / f"published/ukbb_table_{name}_volume.csv").iloc[1]
        for name in ("atrial", "ventricular")
    )
    assert values["lv_co"] == pytest.approx(ventricles["LVCO (L/min)"], rel=1e-6)
    for name in ("la_max", "la_min", "ra_max", "ra_min"):
        assert values[name] == pytest.approx(atria[f"{name[:2].upper()}V {name[3:]} (mL)"], rel=0.06)
