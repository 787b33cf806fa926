"""Against ACDC, real runs and published figures. They skip without ACDC_SCORE_DATA."""

import json
import shutil
from pathlib import Path

import nibabel as nib
import pandas as pd
import pytest
from helpers import codes, contents, load, rewrite, same_scores, table

from acdc_score import Scorer, UsageError, score
from acdc_score.core.keys import PHASES
from acdc_score.datasets.acdc import ACDC, DIAGNOSIS_ACCURACY_2017, ENTRIES_2017, OBSERVERS

FURTHER = "hd95_max_mm,masd_mm,hd95_voxels,asd_voxels"
RANKED = ["unet-final-cleaned", "unet-final", "unet-mid", "unet-early"]
MEASURES = {"LVEDV": "lv_edv", "LVEF": "lv_ef", "RVEDV": "rv_edv", "RVEF": "rv_ef", "MYmass": "myo_mass"}
STATISTICS = ["corr", "bias", "std", "mae"]


@pytest.fixture(scope="module")
def four(data):
    return score([data / "runs" / run for run in RANKED], data / "acdc/testing", also=FURTHER)


@pytest.mark.parametrize(
    ("name", "keys"), [("cases", ["run", "patient", "phase", "structure"]), ("clinical", ["run", "measure"])]
)
def test_every_column_equals_medpy_and_numpy(data, four, name, keys):
    modelmix = score(data / "third-party/modelmix", data / "acdc/training", subset=True, also=FURTHER)
    assert codes(modelmix) == {"empty-structure"}
    expected = pd.read_csv(data / f"expected/{name}.csv").set_index(keys)
    ours = pd.concat([four.tables[name], modelmix.tables[name]]).set_index(keys)
    pd.testing.assert_frame_equal(ours.loc[expected.index, expected.columns], expected, rtol=0, atol=1e-8)


def test_ranks_and_findings_of_the_four_runs(four):
    assert list(four.leaderboard.run) == RANKED
    assert list(four.leaderboard.mean_rank) == pytest.approx([1.297, 1.928, 2.831, 3.944], abs=5e-4)
    assert set(four.findings.run) == {"unet-early"}
    assert codes(four) == {"header-mismatch"}


def test_a_teams_volumes_give_its_rows_in_the_paper(data):
    volumes = pd.read_csv(data / "published/khened_volumes.csv").set_index("patient")
    columns = {f"{part}_{phase}v_ml": f"{part} {phase}v" for part in ("lv", "rv") for phase in ("ed", "es")}
    volumes[list(columns)].rename(columns=columns).assign(mass=volumes.myo_edv_ml * 1.05).to_csv("team.csv")
    ours = score("team.csv", data / "acdc/testing").clinical.set_index("measure")
    paper = pd.read_csv(data / "published/clinical.csv").query("method == 'Khened'")
    assert len(paper) == 5
    assert ours.loc[paper["index"].map(MEASURES), STATISTICS].to_numpy() == pytest.approx(
        paper[STATISTICS].to_numpy(), abs=0.06
    )


def test_the_published_figures_are_the_papers(data):
    observers = (
        table("observers", data / "published")
        .query("slices == 'all'")
        .rename(columns={"comparison": "method"})
    )
    paper = pd.concat([table("segmentation", data / "published"), observers]).dropna(subset="dice")
    ours = {
        (entry.name, structure, phase): tuple(entry.geometric[structure][at::2])
        for entry in (*ENTRIES_2017, *OBSERVERS)
        for structure in set(ACDC.structures) & set(entry.geometric)
        for at, phase in enumerate(PHASES)
    }
    assert ours == {
        (row.method, row.structure, row.phase): (row.dice, row.hd_mm) for row in paper.itertuples()
    }
    clinical = table("clinical", data / "published").dropna(subset="corr").to_dict("records")
    assert {(entry.name, name): own for entry in ENTRIES_2017 for name, own in entry.clinical.items()} == {
        (row["method"], MEASURES[row["index"]]): [row[name] for name in STATISTICS] for row in clinical
    }
    assert (
        table("diagnosis", data / "published").set_index("method").accuracy.to_dict()
        == DIAGNOSIS_ACCURACY_2017
    )


def test_the_test_set_shows_the_2017_entries_and_any_j_gives_the_same_bytes(cli, data):
    for jobs in (1, 2):
        ended = cli(
            data / "runs/unet-final",
            data / "runs/unet-mid",
            data / "acdc/testing",
            "--analyze",
            "-j",
            jobs,
            "-o",
            jobs,
        )
        assert "Isensee" in ended.out
    assert contents("1") == contents("2") != {}


def test_the_experts_against_themselves(cli, data):
    results = score(data / "acdc", data / "acdc", analyze=True)
    assert codes(results) == {"equals-reference"}
    anatomy, slices = results.tables["anatomy"], results.tables["slices"]
    counts = anatomy.fault[~anatomy.fault.str.contains("concave|not-round")].value_counts().to_dict()
    assert counts == {
        "lv-touches-background": 12,
        "rv-split": 10,
        "myo-split": 2,
        "rv-myo-gap": 2,
        "lv-touches-rv": 1,
    }
    n_flagged, n_slices = (len(each.groupby(["patient", "phase", "slice"])) for each in (anatomy, slices))
    assert n_flagged < 0.03 * n_slices == 0.03 * 2842


@pytest.mark.parametrize("run", ["acdc", *(f"runs/{run}" for run in RANKED)])
def test_no_false_alarm_without_labels(cli, data, run):
    findings = json.loads(cli("check", data / run, "--format", "json").out)["findings"]
    assert {finding["code"] for finding in findings} <= {"unofficial-name", "phase-guessed"}


def test_check_passes_against_every_kind_of_reference(cli, data):
    shutil.copytree(
        data / "acdc/testing",
        "hidden",
        ignore=shutil.ignore_patterns("*_gt.nii.gz"),
        copy_function=shutil.copyfile,
    )
    cli("index", data / "acdc/testing", "-o", "index.json")
    for reference in ([data / "acdc/testing"], ["index.json"], ["hidden"], []):
        assert cli("check", data / "runs/unet-final", *reference, "--strict").status == 0


@pytest.mark.parametrize("run", ["unet-early", "unet-mid"])
def test_packed_runs_pass_and_score_as_before(cli, data, run):
    reference = data / "acdc/testing"
    assert cli("pack", data / "runs" / run, reference, "-o", "packed.zip").status == 0
    assert cli("check", "packed.zip", reference, "--strict").status == 0
    same_scores(score("packed.zip", reference), score(data / "runs" / run, reference))


def test_mnms_gives_its_published_scores(data):
    results = score(
        data / "mnms/submission", data / "mnms/reference", labels="lv=1,myo=2,rv=3", also="masd_mm"
    )
    assert not codes(results)
    published = table("scores", data / "mnms").set_index("Name")
    assert len(results.cases) == 12
    for row in results.cases.itertuples():
        scores = published.loc[f"{row.patient}_{row.phase}_gt"]
        assert row.dice == pytest.approx(scores[f"Dice {row.structure}"], abs=1e-5)
        assert row.hd_mm == pytest.approx(scores[f"Hausdorff {row.structure}"], abs=1e-5)
        assert row.masd_mm == pytest.approx(scores[f"ASSD {row.structure}"], abs=1e-5)


def test_third_party_habits(data):
    masks = score(data / "third-party/modelmix-masks", data / "acdc/training", subset=True)
    assert set(masks.cases.dice) == {1}
    assert "rounded-labels" in codes(masks)
    both = data / "third-party/transunet-style"
    results = score(both, both)
    assert codes(results) == set()
    assert list(results.clinical.measure) == ["lv_ef", "rv_ef"]
    assert results.cases[["hd_mm", "volume_ml"]].isna().all(axis=None)
    assert results.cases.dice.max() < 1


def test_diagnoses(cli, data):
    assert "Khened" in cli("diagnosis", *sorted((data / "diagnosis").iterdir()), data / "acdc/testing").out
    accuracy = table("diagnosis", "acdc-diagnosis").query("metric == 'accuracy'").set_index("run").value
    assert accuracy.to_dict() == {"forest": 0.84, "forest-labels": 0.84, "logistic": 0.76}


@pytest.mark.parametrize("run", ["runs/unet-early", "runs/unet-final", "third-party/modelmix"])
def test_a_poor_model_is_no_doubt_but_its_flip_is(cli, data, run):
    truth = data / ("acdc/training" if "modelmix" in run else "acdc/testing")
    honest = score(data / run, truth, subset=True)
    Path("patients.txt").write_text("\n".join(set(honest.cases.patient)))
    assert cli("check", data / run, "--ignore", "unofficial-name").status == 0
    assert (
        cli(
            "host", "folder", "--input", data / run, "-r", truth, "--patients", "patients.txt", "-o", "public"
        ).status
        == 0
    )
    for path in Path(shutil.copytree(data / run, "flipped", copy_function=shutil.copyfile)).iterdir():
        rewrite(path, lambda labels: labels[:, :, ::-1])
    assert set(score("flipped", truth, subset=True).cases.status) == {"invalid"}
    same_scores(score("flipped", truth, subset=True, repair=True), honest)


def test_every_real_heart_fits_its_voxel_size_and_none_fits_a_wrong_one(data):
    assert score(data / "acdc", data / "acdc", resamples=1).ok
    for path in sorted(data.glob("acdc/*/*/*_gt.nii.gz"))[::5]:
        x, y, z = nib.load(path).header.get_zooms()
        for spacing in ((x, y, 1), (z, y, x), (x, x, x), (z, z, z)):
            with pytest.raises(UsageError, match="suspect-reference-spacing"):
                Scorer().add(load(path), load(path), patient="a", spacing=spacing)
