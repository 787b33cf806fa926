import itertools
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    BROKEN,
    FIXTURES,
    GOOD,
    LV,
    MYO,
    POOR,
    REFERENCE,
    RV,
    codes,
    contents,
    load,
    rewrite,
    save,
    table,
)
from scipy import ndimage, stats
from shapes import save_series, stack, values_of

from acdc_score import ResultsError, UsageError, load_results, measure, score
from acdc_score.results.review import Sign
from acdc_score.stats.drift import paired_changes, unpaired_changes
from acdc_score.summary.review import _review, told
from acdc_score.summary.review_order import area_under_risk

KEYS = ["patient", "group", "measure", "unit"]


def assert_as_in_score(reference, **options):
    scored, measured = score(reference, reference, **options), measure(reference, **options)
    expected = scored.patients[[*KEYS, "reference"]].rename(columns={"reference": "value"})
    pd.testing.assert_frame_equal(measured.patients[[*KEYS, "value"]], expected, check_exact=True)
    assert list(measured.patients) == list(scored.patients)
    assert measured.ok
    return measured


def test_a_reference_measures_as_it_does_in_score():
    measured = assert_as_in_score(REFERENCE, measures="wall")
    long = measured.patients.pivot(index="patient", columns="measure", values="value")
    wide = measured.measures.set_index("patient")
    assert "lv_edv_bsa" in wide
    assert wide[long.columns].equals(long)
    assert measured.flat()["lv_ef_mean"] == pytest.approx(wide.lv_ef.mean())


def test_real_references_measure_as_they_do_in_score(data):
    assert_as_in_score(data / "acdc/testing")
    assert_as_in_score(data / "layouts/ukbb", dataset="ukbb", measures="wall,cine,atria")
    assert_as_in_score(data / "layouts/emidec", dataset="emidec")
    assert_as_in_score(data / "layouts/camus/reference", labels="lv=1", spacing="0.3,0.15")


def test_the_command_saves_what_the_library_does(cli):
    ended = cli("measure", POOR, "--report")
    measure(POOR, report=True).save()
    assert ended.status == 0
    assert max(map(len, ended.out.splitlines())) <= 80
    cli("measure", POOR, "--report", "-o", "again")
    assert contents("again") == contents("acdc-measures") != {}
    review = load_results("again").review
    assert list(review) == ["run", "rank", "patient", "risk", "reasons"]
    assert list(review["rank"]) == list(range(1, 11))
    assert review.risk.is_monotonic_decreasing
    assert "two results of measure" in cli("compare", "again").said


def test_a_map_that_cannot_be_used_comes_first_and_has_no_value():
    results = measure(BROKEN)
    unusable = set(results.findings.query("severity == 'error'").patient)
    assert set(results.review.query("risk == 1").patient) == unusable
    assert not results.ok
    assert results.measures.set_index("patient").lv_ef[sorted(unusable)].isna().all()


def middle(labels):
    return int(np.median(np.flatnonzero((labels == LV).any(axis=(0, 1)))))


def lost_slice(labels):
    labels[..., middle(labels)] = 0
    return labels


def inflated(labels):
    return np.where(ndimage.binary_dilation(labels == LV, np.ones((3, 3, 1)), 4), LV, labels)


def without_rv(labels):
    return labels * (labels != RV)


def leak(labels):
    at = middle(labels)
    x, y = np.argwhere(labels[..., at] == LV).mean(axis=0).astype(int)
    labels[x : x + 38, y - 4 : y + 4, at - 1 : at + 2] = LV
    return labels


FAULTS = {
    lost_slice: "a slice is blank at ES, slice",
    inflated: "LV|myocardium",
    without_rv: "no RV at ES",
    leak: "leaks",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_comes_first(good, fault):
    rewrite(good / "patient904_ES.nii.gz", fault)
    first = measure(good).review.iloc[0]
    assert first.patient == "patient904"
    assert re.search(FAULTS[fault], first.reasons)


def test_planted_faults_in_a_real_run_are_in_the_first_ten(data):
    shutil.copytree(data / "runs/unet-final-cleaned", "run")
    planted = dict(zip(("patient105", "patient115", "patient125", "patient145"), FAULTS, strict=True))
    for patient, fault in planted.items():
        rewrite(f"run/{patient}_ES.nii.gz", fault)
    assert set(planted) <= set(measure("run").review.patient[:10])


def test_reasons_are_words():
    ed, es = stack(8, 25), stack(8, 16)
    es[4:8, 4:8, 3], es[80:86, 4:8, 3] = RV, RV
    for phase, labels in (("ED", ed), ("ES", es)):
        save(f"run/anna_{phase}.nii.gz", labels)
    change = (es == MYO).sum() / (ed == MYO).sum() - 1
    assert (
        f"the myocardium's volume changes by {change:.0%} from ED to ES" in measure("run").review.reasons[0]
    )
    es[70:96, 70:96, 3] = RV
    save("run/anna_ES.nii.gz", es)
    assert "RV in four pieces at ES, slice 3" in measure("run", phase="ES").review.reasons[0]


def test_runs_that_disagree_are_in_doubt(good):
    shutil.copytree(good, "other")
    for phase in ("ED", "ES"):
        rewrite(f"other/patient906_{phase}.nii.gz", lambda labels: np.roll(labels, 5, axis=0))
    first = measure([good, "other"]).review.query("rank == 1")
    assert set(first.patient) == {"patient906"}
    assert "with other" in first.reasons.iloc[0]


def test_a_table_and_a_series():
    assert len(measure(FIXTURES / "volumes.csv").review) == 10
    frames = [stack(8, 22 + 3 * np.cos(at / 12 * 2 * np.pi)) for at in range(12)]
    save_series("run/anna.nii.gz", frames, 0.08)
    values = values_of(measure("run", measures="cine"))
    assert values["lv_co"] == pytest.approx(
        ((frames[0] == LV).sum() - (frames[6] == LV).sum()) * 0.0225 * 60 / 960
    )
    save_series("run/anna.nii.gz", [labels * (at != 3) for at, labels in enumerate(frames)], 0.08)
    assert codes(measure("run", measures="cine")) == {"blank-frame"}


def test_score_says_how_good_the_order_is(cli):
    ended = cli(POOR, REFERENCE, "--analyze")
    risk = measure(POOR).review.set_index("patient").risk
    assert table("review").set_index("patient").risk.equals(risk)
    loss = 1 - table("cases").groupby("patient").dice.mean()
    row = table("review_quality").set_index("error").loc["dice_loss"]
    kept = loss[risk.index[::-1]].expanding().mean()
    assert row.spearman == pytest.approx(stats.spearmanr(risk[loss.index], loss).statistic)
    assert row.aurc == pytest.approx(kept.mean())
    assert row.aurc_chance == pytest.approx(loss.mean())
    assert row.aurc_best <= row.aurc
    assert "Spearman" in ended.out
    cli("compare", "acdc-results", "-o", "again")
    assert table("review_quality", "again").equals(table("review_quality"))


def test_equal_risks_share_their_errors():
    assert area_under_risk(np.array([1.0, 1, 0]), np.array([6.0, 0, 1])) == pytest.approx((1 + 2 + 7 / 3) / 3)


@pytest.mark.parametrize(("run", "by_faults_alone"), [("unet-final", 0.60), ("unet-final-cleaned", 0.37)])
def test_the_order_beats_a_count_of_faults(data, run, by_faults_alone):
    quality = score(data / "runs" / run, data / "acdc/testing", analyze=True).tables["review_quality"]
    assert quality.spearman[0] > by_faults_alone + 0.05


def cohort(path, n, seed, first=0, ef_shift=0.0):
    generator = np.random.default_rng(seed)
    edv, ef = generator.lognormal(5, 0.3, n), generator.normal(55, 8, n) + ef_shift
    names = [f"p{first + at}" for at in range(n)]
    pd.DataFrame({"Patient": names, "LVEDV": edv, "LVESV": edv * (1 - ef / 100)}).to_csv(path, index=False)
    return path


def test_drift_is_paired_for_the_same_patients_and_unpaired_for_others(cli):
    cli("measure", cohort("before.csv", 60, 1), "-o", "base")
    assert cli("measure", "before.csv", "--baseline", "base").status == 0
    ended = cli("measure", cohort("same.csv", 60, 1, ef_shift=-1), "--baseline", "base")
    rows = table("drift", "acdc-measures").set_index("measure")
    assert ended.status == 1
    assert rows.paired.all()
    assert list(rows.moved) == [False, True, True, True]
    assert rows.change["lv_ef"] == pytest.approx(-1)
    for shift, has_moved in ((-1, False), (-10, True)):
        results = measure(cohort("others.csv", 80, 2, 100, shift), baseline="base")
        row = results.tables["drift"].set_index("measure").loc["lv_ef"]
        assert not row.paired
        assert row.moved == has_moved
        assert row.ci_low < shift < row.ci_high
        assert results.ok == (not has_moved)
        assert row.n == 80
        assert row.n_baseline == 60


def test_drift_of_a_fault_s_rate(good):
    measure({"first": good, "second": POOR}).save("base")
    for path in good.glob("*_ED.nii.gz"):
        labels = load(path)
        labels[1:3, 1:3, 0] = RV
        rewrite(path, lambda _, labels=labels: labels)
    row = measure(good, baseline="base/first").tables["drift"].set_index("measure").loc["strays_rate"]
    assert row.baseline == 0
    assert row.value == 100
    assert row.moved
    with pytest.raises(UsageError, match="base/first"):
        measure(good, baseline="base")
    score(GOOD, REFERENCE).save("scores")
    with pytest.raises(ResultsError, match="earlier result of measure"):
        measure(good, baseline=Path("scores"))


@pytest.mark.parametrize(("changes", "sizes"), [(paired_changes, (30, 30)), (unpaired_changes, (15, 60))])
def test_false_alarms_over_all_measures(changes, sizes):
    generator = np.random.default_rng(0)

    def sample(n):
        return np.c_[generator.lognormal(0, 1, (n, 10)), generator.random((n, 3)) < 0.1]

    assert np.mean([changes(*map(sample, sizes), 0.04, 0).moved.any() for _ in range(300)]) <= 0.06


def test_one_fault_is_told_once():
    reasons = [
        Sign("anatomy", 0.3, "LV in two pieces", 2, "ES", about="LV"),
        Sign("pieces", 0.2, "LV in pieces", 2, "ES", about="LV"),
        Sign("leak", 0.1, "the LV leaks", 2, "ES"),
    ]
    assert told(reasons) == [reasons[0], reasons[2]]


def test_a_risk_does_not_depend_on_how_its_signs_are_summed():
    """Shards give the signs as Python's floats, which `sum` adds otherwise than NumPy's from Python 3.12."""
    risks = [0.01] * 10
    assert list(itertools.accumulate(risks))[-1] < 0.1
    for kind in (float, np.float64):
        assert _review([Sign("pieces", kind(risk)) for risk in risks]).risk == -math.expm1(-0.1)
