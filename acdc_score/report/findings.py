"""Findings for people: grouped by code, with a line for each cause and the advice said once."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from acdc_score.core.codes import ERROR, GATE_CODES
from acdc_score.core.findings import Finding, passes
from acdc_score.core.grouping import group_by, unique
from acdc_score.core.text import count_of, first_few
from acdc_score.report.render.console import Line, Span, wrapped
from acdc_score.summary.gates.acceptance import UNDECIDED

_MANY = 3
_MOST_LINES, _MOST_GATE_LINES = 6, 20


class Group(NamedTuple):
    """The findings of one code, in words."""

    severity: str
    code: str
    total: int
    examples: list[str]
    n_untold: int  # of the findings, those that no line stands for
    advice: str  # that all examples share


def by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Groups findings of one code. Those that many files or cases share stand together, any other alone."""
    causes: dict[object, list[Finding]] = {}
    for at, finding in enumerate(findings):
        # The lines of one table are neither files nor cases, so they are not counted as such.
        is_of_line = finding.problem.facts.keys() & {"line", "item"}
        is_countable = (finding.patient or finding.file) and not is_of_line
        cause = (finding.problem.cause, bool(finding.run)) if is_countable else at
        causes.setdefault(cause, []).append(finding)
    groups = []
    for alike in causes.values():
        groups += [alike] if len(alike) >= _MANY else [[finding] for finding in alike]
    return groups


def by_code(findings: Iterable[Finding]) -> list[list[Finding]]:
    """The findings of each code, errors first."""
    groups = group_by(findings, lambda finding: (finding.severity, finding.code))
    return [groups[key] for key in sorted(groups)]


def how_many(alike: Sequence[Finding], names_runs: bool) -> str:
    """As in "100 files of unet"."""
    runs = list(dict.fromkeys(finding.run or "the reference" for finding in alike))
    whose = f" of {first_few(runs, 3)}" if names_runs or not alike[0].run else ""
    return count_of(len(alike), "file" if alike[0].file else "case") + whose


def grouped(findings: Sequence[Finding], names_runs: bool) -> list[Group]:
    """The findings of each code in words, errors first."""
    groups = []
    for of_code in by_code(findings):
        first = of_code[0]
        causes = by_cause(of_code)[: _MOST_GATE_LINES if first.code in GATE_CODES else _MOST_LINES]
        is_shared = all(alike[0].problem.what_to_do == first.problem.what_to_do for alike in causes)
        lines = [
            (f"{how_many(alike, names_runs)}, such as " if alike[1:] else "")
            + _place(alike[0], names_runs, len(alike) == 1)
            + (f"{alike[0].problem.what_was_seen}." if is_shared else str(alike[0].problem))
            for alike in causes
        ]
        n_untold, advice = len(of_code) - sum(map(len, causes)), first.problem.what_to_do if is_shared else ""
        groups.append(Group(first.severity, first.code, len(of_code), lines, n_untold, advice))
    return groups


def case_of(finding: Finding) -> str:
    """A finding's patient and phase, as far as it has them."""
    return f"{finding.patient or ''} {finding.phase}".strip()


def file_of(finding: Finding) -> str:
    """A finding's file, unless its message starts with that."""
    return "" if finding.problem.what_was_seen.startswith(finding.file) else finding.file


def _place(finding: Finding, names_runs: bool, says_whose: bool) -> str:
    run = "reference" if finding.patient and not finding.run else finding.run if names_runs else ""
    where = file_of(finding) if finding.file else case_of(finding)
    return "".join(f"{part}: " for part in (run * says_whose, where) if part)


def finding_lines(
    findings: Sequence[Finding], names_runs: bool, where_all_are: str, width: int
) -> Iterator[Line]:
    """The findings as the console shows them."""
    for group in grouped(findings, names_runs):
        colour = "red" if group.severity == ERROR else "yellow"
        yield [Span(f"{group.severity} {group.code}", f"bold {colour}"), Span(f" ({group.total:,})")]
        for example in group.examples:
            yield from wrapped(example, width, "  ", hanging="  ")
        if group.n_untold:
            yield from wrapped(f"... and {group.n_untold:,} more{where_all_are}.", width, "  ", "dim")
        if group.advice:
            yield from wrapped(f"-> {group.advice}", width, "  ", "cyan", hanging="   ")
        yield []


def tally(findings: Sequence[Finding], ok: bool) -> str:
    """As in "2 errors and 1 warning"."""
    n_errors = sum(finding.severity == ERROR for finding in findings)
    counts = {"error": n_errors, "warning": len(findings) - n_errors}
    words = " and ".join(count_of(count, noun) for noun, count in counts.items() if count) or "no findings"
    return words if ok or n_errors else f"{words}, which --strict does not allow"


def heading(findings: Sequence[Finding], strict: bool, of_what: str = "") -> str:
    """As in "Failed, with 2 errors". Tolerances that only more patients can decide are no failure."""
    ok = passes(findings, strict)
    rest = [each for each in findings if each.problem.facts.get("verdict") != UNDECIDED]
    if ok or not passes(rest, strict):
        return f"{'Done' if ok else 'Failed'}{of_what}, with {tally(findings, ok)}"
    warnings = f" and {tally(rest, True)}" if rest else ""
    return f"Undecided{of_what}, with {count_of(len(findings) - len(rest), 'open tolerance')}{warnings}"


def on_old_findings(findings: Sequence[Finding]) -> Iterator[str]:
    """One line on the findings that were saved with the runs. It names the runs that have errors."""
    if findings:
        failed = unique(finding.run or "the reference" for finding in findings if finding.severity == ERROR)
        whose = f" Errors are in {first_few(failed, 3)}." if failed else ""
        yield f"findings.csv keeps {tally(findings, True)} of the saved runs.{whose}"
