"""report.html: what it says, and how it answers a reader in a browser."""

import csv
import io
import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import BROKEN, FIXTURES, GOOD, LV, MYO, POOR, REFERENCE, box, load, save, score_one, stray, table
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy import stats

from acdc_score import score
from acdc_score.report import pictures
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, texts
from acdc_score.report.page.spreadsheet import pasted

MARKUP = "=1+1 </script><img src=x onerror=alert(1)> $\\frac$ _心"
QUIET = [f"--disable-{part}" for part in ("gpu", "quic", "background-networking", "component-update", "sync")]
LV_COLOUR = (0xF2, 0x60, 0x0C)


def html(folder="acdc-results"):
    return Path(folder, "report.html").read_text("utf-8")


def chapters(folder="acdc-results"):
    return re.findall("<h2>(.*)</h2>", html(folder))


def verdict(folder="acdc-results"):
    header = re.search("<header.*?</header>", html(folder), re.DOTALL)[0]
    return " ".join(re.sub("<.*?>", "", header).replace("&#39;", "'").replace("&lt;", "<").split())


# In a browser


@pytest.fixture(scope="module")
def three_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "results"
    runs = {MARKUP: GOOD, "poor": POOR, "broken": BROKEN}
    score(runs, REFERENCE, report=True, published=True, metadata=FIXTURES / "metadata.csv", by="vendor").save(
        folder
    )
    return folder


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if the page complains or asks for anything."""
    complaints, contexts = [], []

    def opened(folder, width=1300, **settings):
        address = Path(folder, "report.html").resolve().as_uri()
        viewport, permissions = {"width": width, "height": 800}, ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(viewport=viewport, permissions=permissions, **settings))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: complaints.append(happened))
        page.on("request", lambda asked: asked.url.startswith(("data:", address)) or complaints.append(asked))
        page.goto(address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert complaints == []


def part(page, title):
    found = page.locator("details", has=page.locator("h3", has_text=title)).first
    if found.get_attribute("open") is None:
        found.locator("summary").click()
    return found


def clipboard_rows(page):
    return list(csv.reader(io.StringIO(page.evaluate("navigator.clipboard.readText()")), delimiter="\t"))


def pixels_of(canvas):
    return np.asarray(Image.open(io.BytesIO(canvas.screenshot())).convert("RGB")).astype(int)


def is_lv(pixels):
    red, green, blue = np.moveaxis(pixels, 2, 0)
    return (red > 150) & (red > 1.8 * green) & (blue < 60)


def test_names_stay_text(visit, three_runs):
    page = visit(three_runs)
    assert page.inner_text(".verdict").startswith("Failed, with 5 errors")
    assert f"{MARKUP} ranks first of 3 runs" in page.inner_text(".verdict")
    page.click(".verdict a")
    expect(page.locator("#viewer .panel").nth(1)).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_a_cause_leads_to_its_picture_with_the_stray_where_it_lies(visit):
    truth = np.pad(box(), ((0, 68), (0, 68), (0, 0)))
    prediction = truth.copy()
    prediction[90:93, 10:13, 6] = LV
    score_one(prediction, truth, report=True).save("out")
    page = visit("out")
    page.locator(".verdict li", has_text="Stray voxels lie").get_by_role("link").click()
    wanted = page.locator("#viewer .wanted")
    expect(wanted).to_be_in_viewport()
    assert "Slice 6" in wanted.inner_text()
    assert f"LV HD {np.hypot(75 * 1.5, 30):.1f} mm" in wanted.inner_text()
    rows, columns = np.nonzero(is_lv(drawn := pixels_of(wanted.locator("canvas").nth(1))))
    assert columns.mean() / len(drawn) == pytest.approx(0.915, abs=0.02)
    assert rows.mean() / len(drawn) == pytest.approx(0.115, abs=0.02)
    assert not is_lv(pixels_of(wanted.locator("canvas").first)).any()
    page.get_by_label("Heart only").check()
    expect(page.locator("#viewer")).to_contain_text("strays may lie outside")
    page.keyboard.press("Escape")
    expect(page.locator("#viewer")).to_be_hidden()


def test_the_viewer_draws_over_the_mri_in_true_proportions(visit):
    truth = np.zeros((60, 40, 1), np.uint8)
    truth[30:50, 5:10] = LV
    save("truth/patient001_ED_img.nii.gz", np.where(truth, 1000, 0).astype(np.int16), (1, 2, 5))
    save("truth/patient001_ED_gt.nii.gz", truth, (1, 2, 5))
    save("run/patient001_ED.nii.gz", np.roll(truth, 1, axis=0), (1, 2, 5))
    score("run", "truth", report=True).save("out")
    page = visit("out")
    assert "patients' images" in page.inner_text("footer")
    page.click(".register a")
    drawn = pixels_of(page.locator("canvas").first)[:-50]
    rows, columns = np.nonzero(is_lv(drawn))
    assert np.ptp(columns) / np.ptp(rows) == pytest.approx(2, abs=0.05)
    bright_rows, bright_columns = np.nonzero(drawn[2:, 2:-2].min(axis=2) > 150)
    assert bright_rows.mean() + 2 == pytest.approx(rows.min() + np.ptp(rows) / 2, abs=2)
    assert bright_columns.mean() + 2 == pytest.approx(columns.min() + np.ptp(columns) / 2, abs=2)


def test_patients_sort_filter_and_lead_to_their_scores(visit, three_runs):
    page, cases = visit(three_runs), table("cases", three_runs).query("run == 'poor'")
    patients = part(page, "Every patient")
    names = patients.locator("tbody tr:visible a")
    assert names.count() == 30
    patients.get_by_label("Run").select_option("poor")
    hd_mm = cases.groupby("patient").hd_mm.mean().round(1)
    for is_descending in (False, True):
        patients.get_by_role("button", name="mean").nth(1).click()
        assert list(hd_mm[names.all_inner_texts()]) == sorted(hd_mm, reverse=is_descending)
    worst, second = names.all_inner_texts()[:2]
    names.first.click()
    expect(page.locator("#viewer-patient")).to_have_text(worst)
    page.get_by_label("Next patient").click()
    expect(page.locator("#viewer-patient")).to_have_text(second)
    page.locator("#viewer").get_by_role("button", name="ES", exact=True).click()
    row = cases[cases.patient == second].query("phase == 'ES' and structure == 'RV'").iloc[0]
    expect(page.locator("#viewer tr", has_text="poorRV")).to_contain_text(f"{row.dice:.3f}{row.hd_mm:.1f}")
    assert page.locator("canvas").count() == 4 * load(POOR / f"{second}_ES.nii.gz").shape[2]
    patients.get_by_label("Filter").fill("T903")
    assert names.all_inner_texts() == ["patient903"]
    patients.get_by_role("button", name="Copy table").click()
    assert [row[:2] for row in clipboard_rows(page)[2:]] == [["patient903", "poor"]]


def test_a_point_leads_to_its_patient(visit, three_runs):
    page = visit(three_runs)
    volumes = table("patients", three_runs).query("run == 'poor' and measure == 'lv_edv'")
    points = page.locator("#agreement-lv_edv-poor a")
    page.locator("details", has=points).locator("summary").click()
    rightmost = max(points.all()[:10], key=lambda point: point.bounding_box()["x"])
    rightmost.click()
    expect(page.locator("#viewer-patient")).to_have_text(volumes.patient[volumes.reference.idxmax()])
    expect(rightmost).to_be_in_viewport()


def test_a_table_pastes_with_one_number_in_each_cell(visit, three_runs):
    page = visit(three_runs)
    lv = part(page, "Left ventricle")
    lv.get_by_role("button", name="Copy table").click()
    title, headings, *rows = clipboard_rows(page)
    assert title == ["Left ventricle (LV)"]
    assert rows[0][0] == "'" + MARKUP
    poor = pd.DataFrame(rows, columns=headings).set_index("Run").loc["poor"]
    expected = table("geometric", three_runs).query(
        "run == 'poor' and structure == 'LV' and phase == 'ED' and metric == 'dice'"
    )
    assert list(poor[["Dice ED", "Dice ED 95% CI low", "Dice ED 95% CI high"]]) == [
        f"{value:.3f}" for value in expected[["mean", "ci_low", "ci_high"]].iloc[0]
    ]
    lv.locator("tr", has_text="poor").select_text()
    page.keyboard.press("ControlOrMeta+c")
    assert clipboard_rows(page)[1:] == [headings, ["poor", *poor]]
    lv.get_by_role("button", name="Copy LaTeX").click()
    latex = page.evaluate("navigator.clipboard.readText()")
    assert latex.startswith("\\begin{table*}[htbp]\n\\caption{Left ventricle (LV)}")


def test_figures_save(visit, three_runs):
    page = visit(three_runs)
    part(page, "Plots of")
    for kind in ("SVG", "PNG"):
        with page.expect_download() as download:
            page.locator("figure[id^=agreement-lv_ef]").first.get_by_role(
                "button", name=f"Save {kind}"
            ).click()
        download.value.save_as(f"saved{Path(download.value.suggested_filename).suffix}")
    root = ET.parse("saved.svg").getroot()
    assert sum("#004488" in each.get("style", "") for each in root.iter()) == 20
    assert "LV ejection fraction" in root.itertext()
    image = Image.open("saved.png").convert("RGB")
    assert image.width == pytest.approx(85 / 25.4 * 600, abs=2)
    assert (np.asarray(image) == (0, 0x44, 0x88)).all(axis=2).any()


def test_all_findings_are_folded_and_explained(visit):
    for path in GOOD.iterdir():
        save(Path("run", path.name), load(path), (1, 1, 1))
    score("run", REFERENCE, report=True).save("out")
    page = visit("out")
    finding = page.locator(".finding", has_text="header-mismatch")
    assert "another spacing, direction or origin" in finding.inner_text()
    assert finding.locator("li:visible").count() == 0
    finding.locator("summary").click()
    assert "20" in finding.locator("li:visible").inner_text()
    finding.get_by_role("link").last.click()
    expect(page.locator("#viewer-patient")).to_have_text("patient901")


@pytest.mark.parametrize("width", [360, 1300])
def test_the_navigation_stays_in_view_and_nothing_overflows(visit, three_runs, width):
    page = visit(three_runs, width)
    for name in ("Anatomy", "Patients"):
        page.locator("nav").get_by_role("link", name=name).click()
        expect(page.locator("h2", has_text=name)).to_be_in_viewport()
        expect(page.locator("nav [aria-current]")).to_be_in_viewport()
    page.click(".register a")
    expect(page.locator("canvas").first).to_be_visible()
    assert page.evaluate("document.getElementById('viewer-body').scrollWidth") <= width
    page.get_by_role("button", name="Close").click()
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_without_scripts_all_still_reads(visit, three_runs):
    page = visit(three_runs, java_script_enabled=False)
    assert page.locator("table:visible").count() == page.locator("table").count() > 10
    assert page.locator("svg:visible").count() == page.locator("figure").count() > 40
    assert page.locator("button:visible").count() == 0
    link = page.locator(".verdict ol a").first
    link.click()
    expect(page.locator("figure:target")).to_contain_text(link.inner_text())


def test_print_unfolds_all(visit, three_runs):
    page = visit(three_runs)
    assert page.locator("table:visible").count() < page.locator("table").count()
    page.emulate_media(media="print")
    assert page.locator("table:visible").count() == page.locator("table").count()
    assert page.locator("nav:visible, .tools:visible").count() == 0


def test_past_its_size_the_viewer_holds_the_worst_patients(visit, cli, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_VIEWER_MB", 0.2)
    cli(POOR, REFERENCE, "--report")
    page = visit("acdc-results")
    assert "acdc-score show draws the other" in part(page, "Every patient").inner_text()
    means = table("cases").groupby("patient")[["dice", "hd_mm"]].mean()
    best = np.minimum(means.dice.rank(), means.hd_mm.rank(ascending=False)).idxmax()
    page.locator(".register").get_by_text(means.dice.idxmin()).click()
    expect(page.locator("canvas").first).to_be_visible()
    page.locator(".register").get_by_text(best).click()
    expect(page.locator("#viewer code")).to_contain_text(f"--case {best}")


def test_compare_gives_all_but_the_slices(visit, cli):
    cli(GOOD, POOR, REFERENCE, "--report", "-o", "scored")
    assert cli("compare", "scored", "--report").status == 0
    assert chapters() == chapters("scored")
    assert verdict() == verdict("scored")
    page = visit("acdc-results")
    page.click(".verdict a")
    expect(page.locator("#viewer")).to_contain_text("acdc-score show")
    assert page.locator("#viewer table:visible tbody tr").count() == 6
    assert page.locator("canvas").count() == 0


@pytest.mark.parametrize("axis", [0, 2])
def test_large_images_with_overlapping_structures(visit, cli, axis):
    truth = np.zeros((750, 1230), np.uint8)
    truth[200:500, 300:800] = MYO
    truth[250:450, 350:750] = LV
    for folder, labels in (("truth", truth), ("run", np.roll(truth, 20, axis=1))):
        save(f"{folder}/echo_ED.nii.gz", np.expand_dims(labels, axis), (0.3, 0.3, 0.3))
    assert cli("run", "truth", "--report", "--labels", "lv=3,epi=2+3,background=1").status == 0
    page = visit("acdc-results")
    page.click(".verdict ol a")
    expect(page.locator("canvas")).to_have_count(2)
    assert "Dice LV\xa00.95 EPI\xa00.96" in page.inner_text("#viewer")
    assert "EPI HD 6.0 mm" in page.inner_text("#viewer")


# What it says


def test_compare_without_an_analysis(cli):
    cli(GOOD, REFERENCE, "-o", "scored")
    assert cli("compare", "scored", "--report").status == 0
    assert chapters() == ["Scores", "Causes", "Patients", "Spread", "Clinical agreement"]


def test_the_same_input_gives_the_same_page(cli):
    cli(POOR, REFERENCE, "--report")
    score(POOR, REFERENCE, report=True, jobs=1).save("again")
    assert html() == html("again")


@pytest.mark.parametrize(
    ("prediction", "truth"), [(stray(), box()), (box() * 0, box() * 0), (box().T, box()), (box(), box() * 0)]
)
def test_one_case_without_an_image(prediction, truth):
    score_one(prediction, truth, report=True, ignore="blank-reference").save("out")
    assert ("Scores" in chapters("out")) == (prediction.shape == truth.shape)
    assert "patients' images" not in html("out")


def test_nothing_to_score(cli):
    Path("empty").mkdir()
    assert cli("empty", REFERENCE, "--subset", "--report").status == 1
    assert "No case could be scored" in verdict()


def test_faults_that_the_reference_has_too_are_not_the_runs(cli):
    split = box()
    split[24:28, 24:28, 2] = LV
    for patient, truth in (("a", split), ("b", box())):
        save(f"truth/{patient}_ED.nii.gz", truth)
        save(f"run/{patient}_ED.nii.gz", split)
    cli("run", "truth", "--report")
    assert "anatomical fault that the reference does not have in 1 of 2 patients" in verdict()


@pytest.mark.parametrize(("against", "rival"), [("good", "poor"), ("poor", "poor"), ("broken", "broken")])
def test_against_keeps_the_line_on_who_leads(cli, against, rival):
    cli(GOOD, POOR, BROKEN, REFERENCE, "--report", "--against", against)
    dice = table("cases").groupby(["run", "patient"]).dice.mean()
    gains = dice["good"] - dice[rival]
    counts = f"better in {(gains > 0).sum()} and worse in {(gains < 0).sum()} patients"
    assert f"good is better than {rival}: Dice {gains.mean():+.3f} ({counts}" in verdict()


def test_post_processing_is_in_the_verdict_and_every_title(cli):
    cli(POOR, REFERENCE, "--report", "--keep-largest", "structure")
    titles = re.findall("<h3>(.*)</h3>", html())
    assert {"largest piece of each structure kept" in text for text in (verdict(), *titles)} == {True}


@pytest.mark.parametrize(
    ("lost_in_a", "lost_in_b"),
    [
        ([6, 7, 8, 9, 10, 11], [1, 2, 3, 4, 5, 7]),
        ([3, 5, 6, 7, 8, 11], [1, 2, 3, 4, 5, 7]),
        ([1, 1, 1, 1, 1, 19], [2, 2, 2, 2, 2, 2]),  # the lowest mean, yet better in most
        ([9, 10, 11], [1, 2, 3]),
    ],
)
def test_a_group_is_the_weakest_only_if_the_data_can_tell(cli, lost_in_a, lost_in_b):
    truth, lines = np.full((20, 3, 3), LV, np.uint8), ["patient,site"]
    dice = {}
    for site, losses in (("A", lost_in_a), ("B", lost_in_b)):
        dice[site] = [2 * (20 - lost) / (40 - lost) for lost in losses]
        for at, lost in enumerate(losses):
            save(f"truth/{site}{at}_ED.nii.gz", truth)
            save(f"run/{site}{at}_ED.nii.gz", truth * (np.arange(20) >= lost)[:, None, None])
            lines.append(f"{site}{at},{site}")
    Path("sites.csv").write_text("\n".join(lines))
    cli("run", "truth", "--report", "--metadata", "sites.csv")
    row = (
        table("breakdown")
        .query("level == 'A' and structure == 'all' and phase == 'all' and metric == 'dice'")
        .iloc[0]
    )
    ends = f"{row.ci_low:.3f}-{row.ci_high:.3f}"
    figures = f"Dice {np.mean(dice['A']):.3f} (95% CI {ends}, n = {len(lost_in_a)} patients)"
    if stats.mannwhitneyu(dice["A"], dice["B"], alternative="less").pvalue < 0.025:
        assert f"By site, A is the weakest: {figures}" in verdict()
    else:
        assert f"By site, A has the lowest mean: {figures}. The data cannot tell it from B." in verdict()


@pytest.mark.parametrize(("n_patients", "is_told"), [(5, False), (6, True)])
def test_the_weakest_part_needs_enough_patients(cli, n_patients, is_told):
    """The least two-sided p of n pairs is 2 / 2**n."""
    for at in range(n_patients):
        prediction = box()
        prediction[8 : 9 + at, :, 3] = 0
        save(f"truth/p{at}_ED.nii.gz", box())
        save(f"run/p{at}_ED.nii.gz", prediction)
    cli("run", "truth", "--report")
    mean = np.mean([2 * (9 - at) / (19 - at) for at in range(n_patients)])
    claim = "is the weakest" if is_told else "has the lowest mean"
    assert f"the LV's apex {claim}: Dice per slice {mean:.3f} (95% CI" in verdict()
    assert ("cannot tell it from the LV's base or the LV's middle" in verdict()) != is_told


def test_cells_that_a_spreadsheet_would_misread():
    columns = [Column("Run", is_name=True), *map(Column, ("rank", "wins", "Dice", "bias", "p"))]
    rows = [
        [
            *texts("@a\tb", "1-2", "30:20", "90.3 ± 1.2"),
            Cell("-1.5", interval="-2.0 to -1.0"),
            Cell("<0.001"),
        ],
        [*texts('"=1"', "-", "-", "-"), Cell("+0.5", failed=True, interval="-"), Cell("0.200")],
    ]
    head, (lines,) = pasted(Exhibit("-title", columns, [Section(rows)]))
    assert [line.replace("\t", "|") for line in (*head.split("\n"), *lines)] == [
        "'-title",
        "Run|rank low|rank high|wins a|wins b|Dice|Dice ±|bias|bias 95% CI low|bias 95% CI high|"
        "p|Includes failures",
        "'@a\\tb|1|2|30|20|90.3|1.2|-1.5|-2.0|-1.0|<0.001|no",
        '\'"=1"|||||||+0.5|||0.200|yes',
    ]


def test_four_real_runs_fit_in_10_mb(cli, data):
    cli(*(data / "runs").glob("unet-*"), "-r", data / "acdc/testing", "--report")
    assert Path("acdc-results/report.html").stat().st_size < 10e6
    assert "draws the other" not in html()
