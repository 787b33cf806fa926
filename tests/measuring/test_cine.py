import numpy as np
import pytest
from helpers import LV, codes, message, moved, peak_mib, save, table
from medpy.metric import binary
from shapes import save_series, stack, values_of

import acdc_score

VOXEL_ML = 1.5 * 1.5 * 10 / 1000
# It empties in four steps, fills early in three, rests, and fills late.
RADII_MM = [25, 24, 22, 20, 19, 20, 22, 23, 23.2, 23.4, 23.6, 24.6]


@pytest.fixture(scope="module")
def frames():
    return [stack(8, radius_mm) for radius_mm in RADII_MM]


def score(run, truth, step=0.08, unit="sec", **options):
    save_series("run/anna.nii.gz", run, 1, "unknown")
    save_series("truth/anna_gt.nii.gz", truth, step, unit)
    return acdc_score.score("run", "truth", **{"measures": "cine", **options})


def test_every_frame_has_its_rows(frames):
    rows = score(list(map(moved, frames)), frames).tables["frames"].query("structure == 'LV'")
    assert list(rows.frame) == list(range(12))
    for row, labels in zip(rows.itertuples(), frames, strict=True):
        masks = moved(labels) == LV, labels == LV
        assert row.dice == pytest.approx(binary.dc(*masks))
        assert row.hd_mm == pytest.approx(binary.hd(*masks, (1.5, 1.5, 10)))
        assert row.reference_volume_ml == pytest.approx(masks[1].sum() * VOXEL_ML)


@pytest.mark.parametrize(("step", "unit"), [(0.08, "sec"), (80, "msec"), (0.08, "unknown"), (80, "unknown")])
@pytest.mark.parametrize("start", [0, 7])
def test_rates_and_output(frames, step, unit, start):
    ml = [(labels == LV).sum() * VOXEL_ML for labels in frames]
    expected = {
        "lv_per": (ml[1] - ml[3]) / 0.16,
        "lv_pfr_early": (ml[7] - ml[5]) / 0.16,
        "lv_pfr_late": (ml[0] - ml[10]) / 0.16,
        "lv_co": (ml[0] - ml[4]) * 60 / 0.96 / 1000,
    }
    turned = frames[start:] + frames[:start]
    values = values_of(score(turned, turned, step, unit))
    assert {name: values[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("step", "unit"), [(1, "sec"), (0, "sec"), (80, "sec")])
def test_no_rates_without_a_time_step(frames, step, unit):
    results = score(frames, frames, step, unit)
    assert len(results.tables["frames"]) == 36
    assert "lv_per" not in values_of(results)
    assert any("time step" in note for note in results.notes)


def test_blank_frames_are_named_and_give_no_rate(frames):
    run = [labels * (at not in (6, 7, 8, 10)) for at, labels in enumerate(frames)]
    results = score(run, frames, max="lv_per.mae=1000")
    assert "6 to 8, 10" in message(results, "blank-frame")
    assert results.tables["frames"].query("frame == 7").dice.max() == 0
    assert not results.ok
    assert "jumping-frame" not in codes(results)
    plain = score(run, frames, measures=None)
    assert "ED is frame 0 and ES is frame 4" in " ".join(plain.notes)
    assert message(plain, "equals-reference").startswith("Its frame 0 ")


def test_a_jump_is_named(frames):
    assert "jumping-frame" not in codes(score(list(map(moved, frames)), frames))
    assert "from 0: 8." in message(score([*frames[:8], stack(8, 17), *frames[9:]], frames), "jumping-frame")


def test_only_the_frames_that_the_reference_labels_count(frames):
    truth = [labels * (at in (0, 4)) for at, labels in enumerate(frames)]
    for phase, at in (("ED", 0), ("ES", 4)):
        save(f"files/anna_{phase}.nii.gz", moved(frames[at]))
    for results in (score(frames, truth), acdc_score.score("files", "truth", measures="cine")):
        assert set(results.tables["frames"].frame) == {0, 4}
        assert results.ok
        assert "lv_co" in values_of(results)
        assert "lv_per" not in values_of(results)
    score(frames, frames)
    assert "10 further frames" in message(acdc_score.score("files", "truth", measures="cine"), "missing-case")


def test_a_bad_frame_is_an_error(frames):
    results = score([*frames[:9], frames[9] * 9, *frames[10:]], frames)
    assert message(results, "unknown-label").startswith("Frame 9")
    assert np.isnan(values_of(results)["lv_per"])


def test_a_repair_holds_for_every_frame(frames):
    results = score([np.uint8([0, 3, 2, 1])[labels] for labels in frames], frames, repair=True)
    assert results.tables["frames"].dice.min() == 1


def test_check_finds_ed_and_es_without_a_reference(cli, frames):
    save_series(
        "run/1001/seg_sa.nii.gz", [np.uint8([0, 3, 2, 1])[labels] for labels in frames[11:] + frames[:11]]
    )
    ended = cli("check", "run", "--dataset", "ukbb")
    assert ended.status == 0
    assert "ED is frame 0 and ES is frame 5" in ended.said


def test_memory_does_not_grow_with_the_frames():
    peaks_mib = []
    for n_frames in (12, 240):
        series = [np.pad(stack(8, 25 - at % 6), ((80, 80), (80, 80), (2, 2))) for at in range(6)] * (
            n_frames // 6
        )
        save_series(f"{n_frames}/anna.nii.gz", series, 1 / n_frames)
        peaks_mib.append(peak_mib(n_frames, n_frames, "--measures", "cine", "-j", "1"))
    assert len(table("frames")) == 720
    assert peaks_mib[1] < peaks_mib[0] + 25
