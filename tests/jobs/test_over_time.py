"""`agreement --rescan`, and `compare` on results of `measure`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import GOOD, LV, REFERENCE, heart, save, table
from scipy import stats

import acdc_score
from acdc_score.stats.drift import unpaired_changes

FIRST, SECOND = {"a1": 60, "b2": 55, "c3": 40, "d4": 33}, {"a1": 62, "b2": 51, "c3": 41}
WITHIN_SD = ((4 + 16 + 1) / 3 / 2) ** 0.5


def write(path, efs, **more):
    Path(path).parent.mkdir(exist_ok=True)
    pd.DataFrame({"patient": list(efs), "LVEF (%)": list(efs.values()), **more}).to_csv(path, index=False)
    return path


def long_table(column="Visit"):
    rows = [
        f"{name},{visit},{ef}\n"
        for visit, efs in (("pre", FIRST), ("post", SECOND))
        for name, ef in efs.items()
    ]
    Path("visits.csv").write_text(f"patient,{column},LVEF\n" + "".join(rows[::-1]))
    return "visits.csv"


def suffixed(efs, suffix):
    return {name + suffix: ef for name, ef in efs.items()}


@pytest.mark.parametrize(
    "paths",
    [
        lambda: [write("first.csv", FIRST), write("second.csv", SECOND)],
        lambda: [
            write("first.csv", suffixed(FIRST, "_scan1")),
            write("second.csv", suffixed(SECOND, "_scan2")),
        ],
        lambda: [write("first.csv", FIRST), write("second.csv", suffixed(SECOND, "_again"))],
        lambda: [long_table()],
    ],
)
def test_repeatability_is_as_worked_by_hand(cli, paths):
    ended = cli("agreement", "--rescan", *paths())
    (row,) = table("repeatability", "acdc-agreement").to_dict("records")
    low, high = 2.77 * WITHIN_SD * np.sqrt(3 / stats.chi2.ppf([0.975, 0.025], 3))
    figures = {"within_sd": WITHIN_SD, "cov_percent": 100 * WITHIN_SD / 51.5, "rc": 2.77 * WITHIN_SD}
    assert row == pytest.approx(
        {"measure": "lv_ef", "unit": "%", "n": 3, **figures, "rc_ci_low": low, "rc_ci_high": high}
    )
    assert "A change in LV EF of under 5.2 points may be the measurement's." in ended.said
    assert "left out: d4" in ended.said


def test_three_scans_give_the_error_of_an_analysis_of_variance(cli):
    cli("agreement", "--rescan", *(write(f"{at}.csv", {"a1": 60 + at, "b2": 50 + 2 * at}) for at in range(3)))
    assert table("repeatability", "acdc-agreement").within_sd[0] == pytest.approx(((2 + 8) / 4) ** 0.5)


def test_each_scan_is_measured_on_its_own_grid(cli):
    for folder, shape, spacing in (
        ("first", (30, 26, 7), (1.5, 1.5, 10)),
        ("second", (40, 30, 9), (2, 2, 8)),
    ):
        for phase, size in (("ED", 2), ("ES", 0)):
            save(f"{folder}/patient001_{phase}.nii.gz", heart(size, shape), spacing)
    ended = cli("agreement", "--rescan", "first", "second")
    difference_ml = (heart(2) == LV).sum() * (0.032 - 0.0225)
    assert table("repeatability", "acdc-agreement").within_sd[0] == pytest.approx(difference_ml / 2**0.5)
    assert "Dice" not in ended.said
    assert "repeatability" in acdc_score.load_results("acdc-agreement")._repr_html_()


def test_rows_that_nothing_tells_apart_are_no_rescans(cli):
    assert "Add one called visit" in cli("agreement", "--rescan", long_table("remark")).said
    Path(long_table()).write_text(Path("visits.csv").read_text().replace("post", "pre"))
    assert "same patient and visit" in cli("agreement", "--rescan", "visits.csv").said
    assert cli("agreement", "--rescan", write("a.csv", FIRST), write("b.csv", {"e5": 50})).status == 1


@pytest.fixture
def months():
    """Each has other patients, and in March the EF is 15 points higher."""
    generator, efs = np.random.default_rng(0), {}
    for month, mean in (("january", 50), ("february", 50), ("march", 65)):
        efs[month] = generator.normal(mean, 5, 30).round(1)
        write("in/model.csv", {f"{month}{at}": ef for at, ef in enumerate(efs[month])})
        acdc_score.measure("in/model.csv").save(month)
    return efs


def test_a_trend_keeps_the_order_and_says_what_has_moved(cli, months):
    ended = cli("compare", *months)
    rows = table("trend")
    assert list(rows.columns) == ["run", "measure", "n", "mean", "ci_low", "ci_high", "moved"]
    assert list(rows.run) == list(months)
    assert list(rows.moved) == [False, False, True]
    np.testing.assert_allclose(rows["mean"], [efs.mean() for efs in months.values()])
    intervals = [stats.ttest_1samp(efs, 0).confidence_interval() for efs in months.values()]
    np.testing.assert_allclose(rows[["ci_low", "ci_high"]], intervals)
    assert "moved since january, in march" in ended.said
    assert ended.status == 0
    assert cli("compare", *months, "--strict").status == 1
    assert acdc_score.load_results("acdc-results").flat("march") == {"lv_ef_mean": rows["mean"][2]}


def test_a_measure_that_one_result_lacks_is_named_and_has_not_moved(cli):
    acdc_score.measure(write("in/model.csv", FIRST, LVEDV=150)).save("may")
    acdc_score.measure(write("in/model.csv", FIRST)).save("june")
    assert "june has no lv_edv" in cli("compare", "may", "june").said
    assert list(table("trend").n) == [4, 4, 0, 4]
    assert not table("trend").moved.any()


def test_a_trend_refuses_what_it_cannot_use(cli, months):
    assert "takes no --min" in cli("compare", *months, "--min", "dice=0.9").said
    acdc_score.score(GOOD, REFERENCE).save("scores")
    assert "scores holds score results" in cli("compare", "january", "scores").said


def test_the_page_has_a_chart_for_each_measure_and_for_faults(cli):
    for name in ("before", "after"):
        acdc_score.measure({name: GOOD}, phase="ED").save(f"{name}-results")
    cli("compare", "before-results", "after-results", "--report")
    page, rates = (
        Path("acdc-results/report.html").read_text("utf-8"),
        table("trend").query("measure == 'strays_rate'"),
    )
    for name in ("lv_edv", "rv_edv", "myo_mass", "anatomy_rate"):
        assert f'<figure id="trend-{name}"' in page
    assert list(rates.run) == ["before", "after"]
    exact = stats.binomtest(round(rates["mean"].iloc[0] / 10), 10).proportion_ci()
    assert rates.ci_high.iloc[0] == pytest.approx(100 * exact.high)


def test_a_long_series_has_enough_permutations_for_its_small_share_of_alarms():
    before, after = np.random.default_rng(0).normal(size=(2, 40, 1))
    changes = unpaired_changes(before, after, 0.04 / 400, 0)
    error = np.sqrt((before.var(ddof=1) + after.var(ddof=1)) / 40)
    assert changes.half_width[0] / error == pytest.approx(stats.t.isf(0.02 / 400, 78), rel=0.05)


def test_rescans_match_without_the_zeros_that_a_spreadsheet_drops(cli):
    first, second = (
        write("first.csv", {"01": 60, "02": 55, "10": 40}),
        write("second.csv", {1: 62, 2: 51, 10: 41}),
    )
    cli("agreement", "--rescan", first, second)
    assert table("repeatability", "acdc-agreement").within_sd[0] == pytest.approx(WITHIN_SD)


def test_values_that_a_month_lacks_have_not_moved(cli):
    efs = {f"p{at}": 55 + at % 7 for at in range(21)}
    cli("measure", write("1/cohort.csv", efs), "-o", "january")
    cli("measure", write("2/cohort.csv", efs | {f"p{at}": None for at in range(14)}), "-o", "april")
    cli("compare", "january", "april")
    assert list(table("trend").n) == [21, 7]
    assert not table("trend").moved.any()


def test_nobody_is_listed_for_review_without_a_sign(cli):
    assert "Review these" not in cli("measure", write("cohort.csv", FIRST)).out
