"""Findings for people: grouped by code, with a line for each cause and the advice said once."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acdc_score.core.codes import ERROR, GATE_CODES
from acdc_score.core.findings import Finding
from acdc_score.core.text import count_of, first_few
from acdc_score.report.render.console import Line, Span, wrapped

_MANY = 3
_MOST_LINES, _MOST_GATE_LINES = 6, 20


class Group(NamedTuple):
    severity: str
    code: str
    total: int
    examples: list[str]
    n_untold: int  # of the findings, those that no line stands for
    advice: str  # that all examples share


def by_cause(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Of one code. Those that many files or cases share stand together, and any other alone."""
    alike: dict[object, list[Finding]] = {}
    for at, finding in enumerate(findings):
        said = finding.message.replace(finding.file or "\0", "").replace(finding.patient or "\0", "")
        cause = re.sub(r"[0-9.,]+|E[DS]\b", "", said), bool(finding.run)
        alike.setdefault(cause if finding.patient or finding.file else at, []).append(finding)
    return [
        part for own in alike.values() for part in ([own] if len(own) >= _MANY else [[each] for each in own])
    ]


def how_many(alike: Sequence[Finding], names_runs: bool) -> str:
    """As in "100 files of unet"."""
    runs = list(dict.fromkeys(finding.run or "the reference" for finding in alike))
    whose = f" of {first_few(runs, 3)}" if names_runs or not alike[0].run else ""
    return count_of(len(alike), "file" if alike[0].file else "case") + whose


def grouped(findings: Sequence[Finding], names_runs: bool) -> list[Group]:
    """Errors first."""
    by_code: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        by_code.setdefault((finding.severity, finding.code), []).append(finding)
    groups = []
    for (severity, code), of_code in sorted(by_code.items()):
        causes = by_cause(of_code)[: _MOST_GATE_LINES if code in GATE_CODES else _MOST_LINES]
        advice = _shared_sentences([alike[0].message for alike in causes])
        told = [
            (f"{how_many(alike, names_runs)}, such as " if alike[1:] else "")
            + _place(alike[0], names_runs, len(alike) == 1)
            + alike[0].message.removesuffix(advice).rstrip()
            for alike in causes
        ]
        groups.append(Group(severity, code, len(of_code), told, len(of_code) - sum(map(len, causes)), advice))
    return groups


def _shared_sentences(messages: Sequence[str]) -> str:
    """Those that all messages end with. The first sentence of each says what was seen, and stays with it."""
    from_the_end = zip(*(message.split(". ")[:0:-1] for message in messages), strict=False)
    shared = [
        first for first, *_ in itertools.takewhile(lambda sentences: len(set(sentences)) == 1, from_the_end)
    ]
    return ". ".join(reversed(shared))


def _place(finding: Finding, names_runs: bool, says_whose: bool) -> str:
    where = f"{finding.patient} {finding.phase}".strip()
    if finding.file:
        where = "" if finding.message.startswith(finding.file) else finding.file
    run = finding.run if names_runs else ""
    if finding.patient and not finding.run:
        run = "reference"
    return "".join(f"{part}: " for part in (run * says_whose, where) if part)


def finding_lines(
    findings: Sequence[Finding], names_runs: bool, where_all_are: str, width: int
) -> Iterator[Line]:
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
    n_errors = sum(finding.severity == ERROR for finding in findings)
    counts = [
        count_of(count, noun)
        for count, noun in ((n_errors, "error"), (len(findings) - n_errors, "warning"))
        if count
    ]
    return (" and ".join(counts) or "no findings") + (
        "" if ok or n_errors else ", which --strict does not allow"
    )


def on_old_findings(findings: Sequence[Finding]) -> Iterator[str]:
    """One line for those that were saved with the runs. It names the runs that have errors."""
    if findings:
        failed = dict.fromkeys(found.run or "the reference" for found in findings if found.severity == ERROR)
        whose = f" Errors are in {first_few(failed, 3)}." if failed else ""
        yield f"findings.csv keeps {tally(findings, True)} of the saved runs.{whose}"
