"""Takes the manual's pictures from the synthetic fixtures. It needs the extra `test` and Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parent.parent
PICTURES = ROOT / "docs" / "pictures"


def run(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "acdc_score", *map(str, arguments)], cwd=ROOT, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        scratch, inputs = Path(folder), ("fixtures/poor", "fixtures/reference")
        run("show", *inputs, "--case", "patient907_ES", "-o", scratch / "show.png")
        run(*inputs, "--report", "-o", scratch)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 720})
        page.goto((scratch / "report.html").as_uri())
        page.screenshot(path=scratch / "report.png")
        page.get_by_text("See patient907 ES").first.click()
        page.wait_for_timeout(500)
        page.screenshot(path=scratch / "viewer.png")
        for path in scratch.glob("*.png"):
            picture = Image.open(path).convert("RGB")
            picture.thumbnail((1100, 1100))
            picture.save(PICTURES / f"{path.stem}.jpg", quality=82, optimize=True)


if __name__ == "__main__":
    main()
