"""--figures, and what the plots show."""

import io
import itertools
import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, GOOD, LV, MYO, POOR, REFERENCE, RV, SVG, contents, save, table
from PIL import Image
from scipy import stats

from acdc_score.report.figures import files
from acdc_score.report.figures.styles import SYMBOLS

PAGE_MM = 170


def figure(name):
    return ET.parse(f"acdc-results/figures/{name}.svg").getroot()


def words(root):
    return [text.text for text in root.iter(SVG + "text")]


@pytest.fixture
def plots(monkeypatch):
    """The matplotlib axes of each chart that a command draws, by its name."""
    found, drawn = {}, files.drawn

    def spy(chart, file_format):
        result = drawn(chart, file_format)
        found[chart.name] = result.figure.axes
        return result

    monkeypatch.setattr(files, "drawn", spy)
    return found


def write_volumes(folder, patient, lv_ml):
    for phase in ("ED", "ES"):
        voxels = np.repeat([LV, RV, MYO, 0], [lv_ml, 40, 20, 340 - lv_ml]).astype(np.uint8)
        save(f"{folder}/{patient}_{phase}.nii.gz", voxels.reshape(10, 10, 4), (10, 10, 10))


def test_agreement_plots_put_each_patient_at_its_values(cli, plots):
    for patient, (true_ml, predicted_ml) in {"a": (100, 90), "b": (200, 200), "c": (150, 130)}.items():
        write_volumes("truth", patient, true_ml)
        write_volumes("run", patient, predicted_ml)
    cli("run", "truth", "--figures", "svg", "-j1")
    *_, scatter, differences = plots["agreement-lv"]
    assert scatter.collections[0].get_offsets().tolist() == [[100, 90], [200, 200], [150, 130]]
    assert differences.collections[0].get_offsets().tolist() == [[95, 10], [200, 0], [140, 20]]
    assert [line.get_ydata()[0] for line in differences.lines] == pytest.approx([10 - 19.6, 10, 10 + 19.6])
    assert "It reads 10.0 ml lower; limits −9.6 to 29.6" in words(figure("agreement-lv"))


def test_a_box_holds_the_middle_half(cli, plots):
    cli(POOR, REFERENCE, "--figures", "svg", "-j1")
    axes = plots["spread"][3]  # the row of HD starts with the LV
    values = table("cases").query("structure == 'LV' and phase == 'ED'").hd_mm
    lower, median, upper = values.quantile([0.25, 0.5, 0.75])
    within = values[values.between(lower - 1.5 * (upper - lower), upper + 1.5 * (upper - lower))]
    whiskers, box = (each.get_segments()[0][:, 0] for each in axes.collections[:2])
    assert list(whiskers) == pytest.approx([within.min(), within.max()])
    assert list(box) == pytest.approx([lower, upper])
    assert axes.lines[0].get_xdata()[0] == pytest.approx(median)


@pytest.mark.parametrize("ending", ["svg", "pdf", "png"])
def test_each_format_fits_a_page_and_gives_the_same_bytes(cli, ending):
    Path("two.txt").write_text("patient901\npatient902\n")
    arguments = (
        f"$\\frac$ 心 \U0010fffd={POOR}",
        REFERENCE,
        "--labels",
        "lv=3,background=1+2",
        "--patients",
        "two.txt",
    )
    assert cli(*arguments, "--figures", ending).status == 0
    cli(*arguments, "--figures", ending, "-o", "again")
    files = contents("acdc-results/figures")
    assert files == contents("again/figures")
    assert not Path("acdc-results/report.html").exists()
    assert {Path(name).suffix for name in files} == {f".{ending}"}
    data = files[f"spread.{ending}"]
    if ending == "png":
        image = Image.open(io.BytesIO(data))
        assert image.info["dpi"][0] == pytest.approx(600, abs=0.1)
        assert (np.asarray(image.convert("RGB")) == (0, 0x44, 0x88)).all(axis=2).any()
        width_pt = image.width * 72 / 600
    elif ending == "pdf":
        assert b"/Type3" not in data
        width_pt = float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", data)[1])
    else:
        root = ET.fromstring(data)
        assert (
            min(float(re.search(r"([\d.]+)px", text.get("style"))[1]) for text in root.iter(SVG + "text"))
            >= 7
        )
        width_pt = float(root.get("width").removesuffix("pt"))
    assert width_pt * 25.4 / 72 == pytest.approx(PAGE_MM, abs=0.2)


def test_the_figures_of_the_page_are_the_panels_of_a_few_files(cli):
    names = "../A b", "a-B", "心", "肝"
    cli(
        *(f"{name}={POOR}" for name in names),
        "-r",
        REFERENCE,
        "--figures",
        "svg",
        "--report",
        "--metadata",
        FIXTURES / "metadata.csv",
    )
    files = [path.stem for path in Path("acdc-results/figures").iterdir()]
    in_page = re.findall('<figure id="(.*?)"', Path("acdc-results/report.html").read_text("utf-8"))
    n_panels = [
        sum(bool(re.match(r"\([a-z]\) ", text)) for text in words(figure(name))) or 1 for name in files
    ]
    assert sum(n_panels) == len(set(in_page))
    assert len(files) == 11 + 2  # the metadata has two groupings
    assert sum(name.startswith("agreement-lv_ef") for name in in_page) == len(names)
    assert all(re.fullmatch("[a-z0-9][a-z0-9_-]{0,90}", name) for name in [*files, *in_page])


def test_the_significance_map_and_the_ranking_heat_map(cli, plots):
    shutil.copytree(GOOD, "mixed")
    for path in sorted(POOR.iterdir())[:6]:
        shutil.copy(path, "mixed")
    cli(
        POOR,
        "mixed",
        GOOD,
        REFERENCE,
        "--metrics",
        "dice",
        "--labels",
        "lv=3,background=1+2",
        "--figures",
        "svg",
        "-j1",
    )
    runs = list(table("leaderboard").run)
    dice = table("cases").pivot(index=["patient", "phase"], columns="run", values="dice")[runs]
    means, pairs = dice.groupby("patient").mean().to_numpy().T, list(itertools.permutations(range(3), 2))
    p = {pair: stats.wilcoxon(*means[list(pair)], alternative="greater").pvalue for pair in pairs}
    by_holm = itertools.takewhile(
        lambda step: p[step[1]] < 0.05 / (6 - step[0]), enumerate(sorted(p, key=p.get))
    )
    filled = np.argwhere(plots["significance"][0].collections[0].get_array().reshape(3, 3)).tolist()
    assert filled == sorted(list(pair) for _, pair in by_holm) == [[0, 2], [1, 2]]
    ranks = dice.rank(axis=1, ascending=False, method="min")
    counted = {
        (int(rank), at): str(n)
        for at, run in enumerate(runs)
        for rank, n in ranks[run].value_counts().items()
    }
    assert {text.get_position(): text.get_text() for text in plots["ranking-heat-map"][0].texts} == counted


def test_the_map_of_methods_counts_the_luck_of_seeds(cli, plots):
    """Wilcoxon's test of the averaged runs would call `steady` better, as it wins in every patient."""
    runs = f"steady={GOOD}", f"lucky={GOOD}", f"lucky={POOR}"
    cli(*runs, REFERENCE, "--metrics", "dice", "--labels", "lv=3,background=1+2", "--figures", "svg", "-j1")
    assert not plots["significance"][0].collections[0].get_array().any()


def test_long_names_are_never_cut(cli):
    names = [f"nnUNetTrainer__nnUNetPlans_{middle}_fullres__checkpoint_final_<&>" for middle in ("2d", "3d")]
    cli(f"{names[0]}={GOOD}", f"{names[1]}={POOR}", REFERENCE, "--figures", "svg")
    for name in ("spread", "by-group", "base-to-apex", "rank-stability"):
        assert all(run in "".join(words(figure(name))) for run in names)


def test_every_figure_tells_of_post_processing(cli):
    cli(POOR, REFERENCE, "--figures", "svg", "--keep-largest", "heart")
    told = {
        "largest piece of the heart kept" in " ".join(words(ET.fromstring(data)))
        for data in contents("acdc-results/figures").values()
    }
    assert told == {True}


def test_the_series_differ_in_grey():
    greys = [Image.new("RGB", (1, 1), style.colour).convert("L").getpixel((0, 0)) for style in SYMBOLS]
    assert min(abs(one - other) for one, other in itertools.combinations(greys, 2)) > 35
