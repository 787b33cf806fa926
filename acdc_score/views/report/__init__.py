"""report.html: one page that needs no network."""

from dataclasses import replace

from acdc_score.model.outcome import Outcome


def with_report(outcome: Outcome) -> Outcome:
    from acdc_score.views.report.page import render  # Jinja2 and matplotlib are optional, and slow to load

    return replace(outcome, results=replace(outcome.results, report_html=render(outcome)))
