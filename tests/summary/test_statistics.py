import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import BROKEN, GOOD, POOR, REFERENCE, box, rewrite, save, table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from acdc_score import score
from acdc_score.core.keys import Key
from acdc_score.core.metrics import Mark
from acdc_score.options.steps import Ranking
from acdc_score.results.scores import Scores
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.paired_tests import holm, wilcoxon_p
from acdc_score.summary.clinical import Measured
from acdc_score.summary.ranks.leaderboard import clinical_marks, geometric_marks
from acdc_score.summary.ranks.ranking import rank_runs


@pytest.fixture(scope="module")
def contest():
    return score(
        {"good": GOOD, "twin": GOOD, "poor": POOR, "broken": BROKEN}, REFERENCE, seed=7, resamples=500
    )


def studentised(values, patients=None, seed=7, resamples=500):
    """The bootstrap-t interval, one resample at a time."""
    values = np.asarray(values, float)
    patients = np.arange(len(values)) if patients is None else np.unique(patients, return_inverse=True)[1]
    groups = [values[patients == patient] for patient in range(patients.max() + 1)]

    def mean_and_error(drawn):
        rows = np.concatenate(drawn)
        return rows.mean(), np.sqrt(sum((group - rows.mean()).sum() ** 2 for group in drawn)) / len(rows)

    mean, error = mean_and_error(groups)
    t_values = []
    for drawn in np.random.default_rng(seed).integers(0, len(groups), (resamples, len(groups))):
        other, other_error = mean_and_error([groups[at] for at in drawn])
        unbounded = 0 if abs(other - mean) < 1e-12 else np.sign(other - mean) * np.inf
        t_values.append((other - mean) / other_error if other_error > 1e-12 else unbounded)
    ends = np.quantile(t_values, 0.975, method="higher"), np.quantile(t_values, 0.025, method="lower")
    means = [group.mean() for group in groups]
    return pytest.approx([np.clip(mean - t * error, min(means), max(means)) for t in ends], abs=1e-7)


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


def test_means_and_their_intervals(contest):
    means = contest.geometric.query("run == 'broken' and metric in ('dice', 'hd95_mm')")
    assert not means.empty
    for row in means.itertuples():
        rows = rows_of(contest.cases, row.run, row.structure, row.phase)
        values = rows[row.metric]
        assert row.n == len(rows)
        assert row.n_failed == (rows.status != "ok").sum()
        assert row.mean == pytest.approx(values.mean())
        assert row.std == pytest.approx(values.std())
        assert row.median == pytest.approx(values.median())
        assert [row.ci_low, row.ci_high] == studentised(values.groupby(rows.patient).mean())


def test_clinical_intervals(contest):
    clinical = contest.clinical.query("run == 'poor'")
    assert not clinical.empty
    for row in clinical.itertuples():
        own = contest.patients.query("run == 'poor' and measure == @row.measure")
        assert [row.bias_ci_low, row.bias_ci_high] == studentised(own.reference - own.value)
        assert [row.mae_ci_low, row.mae_ci_high] == studentised(abs(own.reference - own.value))


def test_pairs_equal_scipy(contest):
    pairs = contest.tables["pairs"]
    assert len(pairs) == 3 * 4 * 6
    for row in pairs.query("structure in ('RV', 'all')").itertuples():
        a, b = (
            rows_of(contest.cases, run, row.structure).groupby("patient")[row.metric].mean()
            for run in (row.run_a, row.run_b)
        )
        assert row.n == 10
        assert row.difference == pytest.approx((a - b).mean())
        if (a == b).all():
            assert row.p == 1
            assert row.p_holm == 1
            assert row.ci_low == 0
            assert row.ci_high == 0
        else:
            assert row.p == pytest.approx(stats.wilcoxon(a, b).pvalue)
            assert [row.ci_low, row.ci_high] == studentised(a - b)
    for _, family in pairs.groupby(["metric", "structure"]):
        assert family.p_holm.min() == pytest.approx(min(1, 6 * family.p.min()))


def test_ranks_equal_scipy(contest):
    board = contest.leaderboard.set_index("run")
    costs = [
        np.c_[-rows_of(contest.cases, run).dice, rows_of(contest.cases, run).hd_mm] for run in board.index
    ]
    per_patient = stats.rankdata(costs, axis=0).reshape(4, 10, -1).sum(axis=2)
    assert list(board.mean_rank) == pytest.approx(per_patient.sum(axis=1) / 120)
    assert board["rank"].to_dict() == {"good": 1, "twin": 1, "poor": 3, "broken": 4}
    draws = np.random.default_rng(7).integers(0, 10, (500, 10))
    totals = per_patient[:, draws].sum(axis=2) + 1e6 * (board.index == "broken")[:, None]
    resampled = stats.rankdata(totals, "min", axis=0)
    assert list(board.rank_low) == list(np.floor(np.percentile(resampled, 2.5, axis=1)))
    assert list(board.rank_high) == list(np.ceil(np.percentile(resampled, 97.5, axis=1)))


def test_the_two_rankings_can_disagree():
    def run(*dice):
        values = np.array([[[own, 100 * (1 - own)]] * 3 for own in dice])
        cases = tuple(Key(patient, "", "ED") for patient in "abc")
        return Scores(cases, ("LV", "RV", "MYO"), ("dice", "hd_mm"), np.full((3, 3), "ok"), values)

    # The first wins two patients narrowly and loses the third by far.
    runs = run(0.91, 0.91, 0.1), run(0.9, 0.9, 0.9)
    rules = Ranking.MEAN_RANK, Ranking.MEAN
    by_case, by_mean = (rank_runs(runs, ("dice", "hd_mm"), ranking, Bootstrap(100, 0)) for ranking in rules)
    assert [each[:2] for each in by_case] == [(1, 4 / 3), (2, 5 / 3)]
    assert [each[:2] for each in by_mean] == [(2, 2), (1, 1)]
    # By means the first run wins only where the third patient is never drawn: in (2/3)^3 of the resamples.
    drawn = np.random.default_rng(0).integers(0, 3, (100, 3))
    share = (drawn < 2).all(axis=1).mean()
    assert [each.rank_shares for each in by_mean] == [
        pytest.approx([share, 1 - share]),
        pytest.approx([1 - share, share]),
    ]


def test_marks():
    assert geometric_marks("dice", {"a": 0.9, "b": 0.88, "c": 0.879}) == {"a": Mark.BEST, "b": Mark.CLOSE}
    assert geometric_marks("hd_mm", {"a": 9.0, "b": 6.6, "c": 8.9}) == {"b": Mark.BEST, "c": Mark.CLOSE}
    errors = np.arange(1.0, 9)
    predicted = {"best": errors, "as good": errors[::-1] + 0.1, "always worse": errors * 1.01}
    runs = {run: Measured(None, [], values, np.zeros(8), np.arange(8)) for run, values in predicted.items()}
    runs["failed"] = Measured(None, [], np.zeros(8), np.zeros(8), np.arange(8), n_failed=1)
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


def test_a_patient_with_one_phase_weighs_half(good, reference):
    for number in (901, 904, 905, 909):
        sorted(reference.glob(f"patient{number}/*_gt.nii.gz"))[1].unlink()
    results = score(POOR, reference, seed=7, resamples=500)
    means = results.geometric.query("phase == 'all' and metric in ('dice', 'hd_mm')")
    assert not means.empty
    for row in means.itertuples():
        rows = rows_of(results.cases, "poor", row.structure)
        assert [row.ci_low, row.ci_high] == studentised(rows[row.metric], rows.patient)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.7] * 5, [0.7, 0.7]),
        ([0.1, 0.9], [0.1, 0.9]),  # half of the resamples have no spread
        ([0.0] * 9 + [5.0], [0.0, 5.0]),
        ([0.1] + [0.2] * 30 + [0.3], None),  # many resamples lie at the mean without spread
    ],
)
def test_resamples_without_spread(values, expected):
    found = [end[0] for end in Bootstrap(500, 7).mean_interval(np.array(values)[:, None])]
    assert found == studentised(values)
    assert expected is None or found == pytest.approx(expected)


def test_intervals_of_skewed_scores_hold_the_mean_as_often_as_they_should():
    low, high = Bootstrap(1000, 0).mean_interval(np.random.default_rng(0).exponential(size=(10, 2000)))
    assert ((low <= 1) & (high >= 1)).mean() > 0.91  # the percentile interval reaches 0.86


def test_draws_that_are_too_many_for_memory_are_made_once_and_give_the_same(monkeypatch):
    values, generators = np.random.default_rng(0).random((40, 3)), []
    expected = Bootstrap(9000, 1).mean_interval(values)
    monkeypatch.setattr("acdc_score.stats.bootstrap._MOST_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(
        np.random,
        "default_rng",
        lambda seed: generators.append(seed) or np.random.Generator(np.random.PCG64(seed)),
    )
    bootstrap = Bootstrap(9000, 1)
    for _ in range(2):
        np.testing.assert_array_equal(bootstrap.mean_interval(values), expected)
    assert generators == [1]


def test_the_manifest_names_the_intervals(contest):
    assert contest.manifest["settings"]["intervals"] == "bootstrap-t"


@pytest.mark.parametrize("ranking", ["mean-rank", "mean"])
@pytest.mark.parametrize("loss", ["missing", "invalid", "blank"])
def test_runs_with_lost_cases_rank_last_fewest_first(cli, ranking, loss):
    for run, pattern in (("two", "patient901*"), ("one", "patient901_ED*")):
        for path in Path(shutil.copytree(GOOD, run)).glob(pattern):
            if loss == "blank":
                rewrite(path, np.zeros_like)
            else:
                path.unlink() if loss == "missing" else path.write_bytes(b"torn")
    said = cli("two", "one", POOR, REFERENCE, "--ranking", ranking).said
    ranks = table("leaderboard")[["run", "rank", "rank_low", "rank_high"]].to_numpy().tolist()
    assert ranks == [["poor", 1, 1, 1], ["one", 2, 2, 2], ["two", 3, 3, 3]]
    assert "fewest first: one (1), two (2)" in said


def test_one_lost_structure_does_not_rank_a_run_last(good):
    rewrite(good / "patient901_ED.nii.gz", lambda labels: labels * (labels != 1))
    assert list(score([good, POOR], REFERENCE).leaderboard.run) == ["good", "poor"]


@pytest.mark.parametrize("output_format", ["table", "markdown", "latex"])
def test_wins_that_point_against_the_mean_are_shown(cli, output_format):
    for number in range(9):
        save(f"truth/p{number}_ED.nii.gz", box())
        save(f"steady/p{number}_ED.nii.gz", np.roll(box(), 1, 0))  # Dice 0.9
        save(f"bold/p{number}_ED.nii.gz", np.roll(box(), 0 if number else 12, 0))  # Dice 1, once 0
    said = cli("bold", "steady", "-r", "truth", "--format", output_format).said
    row = table("pairs").query("metric == 'dice' and structure == 'LV'").iloc[0]
    assert row.run_a == "bold"
    assert row.n_a_better == 8
    assert row.n_b_better == 1
    assert row.difference == pytest.approx(8 / 9 - 0.9)
    assert row.median_difference == pytest.approx(0.1)
    assert table("pairs").query("metric == 'hd_mm'").n_a_better.tolist() == [8, 8]
    assert "8:1" in said
    assert "The order is not that of the means shown" in said


def test_the_mark_of_a_clinical_measure_is_on_the_number_that_decided_it(cli):
    lines = cli(GOOD, POOR, REFERENCE, "--format", "markdown").out.split("### Left ventricle")[1].splitlines()
    header, cells = ([cell.strip() for cell in line.split("|")] for line in (lines[2], lines[4]))
    marked = {
        title: cell for title, cell in zip(header, cells, strict=True) if "EF" in title and "**" in cell
    }
    mae = table("clinical").query("run == 'good' and measure == 'lv_ef'").mae.iloc[0]
    assert marked == {"EF (%) mae": f"**{mae:.1f}**"}
