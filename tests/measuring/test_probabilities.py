import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import LABELS, SPACING, codes, heart, message, moved, peak_mib, save, save_h5, table
from scipy import ndimage, special
from sklearn.metrics import brier_score_loss, log_loss

from acdc_score import Scorer, UsageError, measure, score

NAMES = ["ece", "ace", "brier", "nll"]
TRUTH = heart()


def logits_of(labels, sharpness=9):
    """[class, x, y, z]"""
    noise = np.random.default_rng(0).normal(0, 0.3, (4, *labels.shape))
    return np.float32(
        sharpness * ndimage.gaussian_filter(np.eye(4)[labels].transpose(3, 0, 1, 2), (0, 1, 1, 0)) + noise
    )


SOFTMAX = special.softmax(logits_of(moved(TRUTH)), axis=0)


def expected(shares, is_true):
    shares, is_true = shares.ravel().astype(float), is_true.ravel()
    bins = np.clip(np.ceil(shares * 20 - 1e-6), 1, 20)
    gaps, sizes = np.array(
        [
            (abs(shares[bins == at].mean() - is_true[bins == at].mean()), (bins == at).sum())
            for at in np.unique(bins)
        ]
    ).T
    return [
        np.average(gaps, weights=sizes),
        gaps.mean(),
        brier_score_loss(is_true, shares),
        log_loss(is_true, shares),
    ]


def assert_calibrated(results, softmax=SOFTMAX):
    for row, value in zip(results.cases[NAMES].to_numpy(), LABELS.values(), strict=True):
        np.testing.assert_allclose(row, expected(softmax[value], value == TRUTH), rtol=1e-5)


def as_nnunet(path, values=SOFTMAX):
    Path(path).parent.mkdir(exist_ok=True)
    np.savez_compressed(path, probabilities=values.transpose(0, 3, 2, 1))
    Path(path).with_suffix(".pkl").write_bytes(b"never opened")


SAVERS = {
    "npz": lambda: as_nnunet("run/anna_ED.npz"),
    "npz beside labels": lambda: (
        as_nnunet("run/anna_ED.npz"),
        save("run/anna_ED.nii.gz", np.uint8(SOFTMAX.argmax(0))),
    ),
    "npy": lambda: np.save("run/anna_ED.npy", np.moveaxis(SOFTMAX, 0, -1)),
    "h5": lambda: save_h5("run/anna_ED.h5", prob=SOFTMAX.transpose(0, 3, 2, 1)),
    "nifti": lambda: save("run/anna_ED.nii.gz", np.moveaxis(SOFTMAX, 0, -1)),
}


@pytest.fixture(autouse=True)
def truth(in_scratch_folder):
    save("truth/anna_ED.nii.gz", TRUTH)
    Path("run").mkdir()


@pytest.mark.parametrize("form", SAVERS)
def test_every_form_gives_the_independent_figures(form):
    SAVERS[form]()
    results = score("run", "truth", also=NAMES, strict=True)
    assert_calibrated(results)
    save("labels/anna_ED.nii.gz", np.uint8(SOFTMAX.argmax(0)))
    assert results.ok
    assert list(results.cases.dice) == list(score("labels", "truth").cases.dice)
    assert any("probabilities" in note for note in results.notes)
    assert results.tables["reliability"].groupby("structure").n_voxels.sum().tolist() == [TRUTH.size] * 3


@pytest.mark.parametrize("change", [lambda values: values[:, ::-1], lambda values: values[[0, 3, 2, 1]]])
def test_a_repair_moves_the_probabilities_too(change):
    softmax = special.softmax(logits_of(TRUTH), axis=0)
    as_nnunet("run/anna_ED.npz", change(softmax))
    results = score("run", "truth", also=NAMES, repair=True)
    assert "repaired" in codes(results)
    assert_calibrated(results, softmax)


def test_nnu_net_s_regions_and_its_ignored_voxels():
    regions = np.stack([SOFTMAX[2] + SOFTMAX[3], SOFTMAX[3]]).clip(0, 1)
    as_nnunet("run/anna_ED.npz", regions)
    truth = TRUTH * (TRUTH != 1)
    truth[:, :4] = 4
    save("truth/anna_ED.nii.gz", truth)
    labels = {"background": 0, "whole": [2, 3], "cavity": 3, "ignore": 4}
    Path("dataset.json").write_text(json.dumps({"labels": labels, "regions_class_order": [2, 3]}))
    row = score("run", "truth", dataset="dataset.json", also=NAMES).cases.query("structure == 'WHOLE'")
    np.testing.assert_allclose(
        row[NAMES].to_numpy()[0], expected(regions[0][:, 4:], truth[:, 4:] > 1), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda: save("run/anna_ED.nii.gz", moved(TRUTH)), "label map"),
        (lambda: as_nnunet("run/anna_ED.npz", logits_of(moved(TRUTH))), "logits"),
        (
            lambda: (
                as_nnunet("run/anna_ED.npz", SOFTMAX[:, ::-1]),
                save("run/anna_ED.nii.gz", moved(TRUTH)),
            ),
            "that fit it",
        ),
    ],
)
def test_what_is_no_probability_is_an_error(write, cause):
    write()
    assert score("run", "truth").ok
    assert cause in message(score("run", "truth", also="ece"), "no-probabilities")


def test_they_are_ranked_gated_and_drawn(cli):
    as_nnunet("run/anna_ED.npz")
    as_nnunet("timid/anna_ED.npz", special.softmax(logits_of(moved(TRUTH), 2), axis=0))
    ended = cli("timid", "run", "-r", "truth", "--metrics", "ece", "--max", "ece=0.05", "--report")
    assert list(table("leaderboard").run) == ["run", "timid"]
    assert list(table("findings").query("severity == 'error'").run) == ["timid"]
    assert ended.status == 1
    assert Path("acdc-results/report.html").read_text().count('<figure id="reliability') == 3


def test_an_unsure_model_is_reviewed_first():
    for name, sharpness in (("anna", 20), ("bert", 3), ("carl", 20)):
        save(f"run/{name}.nii.gz", TRUTH)
        as_nnunet(
            f"run/{name}.npz",
            special.softmax(np.float32(sharpness * np.eye(4)[TRUTH].transpose(3, 0, 1, 2)), axis=0),
        )
    first = measure("run").review.iloc[0]
    assert first.patient == "bert"
    assert "the model itself expects" in first.reasons


def test_in_the_training_loop():
    scorer = Scorer(also=NAMES, channel_axis=0)
    scorer.add(SOFTMAX.transpose(0, 3, 2, 1), TRUTH.T, patient=1, spacing=SPACING[::-1])
    assert_calibrated(scorer.results())
    assert len(pickle.dumps(scorer)) < SOFTMAX.nbytes / 4
    with pytest.raises(UsageError, match="logits"):
        scorer.add(logits_of(TRUTH), TRUTH, patient=2, spacing=SPACING)
    with pytest.raises(UsageError, match="label map"):
        Scorer(also="nll").add(TRUTH, TRUTH, patient=2)
    from_disk = Scorer("truth", also=NAMES, channel_axis=1, phase="ED")
    from_disk.add(SOFTMAX.transpose(0, 3, 2, 1)[None], patient="anna")
    assert_calibrated(from_disk.results())


def test_memory_does_not_grow_with_the_cases():
    truth = np.pad(TRUTH, ((60, 60), (60, 60), (1, 1)))
    first = save("one.nii.gz", truth)
    as_nnunet(
        "one.npz", special.softmax(np.float32(4 * np.eye(4)[moved(truth)].transpose(3, 0, 1, 2)), axis=0)
    )
    peaks_mib = []
    for n_cases in (4, 40):
        for folder, source in ((f"run{n_cases}", Path("one.npz")), (f"truth{n_cases}", first)):
            Path(folder).mkdir()
            for at in range(n_cases):
                Path(folder, source.name.replace("one", f"case{at}")).write_bytes(source.read_bytes())
        peaks_mib.append(peak_mib(f"run{n_cases}", f"truth{n_cases}", "--also", "ece", "-j", "1"))
    assert peaks_mib[1] < peaks_mib[0] + 15
