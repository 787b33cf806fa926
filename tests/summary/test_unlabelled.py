"""A reference in which no case has an RV does not label the RV."""

import shutil

import numpy as np
import pytest
from helpers import GOOD, POOR, REFERENCE, RV, rewrite, table

from acdc_score import score


def clear_rv(paths):
    for path in paths:
        rewrite(path, lambda labels: labels * (labels != RV))


@pytest.fixture
def no_rv(reference, good):
    clear_rv([*reference.glob("*/*_gt.nii.gz"), *good.iterdir()])
    return reference


def test_it_counts_in_nothing_and_keeps_its_rows(cli, no_rv, good):
    ended = cli(f"draws={GOOD}", f"leaves={good}", no_rv, "--strict", "--report")
    cases, board = table("cases"), table("leaderboard")
    assert ended.status == 0
    assert "does not label it" in ended.said
    assert "Right ventricle" not in ended.out
    assert set(cases.query("structure == 'RV'").status) == {"spurious", "absent"}
    assert list(board.dice) == pytest.approx([cases.query("structure != 'RV'").dice.mean()] * 2)
    assert board[["rank", "n_failed", "mean_rank"]].to_numpy().tolist() == [[1, 0, 1.5]] * 2
    assert board.signature[0].endswith("-no-rv")
    assert board[["dice_rv_ed", "rv_ef_bias"]].isna().all(axis=None)
    for name in ("geometric", "pairs", "levels", "breakdown"):
        assert set(table(name).structure) == {"LV", "MYO", "all"}
    assert not table("clinical").measure.str.startswith("rv").any()
    assert set(table("pairs").p) == {1}
    assert set(table("levels").groupby(["structure", "level"]).dice.nunique()) == {1}


@pytest.mark.parametrize("gate", ["--min=dice.rv=0", "--max=rv_ef.mae=1000"])
def test_a_gate_on_it_is_undefined(cli, no_rv, good, gate):
    ended = cli(good, no_rv, gate)
    assert ended.status == 1
    assert "undefined" in ended.err


def test_drawing_it_is_no_regression(cli, no_rv, good):
    cli(good, no_rv, "-o", "base")
    assert cli(GOOD, no_rv, "--baseline", "base").status == 0


def test_one_case_that_has_it_makes_it_count(no_rv):
    shutil.copy(REFERENCE / "patient901/patient901_frame01_gt.nii.gz", no_rv / "patient901")
    board = score(POOR, no_rv).leaderboard
    assert board.n_failed[0] == 19
    assert "no-rv" not in board.signature[0]


def test_a_blank_reference_gives_no_headline(cli, reference):
    for path in reference.glob("*/*_gt.nii.gz"):
        rewrite(path, np.zeros_like)
    assert cli(GOOD, POOR, reference, "--report", "--ignore", "blank-reference").status == 0
    assert table("leaderboard").dice.isna().all()
