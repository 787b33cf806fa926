"""Each table that users type or save gives the same result in any usual spelling."""

import re
from pathlib import Path

import pytest
from helpers import FIXTURES, GOOD, REFERENCE, contents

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
        assert contents("other") == contents("clean"), spelling


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"patient,tesla\npatient901,1,5\n", "Decimal commas"),
        ("patient,vendor\n".encode("utf-16"), "UTF-8"),
        (b"patient,site,Site\n", "twice"),
        (b'patient,site\npatient901,"A\n', "line 2"),
    ],
)
def test_what_is_ambiguous_names_its_cause(cli, data, cause):
    Path("table.csv").write_bytes(data)
    ended = cli(GOOD, REFERENCE, "--metadata=table.csv")
    assert (ended.status, cause in ended.said, "table.csv" in ended.err) == (2, True, True)


def test_a_misspelt_patient_is_not_dropped(cli):
    Path("list.txt").write_text("patinet901\npatient902\n")
    ended = cli(GOOD, REFERENCE, "--patients=list.txt")
    assert (ended.status, "'patinet901' (line 1)" in ended.said) == (2, True)
