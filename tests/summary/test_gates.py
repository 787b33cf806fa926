from pathlib import Path

import numpy as np
import pytest
from helpers import GOOD, POOR, REFERENCE, RV, box, contents, rewrite, score_one, stray, table

from acdc_score import ResultsError, score


def lose_rv(run):
    rewrite(run / "patient904_ES.nii.gz", lambda labels: labels * (labels != RV))


@pytest.mark.parametrize(
    "gate",
    [
        "--min dice=0.9",
        "--min Dice.MYO.es=0,85",
        "--min dice.ed=0.9",
        "--max hd95_mm.rv.es=3",
        "--max lv_ef.mae=2.5",
        "--max lv_edv.abs_bias=2",
        "--min lv_ef.corr=0.99",
    ],
)
def test_a_limit_passes_the_good_run_and_fails_the_poor(cli, gate):
    assert cli(GOOD, REFERENCE, *gate.split()).status == 0
    ended = cli(POOR, REFERENCE, *gate.split())
    assert ended.status == 1
    assert list(table("findings").code) == ["requirement-failed"]
    assert f"{gate[:5]} {gate.partition('=')[2].replace(',', '.')}" in ended.said


@pytest.mark.parametrize(
    "gate", ["--min=dise=0.9", "--max=lv_ef.rmse=1", "--min=dice.la=1", "--max=lv_edv.within_5=1"]
)
def test_a_misspelt_name_lists_the_valid_ones(cli, gate):
    ended = cli(GOOD, REFERENCE, gate)
    assert ended.status == 2
    assert "hd95_mm" in ended.err
    assert "abs_bias" in ended.err


@pytest.mark.parametrize(
    "gate", ["--min=dice", "--min=dice=nan", "--max=masd_mm=1", "--margin=dice=1", "--ignore=missing-case"]
)
def test_a_gate_that_cannot_work_is_wrong_usage(cli, gate):
    assert cli(GOOD, REFERENCE, gate).status == 2


def test_an_undefined_value_fails(cli, tmp_path):
    (tmp_path / "one.txt").write_text("patient901")
    ended = cli(GOOD, REFERENCE, "--patients", "one.txt", "--min", "lv_ef.corr=-1")
    assert ended.status == 1
    assert "undefined" in ended.err


def test_a_failure_fails_any_gate_on_its_measure(cli, good):
    lose_rv(good)
    assert cli(good, REFERENCE, "--max", "rv_ef.mae=1000").status == 1
    assert cli(good, REFERENCE, "--max", "rv_edv.mae=1000").status == 0


def test_strict_and_ignore(cli, good):
    lose_rv(good)
    assert cli(good, REFERENCE).status == 0
    assert cli(good, REFERENCE, "--strict").status == 1
    assert cli(good, REFERENCE, "--strict", "--ignore", "empty-structure").status == 0
    assert table("findings").empty


def test_a_regression_names_who_lost_most(cli):
    cli(GOOD, REFERENCE, "-o", "base")
    assert cli(GOOD, REFERENCE, "--baseline", "base", "--margin", "dice=0").status == 0
    ended = cli(POOR, REFERENCE, "--baseline", "base")
    before, after = (
        table("cases", folder).groupby("patient").dice.mean() for folder in ("base", "acdc-results")
    )
    assert ended.status == 1
    assert f"Lost most: {(after - before).idxmin()}" in ended.said
    assert "95% interval" in ended.said
    wide = [f"--margin={margin}" for margin in ("dice=0.2", "hd_mm=30", "patient.dice=1", "patient.lv_ef=99")]
    assert cli(POOR, REFERENCE, "--baseline", "base", *wide).status == 0


def test_an_improvement_is_no_regression(cli):
    cli(POOR, REFERENCE, "-o", "base")
    assert cli(GOOD, REFERENCE, "--baseline", "base").status == 0


def test_a_new_failure_is_a_regression_under_any_margin(cli, good):
    cli(POOR, REFERENCE, "-o", "base")
    lose_rv(good)
    assert (
        cli(good, REFERENCE, "--baseline", "base", "--margin", "dice=1", "--margin", "hd_mm=999").status == 1
    )
    assert table("findings").query("code == 'regression'").patient.tolist() == ["patient904"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([GOOD, "--nsd-tolerance=1"], "NSD tolerance"), ([GOOD, POOR], "holds several runs")],
)
def test_a_baseline_must_be_one_comparable_run(cli, arguments, cause):
    cli(*arguments, REFERENCE, "-o", "base")
    ended = cli(GOOD, REFERENCE, "--baseline", "base")
    assert ended.status == 2
    assert cause in ended.said


@pytest.mark.parametrize(
    "baseline", ["acdc-results", "./acdc-results/", "acdc-results/manifest.json", "link"]
)
def test_a_failed_run_never_replaces_its_baseline(cli, baseline):
    cli(GOOD, REFERENCE)
    Path("link").symlink_to("acdc-results")
    before = contents("acdc-results")
    for _ in range(2):
        ended = cli(POOR, REFERENCE, "--baseline", baseline)
        assert ended.status == 1
        assert "Nothing was saved" in ended.said
        assert "-o" in ended.err
    with pytest.raises(ResultsError, match="baseline"):
        score(POOR, REFERENCE, baseline=baseline).save()
    assert contents("acdc-results") == before
    assert cli(f"again={GOOD}", REFERENCE, "--baseline", baseline).status == 0
    assert list(table("leaderboard").run) == ["again"]


def test_a_percentage_gets_a_hint(cli):
    ended = cli(GOOD, REFERENCE, "--min", "dice=89")
    assert ended.status == 1
    assert "dice=0.89" in ended.said
    ended = cli(GOOD, REFERENCE, "--baseline=acdc-results", "--margin", "dice=2")
    assert ended.status == 0
    assert "cannot fail" in ended.said
    assert "dice=0.02" in ended.said
    assert "never above" not in cli(GOOD, REFERENCE, "--min", "hd_mm=89").said


def test_a_value_at_its_limit_passes():
    limits = {"dice": 600 / 616, "hd_mm": 30}
    assert score_one(stray(), box(), min=limits, max=limits).ok
    assert not score_one(stray(), box(), max={"hd_mm": 29.999}).ok


@pytest.mark.parametrize(("pixel_mm", "is_ok"), [(1, True), (1.0625, False)])
def test_the_default_margin_of_the_distance_is_one_mm(pixel_mm, is_ok):
    score_one(box(), box(), (pixel_mm, 2, 5)).save("base")
    assert (
        score_one(np.roll(box(), 1, 0), None, (pixel_mm, 2, 5), baseline="base", margin="dice=1").ok == is_ok
    )


@pytest.mark.parametrize(("n_voxels", "is_ok"), [(2, True), (4, False)])
def test_the_default_margin_of_dice_is_half_a_point(n_voxels, is_ok):
    score_one(box(), box()).save("base")
    worse = box()
    worse[8 : 8 + n_voxels, 8, 1] = 0  # costs n / (600 - n)
    assert score_one(worse, None, baseline="base", margin="hd_mm=99").ok == is_ok


def test_a_clinical_margin_fails_only_a_larger_error(cli):
    margins = ["--margin=dice=1", "--margin=hd_mm=99", "--margin=lv_ef.mae=0.5"]
    for run in (GOOD, POOR):
        cli(run, REFERENCE, "-o", run.name)
    assert cli(GOOD, REFERENCE, "--baseline=poor", *margins).status == 0
    ended = cli(POOR, REFERENCE, "--baseline=good", *margins)
    assert ended.status == 1
    assert "lv_ef.mae went from" in ended.said


def test_a_baseline_from_another_reference_is_refused(cli, reference):
    cli(GOOD, REFERENCE, "-o", "base")
    rewrite(reference / "patient905/patient905_frame01_gt.nii.gz", lambda labels: np.roll(labels, 1, 0))
    ended = cli(GOOD, reference, "--baseline", "base")
    assert ended.status == 2
    assert "its reference differs for patient905_ED" in ended.said


def volumes(path, factor=1.0, columns=("LVEDV", "LVESV", "RVEDV")):
    rows = [
        [f"p{at}", *(factor * (150 + 10 * at) / (1 + name.endswith("SV")) for name in columns)]
        for at in range(11)
    ]
    Path(path).write_text("\n".join(",".join(map(str, row)) for row in [("Patient", *columns), *rows]))
    return path


def test_a_measure_that_is_lost_fails_the_baseline(cli):
    truth, only_rv = volumes("truth.csv"), volumes("only-right.csv", columns=["RVEDV"])
    cli(truth, truth, "-o", "scored")
    cli("measure", truth, "-o", "measured")
    for ended in (
        cli(only_rv, truth, "--baseline", "scored"),
        cli("measure", only_rv, "--baseline", "measured", "-o", "new"),
    ):
        assert ended.status == 1
        assert "The baseline has lv_ef, and the run has none" in ended.said
        assert "none detected" not in ended.said


@pytest.mark.parametrize(("factor", "status"), [(1.04, 0), (1.06, 1), (2, 1)])
def test_without_dice_a_volume_s_error_may_grow_by_5_percent(cli, factor, status):
    cli(truth := volumes("truth.csv"), truth, "-o", "baseline")
    assert cli(volumes("run.csv", factor), truth, "--baseline", "baseline").status == status
    assert table("gates").set_index("name").limit["lv_edv.mae"] == 10
