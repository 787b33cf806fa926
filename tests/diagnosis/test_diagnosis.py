import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, REFERENCE, peak_mib
from scipy import stats
from sklearn import metrics

SIDES = [FIXTURES / f"diagnosis/sides-{name}.csv" for name in ("a", "b", "reference")]
ORDER = ["--order", "benign,malignant"]


def result(name):
    return pd.read_csv(f"acdc-diagnosis/{name}.csv", dtype={"class": str, "fold": str})


def values(run):
    return result("diagnosis").query("run == @run").set_index(["level", "metric", "class"]).value


def random_contest(n_classes, seed, n_patients=60):
    """Writes a.csv, b.csv and truth.csv. Probabilities are sixteenths, so many tie."""
    random = np.random.default_rng(seed)
    patients = np.repeat(np.arange(n_patients), random.integers(1, 4, n_patients))
    keys = pd.DataFrame({"patient": [f"p{each}" for each in patients], "unit": range(len(patients))})
    labels = random.integers(0, n_classes, len(patients))
    keys.assign(label=labels, fold=patients % 2).to_csv("truth.csv", index=False)
    runs = {}
    for run in "ab":
        chances = (np.eye(n_classes)[labels] * 0.4 + 1) / (n_classes + 0.4)
        runs[run] = random.multinomial(16, chances) / 16
        columns = {f"p_{at}": runs[run][:, at] for at in range(n_classes)}
        keys.assign(**columns).sample(frac=1, random_state=0).to_csv(f"{run}.csv", index=False)
    return patients, labels, runs


def per_patient(patients, labels, scores):
    largest = pd.DataFrame(scores).groupby(patients).max().to_numpy()
    if scores.shape[1] == 2:
        largest = np.c_[1 - largest[:, 1], largest[:, 1]]
    return pd.Series(labels).groupby(patients).max().to_numpy(), largest / largest.sum(axis=1, keepdims=True)


def called(scores):
    return np.array([np.flatnonzero(row == row.max())[-1] for row in scores])


def by_sklearn(labels, scores):
    predicted, classes = called(scores), range(scores.shape[1])
    areas = [metrics.roc_auc_score(labels == at, scores[:, at]) for at in classes]
    expected = {
        ("accuracy", "all"): metrics.accuracy_score(labels, predicted),
        ("majority_accuracy", "all"): np.bincount(labels).max() / len(labels),
        ("balanced_accuracy", "all"): metrics.balanced_accuracy_score(labels, predicted),
        ("f1", "all"): metrics.f1_score(labels, predicted, average="macro"),
        ("auc", "all"): np.mean(areas),
    }
    for at in classes:
        true, own = labels == at, predicted == at
        expected |= {
            ("sensitivity", str(at)): metrics.recall_score(true, own),
            ("specificity", str(at)): metrics.recall_score(~true, ~own),
            ("precision", str(at)): metrics.precision_score(true, own, zero_division=np.nan),
            ("f1", str(at)): metrics.f1_score(true, own),
            ("auc", str(at)): areas[at],
        }
    return expected


@pytest.mark.parametrize(("n_classes", "seed"), list(itertools.product((2, 5), range(3))))
def test_every_metric_equals_sklearn(cli, n_classes, seed):
    patients, labels, runs = random_contest(n_classes, seed)
    assert cli("diagnosis", "a.csv", "truth.csv", "--resamples", 20).status == 0
    for level, pair in {
        "unit": (labels, runs["a"]),
        "patient": per_patient(patients, labels, runs["a"]),
    }.items():
        assert values("a")[level].to_dict() == pytest.approx(by_sklearn(*pair), nan_ok=True)
        counts = result("confusion").query("level == @level")["count"]
        assert list(counts) == list(metrics.confusion_matrix(pair[0], called(pair[1])).flat)
    fold = result("folds").query("level == 'unit' and fold == '1' and metric == 'accuracy'")
    assert list(fold.value) == pytest.approx([(called(runs["a"]) == labels)[patients % 2 == 1].mean()])


def delong_by_pairs(positive, first, second):
    wins = [np.sign(scores[positive][:, None] - scores[~positive]) / 2 + 0.5 for scores in (first, second)]
    difference = wins[0] - wins[1]
    variance = sum(difference.mean(axis).var(ddof=1) / difference.shape[1 - axis] for axis in (0, 1))
    return 2 * stats.norm.sf(abs(difference.mean()) / np.sqrt(variance))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_paired_tests(cli, n_classes):
    patients, labels, runs = random_contest(n_classes, 5, 150)
    cli("diagnosis", "a.csv", "b.csv", "truth.csv", "--resamples", 20)
    (true, first), (_, second) = (per_patient(patients, labels, runs[run]) for run in "ab")
    pairs = result("pairs").query("level == 'patient'").set_index(["metric", "class"])
    wrong_a, wrong_b = called(first) != true, called(second) != true
    mcnemar = stats.binomtest(int(sum(wrong_a & ~wrong_b)), int(sum(wrong_a ^ wrong_b))).pvalue
    expected = [wrong_b.mean() - wrong_a.mean(), mcnemar, metrics.jaccard_score(wrong_a, wrong_b)]
    assert list(pairs.loc[("accuracy", "all"), ["difference", "p", "error_jaccard"]]) == pytest.approx(
        expected
    )
    for name, at in {"all": 1}.items() if n_classes == 2 else {str(at): at for at in range(5)}.items():
        assert pairs.p["auc", name] == pytest.approx(delong_by_pairs(true == at, first[:, at], second[:, at]))
    errors = result("errors").query("level == 'patient'")
    assert sum(errors.n_wrong == 2) == sum(wrong_a & wrong_b)


def test_intervals_resample_patients(cli):
    patients, labels, runs = random_contest(2, 1)
    cli("diagnosis", "a.csv", "truth.csv", "--resamples", 100, "--seed", 3)
    areas = []
    for drawn in np.random.default_rng(3).integers(0, 60, (100, 60)):
        rows = np.concatenate([np.flatnonzero(patients == patient) for patient in drawn])
        areas.append(metrics.roc_auc_score(labels[rows], runs["a"][rows, 1]))
    row = result("diagnosis").query("level == 'unit' and metric == 'auc'").iloc[0]
    assert [row.ci_low, row.ci_high] == pytest.approx(np.percentile(areas, (2.5, 97.5)))


def test_duplicating_every_unit_adds_no_certainty(cli):
    cli("diagnosis", *SIDES, *ORDER)
    intervals, tests = result("diagnosis"), result("pairs")
    for path in SIDES:
        rows = pd.read_csv(path)
        pd.concat([rows, rows.assign(unit=rows.unit + "2")]).to_csv(path.name, index=False)
    cli("diagnosis", *(path.name for path in SIDES), *ORDER)
    pd.testing.assert_frame_equal(result("diagnosis"), intervals)
    pd.testing.assert_frame_equal(result("pairs"), tests)


@pytest.mark.parametrize(
    ("rule", "predicted", "status"), [("max-prob", "a", 0), ("max-class", "c", 0), ("mean", "b", 1)]
)
def test_each_aggregation_by_hand(cli, rule, predicted, status):
    Path("truth.csv").write_text("patient,unit,label\np,1,a\np,2,b\np,3,c")
    Path("run.csv").write_text("patient,unit,p_a,p_b,p_c\np,1,.6,.4,0\np,2,0,.55,.45\np,3,.1,.44,.46")
    ended = cli("diagnosis", "run.csv", "truth.csv", "--order", "a,b,c", "--aggregate", rule, "--strict")
    row = result("confusion").query("level == 'patient' and count == 1").iloc[0]
    assert row.reference == "c"
    assert row.prediction == predicted
    assert ended.status == status


def test_the_challenges_text_against_an_acdc_folder(cli):
    Path("run.txt").write_text(
        (FIXTURES / "diagnosis/rules.txt").read_text().replace("patient905 NOR", " Patient905\tarv")
    )
    assert cli("diagnosis", "run.txt", REFERENCE).status == 0
    assert values("run")["patient", "accuracy", "all"] == 0.7
    assert np.isnan(values("run")["patient", "auc", "all"])


def test_the_console_warns_of_the_trivial_baseline(cli):
    said = cli("diagnosis", *SIDES, *ORDER).said
    assert "sides-b does no better than always guessing the commonest class, per patient" in said
    assert "Both levels side by side" in said
    assert "Confusion matrix of sides-a" in said


@pytest.mark.parametrize(
    ("lines", "code", "cause"),
    [
        ("", "missing-case", "no line for p2"),
        ("p2,0.9\np2,0.9", "duplicate-case", "run.csv, lines 3, 4"),
        ("p2,1.2", "unreadable-file", "run.csv, line 3: the probability p_1 is '1.2'"),
        ("p2,nan", "unreadable-file", "not a number"),
    ],
)
def test_a_bad_line_is_named_and_counts_as_wrong(cli, lines, code, cause):
    Path("truth.csv").write_text("patient,label\np1,0\np2,1\np3,1")
    Path("run.csv").write_text(f"patient,p_1\np1,0.2\n{lines}\np3,0.8")
    ended = cli("diagnosis", "run.csv", "truth.csv")
    assert ended.status == 1
    assert list(result("findings").code) == [code]
    assert cause in ended.said
    assert values("run")["patient", "accuracy", "all"] == 2 / 3
    assert values("run")["patient", "auc", "all"] == 0.5


def test_an_unknown_class(cli):
    Path("run.txt").write_text((FIXTURES / "diagnosis/rules.txt").read_text().replace("904 HCM", "904 HMC"))
    ended = cli("diagnosis", "run.txt", REFERENCE)
    assert ended.status == 1
    assert "unknown-label" in ended.err
    assert "line 4: the class 'HMC'" in ended.said


@pytest.mark.parametrize(
    ("truth", "run", "cause"),
    [
        ("patient,unit,label\np,l,x\np,r,y", "patient,unit,prediction\np,l,x", "--order"),
        ("patient,unit,label\np,l,0\np,r,1", "patient,prediction\np,1", "unit column"),
        ("patient,label\np,0", "patient,unit,prediction\np,l,1", "unit column"),
        ("patient,label\np,0\nP,1", "patient,prediction\np,1", "line 3: P is repeated"),
    ],
)
def test_what_cannot_be_scored_is_wrong_usage(cli, truth, run, cause):
    Path("truth.csv").write_text(truth)
    Path("run.csv").write_text(run)
    ended = cli("diagnosis", "run.csv", "truth.csv")
    assert ended.status == 2
    assert cause in ended.said
    assert not Path("acdc-diagnosis").exists()


@pytest.mark.parametrize(
    ("label", "run", "status", "accuracy"),
    [
        ("1", "p_1\np1,0.2\np2,0.9", 0, 0.5),
        ("sick", "p_well,p_sick\np1,0.8,0.2\np2,0.1,0.9", 0, 0.5),
        ("sick", "prediction\np1,well\np2,sick", 0, 0.5),
        ("sick", "p_sick\np1,0.2\np2,0.9", 1, 0),
    ],
)
def test_a_reference_of_one_class_gives_no_auc_and_no_free_accuracy(cli, label, run, status, accuracy):
    Path("truth.csv").write_text(f"patient,label\np1,{label}\np2,{label}")
    Path("run.csv").write_text(f"patient,{run}")
    assert cli("diagnosis", "run.csv", "truth.csv").status == status
    assert values("run")["patient", "accuracy", "all"] == accuracy
    assert np.isnan(values("run")["patient", "auc", "all"])


@pytest.mark.parametrize("label", ["NA", "nan", "N/A"])
def test_a_missing_label_is_no_class_unless_it_is_listed(cli, label):
    Path("truth.csv").write_text(f"patient,label\np1,a\np2,{label}\np3,b")
    Path("run.csv").write_text("patient,prediction\np1,a\np2,a\np3,b")
    ended = cli("diagnosis", "run.csv", "truth.csv")
    assert ended.status == 2
    assert "line 3" in ended.said
    assert cli("diagnosis", "run.csv", "truth.csv", "--order", f"a,b,{label}").status == 0


def test_probabilities_that_are_all_zero_are_no_answer(cli):
    Path("truth.csv").write_text("patient,label\np1,a\np2,b\np3,c")
    Path("run.csv").write_text("patient,p_a,p_b,p_c\np1,1,0,0\np2,0,1,0\np3,0,0,0")
    ended = cli("diagnosis", "run.csv", "truth.csv")
    assert ended.status == 1
    assert "line 4: every probability is 0" in ended.said
    assert values("run")["patient", "accuracy", "all"] == 2 / 3


def test_a_damaged_workbook_is_named(cli):
    Path("book.xlsx").write_bytes(b"PK\x03\x04\xff")
    for paths in (["book.xlsx", REFERENCE], [SIDES[0], "book.xlsx"]):
        assert "damaged, encrypted or no workbook" in cli("diagnosis", *paths).said


def test_shares_of_patients_have_exact_intervals(cli):
    patients, labels, runs = random_contest(5, 1)
    cli("diagnosis", "a.csv", "truth.csv", "--resamples", 2)
    true, scores = per_patient(patients, labels, runs["a"])
    right = {("accuracy", "all"): called(scores) == true}
    for at in range(5):
        right["sensitivity", str(at)] = called(scores)[true == at] == at
        right["specificity", str(at)] = called(scores)[true != at] != at
    rows = result("diagnosis").query("level == 'patient'").set_index(["metric", "class"])
    for key, hits in right.items():
        expected = stats.binomtest(int(hits.sum()), hits.size).proportion_ci()
        assert list(rows.loc[key, ["ci_low", "ci_high"]]) == pytest.approx(list(expected))


def test_fifty_of_fifty(cli):
    for file, column in (("run.csv", "prediction"), ("truth.csv", "label")):
        Path(file).write_text(f"patient,{column}\n" + "".join(f"p{at},{at % 2}\n" for at in range(50)))
    assert "0.929-1.000" in cli("diagnosis", "run.csv", "truth.csv").out


def test_the_p_of_units_is_the_t_test_of_the_patients_accuracies(cli):
    right = np.random.default_rng(4).random((2, 12, 6)) < np.array([0.8, 0.6])[:, None, None]
    units = pd.DataFrame(np.ndindex(12, 6), columns=["patient", "unit"])
    units.assign(label=1).to_csv("truth.csv", index=False)
    for run, answers in zip("ab", right, strict=True):
        units.assign(prediction=answers.ravel().astype(int)).to_csv(f"{run}.csv", index=False)
    cli("diagnosis", "a.csv", "b.csv", "truth.csv", "--resamples", 50_000)
    assert result("pairs").p[0] == pytest.approx(stats.ttest_rel(*right.mean(axis=2)).pvalue, rel=0.05)


def test_past_ten_runs_only_the_best_is_tested_against(cli):
    runs = [*(f"b{number}={SIDES[1]}" for number in range(10)), f"winner={SIDES[0]}"]
    said = cli("diagnosis", *runs, SIDES[2], *ORDER, "--resamples=5").said
    assert set(result("pairs").run_a) == {"winner"}
    assert "only against the best, winner" in said
    said = cli("diagnosis", *runs, SIDES[2], *ORDER, "--resamples=5", "--against=b3").said
    assert set(result("pairs").run_a) == {"b3"}
    assert "only against" not in said


def test_many_resamples_take_little_memory():
    runs = [f"run{number}={SIDES[0]}" for number in range(8)]
    assert peak_mib("diagnosis", *runs, SIDES[2], *ORDER, "--resamples=100000") < 300


def test_a_table_with_a_full_stop_in_its_name_gives_a_whole_finding(cli):
    Path("a. b.csv").write_text("patient,prediction,prediction\npatient901,NOR,NOR\n")
    ended = cli("diagnosis", "a. b.csv", REFERENCE)
    seen = "a. b.csv has the column 'prediction' twice."
    advice = "Keep one. Until then, all of the run counts as wrong."
    assert result("findings").message.tolist() == [f"{seen} {advice}"]
    assert f"{seen} -> {advice}" in ended.said


def test_stated_classes_give_the_accuracy_and_probabilities_the_auc(cli):
    """The threshold is 0.25, so the probabilities alone would call nobody."""
    Path("truth.csv").write_text("patient,unit,label\np1,a,0\np1,b,0\np2,a,0\np2,b,1\np3,a,1")
    Path("run.csv").write_text(
        "patient,unit,prediction,p_1\np1,a,0,0.1\np1,b,0,0.2\np2,a,0,0.1\np2,b,1,0.3\np3,a,0,0.15"
    )
    assert "in 1 row the class is not the most probable" in cli("diagnosis", "run.csv", "truth.csv").said
    assert result("findings").empty
    assert values("run")["unit", "accuracy", "all"] == pytest.approx(4 / 5)
    assert values("run")["patient", "accuracy", "all"] == pytest.approx(2 / 3)
    assert values("run")["unit", "auc", "all"] == pytest.approx(5 / 6)
