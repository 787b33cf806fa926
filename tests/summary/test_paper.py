"""The paper's table, methods, clinical agreement and the four rankings, against pandas and SciPy."""

import itertools
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import BROKEN, FIXTURES, GOOD, LABELS, LV, POOR, REFERENCE, load, rewrite, save, table
from medpy.metric import binary
from scipy import stats

from acdc_score import UsageError, score
from acdc_score.core.keys import Key
from acdc_score.options.steps import Ranking
from acdc_score.results.scores import Scores
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.paired_tests import kendall_tau, one_sided_wilcoxon_p
from acdc_score.stats.wins import resampled_runs_beaten
from acdc_score.summary.clinical import absolute_agreement
from acdc_score.summary.ranks.ranking import rank_runs

METADATA = FIXTURES / "metadata.csv"


def patient_means(cases, metric="dice"):
    return cases.groupby(["run", "patient"])[metric].mean().unstack()


def test_the_papers_table(cli):
    shown = cli(
        GOOD,
        POOR,
        REFERENCE,
        "--table",
        "paper",
        "--metrics",
        "dice,masd_mm",
        "--percent",
        "--format",
        "markdown",
    )
    cases = table("cases")
    dice, masd = (
        patient_means(cases).loc["good"],
        patient_means(cases.query("structure == 'RV'"), "masd_mm").loc["poor"],
    )
    assert shown.out.count("### ") == 1
    assert "std over patients" in shown.out
    assert f"| **{100 * dice.mean():.1f} ± {100 * dice.std():.1f}** |" in shown.out
    assert f"| {masd.mean():.1f} ± {masd.std():.1f}‡ |" in shown.out
    row = table("geometric").query("run == 'good' and structure == 'all' and phase == 'all'").iloc[0]
    assert row["mean"] == pytest.approx(dice.mean())
    assert row.std_patients == pytest.approx(dice.std())
    assert set(table("pairs").metric) == {"dice", "masd_mm"}


def test_the_chosen_metrics_decide_the_rank():
    results = score([GOOD, POOR], REFERENCE, metrics="sensitivity")
    ranks = results.cases.pivot(index=["patient", "phase", "structure"], columns="run", values="sensitivity")
    expected = ranks.rank(axis=1, ascending=False).mean()
    assert results.leaderboard.set_index("run").mean_rank.to_dict() == pytest.approx(expected.to_dict())
    with pytest.raises(UsageError, match="does not take volume_ml"):
        score(GOOD, REFERENCE, metrics="volume_ml")


def test_the_mean_of_measured_rows_is_only_a_note(cli):
    shown, cases = cli(BROKEN, REFERENCE), table("cases")
    measured = cases.query("status == 'ok'").dice.mean()
    assert table("geometric").query("structure == 'all' and phase == 'all'").mean_measured.iloc[
        0
    ] == pytest.approx(measured)
    assert f"would be: broken {measured:.3f} /" in shown.said
    assert f"{cases.dice.mean():.3f}!" in shown.out


def test_a_run_without_measured_rows_gets_no_such_note(cli):
    for path in Path(shutil.copytree(GOOD, "blank")).glob("*.nii.gz"):
        rewrite(path, np.zeros_like)
    shown = cli("blank", REFERENCE)
    assert "0.000!" in shown.out
    assert "would be" not in shown.said


def test_what_is_asked_for_is_shown(cli):
    shown = cli(
        GOOD, REFERENCE, "--also", "hd95_mm", "--metadata", METADATA, "--by", "vendor", "--format", "markdown"
    ).out
    cases = table("cases").merge(pd.read_csv(METADATA))
    assert f"| {cases[cases.structure == 'RV'].hd95_mm.mean():.2f} |" in shown
    for vendor, rows in cases.groupby("vendor"):
        assert (
            f"| {vendor} | {rows.patient.nunique()} | {rows[rows.structure == 'LV'].dice.mean():.3f} |"
            in shown
        )
    patients = table("patients").merge(pd.read_csv(METADATA)).query("measure == 'lv_ef'")
    errors = (
        (patients.reference - patients.value)
        .groupby(patients.vendor)
        .agg(["size", "mean", "std", lambda error: error.abs().mean()])
    )
    np.testing.assert_allclose(
        table("clinical_breakdown").query("by == 'vendor' and measure == 'lv_ef'").loc[:, "n":], errors
    )


def test_plain_fold_folders_only_label_patients(cli):
    for at, path in enumerate(sorted(GOOD.iterdir())):
        folder = Path("run", "fold0" if at < 6 else "fold_1" if at < 18 else "")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    shown = cli("run", REFERENCE, "--by", "fold", "--table", "paper", "--strict")
    dice = table("cases").dice
    folds = [dice[:18].mean(), dice[18:54].mean()]
    assert shown.status == 0
    assert len(dice) == 60
    assert "std over folds" in shown.said
    assert f"{np.mean(folds):.3f} ± {np.std(folds, ddof=1):.3f}" in shown.out


def test_published_entries_on_request(cli):
    assert "Wolterink" in cli(GOOD, REFERENCE, "--published").out


@pytest.fixture
def seeds():
    for name, run, shifts in (("ours", GOOD, (0, 1, -1)), ("theirs", POOR, (0, 1))):
        for seed, shift in enumerate(shifts):
            for path in Path(shutil.copytree(run, f"runs/{name}-seed{seed}")).iterdir():
                rewrite(path, lambda labels, shift=shift: np.roll(labels, shift, axis=0))


def test_methods(cli, seeds):
    shown = cli(
        "ours=runs/ours-*", "theirs=runs/theirs-seed0", "theirs=runs/theirs-seed1", f"one={GOOD}", REFERENCE
    )
    means = patient_means(table("cases"))
    ours, theirs = means.filter(like="ours", axis=0), means.filter(like="theirs", axis=0)
    runs = ours.mean(axis=1)
    row = table("methods").query("method == 'ours' and structure == 'all' and metric == 'dice'").iloc[0]
    assert row.n_runs == 3
    assert row["mean"] == pytest.approx(runs.mean())
    assert row["std"] == pytest.approx(runs.std())
    assert f"{runs.mean():.3f} ± {runs.std():.3f}" in shown.out
    assert "std over runs" in shown.said
    assert "One run only: one." in shown.said

    tests = (
        table("method_pairs")
        .query("metric == 'dice' and structure == 'all'")
        .set_index(["method_a", "method_b"])
    )
    for pair, a, b in ((("ours", "theirs"), ours, theirs), (("one", "ours"), means.loc[["one"]], ours)):
        differences = a.mean() - b.mean()
        parts = [
            (stats.sem(x) ** 2, len(x) - 1)
            for x in (differences, a.mean(axis=1), b.mean(axis=1))
            if len(x) > 1
        ]
        variance = sum(part for part, _ in parts)
        t = stats.t(
            variance**2 / sum(part**2 / freedom for part, freedom in parts), differences.mean(), variance**0.5
        )
        expected = [differences.mean(), *t.interval(0.95), 2 * min(t.cdf(0), t.sf(0))]
        assert list(tests.loc[pair, "difference":"p"]) == pytest.approx(expected)
    assert tests.p_holm.min() == pytest.approx(3 * tests.p.min())

    cli("compare", "acdc-results", "-o", "again")
    assert table("method_pairs", "again").equals(table("method_pairs"))
    by_library = score(
        {"ours": "runs/ours-*", "theirs": sorted(Path("runs").glob("theirs*")), "one": GOOD}, REFERENCE
    )
    assert list(by_library.tables["methods"]["mean"]) == pytest.approx(list(table("methods")["mean"]))


def test_methods_of_saved_runs_and_dropping(cli, seeds):
    for run in Path("runs").iterdir():
        cli(run, REFERENCE, "-o", f"saved/{run.name}")
    assert cli("compare", "ours=saved/ours*", "theirs=saved/theirs*", "--drop", "ours-seed2").status == 0
    assert table("methods").groupby("method").n_runs.max().to_dict() == {"ours": 2, "theirs": 2}
    assert "names no run" in cli("compare", "saved/ours-seed0", "--drop", "other").said


def test_a_path_that_exists_is_no_glob_and_folds_are_no_seeds(seeds):
    shutil.copytree(GOOD, "runs/ours-seed[01]")
    assert "methods" not in score("a=runs/ours-seed[01]", REFERENCE).tables
    for path in Path("runs/theirs-seed0").glob("patient901*"):
        path.unlink()
    with pytest.raises(UsageError, match="different cases"):
        score("a=runs/theirs*", REFERENCE, subset=True)


def test_icc_of_shrout_and_fleiss():
    """Their Table 2, for which their Table 4 gives 0.29."""
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert absolute_agreement(np.array(ratings, float)) == pytest.approx(0.29, abs=5e-4)


def test_reclassified_patients_and_the_clinical_table(cli):
    """The EFs of reference and prediction are 50 and 49, 60 and 30, and 45 and 41."""
    for name, sizes in {"a": (50, 51), "b": (40, 70), "c": (55, 59)}.items():
        for folder, es_voxels in zip(("truth", "run"), sizes, strict=True):
            for phase, count in (("ED", 100), ("ES", es_voxels)):
                save(
                    f"{folder}/{name}_{phase}.nii.gz",
                    np.uint8(LV * (np.arange(200) < count)).reshape(10, 10, 2),
                )
    shown = cli("run", "truth", "--table", "clinical", "--min", "lv_ef.icc=0.5")
    assert table("reclassified")[["patient", "threshold"]].values.tolist() == [
        ["b", 35],
        ["b", 40],
        ["a", 50],
        ["b", 50],
    ]
    assert "a LV ejection fraction (%) 50 50.0 49.0" in shown.said
    # The mean squares of patients, readers and error are 22.17, 204.17 and 127.17: ICC = -105 / 200.67.
    assert "LV ejection fraction (%) 3 11.7 -19.6 42.9 11.7 -0.523 67" in shown.said
    assert shown.status == 1
    assert "lv_ef.icc is" in shown.said


def test_clinical_figures_of_the_real_network(data):
    results = score(data / "runs/unet-final-cleaned", data / "acdc/testing", by="group")
    assert list(results.clinical.set_index("measure").icc[["lv_ef", "rv_ef"]].round(3)) == [0.983, 0.824]
    assert list(results.tables["reclassified"].query("measure == 'lv_ef'").patient) == [
        "patient120",
        "patient115",
        "patient134",
    ]
    biases = results.tables["clinical_breakdown"].query("measure == 'lv_ef'").set_index("level").bias
    assert list(biases[["HCM", "DCM"]].round(1)) == [3.3, -1.1]


def test_agreement_between_readers(cli, reference):
    shutil.rmtree(reference / "patient901")
    Path("model").mkdir()
    for path in POOR.iterdir():
        shutil.copy(path, f"model/{path.name.replace('.nii', '_pred.nii')}")
    assert cli("agreement", reference, "model", GOOD).status == 0
    rows = table("agreement", "acdc-agreement").query(
        "structure == 'RV' and phase == 'ES' and metric == 'dice'"
    )
    assert rows[["a", "b", "n"]].values.tolist() == [
        ["reference", "model", 9],
        ["reference", "good", 9],
        ["model", "good", 10],
    ]
    dice = [
        binary.dc(load(path) == LABELS["RV"], load(GOOD / path.name) == LABELS["RV"])
        for path in POOR.glob("*ES*")
    ]
    assert list(rows.iloc[2][["mean", "std"]]) == pytest.approx([np.mean(dice), np.std(dice, ddof=1)])
    clinical = table("clinical", "acdc-agreement").query("b == 'good' and a == 'reference'")
    assert list(clinical.bias) == pytest.approx(list(score(GOOD, reference).clinical.bias))


@pytest.mark.parametrize("size", [4, 9, 14, 30, 60])
def test_one_sided_tests_and_tau_are_scipys(size):
    random = np.random.default_rng(size)
    differences = np.r_[random.normal(0.3, 1, (2, size)), random.integers(-2, 4, (2, size))]
    for found, side in zip(one_sided_wilcoxon_p(differences), ("greater", "less"), strict=True):
        assert list(found) == pytest.approx(
            [stats.wilcoxon(row, alternative=side).pvalue for row in differences]
        )
    assert kendall_tau(*differences[2:]) == pytest.approx(stats.kendalltau(*differences[2:]).statistic)


def n_beaten(costs, **method):
    pairs = list(itertools.permutations(range(len(costs)), 2))
    tests = sorted(
        (stats.wilcoxon(costs[a], costs[b], alternative="less", **method).pvalue, a) for a, b in pairs
    )
    rejected = itertools.takewhile(lambda test: test[1][0] * (len(tests) - test[0]) < 0.05, enumerate(tests))
    return np.bincount([winner for _, (_, winner) in rejected], minlength=len(costs))


@pytest.mark.parametrize("seed", range(4))
def test_the_rules_median_and_test(seed):
    random, cases = (
        np.random.default_rng(seed),
        tuple(Key(f"p{at}", "", phase) for at in range(16) for phase in ("ED", "ES")),
    )
    values = random.normal(np.arange(4).reshape(4, 1, 1, 1) * 0.5, 1, (4, 32, 2, 2))
    runs = [
        Scores(cases, ("LV", "RV"), ("dice", "hd_mm"), np.full((32, 2), "ok"), of_run) for of_run in values
    ]
    costs = (values * [-1, 1]).reshape(4, 16, 2, 4)
    bootstrap = Bootstrap(20, seed)
    draws = [np.repeat(np.arange(16), weights) for weights in next(bootstrap.weights(16))]

    def by_medians(drawn):
        return stats.rankdata(np.median(costs[:, drawn], axis=1).reshape(4, -1), axis=0).mean(axis=1)

    medians, tests = (
        rank_runs(runs, ("dice", "hd_mm"), rule, bootstrap) for rule in (Ranking.MEDIAN, Ranking.TEST)
    )
    assert [run.mean_rank for run in medians] == pytest.approx(by_medians(np.arange(16)))
    firsts = np.mean([stats.rankdata(by_medians(drawn), "min") == 1 for drawn in draws], axis=0)
    assert [run.rank_shares[0] for run in medians] == pytest.approx(firsts)
    columns = costs.mean(axis=2).transpose(2, 0, 1)
    assert [run.mean_rank for run in tests] == pytest.approx(
        np.mean([stats.rankdata(-n_beaten(column)) for column in columns], axis=0)
    )
    expected = [n_beaten(columns[0][:, drawn], method="asymptotic") for drawn in draws]
    assert (resampled_runs_beaten(columns[0], bootstrap) == expected).all()


def test_whether_the_winner_depends_on_the_rule(cli, good):
    """`steady` is a little worse on all cases, and `good` has one outlier."""
    for path in Path(shutil.copytree(GOOD, "steady")).iterdir():
        rewrite(path, lambda labels: np.roll(labels, 1, axis=0))
    assert "does not depend on the rule: good" in cli(good, "steady", REFERENCE, "--analyze").said
    for path in good.glob("patient901*"):
        rewrite(path, lambda labels: np.roll(labels, 30, axis=1))
    assert "depends on the rule" in cli(good, "steady", REFERENCE, "--analyze").said
    winners = table("rankings").query("rank == 1").set_index("rule").run
    assert winners["mean"] == "steady"
    assert winners["median"] == "good"
    assert winners["mean-rank"] == "good"


def test_copies_are_a_note(cli, good):
    rewrite(good / "patient901_ED.nii.gz", lambda labels: np.roll(labels, 1, axis=0))
    ended = cli(f"copy={good}", GOOD, POOR, REFERENCE, "--strict")
    assert ended.status == 0
    assert "identical on most cases: copy, good." in ended.said


def test_the_public_page_names_no_patient(cli):
    page = cli(
        f"<i>={GOOD}", POOR, BROKEN, REFERENCE, "--analyze", "--table", "clinical", "--format", "html"
    ).out
    assert page.startswith("<!DOCTYPE html>")
    for told in ("&lt;i&gt;", "95% CI", "the rule mean-rank", "Kendall"):
        assert told in page
    assert "patient9" not in page
    assert table("leaderboard").signature[0] not in page


def test_diagnoses_by_group_and_fold_from_a_zip(cli):
    labels = {f"p{at}": "ab"[at % 2] for at in range(12)}
    wrong = {"p0", "p1", "p7"}
    Path("truth.csv").write_text(
        "patient,label\n" + "".join(f"{name},{label}\n" for name, label in labels.items())
    )
    Path("sent/maps").mkdir(parents=True)
    Path("sent/README.txt").write_text("p1 was hard to segment\n")
    Path("sent/maps/answers.txt").write_text(
        "".join(
            f"{name} {'ba'[label == 'b'] if name in wrong else label}\n" for name, label in labels.items()
        )
    )
    Path("facts.csv").write_text("ID,fold\n" + "".join(f"p{at},{at // 4}\n" for at in range(12)))
    shown = cli(
        "diagnosis",
        shutil.make_archive("sent", "zip", "sent"),
        "truth.csv",
        "--metadata",
        "facts.csv",
        "--by",
        "fold",
    )
    rows = table("breakdown", "acdc-diagnosis").query("metric == 'accuracy'")
    assert list(rows.group) == [0, 1, 2]
    assert list(rows.n) == [4] * 3
    assert list(rows.value) == [0.5, 0.75, 1]
    assert list(rows.iloc[1][["ci_low", "ci_high"]]) == pytest.approx(stats.binomtest(3, 4).proportion_ci())
    assert "0.750 ± 0.250" in shown.out
    shutil.copy("sent/maps/answers.txt", "sent/older.txt")
    assert "several files" in cli("diagnosis", "sent", "truth.csv").said


def test_each_case_counts_in_its_own_fold(cli):
    """Every ED lies in fold 0, and every ES but the first in fold 1."""
    for at, path in enumerate(sorted(POOR.iterdir())):
        (folder := Path("run", f"fold_{int(at % 2 and at > 1)}", "validation")).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(path, folder)
    shown = cli("run", REFERENCE, "--by", "fold", "--table", "paper", "--report", "-o", "saved")
    cases, findings = table("cases", "saved"), table("findings", "saved")
    folds = cases.groupby((cases.phase == "ES") & (cases.patient != "patient901")).dice.mean()
    assert list(findings.code) == ["train-test-overlap"] * 9
    assert "patient901" not in set(findings.patient)
    for ended in (shown, cli("compare", "saved", "--by", "fold", "--table", "paper")):
        assert f"{folds.mean():.3f} ± {folds.std():.3f}" in ended.out


def test_by_group_says_that_there_are_no_groups(cli):
    assert "--by group gives no table" in cli(POOR, GOOD, "--by", "group").said


def test_the_public_page_has_no_clinical_figure(cli):
    cli(GOOD, POOR, REFERENCE, "-o", "saved")
    page = cli("compare", "saved", "--format", "html").out
    assert "95% CI" in page
    assert not re.search(r"bias|corr|\bEF\b|\(ml\)", page, re.IGNORECASE)
