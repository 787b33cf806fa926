"""Regions, the tests between groups, and clinical measures in the ranking."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, GOOD, LV, POOR, REFERENCE, box, save, table
from scipy import stats

from acdc_score import UsageError, score
from acdc_score.stats.group_tests import friedman_p, kruskal_wallis_p

ONLY_LV = {"labels": "lv=3"}


@pytest.fixture(scope="module")
def grouped(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grouped")
    options = "--table", "paper", "--metadata", FIXTURES / "metadata.csv", "--by", "vendor,region"
    return folder, cli(POOR, REFERENCE, *options, "--format", "markdown", "-o", folder).out


def test_the_rank_tests_equal_scipys_with_ties():
    values = np.random.default_rng(0).integers(0, 5, (12, 3)).astype(float)
    samples = [values[:5, 0], values[:, 1], values[:8, 2] + 1]
    assert kruskal_wallis_p(samples) == pytest.approx(stats.kruskal(*samples).pvalue)
    assert friedman_p(values) == pytest.approx(stats.friedmanchisquare(*values.T).pvalue)


def test_regions_by_hand():
    """Three slices: the base is right, the middle has half of its area, and the apex is missed."""
    drawn = box()
    drawn[8:13, :, 2] = drawn[:, :, 3] = 0
    save("run/anna_ED.nii.gz", drawn), save("truth/anna_ED.nii.gz", box())
    rows = score("run", "truth", by="region", **ONLY_LV).tables["breakdown"]
    rows = rows.query("by == 'region' and structure == 'LV' and phase == 'all'")
    assert dict(zip(rows.level, rows["mean"], strict=True)) == pytest.approx(
        {"base": 1, "middle": 2 / 3, "apex": 0}
    )


def test_regions_are_over_patients(grouped):
    folder, printed = grouped
    slices = table("slices", folder).query("structure == 'RV'")
    region = np.select([slices.position < 1 / 3, slices.position > 2 / 3], ["base", "apex"], "middle")
    means = slices.groupby(["patient", region]).dice.mean().unstack()
    rows = table("breakdown", folder).query("by == 'region' and structure == 'RV' and phase == 'all'")
    base = rows.set_index("level").loc["base"]
    assert base["mean"] == pytest.approx(means.base.mean())
    assert base["std"] == pytest.approx(means.base.std())
    assert means.base.min() <= base.ci_low < base["mean"] < base.ci_high <= means.base.max()
    assert f"{means.base.mean():.3f} ± {means.base.std():.3f}" in printed
    p = table("group_tests", folder).query("by == 'region' and structure == 'RV'").p.item()
    assert p == pytest.approx(stats.friedmanchisquare(*means.dropna().to_numpy().T).pvalue)


def test_groups_have_their_spread_and_a_test(grouped):
    folder, printed = grouped
    means = table("cases", folder).query("structure == 'MYO'").groupby("patient").dice.mean()
    vendors = [of for _, of in means.groupby(pd.read_csv(FIXTURES / "metadata.csv", index_col=0).vendor)]
    p = stats.kruskal(*vendors).pvalue
    row = table("group_tests", folder).query("by == 'vendor' and structure == 'MYO' and metric == 'dice'")
    assert row.p.item() == pytest.approx(p)
    assert f"{vendors[0].mean():.3f} ± {vendors[0].std():.3f}" in printed
    assert f"| {p:.3f} |" in printed


def test_one_slice_has_no_regions():
    for folder in ("run", "truth"):
        save(f"{folder}/anna_ED.nii.gz", box()[:, :, 2:3])
    results = score("run", "truth", by="region", **ONLY_LV)
    assert "region" not in set(results.tables["breakdown"].by)
    assert "--by region gives no table" in " ".join(results.notes)


def test_a_column_called_region_keeps_its_meaning():
    Path("m.csv").write_text("patient,region\n" + "".join(f"{901 + at},{'NS'[at % 2]}\n" for at in range(10)))
    rows = score(GOOD, REFERENCE, metadata="m.csv", by="region").tables["breakdown"]
    assert set(rows.query("by == 'region'").level) == {"N", "S"}


def write_volumes(folder, edv, esv):
    """Six patients, with LVs of about so many voxels."""
    for at in range(6):
        for phase, n_voxels in (("ED", edv + 10 * at), ("ES", esv + 5 * at)):
            voxels = np.repeat([LV, 0], [n_voxels, 400 - n_voxels]).astype(np.uint8)
            save(f"{folder}/p{at}_{phase}.nii.gz", voxels.reshape(10, 10, 4), (10, 10, 10))


@pytest.fixture
def two_runs():
    """`near` has the better Dice in every case, and `scaled` the better EF in every patient."""
    for folder, volumes in {"truth": (200, 100), "near": (195, 108), "scaled": (170, 85)}.items():
        write_volumes(folder, *volumes)
    return ["near", "scaled"]


@pytest.mark.parametrize("rule", ["mean-rank", "mean", "median", "test"])
@pytest.mark.parametrize(
    ("metrics", "mean_ranks"),
    [("lv_ef", [2, 1]), ("dice,lv_ef", [1.5, 1.5]), ("dice,jaccard,lv_ef", [4 / 3, 5 / 3])],
)
def test_a_measure_weighs_as_much_as_a_metric(two_runs, rule, metrics, mean_ranks):
    board = score(two_runs, "truth", metrics=metrics, ranking=rule, resamples=20, **ONLY_LV).leaderboard
    assert list(board.sort_values("run").mean_rank) == pytest.approx(mean_ranks)


def test_a_measure_is_tested_and_shown_by_its_absolute_error(cli):
    ended = cli(GOOD, POOR, REFERENCE, "--metrics", "dice,lv_ef", "--table", "paper", "--against", "good")
    rows = table("patients").query("measure == 'lv_ef'")
    good, poor = ((of.value - of.reference).abs().to_numpy() for _, of in rows.groupby("run"))
    test = table("pairs").query("metric == 'lv_ef_error'")
    assert test.p.item() == pytest.approx(stats.wilcoxon(good, poor).pvalue)
    assert test.difference.item() == pytest.approx(np.mean(good - poor))
    assert f"{poor.mean():.1f} ± {poor.std(ddof=1):.1f}" in ended.out
    assert list(table("leaderboard").lv_ef_mae) == pytest.approx([good.mean(), poor.mean()])
    public = cli("compare", "acdc-results", "--metrics", "dice,lv_ef", "--format", "html").out
    assert "absolute error of the LV ejection fraction" in public
    assert "MAE" not in public
    assert "points" not in public


def test_a_lacking_value_is_the_worst(two_runs):
    Path("scaled/p0_ES.nii.gz").unlink()
    test = (
        score(two_runs, "truth", metrics="lv_ef", **ONLY_LV).tables["pairs"].query("metric == 'lv_ef_error'")
    )
    assert test.run_a.item() == "near"
    assert test.n_a_better.item() == 1
    assert test.n_b_better.item() == 5


def test_methods_are_ranked_and_tested_by_a_measure(cli, two_runs):
    for name in two_runs:
        shutil.copytree(name, f"{name}2")
    ended = cli("a=near*", "b=scaled*", "-r", "truth", "--labels", "lv=3", "--metrics", "lv_ef", "--analyze")
    assert list(table("method_rankings").query("rank == 1").method) == ["b"] * 4
    rows = table("patients").query("measure == 'lv_ef'")
    errors = (rows.value - rows.reference).abs().groupby(rows.run).apply(np.array)
    p = table("method_pairs").query("metric == 'lv_ef_error'").p.item()
    assert p == pytest.approx(stats.ttest_rel(errors["near"], errors["scaled"]).pvalue)
    assert "LV EF MAE (points)" in ended.out


@pytest.mark.parametrize(
    ("measure", "cause"),
    [("rv_ef", "there is none for near"), ("wall_max", "--measures wall"), ("lv_xx", "does not take")],
)
def test_a_measure_that_is_not_there_is_refused(two_runs, measure, cause):
    with pytest.raises(UsageError, match=cause):
        score(two_runs, "truth", metrics=measure, **ONLY_LV)


def test_entries_of_one_name_are_named_after_their_private_folders(cli):
    for team, run in (("anna", GOOD), ("ben", POOR)):
        upload = shutil.copytree(run, f"in/{team}/submission")
        cli(
            "host",
            "folder",
            "--input",
            upload,
            "--reference",
            REFERENCE,
            "-o",
            "out",
            "--private",
            f"private/{team}",
        )
    assert list(json.loads(cli("compare", "private/anna", "private/ben", "--format", "flat").out)) == [
        "anna",
        "ben",
    ]
