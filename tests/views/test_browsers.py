"""The pages in Chromium and in Firefox: by keyboard, on a phone and on paper."""

import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ACDC_AFFINE,
    FIXTURES,
    GOOD,
    LV,
    MYO,
    POOR,
    REFERENCE,
    ROOT,
    RV,
    compiled,
    fixture_cases,
    heart,
    moved,
    rewrite,
    save,
    table,
)
from pypdf import PdfReader
from scipy import ndimage, special
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.ui import Select, WebDriverWait
from shapes import save_series, stack

from acdc_score import measure, score

QUIET = [f"--disable-{part}" for part in ("gpu", "quic", "background-networking", "component-update", "sync")]
# Firefox hides the page's own constants from a driver.
SHORTHANDS = """const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const viewer = document.getElementById("viewer");
const viewerPart = (name) => document.getElementById(`viewer-${name}`);
"""


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for argument in ("--headless", "--disable-smooth-scrolling", *QUIET, *["--no-sandbox"] * is_root):
        options.add_argument(argument)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.set_preference("general.smoothScroll", False)
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


@pytest.fixture(
    scope="module", params=[(chromium, "chromedriver"), (firefox, "geckodriver")], ids=["chromium", "firefox"]
)
def browser(request):
    start, driver = request.param
    if not shutil.which(driver):
        pytest.skip(f"{driver} is not installed")
    with start() as started:
        yield started


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    runs = {"good": GOOD, "a-rather-long-name-of-a-run": POOR}
    score(runs, REFERENCE, report=True, metadata=FIXTURES / "metadata.csv", by="vendor").save(folder)
    return folder / "report.html"


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.set_window_size(1300, 900)
        browser.get("about:blank")
        browser.get(Path(path).resolve().as_uri())

    def run(self, script, *arguments):
        return self.browser.execute_script(SHORTHANDS + script, *arguments)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def until(self, script):
        WebDriverWait(self.browser, 10, 0.05).until(lambda _: self.run(f"return {script}"))

    def press(self, key):
        ActionChains(self.browser).send_keys(key).perform()

    def click(self, selector):
        self.run("arguments[0].click()", self.find(selector))

    def open_patient(self, selector=".register a"):
        self.run("arguments[0].focus()", self.find(selector))
        self.press(Keys.ENTER)
        self.until("!viewer.hidden")
        self.wait_for_drawing()

    def wait_for_drawing(self):
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def printed(self, size_cm=(21, 29.7)):
        """Each page's pieces of text, as (text, size in pt, height on the page)."""
        options = PrintOptions()
        options.page_width, options.page_height = size_cm
        self.run("dispatchEvent(new Event('beforeprint'))")
        pages = []
        for page in PdfReader(io.BytesIO(base64.b64decode(self.browser.print_page(options)))).pages:
            pages.append([])

            def note(text, outer, inner, _font, size):
                scale = (
                    abs(np.linalg.det(np.reshape(outer[:4], (2, 2)) @ np.reshape(inner[:4], (2, 2)))) ** 0.5
                )
                pages[-1] += [(text.strip(), size * scale, inner[5] * outer[3] + outer[5])] * bool(
                    text.strip()
                )

            page.extract_text(visitor_text=note)
        return pages


@pytest.fixture
def page(browser, report):
    return Page(browser, report)


@pytest.mark.parametrize("key", [Keys.DOWN, Keys.END], ids=["down", "end"])
@pytest.mark.parametrize("from_the_bar", [False, True])
def test_the_keys_scroll_the_slices(page, key, from_the_bar):
    page.open_patient()
    if from_the_bar:
        page.run("viewerPart('next').focus()")
    behind = page.run("return scrollY")
    page.press(key)
    page.until("viewerPart('body').scrollTop > 0")
    assert page.run("return scrollY") == behind


def test_back_closes_the_viewer_and_close_leaves_no_step_behind(page):
    page.open_patient()
    page.click("#viewer-next")
    page.run("history.back()")
    page.until("viewer.hidden")
    page.open_patient()
    page.press(Keys.ESCAPE)
    page.until("viewer.hidden && !history.state")
    assert page.browser.current_url.endswith("report.html")


def test_a_case_that_is_still_loading_does_not_open_the_closed_viewer_again(page):
    page.open_patient()
    page.run("""viewerPart('next').click();
        history.replaceState(null, '');
        dispatchEvent(new PopStateEvent('popstate'))""")
    page.browser.execute_async_script("setTimeout(arguments[0], 500)")
    assert page.run("return viewer.hidden")


def test_the_clinical_measures_stay_open(page):
    page.open_patient()
    page.click("#viewer .clinical summary")
    page.click("#viewer-phases button:last-child")
    page.until("viewer.querySelector('.scores summary').textContent.endsWith('ES')")
    assert page.run("return viewer.querySelector('.clinical').open")


def test_names_stay_in_view_on_a_phone(page):
    page.run(
        "document.body.style.width = '390px'; all('details').forEach((details) => (details.open = true))"
    )
    script = """return all('.scrolls').filter((box) => box.scrollWidth > box.clientWidth + 40).map((box) => {
        box.scrollLeft = 1e4;
        const name = box.querySelector('tbody th.name').getBoundingClientRect();
        const row = box.querySelector('tbody tr[data-line]');
        const left = box.getBoundingClientRect().left;
        return name.left >= left - 1 && name.right <= row.lastElementChild.getBoundingClientRect().left + 1;
    })"""
    page.run(
        "all('th.name span').forEach((name) => (name.style.maxWidth = '148px'))"
    )  # 38% of a phone's width
    in_view = page.run(script)
    assert len(in_view) > 5
    assert all(in_view)


# The numbers of the patients' table that show only in part, beside the pinned names or at the right edge.
CUT_NUMBERS = """const box = document.querySelector('.register');
    const start = box.querySelector('tbody th').getBoundingClientRect().right;
    const end = box.getBoundingClientRect().left + box.clientWidth;
    return all('tbody tr:first-child td', box).filter((cell) => {
        const text = document.createRange();
        text.selectNodeContents(cell);
        const { left, right } = text.getBoundingClientRect();
        const isCut = [start, end].some((edge) => left < edge - 1 && right > edge + 1);
        return isCut && (arguments[0] || getComputedStyle(cell).color !== 'rgba(0, 0, 0, 0)');
    }).map((cell) => cell.textContent)"""


@pytest.mark.parametrize("width_px", [360, 390, 415])
def test_no_number_of_a_wide_table_is_cut(page, width_px):
    page.run(f"document.body.style.width = '{width_px}px'")
    sign = "document.querySelector('.register').closest('.part').querySelector('.more').textContent"
    page.until(f"/^\\d+ more columns →$/.test({sign}) && parseInt({sign}) > 8")
    for left_px in (0, 333, 351, 10_000):
        page.run(f"document.querySelector('.register').scrollLeft = {left_px}")
        page.wait_for_drawing()
        assert page.run(CUT_NUMBERS, False) == []
    assert page.run(CUT_NUMBERS, True) == []  # at the end, none has to be left blank
    assert re.fullmatch(r"← \d+ more columns", page.run(f"return {sign}"))


def test_after_back_and_forward_the_keys_scroll_the_slices(page):
    page.open_patient()
    page.run("history.back()")
    page.until("viewer.hidden")
    page.run("history.forward()")
    page.until("!viewer.hidden")
    page.press(Keys.END)
    page.until("viewerPart('body').scrollTop > 0")
    assert page.run("return document.activeElement.id") == "viewer-body"


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    """The reference as a run, with two flaws at ES: patient903's RV lacks a band, and patient905 has a
    second heart far from its own, in the slice after its apex."""
    folder = tmp_path_factory.mktemp("flawed")
    for name, _, true, spacing in fixture_cases():
        true = np.pad(true, ((0, 60), (0, 0), (0, 1)))
        drawn = true.copy()
        if name == "patient903_ES":
            middle = int(np.median(np.nonzero(true == RV)[1]))
            drawn[:, middle - 2 : middle + 2][true[:, middle - 2 : middle + 2] == RV] = 0
        if name == "patient905_ES":
            drawn[-30:-6, 10:34, -1], drawn[-27:-9, 13:31, -1] = MYO, LV
            for at in np.flatnonzero(
                (true == LV).any(axis=(0, 1))
            ):  # so that the strays are under half of the error
                plane = true[:, :, at] == LV
                drawn[:, :, at][plane & ~ndimage.binary_erosion(plane)] = MYO
        save(folder / f"truth/{name}.nii.gz", true, spacing)
        save(
            folder / f"run/{name}.nii.gz",
            drawn,
            spacing,
            np.eye(4) if name == "patient901_ED" else ACDC_AFFINE,
        )
    score(folder / "run", folder / "truth", report=True, measures="wall").save(folder / "out")
    return folder / "out"


def link_after(page, words):
    script = (
        "return all('#verdict a').find((link) => link.previousSibling?.textContent.includes(arguments[0]))"
    )
    page.run("arguments[0].id = 'meant'", page.run(script, words))
    return "#meant"


def test_the_verdict_opens_the_phase_of_a_volumes_error(browser, flawed):
    page = Page(browser, flawed / "report.html")
    page.open_patient(link_after(page, "RV volumes are"))
    assert page.find("#viewer-patient").text == "patient903"
    assert page.find("#viewer .scores summary").text == "Scores ES"


def test_the_verdict_opens_an_ef_in_view(browser, flawed):
    page = Page(browser, flawed / "report.html")
    page.open_patient(link_after(page, "RV EF is"))
    assert "RV ejection fraction" in page.find("#viewer .clinical").text
    assert page.run("return viewer.querySelector('.clinical').getBoundingClientRect().bottom < innerHeight")


def test_a_false_heart_is_no_slice_too_many(browser, flawed):
    verdict = Page(browser, flawed / "report.html").find("#verdict").text
    assert re.search(
        "patient905, Dice [0-9.]+: the LV has .* in a false heart far from the real one", verdict
    )


def test_a_fault_is_explained_and_leads_to_its_slice(browser, flawed):
    page = Page(browser, flawed / "report.html")
    link = "//section//li[starts-with(., 'The RV is in several pieces (rv-split) in 1 patient')]/a"
    page.run("arguments[0].id = 'meant'", browser.find_element("xpath", link))
    page.open_patient("#meant")
    slices = table("anatomy", flawed).query("fault == 'rv-split' and not in_reference").slice
    assert page.find("#viewer-patient").text == "patient903"
    assert int(page.find("#viewer .wanted strong").text.split()[1].strip(",")) in set(slices)


def test_findings_show_commands_as_code(browser, flawed):
    page = Page(browser, flawed / "report.html")
    assert "acdc-score pack" in page.run("return all('#findings code').map((code) => code.textContent)")
    assert "`" not in page.find("#findings").get_attribute("textContent")


def test_the_bullseye_shows_the_size_of_the_error_and_names_the_worst(browser, flawed):
    page = Page(browser, flawed / "report.html")
    rows = table("segments", flawed)
    errors = (rows.value - rows.reference).abs().groupby([rows.phase, rows.segment]).mean()
    for phase in ("ED", "ES"):
        texts = page.run(
            f"return all('#bullseye-error-{phase.lower()}-run text').map((text) => text.textContent)"
        )
        expected = [
            text for segment, error in errors[phase].items() for text in (str(segment), f"{error:.1f}")
        ]
        assert [text for text in texts if re.fullmatch("[0-9.]+", text)] == expected
    phase, segment = errors.idxmax()
    told = rf"worst is segment {segment} \([a-z ]+\) at {phase}: it is off by {errors.max():.1f} mm"
    assert re.search(told, page.find("main").get_attribute("textContent"))


def test_a_perfect_run_has_no_worst_error(browser):
    for folder in ("run", "truth"):
        for phase, size in (("ED", 3), ("ES", 0)):
            save(f"{folder}/anna_{phase}.nii.gz", heart(size))
    score("run", "truth", report=True, labels="lv=3,background=1+2").save("out")
    verdict = Page(browser, "out/report.html").find("#verdict").text
    assert "LV EF is exact in every patient" in verdict
    assert "at worst" not in verdict


def test_feedback_blames_one_or_more_maps_and_names_no_option(browser, cli, good):
    rewrite(good / "patient903_ED.nii.gz", lambda labels: np.uint8([0, 3, 2, 1])[labels])
    shutil.copy(good / "patient905_ED.nii.gz", good / "patient905_ED.nii")
    cli("host", "folder", "--input", good, "--reference", REFERENCE, "-o", "public")
    text = Page(browser, "public/feedback.html").find("body").text
    assert "One or more maps would fit far better" in text
    assert "Run acdc-score check" in text
    assert "--" not in text


def test_the_public_leaderboard_names_no_option_and_sets_the_interval_by_its_rank(browser, cli):
    Path("board.html").write_text(cli(GOOD, POOR, REFERENCE, "--format", "html").out)
    page = Page(browser, "board.html")
    first = page.run("return all('td', document.querySelector('tbody tr')).map((cell) => cell.textContent)")
    assert first[:3] == ["1", "1-1", "good"]
    assert page.run("return all('th', document.querySelector('thead tr')).at(-1).textContent") == "Mean"
    with_hints = cli(
        GOOD, REFERENCE, "--format", "html", "--published", "--labels", "lv=3,myo=2,rv=4,background=1"
    )
    assert "does not label it" in with_hints.out
    assert not re.search(r"--[a-z]|\.csv", with_hints.out)


def test_print_is_legible_and_names_its_filter(page):
    Select(page.find("select[aria-label=Run]")).select_by_value("good")
    pages, headings = page.printed(), page.run("return all('h2, h3').map((heading) => heading.textContent)")
    assert min(size for pieces in pages for text, size, _ in pieces if re.search("[0-9]", text)) >= 7.95
    assert "byRungood:10of20rows" in "".join(text for pieces in pages for text, *_ in pieces).replace(" ", "")
    for pieces in pages:
        last = min(pieces, key=lambda piece: piece[2])[0].lstrip("▾▼ ")
        assert last not in headings
        assert not last.endswith(
            ("worst scores.", "1.96 std.", "Dice 0.70.", "lists each.", "resample of the patients.")
        )


def test_copy_latex_gives_what_is_on_screen(page):
    Select(page.find("select[aria-label=Run]")).select_by_value("good")
    page.find("input[type=search]").send_keys("90")
    page.run("all('.register th button').at(-1).click()")
    names = page.run("return all('.register tr:not([hidden]) a').map((link) => link.textContent)")
    latex = page.run("return asLatex(document.querySelector('.register table'))")
    assert list(dict.fromkeys(re.findall(r"patient\d+", latex))) == names
    assert len(names) == 9
    assert "Filtered by Run good, 90: 9 of 20 rows" in latex
    assert "long-name" not in latex
    every = page.run("return all('table[data-latex]').map(asLatex)")
    interval = page.run("return document.querySelector('td small').textContent").strip(" ()")
    assert interval.replace("-", "--") in every[1]
    if shutil.which("pdflatex"):
        assert compiled(every) == []


def test_the_acceptance_note_prints_on_two_pages(browser):
    tolerances = [
        f"{name}.{kind}=5" for name in ("lv_ef", "lv_edv", "rv_ef", "myo_mass") for kind in ("bias", "loa")
    ]
    score(
        POOR,
        REFERENCE,
        accept=tolerances,
        threshold=[f"lv_edv={ml}" for ml in range(20, 200, 5)],
        report=True,
    ).save("out")
    page = Page(browser, "out/report.html")
    assert page.find("main > :first-child h1").text == "Acceptance note for poor"
    for a4_or_letter_cm in ((21, 29.7), (21.59, 27.94)):
        texts = [" ".join(text for text, *_ in pieces) for pieces in page.printed(a4_or_letter_cm)]
        assert "change category" in texts[0] + texts[1]
        assert "Date" in texts[1]
        assert "like these" in " ".join(texts[1].split())
        assert "Segmentation scores" in texts[2]


def test_a_reason_opens_on_its_slice_and_the_viewer_shows_uncertainty(browser):
    labels = heart()
    labels[24:29, 18:24, 6] = 1
    Path("run").mkdir()
    np.save("run/anna.npy", special.softmax(4.0 * np.eye(4)[labels] + 2 * np.eye(4)[moved(labels)], axis=-1))
    np.save("run/bert.npy", heart())
    measure("run", report=True).save("out")
    page = Page(browser, "out/report.html")
    page.open_patient(".review a[data-slice='6']")
    assert page.find("#viewer .wanted strong").text.startswith("Slice 6")
    magenta = """all('canvas', viewer).some((canvas) => canvas.getContext('2d').getImageData(0, 0, 480, 480)
        .data.some((red, at, rgba) => !(at % 4) && red > 150 && rgba[at + 2] > 150 && rgba[at + 1] < 60))"""
    assert not page.run(f"return {magenta}")
    page.click("#viewer-uncertainty")
    page.until(magenta)
    assert json.loads(page.find("#viewer-data").get_attribute("textContent"))["patients"][0]["name"] == "anna"


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """The address of the manual's site, on disk and on a server of this test's own."""
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "sphinx", "--quiet", ROOT / "docs", folder], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"disk": folder.as_uri(), "served": f"http://127.0.0.1:{server.server_port}"}
        server.shutdown()


@pytest.mark.parametrize("place", ["disk", "served"])
@pytest.mark.parametrize(
    ("words", "page"), [("--keep-largest", "commands.html"), ("Hausdorff", "metrics.html")]
)
def test_the_manuals_search(browser, manual, place, words, page):
    browser.set_window_size(1300, 700)
    browser.get(f"{manual[place]}/reference/api.html")  # the last in the navigation, which scrolls to it
    browser.execute_script("scrollTo({top: document.body.scrollHeight, behavior: 'instant'})")
    box = browser.find_element("css selector", "input[name=q]")
    is_in_sight = """const {x, y, width, height} = arguments[0].getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + height / 2) === arguments[0]"""
    assert browser.execute_script(is_in_sight, box)
    box.send_keys(words, Keys.ENTER)
    has_finished = "return document.querySelector('.search-summary')?.textContent.includes('finished')"
    WebDriverWait(browser, 60, 0.05).until(lambda _: browser.execute_script(has_finished))
    assert browser.find_elements("css selector", f".search a[href*='{page}']")
    loaded = browser.execute_script(
        "return [...document.querySelectorAll('script[src], link')].map(e => e.src || e.href)"
    )
    assert all(address.startswith(manual[place]) for address in loaded)


def test_a_link_opens_its_frame_and_keys_step_to_the_neighbours(browser):
    radii_mm = [25, 24, 22, 20, 19, 20, 22, 23, 23.2, 23.4, 23.6, 24.6]
    save_series("run/anna.nii.gz", [stack(8, mm) * (at != 8) for at, mm in enumerate(radii_mm)])
    measure("run", measures="cine", report=True).save("out")
    page = Page(browser, "out/report.html")
    page.open_patient(".review a[data-phase]")
    assert page.run("return viewerPart('frame').value") == "frame 8"
    page.press(Keys.ARROW_RIGHT)
    page.until("viewerPart('frame').value === 'frame 9'")
    page.click("#viewer-earlier")
    page.until("viewerPart('frame').value === 'frame 8'")
