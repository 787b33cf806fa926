"""Absent structures, unread cases, and scans of one person."""

from pathlib import Path

import numpy as np
import pytest
from helpers import GOOD, POOR, REFERENCE, ROOT, box, fixture_cases, rewrite, save, statuses, table
from scipy import stats

from acdc_score import load_results, score
from acdc_score.core.patients import Patient, subject_key
from acdc_score.summary.people import people_of

SCAR, NONE = np.uint8(box() > 0), box() * 0


@pytest.fixture
def scars():
    """Two of ten patients have a scar. A shift by 2 of 10 voxels gives Dice 0.8."""
    for number in range(10):
        truth = SCAR if number < 2 else NONE
        finds = np.roll(truth, 2, axis=0)
        runs = {"truth": truth, "never": NONE, "finds": finds, "invents": SCAR if number == 9 else finds}
        for folder, labels in runs.items():
            save(f"{folder}/case{number}.nii.gz", labels)
    return ["finds", "invents", "never"]


def test_absent_rows_stay_out_of_the_means(scars):
    results = score(scars, "truth", labels="scar=1,oedema=2")
    means = results.geometric.query("metric == 'dice' and phase == 'all'").set_index(["structure", "run"])
    columns = ["n", "n_absent", "mean", "mean_absent_perfect"]
    expected = [[2, 8, 0.8, 0.96], [3, 7, 1.6 / 3, 0.86], [2, 8, 0, 0.8]]
    np.testing.assert_allclose(means.loc["SCAR", columns], expected)
    np.testing.assert_allclose(means.loc["all", ["n", "mean"]], np.array(expected)[:, [0, 2]])
    assert set(means.loc["OEDEMA"].n) == {0}
    assert means.loc["OEDEMA", "mean"].isna().all()
    assert results.cases.query("status == 'absent'").loc[:, "dice":"nsd"].isna().all(axis=None)
    counts = results.tables["detection"].query("structure == 'SCAR'").loc[:, "n_found":]
    assert counts.to_numpy().tolist() == [[2, 0, 0, 8], [2, 0, 1, 7], [0, 2, 0, 8]]


@pytest.mark.parametrize("rule", ["mean-rank", "mean"])
def test_inventing_costs_in_ranks_and_tests(scars, rule):
    results = score(scars, "truth", labels="scar=1", ranking=rule)
    assert list(results.leaderboard.run) == scars
    pairs = results.tables["pairs"].query("metric == 'dice' and structure == 'SCAR'")
    np.testing.assert_allclose(pairs[["n", "difference"]], [[3, 1 / 3], [2, 0.8], [3, 0.2]])


@pytest.mark.parametrize(
    "more", [["--report"], ["--table", "paper"], ["--ranking", "test"], ["--ranking", "median"]]
)
def test_every_view_takes_absent_rows(cli, scars, more):
    ended = cli(*scars, "-r", "truth", "--labels", "scar=1,oedema=2", *more)
    assert ended.status == 0
    assert ("Invented" in ended.out) == ("paper" not in more)
    assert "nan" not in ended.out
    methods = cli("a=finds", "a=invents", "b=never", "-r", "truth", "--labels", "scar=1,oedema=2", *more)
    assert methods.status == 0
    assert "nan" not in methods.out


def test_older_results_are_corrected_as_they_open(cli, scars):
    saved = ROOT / "tests/saved/format-2-absent"
    old, new = load_results(saved), score(scars, "truth", labels="scar=1")
    for name in ("cases", "geometric", "leaderboard", "pairs", "detection"):
        assert old.tables[name].equals(new.tables[name]), name
    assert "corrected" in old.notes[0]
    cli("again=finds", "truth", "--labels", "scar=1", "-o", "again")
    assert cli("compare", saved, "again").status == 0
    assert list(table("leaderboard").dice) == pytest.approx([0.8, 0.8, 1.6 / 3, 0])


def test_an_older_run_that_was_scored_in_doubt_gets_no_figure(cli):
    saved = ROOT / "tests/saved/format-1-flipped"
    assert len(load_results(saved).leaderboard) == 1
    assert cli("compare", saved, "-o", "once").status == 1
    assert table("leaderboard", "once").empty
    assert cli("compare", "once").status == 1
    taken = cli("compare", saved, "--ignore", "looks-flipped")
    assert taken.status == 0
    assert len(table("leaderboard")) == 1
    assert "as it lies" in taken.out


def test_a_reference_without_an_lv_at_one_phase_has_no_ef(good, reference):
    for path in (next(reference.glob("*901/*01_gt*")), good / "patient901_ED.nii.gz"):
        rewrite(path, lambda labels: labels * (labels != 3))
    results, whole = score(good, reference), score(GOOD, REFERENCE).patients.query("measure == 'lv_ef'")[1:]
    clinical = results.clinical.set_index("measure")
    assert list(clinical.n[["lv_edv", "lv_esv", "lv_ef", "rv_ef"]]) == [9, 10, 9, 10]
    assert clinical["corr"]["lv_ef"] == pytest.approx(np.corrcoef(whole.value, whole.reference)[0, 1])


def test_a_run_in_which_no_case_could_be_read_has_no_figure(cli, good):
    for path in good.iterdir():
        path.write_bytes(b"torn")
    results = score(good, REFERENCE, report=True)
    filled = {name for name, frame in results.tables.items() if len(frame)}
    assert filled == {"cases", "findings", "voxels"}
    assert statuses(results) == {"invalid"}
    assert results.flat() == {}
    ended = cli(good, REFERENCE, "--analyze")
    assert ended.status == 1
    assert ended.out == ""
    assert list(score([good, POOR], REFERENCE).leaderboard.run) == ["poor"]


def test_a_missing_case_reclassifies_nobody(good):
    for path in good.glob("patient90[1-5]_ES*"):
        path.unlink()
    moved = score(good, REFERENCE).tables["reclassified"]
    assert set(moved.patient) <= {f"patient{number}" for number in range(906, 911)}


@pytest.mark.parametrize(
    ("names", "n_people"),
    [
        ("P001-1 P001-2 P001-3 P002-1 P002-2", 2),
        ("P001 P001_rescan2 P002", 2),
        ("video1_001 video1_002 video2_001", 2),
        ("0X1A2B_46 0X1A2B_61 0X77C3_12 0X77C3_30", 2),
        ("sub-01_ses-1 sub-01_ses-2 sub-02_ses-1", 2),
        ("P001-1_SA P001-2_SA P002-1_SA", 2),
        ("case_001 case_002 la_003", 3),
        ("site1_001 site1_002 site2_001 site2_002", 4),
        ("Dataset027_001 Dataset027_002", 2),
        ("2018_01 2018_02 2019_01 2019_02", 4),
        ("A10_001 A10_002 B20_003 B20_004", 4),
        ("SC-HF-I-1 SC-HF-I-2 SC-N-2", 3),
    ],
)
def test_names_that_plainly_share_a_person(names, n_people):
    patients = {subject_key(name): Patient(name) for name in names.split()}
    people = people_of(patients)
    assert len({people.get(key, key) for key in patients}) == n_people


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("P{:03}-{}", None), ("{1}x{0}", r"(?P<patient>\dx(?P<person>\d+))_(?P<phase>E[DS])")],
)
def test_scans_of_one_person_are_resampled_together(cli, name, pattern):
    """Three copies of each patient tell no more than one."""
    for run, source in (("good", GOOD), ("poor", POOR)):
        for case, drawn, true, spacing in fixture_cases(source):
            for scan in (1, 2, 3):
                stem = f"{name.format(int(case[7:10]), scan)}{case[10:]}"
                save(f"{run}/{stem}.nii.gz", drawn, spacing)
                save(f"truth/{stem}.nii.gz", true, spacing)
    copies, once = score(["good", "poor"], "truth", reference_pattern=pattern), score([GOOD, POOR], REFERENCE)
    assert "30 patients are 10 people" in copies.notes[0]
    copies.save("saved")
    cli("compare", "saved")
    for geometric in (copies.geometric, table("geometric")):
        np.testing.assert_allclose(geometric[["ci_low", "ci_high"]], once.geometric[["ci_low", "ci_high"]])
    columns = ["bias_ci_low", "mae_ci_high"]
    np.testing.assert_allclose(
        copies.clinical[columns], once.clinical.query("unit not in ('ml/m2', 'g/m2')")[columns]
    )
    dice = [rows.groupby("patient").dice.mean() for _, rows in once.cases.groupby("run")]
    test = copies.tables["pairs"].query("metric == 'dice' and structure == 'all'").iloc[0]
    assert test.n == 10
    assert test.p == pytest.approx(stats.wilcoxon(*dice).pvalue)


def test_levels_that_look_the_same_are_one_and_no_value_is_no_fold(cli):
    cells = [
        ("Site A", "0"),
        ("Site\u00a0A", "0"),
        ("Site  A\u200b", "1"),
        ("B", "1"),
        ("B", "n/a"),
        ("B", "NaN"),
    ]
    cells += [("B", "")] * 4
    lines = [f"patient{901 + at},{site},{fold}" for at, (site, fold) in enumerate(cells)]
    Path("facts.csv").write_text("\n".join(["patient,site,fold", *lines]), encoding="utf-8")
    ended = cli(GOOD, REFERENCE, "--metadata", "facts.csv", "--table", "paper")
    levels = (
        table("breakdown")
        .query("metric == 'dice' and structure == phase == 'all'")
        .set_index(["by", "level"])
    )
    assert (levels.n["site"] / 6).to_dict() == {"B": 7, "Site A": 3}
    assert (levels.n["fold"] / 6).to_dict() == {"(none)": 6, "0": 2, "1": 2}
    folds = levels["mean"]["fold"][["0", "1"]]
    assert f"{folds.mean():.3f} ± {folds.std():.3f}" in ended.out
