"""Nothing but the data set's value says which structures and phases there are."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, GOOD, REFERENCE, SPACING, save, table
from medpy.metric import binary

from acdc_score import load_results, score
from acdc_score.commands.score import score_runs
from acdc_score.core.labels import Labels
from acdc_score.core.metrics import METRICS, Metric
from acdc_score.datasets.dataset import Dataset
from acdc_score.options.parsing import parse_options
from acdc_score.pipeline.workplace import Workplace
from acdc_score.report.page import with_report
from acdc_score.store.results import save_results
from acdc_score.structs import replace

ATRIA = Dataset("atria", Labels.of({"ATRIUM": [5], "VEIN": [9]}), phases=("ES",))


def test_two_other_structures_and_one_phase_through_to_the_report(cli):
    truth = np.zeros((20, 22, 6), np.uint8)
    truth[3:10, 3:12, 1:5], truth[12:16, 5:9, 2:4] = 5, 9
    for number in range(1, 4):
        save(f"truth/p{number}_ES.nii.gz", truth)
        save(f"run/p{number}_ES.nii.gz", np.roll(truth, number, axis=0))
    options = parse_options("score", report=True)
    options = replace(options, reading=replace(options.reading, dataset=ATRIA))
    save_results(with_report(options, score_runs("run", "truth", options, Workplace())).files, Path("out"))

    vein = table("cases", "out").query("patient == 'p2' and structure == 'VEIN'").iloc[0]
    masks = np.roll(truth, 2, axis=0) == 9, truth == 9
    assert vein.dice == pytest.approx(binary.dc(*masks))
    assert vein.hd95_mm == pytest.approx(binary.hd95(*masks, SPACING))
    assert list(table("leaderboard", "out"))[11:] == [
        "dice_atrium_es",
        "hd_mm_atrium_es",
        "dice_vein_es",
        "hd_mm_vein_es",
    ]
    assert table("patients", "out").empty
    headings = re.findall("<h3.*?>(.*?)<", Path("out/report.html").read_text())
    assert {"ATRIUM", "VEIN"} <= set(headings)
    assert not any("LV" in heading for heading in headings)
    assert cli("compare", "out", "-o", "again").status == 0
    assert table("geometric", "again").equals(table("geometric", "out"))
    assert json.loads(Path("out/manifest.json").read_text())["format"] == 4


def test_a_metric_must_state_what_a_failure_scores():
    with pytest.raises(TypeError, match="'worst' and 'best'"):
        Metric("New", "", 1, lambda pair: 0.5)


def test_results_that_lack_a_newer_default_metric_open_and_compare(cli, monkeypatch):
    score({"old": GOOD}, REFERENCE).save("old")
    newer = Metric("Half", "", 1, lambda pair: 0.5, worst=-1, best=1, is_default=True)
    monkeypatch.setitem(METRICS, "half", newer)
    monkeypatch.setattr(
        "acdc_score.options.steps.DEFAULT_METRICS", [name for name in METRICS if METRICS[name].is_default]
    )
    new = score(FIXTURES / "broken", REFERENCE)
    new.save("new")
    assert set(new.cases.query("status == 'ok'").half) == {0.5}
    assert set(new.cases.query("status == 'missing'").half) == {-1}
    assert "half" not in load_results("old").cases
    assert "Error:" not in cli("compare", "old", "new").err
    assert set(table("cases").run) == {"old", "broken"}
    assert "half" not in table("cases")
