"""Who the patient is: groups in `measure`, body surface, and normal ranges."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dicom_inputs import seg, series, write, write_all
from helpers import GOOD, LV, REFERENCE, SPACING, contents, heart, table
from scipy import stats

import acdc_score
from acdc_score import UsageError

DU_BOIS_M2 = 1.9964  # of 180 cm and 80 kg: 0.007184 x 6.4389 x 43.159
VOLUMES = "patient,LVEDV (ml),LVEF (%)\np1,100,49\np2,120,50\np3,170,71\np4,200,60\np5,150,55\n"
PEOPLE = "patient,Sex,Age\np1,F,40\np2,female,59\np3,M,60\np4,m,80\np5,M,\n"
RANGES = "measure,sex,age_from,age_to,low,high\nlv_ef,F,40,59,50,70\nlv_ef,M,60,79,48,70\nlv_edv,,,,,160\n"


def file(name, text):
    Path(name).write_text(text, "utf-8")
    return name


def measured(volumes=VOLUMES, metadata=PEOPLE, normal=None, **options):
    files = {
        "metadata": metadata and file("meta.csv", metadata),
        "normal": normal and file("normal.csv", normal),
    }
    return acdc_score.measure(file("run.csv", volumes), **files, **options)


def test_each_group_has_its_mean_std_and_students_interval():
    rows = measured(metadata=PEOPLE.replace("female", "F"), by="sex").tables["breakdown"]
    men = rows.query("level == 'M' and measure == 'lv_edv'").iloc[0]
    assert men.n == 3
    assert men["mean"] == pytest.approx(520 / 3)
    assert men["std"] == pytest.approx(25.166, abs=1e-3)
    assert (men.ci_low, men.ci_high) == pytest.approx(
        stats.ttest_1samp([170, 200, 150], 0).confidence_interval()
    )


def test_scans_of_one_person_do_not_narrow_a_groups_interval():
    names = [f"P00{person}-{scan}" for person in (1, 2, 3) for scan in (1, 2)]
    pd.DataFrame({"patient": names, "LVEDV (ml)": np.repeat([170, 200, 150], 2), "site": "a"}).to_csv(
        "both.csv", index=False
    )
    (row,) = acdc_score.measure("both.csv", metadata="both.csv", by="site").tables["breakdown"].itertuples()
    assert (row.ci_low, row.ci_high) == pytest.approx(
        stats.ttest_1samp([170, 200, 150], 0).confidence_interval()
    )


@pytest.mark.parametrize("is_in_metadata", [True, False])
@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Height;Weight", "180;80"),
        ("height;weight", "1,80;80"),
        ("Height [m];Body weight in kg", "1.8;80"),
        ("height_in;weight (lbs)", "70.866;176.37"),
        ("Height;Weight", "5'10.866\";176.37 lb"),
        ("BSA (m²)", "1.9964"),
        ("height;weight;Body surface area", "150;50;1.9964"),
    ],
)
def test_height_and_weight_give_the_indexed_measures(headings, cells, is_in_metadata):
    of_body = f"patient;LVEDV (ml);{headings}\np1;100;{cells}\np2;120;\n"
    results = (
        measured("patient,LVEDV\np1,100\np2,120\n", of_body) if is_in_metadata else measured(of_body, None)
    )
    assert list(results.measures.lv_edv_bsa) == pytest.approx(
        [100 / DU_BOIS_M2, np.nan], rel=1e-4, nan_ok=True
    )


@pytest.mark.parametrize(
    ("headings", "cells", "said"),
    [
        ("height,weight", "71,80", "fit no person"),
        ("height,weight", "5.9,80", "fit no person"),
        ("height,weight", "180,176", "looks like pounds"),
        ("height (hands),weight", "18,80", "known unit"),
        ("height,weight", "180,-99", "fit no person"),
        ("bsa", "19964", "fits no person"),
    ],
)
def test_a_unit_that_is_not_named_is_refused(headings, cells, said):
    with pytest.raises(UsageError, match=said):
        measured("patient,LVEDV\np1,100\n", f"patient,{headings}\np1,{cells}\n")


def test_both_sides_are_indexed_by_the_metadata_before_info_cfg():
    rows = "".join(f"patient{number},180,80\n" for number in range(901, 911))
    results = acdc_score.score(GOOD, REFERENCE, metadata=file("meta.csv", "patient,height,weight\n" + rows))
    plain, indexed = (results.patients.query(f"measure == '{name}'") for name in ("lv_edv", "lv_edv_bsa"))
    columns = ["value", "reference"]
    np.testing.assert_allclose(indexed[columns], plain[columns] / DU_BOIS_M2, rtol=1e-4)


@pytest.mark.parametrize("is_in_the_seg", [True, False])
def test_dicoms_height_and_weight_are_used_and_never_saved(cli, is_in_the_seg):
    images = series(heart().shape, SPACING, PatientSize="1.8", PatientWeight="80")
    write_all([] if is_in_the_seg else images, "run/patient1/images")
    for phase, labels in (("ED", heart(2)), ("ES", heart())):
        drawn = seg(labels, copy.deepcopy(images))
        drawn.PatientSize, drawn.PatientWeight = ("1.8", "80") if is_in_the_seg else (None, None)
        write(drawn, f"run/patient1/{phase}.dcm")
    cli("measure", "run", "-o", "out")
    edv_ml = (heart(2) == LV).sum() * 0.0225
    assert table("measures", "out").lv_edv_bsa[0] == pytest.approx(edv_ml / DU_BOIS_M2, rel=1e-4)
    (patient,) = acdc_score.load_results("out").manifest["reference"].values()
    assert patient["height_cm"] is None
    assert patient["weight_kg"] is None
    assert not any(b"1.996" in data for data in contents("out").values())


def test_a_persons_details_are_not_saved_as_groups():
    measured("patient,LVEDV\np1,100\n", "patient,name,date of birth,site\np1,Quux,1951-12-10,a\n").save("out")
    assert not any(b"Quux" in data or b"1951-" in data for data in contents("out").values())


@pytest.mark.parametrize(
    "ranges",
    [
        RANGES,
        "Our ranges\n\n"
        + RANGES.upper().replace(",", ";").replace("LV_EF;F", "LVEF (%);Women").replace("AGE_", "Age "),
    ],
)
def test_each_patient_is_judged_by_the_range_that_fits(ranges):
    rows = measured(normal=ranges).tables["normal"]
    assert list(rows.columns) == ["run", "patient", "measure", "value", "low", "high", "verdict"]
    assert list(rows.query("measure == 'lv_ef'").verdict) == ["low", "normal", "high", "", ""]
    assert list(rows.query("measure == 'lv_edv'").verdict) == ["normal", "normal", "high", "high", "normal"]


def test_an_age_between_two_birthdays_is_the_earlier():
    assert measured(metadata=PEOPLE.replace("59", "59.7"), normal=RANGES).tables["normal"].high[3] == 70


def test_score_counts_those_whom_the_model_moves(cli):
    file("truth.csv", VOLUMES.replace("100,49", "100,51").replace("170,71", "150,69"))
    options = "--metadata", file("meta.csv", PEOPLE), "--normal", file("normal.csv", RANGES)
    ended = cli(file("run.csv", VOLUMES), "truth.csv", *options)
    assert "run moves 2 of 5 patients across a limit of normal" in ended.said
    assert list(table("normal").query("measure == 'lv_ef'").reference_verdict[:3]) == ["normal"] * 3


@pytest.mark.parametrize(
    ("ranges", "metadata", "said"),
    [
        (RANGES + "lv_ef,,59,60,40,80\n", PEOPLE, "lines 2, 5 each give a range of lv_ef that fits p2"),
        (RANGES.replace("age_to", "until"), PEOPLE, "needs the columns"),
        (RANGES.replace("lv_edv", "lv_evd"), PEOPLE, "'lv_evd' is unknown"),
        (RANGES.replace("50,70", "0.5,0.7"), PEOPLE, "shares of 1"),
        (RANGES.replace("50,70", "70,50"), PEOPLE, "give no range"),
        (RANGES, PEOPLE.replace("p1,F", "p1,0"), "the sex '0'"),
        (RANGES, PEOPLE.replace("40", "40-49"), "the age '40-49'"),
        (RANGES, "patient,site\n" + "".join(f"p{at},a\n" for at in range(1, 6)), "one column called sex"),
    ],
)
def test_unclear_ranges_are_exit_2(cli, ranges, metadata, said):
    options = "--metadata", file("meta.csv", metadata), "--normal", file("normal.csv", ranges)
    ended = cli("measure", file("run.csv", VOLUMES), *options)
    assert ended.status == 2
    assert said in ended.said


def test_compare_indexes_anew_by_its_metadata(cli):
    rows = "".join(f"patient{number},2.0\n" for number in range(901, 911))
    cli(GOOD, REFERENCE, "-o", "saved")
    cli("compare", "saved", "--metadata", file("people.csv", "patient,BSA\n" + rows))
    values = table("patients").set_index(["measure", "patient"])[["value", "reference"]]
    assert values.loc["lv_edv_bsa"].to_numpy() == pytest.approx(values.loc["lv_edv"].to_numpy() / 2)
