"""A check, a clinical measure, a table and a format are each one record.

Here one of each comes from outside.
"""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from helpers import GOOD, REFERENCE, fixture_cases, same_scores, table

from acdc_score import Scorer, load_results, score
from acdc_score.checks.catalogue import CHECKS
from acdc_score.checks.records import Check, each_alone
from acdc_score.core.codes import CATALOGUE, doubt
from acdc_score.core.findings import Problem
from acdc_score.core.measures import MEASURES, Measure
from acdc_score.core.table import TableRecord
from acdc_score.core.volumes import Volume
from acdc_score.formats.readers import FORMATS, FileFormat
from acdc_score.summary.tables import SCORE_TABLES


@pytest.fixture(autouse=True)
def restore_the_lists():
    before = list(CHECKS), list(SCORE_TABLES)
    yield
    CHECKS[:], SCORE_TABLES[:] = before
    CATALOGUE.pop("large-lv", None)


def scorer_of_fixtures():
    scorer = Scorer()
    for name, drawn, true, spacing in fixture_cases():
        scorer.add(drawn, true, patient=name[:10], phase=name[11:], spacing=spacing)
    return scorer


def test_a_check(cli):
    def large_lv(case):
        is_large = case.prediction and case.prediction.count_of("LV") > 6000
        return Problem("large-lv", "Its LV is large") if is_large else None

    CHECKS.append(Check("large-lv", large_lv, each_alone, doubt("The LV is large.", "Look at it.")))
    expected = {name for name, drawn, _, _ in fixture_cases() if (drawn == 3).sum() > 6000}
    assert 0 < len(expected) < 20
    for results in (score(GOOD, REFERENCE), scorer_of_fixtures().results()):
        invalid = results.cases.query("status == 'invalid'")
        assert set(invalid.patient + "_" + invalid.phase) == expected
        assert set(results.findings.message) == {"Its LV is large. Look at it."}
    assert cli("check", GOOD).status == 1
    assert cli("pack", GOOD, REFERENCE, "-o", "packed").status == 1
    assert "as it lies, with --ignore large-lv" in cli(GOOD, REFERENCE, "--ignore", "large-lv").out


def test_a_measure_of_the_masks(cli, monkeypatch):
    def width(segmentation):
        return segmentation.parts[0].codes.shape[0]

    shortening = Measure(
        "LV shortening", "Shortening", "pixels", "LV", ("ED", "ES"), lambda ed, es: ed - es, width
    )
    monkeypatch.setitem(MEASURES, "lv_shortening", shortening)
    lengths = [[np.ptp(np.nonzero(each == 3)[0]) + 1 for each in case[1:3]] for case in fixture_cases()]
    expected = np.subtract(lengths[::2], lengths[1::2])
    assert expected.any()
    cli(GOOD, REFERENCE, "-o", "saved")
    cli("compare", "saved")
    for patients in (table("patients", "saved"), table("patients"), scorer_of_fixtures().results().patients):
        assert (
            patients.query("measure == 'lv_shortening'")[["value", "reference"]].to_numpy().tolist()
            == expected.tolist()
        )
    bias = table("clinical").set_index("measure").bias["lv_shortening"]
    assert bias == pytest.approx(np.diff(expected).mean())


class CountRow(NamedTuple):
    run: str
    n_cases: int


def test_a_table(cli):
    SCORE_TABLES.append(
        TableRecord(
            "counts",
            CountRow,
            "run",
            lambda summary: (CountRow(run.name, len(run.scores.cases)) for run in summary.runs),
        )
    )
    cli(GOOD, REFERENCE, "-o", "saved")
    cli("compare", "saved", "--phase", "ED")
    assert Path("saved/counts.csv").read_text() == "run,n_cases\ngood,20\n"
    assert load_results("acdc-results").tables["counts"].to_numpy().tolist() == [["good", 10]]


def test_a_format(monkeypatch):
    def read_reversed(file):
        return Volume(None, np.load(io.BytesIO(file.stream.read()[::-1])))

    monkeypatch.setitem(FORMATS, ".ypn", FileFormat("an .npy backwards", read_reversed))
    Path("run").mkdir()
    for name, drawn, _, _ in fixture_cases():
        np.save(stream := io.BytesIO(), drawn)
        Path(f"run/{name}.ypn").write_bytes(stream.getvalue()[::-1])
    same_scores(score("run", REFERENCE), score(GOOD, REFERENCE))
