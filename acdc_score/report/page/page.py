"""Fills the page's template. Every value is escaped; the page loads nothing and runs only its own script."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from acdc_score.core.codes import code_of
from acdc_score.core.keys import frame_name
from acdc_score.core.text import ranges_text
from acdc_score.report.figures.charts import Chart
from acdc_score.report.figures.files import plain_svg
from acdc_score.report.figures.styles import Link
from acdc_score.report.findings import by_cause, by_code, file_of, heading, how_many
from acdc_score.report.frames import FAILING_FRAMES
from acdc_score.report.page.parts import NOTES, Chapters, Explanation, Register
from acdc_score.report.page.spreadsheet import pasted
from acdc_score.report.render.html import with_code
from acdc_score.report.render.latex import pieces_of, to_latex, with_intervals
from acdc_score.report.tables.scores import post_processing
from acdc_score.report.wording import Hint, printable
from acdc_score.results.outcome import Outcome
from acdc_score.version import MEASURE, SCORE, TREND

_TITLES = {SCORE: "Segmentation scores", MEASURE: "Segmentations to review", TREND: "Measures over time"}
_SCRIPTS = ("page.js", "viewer.js")
_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: printable(value) if type(value) in (str, Hint) else value,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters |= {
    "kind": lambda part: type(part).__name__,
    "latex": lambda exhibit: to_latex([with_intervals(exhibit)]),
    "latex_pieces": lambda exhibit: pieces_of(with_intervals(exhibit)),
    "pasted": pasted,
    "with_code": lambda text: Markup(with_code(str(escape(printable(text))))),
    "ranges": ranges_text,
}
_TEMPLATE = _ENVIRONMENT.get_template("page.html")  # here, as this module loads while the helpers work


def render(
    outcome: Outcome,
    headlines: Sequence[Sequence[str | Link]],
    chapters: Chapters,
    as_svg: Mapping[str, tuple[bytes, Sequence[Link]]],
) -> str:
    """The page. `as_svg` holds each chart as SVG, with the links of its points."""
    parts = [part for parts in chapters.values() for part in parts]
    register = next((part for part in parts if isinstance(part, Register)), None)
    numbers = {str(patient): at for at, patient in enumerate(register.patients if register else ())}

    leads_to = partial(_link_attributes, numbers)

    def inline(chart: Chart) -> Markup:
        data, links = as_svg[chart.name]

        def linked(number: int, point: str) -> str:
            name = printable(f"{links[number].patient} {links[number].phase}".strip())
            element = Markup('<a {} tabindex="-1"><title>{}</title>{}</a>')
            return str(element.format(leads_to(links[number]), name, Markup(point)))

        return Markup(plain_svg(chart, data, linked))

    script = "".join(files(__package__).joinpath(name).read_text("utf-8") for name in _SCRIPTS)
    return _TEMPLATE.render(
        svg_of=inline,
        ok=outcome.ok,
        heading=heading(outcome.findings, outcome.settings["strict"]),
        title=_TITLES[outcome.manifest["kind"]],
        headlines=headlines,
        explanation=next((part for part in parts if isinstance(part, Explanation)), None),
        findings=by_code(outcome.findings),
        by_cause=by_cause,
        how_many=partial(how_many, names_runs=len(outcome.manifest["runs"]) > 1),
        code_of=code_of,
        file_of=file_of,
        notes=chapters.get(NOTES, ()),
        chapters={title: parts for title, parts in chapters.items() if title != NOTES},
        post_processing=post_processing(outcome),
        patient_numbers=numbers,
        Link=Link,
        leads_to=leads_to,
        frames_linked=partial(_frames_linked, numbers),
        FAILING_FRAMES=FAILING_FRAMES,
        manifest=outcome.manifest,
        has_images=outcome.pictures.has_images,
        viewer_data=_script_json(register.viewer_data if register else {"patients": []}),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _link_attributes(numbers: Mapping[str, int], link: Link, anchor: str = "") -> Markup:
    """A link's attributes. Without the script, it leads to `anchor` or else to the patient's row."""
    if link.patient not in numbers:
        return Markup()
    number = numbers[link.patient]
    attributes = Markup('href="#{}" data-patient="{}"').format(anchor or f"patient-{number}", number)
    if link.phase:
        attributes += Markup(' data-phase="{}"').format(link.phase)
    if link.slice is not None:
        attributes += Markup(' data-slice="{}"').format(link.slice)
    return attributes + Markup(" data-measures") * link.shows_measures


def _frames_linked(numbers: Mapping[str, int], patient: str, ranges: str) -> Markup:
    """Text such as "3, 20 to 49", in which each number leads to that frame."""
    pieces = re.split(r"\b([0-9]+)\b(?! more)", ranges)
    for at in range(1, len(pieces), 2):
        link = Link(patient, frame_name(int(pieces[at])))
        pieces[at] = Markup("<a {}>{}</a>").format(_link_attributes(numbers, link), pieces[at])
    return Markup().join(pieces)


def _script_json(data: object) -> Markup:
    """JSON without a `<`, so that no name can end the element that holds it."""
    return Markup(json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"))
