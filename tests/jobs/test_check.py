"""check, index, pack and compat."""

import gzip
import json
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import ACDC_AFFINE, BROKEN, GOOD, REFERENCE, box, codes, contents, load, same_scores, save, stray

from acdc_score import score


def findings_of(ended):
    verdict = json.loads(ended.out)
    assert verdict["ok"] == (ended.status == 0)
    return {(finding["code"], finding["patient"]) for finding in verdict["findings"]}


@pytest.fixture(params=["labels", "frames", "index", "index of frames"])
def any_reference(request, cli, reference):
    if "frames" in request.param:
        for path in reference.glob("*/*_gt.nii.gz"):
            path.unlink()
    if "index" in request.param:
        assert cli("index", reference, "-o", "index.json").status == 0
        return "index.json"
    return reference


def test_check_agrees_with_score_against_any_reference(cli, any_reference):
    ended = cli("check", GOOD, any_reference, "--strict")
    assert ended.status == 0
    assert ended.err == ""
    scored = set(score(BROKEN, REFERENCE).findings[["code", "patient"]].itertuples(index=False))
    assert len(scored) == 6
    assert findings_of(cli("check", BROKEN, any_reference, "--format", "json")) == scored


def test_check_alone_says_what_went_unchecked(cli, good):
    ended = cli("check", good, "--strict")
    assert ended.status == 0
    assert "completeness and shapes" in ended.err
    assert "Fit to submit" in ended.out
    (good / "patient903_ES.nii.gz").unlink()
    assert findings_of(cli("check", good, "--format", "json")) == {("missing-case", "patient903")}
    assert not Path("acdc-results").exists()


def test_unofficial_names(cli, good):
    (good / "patient901_ED.nii.gz").rename(good / "patient901_frame01.nii.gz")
    ended = cli("check", good, REFERENCE)
    assert ended.status == 1
    assert "unofficial-name" in ended.out
    assert "acdc-score pack" in ended.said
    assert cli("check", good, REFERENCE, "--ignore", "unofficial-name").status == 0


def test_what_itk_refuses(cli):
    for phase in ("ED", "ES"):
        save(f"run/patient001_{phase}.nii.gz", box(), affine=ACDC_AFFINE + 0.3 * np.eye(4, k=1))
    assert ("itk-unreadable", "patient001") in findings_of(cli("check", "run", "--format", "json"))


def test_an_index_holds_no_diagnosis_and_cannot_be_scored_against(cli):
    cli("index", REFERENCE, "-o", "index.json")
    text = Path("index.json").read_text()
    assert len(text) < 10_000
    assert not any(word in text.lower() for word in ("dcm", "group", "weight"))
    assert cli(GOOD, "index.json").status == 2


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:300], "damaged"),
        (lambda text: text.replace("patient901", "patient911"), "checksum"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "newer"),
        (lambda text: "[]", "damaged"),
    ],
)
def test_a_bad_index_is_refused(cli, damage, cause):
    cli("index", REFERENCE, "-o", "index.json")
    Path("index.json").write_text(damage(Path("index.json").read_text()))
    ended = cli("check", GOOD, "index.json")
    assert ended.status == 2
    assert cause in ended.said


def test_index_overwrites_no_other_file(cli):
    Path("notes.json").write_text("{}")
    assert cli("index", REFERENCE, "-o", "notes.json").status == 2
    assert Path("notes.json").read_text() == "{}"


@pytest.mark.parametrize("out", ["packed", "packed.zip"])
def test_pack_gives_the_official_form(cli, any_reference, out):
    for path in GOOD.iterdir():
        labels = np.array([0, 3, 2, 1], np.float32)[load(path)]
        save(f"raw/sub/{path.name[:13].lower()}_pred.nii", labels, (1, 1, 1), np.eye(4))
    before = contents("raw")
    assert cli("pack", "raw", any_reference, "-o", out, "--submission-labels", "lv=1,myo=2,rv=3").status == 0
    assert contents("raw") == before
    assert cli("check", out, REFERENCE, "--strict").status == 0
    same_scores(score(out, REFERENCE), score(GOOD, REFERENCE))
    if out.endswith(".zip"):
        shutil.unpack_archive(out, "packed")
    image, true = nib.load("packed/patient901_ED.nii.gz"), nib.load(GOOD / "patient901_ED.nii.gz")
    assert image.get_data_dtype() == np.uint8
    assert image.header.get_zooms() == true.header.get_zooms()
    assert (image.affine == true.affine).all()
    assert (image.get_fdata() == true.get_fdata()).all()
    assert not codes(score("packed", REFERENCE))


@pytest.mark.parametrize(
    ("field", "value"), [("xyzt_units", 258), ("xyzt_units", -6), ("qoffset_x", 1e300), ("qform_code", 70000)]
)
def test_pack_keeps_a_header_that_only_nifti_2_can_hold(cli, field, value):
    save("run/patient001_ED.nii.gz", box())
    truth = save("truth/patient001_ED.nii", box(), kind=nib.Nifti2Image)
    data = truth.read_bytes()
    header = nib.Nifti2Header(data[:540], check=False)
    header[field] = value
    truth.write_bytes(header.binaryblock + data[540:])
    assert cli("pack", "run", "truth", "-o", "packed").status == 0
    written = gzip.decompress(Path("packed/patient001_ED.nii.gz").read_bytes())
    assert nib.Nifti2Header(written[:540], check=False)[field] == value
    assert score("packed", "truth").cases.dice[0] == 1


def test_pack_writes_nothing_after_an_error(cli):
    assert cli("pack", BROKEN, REFERENCE, "-o", "packed").status == 1
    assert not list(Path().iterdir())


@pytest.mark.parametrize("out", ["good", "good/packed", "good/packed.zip", "reference", "."])
def test_pack_overwrites_nothing(cli, good, reference, out):
    before = contents(".")
    assert cli("pack", good, reference, "-o", out).status == 2
    assert contents(".") == before


HEADER = "Name,Dice LV,Volume LV,Err LV(ml),Dice RV,Volume RV,Err RV(ml),Dice MYO,Volume MYO,Err MYO(ml)"


def test_compat_of_two_files(cli):
    ended = cli("compat", save("any.name.nii.gz", box()), save("other.nii.gz", stray()))
    assert ended.status == 0
    assert ended.out.splitlines() == [
        "          Name, Dice LV, Volume LV, Err LV(ml), Dice RV, Volume RV, Err RV(ml), Dice MYO, "
        "Volume MYO, Err MYO(ml)",
        "           any,   0.974,     7.110,      0.360,     nan,     0.000,      0.000,      nan, "
        "     0.000,       0.000",
    ]


def test_compat_of_two_folders_pairs_by_case(cli):
    save("truth/a_frame01_gt.nii.gz", box())
    save("truth/a_frame09_gt.nii.gz", box())
    save("run/a_ES.nii.gz", stray())
    assert cli("compat", "truth", "run").status == 1
    (path,) = Path().glob("results_????????_??????.csv")
    assert path.read_text().splitlines()[0] == HEADER
    written = pd.read_csv(path)
    assert list(written.Name) == ["a_frame01_gt", "a_frame09_gt"]
    assert list(written["Dice LV"]) == pytest.approx([0, 600 / 616], abs=1e-15)
    assert list(written["Err LV(ml)"]) == pytest.approx([-6.75, 0.36])
