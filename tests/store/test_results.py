"""Saving results, opening them, and `compare`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import BROKEN, FIXTURES, GOOD, POOR, REFERENCE, ROOT, contents, heart, moved, rewrite, table

from acdc_score import ResultsError, load_results, score

SAVED = ROOT / "tests/saved"
COLUMNS = {
    "cases": "run patient phase structure status dice jaccard sensitivity specificity precision hd_mm "
    "hd95_mm assd_mm nsd volume_ml reference_volume_ml",
    "patients": "run patient group measure unit status value reference",
    "geometric": "run structure phase metric n n_failed mean std median ci_low ci_high",
    "clinical": "run measure unit n n_failed corr bias std mae loa_low loa_high within_5 bias_ci_low "
    "bias_ci_high mae_ci_low mae_ci_high",
    "leaderboard": "rank run cohort signature n_cases n_failed dice hd_mm mean_rank rank_low "
    "rank_high dice_lv_ed",
    "findings": "run severity code patient phase file message",
    "pairs": "metric structure run_a run_b n difference ci_low ci_high p p_holm",
    "slices": "run patient phase structure slice position dice",
    "anatomy": "run patient phase slice fault in_reference",
    "breakdown": "run by level structure phase metric n n_failed mean ci_low ci_high",
    "levels": "run structure level n n_failed dice",
}


def tables_of(folder):
    """Without the ranks under each rule, which a plain run leaves out and `compare` adds."""
    return {
        name: data
        for name, data in contents(folder).items()
        if name.endswith(".csv") and name != "rankings.csv"
    }


def test_the_promised_columns(cli):
    cli(GOOD, POOR, REFERENCE, "--analyze")
    for name, columns in COLUMNS.items():
        assert Path(f"acdc-results/{name}.csv").read_text().startswith(columns.replace(" ", ","))


def test_format_1_opens_whole():
    """Its run `broken` lacks maps, so the measures that counted them as 0 ml are corrected."""
    load_results(SAVED / "format-1-diagnosis").save("diagnosis")
    assert contents("diagnosis") == contents(SAVED / "format-1-diagnosis")
    results = load_results(SAVED / "format-1")
    assert set(COLUMNS) < set(results.tables)
    results.save("opened")
    for name in COLUMNS:
        saved, opened = table(name, SAVED / "format-1"), table(name, "opened")
        if name in ("patients", "clinical", "leaderboard"):
            saved, opened = (each.query("run != 'broken'").reset_index(drop=True) for each in (saved, opened))
        pd.testing.assert_frame_equal(opened[saved.columns], saved)
    board, clinical = results.leaderboard.set_index("run"), results.clinical.set_index(["run", "measure"])
    assert list(board.index) == ["broken", "poor"]
    assert board.lv_edv_bias["broken"] == clinical.bias["broken", "lv_edv"] == pytest.approx(0, abs=1)
    lost = results.cases.query("status in ('missing', 'invalid')").patient
    fractions = results.patients.query("run == 'broken' and measure == 'lv_ef'").set_index("patient").value
    assert set(fractions.index[fractions.isna()]) == set(lost) != set()


def test_format_1_is_comparable_with_new_results(cli):
    Path("three.txt").write_text("patient901\npatient902\npatient906")
    cli(f"new={POOR}", REFERENCE, "--patients", "three.txt", "-o", "new")
    cli("compare", SAVED / "format-1", "new", "-o", "both")
    board = table("leaderboard", "both").set_index("run")
    assert set(board.cohort) == {1}
    assert board.dice["new"] == board.dice["poor"]


@pytest.mark.parametrize(
    "folder",
    ["format-1-methods", "format-1-agreement", "format-2", "format-3", "format-3-measure", "format-4/0"],
)
def test_later_samples_open_whole(folder):
    load_results(SAVED / folder).save(folder)
    assert contents(folder) == contents(SAVED / folder)


def test_format_3_is_comparable_with_new_results(cli):
    Path("three.txt").write_text("patient901\npatient902\npatient906")
    three = ("--patients", "three.txt")
    assert (
        cli(f"new={POOR}", REFERENCE, *three, "--baseline", SAVED / "format-3/poor", "-o", "new").status == 0
    )
    assert set(table("changes", "new").query("metric == 'dice'").change) == {0}
    assert cli("measure", POOR, *three, "--baseline", SAVED / "format-3-measure", "-o", "later").status == 0


def test_the_shards_of_format_4_join_and_are_comparable_with_new_results(cli):
    Path("three.txt").write_text("patient901\npatient902\npatient906")
    assert (
        "2 shards were joined" in cli("compare", SAVED / "format-4/0", SAVED / "format-4/1", "-o", "old").said
    )
    assert cli(POOR, REFERENCE, "--patients", "three.txt", "--baseline", "old", "-o", "new").status == 0
    assert set(table("changes", "new").query("metric == 'dice'").change) == {0}


def lay_out_arrays():
    """What the samples of format 2 were made from: other structures, no phase and no voxel size."""
    for folder, change in (("truth", np.copy), ("run", moved)):
        Path(folder).mkdir()
        for size in range(3):
            np.save(f"{folder}/case{size}.npy", change(heart(size)))


def test_format_2_is_comparable_with_new_results(cli):
    lay_out_arrays()
    labels = ("--labels", "lv=3,wall=2+3,background=1")
    assert cli("new=run", "truth", *labels, "--baseline", SAVED / "format-2", "-o", "new").status == 0
    assert cli("compare", SAVED / "format-2", "new").status == 0
    board = table("leaderboard").set_index("run")
    assert set(board.cohort) == {1}
    assert board.dice["new"] == board.dice["run"]
    assert cli("check", "run", SAVED / "index-2.json", *labels, "--strict").status == 0


def test_an_index_of_format_1_opens(cli):
    assert cli("check", GOOD, SAVED / "index-1.json", "--strict").status == 0


@pytest.mark.parametrize(
    "options", [[], ["--analyze"], ["--also=masd_mm", "--metadata", FIXTURES / "metadata.csv"]]
)
def test_compare_gives_the_tables_of_scoring_together(cli, options):
    cli(GOOD, POOR, BROKEN, REFERENCE, "-o", "together", *options)
    for run in (GOOD, POOR, BROKEN):
        cli(run, REFERENCE, "-o", run.name, *options)
    for order in (["good", "poor", "broken"], ["broken", "poor", "good"]):
        assert cli("compare", *order).status == 1
        compared, together = tables_of("acdc-results"), tables_of("together")
        assert set(compared) == set(together) != set()
        # Where runs differ from each other is a reason for review, and only the images show it.
        assert all(compared[name] == together[name] for name in together if not name.startswith("review"))


def test_compare_takes_common_patients_and_shared_columns(cli, good):
    for path in good.glob("patient901*"):
        path.unlink()
    cli(good, REFERENCE, "--subset", "--also=masd_mm,asd_voxels", "-o", "a")
    cli(POOR, REFERENCE, "--also=masd_mm", "-o", "b")
    cli(f"new={good}", POOR, REFERENCE, "--common", "--also=masd_mm", "-o", "together")
    cli("compare", "new=a", "b", "--common")
    assert tables_of("acdc-results") == tables_of("together") != {}
    cli("compare", "a", "b")
    assert list(table("leaderboard").cohort) == [1, 2]


@pytest.mark.parametrize(
    "name", ["+1", "-x", "@SUM(A1)", "=1+1", "'quoted", ' a, "b";\tc', "NA", "1.0", "心"]
)
def test_a_name_is_no_formula_and_comes_back(cli, name):
    score({name: GOOD}, REFERENCE).save("saved")
    stored = pd.read_csv("saved/leaderboard.csv", dtype=str, keep_default_na=False).run[0]
    assert stored[0] not in "=+-@\t"
    assert (
        json.loads(cli("compare", "saved", "--format", "json").out)["tables"]["leaderboard"][0]["run"] == name
    )


def edit_manifest(folder, **fields):
    path = Path(folder, "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: edit_manifest("b", format=99), "newer format 99"),
        (lambda: edit_manifest("b", definitions=0), "definitions"),
        (lambda: edit_manifest("b", reference={}), "damaged"),
        (lambda: Path("b/manifest.json").unlink(), "no manifest.json"),
        (lambda: Path("b/clinical.csv").unlink(), "clinical.csv"),
        (lambda: table("cases", "b")[:-3].to_csv("b/cases.csv", index=False), "57 rows"),
        (lambda: table("cases", "b").round(9).to_csv("b/cases.csv", index=False), "rounded"),
        (lambda: score(POOR, REFERENCE, nsd_tolerance=1).save("b"), "NSD tolerances"),
    ],
)
def test_compare_refuses_and_says_why(cli, damage, cause):
    cli(GOOD, REFERENCE, "-o", "a")
    cli(POOR, REFERENCE, "-o", "b")
    damage()
    ended = cli("compare", "a", "b")
    assert ended.status == 2
    assert cause in ended.said
    assert not Path("acdc-results").exists()


def test_a_changed_reference_changes_the_signature(cli, reference):
    cli(GOOD, REFERENCE, "-o", "a")
    rewrite(reference / "patient905/patient905_frame01_gt.nii.gz", lambda labels: labels[:, :, ::-1])
    cli(POOR, reference, "-o", "b")
    assert table("leaderboard", "a").signature[0] != table("leaderboard", "b").signature[0]
    assert "patient905_ED differs" in cli("compare", "a", "b").said


def test_the_signature_ignores_names_and_how_runs_were_read():
    for path in REFERENCE.glob("*/*_gt.nii.gz"):
        Path("renamed").mkdir(exist_ok=True)
        shutil.copy(path, "renamed/" + path.name.replace("patient", "heart"))
    other = score("renamed", "renamed", seed=4, keep_largest="heart")
    assert other.leaderboard.signature[0] == score(GOOD, REFERENCE).leaderboard.signature[0]


def test_results_saved_again_with_semicolons_give_the_same(cli):
    cli(GOOD, POOR, REFERENCE, "-o", "saved")
    before = tables_of("saved")
    table("cases", "saved").to_csv(
        "saved/cases.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n"
    )
    assert cli("compare", "saved").status == 0
    assert tables_of("acdc-results") == before


def test_a_rerun_replaces_its_own_files_and_no_other(cli):
    cli(GOOD, POOR, REFERENCE, "-o", "out")
    Path("out/notes.txt").write_text("mine")
    Path("out/levels.csv").write_text("mine")
    assert cli(GOOD, REFERENCE, "-o", "out").status == 0
    after = contents("out")
    assert "pairs.csv" not in after
    assert after["notes.txt"] == b"mine"
    assert after["levels.csv"] == b"mine"
    assert cli(POOR, REFERENCE, "-o", "out", "--analyze").status == 2
    assert contents("out") == after


def test_compare_loses_nothing_of_its_input(cli):
    cli(GOOD, REFERENCE)
    cli(POOR, REFERENCE, "-o", "other")
    before = contents("acdc-results")
    assert cli("compare", "acdc-results", "other").status == 0
    assert cli("compare", "acdc-results", "other", "-o", "acdc-results", "--drop", "good").status == 2
    assert contents("acdc-results") == before


def test_a_manifest_cannot_reach_outside_its_folder():
    results = score(GOOD, REFERENCE)
    results.save("out")
    Path("precious.csv").write_text("mine")
    edit_manifest("out", files={"../precious.csv": {}})
    with pytest.raises(ResultsError):
        results.save("out")
    assert Path("precious.csv").exists()


def test_an_empty_table_has_the_types_of_a_full_one():
    types = []
    for run in (GOOD, BROKEN):
        score(run, REFERENCE).save("out")
        types.append(json.loads(Path("out/manifest.json").read_text())["files"]["findings.csv"]["columns"])
    assert types[0] == types[1] == dict.fromkeys(COLUMNS["findings"].split(), "text")
