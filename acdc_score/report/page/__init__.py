"""report.html, one page that needs no network, its figures as files, and the picture of `show`."""

from acdc_score.options.parsing import Options
from acdc_score.options.steps import TableKind
from acdc_score.results.outcome import Outcome
from acdc_score.structs import replace
from acdc_score.version import MEASURE, SCORE, TREND

FIGURE_FORMATS = ("png", "pdf", "svg")


def with_report(options: Options, outcome: Outcome) -> Outcome:
    """The outcome with the page, the figures and the methods that the options ask for."""
    outcome, captions = _with_figures(options, outcome) if options.analysis.draws else (outcome, {})
    has_report = options.analysis.report
    if outcome.manifest["kind"] != SCORE or not (has_report or options.tables.table == TableKind.PAPER):
        return outcome
    from acdc_score.report.manuscript.document import methods_md  # which a plain run does without

    return replace(outcome, methods_md=methods_md(outcome, captions, has_report))


def _with_figures(options: Options, outcome: Outcome) -> tuple[Outcome, dict[str, str]]:
    """The outcome with its page and its figures, and the caption of each figure by its name."""
    # A plain run needs none of these, and Jinja2 and matplotlib are optional.
    from acdc_score.report.figures.files import give_file_names, plain_svg, render_all
    from acdc_score.report.figures.panels import as_plates
    from acdc_score.report.page.chapters import caption_of, chapters_of
    from acdc_score.report.page.measured import measured_chapters, measured_headlines
    from acdc_score.report.page.page import render
    from acdc_score.report.page.parts import figures_in
    from acdc_score.report.page.trend import trend_chapters, trend_headlines
    from acdc_score.report.page.verdict import score_headlines

    makers = {MEASURE: (measured_chapters, measured_headlines), TREND: (trend_chapters, trend_headlines)}
    chapters_by, headlines_by = makers.get(outcome.manifest["kind"], (chapters_of, score_headlines))
    chapters = {title: parts for title, parts in chapters_by(outcome).items() if parts}
    headlines = list(headlines_by(outcome))
    charts, ending, jobs = list(figures_in(chapters)), options.analysis.figures, options.work.jobs
    give_file_names(charts)
    page = (
        render(outcome, headlines, chapters, render_all(charts, "svg", jobs))
        if options.analysis.report
        else None
    )
    plates = list(as_plates(charts))
    give_file_names(plates)
    names = {plate.name: f"{plate.name}.{ending}" if ending else plate.name for plate in plates}
    files = render_all(plates, ending, jobs) if ending else {}
    figures = {
        names[plate.name]: plain_svg(plate, data).encode() if ending == "svg" else data
        for plate, (data, _) in zip(plates, files.values(), strict=False)
    }
    captions = {names[plate.name]: caption_of(outcome, plate) for plate in plates}
    return replace(outcome, report_html=page, figures=figures), captions
