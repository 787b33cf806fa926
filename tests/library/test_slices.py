"""`Scorer.add` with `slice`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import GOOD, REFERENCE, SPACING, assert_as_medpy, fixture_cases, heart, moved
from scipy import special

from acdc_score import Scorer, UsageError, score

STEPS = SPACING[::-1]
DRAWN, TRUE = moved(heart()).T, heart().T


def add(scorer, numbers, patient="anna", first=0, steps=STEPS):
    for at in numbers:
        scorer.add(DRAWN[at], TRUE[at], patient=patient, spacing=steps, slice=np.int64(at + first))
    return scorer


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("steps", [STEPS, (1.2, 1.5, 2.0), None])
def test_slices_in_any_order_are_scored_in_3d(first, steps):
    results = add(
        Scorer(ignore="suspect-reference-spacing"), [3, 0, 6, 1, 5, 2, 4], first=first, steps=steps
    ).results()
    assert_as_medpy(results, DRAWN, TRUE, {"LV": [3], "RV": [1], "MYO": [2]}, steps)


def test_every_table_equals_that_of_the_whole_volume():
    softmax = special.softmax(4.0 * np.eye(4)[DRAWN] + 2 * np.eye(4)[TRUE], axis=-1)
    whole, sliced = (
        Scorer(analyze=True, also="ece", keep_largest="heart", channel_axis=-1) for _ in range(2)
    )
    whole.add(softmax, TRUE, patient="anna", spacing=STEPS)
    reused = np.empty_like(softmax[:1])
    for at in range(7):
        reused[0] = softmax[at]
        sliced.add(reused, TRUE[at][None], patient="anna", spacing=STEPS, slice=at)
    tables = sliced.results().tables
    for name, expected in whole.results().tables.items():
        pd.testing.assert_frame_equal(tables[name], expected, check_exact=True)


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_with_the_reference_on_disk(turn):
    scorer = Scorer(REFERENCE, name="good")
    for name, drawn, _, _ in fixture_cases():
        for at in reversed(range(drawn.shape[2])):
            scorer.add(turn(drawn[:, :, at]), patient=name[:10], phase=name[11:], slice=at)
    pd.testing.assert_frame_equal(scorer.results().cases, score(GOOD, REFERENCE).cases)


def test_the_reference_on_disk_shows_a_lost_last_slice():
    scorer, (name, drawn, _, _) = Scorer(REFERENCE), next(fixture_cases())
    for at in range(drawn.shape[2] - 1):
        scorer.add(drawn[:, :, at], patient=name[:10], phase="ED", slice=at)
    with pytest.raises(UsageError, match=f"lacks the slice {drawn.shape[2] - 1}"):
        scorer.results()


def test_a_gap_is_refused_until_it_is_filled():
    scorer = add(Scorer(), [0, 1, 2, 4, 5, 6])
    with pytest.raises(UsageError, match="anna has a gap: it lacks the slice 3"):
        scorer.results()
    assert add(scorer, [3]).results().flat() == add(Scorer(), range(7)).results().flat()


def test_a_case_that_starts_later_than_another_has_a_gap():
    with pytest.raises(UsageError, match="bert has a gap: it lacks the slice 0"):
        add(add(Scorer(), range(7)), range(1, 7), "bert").results()


@pytest.mark.parametrize(
    ("arrays", "keywords", "cause"),
    [
        ((DRAWN[0], TRUE[0]), {"slice": 0}, "Slice 0 of anna was added already"),
        ((DRAWN, TRUE), {}, "anna was added already"),
        ((DRAWN, TRUE), {"slice": 1}, "must be 2D"),
        ((DRAWN[1], TRUE[1].T), {"slice": 1}, "but the reference"),
        ((DRAWN[1].T, TRUE[1].T), {"slice": 1}, "differ in their shapes"),
        ((DRAWN[1], TRUE[1]), {"slice": 1, "spacing": (5, 1.5, 1.5)}, "differ in their spacing"),
        ((DRAWN[1], TRUE[1]), {"slice": 1, "spacing": (1.5, 1.5)}, "step between slices comes first"),
        ((DRAWN[1], TRUE[1]), {"slice": -1}, "whole number"),
    ],
)
def test_a_mistake_is_refused_at_once(arrays, keywords, cause):
    with pytest.raises(UsageError, match=cause):
        add(Scorer(), [0]).add(*arrays, patient="anna", **{"spacing": STEPS} | keywords)


def test_the_slices_of_several_processes_merge():
    other = pickle.loads(pickle.dumps(add(Scorer(), [1, 3, 5, 0])))
    merged = add(Scorer(), [0, 2, 4, 6]).merge(other)
    assert merged.results().flat() == add(Scorer(), range(7)).results().flat()


def test_reset_forgets_the_slices():
    scorer = add(Scorer(), [0, 2])
    scorer.reset()
    assert list(add(scorer, range(7), "bert").results().cases.patient) == ["bert"] * 3
