"""report.html, one page that needs no network, its figures as files, and the picture of `show`."""

from dataclasses import replace

from acdc_score.model.outcome import Outcome
from acdc_score.options.parsing import Options

FIGURE_FORMATS = ("png", "pdf", "svg")


def with_report(options: Options, outcome: Outcome) -> Outcome:
    # A plain run needs none of these, and Jinja2 and matplotlib are optional.
    from acdc_score.views.report.chapters import chapters_of, figures_in
    from acdc_score.views.report.files import plain_svg, render_all
    from acdc_score.views.report.page import render

    chapters, ending, jobs = chapters_of(outcome), options.analysis.figures, options.work.jobs
    charts = list(figures_in(chapters))
    as_svg = render_all(charts, "svg", jobs) if options.analysis.report or ending == "svg" else {}
    if ending == "svg":
        files = {chart.name: plain_svg(chart, as_svg[chart.name][0]).encode() for chart in charts}
    else:
        files = {name: data for name, (data, _) in render_all(charts, ending, jobs).items()} if ending else {}
    results = replace(
        outcome.results,
        report_html=render(outcome, chapters, as_svg) if options.analysis.report else None,
        figures={f"{name}.{ending}": data for name, data in files.items()},
    )
    return replace(outcome, results=results)
