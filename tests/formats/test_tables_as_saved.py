"""Each table that users type or save gives the same result in any usual spelling."""

import pickle
import re
from pathlib import Path

import pandas as pd
import pytest
from helpers import FIXTURES, GOOD, REFERENCE, box, contents, save, stray

from acdc_score import UsageError, score
from acdc_score.core.patients import Patient, Patients
from acdc_score.formats.tables.patient_list import read_patient_list
from acdc_score.formats.tables.sheets import SheetError

SPELLINGS = {
    "semicolons": lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";")),
    "tabs": lambda text: text.replace(",", "\t"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "upper-case header": lambda text: re.sub("^.*", lambda line: line[0].upper(), text),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n"),
    "title": lambda text: "Exported for the patient study, March 2024\n\n" + text,
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
}
DIAGNOSIS = FIXTURES / "diagnosis"
SIDES = ["--order=benign,malignant", "--resamples=10"]
TABLES = {
    "predictions": (
        DIAGNOSIS / "sides-a.csv",
        ["diagnosis", "table.csv", DIAGNOSIS / "sides-reference.csv", *SIDES],
    ),
    "reference": (
        DIAGNOSIS / "sides-reference.csv",
        ["diagnosis", DIAGNOSIS / "sides-a.csv", "table.csv", *SIDES],
    ),
    "challenge text": (DIAGNOSIS / "rules.txt", ["diagnosis", "table.csv", REFERENCE, "--resamples=10"]),
    "metadata": (FIXTURES / "metadata.csv", [GOOD, REFERENCE, "--metadata=table.csv", "--resamples=10"]),
    "patients": (None, [GOOD, REFERENCE, "--patients=table.csv", "--resamples=10"]),
}


@pytest.mark.parametrize("name", TABLES)
def test_any_spelling_gives_the_same(cli, name):
    path, arguments = TABLES[name]
    clean = path.read_text() if path else "patient902\npatient905_ED.nii.gz\npatient907\n"
    Path("table.csv").write_text(clean)
    assert cli(*arguments, "-o", "clean").status == 0
    for spelling, respell in SPELLINGS.items():
        Path("table.csv").write_bytes(respell(clean).encode())
        assert cli(*arguments, "-o", "other").status == 0, spelling
        assert contents("other") == contents("clean") != {}, spelling


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"patient,tesla\npatient901,1,5\n", "Decimal commas"),
        (b"patient,site,Site\n", "twice"),
        (b'patient,site\npatient901,"A\n', "line 2"),
    ],
)
def test_what_is_ambiguous_names_its_cause(cli, data, cause):
    Path("table.csv").write_bytes(data)
    ended = cli(GOOD, REFERENCE, "--metadata=table.csv")
    assert ended.status == 2
    assert cause in ended.said
    assert "table.csv" in ended.err


def test_a_misspelt_patient_is_not_dropped(cli):
    Path("list.txt").write_text("patinet901\npatient902\n")
    ended = cli(GOOD, REFERENCE, "--patients=list.txt")
    assert ended.status == 2
    assert "'patinet901' (line 1)" in ended.said


def listed(text):
    Path("list.txt").write_text(text)
    known = Patients.of(Patient(f"patient{number:03}") for number in range(1, 60))
    return sorted(int(scan.subject[7:]) for scan in read_patient_list(Path("list.txt"), known))


@pytest.mark.parametrize(
    "text",
    [
        '"","x"\n"1","patient012"\n"2","patient047"\n',
        '"","x"\n"1",12\n"2",47\n',
        ",0\n0,patient012\n1,patient047\n",
        "id,fold\npatient012,1\npatient047,2\n",
        "id,fold\n12,1\n47,2\n",
        "fold;subject\n1;12\n2;47\n",
        "patient012 1\npatient047 2\n",
        "val: patient012\npatient047\n",
        "val:patient012,patient047\n",
        "val: [patient012, patient047]\n",
        "Fold 1\npatient012\n- patient047  # not patient003\n# patient004\n",
        "12, 47\n",
        "Validation\n12\npatient 47\n",
    ],
)
def test_only_the_patients_that_are_meant(text):
    assert listed(text) == [12, 47]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("12,1\n47,2\n", "line 1: it is unclear which of its numbers"),
        ("val: 12\n47\n", "line 1: it is unclear"),
        ("patient012\npatient,fold\npatient047,1\n", "above the header"),
        ('"","x"\n"1","patient012"\n"2","patinet047"\n', "'patinet047' (line 3)"),
        ("patient012, patient099\n", "'patient099' (line 1)"),
        ("patient012 but not patient047\n", "unclear"),
    ],
)
def test_a_list_that_is_unclear_names_the_line(text, cause):
    with pytest.raises(UsageError, match=re.escape(cause)):
        listed(text)


def levels_of(cli, column, cells):
    rows = (f"patient{901 + at};{cell}" for at, cell in enumerate((cells * 10)[:10]))
    Path("table.csv").write_text("\n".join([f"patient;{column}", *rows]), encoding="utf-8")
    ended = cli(GOOD, REFERENCE, "--metadata=table.csv", "--resamples=2")
    breakdown = pd.read_csv("acdc-results/breakdown.csv", dtype=str)
    return set(breakdown.query("by == @column").level), ended.said


def test_levels_are_text(cli):
    cells = ["5.1", "5.10", "12345678901234567890", "12345678901234567891", "Li\u00e8ge"]
    assert levels_of(cli, "site", [*cells, "5,1", "LIE\u0300GE"])[0] == set(cells)


def test_a_column_named_group_says_that_it_is_used(cli):
    levels, said = levels_of(cli, "group", ["x", "y"])
    assert levels == {"x", "y"}
    assert "in place of Info.cfg's" in said


@pytest.mark.parametrize("n_ages", [20, 21])
def test_many_numbers_get_the_advice_to_bin_them(n_ages):
    for number in range(21):
        save(f"run/p{number}_ED.nii.gz", stray())
        save(f"truth/p{number}_ED.nii.gz", box())
    Path("ages.csv").write_text("patient,age\n" + "".join(f"p{at},{40 + at % n_ages}\n" for at in range(21)))
    results = score("run", "truth", metadata="ages.csv", resamples=2, strict=True)
    assert results.ok
    assert ("Bin them" in "".join(results.notes)) == (n_ages > 20)


@pytest.mark.parametrize(
    ("advice", "said"),
    [("", "{a}.csv has 2 sheets."), ("Keep one of {n}.", "{a}.csv has 2 sheets. Keep one of 2.")],
)
def test_a_sheet_error_keeps_its_facts_in_another_process(advice, said):
    error = pickle.loads(pickle.dumps(SheetError("{file} has {n} sheets", advice, file="{a}.csv", n=2)))
    assert str(error) == said
    assert error.problem.code == "unreadable-file"
    assert error.problem.advice == advice
    assert error.problem.facts == {"file": "{a}.csv", "n": 2}
