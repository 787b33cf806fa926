"""Each real sample, against a shifted copy of itself."""

import gzip
import shutil
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from helpers import LABELS, assert_as_medpy, message, moved
from PIL import Image

from acdc_score import score


def shifted_nifti(folder):
    for path in Path(shutil.copytree(folder, "run", copy_function=shutil.copyfile)).rglob("*.nii.gz"):
        image = nib.load(path)
        nib.save(nib.Nifti1Image(moved(np.asarray(image.dataobj)), None, image.header), path)


@pytest.mark.parametrize(
    ("dataset", "file", "where", "values"),
    [
        (
            "emidec",
            "samplePositive/Contours/samplePositive",
            {"patient": "samplePositive"},
            {"LV": 1, "MYO": [2, 3, 4], "INFARCT": [3, 4], "NOREFLOW": 4},
        ),
        (
            "mscmrseg",
            "patient11_LGE_manual",
            {"patient": "patient11_LGE"},
            {"LV": 500, "RV": 600, "MYO": 200},
        ),
        ("ukbb", "2/seg_sa_ES", {"patient": "2", "phase": "ES"}, {"LV": 1, "RV": 3, "MYO": 2}),
    ],
)
def test_nifti(data, dataset, file, where, values):
    shifted_nifti(folder := data / "layouts" / dataset)
    if dataset == "ukbb":  # then its series is read at the frames that are found in the reference's
        for path in Path("run/2").glob("seg_sa_E*"):
            path.unlink()
    image = nib.load(folder / f"{file}.nii.gz")
    truth, results = np.asarray(image.dataobj), score("run", folder, dataset=dataset)
    assert results.ok
    assert_as_medpy(results, moved(truth), truth, values, image.header.get_zooms()[:3], **where)


def test_ssl4mis(data):
    Path("run").mkdir()
    for path in (data / "layouts/ssl4mis").iterdir():
        with h5py.File(path) as original, h5py.File(f"run/{path.name}", "w") as copy:
            copy["pred"] = moved(original["label"][()].T).T
    results = score("run", data / "layouts/ssl4mis")
    assert results.ok
    assert set(results.cases.patient) == {"patient013", "patient016"}
    image = nib.load(data / "acdc/training/patient013/patient013_frame01_gt.nii.gz")
    truth, case = np.asarray(image.dataobj), {"patient": "patient013", "phase": "ED"}
    assert_as_medpy(results, moved(truth), truth, LABELS, None, **case)
    in_mm = score("run", data / "acdc/training", subset=True, exclude="patient016*")
    assert_as_medpy(in_mm, moved(truth), truth, LABELS, image.header.get_zooms(), **case)


def test_camus(data):
    Path("run").mkdir()
    folder = data / "layouts/camus/reference"
    for path in folder.iterdir():
        Image.fromarray(moved(np.asarray(Image.open(path)))).save(f"run/{path.name}")
    truth = np.asarray(Image.open(folder / "patient0016_4CH_ES.png"))
    results = score("run", folder, labels="lv=1", view="4CH")
    assert_as_medpy(results, moved(truth), truth, {"LV": 1}, None, patient="patient0016_4CH", phase="ES")
    refused = score(data / "layouts/camus/probabilities", folder, dataset="camus", view="2CH")
    assert set(refused.cases.status) == {"invalid"}
    assert "probabilities" in message(refused, "unknown-label")


@pytest.mark.parametrize("name", ["Segmentation", "SegmentationOverlapping"])
def test_slicer(data, name):
    path = data / f"layouts/slicer/{name}.seg.nrrd"
    image = sitk.ReadImage(path)
    voxels = sitk.GetArrayFromImage(image)
    header = path.read_bytes().partition(b"\n\n")[0]
    Path("shifted.seg.nrrd").write_bytes(
        header + b"\n\n" + gzip.compress(np.roll(voxels, 2, axis=2).tobytes())
    )
    truth = (voxels if voxels.ndim == 3 else voxels[..., 0]).T
    results = score("shifted.seg.nrrd", path, labels="ribs=7,cervical vertebral column=8")
    values = {"RIBS": 1, "CERVICAL VERTEBRAL COLUMN": 2}
    assert_as_medpy(results, np.roll(truth, 2, axis=0), truth, values, image.GetSpacing())
    assert "right lung" in message(results, "unmatched-segment")
