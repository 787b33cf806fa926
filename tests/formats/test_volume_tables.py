"""Tables of volumes, on either side."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import GOOD, POOR, REFERENCE, codes, contents, fixture_cases, message, table

import acdc_score
from acdc_score.formats.tables.volume_columns import meaning_of

TRUE = "patient,LVEDV,LVESV,LVM\np1,100,40,90\np2,200,150,120\np3,150,60,100\n"
RUN = "patient,LVEDV,LVESV,LVM\np1,110,44,95\np2,190,133,110\np3,156,78,102\n"


def scored(run=RUN, true=TRUE, **options):
    Path("run.csv").write_bytes(run if isinstance(run, bytes) else run.encode())
    Path("true.csv").write_text(true)
    return acdc_score.score("run.csv", "true.csv", **options)


def biases(results):
    return results.clinical.set_index("measure").bias.to_dict()


BIASES = pytest.approx({"lv_edv": -2, "lv_esv": -5 / 3, "lv_sv": -1 / 3, "lv_ef": 5 / 3, "myo_mass": 1})


def test_two_tables_give_the_clinical_measures_and_no_dice():
    results = scored(max={"lv_ef.mae": 5.1})
    assert biases(results) == BIASES
    assert results.ok
    assert len(results.cases) == 0
    assert codes(results) == set()
    assert results.flat()["lv_ef_mae"] == pytest.approx(5)
    assert "lvm is myo_mass" in results.notes[0]
    assert not scored(max={"lv_ef.mae": 4.9}).ok


@pytest.mark.parametrize(
    ("measure", "headings"),
    {
        "lv_edv": (
            "LVEDV|LV EDV (ml)|lv_edv_ml|EDV|EDV LV [mL]|LV end-diastolic volume|ED[vol(LV)]|LV-EDV, "
            "ml|Left Ventricular EDV"
        ),
        "rv_esv": "RVESV|RV ESV (mL)|rv_esv_ml|Right ventricle end systolic volume|ESV (RV)",
        "lv_ef": "LVEF|LVEF (%)|LV EF%|EF|lv_ef_percent|Ejection fraction",
        "rv_sv": "RVSV (mL)|RV stroke volume",
        "myo_mass": (
            "LVM [g]|LV mass|LV Mass (g)|myo_mass|Myocardial mass|lv_mass_g|LV myo mass ED|ED[mass(MYO)]"
        ),
        "myo_edv": "myo_edv_ml",
        "lv_edv_bsa": (
            "LVEDVi|LV EDV (ml/m²)|LVEDV/BSA|LV EDV index|lv_edv_bsa|lv_edv_ml_m2|Indexed LVEDV|LVEDVI "
            "(ml/m^2)|iLVEDV|EDVi LV"
        ),
        "myo_mass_bsa": "LVMi|LVMI (g/m2)|LV mass index",
        None: (
            "LAEF (%)|LAV max (mL)|LVCO (L/min)|RV mass|LV EDV/height|LVEDV z-score|LVEDV "
            "(ml/m)|BSA|age|M|LVEDD (mm)|LV mass (g/m2.7)|LVEDV (g)|LVESD"
        ),
    }.items(),
)
def test_headings(measure, headings):
    found = {heading: (meaning_of(heading) or [None])[0] for heading in headings.split("|")}
    assert found == dict.fromkeys(found, measure)


@pytest.mark.parametrize(
    "run",
    [
        "Cardiac report\n\nID;LV EDV (ml);LV ESV (ml);LVM "
        "[g]\nP1;110,0;44;95\n;;;\nP2;190;133;110\nP3;156;78;102\nMean;152;85;102\n",
        RUN.replace(",", "\t").encode("utf-16"),
        (
            "Name,Patient ID,LVEDV,LVEDVi "
            "(ml/m²),LVESV,LVM\nÅ,p1,110,55,44,95\nÉ,p2,190,95,133,110\nÖ,p3,156,78,78,102\n"
        ).encode("cp1252"),
        "case,LVEDV,LVESV,LVEF,LVM\np1,110,44,0.6,95\np2,190,133,0.3,110\np3,156,78,,102\n",
        "case,LVEDV,LVESV,LVEF,LVM\n,ml,ml,%,g\np1,110 ml,44,60%,95\np2,190,133,30,110 g\np3,156,78,50,102\n",
        "id,LVEDV (ml),LVESV (l),LVM (g)\n,ml,l,[g]\n1,110,0.044,95\n2,190,0.133,110\n3,156,0.078,102\n",
        "id,LVEDV (mm3),LVESV (l),LVM\n1,110000,0.044,95\n2,190000,0.133,110\n3,156000,0.078,102\n",
    ],
)
def test_a_table_as_it_is_really_saved(run):
    assert biases(scored(run)) == BIASES


def test_an_indexed_column_is_never_a_volume():
    for run in ("patient,LVEDVi,LVESVi\n", "patient,LVEDV,LVESV\n,ml/m²,ml/m²\n"):
        assert biases(scored(run + "p1,55,22\np2,100,70\np3,78,39\n")) == {"lv_ef": pytest.approx(5 / 3)}


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for at, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Sheet {at}")
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_workbooks(cli):
    rows = [["Report"], [], ["ID", "LVEF", "LVM"], ["p1", 0.6, 90], ["p2", 0.25, 120], ["p3", 0.6, 100]]
    book = workbook("true.xlsx", [["Made by", "us"]], rows)
    book["Sheet 1"]["B4"].number_format = "0.0%"
    book.save("true.xlsx")
    Path("run.csv").write_text(RUN)
    assert biases(acdc_score.score("run.csv", "true.xlsx")) == pytest.approx({"lv_ef": 5 / 3, "myo_mass": 1})
    workbook("two.xlsx", rows, rows)
    assert "has the sheets Sheet 0, Sheet 1" in cli("run.csv", "two.xlsx").said
    Path("cut.xlsx").write_bytes(Path("true.xlsx").read_bytes()[:900])
    assert "damaged" in cli("run.csv", "cut.xlsx").said
    workbook("list.xlsx", [["patient"], ["patient901"], ["patient903"]])
    assert len(acdc_score.score(GOOD, REFERENCE, patients="list.xlsx").cases) == 12


@pytest.mark.parametrize("cell", ["tbd", "#DIV/0!", "55 ml/m2", "-4", "110000"])
def test_a_bad_cell_names_its_row_and_column_and_gives_no_number(cell):
    results = scored(RUN.replace("190", cell), max={"lv_edv.mae": 99})
    assert "Row 3, column lvedv" in message(results, "unreadable-file")
    edv = results.clinical.iloc[0]
    assert edv.n == 2
    assert edv.n_failed == 1
    assert edv.bias == -8
    assert "requirement-failed" in codes(results)
    with pytest.raises(acdc_score.UnusableReferenceError, match="Row 3, column lvedv"):
        scored(true=TRUE.replace("200", cell))


def test_a_share_among_percentages_is_refused():
    assert "unlike the other cells" in message(
        scored("patient,EF\np1,60\np2,0.3\np3,50\n"), "unreadable-file"
    )


def test_missing_repeated_and_unknown_rows():
    assert codes(scored(RUN.replace("p3", "p9"))) == {"missing-case", "unexpected-case"}
    assert codes(scored(RUN.replace("p3,156,78,102\n", ""), subset=True)) == set()
    assert codes(scored(RUN + "p1,1,1,1\n")) == {"duplicate-case"}
    assert codes(scored(RUN.replace("102", ""))) == {"missing-value"}
    assert codes(scored(RUN.replace("LVEDV,LVESV", "LVESV,LVEDV"))) == {"unreadable-file"}


def volumes_of(side, path):
    rows = {}
    for name, *maps, spacing in fixture_cases():
        for structure, value in (("lv", 3), ("rv", 1), ("myo", 2)):
            ml = (maps[side] == value).sum() * np.prod(spacing) / 1000
            rows.setdefault(name[:10], {})[f"{structure}_{name[-2:].lower()}v_ml"] = ml
    pd.DataFrame(rows).T.rename_axis("patient").to_csv(path)
    return path


def test_a_table_on_either_side_gives_what_its_label_maps_give(cli):
    whole = acdc_score.score(GOOD, REFERENCE).clinical
    run, true = volumes_of(0, "good.csv"), volumes_of(1, "true.csv")
    pd.testing.assert_frame_equal(acdc_score.score(run, REFERENCE).clinical, whole, rtol=1e-6)
    pd.testing.assert_frame_equal(
        acdc_score.score(GOOD, true).clinical, whole[~whole.measure.str.endswith("bsa")], rtol=1e-6
    )
    for arguments in ((GOOD, true, "--report"), ("check", run, REFERENCE), ("agreement", true, GOOD, POOR)):
        assert cli(*arguments).status == 0, arguments
    assert table("clinical", "acdc-agreement").bias[0] == pytest.approx(whole.bias[0])
    assert "needs label maps" in cli("show", run, REFERENCE, "-o", "a.png").said


def test_it_stands_beside_label_maps_and_is_saved_with_them(cli):
    ended = cli(volumes_of(0, "vendor.csv"), POOR, REFERENCE, "--report", "--by", "group", "-o", "both")
    assert ended.status == 0
    assert "from volumes alone" in ended.out
    assert list(table("leaderboard", "both").run) == ["poor"]
    assert set(table("clinical", "both").run) == {"poor", "vendor"}
    assert cli("compare", "both", "--by", "group", "-o", "again").status == 0
    for name in ("clinical.csv", "patients.csv", "clinical_breakdown.csv"):
        assert contents("again")[name] == contents("both")[name]


def test_a_published_teams_volumes_give_its_rows_of_the_paper(data):
    results = acdc_score.score(data / "published/khened_volumes.csv", data / "acdc/testing")
    found = results.clinical.set_index("measure").loc[["lv_edv", "lv_ef", "rv_edv", "rv_ef", "myo_mass"]]
    paper = pd.read_csv(data / "published/clinical.csv", index_col=0).loc["Khened"].iloc[:, 2:]
    np.testing.assert_allclose(found[["corr", "bias", "std", "mae"]], paper.astype(float), atol=0.065)
