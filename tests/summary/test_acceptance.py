import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dicom_inputs import seg, series
from dicom_inputs import write as write_dicom
from helpers import GOOD, POOR, REFERENCE, SPACING, heart, save, table
from scipy import stats

import acdc_score
from acdc_score.stats.agreement_limits import limit_intervals
from acdc_score.stats.bootstrap import Bootstrap


def write(path, ef, **more):
    pd.DataFrame({"Patient": [f"p{at}" for at in range(len(ef))], "LVEF": ef, **more}).to_csv(
        path, index=False
    )
    return path


def normal_scores(n):
    """A sample that is as normal as can be, with mean 0 and std 1."""
    values = stats.norm.ppf((np.arange(n) + 0.5) / n)
    return values / values.std(ddof=1)


def judged(errors, accept, **options):
    truth = np.linspace(40, 65, len(errors))
    return acdc_score.score(
        write("run.csv", truth - errors), write("truth.csv", truth), accept=accept, **options
    )


@pytest.mark.parametrize(
    ("bias", "tolerance", "verdict"),
    [
        # With 50 patients and a std of 3, the bias is known to ±0.85 and a limit to about ±1.5.
        (2, "bias=3", "met"),
        (-2, "bias=3", "met"),
        (2.5, "bias=3", "undecided"),
        (-3.5, "bias=3", "undecided"),
        (4, "bias=3", "not-met"),
        (-4, "bias=3", "not-met"),
        (1, "loa=10", "met"),
        (-3.5, "loa=10", "undecided"),
        (6, "loa=10", "not-met"),
        (-6, "loa=10", "not-met"),
        (0, "loa=4", "not-met"),
    ],
)
def test_the_whole_interval_decides(bias, tolerance, verdict):
    results = judged(bias + 3 * normal_scores(50), f"lv_ef.{tolerance}")
    (row,) = results.tables["acceptance"].itertuples()
    assert row.verdict == verdict
    assert results.ok == (verdict == "met")
    assert pd.isna(row.n_needed) == (verdict != "undecided")
    assert abs(row.value) == pytest.approx(abs(bias) + 1.96 * 3 * tolerance.startswith("loa"))


@pytest.mark.parametrize("bias", [2.5, 3.5])
def test_n_needed_is_that_of_students_interval(bias):
    (n_needed,) = judged(bias + 3 * normal_scores(50), "lv_ef.bias=3").tables["acceptance"].n_needed
    assert n_needed == pytest.approx((2 * 3 / 0.5) ** 2, rel=0.2)


def test_few_patients_and_failures_are_never_accepted():
    (row,) = judged(np.zeros(5), "lv_ef.bias=3").tables["acceptance"].itertuples()
    assert row.verdict == "undecided"
    assert row.n_needed == 6
    assert judged(np.zeros(6), ["lv_ef.bias=3", "lv_ef.loa=1"]).ok
    assert not judged(np.r_[np.nan, np.zeros(30)], "lv_ef.bias=3").ok
    assert list(judged(np.zeros(9), "rv_ef.bias=3").tables["acceptance"].verdict) == ["undecided"]


@pytest.mark.parametrize(
    "typed", ["dice=0.9", "lv_ef=3", "lv_ef.corr=1", "lv_ef.bias=-3", "liver_volume.bias=1"]
)
def test_what_is_no_tolerance(cli, typed):
    assert cli(GOOD, REFERENCE, "--accept", typed).status == 2


@pytest.mark.parametrize("n", [6, 20, 200])
def test_intervals_of_the_limits_hold_the_exact_ones_of_normal_errors(n):
    _, (low, high) = limit_intervals(normal_scores(n), np.arange(n), Bootstrap(2000, 0))
    exact = stats.nct.ppf([0.025, 0.975], n - 1, 1.96 * n**0.5) / n**0.5
    assert low <= exact[0] + 0.02
    assert exact[1] - 0.02 <= high <= 1.96 + 2 * (exact[1] - 1.96)


@pytest.mark.parametrize(("kind", "least"), [(stats.norm(), 0.93), (stats.t(5), 0.92), (stats.expon(), 0.9)])
def test_coverage_of_the_limits(kind, least):
    generator, bootstrap, true = np.random.default_rng(0), Bootstrap(500, 0), kind.mean() + 1.96 * kind.std()
    ends = np.array(
        [
            limit_intervals(kind.rvs(size=50, random_state=generator), np.arange(50), bootstrap)[1]
            for _ in range(400)
        ]
    )
    assert ((ends[:, 0] <= true) & (true <= ends[:, 1])).mean() >= least


def test_a_second_reader(cli):
    truth, spread = np.linspace(30, 65, 40), np.abs(normal_scores(40))
    model, reader = truth - 2 - spread, truth + spread[::-1] / 2
    paths = write("model.csv", model), write("reader.csv", reader[:30]), write("truth.csv", truth)
    ended = cli(*paths[:2], "-r", paths[2], "--against", "reader", "--subset")
    (row,) = table("pairs").itertuples()
    differences = (np.abs(reader - truth) - np.abs(model - truth))[:30]
    assert row.metric == "lv_ef_error"
    assert row.run_a == "reader"
    assert row.run_b == "model"
    assert row.n == 30
    assert row.n_a_better == 30
    assert row.difference == pytest.approx(differences.mean(), rel=1e-3, abs=1e-5)
    assert row.p == pytest.approx(stats.wilcoxon(differences).pvalue, rel=1e-3, abs=1e-5)
    assert f"model is off by {-differences.mean():.1f} points more than reader" in ended.said
    assert "so it is worse" in ended.said
    assert f"reads {2 + spread.mean():.1f} points lower" in ended.said


def test_who_changes_category(cli):
    write("truth.csv", [60, 60, 52], RVEF=[42, 44, 38])
    write("run.csv", [60, 60, 49.97], RVEF=[39, 47.5, 37])
    ended = cli("run.csv", "truth.csv")
    assert table("reclassified")[["patient", "threshold"]].to_numpy().tolist() == [["p2", 50], ["p0", 40]]
    assert "2 of 3 patients change category" in ended.out
    assert "49.97" in ended.out
    cli("run.csv", "truth.csv", "--threshold", "rv_ef=45", "--threshold", "RV_EF=37,5")
    assert list(table("reclassified").query("measure == 'rv_ef'").threshold) == [37.5, 45]
    assert cli("run.csv", "truth.csv", "--threshold", "dice=1").status == 2


def test_agreement_saves_each_patient(cli):
    cli(POOR, REFERENCE, "-o", "scored")
    cli("agreement", REFERENCE, POOR, "-o", "agreed")
    scored, agreed = table("patients", "scored"), table("patients", "agreed")
    assert list(agreed.value_a) == list(scored.reference)
    assert list(agreed.value_b) == list(scored.value)
    assert list(table("cases", "agreed").dice) == list(table("cases", "scored").dice)


def test_volumes_and_the_infarct_s_share_where_there_is_no_phase():
    healthy = heart(shape=(50, 26, 7), lv=1, myo=2, rv=0)
    ill, speck = healthy.copy(), healthy.copy()
    ill[8:11, 4:12, 2:4], ill[9, 6:9, 2], speck[8, 4:6, 2] = 3, 4, 3
    for name, true, drawn in (("N1", healthy, speck), ("P1", ill, ill)):
        save(f"truth/{name}/Contours/{name}.nii.gz", true)
        save(f"run/{name}.nii.gz", drawn)
    results = acdc_score.score("run", "truth", dataset="emidec", max="infarct_volume.mae=1")
    rows, n_muscle = results.patients.set_index(["patient", "measure"]), (12 * 12 - 5 * 6) * 4
    assert list(rows.loc["N1", "infarct_volume"][["value", "reference"]]) == pytest.approx([2 * 0.0225, 0])
    assert rows.reference["P1", "infarct_share"] == pytest.approx(100 * 48 / n_muscle)
    assert rows.reference["P1", "myo_volume"] == pytest.approx(n_muscle * 0.0225)
    assert results.ok
    results.save("saved")
    assert Path("saved/patients.csv").read_text().count("noreflow_volume") == 2


ONE_FAR_OFF = np.r_[2 * normal_scores(19), 15.9]


def test_a_limits_interval_stays_near_the_largest_error():
    (row,) = judged(ONE_FAR_OFF, "lv_ef.loa=10").tables["acceptance"].itertuples()
    assert 15.9 < row.ci_high < 1.5 * 15.9


def test_with_n_needed_patients_a_limit_is_met_about_half_of_the_time():
    (n_needed,) = judged(ONE_FAR_OFF, "lv_ef.loa=11").tables["acceptance"].n_needed
    samples, bootstrap = np.random.default_rng(0).choice(ONE_FAR_OFF, (100, n_needed)), Bootstrap(300, 0)
    ends = [limit_intervals(errors, np.arange(n_needed), bootstrap) for errors in samples]
    assert 0.35 < np.mean(np.abs(ends).max(axis=(1, 2)) <= 11) < 0.75


def test_the_share_within_a_tolerance_has_an_exact_interval():
    errors = np.array([0, 1, -2, 3, -5, 5.5, -9, np.nan])
    (row,) = judged(errors, "lv_ef.loa=5").tables["acceptance"].itertuples()
    assert row.n == 8
    assert row.n_within == 5
    assert (row.within_ci_low, row.within_ci_high) == pytest.approx(stats.binomtest(5, 8).proportion_ci())


@pytest.mark.parametrize(
    ("more", "heading"), [([], "Undecided, with 1 open"), (["--accept", "lv_ef.loa=1"], "Failed, with 2")]
)
def test_an_undecided_tolerance_is_headed_so(cli, more, heading):
    judged(ONE_FAR_OFF, None)
    ended = cli("run.csv", "truth.csv", "--accept", "lv_ef.loa=10", *more)
    assert ended.out.startswith(heading)
    assert heading in ended.err
    assert ended.status == 1


def test_the_note_names_the_model_and_has_the_digest_of_its_files(cli):
    efs = np.linspace(40, 65, 8)
    run = write("run.csv", efs + normal_scores(8), **{"Software": "Acme Heart", "Software version": "2.1"})
    listing = f"{hashlib.sha256(Path(run).read_bytes()).hexdigest()}  run.csv\n"
    cli(run, write("truth.csv", efs), "--accept", "lv_ef.loa=10", "-o", "first")
    cli("compare", "first", "--accept", "lv_ef.loa=10", "--report")
    page = Path("acdc-results/report.html").read_text("utf-8")
    assert "the model: Acme Heart 2.1." in page
    assert hashlib.sha256(listing.encode()).hexdigest() in page
    assert "8 of 8" in page
    assert "wider than the textbook" in page


def test_dicom_names_its_algorithm_and_program():
    images = series(heart().shape, SPACING)
    for phase, labels in (("ED", heart(2)), ("ES", heart())):
        drawn = seg(labels, images)
        drawn.Manufacturer, drawn.ManufacturerModelName, drawn.SoftwareVersions = (
            "Acme",
            "Heart",
            ["2.1", "b7"],
        )
        drawn.SegmentSequence[0].update(
            {"SegmentAlgorithmType": "AUTOMATIC", "SegmentAlgorithmName": "DeepLV"}
        )
        write_dicom(drawn, f"run/patient1_{phase}.dcm")
    models = acdc_score.score("run", "run").manifest["runs"]["run"]["models"]
    assert models == ["DeepLV, written by Acme Heart 2.1 b7"]
