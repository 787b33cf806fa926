"""Each reader finds the answer to their own question."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    BROKEN,
    FIXTURES,
    GOOD,
    LV,
    POOR,
    REFERENCE,
    compiled,
    contents,
    load,
    rewrite,
    save,
    table,
)
from manual_inputs import lay_out_seeds
from scipy import ndimage

from acdc_score import load_results, score

METADATA = FIXTURES / "metadata.csv"
METHODS = "ours=runs/ours*", "unet=runs/unet*"


def words_of(path):
    page = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", Path(path).read_text("utf-8"))
    return " ".join(page.replace("&#39;", "'").replace("&#x27;", "'").split())


# The engineer


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_the_output_opens_with_the_verdict(cli, form):
    cli(POOR, REFERENCE, "-o", "base")
    ended = cli(GOOD, REFERENCE, "--baseline", "base", "--min", "dice=0.9", "--format", form)
    now, before = (
        table("cases", folder).groupby("patient").dice.mean() for folder in ("acdc-results", "base")
    )
    assert ended.status == 0
    assert ended.out.lstrip("# ").startswith("Passed against the baseline poor")
    said = ended.said.replace("| ", "")
    assert f"Dice {now.mean():.4f} at least 0.9 pass" in said
    assert f"Dice {before.mean():.3f} {now.mean():.3f} {(now - before).mean():+.3f} +" in said
    assert f"Gained most in Dice: {(now - before).idxmax()} ({(now - before).max():+.3f})" in said
    assert (
        cli(POOR, REFERENCE, "--baseline", "acdc-results", "--format", form)
        .out.lstrip("# ")
        .startswith("Failed")
    )


def test_markdown_says_why_a_run_without_gates_failed(cli):
    assert re.match(r"### Failed, with 5 errors.*\n\n- ", cli(BROKEN, REFERENCE, "--format", "markdown").out)
    assert cli(GOOD, REFERENCE, "--format", "markdown").out.startswith("### Leaderboard")


def test_changes_has_every_case_and_measure(cli):
    cli(GOOD, REFERENCE, "-o", "base")
    cli(POOR, REFERENCE, "--baseline", "base")
    changes = table("changes")
    assert list(changes) == ["run", "patient", "phase", "structure", "metric", "baseline", "value", "change"]
    assert list(changes.query("metric == 'hd_mm'").change) == list(
        table("cases").hd_mm - table("cases", "base").hd_mm
    )
    ef = [table("patients", folder).query("measure == 'lv_ef'").value for folder in ("base", "acdc-results")]
    assert changes.query("metric == 'lv_ef'")[["baseline", "value"]].to_numpy().T.tolist() == [
        list(each) for each in ef
    ]


def test_one_patient_can_fail_the_gate(cli, good):
    cli(good, REFERENCE, "-o", "base")
    rewrite(
        good / "patient903_ES.nii.gz",
        lambda labels: np.where(ndimage.binary_dilation(labels == LV, np.ones((3, 3, 1)), 3), LV, labels),
    )
    lenient = [good, REFERENCE, "--baseline", "base", "--margin", "dice=1", "--margin", "hd_mm=99"]
    assert cli(*lenient).status == 1
    assert set(table("gates").query("not passed").name) == {"patient.dice", "patient.lv_ef"}
    assert table("findings").message.str.contains("in 1 patient: patient903").all()
    errors = [
        abs(rows.value - rows.reference).iloc[2]
        for rows in (
            table("patients", folder).query("measure == 'lv_ef'") for folder in ("base", "acdc-results")
        )
    ]
    for slack, status in ((0.01, 0), (-0.01, 1)):
        assert (
            cli(
                *lenient,
                "--margin",
                "patient.dice=1",
                "--margin",
                f"patient.lv_ef={errors[1] - errors[0] + slack}",
            ).status
            == status
        )
    assert cli(good, REFERENCE, "--min", "patient.dice=1").status == 2


def test_flat_is_that_of_the_library(cli):
    printed = json.loads(cli(GOOD, POOR, REFERENCE, "--format", "flat").out)
    assert printed == {run: load_results("acdc-results").flat(run) for run in ("good", "poor")}


def test_one_run_is_picked_out_of_many(cli):
    cli(GOOD, f"a/b={POOR}", REFERENCE, "-o", "all")
    before = contents("all")
    assert cli(POOR, REFERENCE, "--baseline", "all/a/b").status == 0
    assert cli(POOR, REFERENCE, "--baseline", "all/good").status == 1
    assert cli(POOR, REFERENCE, "--baseline", "all/none").status == 2
    assert "all/a/b" in cli(POOR, REFERENCE, "--baseline", "all").said
    assert "Nothing was saved" in cli(GOOD, REFERENCE, "--baseline", "all/good", "-o", "all").said
    cli("compare", "old=all/a/b", "all/good", "-o", "two")
    assert list(table("leaderboard", "two").run) == ["good", "old"]
    assert contents("all") == before


def test_compare_adds_a_run_to_a_folder_and_loses_nothing(cli):
    cli(GOOD, REFERENCE, "-o", "all", "--also", "masd_mm")
    cli(POOR, REFERENCE, "-o", "plain")
    cli(POOR, REFERENCE, "-o", "new", "--also", "masd_mm")
    before = contents("all")
    for arguments in (["plain"], ["new", "--drop", "good"], ["new", "--phase", "ED"], ["good=new"]):
        ended = cli("compare", "all", *arguments, "-o", "all")
        assert ended.status == 2
        assert "would lose" in ended.said
        assert contents("all") == before
    assert cli("compare", "all", "new", "-o", "all").status == 0
    assert list(table("leaderboard", "all").run) == ["good", "poor"]


def test_a_shared_finding_is_one_line_and_compare_does_not_repeat_it(cli):
    for run in ("a", "b"):
        for path in GOOD.iterdir():
            save(Path(run, path.name), load(path), (1, 1, 1))
    ended = cli("a", "b", REFERENCE, "--report")
    for text in (ended.said, words_of("acdc-results/report.html")):
        assert text.count("The header differs") == 1
        assert "40 files of a, b, such as" in text
    again = cli("compare", "acdc-results", "-o", "again")
    assert "The header differs" not in again.said
    assert "40 warnings" in again.said
    assert len(table("findings", "again")) == 40


def test_compare_and_by_fit_a_screen(cli):
    lay_out_seeds()
    cli(*Path("runs").iterdir(), GOOD, POOR, REFERENCE, "--analyze", "-o", "six")
    for ended in (cli("compare", "six"), cli(GOOD, POOR, REFERENCE, "--by", "group")):
        lines = (ended.out + ended.err).splitlines()
        assert len(lines) <= 50
        assert max(map(len, lines)) <= 80
    assert "Left ventricle" in cli("compare", "six", "--table", "challenge").out


def test_names_have_their_titles(cli):
    shown = cli(GOOD, POOR, REFERENCE, "--also", "masd_mm", "--report").out + words_of(
        "acdc-results/report.html"
    )
    shown += cli(GOOD, POOR, REFERENCE, "--format", "html").out
    cli("host", "folder", "--input", GOOD, "--reference", REFERENCE, "-o", "public", "--public-clinical")
    feedback = words_of("public/feedback.html")
    assert not re.findall(r"\b(?:[a-z]+_mm|lv_[a-z_]+|within_5|Rank 95%)", shown + feedback)
    assert "MASD (mm)" in shown
    assert "LV ED volume index (ml/m2)" in feedback
    assert "within 5 points (%)" in feedback


# The author


def test_figures_and_rankings_show_methods(cli):
    lay_out_seeds()
    ended = cli(*METHODS, REFERENCE, "--report", "--figures", "svg")
    figures = contents("acdc-results/figures")
    assert not [name for name, data in figures.items() if b"-seed" in name.encode() + data]
    assert b"ours" in figures["rank-stability.svg"]
    assert "ours is first under all four" in ended.said
    assert "ours ranks first of 2 methods" in words_of("acdc-results/report.html")
    assert set(table("method_rankings").query("rank == 1").method) == {"ours"}


@pytest.mark.parametrize(("against", "marked"), [([], "poor"), (["--against", "poor"], "good")])
def test_the_paper_s_table_marks_significance(cli, against, marked):
    ended = cli(GOOD, POOR, REFERENCE, "--table", "paper", "--format", "latex", *against)
    assert ended.out.count("begin{tabular}") == 1
    assert ended.out.count(r"\label{tab:") == 1
    assert re.search(r"\\caption.*Wilcoxon.*Holm", ended.out)
    marks = {
        name: "".join(re.findall(rf"^{name} &.*", ended.out, re.MULTILINE)).count("ddagger")
        for name in ("good", "poor")
    }
    n_significant = (table("pairs").query("metric in ('dice', 'hd_mm')").p_holm < 0.05).sum()
    assert marks == {"good": 0, "poor": 0, marked: n_significant}
    assert "stray voxels" in ended.err
    assert "stray" not in ended.out


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_latex_table_fits_its_page(cli):
    lay_out_seeds()
    long_name = "nnUNetTrainer__nnUNetPlans__3d_fullres-with a long tail/fold_0"
    many = [f"{long_name}={GOOD}", f"our_$%&={POOR}", f"{'W' * 70}={BROKEN}", *Path("runs").iterdir()]
    more = "--metadata", METADATA, "--also", "hd95_mm,masd_mm", "--measures", "wall", "--resamples=100"
    cli(*METHODS, REFERENCE, *more, "-o", "methods")
    cli(*many, REFERENCE, *more, "-o", "many")
    commands = [
        ["compare", saved, "--table", kind, "--resamples=100"]
        for saved in ("methods", "many")
        for kind in ("challenge", "paper", "clinical")
    ]
    commands += [
        [POOR, REFERENCE, "--accept", "lv_ef.loa=3", "--published", "--keep-largest", "heart"],
        ["diagnosis", FIXTURES / "diagnosis/network.csv", REFERENCE, "--metadata", METADATA],
        ["agreement", GOOD, POOR],
        ["measure", POOR],
    ]
    tables = [cli(*command, "--format", "latex").out for command in commands]
    assert all("tabular" in text for text in tables)
    assert compiled(tables) == []
    assert not re.findall(r" -(?:{})?-[a-z]+", "".join(tables))
    assert r"nnUNetTrainer\_" in tables[3]
    assert not re.search(r"[a-vx-z]\\allowbreak{}[a-z]", "".join(tables))


# The cardiologist


def test_the_verdict_tells_of_ef_and_volumes(cli):
    cli(POOR, REFERENCE, "--report", "--threshold", "lv_ef=55", "--threshold", "lv_ef=60")
    page, patients = Path("acdc-results/report.html").read_text("utf-8"), table("patients")
    header = re.search("(?s)<header.*?</header>", page)[0]
    verdict = " ".join(re.sub("<.*?>", "", header).split())
    for measures, said in ((["lv_ef"], "LV EF is"), (["rv_edv", "rv_esv"], "RV volumes are")):
        rows = patients[patients.measure.isin(measures)]
        errors = abs(rows.value - rows.reference)
        unit, worst = "points" if "EF" in said else "ml", rows.patient[errors.idxmax()]
        assert (
            f"{said} typically off by {errors.median():.1f} {unit}, and at worst by "
            f"{errors.max():.1f} ({worst})" in verdict
        )
    changed = set(table("reclassified").patient)
    assert f"{len(changed)} of 10 patients change category" in verdict
    assert "largest volume error" not in verdict
    assert (
        set(
            re.findall(
                r'data-patient="\d+">(\w+)<', header.partition("change category")[2].partition("</p>")[0]
            )
        )
        <= changed
    )
    chapter = re.search("(?s)<h2>Clinical agreement</h2>.*?</section>", page)[0]
    unfolded = re.findall(r'<details class="part" open>\s*<summary><h3>(.*?)</h3>', chapter)
    assert unfolded == [
        "Clinical agreement on 10 patients",
        f"poor: {len(changed)} of 10 patients change category",
    ]
    assert re.search("(?s)Every patient.*?LV EF \\(%\\).*?read as.*?error", page)


def test_the_report_has_no_more_than_was_asked_for(cli):
    cli(GOOD, POOR, f"a={GOOD}", f"b={BROKEN}", REFERENCE, "--report")
    page = Path("acdc-results/report.html").read_text("utf-8")
    assert not re.findall("Reliability|Would review|bullseye|Acceptance note|Thickest wall", page)
    slices = re.findall(r'<figure id="(cause-.*?slice-\d+)', page)
    assert 0 < len(slices) == len(set(slices))


# The participant and the visitor


def host(cli, run):
    return cli("host", "folder", "--input", run, "--reference", REFERENCE, "-o", "public")


def test_feedback_says_what_is_ranked_and_what_to_mend(cli):
    host(cli, POOR)
    with_strays, without = (
        score(POOR, REFERENCE, keep_largest=kept).flat()["hd_mm"] for kept in (None, "heart")
    )
    feedback = words_of("public/feedback.html")
    assert (
        f"Stray voxels raise your HD from {without:.0f} to {with_strays:.0f} mm; keep the largest piece"
        in feedback
    )
    assert "ranked on Dice and HD (mm)" in feedback
    assert "patient9" not in feedback


def test_a_refused_submission_is_not_told_that_a_case_counts(cli, good):
    (good / "patient901_ED.nii.gz").unlink()
    rewrite(good / "patient902_ED.nii.gz", lambda labels: labels * (labels != 1))
    said = host(cli, good).said + words_of("public/feedback.html")
    assert "No scores" in said
    assert "counts as" not in said
    assert "scores Dice 0" not in said


def test_the_public_leaderboard_says_whether_the_lead_is_real(cli, good):
    page = cli(GOOD, POOR, REFERENCE, "--format", "html", "--published").out
    row = (
        table("geometric")
        .query("run == 'good' and metric == 'dice' and structure == 'all' and phase == 'all'")
        .iloc[0]
    )
    assert "good is better than poor" in page
    assert f"{row.ci_low:.3f}-{row.ci_high:.3f}" in page
    assert re.search('(?s)>poor<.*?<tr class="apart">.*?unranked.*?Isensee', page)
    assert "cannot tell whether" in cli(f"a={GOOD}", f"b={good}", REFERENCE, "--format", "html").out
    Path("few.txt").write_text("901\n902\n903\n")
    few = cli(GOOD, REFERENCE, "--patients", "few.txt", "--format", "html").out
    assert not re.search(r"0\.\d{3}-0\.\d{3}", few)
