from pathlib import Path

import numpy as np
import pytest
from helpers import LV, MYO, RV, save

import acdc_score


def write(folder, patient, phase, lv, rv=40, myo=20):
    """A voxel holds 1 ml."""
    voxels = np.repeat([LV, RV, MYO, 0], [lv, rv, myo, 400 - lv - rv - myo]).astype(np.uint8)
    save(f"{folder}/{patient}/{patient}_{phase}.nii.gz", voxels.reshape(10, 10, 4), (10, 10, 10))


@pytest.fixture
def cohort():
    volumes = {"a": (100, 40, 90, 45), "b": (200, 100, 200, 96), "c": (150, 30, 130, 26)}
    for patient, (true_ed, true_es, ed, es) in volumes.items():
        write("truth", patient, "ED", true_ed)
        write("truth", patient, "ES", true_es)
        write("run", patient, "ED", ed, myo=30)
        write("run", patient, "ES", es)
    Path("truth/a/Info.cfg").write_text("Height: 180\nWeight: 80\nGroup: arv\n")


def test_measures_and_agreement_by_hand(cohort):
    results = acdc_score.score("run", "truth")
    own = results.patients.query("patient == 'a'").set_index("measure")
    assert list(own.value[["lv_edv", "lv_esv", "lv_sv", "lv_ef", "myo_mass", "myo_esv"]]) == [
        90,
        45,
        45,
        50,
        31.5,
        20,
    ]
    assert own.value["lv_edv_bsa"] == pytest.approx(90 / 1.9964, rel=1e-4)  # Du Bois, at 180 cm and 80 kg
    assert set(own.group) == {"RV"}

    clinical = results.clinical.set_index("measure")
    volume = clinical.loc["lv_edv"]  # differences 10, 0 and 20
    assert list(volume[["n", "bias", "std", "mae", "loa_low", "loa_high"]]) == pytest.approx(
        [3, 10, 10, 10, -9.6, 29.6]
    )
    assert volume["corr"] == pytest.approx(np.corrcoef([100, 200, 150], [90, 200, 130])[0, 1])
    assert list(clinical.loc["lv_ef", ["bias", "mae", "within_5"]]) == pytest.approx(
        [8 / 3, 4, 2 / 3]
    )  # 10, -2, 0
    assert clinical.bias["myo_mass"] == -10.5


def test_what_is_undefined_is_empty(cohort):
    clinical = acdc_score.score("run", "truth").clinical.set_index("measure")
    assert np.isnan(clinical["corr"]["rv_edv"])
    assert clinical.n["lv_edv_bsa"] == 1
    assert clinical.loc["lv_edv_bsa", ["corr", "std", "loa_low", "bias_ci_low", "within_5"]].isna().all()


def test_a_lost_file_fails_the_measures_that_need_it(cohort):
    Path("run/a/a_ED.nii.gz").unlink()
    results = acdc_score.score("run", "truth")
    own = results.patients.query("patient == 'a'").set_index("measure")
    assert list(own.status[["lv_edv", "lv_ef", "lv_esv"]]) == ["failed", "failed", "ok"]
    assert own.value[["lv_edv", "lv_ef"]].isna().all()
    assert list(results.clinical.set_index("measure").n_failed[["lv_ef", "lv_esv"]]) == [1, 0]


def test_a_measure_covers_the_patients_with_its_phases(cohort):
    for folder in ("run", "truth"):
        Path(folder, "c/c_ES.nii.gz").unlink()
    assert list(acdc_score.score("run", "truth").clinical.set_index("measure").n[["lv_edv", "lv_ef"]]) == [
        3,
        2,
    ]


def test_an_error_of_exactly_five_points_is_not_within_five():
    for folder, es in (("truth", 50), ("run", 45)):
        write(folder, "a", "ED", 100)
        write(folder, "a", "ES", es)
    assert acdc_score.score("run", "truth").clinical.set_index("measure").within_5["lv_ef"] == 0
