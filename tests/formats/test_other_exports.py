"""What other tools save, and the names that they give it."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import GOOD, REFERENCE, SPACING, codes, heart, message, moved, same_scores, save
from PIL import Image
from scipy.io import savemat

import acdc_score

TRUTH, DRAWN = heart(), moved(heart())
MRI = np.random.default_rng(0).integers(0, 900, TRUTH.shape).astype(np.int16)


@pytest.fixture
def expected():
    Path("run").mkdir(), Path("ref").mkdir()
    return acdc_score.score(save("plain/p1_ED.nii.gz", DRAWN), save("truth/p1_ED.nii.gz", TRUTH))


def tiff(path, labels):
    first, *others = map(Image.fromarray, labels.T)
    first.save(f"{path}.tif", save_all=True, append_images=others, compression="tiff_lzw")
    Path(f"{path}.json").write_text(json.dumps({"spacing": SPACING[::-1]}))


def hdf5(path, labels):
    with h5py.File(f"{path}.hdf5", "w") as file:
        file["img"], file["segs"], file["spacing"] = MRI.T, labels.T, SPACING[::-1]


WRITERS = {
    "MedSAM": lambda path, labels: np.savez(path, imgs=MRI.T, segs=labels.T, spacing=SPACING),
    "unnamed": lambda path, labels: np.savez(path, MRI, labels, spacing=SPACING),
    "MATLAB": lambda path, labels: savemat(
        f"{path}.mat", {"I": MRI, "L": labels * 1.0, "spacing": SPACING, "by": "us"}
    ),
    "TIFF": tiff,
    "HDF5": hdf5,
    "one-hot": lambda path, labels: save(f"{path}.nii.gz", np.eye(4, dtype=np.uint8)[labels][:, :, :, None]),
}


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
def test_on_either_side(expected, writer):
    writer("run/p1_ED", DRAWN), writer("ref/p1_ED", TRUTH)
    same_scores(acdc_score.score("run", "truth"), expected)
    same_scores(acdc_score.score("plain", "ref"), expected)


def test_two_arrays_of_labels_must_be_named(expected):
    np.savez("run/p1_ED", DRAWN, TRUTH, spacing=SPACING)
    assert "--array" in message(acdc_score.score("run", "truth"), "unreadable-file")
    same_scores(acdc_score.score("run", "run", array="arr_0", reference_array="ARR_1"), expected)


def test_grey_as_colour_and_sixteen_bit_masks(expected):
    for level in range(7):
        Image.fromarray(DRAWN[:, :, level].T).convert("RGB").save(f"run/p1_ED_slice_{level}.png")
        Image.fromarray((DRAWN[:, :, level].T == 3) * np.uint16(65535)).save(f"ref/p1_ED_slice_{level}.png")
    same_scores(acdc_score.score("run", "truth"), expected)
    assert acdc_score.score("ref", "plain", labels="lv=3,background=1+2").cases.dice[0] == 1


def test_itks_vector_image_is_a_cine():
    frames = np.stack([heart(2), heart(1), heart()], -1)
    save("run/p1.nii.gz", frames[:, :, :, None]), save("truth/p1_gt.nii.gz", frames)
    assert list(acdc_score.score("run", "truth").cases.dice) == [1] * 6


def test_a_scan_without_labels_is_named_and_the_others_are_scored():
    for name in ("a1_ED", "a1_ES", "a2_ED"):
        save(f"truth/{name}.nii.gz", MRI)
    for name, labels in (("a1_ED", heart(2)), ("a1_ES", heart())):
        save(f"truth/{name}-label.nii.gz", labels), save(f"run/{name}.nii.gz", moved(labels))
    results = acdc_score.score("run", "truth")
    assert results.ok
    assert len(results.cases) == 6
    assert results.findings[["code", "file"]].to_numpy().tolist() == [["unlabelled-scan", "a2_ED.nii.gz"]]


def renamed_run(form):
    for path in GOOD.iterdir():
        target = Path("run", form.format(number=path.name[7:10], phase=path.name[11:13]) + ".nii.gz")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)


@pytest.mark.parametrize(
    "form",
    [
        "patient{number}_{phase}_trans",
        "{number}_{phase}",
        "out_patient{number}_v2_{phase}",
        "patient{number}_{phase}_img",
    ],
)
def test_a_constant_prefix_or_suffix_is_seen_through(form):
    renamed_run(form)
    results = acdc_score.score("run", REFERENCE)
    same_scores(results, acdc_score.score(GOOD, REFERENCE))
    assert "constant part" in results.notes[0]


@pytest.mark.parametrize(
    "form", ["case{number}-{phase}", "{phase}.x.{number}", "patient{number}/out_{phase}_v1"]
)
def test_where_a_pattern_is_needed_the_message_has_one_that_works(form):
    renamed_run(form)
    pattern = message(acdc_score.score("run", REFERENCE), "no-cases").split("'")[1]
    same_scores(acdc_score.score("run", REFERENCE, name_pattern=pattern), acdc_score.score(GOOD, REFERENCE))


@pytest.mark.parametrize("name", ["test_001", "1"])
def test_names_that_may_be_other_patients_are_not_paired(name):
    (
        save(f"run/{name}.nii.gz", DRAWN),
        save("truth/train_001.nii.gz", TRUTH),
        save("truth/train_002.nii.gz", TRUTH),
    )
    assert codes(acdc_score.score("run", "truth")) == {"no-cases"}


def test_a_table_of_pairs(cli):
    for at, folder in enumerate(("QX", "AB")):
        save(f"run/{at:02d}_pred.nii.gz", heart(at)), save(f"truth/{folder}/scan.nii.gz", heart(at))
    Path("pairs.csv").write_text(
        "Prediction;Reference\nrun/00_pred.nii.gz;QX\\scan.nii.gz\n01_pred.nii.gz;AB/scan.nii.gz\n"
    )
    results = acdc_score.score("run", "truth", pairs="pairs.csv")
    assert list(results.cases.patient[::3]) == ["AB", "QX"]
    assert set(results.cases.dice) == {1}
    Path("pairs.csv").write_text(
        "prediction,reference,patient,phase\n00_pred.nii.gz,QX/scan.nii.gz,x,es\n01_pred.nii.gz,AB/scan.nii.gz,x,ED\n"
    )
    assert acdc_score.score("run", "truth", pairs="pairs.csv").patients.set_index("measure").value[
        "lv_ef"
    ] == pytest.approx(100 / 6)
    Path("pairs.csv").write_text("prediction,reference\n00_pred.nii.gz,scan.nii.gz\n")
    assert "line 2: scan.nii.gz could be" in cli("run", "truth", "--pairs", "pairs.csv").said


@pytest.mark.parametrize(
    ("dataset", "truth", "image", "run", "values", "structures"),
    [
        (
            "mmwhs",
            "mr_train_1001_label",
            "mr_train_1001_image",
            "mr_train_1001_image",
            (500, 205, 600),
            "LV RV MYO",
        ),
        (
            "myops",
            "myops_training_101_gd",
            "myops_training_101_DE",
            "myops_training_101_seg",
            (500, 2221, 600),
            "LV RV MYO SCAR EDEMA_SCAR",
        ),
        ("cmrxmotion", "P001-1/P001-1-ED-label", "P001-1/P001-1-ED", "P001-1-ED", (1, 2, 3), "LV RV MYO"),
        ("la2018", "0RZDK/laendo", "0RZDK/lgemri", "0RZDK", (255, 0, 0), "LA"),
    ],
)
def test_data_sets(dataset, truth, image, run, values, structures):
    labels = heart(0, TRUTH.shape, *values)
    (
        save(f"truth/{truth}.nii.gz", labels),
        save(f"truth/{image}.nii.gz", MRI),
        save(f"run/{run}.nii.gz", labels),
    )
    results = acdc_score.score("run", "truth", dataset=dataset)
    assert list(results.cases.query("dice == 1").structure) == structures.split()
    assert codes(results) == {"equals-reference"}


def test_seven_values_are_not_called_an_image(cli):
    save("truth/a.nii.gz", np.resize(np.int16([205, 420, 500, 550, 600, 820, 850]), TRUTH.shape))
    said = cli("truth", "truth").said
    assert "--dataset mmwhs" in said
    assert "an image" not in said


@pytest.mark.parametrize(
    ("file", "said"), [("p1_ED.jpg", "as PNG"), ("p1_ED.pkl", "np.save"), ("p1_ED.vtk", "saw p1_ED.vtk")]
)
def test_the_message_names_the_file_that_was_meant(expected, file, said):
    Path("run/a.json").write_text("{}"), Path("run", file).write_text("x")
    assert said in message(acdc_score.score("run", "truth"), "no-cases")


def test_a_cropped_softmax_and_a_truncated_tar_are_called_that(expected):
    np.savez("run/p1_ED", softmax=np.eye(4)[DRAWN[1:25, 2:20]].T * 0.6 + 0.1)
    assert "another grid" in message(acdc_score.score("run", "truth"), "shape-mismatch")
    tar = Path(shutil.make_archive("sent", "gztar", "plain"))
    tar.write_bytes(tar.read_bytes()[:-30])
    assert codes(acdc_score.score(tar, "truth")) == {"unreadable-file"}


def test_a_diagnosis_table_with_other_headings(cli):
    Path("true.csv").write_text(
        "Id,Category,Height\n" + "".join(f"{n:03d},{n % 5},170\n" for n in range(1, 11))
    )
    Path("run.csv").write_text(
        "Id,Category\n" + "".join(f"{n:03d},{n % 5 * (n != 3)}\n" for n in range(1, 11))
    )
    assert cli("diagnosis", "run.csv", "true.csv").status == 0
    assert acdc_score.load_results("acdc-diagnosis").flat()["accuracy"] == 0.9
