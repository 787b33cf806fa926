import pickle
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from helpers import (
    GOOD,
    LABELS,
    POOR,
    REFERENCE,
    SPACING,
    assert_as_medpy,
    codes,
    heart,
    in_process_of_its_own,
    load,
    moved,
)

from acdc_score import Scorer, UsageError, load_results, score
from acdc_score.formats import assembly


def cases(run=POOR):
    for path, true in zip(sorted(run.iterdir()), sorted(REFERENCE.glob("*/*_gt.*")), strict=True):
        yield (
            load(path),
            load(true),
            nib.load(true).header.get_zooms(),
            {"patient": path.name[:10], "phase": path.name[11:13]},
        )


def one(prediction, truth=None, **keywords):
    scorer = Scorer()
    scorer.add(
        prediction, heart() if truth is None else truth, **{"patient": "p", "spacing": SPACING} | keywords
    )
    return scorer.results()


@pytest.mark.parametrize("arrange", [np.ascontiguousarray, np.transpose])
def test_arrays_score_as_their_files_do(arrange):
    scorer, expected = Scorer(name="poor", analyze=True), score(POOR, REFERENCE, analyze=True)
    for prediction, truth, spacing, case in reversed(list(cases())):
        steps = spacing[::-1] if arrange is np.transpose else spacing
        scorer.add(arrange(prediction.astype(np.int64)), arrange(truth), spacing=steps, **case)
    results = scorer.results()
    for name in ("cases", "geometric", "leaderboard", "causes"):
        assert results.tables[name].equals(expected.tables[name])
    assert results.flat() == {key: value for key, value in expected.flat().items() if "_bsa_" not in key}


def test_a_reference_on_disk_is_decoded_once_and_only_added_patients_count(monkeypatch):
    scorer, read, reads = Scorer(reference=REFERENCE, name="poor"), assembly.read_volume, []
    Path("four.txt").write_text("patient901\npatient902\n")
    expected = score(POOR, REFERENCE, patients="four.txt")
    monkeypatch.setattr(assembly, "read_volume", lambda *given: reads.append(given) or read(*given))
    for arrange in (np.copy, np.transpose):
        scorer.reset()
        for prediction, _, _, case in list(cases())[:4]:
            scorer.add(arrange(prediction), **case)
        assert scorer.results().clinical.equals(expected.clinical)
    assert len(reads) == 4

    prediction, _, _, case = list(cases())[4]
    scorer.add(prediction, **case)
    assert "missing-case" in codes(scorer.results())
    assert scorer.results().flat()["n_failed"] >= 3


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr("acdc_score.library.stored_reference._MOST_KEPT_BYTES", 0)
    scorer, read, reads = Scorer(REFERENCE), assembly.read_volume, []
    monkeypatch.setattr(assembly, "read_volume", lambda *given: reads.append(given) or read(*given))
    prediction, _, _, case = next(cases())
    for _ in range(2):
        scorer.reset()
        scorer.add(prediction, **case)
    assert len(reads) == 2


def test_two_dimensions_and_no_spacing_or_phase():
    plane = heart()[:, :, 1]
    assert_as_medpy(one(moved(plane), plane, spacing=(1, 2)), moved(plane), plane, LABELS, (1, 2))
    assert_as_medpy(
        one(moved(plane)[None], plane[None], spacing=(9, 1, 2)), moved(plane), plane, LABELS, (1, 2)
    )
    results = one(moved(heart()), spacing=None)
    assert_as_medpy(results, moved(heart()), heart(), LABELS, None, phase="single")
    assert {"dice_lv", "hd95_voxels"} <= results.flat().keys()
    assert not [key for key in results.flat() if "mm" in key or "single" in key or "_ef" in key]


class Tensor:
    """It refuses what a tensor on a GPU, with a gradient and in bfloat16, refuses."""

    def __init__(self, array, hindrances=("gradient", "gpu", "bfloat16")):
        self._array, self._hindrances = array, set(hindrances)

    def detach(self):
        return Tensor(self._array, self._hindrances - {"gradient"})

    def cpu(self):
        return Tensor(self._array, self._hindrances - {"gpu"})

    def float(self):
        return Tensor(self._array, self._hindrances - {"bfloat16"})

    def numpy(self):
        if self._hindrances:
            raise TypeError(self._hindrances)
        return self._array


def test_logits_one_hot_maps_and_tensors():
    random, expected = np.random.default_rng(0), one(moved(heart())).flat()
    one_hot = np.moveaxis(np.eye(4)[moved(heart())], -1, 0)
    logits = (3 * one_hot + random.random(one_hot.shape) - 5).astype(np.float16)
    true_one_hot = np.moveaxis(np.eye(4, dtype=bool)[heart()], -1, 0)
    assert one(Tensor(logits), Tensor(heart()[None]), channel_axis=0).flat() == expected
    assert one(logits[None], true_one_hot[None], channel_axis=1).flat() == expected
    assert one(np.moveaxis(logits, 0, -1), channel_axis=-1).flat() == expected
    assert one(moved(heart())[None, None].astype(np.float16)).flat() == expected


@pytest.mark.parametrize(
    ("prediction", "truth", "keywords", "fix"),
    [
        (heart().T, None, {}, "transpose or resize"),
        (np.stack([heart()] * 2), np.stack([heart()] * 2), {}, "batch axis"),
        (heart(), None, {"spacing": (1, 1)}, "batch axis"),
        (heart() / 4, None, {}, "channel_axis"),
        (heart() * 2, None, {}, "labels="),
        (heart(), heart() * 2, {}, "reference cannot.*labels="),
        (heart()[None], None, {"channel_axis": 0}, "single channel"),
        (heart(), None, {"channel_axis": 0}, "30 channels"),
        (np.full((4, 30, 26, 7), np.nan), None, {"channel_axis": 0}, "NaN"),
        (heart() > 0, heart() > 0, {}, "lv=1"),
        (heart(), None, {"phase": "diastole"}, "ED, ES"),
        (heart(), None, {"patient": ["a", "b"]}, "case by case"),
        (heart(), None, {"spacing": (1, 0, 1)}, "sizes in mm"),
        ("path.nii.gz", None, {}, "array or tensor"),
    ],
)
def test_a_mistake_names_its_fix(prediction, truth, keywords, fix):
    with pytest.raises(UsageError, match=fix):
        one(prediction, truth, **keywords)


def test_mistakes_between_cases_add_nothing():
    scorer = Scorer(spacing=SPACING)
    scorer.add(moved(heart()), heart(), patient="p_2CH", phase="ED")
    for keywords, fix in (
        ({"phase": "ed"}, "reset"),
        ({}, "a phase"),
    ):
        with pytest.raises(UsageError, match=fix):
            scorer.add(heart(), heart(), **{"patient": "P_2ch"} | keywords)
    assert len(scorer.results().cases) == 3


def test_an_empty_prediction_is_a_failure():
    flat = one(heart() * 0).flat()
    assert flat["dice"] == 0
    assert flat["n_failed"] == 3
    assert flat["hd_mm_lv"] == pytest.approx(np.hypot(np.hypot(45, 39), 70))


@pytest.mark.parametrize("reference", [None, REFERENCE])
def test_scorers_of_several_processes(reference):
    whole, halves = Scorer(reference), [Scorer(reference), Scorer(reference)]
    every = list(cases(GOOD))
    for at, (prediction, truth, spacing, case) in enumerate([*every[:-1], every[0], every[-1]]):
        given = case if reference else case | {"reference": truth, "spacing": spacing}
        for scorer in (
            (halves[at % 2], whole) if at < 19 else (halves[1],) if at == 19 else (halves[0], whole)
        ):
            scorer.add(prediction, **given)
    assert len(pickle.dumps(whole)) < 60_000
    first, second = (pickle.loads(pickle.dumps(half)) for half in halves)
    assert first.merge(second).results().geometric.equals(whole.results().geometric)
    with pytest.raises(UsageError, match="same keywords"):
        first.merge(Scorer(reference, also="masd_mm"))


def test_one_name_for_two_patients_cannot_be_merged():
    first, second = Scorer(), Scorer()
    first.add(heart(), heart(), patient=0)
    second.add(heart(), heart(2), patient=0)
    with pytest.raises(UsageError, match="different references"):
        first.merge(second)


def test_flat_needs_no_pandas_and_no_bootstrap():
    code = """
import sys, numpy as np, acdc_score
np.random.default_rng = None
scorer = acdc_score.Scorer()
for patient in "ab":
    for phase, width in (("ED", 8), ("ES", 4)):
        truth = np.zeros((12, 12, 3), int)
        truth[:width, :5] = 3
        drawn = truth * (np.arange(12) > 0)[:, None, None]
        scorer.add(drawn, truth, patient=patient, phase=phase, spacing=(1, 2, 5))
flat = scorer.results().flat()
print(flat["lv_ef_mae"], flat["dice_lv_es"])
print({type(value) for value in flat.values()} == {float}, "pandas" in sys.modules)
"""
    mae, dice, *others = in_process_of_its_own("-c", code, command=[sys.executable]).out.split()
    assert float(mae) == pytest.approx(400 / 7 - 50)
    assert float(dice) == pytest.approx(6 / 7)
    assert others == ["True", "False"]


def test_results_are_a_snapshot_that_saves_gates_and_shows_as_text():
    scorer = Scorer(name="<b>", min={"dice": 0.99})
    scorer.add(moved(heart()), heart(), patient="p", phase="ED", spacing=SPACING)
    results = scorer.results()
    scorer.reset()
    results.save("out")
    assert not results.ok
    assert load_results("out").flat() == results.flat()
    page = results._repr_html_()
    assert "<table>" in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    with pytest.raises(UsageError, match="one of the runs"):
        score([GOOD, POOR], REFERENCE).flat()
