"""What follows from there being one table of measures, one assembly and one pass over the files."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from conformance.cohort import COHORTS, measures_of
from helpers import codes, contents, table

import acdc_score
from acdc_score.formats.sources import Entry


@pytest.mark.parametrize(("run", "reference"), [("nifti", "table"), ("table", "nifti"), ("nifti", "nifti")])
@pytest.mark.parametrize("phase", ["ED", "ES"])
def test_compare_takes_one_phase_as_score_does(cli, saved, run, reference, phase):
    paths = saved("run", run), saved("reference", reference)
    cli(*paths, "-o", "both")
    cli("compare", "both", "--phase", phase, "-o", "compared")
    cli(*paths, "--phase", phase, "-o", "scored")
    kept = {"ED": {"lv_edv", "rv_edv", "myo_mass"}, "ES": {"lv_esv", "rv_esv", "myo_esv"}}
    assert set(table("patients", "compared").measure) == kept[phase]
    for name in ("patients", "clinical", "geometric"):
        pd.testing.assert_frame_equal(table(name, "compared"), table(name, "scored"))


@pytest.mark.parametrize("view", [None, "SA"])
def test_a_table_by_subject_beside_several_views(saved, view):
    results = acdc_score.score(saved("run", "table"), saved("reference", "views"), view=view)
    assert results.ok
    assert list(results.clinical.n) == [3] * 10


@pytest.mark.parametrize("reference", ["nifti", "table"])
@pytest.mark.parametrize("cohort", ["lost-map", "empty-lv"])
def test_a_failure_fails_the_gates_of_its_measures(cli, saved, cohort, reference):
    gates = "--max", "lv_ef.mae=99", "--max", "lv_edv.mae=99"
    assert cli(saved(cohort, "nifti"), saved("reference", reference), *gates).status == 1
    assert list(table("gates").passed) == [False, True]


def test_a_truncated_cine_costs_only_its_subject(cli, saved):
    cine = Path(shutil.copytree(saved("run", "cines"), "run"), "patient002/patient002_gt.nii.gz")
    cine.write_bytes(cine.read_bytes()[:-200])
    assert cli("measure", "run", "--measures", "cine", "-o", "out").status == 1
    findings = table("findings", "out").query("severity == 'error'")
    assert set(zip(findings.code, findings.patient, strict=True)) == {("unreadable-file", "patient002")}
    volumes = table("measures", "out").set_index("patient").lv_edv.dropna()
    expected = measures_of(COHORTS["run"])
    assert volumes.to_dict() == pytest.approx(
        {name: expected[name, "lv_edv"] for name in ("patient001", "patient003")}
    )
    assert set(table("frames", "out").patient) == {"patient001", "patient003"}


def test_each_file_is_opened_once_for_all_runs(saved, monkeypatch):
    opened, open_entry = Counter(), Entry.open

    def counted(entry):
        opened[entry.on_disk] += 1
        return open_entry(entry)

    monkeypatch.setattr(Entry, "open", counted)
    runs = saved("run", "nifti"), saved("empty-lv", "nifti")
    assert codes(acdc_score.score(runs, saved("reference", "nifti"), measures="wall", jobs=1)) == {
        "empty-structure"
    }
    assert list(opened.values()) == [1] * 18


def test_host_takes_several_views(cli, saved):
    paths = "--input", saved("run", "views"), "--reference", saved("reference", "views")
    assert cli("host", "codabench", *paths, "-o", "public").status == 0
    scores = json.loads(contents("public")["scores.json"])
    widths = [32, 34, 36]  # of the reference's LV at ED. The run's is one voxel wider
    dice = sum(2 * width / (2 * width + 1) for width in widths) / 3
    assert scores["sa_dice_lv_ed"] == scores["la_dice_lv_ed"] == round(dice, 1)  # 3 patients get one digit
