"""A table may say what a column holds outside its heading. A column may settle what a cell leaves open."""

import csv
from pathlib import Path

import openpyxl
import pytest
from helpers import codes

from acdc_score import UnusableReferenceError, measure, score

ROWS = [["patient001", 150, 60], ["patient002", 120, 70], ["patient003", 200, 90]]


def as_csv(rows, path="table.csv", separator=","):
    with Path(path).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=separator).writerows(rows)
    return path


def as_workbook(rows, name="Sheet", number_format=None):
    book = openpyxl.Workbook()
    book.active.title = name
    for row in rows:
        book.active.append(row)
    for row in book.active.iter_rows(min_row=2, min_col=2) if number_format else ():
        for cell in row:
            cell.number_format = number_format
    book.save("table.xlsx")
    return "table.xlsx"


def first_patient(path):
    rows = measure(path).patients.query("patient == 'patient001'")
    return dict(zip(rows.measure, rows.value, strict=True))


def with_cells(*cells):
    return [[*row, *cells] for row in ROWS]


BARE, OF_LV = ["Patient", "EDV", "ESV"], ["Patient", "LVEDV", "LVESV"]


@pytest.mark.parametrize(
    ("write", "measure_name"),
    [
        (lambda: as_csv([BARE, *ROWS]), "lv_edv"),
        (lambda: as_csv([["", "Right ventricle"], BARE, *ROWS]), "rv_edv"),
        (lambda: as_csv([["RV function, all patients"], [], BARE, *ROWS], separator=";"), "rv_edv"),
        (lambda: as_workbook([BARE, *ROWS], name="RV"), "rv_edv"),
        (lambda: as_csv([[*BARE, "Chamber"], *with_cells("Right ventricle")]), "rv_edv"),
        (lambda: as_csv([["Patient", "EDV", "ESV", "RVEDV"], *with_cells(170)]), "lv_edv"),
        (lambda: as_csv([["", "Indexed to BSA"], OF_LV, *ROWS]), "lv_edv_bsa"),
        (lambda: as_csv([["Volumes, not indexed"], OF_LV, *ROWS]), "lv_edv"),
        (lambda: as_workbook([OF_LV, *ROWS], number_format='0.0" ml/m²"'), "lv_edv_bsa"),
        (lambda: as_workbook([OF_LV, *ROWS], name="indexed"), "lv_edv_bsa"),
        (lambda: as_csv([[*OF_LV, "Unit"], *with_cells("ml/m2")]), "lv_edv_bsa"),
        (
            lambda: as_csv(
                [OF_LV, *ROWS, [], ["EDV = end-diastolic volume", " ESV = end-systolic", " in ml", "n"]]
            ),
            "lv_edv",
        ),
        (
            lambda: as_csv(
                [["ID", "Folder", "LVEDV"], *([at, *row[:2]] for at, row in enumerate(ROWS[::-1], 1))]
            ),
            "lv_edv",
        ),
    ],
)
def test_the_first_column_of_values_is_read_as_it_was_meant(write, measure_name):
    assert {name for name, value in first_patient(write()).items() if value == 150} == {measure_name}


def test_a_bare_ef_beside_the_rv_s_volumes():
    assert first_patient(as_csv([["Patient", "RVEDV", "RVESV", "EF"], *with_cells(61)]))["rv_ef"] == 61


@pytest.mark.parametrize(
    ("cells", "value_ml"),
    [
        (["52,800", "133,400", "98000"], 52.8),
        (["52.800", "1.133.400", "99.000"], 52.8),
        (["52 800", "133 400", "99 000"], 52.8),
        (["52,800", "61,5", "48"], 0.0528),
    ],
)
def test_the_column_settles_a_mark_of_thousands(cells, value_ml):
    rows = [["Patient", "LVEDV (mm³)"], *([row[0], cell] for row, cell in zip(ROWS, cells, strict=True))]
    assert first_patient(as_csv(rows, separator=";"))["lv_edv"] == pytest.approx(value_ml)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (
            lambda: as_csv([["Patient", "LVEDV (mm3)"], ["a", "52,800"], ["b", "133,400"]]),
            "thousands or decimals",
        ),
        (lambda: as_csv([OF_LV, ["a", 0.15, 0.06], ["b", 0.12, 0.07]]), "heading has no unit"),
        (lambda: as_csv([["Patient", "LVEF"], ["a", 55], ["b", -99], ["c", 60]]), "fits no heart"),
        (lambda: as_csv([["Patient", "LVEDV", "Mass"], *ROWS]), "a body's kg"),
        (lambda: as_csv([["Patient", "LVEDV", "Systole"], *ROWS]), "blood pressure"),
        (lambda: as_csv([[*BARE, "Side"], [*ROWS[0], "LV"], [*ROWS[1], "RV"]]), "another chamber"),
        (lambda: as_csv([BARE, *ROWS], "rv.csv"), "another chamber"),
        (
            lambda: as_csv([["", "ml/m2"], ["Patient", "LVEDV (ml)"], *(row[:2] for row in ROWS)]),
            "also said to be",
        ),
        (
            lambda: as_workbook([[*OF_LV, "LVM"], *with_cells("=B2*0.9")]),
            "D2 has no saved value. Open the file in Excel",
        ),
    ],
)
def test_what_stays_open_is_refused(write, cause):
    with pytest.raises(UnusableReferenceError, match=cause):
        score(as_csv([OF_LV, *ROWS], "run.csv"), write())


def test_two_sides_a_thousandfold_apart_are_a_doubt():
    paths = as_csv([["Patient", "LVEDV (ul)", "LVESV (ul)"], *ROWS], "run.csv"), as_csv([OF_LV, *ROWS])
    results = score(*paths)
    assert codes(results) == {"unit-mismatch"}
    assert set(results.patients.dropna(subset="value").measure) == {"lv_ef"}
    assert score(*paths, ignore="unit-mismatch").flat()["lv_edv_bias"] == pytest.approx(470 / 3 * 0.999)


def test_numbers_match_without_their_zeros_if_one_to_one():
    short, padded = (
        [OF_LV, *([f"{4711 + at:0{width}}", *row[1:]] for at, row in enumerate(ROWS))] for width in (4, 6)
    )
    for run, reference in ((short, padded), (padded, short)):
        results = score(as_csv(run, "run.csv"), as_csv(reference))
        assert not codes(results)
        assert results.flat()["lv_edv_mae"] == 0
    assert "missing-case" in codes(score(as_csv(short, "run.csv"), as_csv([*padded, ["04711", 99, 40]])))


def test_a_column_that_gives_no_row_is_named():
    notes = score(
        as_csv([[*OF_LV, "LVEDVi", "RVESVi"], *with_cells(70, 30)], "run.csv"), as_csv([OF_LV, *ROWS])
    ).notes
    assert "Not used: rvesvi" in " ".join(notes)
    assert "do not both have them: lv_edv_bsa" in " ".join(notes)
