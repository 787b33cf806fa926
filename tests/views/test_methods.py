"""methods.md, against the results that it describes."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import BROKEN, GOOD, POOR, REFERENCE, ROOT, compiled, heart, rewrite_all, save, table
from manual_inputs import lay_out_seeds
from pypdf import PdfReader

import acdc_score
from acdc_score.core.metrics import METRICS
from acdc_score.report.manuscript.scoring import DEFINITIONS

PAPER = "--table", "paper"


def document():
    return Path("acdc-results/methods.md").read_text("utf-8")


def paragraph():
    return document().split("\n\n")[1]


def block(language):
    return re.search(f"```{language}\n(.*?)```", document(), re.DOTALL)[1]


def test_every_metric_has_its_definition():
    assert DEFINITIONS.keys() == METRICS.keys()


def test_runs(cli):
    cli(GOOD, f"twin={GOOD}", POOR, REFERENCE, *PAPER, "--metrics", "dice,nsd", "--nsd-tolerance", "1.5")
    n_pairs = len(table("pairs").query("metric == 'dice' and structure == 'all'"))
    for words in (
        f"acdc-score {acdc_score.__version__}",
        table("leaderboard").signature[0],
        "10 patients at end-diastole and end-systole (20 cases)",
        "No patient of the reference was excluded",
        "within 1.5 mm",
        "No structure failed",
        "standard deviation over patients",
        "Wilcoxon signed-rank test",
        f"Holm's method over the {n_pairs} comparisons",
        "ranked on Dice and NSD",
    ):
        assert words in paragraph()
    assert not re.search("t-test|Hausdorff|diagonal|seed|fold|largest|overlap|ejection|ACDC|--", paragraph())
    assert re.findall(r"@\w+{(\w+),", block("bibtex")) == ["acdcscore", "wilcoxon1945", "holm1979"]


def test_one_run_has_no_test_and_no_ranking_but_its_exclusions(cli):
    Path("three.txt").write_text("901\n902\n903\n")
    cli(GOOD, REFERENCE, *PAPER, "--patients", "three.txt", "--phase", "ED")
    assert "3 patients at end-diastole (3 cases)" in paragraph()
    assert "Of the reference's 10 patients, 7 were excluded" in paragraph()
    assert not re.search("Wilcoxon|Holm|rank", document())


def test_folds(cli):
    for at, path in enumerate(sorted(GOOD.iterdir())):
        folder = Path(f"cv/fold_{at // 8}/validation")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    ended = cli("cv", REFERENCE, *PAPER, "--by", "fold")
    assert "mean ± std over folds" in ended.said
    assert "over the means of 3 cross-validation folds" in paragraph()
    assert "Kruskal" not in document()


def test_seeds(cli):
    cli(f"ours={GOOD}", f"ours={POOR}", f"unet={POOR}", REFERENCE, *PAPER, "--ranking", "median")
    assert "over training runs with different seeds (2 for ours and 1 for unet)" in paragraph()
    assert "t-test that counts both patients and seeds" in paragraph()
    assert "over the medians" in paragraph()
    assert "Wilcoxon" not in document()


def test_failures_and_post_processing(cli):
    cli(GOOD, BROKEN, REFERENCE, *PAPER, "--keep-largest", "structure")
    n_failed = len(table("cases").query("run == 'broken' and status != 'ok'"))
    assert f"Failures were {n_failed} of 60 structures for broken." in paragraph()
    assert "a Dice of 0 and the image's diagonal" in paragraph()
    assert "ranked after those with fewer" in paragraph()
    assert "only the largest 26-connected component of each structure was kept" in paragraph()
    assert "no post-processing" not in paragraph()


def test_a_repair_names_its_run(cli):
    rewrite_all(shutil.copytree(GOOD, "turned"), lambda labels: np.flip(labels, 0))
    cli(GOOD, "turned", REFERENCE, *PAPER, "--repair")
    assert "Predictions of turned with flipped or transposed axes were repaired" in paragraph()


def test_absent_structures(cli):
    for folder in ("run", "truth"):
        save(f"{folder}/anna.nii.gz", heart()), save(f"{folder}/bert.nii.gz", heart(rv=0))
    cli("run", "truth", *PAPER, "--labels", "lv=3,myo=2,scar=1")
    assert "both maps lacked was left out of the means (1 of 6 structures for run)" in paragraph()


def test_it_comes_only_when_asked_for_and_may_be_taken_away(cli):
    cli(GOOD, REFERENCE, *PAPER)
    acdc_score.score(GOOD, REFERENCE, table="paper").save("library")
    assert Path("library/methods.md").read_text("utf-8") == document()
    Path("library/methods.md").unlink()
    assert acdc_score.load_results("library").ok
    cli(GOOD, REFERENCE)
    assert not Path("acdc-results/methods.md").exists()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_names_stay_text(cli):
    cli(f"<b>50%_a\\b$={BROKEN}", GOOD, REFERENCE, *PAPER)
    assert r"&lt;b&gt;50%\_a\\b\$" in paragraph()
    assert compiled([block("latex")]) == []


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("bibtex")), reason="TeX is not installed")
def test_the_guide_goes_from_folders_to_a_pdf(cli):
    guide = (ROOT / "docs/paper.md").read_text("utf-8").replace("\\\n    ", "")
    shutil.copytree(REFERENCE, "fixtures/reference")
    lay_out_seeds()
    scoring, showing = (
        line.replace("'", "").split() for line in re.findall("^acdc-score (.*)", guide, re.M)[:2]
    )
    Path(scoring[-1]).write_text(cli(*scoring[:-2]).out, "utf-8")
    assert cli(*showing).status == 0
    files = {path.name for path in Path("paper/figures").iterdir()}
    assert len(files) <= 12
    assert set(re.findall(r"\*\*(\S+\.pdf)\.\*\*", Path("paper/methods.md").read_text("utf-8"))) == files
    Path("paper.tex").write_text(re.search("```latex\n(.*?)```", guide, re.DOTALL)[1])
    done = subprocess.run(
        ["sh", "-ec", re.search("```bash\n(.*?)\n```", guide, re.DOTALL)[1]], capture_output=True
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall(
        "Overfull.*|.*too large.*|.*undefined.*", Path("paper.log").read_text(errors="replace")
    )
    text = " ".join(" ".join(page.extract_text() for page in PdfReader("paper.pdf").pages).split())
    for words in ("Results on 10 patients", "Reference", "Satterthwaite", "Scandinavian"):
        assert words in text


def test_it_tells_only_of_the_measure_that_is_ranked_and_of_what_compare_leaves_out(cli):
    Path("three.txt").write_text("patient901\npatient902\npatient906")
    cli(GOOD, POOR, REFERENCE, "-o", "saved")
    cli("compare", "saved", "--patients", "three.txt", "--table", "paper", "--metrics", "lv_edv")
    text = Path("acdc-results/methods.md").read_text("utf-8")
    assert "10 patients, 7 were excluded" in text
    assert "mean absolute error" in text
    assert not [words for words in ("density", "Bias", "as much as a metric") if words in text]
