"""Charts as files, and as parts of the page."""

import io
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from html import escape

from acdc_score.errors import UsageError
from acdc_score.parallel import process_count, run_tasks
from acdc_score.report.figures.canvas import PT_PER_INCH, Canvas, house_style
from acdc_score.report.figures.charts import Chart
from acdc_score.report.figures.film import film_frames
from acdc_score.report.figures.plain import plain_figure
from acdc_score.report.figures.slices import case_sheet
from acdc_score.report.figures.styles import Link
from acdc_score.report.wording import printable
from acdc_score.results.pictures import CasePicture

_FIGURE_DPI, _SHEET_DPI = 600, 200
_MOST_STEM_LETTERS = 80
_USUAL_STEP_MS, _SHORTEST_STEP_MS = 50, 20  # browsers slow a shorter step down to 100
_MOST_PNG_PIXELS = 100_000_000
_COST_IN_PLAIN_CASES = 12
_LINK = re.compile(r'<a [^>]*"#link-([0-9]+)"[^>]*>(.*?)</a>', re.DOTALL)
# Numbered from 1 in every chart, and never referred to.
_IDLE = re.compile(r' id="[A-Za-z0-9.]+_[0-9]+"|[\ufffe\uffff]|(?<=>)\s+(?=<)')


def give_file_names(charts: Iterable[Chart]) -> None:
    """Makes each name plain enough for any file system, and unlike the others."""
    taken = set()
    for chart in charts:
        stem = "-".join(re.findall("[a-z0-9_]+", chart.name.lower()))[:_MOST_STEM_LETTERS]
        names = itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))
        chart.name = next(name for name in names if name not in taken)
        taken.add(chart.name)


def render_all(
    charts: Sequence[Chart], file_format: str, jobs: int | None
) -> dict[str, tuple[bytes, list[Link]]]:
    """By name: each chart's file, and the links of its points."""
    work = partial(rendered, file_format=file_format, dpi=_FIGURE_DPI)
    processes = process_count(jobs, _COST_IN_PLAIN_CASES * len(charts))
    files = run_tasks(work, [[chart] for chart in charts], processes)
    return {chart.name: file for chart, file in zip(charts, files, strict=True)}


def plain_svg(
    chart: Chart, data: bytes, link: Callable[[int, str], str] = lambda _number, point: point
) -> str:
    """A chart's `<svg>` element, with its description. `link` wraps each point that has a link."""
    text = data.decode()
    text = _LINK.sub(lambda point_link: link(int(point_link[1]), point_link[2]), text[text.index("<svg") :])
    described = f'<svg role="img" aria-label="{escape(printable(chart.description))}"'
    return _IDLE.sub("", text.replace("<svg", described, 1))


def sheets_file(pictures: Sequence[CasePicture], note: str, file_format: str) -> bytes:
    """The picture that `show` writes. A PDF has a page per case."""
    pages = [[picture] for picture in pictures] if file_format == "pdf" else [pictures]
    return _picture_file([case_sheet(page, note) for page in pages], file_format, _SHEET_DPI)


def _picture_file(charts: Sequence[Chart], file_format: str, dpi: int) -> bytes:
    try:
        data, _ = rendered(charts, file_format, dpi, _MOST_PNG_PIXELS)
    except OverflowError as size:
        raise UsageError(
            f"The picture would have {size} pixels, which few programs open. "
            "Write a .pdf, which has a page per case, or name fewer cases."
        ) from None
    return plain_svg(charts[0], data).encode() if file_format == "svg" else data


def plain_file(pictures: Sequence[CasePicture], runs: Sequence[str], file_format: str) -> bytes:
    """The picture that `show --plain` writes. It is one page, however many cases it has."""
    return _picture_file([plain_figure(pictures, runs)], file_format, _FIGURE_DPI)


def film_file(pictures: Sequence[CasePicture], note: str, step_s: float) -> bytes:
    """A GIF of one cine's frames, which repeats. It plays in true time where the step is known."""
    stream = io.BytesIO()
    first, *rest = film_frames(pictures, note)
    step_ms = _USUAL_STEP_MS if math.isnan(step_s) else max(round(100 * step_s) * 10, _SHORTEST_STEP_MS)
    first.save(stream, "GIF", save_all=True, append_images=rest, duration=step_ms, loop=0)
    return stream.getvalue()


def drawn(chart: Chart, file_format: str) -> Canvas:
    canvas = Canvas(chart.width_pt, spells_missing_letters=file_format != "svg")
    chart.draw(canvas)
    for note in chart.notes:
        canvas.add_note(note)
    return canvas


def rendered(
    charts: Sequence[Chart], file_format: str, dpi: int, most_pixels: float = float("inf")
) -> tuple[bytes, list[Link]]:
    """A file without a date, and the links of its points. Only a PDF takes several charts, a page each.

    Raises `OverflowError` with the picture's size in pixels, if a PNG would have over `most_pixels`.
    """
    stream = io.BytesIO()
    with house_style(charts[0].name):
        if file_format == "pdf":
            from matplotlib.backends.backend_pdf import PdfPages

            with PdfPages(stream, metadata=dict.fromkeys(("Creator", "Producer", "CreationDate"))) as pdf:
                for chart in charts:
                    pdf.savefig(drawn(chart, file_format).finished(), dpi=300)
            return stream.getvalue(), []
        canvas = drawn(charts[0], file_format)
        width, height = (round(side * dpi / PT_PER_INCH) for side in (canvas.width_pt, canvas.height_pt))
        if file_format == "png" and (width * height > most_pixels or max(width, height) >= 1 << 16):
            raise OverflowError(f"{width:,} x {height:,}")
        unsaid = ("Software",) if file_format == "png" else ("Creator", "Date", "Format", "Type")
        canvas.finished().savefig(stream, format=file_format, dpi=dpi, metadata=dict.fromkeys(unsaid))
    return stream.getvalue(), canvas.links
