"""Each case lies where a rule of ranking or testing turns, and is worked out by hand."""

import numpy as np
import pytest

from acdc_score.core.keys import Key
from acdc_score.options.steps import Ranking
from acdc_score.results.runs import ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.wins import runs_beaten
from acdc_score.summary.ranks.methods import ranked_methods
from acdc_score.summary.ranks.pairs import pairs_to_test
from acdc_score.summary.ranks.ranking import likely_copies, rank_runs, ranks_of


def scores_of(dice, cases=None):
    """One structure. A Dice of 0 stands for a missing file."""
    dice = np.array(dice, float).reshape(-1, 1)
    cases = cases or [Key(f"p{at:02}", "", "ED") for at in range(len(dice))]
    return Scores(tuple(cases), ("LV",), ("dice",), np.where(dice > 0, "ok", "missing"), dice[..., None])


def run_of(name, dice):
    return ScoredRun(name, [], scores_of(dice), {}, {})


def test_a_rank_interval_rounds_outwards():
    """One resample of 21 draws only the second patient, so one end of each lies at rank 1.5."""

    class OneUpset(Bootstrap):
        def weights(self, n_patients):
            yield np.uint8([[2, 0]] * 20 + [[0, 2]])

    runs = [scores_of([0.9, 0.7]), scores_of([0.5, 0.8])]
    standings = rank_runs(runs, ["dice"], Ranking.MEAN, OneUpset(21, 0))
    assert [(run.rank, run.rank_low, run.rank_high) for run in standings] == [(1, 1, 2), (2, 1, 2)]


def test_the_rule_test_takes_each_patients_mean():
    """Seven patients gain 0.011 to 0.017 in their one phase, and the eighth loses 0.01 in both.

    The loss is the smallest of eight means, so p is 2/256. As a sum it would be the largest, with p 25/256.
    """
    cases = [*(Key(f"p{at}", "", "ED") for at in range(8)), Key("p7", "", "ES")]
    gains = np.r_[np.arange(11, 18), -10, -10] / 1000
    runs = [scores_of(0.8 + gains, cases), scores_of([0.8] * 9, cases)]
    assert ranks_of(runs, ["dice"], Ranking.TEST) == [1, 2]


def test_holm_stops_at_the_first_test_that_misses():
    """Runs in a strict order on eight patients: every win has p = 1/256, or 0.0039.

    Holm's first level is 0.05/12 = 0.0042 for four runs. For five it is 0.0025, though the tenth is 0.0045.
    """
    patients = np.arange(1.0, 9)
    assert list(runs_beaten(np.outer([1, 2, 3, 4], patients))) == [3, 2, 1, 0]
    assert list(runs_beaten(np.outer([1, 2, 3, 4, 5], patients))) == [0] * 5


def test_a_method_loses_what_its_worst_run_lost():
    """`patchy` has the better mean on three cases of four, but one of its seeds lacks the fourth."""
    methods = {
        "patchy": [run_of("a", [0.9, 0.9, 0.9, 0.9]), run_of("b", [0.9, 0.9, 0.9, 0])],
        "whole": [run_of("c", [0.6] * 4)],
    }
    assert list(ranked_methods(methods, ["dice"], Ranking.MEAN_RANK, Bootstrap(10, 0))) == ["whole", "patchy"]


@pytest.mark.parametrize(("third", "copies"), [(0.7, [["one", "other"]]), (0.5, [])])
def test_a_copy_shares_more_than_half_of_the_cases(third, copies):
    runs = [run_of("one", [0.9, 0.8, 0.7, 0.6]), run_of("other", [0.9, 0.8, third, 0.4])]
    assert likely_copies(runs) == copies


@pytest.mark.parametrize(("n_runs", "n_pairs"), [(10, 45), (11, 10)])
def test_ten_runs_are_the_most_that_are_all_tested_against_each_other(n_runs, n_pairs):
    assert len(pairs_to_test([f"run{at}" for at in range(n_runs)], None)) == n_pairs
