"""How a command ends: results are saved, then shown, and the exit status tells whether all is well."""

import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn, TextIO

from acdc_score.cli.flags import Format
from acdc_score.cli.streams import say, width, write, write_lines
from acdc_score.core.findings import Finding, Note
from acdc_score.options.parsing import Options
from acdc_score.report.exhibits import Exhibit
from acdc_score.report.findings import finding_lines, heading, on_old_findings
from acdc_score.report.page import with_report
from acdc_score.report.render.console import exhibit_lines
from acdc_score.report.tables.gates import verdict_exhibits
from acdc_score.report.tables.scores import asides
from acdc_score.results.outcome import Outcome
from acdc_score.store.kept_work import KeptWork
from acdc_score.store.manifest import FIGURES
from acdc_score.store.results import METHODS, REPORT, save_results, would_replace_baseline
from acdc_score.version import AGREEMENT, DIAGNOSIS, MEASURE, SCORE, TREND

# By kind of results: the module and the function that give its tables, brief or in full.
_EXHIBITS = {
    SCORE: "report.tables.scores:score_exhibits",
    MEASURE: "report.tables.measured:measured_exhibits",
    TREND: "report.tables.trend:trend_exhibits",
    AGREEMENT: "report.tables.agreement:agreement_exhibits",
    DIAGNOSIS: "diagnosis.exhibits:diagnosis_exhibits",
}


def deliver(
    outcome: Outcome, options: Options, out: Path | None, output_format: Format, kept: KeptWork | None = None
) -> NoReturn:
    """Saves the results in `out`, with their report, then prints them and exits."""
    module, function = _EXHIBITS[outcome.manifest["kind"]].split(":")
    exhibits = getattr(import_module(f"acdc_score.{module}"), function)
    outcome = with_report(options, outcome)
    results = outcome.files
    where = f"Results are in {out}"
    if out is None:
        where = "Nothing was saved, as the default folder is an input: pass -o DIR"
    elif would_replace_baseline(results, out):
        where = f"Nothing was saved, as {out} is the baseline: pass -o DIR to keep these results"
    else:
        save_results(results, out)
        where += f"\nReport: {out / REPORT}" if results.report_html else ""
        where += f"\nFigures: {out / FIGURES}" if results.figures else ""
        where += f"\nMethods: {out / METHODS}" if results.methods_md else ""

    if kept and out:
        kept.finish(results_were_saved=not would_replace_baseline(results, out))
    if output_format == Format.TABLE:
        show_exhibits([*verdict_exhibits(outcome, True), *exhibits(outcome, True)])
    else:
        write(sys.stdout, _document(outcome, output_format, exhibits(outcome, False)))

    findings, ok = outcome.findings, outcome.ok
    new = [finding for finding in findings if finding not in outcome.old_findings]
    old = [finding for finding in findings if finding in outcome.old_findings]
    show_findings(sys.stderr, new, len(results.manifest["runs"]) > 1, " in findings.csv")
    show_notes([*on_old_findings(old), *outcome.notes, *asides(outcome), *(kept.notes if kept else ())])
    conclude(sys.stderr, ok, f"{heading(findings, outcome.settings['strict'])}. {where}")


def _document(outcome: Outcome, output_format: Format, exhibits: Iterable[Exhibit]) -> str:
    from acdc_score.report.render import html, latex, machine, markdown  # a plain run needs none of them
    from acdc_score.report.tables.public import public_exhibits

    if output_format == Format.JSON:
        return machine.outcome_json(outcome) + "\n"
    if output_format == Format.FLAT:
        return machine.flat_json(outcome) + "\n"
    if output_format == Format.MARKDOWN:
        return markdown.to_markdown([*verdict_exhibits(outcome, False, tells_errors=True), *exhibits])
    if output_format == Format.HTML:
        is_score = outcome.manifest["kind"] == SCORE
        return html.to_html(public_exhibits(outcome) if is_score else exhibits)
    return latex.to_latex(exhibits)


def show_exhibits(exhibits: Iterable[Exhibit]) -> None:
    write_lines(sys.stdout, exhibit_lines(exhibits, width()))


def show_findings(
    stream: TextIO, findings: Sequence[Finding], names_runs: bool = False, where_all_are: str = ""
) -> None:
    write_lines(stream, finding_lines(findings, names_runs, where_all_are, width()))


def show_notes(notes: Iterable[Note | str]) -> None:
    for note in notes:
        say(sys.stderr, f"Note: {note}")


def conclude(stream: TextIO, ok: bool, message: str) -> NoReturn:
    say(stream, message, "bold green" if ok else "bold red")
    sys.exit(0 if ok else 1)
