"""Cines whose phases must be found, and the clips and views of echo."""

import math
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from conformance.cohort import Heart
from conformance.forms import AFFINE
from helpers import codes, message, save
from PIL import Image

from acdc_score import measure, score

WIDTHS = np.rint(30 + 10 * np.cos(np.arange(24) * 2 * np.pi / 24)).astype(int)  # 40 at ED, and 20 at ES
CLIP_EF = 100 * (1 - 0.75**3)


def save_cine(path, widths=WIDTHS, step_ms=40, change=lambda voxels: None):
    voxels = np.stack([Heart(width, 30, 5, 20).labels() for width in widths], axis=-1)
    change(voxels)
    image = nib.Nifti1Image(voxels, AFFINE)
    image.header["pixdim"][4] = step_ms
    image.header.set_xyzt_units("mm", "msec")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nib.save(image, path)


@pytest.mark.parametrize("measures", [(), "cine"])
def test_a_half_drawn_frame_is_not_es(measures):
    save_cine("run/a.nii.gz", change=lambda voxels: voxels[:, :, 3:, 20].fill(0))
    results = measure("run", measures=measures)
    assert results.flat()["lv_ef_mean"] == pytest.approx(50)
    assert codes(results) == {"jumping-frame"}
    assert "lv_per_mean" not in results.flat()


def test_lost_frames_round_es_leave_no_ef():
    save_cine("run/a.nii.gz", change=lambda voxels: voxels[..., 9:16].fill(0))
    results = measure("run")
    assert "9 to 15" in message(results, "jumping-frame")
    assert results.patients.empty


def test_a_biobank_cine_that_starts_late_and_a_subject_without_one():
    save_cine("run/1001/seg_sa.nii.gz", np.roll(WIDTHS, -5))
    save("run/1002/sa.nii.gz", np.zeros((4, 4, 4), np.uint8))
    results = measure("run", dataset="ukbb", labels="rv=1,myo=2,lv=3")
    assert results.flat()["lv_ef_mean"] == pytest.approx(50)
    assert codes(results) == {"phase-guessed", "unlabelled-scan"}
    assert "1002 holds sa.nii.gz, but no label map" in message(results, "unlabelled-scan")


@pytest.mark.parametrize(
    ("cine", "phased", "dataset"),
    [("{}/seg_sa", "{}/seg_sa_{}", "ukbb"), ("p{}", "p{}_{}", "acdc"), ("p{}_pred", "p{}_{}_pred", "acdc")],
)
def test_a_patient_with_only_a_cine_counts_beside_one_with_ed_and_es(cine, phased, dataset):
    save_cine(f"run/{cine.format(1)}.nii.gz", WIDTHS)
    frames = nib.load(f"run/{cine.format(1)}.nii.gz")
    for phase, at in (("ED", np.argmax(WIDTHS)), ("ES", np.argmin(WIDTHS))):
        path = Path(f"run/{phased.format(2, phase)}.nii.gz")
        path.parent.mkdir(exist_ok=True)
        nib.save(frames.slicer[..., int(at)], path)
    results = measure("run", dataset=dataset, labels="rv=1,myo=2,lv=3")
    assert results.patients.query("measure == 'lv_ef'").value.tolist() == pytest.approx([50, 50])
    assert "unexpected-case" not in codes(results)
    Path(f"run/{cine.format(1)}.nii.gz").write_bytes(b"damaged")
    assert "unreadable-file" in codes(measure("run", dataset=dataset, labels="rv=1,myo=2,lv=3"))


@pytest.mark.parametrize(
    ("widths", "step_ms", "cause"),
    [(WIDTHS, 2.8, "893 beats a minute"), (np.tile(WIDTHS[::2], 2), 80, "2 beats")],
)
def test_no_rates_unless_the_frames_are_one_beat(widths, step_ms, cause):
    save_cine("run/a.nii.gz", widths, step_ms)
    results = measure("run", measures="cine")
    assert cause in message(results, "suspect-timing")
    assert not {"lv_co", "lv_per"} & set(results.patients.measure)


def apical(scale):
    """Half an ellipse, as [row, column]."""
    y, x = np.mgrid[:112, :112]
    return ((((x - 56) / (20 * scale)) ** 2 + ((y - 85) / (64 * scale)) ** 2 < 1) & (y <= 85)).astype(
        np.uint8
    )


def test_an_echo_clip_is_frames_of_one_view():
    Path("run").mkdir()
    np.save("run/clip.npy", [255 * apical(0.875 + 0.125 * math.cos(at * math.pi / 8)) for at in range(32)])
    results = measure("run", labels="lv=255", view="4CH", spacing=(1.2, 1.2), measures="cine")
    edv_ml = 2 / 3 * math.pi * 24**2 * 76.8 / 1000
    assert not codes(results)
    assert results.flat()["lv_ef_mean"] == pytest.approx(CLIP_EF, abs=1)
    curve_ml = results.tables["frames"].volume_ml
    assert curve_ml[[0, 8, 16]].tolist() == pytest.approx([edv_ml, edv_ml * 0.75**3, edv_ml], rel=0.03)
    assert measure("run", labels="lv=255", spacing=(1.2, 1.2, 1)).patients.empty


def test_camus_as_it_is_published():
    spacing = (0.9, 0.9, 1)
    sequence = np.stack([apical(scale).T for scale in np.linspace(1, 0.75, 12)], axis=-1)
    save("run/patient0001_4CH_half_sequence_gt.nii.gz", sequence, spacing)
    save("camus/patient0001_4CH_half_sequence_gt.nii.gz", sequence, spacing)
    for phase, frame in (("ED", 0), ("ES", -1)):
        save(f"camus/patient0001_4CH_{phase}_gt.nii.gz", sequence[..., frame, None], spacing)
        save(
            f"camus/patient0001_4CH_{phase}.nii.gz",
            np.random.default_rng(0).integers(0, 255, (112, 112, 1), np.uint8),
            spacing,
        )
    for folder in ("run", "camus"):
        results = measure(folder, dataset="camus")
        assert results.ok
        assert results.flat()["lv_ef_mean"] == pytest.approx(CLIP_EF, abs=1)
    assert score("run", "camus", dataset="camus").flat()["dice_lv"] == 1


def test_echo_views_are_views_and_a_short_axis_gets_no_volume():
    y, x = np.mgrid[:112, :112]
    for folder in ("run", "truth"):
        Path(folder).mkdir()
        for phase, scale in (("ED", 1), ("ES", 0.75)):
            views = {
                "A4C": apical(scale),
                "A2C": apical(scale),
                "PLAX": apical(scale).T,
                "PSAX": np.hypot(x - 56, y - 60) < 20 * scale,
            }
            for view, mask in views.items():
                Image.fromarray(np.uint8(mask) * 255).save(f"{folder}/child_{view}_{phase}.png")
    results = score("run", "truth", labels="lv=1")
    assert set(results.cases.patient) == {"child"}
    assert set(results.cases.view) == {"A4C", "A2C", "PLAX", "PSAX"}
    assert results.patients.set_index("view").reference.to_dict() == {
        "A2C+A4C": pytest.approx(CLIP_EF, abs=1)
    }
    assert set(score("run", "truth", labels="lv=1", view="4CH").cases.patient) == {"child_A4C"}


@pytest.mark.parametrize("spacing", [None, (1.4, 1.4, 8)])
def test_lone_slices_are_told_how_to_stack(spacing):
    Path("run").mkdir()
    Image.fromarray(255 * apical(1)).save("run/scan-0007.png")
    assert "A lone slice has no volume" in " ".join(measure("run", labels="lv=1", spacing=spacing).notes)


@pytest.mark.parametrize("has_base", [True, False])
def test_a_wide_atrium_without_an_lv(has_base):
    """Half an ellipse of 60 x 40 mm has its axis across its base. A whole one does not tell."""
    x, y = np.mgrid[:160, :200] * 0.5
    atrium = (((x - 40) / 30) ** 2 + ((y - 50) / (40 if has_base else 20)) ** 2 < 1) & (
        (y <= 50) | (not has_base)
    )
    for phase in ("ED", "ES"):
        save(f"run/a_4CH_{phase}.nii.gz", np.uint8(atrium)[..., None], (0.5, 0.5, 8))
    expected_ml = 8 * (math.pi / 2 * 30 * 40) ** 2 / (3 * math.pi * 40) / 1000
    volume_ml = measure("run", labels="la=1", measures="atria").flat().get("la_max_mean")
    assert volume_ml == (pytest.approx(expected_ml, rel=0.03) if has_base else None)
