"""report.html, one page that needs no network, its figures as files, and the picture of `show`."""

from dataclasses import replace

from acdc_score.options.parsing import Options
from acdc_score.results.outcome import Outcome
from acdc_score.version import MEASURE, TREND

FIGURE_FORMATS = ("png", "pdf", "svg")


def with_report(options: Options, outcome: Outcome) -> Outcome:
    """The outcome with the page and the figures that the options ask for."""
    if not options.analysis.draws:
        return outcome
    # A plain run needs none of these, and Jinja2 and matplotlib are optional.
    from acdc_score.report.figures.files import give_file_names, plain_svg, render_all
    from acdc_score.report.page.chapters import chapters_of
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
    as_svg = render_all(charts, "svg", jobs) if options.analysis.report or ending == "svg" else {}
    if ending == "svg":
        files = {chart.name: plain_svg(chart, as_svg[chart.name][0]).encode() for chart in charts}
    else:
        files = {name: data for name, (data, _) in render_all(charts, ending, jobs).items()} if ending else {}
    page = render(outcome, headlines, chapters, as_svg) if options.analysis.report else None
    figures = {f"{name}.{ending}": data for name, data in files.items()}
    return replace(outcome, report_html=page, figures=figures)
