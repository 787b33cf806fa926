import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import BROKEN, GOOD, POOR, REFERENCE
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from acdc_score import score
from acdc_score.core.bootstrap import Bootstrap
from acdc_score.core.clinical import Measured
from acdc_score.core.marks import clinical_marks, geometric_marks
from acdc_score.core.paired_tests import holm, wilcoxon_p
from acdc_score.core.ranking import rank_runs
from acdc_score.model.cases import Case
from acdc_score.model.options import Ranking
from acdc_score.model.outcome import Mark
from acdc_score.model.scores import Scores


@pytest.fixture(scope="module")
def contest():
    return score(
        {"good": GOOD, "twin": GOOD, "poor": POOR, "broken": BROKEN}, REFERENCE, seed=7, resamples=500
    )


def scipy_interval(values):
    found = stats.bootstrap(
        [values], np.mean, n_resamples=500, method="percentile", rng=np.random.default_rng(7)
    )
    return pytest.approx(list(found.confidence_interval), abs=1e-9)


def rows_of(cases, run, structure="all", phase="all"):
    return cases[
        (cases.run == run)
        & ((cases.structure == structure) | (structure == "all"))
        & ((cases.phase == phase) | (phase == "all"))
    ]


@pytest.mark.parametrize("n", [1, 2, 5, 9, 14, 30, 50, 51, 200])
@pytest.mark.parametrize("kind", ["plain", "ties", "zeros", "both"])
def test_wilcoxon_equals_scipy(n, kind):
    random = np.random.default_rng(n)
    for _ in range(4):
        differences = random.normal(0.4, 1, n)
        if kind in ("ties", "both"):
            differences = np.copysign(np.ceil(abs(differences) * 2), differences)
        if kind in ("zeros", "both"):
            differences[1::3] = 0
        assert wilcoxon_p(differences) == pytest.approx(stats.wilcoxon(differences).pvalue, rel=1e-9)


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])


def test_means_and_intervals_equal_scipy(contest):
    for row in contest.geometric.query("run == 'broken' and metric in ('dice', 'hd95_mm')").itertuples():
        rows = rows_of(contest.cases, row.run, row.structure, row.phase)
        values = rows[row.metric]
        assert (row.n, row.n_failed) == (len(rows), (rows.status != "ok").sum())
        assert [row.mean, row.std, row.median] == pytest.approx(
            [values.mean(), values.std(), values.median()]
        )
        assert [row.ci_low, row.ci_high] == scipy_interval(values.groupby(rows.patient).mean())


def test_clinical_intervals_equal_scipy(contest):
    for row in contest.clinical.query("run == 'poor'").itertuples():
        own = contest.patients.query("run == 'poor' and measure == @row.measure")
        assert [row.bias_ci_low, row.bias_ci_high] == scipy_interval(own.reference - own.value)
        assert [row.mae_ci_low, row.mae_ci_high] == scipy_interval(abs(own.reference - own.value))


def test_pairs_equal_scipy(contest):
    pairs = contest.tables["pairs"]
    assert len(pairs) == 3 * 4 * 6
    for row in pairs.query("structure in ('RV', 'all')").itertuples():
        a, b = (
            rows_of(contest.cases, run, row.structure).groupby("patient")[row.metric].mean()
            for run in (row.run_a, row.run_b)
        )
        assert (row.n, row.difference) == (10, pytest.approx((a - b).mean()))
        if (a == b).all():
            assert (row.p, row.p_holm, row.ci_low, row.ci_high) == (1, 1, 0, 0)
        else:
            assert row.p == pytest.approx(stats.wilcoxon(a, b).pvalue)
            assert [row.ci_low, row.ci_high] == scipy_interval(a - b)
    for _, family in pairs.groupby(["metric", "structure"]):
        assert family.p_holm.min() == pytest.approx(min(1, 6 * family.p.min()))


def test_ranks_equal_scipy(contest):
    board = contest.leaderboard.set_index("run")
    costs = [
        np.c_[-rows_of(contest.cases, run).dice, rows_of(contest.cases, run).hd_mm] for run in board.index
    ]
    per_patient = stats.rankdata(costs, axis=0).reshape(4, 10, -1).sum(axis=2)
    assert list(board.mean_rank) == pytest.approx(per_patient.sum(axis=1) / 120)
    assert board["rank"].to_dict() == {"good": 1, "twin": 1, "broken": 3, "poor": 4}
    draws = np.random.default_rng(7).integers(0, 10, (500, 10))
    resampled = stats.rankdata(per_patient[:, draws].sum(axis=2), "min", axis=0)
    assert list(board.rank_low) == list(np.floor(np.percentile(resampled, 2.5, axis=1)))
    assert list(board.rank_high) == list(np.ceil(np.percentile(resampled, 97.5, axis=1)))


def test_the_two_rankings_can_disagree():
    def run(*dice):
        values = np.array([[[own, 100 * (1 - own)]] * 3 for own in dice])
        cases = tuple(Case(patient, "ED") for patient in "abc")
        return Scores(cases, ("dice", "hd_mm"), np.full((3, 3), "ok"), values)

    # The first wins two patients narrowly and loses the third by far.
    runs = run(0.91, 0.91, 0.1), run(0.9, 0.9, 0.9)
    by_case, by_mean = (rank_runs(runs, ranking, Bootstrap(100, 0)) for ranking in Ranking)
    assert [each[:2] for each in by_case] == [(1, 4 / 3), (2, 5 / 3)]
    assert [each[:2] for each in by_mean] == [(2, 2), (1, 1)]


def test_marks():
    assert geometric_marks("dice", {"a": 0.9, "b": 0.88, "c": 0.879}) == {"a": Mark.BEST, "b": Mark.CLOSE}
    assert geometric_marks("hd_mm", {"a": 9.0, "b": 6.6, "c": 8.9}) == {"b": Mark.BEST, "c": Mark.CLOSE}
    errors, none_failed = np.arange(1.0, 9), np.zeros(8, bool)
    runs = {
        "best": Measured([], errors, np.zeros(8), none_failed),
        "as good": Measured([], errors[::-1] + 0.1, np.zeros(8), none_failed),
        "always worse": Measured([], errors * 1.01, np.zeros(8), none_failed),
        "failed": Measured([], np.zeros(8), np.zeros(8), errors == 1),
    }
    assert clinical_marks(runs) == {"best": Mark.BEST, "as good": Mark.CLOSE}


def test_five_patients_cannot_show_a_difference(cli):
    Path("five.txt").write_text("\n".join(f"patient90{number}" for number in range(1, 6)))
    assert "the least is 0.0625" in cli(GOOD, POOR, REFERENCE, "--patients", "five.txt").said
    assert "Too few" not in cli(GOOD, POOR, REFERENCE).said


def test_which_pairs_are_tested():
    runs = {f"poor{number}": POOR for number in range(10)} | {"winner": GOOD}
    assert set(score(runs, REFERENCE).tables["pairs"].run_a) == {"winner"}
    pairs = score([GOOD, POOR, BROKEN], REFERENCE, against="poor").tables["pairs"]
    assert set(zip(pairs.run_a, pairs.run_b, strict=True)) == {("poor", "good"), ("poor", "broken")}


@settings(max_examples=12)
@given(
    st.sets(st.sampled_from(sorted(GOOD.iterdir())), min_size=1),
    st.booleans(),
    st.sampled_from(list(Ranking)),
)
def test_a_lost_or_unreadable_file_never_helps(lost, is_deleted, ranking):
    with tempfile.TemporaryDirectory() as folder:
        run = Path(shutil.copytree(BROKEN, f"{folder}/run"))
        before = score([run, GOOD, POOR], REFERENCE, ranking=ranking, resamples=1)
        for path in (run / path.name for path in lost):
            path.write_bytes(b"torn")
            if is_deleted:
                path.unlink()
        after = score([run, GOOD, POOR], REFERENCE, ranking=ranking, resamples=1)
    old, new = (each.cases.query("run == 'run'") for each in (before, after))
    assert (new[["dice", "nsd"]] <= old[["dice", "nsd"]]).all(axis=None)
    assert (new[["hd_mm", "hd95_mm", "assd_mm"]] >= old[["hd_mm", "hd95_mm", "assd_mm"]]).all(axis=None)
    old_rank, new_rank = (each.leaderboard.set_index("run").mean_rank["run"] for each in (before, after))
    assert new_rank >= old_rank
