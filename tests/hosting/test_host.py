"""The platforms' own commands on mocks of their folders, and a search of every public byte."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import yaml
from helpers import FIXTURES, GOOD, POOR, REFERENCE, ROOT, contents, heart, rewrite, rewrite_all, save, table

from acdc_score import score
from acdc_score.hosting.platforms import PLATFORMS
from acdc_score.structs import replace

SECRET = "telltale-folder"


@pytest.fixture
def mock(monkeypatch):
    """Moves the platforms' absolute paths into the scratch folder."""
    for name in ("codabench", "grand-challenge"):
        paths = {role: "mock" + getattr(PLATFORMS[name], role) for role in ("input", "reference", "out")}
        monkeypatch.setitem(PLATFORMS, name, replace(PLATFORMS[name], **paths))


def rounded(flat):
    """The ranked metrics alone, with the digits that 10 patients get."""
    return {
        key: round(value, 2 if "dice" in key else 0)
        for key, value in flat.items()
        if key.startswith(("dice", "hd_mm"))
    }


def test_codabench(cli, mock):
    shutil.copytree(REFERENCE, "mock/app/input/ref")
    shutil.copytree(GOOD, "mock/app/input/res/my run/final")
    shutil.copy(FIXTURES / "diagnosis/rules.txt", "mock/app/input/res")
    _, *arguments = shlex.split(
        (ROOT / "examples/codabench/scoring_program/metadata.yaml").read_text().removeprefix("command:")
    )
    assert cli(*arguments).status == 0
    scores, expected = (
        json.loads(Path("mock/app/output/scores.json").read_text()),
        rounded(score(GOOD, REFERENCE).flat()),
    )
    assert {key: scores[key] for key in expected} == expected
    assert set(scores) - set(expected) == {"accuracy", "balanced_accuracy", "f1"}
    assert max(map(len, scores)) <= 36
    bundle = yaml.safe_load((ROOT / "examples/codabench/competition.yaml").read_text())
    (task,), (board,) = bundle["tasks"], bundle["leaderboards"]
    for path in (
        bundle["image"],
        bundle["terms"],
        bundle["pages"][0]["file"],
        task["scoring_program"],
        task["reference_data"],
    ):
        assert (ROOT / "examples/codabench" / path).exists()
    assert bundle["enable_detailed_results"] is True
    for column in board["columns"]:
        assert round(scores[column["key"]], column["precision"]) == scores[column["key"]]
        assert column["sorting"] == ("asc" if "hd" in column["key"] else "desc")
    assert set(contents("mock/app/output")) == {"scores.json", "detailed_results.html"}
    assert f"<td>{expected['dice']:.2f}</td>" in Path("mock/app/output/detailed_results.html").read_text()


@pytest.mark.parametrize("runs_algorithms", [False, True])
def test_grand_challenge(cli, mock, runs_algorithms):
    shutil.copytree(REFERENCE, "mock/opt/ml/input/data/ground_truth")
    jobs = []
    for at, (path, true) in enumerate(
        zip(sorted(GOOD.iterdir()), sorted(REFERENCE.glob("*/*_gt.*")), strict=True)
    ):
        target = Path(
            f"mock/input/job-{at}/output/images/heart/{at * 7919:x}.mha"
            if runs_algorithms
            else f"mock/input/{path.name}"
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(sitk.ReadImage(path), target)
        image = {
            "socket": {"slug": "mri", "relative_path": "images/mri"},
            "image": {"name": true.name.replace("_gt", "_0000")},
        }
        jobs.append({"pk": f"job-{at}", "inputs": [{"image": None, "value": 3}, image], "outputs": []})
    if runs_algorithms:
        Path("mock/input/predictions.json").write_text(json.dumps(jobs[::-1]))
    _, *arguments = json.loads(
        (ROOT / "examples/grand-challenge/Dockerfile").read_text().rpartition("ENTRYPOINT")[2]
    )
    assert cli(*arguments).status == 0
    assert json.loads(Path("mock/output/metrics.json").read_text()) == {
        "aggregates": rounded(score(GOOD, REFERENCE).flat())
    }
    assert set(contents("mock/output")) == {"metrics.json"}


def host(cli, submission, *more, reference=REFERENCE):
    return cli("host", "folder", "--input", submission, "--reference", reference, "-o", "public", *more)


def test_however_it_was_zipped(cli):
    shutil.make_archive("inner/maps", "gztar", GOOD.parent, GOOD.name)
    shutil.make_archive("upload/team", "zip", "inner")
    for submission in ("upload", "upload/team.zip", "inner"):
        assert host(cli, submission).status == 0
        assert json.loads(Path("public/scores.json").read_text())["dice"] == 0.94


def test_private_results_make_a_leaderboard(cli):
    for run in (GOOD, POOR):
        assert host(cli, run, "--private", f"private/{run.name}").status == 0
    assert "_ef" not in " ".join(map(bytes.decode, contents("public").values()))
    assert cli("compare", "private/*").status == 0
    assert list(table("leaderboard").run) == ["good", "poor"]
    ended = host(cli, GOOD, "--private", "public/../public/inside")
    assert ended.status == 2
    assert not Path("public/inside").exists()
    assert cli("host", "folder", "--input", GOOD).status == 2


def test_a_figure_over_only_some_patients_stays_private(cli, reference):
    for info in sorted(reference.glob("*/Info.cfg"))[1:]:
        info.write_text(re.sub("Weight.*", "", info.read_text()))
    host(cli, GOOD, "--public-clinical", reference=reference)
    scores = Path("public/scores.json").read_text()
    assert "lv_ef_bias" in scores
    assert "bsa" not in scores


def blank(path):
    rewrite(path, lambda labels: labels * 0)


def three_voxels(labels):
    few = labels * 0
    few[40, 40:43, 4] = 1, 2, 3
    return few


def in_a_corner(labels):
    block = labels * 0
    block[:8, :8] = 3
    return block


def link_to_the_truth(path):
    path.unlink()
    path.symlink_to(next(Path(SECRET).glob("*903/*01_gt*")).resolve())


TRUE_MAP = Path(SECRET, "patient903/patient903_frame01_gt.nii.gz")
SPOILT = {
    "good": (0, "Scored", lambda path: None),
    "the truth itself": (0, "Scored", lambda path: shutil.copy(TRUE_MAP, path)),
    "flipped": (1, "x flipped", lambda path: rewrite(path, lambda labels: labels[::-1])),
    "swapped": (1, "label values", lambda path: rewrite(path, np.uint8([0, 3, 2, 1]).take)),
    "filled": (1, "too much", lambda path: rewrite(path, lambda labels: labels * 0 + 3)),
    "three voxels": (1, "too few", lambda path: rewrite(path, three_voxels)),
    "beside the heart": (1, "beside the heart", lambda path: rewrite_all(path.parent, in_a_corner)),
    "missing": (1, "patient903_ED.nii.gz", Path.unlink),
    "blank": (1, "no label", blank),
    "damaged": (1, "truncated", lambda path: path.write_bytes(path.read_bytes()[:200])),
    "linked": (1, "link", link_to_the_truth),
    "empty": (1, "no label map", lambda path: [file.unlink() for file in path.parent.iterdir()]),
    "bad diagnosis": (
        1,
        "diagnosis file",
        lambda path: (path.parent / "diagnosis.txt").write_text("patient901 X\n"),
    ),
    "damaged reference": (2, "organiser", lambda path: TRUE_MAP.write_bytes(b"x")),
    "reference with other labels": (
        2,
        "organiser",
        lambda path: rewrite(TRUE_MAP, lambda labels: labels * 77),
    ),
    "bad Info.cfg": (
        2,
        "organiser",
        lambda path: (TRUE_MAP.parent / "Info.cfg").write_text("Height: 1873.25"),
    ),
    "no reference": (2, "organiser", lambda path: shutil.rmtree(SECRET)),
    "bad option": (2, "organiser", lambda path: ["--patients", f"{SECRET}/absent.txt"]),
    "bad data set": (2, "organiser", lambda path: ["--dataset", f"{SECRET}/absent.json"]),
    "stray argument": (2, "organiser", lambda path: [SECRET]),
}


@pytest.mark.parametrize("how", SPOILT)
def test_nothing_of_the_reference_is_public(cli, good, how):
    shutil.copytree(REFERENCE, SECRET)
    shutil.copy(TRUE_MAP, f"{SECRET}/telltale-file.nii.gz")
    for info in Path(SECRET).glob("*/Info.cfg"):
        frames = "".join(re.findall("E[DS]:.*\n", info.read_text()))
        info.write_text(f"{frames}Group: TELLTALE\nHeight: 187.325\nWeight: 91.875\n")
    full = score(good, SECRET)
    digests = [
        case["digest"][:12]
        for patient in full.manifest["reference"].values()
        for case in patient["cases"].values()
    ]
    secrets = ["telltale", "187.3", "91.87", "1873", "_gt", full.leaderboard.signature[0][-12:], *digests]
    numbers = {
        f"{volume:.{digits}f}"
        for volume in full.cases.reference_volume_ml
        if volume > 15
        for digits in (1, 2, 3)
    }
    assert host(cli, good, reference=SECRET).status == 0

    status, told, spoil = SPOILT[how]
    more = spoil(good / "patient903_ED.nii.gz")
    ended = host(
        cli,
        good,
        "--private",
        "private",
        *(more if "--" in str(more) or how == "stray argument" else []),
        reference=SECRET,
    )
    assert ended.status == status
    assert told in (ended.err if status else ended.out).splitlines()[-1]
    assert bool(ended.err) == bool(status)
    if how != "stray argument":
        assert Path("public/scores.json").exists() == (status == 0)
        assert Path("private/error.txt").exists() == (status == 2)
    public = " ".join([ended.out, ended.err, *map(bytes.decode, contents("public").values())]).lower()
    assert [secret for secret in secrets if secret in public] == []
    if how in ("good", "missing", "blank"):
        assert numbers.isdisjoint(re.findall(r"\d+\.\d+", public))
    if status == 0 or how in ("flipped", "swapped"):
        assert "patient9" not in public


def socket(slug, path=None):
    return {"socket": {"slug": slug, "relative_path": path or f"images/{slug}"}}


def lay_out_jobs(image_name="{}_mri.mha", diagnosis=None):
    """A job per patient, with two images and two outputs."""
    shutil.copytree(REFERENCE, "mock/opt/ml/input/data/ground_truth")
    classes, jobs = dict(map(str.split, (FIXTURES / "diagnosis/rules.txt").read_text().splitlines())), []
    for at, patient in enumerate(classes):
        job = {"pk": f"job-{at}", "inputs": [], "outputs": []}
        for phase, words in (("ES", "end-systolic"), ("ED", "end-diastolic")):
            job["inputs"].append(
                socket(f"mri-{phase.lower()}") | {"image": {"name": image_name.format(f"{patient}_{phase}")}}
            )
            job["outputs"].insert(0, socket(f"{words}-segmentation"))
            target = Path(f"mock/input/job-{at}/output/images/{words}-segmentation/{at * 7919:x}.mha")
            target.parent.mkdir(parents=True)
            sitk.WriteImage(sitk.ReadImage(GOOD / f"{patient}_{phase}.nii.gz"), target)
        if diagnosis == "file":
            Path(f"mock/input/job-{at}/output/diagnosis.json").write_text(
                json.dumps({"class": classes[patient]})
            )
        elif diagnosis == "value":
            job["outputs"].append(socket("heart-disease", "disease.json") | {"value": classes[patient]})
        jobs.append(job)
    Path("mock/input/predictions.json").write_text(json.dumps(jobs))
    Path("mock/input/inputs.json").write_text(
        json.dumps([socket("predictions-json-file", "predictions.json")])
    )


def aggregates():
    return json.loads(Path("mock/output/metrics.json").read_text())["aggregates"]


@pytest.mark.parametrize("diagnosis", [None, "file", "value"])
def test_a_job_with_two_images_and_a_diagnosis(cli, mock, diagnosis):
    lay_out_jobs(diagnosis=diagnosis)
    ended = cli("host", "grand-challenge")
    assert ended.status == 0
    assert ended.err == ""
    # The rules take MINF for DCM and RV for NOR, so three classes of five are right.
    assert aggregates().get("accuracy") == (0.6 if diagnosis else None)
    assert aggregates().items() >= rounded(score(GOOD, REFERENCE).flat()).items()


def test_images_that_name_no_case_are_the_organisers_fault(cli, mock):
    lay_out_jobs("scan.mha")
    ended = cli("host", "grand-challenge")
    *cause, last = ended.err.splitlines()
    assert ended.status == 2
    assert "scan.mha names no patient" in cause[0]
    assert "scan" not in last
    assert "not at fault" in last


@pytest.mark.parametrize("has_inputs", [True, False])
def test_a_zip_may_hold_a_predictions_json_of_its_own(cli, mock, has_inputs):
    shutil.copytree(REFERENCE, "mock/opt/ml/input/data/ground_truth")
    shutil.copytree(GOOD, "mock/input")
    Path("mock/input/predictions.json").write_text(
        '[{"pk": "x", "inputs": []}]' if has_inputs else '{"dice": 1}'
    )
    if has_inputs:
        Path("mock/input/inputs.json").write_text(
            json.dumps([socket("predictions-zip-file", "predictions.zip")])
        )
    assert cli("host", "grand-challenge").status == 0
    assert aggregates()["dice"] == 0.94


@pytest.mark.parametrize(("n_patients", "decimals"), [(50, 3), (49, 2), (5, 2), (4, 1)])
def test_fewer_patients_get_fewer_digits(cli, n_patients, decimals):
    """An LV of 5 x 6 x 4 voxels, and one that is 6 wide, have a Dice of 10/11."""
    for number in range(n_patients):
        save(f"truth/patient{number:03}_ED.nii.gz", heart())
        save(f"run/patient{number:03}_ED.nii.gz", heart(1))
    ended = host(cli, "run", reference="truth")
    assert json.loads(Path("public/scores.json").read_text())["dice_lv"] == round(10 / 11, decimals)
    assert ("0.909" in ended.out + Path("public/feedback.html").read_text()) == (decimals == 3)


def test_check_says_who_needs_the_challenge_s_names(cli, good):
    for path in good.glob("*_E?.nii.gz"):
        path.rename(path.with_name(path.name.replace(".nii", "_pred.nii")))
    assert host(cli, good).status == 0
    assert "as ACDC's of 2017, needs these names" in cli("check", good, REFERENCE).said
    assert cli("check", good, REFERENCE, "--ignore", "unofficial-name").status == 0
